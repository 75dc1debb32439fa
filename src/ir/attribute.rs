//! Attributes and locations. They are interned, so two are equal when their ids are.

use cranelift_entity::entity_impl;

use super::{AffineMap, AffineSet, Float, Module, Name, Signedness, Type, TypeKind};

/// An attribute of one [`Module`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Attr(u32);
entity_impl!(Attr, "attr");

/// An entry of a dictionary.
pub type NamedAttr = (Name, Attr);

/// What an [`Attr`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrKind {
    /// `unit`
    Unit,
    /// `7 : i32`. A signless integer is sign-extended, except that `true` is 1.
    Integer(Type, i128),
    /// An integer too large for `i128`, in decimal.
    WideInteger(Type, String),
    /// `1.5 : f32`
    Float(Type, Float),
    /// `"text"`, or `"text" : type`. It need not be UTF-8.
    String(Vec<u8>, Option<Type>),
    /// A type.
    Type(Type),
    /// `[1, "two"]`
    Array(Vec<Attr>),
    /// `{a = 1, b}`, sorted by key.
    Dictionary(Vec<NamedAttr>),
    /// `array<i32: 1, 2>`: the element type and the elements.
    DenseArray(Type, Vec<Attr>),
    /// `dense<[1, 2]> : tensor<2xi32>`: all elements in row-major order, or one for all. A complex one is an array.
    Dense(Type, Vec<Attr>),
    /// `dense<"0x0100"> : tensor<2xi8>`: the hexadecimal digits.
    DenseBytes(Type, String),
    /// `dense_resource<key> : tensor<2xi8>`
    DenseResource(Type, Name),
    /// `sparse<[[0, 1]], [5]> : tensor<2x2xi32>`
    Sparse {
        /// The type of the whole.
        ty: Type,
        /// A dense attribute with the indices of the elements that are given.
        indices: Attr,
        /// A dense attribute with their values.
        values: Attr,
    },
    /// `@a::@b`
    Symbol(Vec<Name>),
    /// `affine_map<(d0) -> (d0)>`
    AffineMap(AffineMap),
    /// `affine_set<(d0) : (d0 >= 0)>`
    AffineSet(AffineSet),
    /// `strided<[?, 1], offset: 4>`: the strides and the offset. `None` stands for `?`.
    Strided(Vec<Option<i64>>, Option<i64>),
    /// `distinct[0]<unit>`
    Distinct(u64, Attr),
    /// `loc(...)`
    Location(Location),
    /// A dialect's own attribute: the text after the `#`, such as `arith.fastmath<none>`, and its type if it has one.
    Dialect(String, Option<Type>),
}

/// Where something came from. File names and labels are string attributes; inner locations are location attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// `unknown`
    Unknown,
    /// `"file":1:2`, or `"file":1:2 to 3:4`
    File {
        /// The file's name.
        file: Attr,
        /// The line.
        line: u32,
        /// The column.
        column: u32,
        /// The line and column at which a range ends.
        end: Option<(u32, u32)>,
    },
    /// `"label"`, or `"label"(inner)`
    Named(Attr, Option<Attr>),
    /// `callsite(callee at caller)`
    CallSite(Attr, Attr),
    /// `fused<metadata>[a, b]`
    Fused(Option<Attr>, Vec<Attr>),
}

impl Module {
    /// The attribute `unit`.
    pub fn unit_attr(&mut self) -> Attr {
        self.intern_attr(AttrKind::Unit)
    }

    /// An integer of an integer or index type, wrapped to that type's width.
    pub fn integer_attr(&mut self, ty: Type, value: i128) -> Attr {
        let (signedness, width) = match self[ty] {
            TypeKind::Integer(signedness, width) => (signedness, width),
            _ => (Signedness::Signed, 64),
        };
        let spare = 128u32.saturating_sub(width);
        let value = match (signedness, width) {
            (_, 0) => 0,
            (Signedness::Unsigned, _) | (Signedness::Signless, 1) => ((value as u128) << spare >> spare) as i128,
            _ => value << spare >> spare,
        };
        self.intern_attr(AttrKind::Integer(ty, value))
    }

