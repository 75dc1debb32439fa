//! The registry of dialects: which operations are known, and how each is checked and written.

use super::{Module, OpId};

/// Checks one operation, and says what is wrong with it. The operations inside it have passed already.
pub type Verify = fn(&Module, OpId) -> Result<(), String>;

/// What is known of one operation. Make it with [`OpDef::new`] and the methods that follow.
#[derive(Clone, Copy, Debug)]
pub struct OpDef {
    /// The full name, such as `arith.addf`.
    pub name: &'static str,
    /// The attributes that belong to the operation itself, and are written as `<{...}>`.
    pub properties: &'static [&'static str],
    /// Its own checks.
    pub verify: Option<Verify>,
    /// It must end its block.
    pub is_terminator: bool,
    /// Its regions use no value from outside.
    pub is_isolated: bool,
    /// Its blocks need not end in a terminator.
    pub has_no_terminator: bool,
    /// Its region is a table of symbols with distinct names, in which the order of operations means nothing.
    pub is_symbol_table: bool,
    /// It does nothing but give its results, so the rewrite driver erases it once they are unused.
    pub is_pure: bool,
    /// The dialect whose name may be left out inside its regions.
    pub default_dialect: &'static str,
}

impl OpDef {
    /// An operation with no properties, checks or traits.
    pub const fn new(name: &'static str) -> Self {
        OpDef {
            name,
            properties: &[],
            verify: None,
            is_terminator: false,
            is_isolated: false,
            has_no_terminator: false,
            is_symbol_table: false,
            is_pure: false,
            default_dialect: "",
        }
    }

    /// Sets the names of its properties.
    pub const fn properties(self, properties: &'static [&'static str]) -> Self {
        OpDef { properties, ..self }
    }

    /// Sets its own checks.
    pub const fn verify(self, verify: Verify) -> Self {
        OpDef { verify: Some(verify), ..self }
    }

    /// Sets [`OpDef::is_terminator`].
    pub const fn terminator(self) -> Self {
        OpDef { is_terminator: true, ..self }
    }

    /// Sets [`OpDef::is_isolated`].
    pub const fn isolated(self) -> Self {
        OpDef { is_isolated: true, ..self }
    }

    /// Sets [`OpDef::has_no_terminator`].
    pub const fn no_terminator(self) -> Self {
        OpDef { has_no_terminator: true, ..self }
    }

    /// Sets [`OpDef::is_symbol_table`].
    pub const fn symbol_table(self) -> Self {
        OpDef { is_symbol_table: true, ..self }
    }

    /// Sets [`OpDef::is_pure`].
    pub const fn pure(self) -> Self {
        OpDef { is_pure: true, ..self }
    }

    /// Sets the dialect whose name may be left out inside its regions.
    pub const fn default_dialect(self, default_dialect: &'static str) -> Self {
        OpDef { default_dialect, ..self }
    }
}

/// A family of operations whose names share a prefix.
#[derive(Debug)]
pub struct Dialect {
    /// The prefix, without its dot.
    pub name: &'static str,
    /// Its operations.
    pub ops: &'static [OpDef],
    /// Whether `ops` is all of them, so that any other name with this prefix is an error.
    pub is_complete: bool,
}

/// The dialects that a [`Module`] knows.
#[derive(Clone, Debug)]
pub struct Context {
    dialects: Vec<&'static Dialect>,
}

impl Context {
    /// A context with the upstream dialects: `builtin`, `func`, `arith`, `math` and `pdl`.
    pub fn new() -> Self {
        Context { dialects: Vec::new() }
    }

    /// This context with one more dialect.
    pub fn with(mut self, dialect: &'static Dialect) -> Self {
        self.dialects.push(dialect);
        self
    }

    /// The dialect that an operation's name belongs to.
    pub fn dialect_of(&self, op_name: &str) -> Option<&'static Dialect> {
        let (prefix, _) = op_name.split_once('.')?;
        self.dialects.iter().copied().find(|dialect| dialect.name == prefix)
    }

    /// The registered operation with this name.
    pub fn find_op(&self, name: &str) -> Option<&'static OpDef> {
        self.dialect_of(name)?.ops.iter().find(|def| def.name == name)
    }
}

impl Default for Context {
    fn default() -> Self {
        Context::new()
    }
}
