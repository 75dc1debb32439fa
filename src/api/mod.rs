//! What Rust users call.
