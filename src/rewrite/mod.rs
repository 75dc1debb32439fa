//! PDL patterns, the matcher tree and the rewrite driver.
