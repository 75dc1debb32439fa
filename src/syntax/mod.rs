//! Tokens, the grammar and the AST of TC.
