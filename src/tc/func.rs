//! A def as a list of operations on tensor values.
//!
//! Tensors are values: each is defined once, and an update names the value that it starts from. Buffers come later.

use cranelift_entity::PrimaryMap;

use super::{Body, ExprId, Subscript, Tensor, TensorId};
use crate::base::{Combiner, Place, Size};

/// One def, with its calls inlined.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Func {
    /// The def's name.
    pub name: String,
    /// The name of each `Symbol::Size`. Each is a `size` parameter or a whole dimension of a parameter.
    pub sizes: Vec<String>,
    /// Every tensor value.
    pub tensors: PrimaryMap<TensorId, Tensor>,
    /// Every `Symbol::Step` has a number below this.
    pub steps: u32,
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// The operations, in order.
    pub body: Vec<Op>,
    /// Each result's name and final value, in order.
    pub results: Vec<(String, TensorId)>,
}

/// A parameter of a def.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Param {
    /// A read-only tensor or scalar.
    Input(TensorId),
    /// A tensor that is updated in place.
    Inout {
        /// Its value on entry.
        before: TensorId,
        /// Its value on return.
        after: TensorId,
    },
    /// A `size` parameter: the number of its `Symbol::Size`.
    Size(u32),
}

/// An operation on tensors.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// `tc.comprehension`
    Stage(Stage),
    /// `tc.sort`
    Sort(Sort),
    /// `tc.assert`
    Assert(Assert),
    /// `tc.for`, or `tc.while`
    For(For),
    /// `tc.group`
    Group(Group),
}

/// A comprehension. At each point of its parallel axes it runs its reductions over its reduction axes, and then
/// writes one element of each output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stage {
    /// Axis `k` is `Symbol::Axis(k)`. Parallel axes come first. At most 64.
    pub axes: Vec<Axis>,
    /// The scalar expressions.
    pub body: Body,
    /// There are reductions exactly when there are reduction axes. All run over all of those axes.
    pub reductions: Vec<Reduction>,
    /// The tensors that this defines: at least one. A scatter is always the only one.
    pub outputs: Vec<Output>,
    /// The statement that this came from.
    pub place: Place,
}

/// An index and its range `lo <= index < hi`, which is empty if `hi <= lo`.
///
/// The bounds of a parallel axis are exact and use no axis. Those of a reduction axis may use earlier axes and data.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// The user's name.
    pub name: String,
    /// Whether it is reduced.
    pub reduced: bool,
    /// The first value.
    pub lo: Subscript,
    /// One past the last value.
    pub hi: Subscript,
}

/// A fold, from the identity, of one term for each point of the reduction axes. `Node::Reduced` reads the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    /// How terms are folded.
    pub combiner: Combiner,
    /// The term. It never uses `Node::Reduced`, and is never of a storage type.
    pub term: ExprId,
    /// The term is a float product that may be contracted with the addition. Fixed before fusion.
    pub contract: bool,
}

/// A tensor that a stage defines.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// The new value.
    pub tensor: TensorId,
    /// Gives the elements that are not written. With none they are zero.
    pub base: Option<TensorId>,
    /// Where each point writes. Unless this is a scatter they are exact, and no two points write one element.
    pub subscripts: Vec<Subscript>,
    /// A bit for each dimension whose subscript is checked as it runs. See [`super::Load::unproved`].
    pub unproved: u32,
    /// What is written, of the tensor's element type. It uses no reduction axis.
    /// Where a scatter combines it into a storage type it is a float, and the element is rounded once, at the end.
    pub value: ExprId,
    /// Set if several points may write one element.
    pub scatter: Option<Scatter>,
}

/// What a scatter does with the element that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scatter {
    /// Folds the value into it.
    Combine(Combiner),
    /// Replaces it. Of the points that write one element the last wins, with the first axis varying most slowly.
    Replace,
}

