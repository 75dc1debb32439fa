//! Reads MLIR text, in time that is linear in its length.
//!
//! There is no token stream: MLIR's tokens depend on where they stand (`0x4xf32`), so each rule reads bytes. The public
//! methods of [`Parser`] are the ready-made rules from which dialects build their custom syntax.

mod affine;
mod attribute;
mod cursor;
mod elements;
mod location;
mod number;
mod opaque;
mod operation;
mod scope;
mod types;

use rustc_hash::FxHashMap;

use self::location::LateLocation;
use self::scope::Scopes;
pub use self::scope::{Argument, Operand};
use super::{Attr, Context, Module, Result, verify};
use crate::base::Place;

/// How deep regions, types, attributes and expressions may nest, all counted together.
pub const MAX_DEPTH: u32 = 160;

/// Parses and verifies a file. Anything but one lone module gets a `builtin.module` around it.
pub fn parse(context: &Context, text: &str) -> Result<Module> {
    let mut module = Module::new(context);
    Parser::new(&mut module, text).file()?;
    verify(&module)?;
    Ok(module)
}

/// Parses one attribute or type into a module. Definitions of aliases may come before it.
pub fn parse_attribute(module: &mut Module, text: &str) -> Result<Attr> {
    let mut parser = Parser::new(module, text);
    while parser.at_alias_definition() {
        parser.alias_definition()?;
    }
    let attr = parser.attribute()?;
    if parser.at_end() { Ok(attr) } else { Err(parser.expected("the end of the attribute")) }
}

/// The state of a parse. Its cursor is always at the start of a token, or at the end.
pub struct Parser<'a> {
    /// The module being built.
    pub module: &'a mut Module,
    text: &'a str,
    offset: usize,
    /// The last offset whose place was asked for, and that place.
    landmark: (usize, Place),
    depth: u32,
    /// The greatest depth since the current alias definition began.
    deepest: u32,
    /// By name, sigil included. A type is held as a type attribute.
    aliases: FxHashMap<&'a str, Alias>,
    /// What each `distinct[N]` holds.
    distinct: FxHashMap<u64, Attr>,
    scopes: Scopes<'a>,
    late_locations: Vec<LateLocation<'a>>,
    default_dialect: &'static str,
}

#[derive(Clone, Copy)]
struct Alias {
    value: Attr,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn new(module: &'a mut Module, text: &'a str) -> Self {
        let mut parser = Parser {
            module,
            text: Place::without_mark(text),
            offset: 0,
            landmark: cursor::START,
            depth: 0,
            deepest: 0,
            aliases: FxHashMap::default(),
            distinct: FxHashMap::default(),
            scopes: Scopes::default(),
            late_locations: Vec::new(),
            default_dialect: "builtin",
        };
        parser.advance(0);
        parser
    }

    fn file(&mut self) -> Result<()> {
        let body = self.module.body();
        self.open_scope();
        while !self.at_end() {
            if self.at_alias_definition() {
                self.alias_definition()?;
            } else if self.at("{-#") {
                self.resources()?;
            } else {
                self.operation(body)?;
            }
        }
        self.close_scope()?;
        self.check_all_values_defined()?;
        self.resolve_late_locations()?;

        let lone = self.module.last_op(body).filter(|&op| self.module.previous_op(op).is_none());
        if let Some(op) = lone.filter(|&op| self.module.op_name(op) == "builtin.module") {
            self.module.detach(op);
            self.module.root = op;
        }
        Ok(())
    }

    fn at_alias_definition(&mut self) -> bool {
        let start = self.offset;
        let found = (self.at("#") || self.at("!")) && self.sigil_name().is_ok() && self.at("=");
        self.offset = start;
        found
    }

    fn alias_definition(&mut self) -> Result<()> {
        let start = self.offset;
        let name = self.sigil_name()?;
        if name.contains('.') {
            return Err(
                self.error_at(start, format!("`{name}` cannot be an alias: names with a dot belong to dialects"))
            );
        }
        self.expect("=")?;
        self.deepest = 0;
        let value =
            if name.starts_with('!') { self.ty().map(|ty| self.module.type_attr(ty))? } else { self.attribute()? };
        match self.aliases.insert(name, Alias { value, depth: self.deepest }) {
            Some(_) => Err(self.error_at(start, format!("the alias `{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// What an alias stands for. It counts as deep as its definition would.
    fn alias(&mut self, name: &str, start: usize) -> Result<Attr> {
        let Some(&Alias { value, depth }) = self.aliases.get(name) else {
            return Err(self.error_at(start, format!("the alias `{name}` is not defined")));
        };
        self.reach_depth(self.depth + depth)?;
        Ok(value)
    }

    /// Runs a rule one level deeper. Every rule that can reach itself must go through this.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach_depth(self.depth + 1)?;
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    fn reach_depth(&mut self, depth: u32) -> Result<()> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { Err(self.error(format!("this is nested more than {MAX_DEPTH} deep"))) } else { Ok(()) }
    }

    /// `{-# dialect_resources: {builtin: {key: "0x..."}} #-}`, which is kept as text.
    fn resources(&mut self) -> Result<()> {
        let start = self.offset;
        self.expect("{-#")?;
        while !self.at("#-}") {
            self.resource_entry(2)?;
            if !self.at("#-}") {
                self.expect(",")?;
            }
        }
        self.module.resources.push(self.text[start..self.offset + "#-}".len()].into());
        self.expect("#-}")
    }

    /// `key: value`, where the value is this many levels of `{...}` around strings and booleans.
    fn resource_entry(&mut self, levels: u32) -> Result<()> {
        self.key()?;
        self.expect(":")?;
        if levels > 0 {
            self.list("{", "}", |parser| parser.resource_entry(levels - 1))?;
        } else if !self.eat_keyword("true") && !self.eat_keyword("false") {
            self.bytes()?;
        }
        Ok(())
    }
}
