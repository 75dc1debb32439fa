//! Tensor values, which both operations and their expressions name.

use cranelift_entity::entity_impl;

use crate::base::{ScalarType, Size};

/// A tensor value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TensorId(u32);
entity_impl!(TensorId, "t");

/// The type of a tensor value, and the user's name for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// Successive values of one TC tensor share a name.
    pub name: String,
    /// The element type.
    pub element: ScalarType,
    /// The extents, in terms of `Symbol::Size` alone.
    pub shape: Vec<Size>,
    /// How many of the first dimensions number the points of a call on whole tensors. The user's come after them.
    pub batch_rank: usize,
}

impl Tensor {
    /// One with no batch.
    pub fn new(name: String, element: ScalarType, shape: Vec<Size>) -> Tensor {
        Tensor { name, element, shape, batch_rank: 0 }
    }
}