/// Sorts a part of each row of a tensor: ascending and stable, with NaN last. A row lies along the last dimension.
///
/// Its results have one shape, the input's but for the last extent. That says how many of the least elements are
/// wanted, and any beyond those that there are are zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    /// What is sorted.
    pub input: TensorId,
    /// Where the part starts.
    pub lo: Size,
    /// Where it ends. What lies outside the row is left out.
    pub hi: Size,
    /// The elements, in order.
    pub values: Option<TensorId>,
    /// The last subscript that each had, as an int32. There is at least one of the two results.
    pub positions: Option<TensorId>,
    /// The statement that this came from.
    pub place: Place,
}

/// A condition on sizes: an error unless `holds >= 0` or some member of `when` is `<= 0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assert {
    /// What must not be negative. Overflow in it is an error too.
    pub holds: Size,
    /// Usually the lengths of a statement's ranges, since an access that never runs cannot fail.
    pub when: Vec<Size>,
    /// The error.
    pub site: Site,
    /// The numbers that the message quotes: at most three.
    pub values: Vec<Size>,
}

/// An error that a kernel may end with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// What sort of error it is.
    pub kind: FaultKind,
    /// The message. `{0}`, `{1}` and `{2}` stand for numbers known when it happens.
    pub message: String,
    /// Where in the source it is.
    pub place: Place,
}

impl Site {
    /// A subscript out of bounds. It quotes the subscript and the extent.
    pub fn out_of_bounds(tensor: &str, batch_rank: usize, dimension: usize, place: Place) -> Site {
        // A batch's own subscripts may be checked, but are never out of bounds.
        let dimension = dimension.saturating_sub(batch_rank);
        let message = format!("index {{0}} is out of bounds for dimension {dimension} of `{tensor}`, of extent {{1}}");
        Site { kind: FaultKind::Index, message, place }
    }

    /// This error, quoting its first number as unsigned.
    pub fn unsigned(self) -> Site {
        Site { message: self.message.replacen("{0}", "{0u}", 1), ..self }
    }

    /// The caller's request to stop.
    pub fn stopped() -> Site {
        Site { kind: FaultKind::Stopped, message: "the call was stopped".to_owned(), place: Place::default() }
    }

    /// A size expression that 64 bits cannot hold.
    pub fn overflow(place: Place) -> Site {
        Site { kind: FaultKind::Shape, message: "arithmetic on sizes overflows".to_owned(), place }
    }
}

/// The sorts of error that a kernel may end with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    /// Sizes that do not suit the program.
    Shape,
    /// A subscript out of bounds.
    Index,
    /// A zero divisor, an index that does not fit int32, or `argmin` of nothing.
    Arithmetic,
    /// The caller asked for the call to stop. No assertion has this kind.
    Stopped,
}

/// A sequential loop. A branch is a conditional one of a single step.
#[derive(Clone, Debug, PartialEq)]
pub struct For {
    /// The user's name for the variable.
    pub name: String,
    /// The variable is `Symbol::Step` of this number, which is unique in the function.
    pub step: u32,
    /// The first value.
    pub lo: Size,
    /// One past the last value.
    pub hi: Size,
    /// Whether the first carried tensor is a bool scalar that ends the loop if it is false before a step.
    pub is_conditional: bool,
    /// The tensors that the loop updates. Nothing else that the body defines is seen outside it.
    pub carried: Vec<Carried>,
    /// The operations of one step.
    pub body: Vec<Op>,
}

/// A tensor that a loop updates. All four values have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Carried {
    /// Its value before the loop.
    pub init: TensorId,
    /// Its value at the start of a step.
    pub before: TensorId,
    /// Its value at the end of a step.
    pub after: TensorId,
    /// Its value after the loop.
    pub result: TensorId,
}

/// Operations that may share outer loops. It means what its body means; the scheduler finds the loops.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Two or more stages, or one `For` whose steps are independent along some axis.
    pub body: Vec<Op>,
}
