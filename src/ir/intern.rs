//! The tables that give each distinct name, type and attribute of a module one id.

use std::ops::Index;

use cranelift_entity::{EntityRef, entity_impl};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::{Attr, AttrKind, Module, OpDef, Type, TypeKind};

/// The name of an operation, an attribute or a symbol, in one [`Module`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(u32);
entity_impl!(Name, "name");

#[derive(Clone, Default)]
pub(super) struct Interned {
    /// Each name, with the registered operation that it stands for.
    names: IndexMap<Box<str>, Option<&'static OpDef>, FxBuildHasher>,
    types: IndexSet<TypeKind, FxBuildHasher>,
    attrs: IndexSet<AttrKind, FxBuildHasher>,
}

impl Module {
    /// The id of a name. `module[name]` gives the text back.
    pub fn name(&mut self, text: &str) -> Name {
        self.find_name(text)
            .unwrap_or_else(|| Name::new(self.interned.names.insert_full(text.into(), self.context().find_op(text)).0))
    }

    /// The id of a name, if it has one already.
    pub fn find_name(&self, text: &str) -> Option<Name> {
        self.interned.names.get_index_of(text).map(Name::new)
    }

    /// The registered operation with this name.
    pub fn def_of_name(&self, name: Name) -> Option<&'static OpDef> {
        self.interned.names[name.index()]
    }

    /// The id of a type. `module[ty]` gives the kind back.
    pub fn intern_type(&mut self, kind: TypeKind) -> Type {
        Type::new(self.interned.types.insert_full(kind).0)
    }

    /// The id of an attribute. `module[attr]` gives the kind back.
    pub fn intern_attr(&mut self, kind: AttrKind) -> Attr {
        Attr::new(self.interned.attrs.insert_full(kind).0)
    }
}

impl Index<Name> for Module {
    type Output = str;

    fn index(&self, name: Name) -> &str {
        self.interned.names.get_index(name.index()).expect("the name belongs to this module").0
    }
}

impl Index<Type> for Module {
    type Output = TypeKind;

    fn index(&self, ty: Type) -> &TypeKind {
        &self.interned.types[ty.index()]
    }
}

impl Index<Attr> for Module {
    type Output = AttrKind;

    fn index(&self, attr: Attr) -> &AttrKind {
        &self.interned.attrs[attr.index()]
    }
}