    /// An integer of the signless type with this width.
    pub fn signless_attr(&mut self, width: u32, value: i128) -> Attr {
        let ty = self.integer_type(width);
        self.integer_attr(ty, value)
    }

    /// `true` or `false`.
    pub fn bool_attr(&mut self, value: bool) -> Attr {
        self.signless_attr(1, value.into())
    }

    /// The float of this type that is nearest to `value`.
    pub fn float_attr(&mut self, ty: Type, value: f64) -> Attr {
        let value = match self[ty] {
            TypeKind::Float(kind) => Float::from_f64(kind, value),
            _ => Float::Number(value.to_bits()),
        };
        self.intern_attr(AttrKind::Float(ty, value))
    }

    /// A string.
    pub fn string_attr(&mut self, text: &str) -> Attr {
        self.intern_attr(AttrKind::String(text.into(), None))
    }

    /// A type as an attribute.
    pub fn type_attr(&mut self, ty: Type) -> Attr {
        self.intern_attr(AttrKind::Type(ty))
    }

    /// An array.
    pub fn array_attr(&mut self, elements: Vec<Attr>) -> Attr {
        self.intern_attr(AttrKind::Array(elements))
    }

    /// `array<iN: ...>`
    pub fn dense_array_attr(&mut self, width: u32, values: impl IntoIterator<Item = i64>) -> Attr {
        let ty = self.integer_type(width);
        let elements = values.into_iter().map(|value| self.integer_attr(ty, value.into())).collect();
        self.intern_attr(AttrKind::DenseArray(ty, elements))
    }

    /// A dictionary. Of entries with the same key, the first counts.
    pub fn dictionary_attr(&mut self, mut entries: Vec<NamedAttr>) -> Attr {
        entries.sort_by(|a, b| self[a.0].cmp(&self[b.0]));
        entries.dedup_by_key(|entry| entry.0);
        self.intern_attr(AttrKind::Dictionary(entries))
    }

    /// A dialect's own attribute, from the text after its `#`.
    pub fn dialect_attr(&mut self, text: &str) -> Attr {
        self.intern_attr(AttrKind::Dialect(text.into(), None))
    }

    /// The value of an integer or boolean attribute.
    pub fn as_integer(&self, attr: Attr) -> Option<i128> {
        if let AttrKind::Integer(_, value) = self[attr] { Some(value) } else { None }
    }

    /// The value of a float attribute.
    pub fn as_float(&self, attr: Attr) -> Option<f64> {
        let AttrKind::Float(ty, value) = self[attr] else { return None };
        if let TypeKind::Float(kind) = self[ty] { value.to_f64(kind) } else { None }
    }

    /// The text of a string attribute that is UTF-8.
    pub fn as_str(&self, attr: Attr) -> Option<&str> {
        if let AttrKind::String(bytes, _) = &self[attr] { str::from_utf8(bytes).ok() } else { None }
    }

    /// The type that a type attribute holds.
    pub fn as_type(&self, attr: Attr) -> Option<Type> {
        if let AttrKind::Type(ty) = self[attr] { Some(ty) } else { None }
    }

    /// The elements of `[...]` or `array<...>`.
    pub fn as_array(&self, attr: Attr) -> Option<&[Attr]> {
        if let AttrKind::Array(elements) | AttrKind::DenseArray(_, elements) = &self[attr] {
            Some(elements)
        } else {
            None
        }
    }

    /// The entries of a dictionary.
    pub fn as_dictionary(&self, attr: Attr) -> Option<&[NamedAttr]> {
        if let AttrKind::Dictionary(entries) = &self[attr] { Some(entries) } else { None }
    }

    /// The type of an attribute that has one.
    pub fn attr_type(&self, attr: Attr) -> Option<Type> {
        match self[attr] {
            AttrKind::Integer(ty, _)
            | AttrKind::WideInteger(ty, _)
            | AttrKind::Float(ty, _)
            | AttrKind::Dense(ty, _)
            | AttrKind::DenseBytes(ty, _)
            | AttrKind::DenseResource(ty, _)
            | AttrKind::Sparse { ty, .. } => Some(ty),
            AttrKind::String(_, ty) | AttrKind::Dialect(_, ty) => ty,
            _ => None,
        }
    }
}
