//! Types. They are interned, so two are equal when their ids are.

use cranelift_entity::entity_impl;

use super::{Attr, FloatKind, Module};

/// A type of one [`Module`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);
entity_impl!(Type, "type");

/// How an integer type reads its top bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// `iN`: operations decide.
    Signless,
    /// `siN`
    Signed,
    /// `uiN`
    Unsigned,
}

/// What a [`Type`] is. In a shape, `None` stands for `?`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    /// An integer of this many bits.
    Integer(Signedness, u32),
    /// `index`
    Index,
    /// A float.
    Float(FloatKind),
    /// `none`
    None,
    /// `complex<f32>`
    Complex(Type),
    /// `tuple<i32, f32>`
    Tuple(Vec<Type>),
    /// `(i32) -> f32`
    Function {
        /// The types of the arguments.
        inputs: Vec<Type>,
        /// The types of the results.
        results: Vec<Type>,
    },
    /// `tensor<?x4xf32, encoding>`
    Tensor {
        /// The dimensions, unless it is unranked.
        shape: Option<Vec<Option<u64>>>,
        /// The type of the elements.
        element: Type,
        /// Any attribute.
        encoding: Option<Attr>,
    },
    /// `memref<?x4xf32, layout, space>`
    MemRef {
        /// The dimensions, unless it is unranked.
        shape: Option<Vec<Option<u64>>>,
        /// The type of the elements.
        element: Type,
        /// Strides or an affine map.
        layout: Option<Attr>,
        /// The memory space.
        space: Option<Attr>,
    },
    /// `vector<2x[4]xf32>`
    Vector {
        /// Each dimension, and whether it is scalable.
        shape: Vec<(u64, bool)>,
        /// The type of the elements.
        element: Type,
    },
    /// A dialect's own type: the text after the `!`, such as `pdl.range<value>`.
    Dialect(String),
}

impl Module {
    /// The signless integer type `iN`.
    pub fn integer_type(&mut self, width: u32) -> Type {
        self.intern_type(TypeKind::Integer(Signedness::Signless, width))
    }

    /// The type `index`.
    pub fn index_type(&mut self) -> Type {
        self.intern_type(TypeKind::Index)
    }

    /// A float type.
    pub fn float_type(&mut self, kind: FloatKind) -> Type {
        self.intern_type(TypeKind::Float(kind))
    }

    /// A ranked tensor type with no encoding.
    pub fn tensor_type(&mut self, shape: Vec<Option<u64>>, element: Type) -> Type {
        self.intern_type(TypeKind::Tensor { shape: Some(shape), element, encoding: None })
    }

    /// A function type.
    pub fn function_type(&mut self, inputs: Vec<Type>, results: Vec<Type>) -> Type {
        self.intern_type(TypeKind::Function { inputs, results })
    }

    /// A dialect's own type, from the text after its `!`.
    pub fn dialect_type(&mut self, text: &str) -> Type {
        self.intern_type(TypeKind::Dialect(text.into()))
    }

    /// The element type of a tensor, memref or vector; any other type is its own.
    pub fn element_type(&self, ty: Type) -> Type {
        match self[ty] {
            TypeKind::Tensor { element, .. } | TypeKind::MemRef { element, .. } | TypeKind::Vector { element, .. } => {
                element
            }
            _ => ty,
        }
    }

    /// The dimensions of a ranked tensor, memref or vector.
    pub fn shape(&self, ty: Type) -> Option<Vec<Option<u64>>> {
        match &self[ty] {
            TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape.clone(),
            TypeKind::Vector { shape, .. } => Some(shape.iter().map(|&(size, _)| Some(size)).collect()),
            _ => None,
        }
    }
}
