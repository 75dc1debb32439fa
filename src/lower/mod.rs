//! From the typed program to the `tc` dialect.
