//! Loop order, tiles, packing, threads and buffers.
