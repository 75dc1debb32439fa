//! The fusion rules.
