//! Tests of the bounds pass.
