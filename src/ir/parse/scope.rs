//! The names of values and blocks: where they are visible, and uses that come before their definitions.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Parser;
use super::location::{Owner, Trailing};
use crate::ir::{BlockId, Definition, Error, Result, Type, ValueId, type_to_string};

/// A use of a value whose type is not known yet: `%x` or `%x#1`.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    name: &'a str,
    index: u32,
    offset: usize,
}

/// An argument of a block that is not made yet.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    name: Operand<'a>,
    /// Its type.
    pub ty: Type,
    location: Option<Trailing<'a>>,
}

impl<'a> Operand<'a> {
    /// This name as an argument of a region.
    pub fn typed(self, ty: Type) -> Argument<'a> {
        Argument { name: self, ty, location: None }
    }
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    /// Each visible name stands for some values with consecutive ids: the first, and how many.
    visible: FxHashMap<&'a str, (ValueId, u32)>,
    /// For each name that is used but not defined yet, a placeholder and an offset for each index.
    awaited: FxHashMap<&'a str, BTreeMap<u32, (ValueId, usize)>>,
    open: Vec<Scope<'a>>,
}

#[derive(Default)]
struct Scope<'a> {
    names: Vec<&'a str>,
    /// Each label's block, and the offset of its first mention.
    labels: FxHashMap<&'a str, (BlockId, usize)>,
}

