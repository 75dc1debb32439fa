//! Locations.

use super::Parser;
use crate::ir::{Attr, AttrKind, Location, OpId, Result, ValueId};

/// A location after an operation or an argument. Only there may it name an alias that is defined further down.
#[derive(Clone, Copy)]
pub(super) enum Trailing<'a> {
    Known(Attr),
    Alias(&'a str, usize),
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Op(OpId),
    Argument(ValueId),
}

pub(super) type LateLocation<'a> = (Owner, Trailing<'a>);

impl<'a> Parser<'a> {
    /// Takes `loc(...)`.
    pub fn location(&mut self) -> Result<Attr> {
        self.expect_keyword("loc")?;
        self.enclosed("(", ")", Self::inner_location)
    }

    pub(super) fn trailing_location(&mut self) -> Result<Option<Trailing<'a>>> {
        if !self.eat_keyword("loc") {
            return Ok(None);
        }
        self.enclosed("(", ")", |parser| {
            let start = parser.offset;
            if parser.at("#") && !parser.text[start..][..parser.sigil_name_length(0)].contains('.') {
                Ok(Some(Trailing::Alias(parser.sigil_name()?, start)))
            } else {
                Ok(Some(Trailing::Known(parser.inner_location()?)))
            }
        })
    }

    pub(super) fn resolve_late_locations(&mut self) -> Result<()> {
        for (owner, trailing) in std::mem::take(&mut self.late_locations) {
            let location = match trailing {
                Trailing::Known(location) => location,
                Trailing::Alias(name, start) => {
                    self.alias(name, start).and_then(|attr| self.require_location(attr, start))?
                }
            };
            match owner {
                Owner::Op(op) => self.module.ops[op].location = location.into(),
                Owner::Argument(value) => self.module.values[value].location = location.into(),
            }
        }
        Ok(())
    }

    fn require_location(&self, attr: Attr, start: usize) -> Result<Attr> {
        match self.module[attr] {
            AttrKind::Location(_) | AttrKind::Dialect(..) => Ok(attr),
            _ => Err(self.error_at(start, "this attribute is not a location")),
        }
    }

    fn inner_location(&mut self) -> Result<Attr> {
        if self.at("#") {
            let (start, attr) = (self.offset, self.attribute()?);
            return self.require_location(attr, start);
        }
        let location = self.nested(Self::location_kind)?;
        Ok(self.module.intern_attr(AttrKind::Location(location)))
    }

    fn location_kind(&mut self) -> Result<Location> {
        if self.at("\"") {
            self.file_or_named_location()
        } else if self.eat_keyword("callsite") {
            self.enclosed("(", ")", |parser| {
                let callee = parser.inner_location()?;
                parser.expect_keyword("at")?;
                Ok(Location::CallSite(callee, parser.inner_location()?))
            })
        } else if self.eat_keyword("fused") {
            let metadata = self.at("<").then(|| self.enclosed("<", ">", Self::attribute)).transpose()?;
            Ok(Location::Fused(metadata, self.list("[", "]", Self::inner_location)?))
        } else if self.eat_keyword("unknown") {
            Ok(Location::Unknown)
        } else {
            Err(self.expected("a location"))
        }
    }

    fn file_or_named_location(&mut self) -> Result<Location> {
        let text = self.bytes()?.into_owned();
        let text = self.module.intern_attr(AttrKind::String(text, None));
        let Some(line) = self.after(":", Self::integer)? else {
            let inner = self.at("(").then(|| self.enclosed("(", ")", Self::inner_location)).transpose()?;
            return Ok(Location::Named(text, inner));
        };
        let column = self.after(":", Self::integer)?.unwrap_or(0);
        let mut end = None;
        if self.eat_keyword("to") {
            let end_line = if self.at(":") { line } else { self.integer()? };
            self.expect(":")?;
            end = Some((end_line, self.integer()?));
        }
        Ok(Location::File { file: text, line, column, end })
    }
}
