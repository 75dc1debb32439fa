//! The pieces of IR that a pattern's handles stand for.

use super::Kind;
use crate::ir::{Attr, Module, OpId, Type, ValueId};

/// What a handle is bound to.
///
/// A native function only ever gets the kinds that it declared, so the accessors panic on any other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Entity {
    /// `!pdl.operation`
    Op(OpId),
    /// `!pdl.value`
    Value(ValueId),
    /// `!pdl.range<value>`
    Values(Vec<ValueId>),
    /// `!pdl.type`
    Type(Type),
    /// `!pdl.range<type>`
    Types(Vec<Type>),
    /// `!pdl.attribute`
    Attr(Attr),
}

impl Entity {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match self {
            Entity::Op(_) => Kind::Op,
            Entity::Value(_) => Kind::Value,
            Entity::Values(_) => Kind::Values,
            Entity::Type(_) => Kind::Type,
            Entity::Types(_) => Kind::Types,
            Entity::Attr(_) => Kind::Attr,
        }
    }

    /// The operation.
    pub fn op(&self) -> OpId {
        if let Entity::Op(op) = *self { op } else { self.is_not("an operation") }
    }

    /// The value.
    pub fn value(&self) -> ValueId {
        if let Entity::Value(value) = *self { value } else { self.is_not("a value") }
    }

    /// The values of a range, or the one value.
    pub fn values(&self) -> &[ValueId] {
        match self {
            Entity::Value(value) => std::slice::from_ref(value),
            Entity::Values(values) => values,
            _ => self.is_not("values"),
        }
    }

    /// The type.
    pub fn ty(&self) -> Type {
        if let Entity::Type(ty) = *self { ty } else { self.is_not("a type") }
    }

    /// The types of a range, or the one type.
    pub fn types(&self) -> &[Type] {
        match self {
            Entity::Type(ty) => std::slice::from_ref(ty),
            Entity::Types(types) => types,
            _ => self.is_not("types"),
        }
    }

    /// The attribute.
    pub fn attr(&self) -> Attr {
        if let Entity::Attr(attr) = *self { attr } else { self.is_not("an attribute") }
    }

    fn is_not(&self, wanted: &str) -> ! {
        panic!("{self:?} is not {wanted}")
    }
}

/// The operands or the results of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Side {
    Operands,
    Results,
}

/// Some of an operation's operands or results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Selection {
    One(u32),
    /// A declared group or, if there are none, all from this index on. Unless it is a range it must hold one value.
    Group {
        index: u32,
        is_range: bool,
    },
    All,
}

impl Side {
    pub fn of(self, module: &Module, op: OpId) -> &[ValueId] {
        if self == Side::Operands { module.operands(op) } else { module.results(op) }
    }

    pub fn select(self, module: &Module, op: OpId, selection: Selection) -> Option<Entity> {
        let all = self.of(module, op);
        let (index, is_range) = match selection {
            Selection::One(index) => return all.get(index as usize).copied().map(Entity::Value),
            Selection::All => return Some(Entity::Values(all.to_vec())),
            Selection::Group { index, is_range } => (index as usize, is_range),
        };
        let declared = if self == Side::Operands { Module::operand_group } else { Module::result_group };
        match if declared(module, op, 0).is_some() { declared(module, op, index)? } else { all.get(index..)? } {
            group if is_range => Some(Entity::Values(group.to_vec())),
            [value] => Some(Entity::Value(*value)),
            _ => None,
        }
    }
}