impl<'a> Parser<'a> {
    /// Takes `%x` or `%x#1`.
    pub fn operand(&mut self) -> Result<Operand<'a>> {
        let mut operand = self.value_name()?;
        if self.at("#") && self.byte(1).is_ascii_digit() {
            self.offset += 1;
            operand.index = self.integer()?;
        }
        Ok(operand)
    }

    /// Takes any number of operands with commas between them.
    pub fn operands(&mut self) -> Result<Vec<Operand<'a>>> {
        if self.at("%") { self.separated(Self::operand) } else { Ok(Vec::new()) }
    }

    /// Takes `%x`, where it is defined.
    pub fn value_name(&mut self) -> Result<Operand<'a>> {
        let offset = self.offset;
        if self.at("%") {
            Ok(Operand { name: self.sigil_name()?, index: 0, offset })
        } else {
            Err(self.expected("a value"))
        }
    }

    /// Takes `%x: type`, and any location.
    pub fn argument(&mut self) -> Result<Argument<'a>> {
        let argument = self.value_name()?.typed(self.colon_type()?);
        self.argument_location(argument)
    }

    /// Takes the location of an argument, if one is next.
    pub fn argument_location(&mut self, argument: Argument<'a>) -> Result<Argument<'a>> {
        Ok(Argument { location: self.trailing_location()?, ..argument })
    }

    /// Takes an operand whose type the syntax implies.
    pub fn value(&mut self, ty: Type) -> Result<ValueId> {
        let operand = self.operand()?;
        self.resolve(operand, ty)
    }

    /// Takes `%a, %b : type, type`, or nothing if no value is next.
    pub fn typed_values(&mut self) -> Result<Vec<ValueId>> {
        let operands = self.operands()?;
        let types =
            if operands.is_empty() { Vec::new() } else { self.expect(":").and_then(|()| self.separated(Self::ty))? };
        self.resolve_all(&operands, &types)
    }

    /// The value that an operand names, if it is defined already.
    pub fn lookup(&self, operand: Operand<'a>) -> Option<ValueId> {
        let &(first, count) = self.scopes.visible.get(operand.name)?;
        (operand.index < count).then(|| nth(first, operand.index))
    }

    /// The value that an operand names, which must have this type.
    pub fn resolve(&mut self, operand: Operand<'a>, ty: Type) -> Result<ValueId> {
        let value = match self.lookup(operand) {
            Some(value) => value,
            None if self.scopes.visible.contains_key(operand.name) => return Err(self.no_such_index(operand)),
            None => {
                let placeholder = || {
                    let nowhere = self.module.create_block();
                    (self.module.create_value(ty, Definition::Argument(nowhere, 0)), operand.offset)
                };
                self.scopes.awaited.entry(operand.name).or_default().entry(operand.index).or_insert_with(placeholder).0
            }
        };
        self.check_type(operand, value, ty)?;
        Ok(value)
    }

    /// The values that some operands name, with a type for each.
    pub fn resolve_all(&mut self, operands: &[Operand<'a>], types: &[Type]) -> Result<Vec<ValueId>> {
        if operands.len() != types.len() {
            let offset = operands.first().map_or(self.offset, |operand| operand.offset);
            return Err(
                self.error_at(offset, format!("there are {} operands but {} types", operands.len(), types.len()))
            );
        }
        operands.iter().zip(types).map(|(&operand, &ty)| self.resolve(operand, ty)).collect()
    }

    fn no_such_index(&self, operand: Operand) -> Error {
        self.error_at(operand.offset, format!("`{}` has no result #{}", operand.name, operand.index))
    }

    fn check_type(&self, operand: Operand, value: ValueId, stated: Type) -> Result<()> {
        if self.module.type_of(value) == stated {
            return Ok(());
        }
        let [actual, stated] = [self.module.type_of(value), stated].map(|ty| type_to_string(self.module, ty));
        Err(self.error_at(operand.offset, format!("`{}` is used as `{stated}` but has type `{actual}`", operand.name)))
    }

    /// Binds a name to `count` values with consecutive ids.
    pub(super) fn define(&mut self, name: Operand<'a>, first: ValueId, count: u32) -> Result<()> {
        if self.scopes.visible.insert(name.name, (first, count)).is_some() {
            return Err(self.error_at(name.offset, format!("`{}` is already defined", name.name)));
        }
        self.scope().names.push(name.name);
        for (index, (placeholder, offset)) in self.scopes.awaited.remove(name.name).into_iter().flatten() {
            let early_use = Operand { name: name.name, index, offset };
            let value = self.lookup(early_use).ok_or_else(|| self.no_such_index(early_use))?;
            self.check_type(early_use, value, self.module.type_of(placeholder))?;
            self.module.replace_uses(placeholder, value);
        }
        Ok(())
    }

    pub(super) fn define_argument(&mut self, block: BlockId, argument: Argument<'a>) -> Result<()> {
        let value = self.module.add_argument(block, argument.ty);
        self.late_locations.extend(argument.location.map(|location| (Owner::Argument(value), location)));
        self.define(argument.name, value, 1)
    }

    /// Takes `^label`, and gives its block, which may not be defined yet.
    pub(super) fn label(&mut self) -> Result<BlockId> {
        if !self.at("^") {
            return Err(self.expected("a block's label"));
        }
        let (start, name) = (self.offset, self.sigil_name()?);
        let scope = self.scopes.open.last_mut().expect("a scope is open");
        Ok(scope.labels.entry(name).or_insert_with(|| (self.module.create_block(), start)).0)
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.open.last_mut().expect("a scope is open")
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.open.push(Scope::default());
    }

    pub(super) fn close_scope(&mut self) -> Result<()> {
        let scope = self.scopes.open.pop().expect("a scope is open");
        for name in scope.names {
            self.scopes.visible.remove(name);
        }
        let undefined = scope.labels.into_iter().filter(|&(_, (block, _))| self.module.block_region(block).is_none());
        self.report_undefined(undefined.map(|(name, (_, offset))| (offset, name)))
    }

    pub(super) fn check_all_values_defined(&self) -> Result<()> {
        let awaited = self.scopes.awaited.iter();
        self.report_undefined(awaited.flat_map(|(&name, uses)| uses.values().map(move |&(_, offset)| (offset, name))))
    }

    fn report_undefined(&self, uses: impl Iterator<Item = (usize, &'a str)>) -> Result<()> {
        uses.min().map_or(Ok(()), |(offset, name)| Err(self.error_at(offset, format!("`{name}` is not defined"))))
    }
}

fn nth(first: ValueId, index: u32) -> ValueId {
    ValueId::new(first.index() + index as usize)
}
