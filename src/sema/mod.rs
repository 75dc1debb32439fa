//! Names, types and range inference.
