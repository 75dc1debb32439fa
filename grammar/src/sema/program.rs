//! A checked program: every name resolved, every conversion explicit, every range and shape inferred.
//!
//! Shapes and ranges are expressions in the sizes of their def's signature. What cannot be decided until those are
//! known is a [`Check`].

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::{Body, DefId, ExprId, Generic, Node, TensorId, Trace};
use crate::base::{Combiner, Diagnostic, Place, ScalarType, Size};

/// The most dimensions that a tensor may have.
pub const MAX_RANK: usize = 32;

/// The defs of a source file and of those that it imports.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// In the order of the sources, and then the instances of the generic ones.
    pub defs: PrimaryMap<DefId, Def>,
    /// In the order of the source.
    pub warnings: Vec<Diagnostic>,
    /// What shows the calls that lead to an error.
    pub trace: Trace,
}

impl Program {
    /// The def with this name.
    pub fn find(&self, name: &str) -> Option<DefId> {
        self.defs.iter().find_map(|(id, def)| (def.name == name).then_some(id))
    }

    /// The defs that are written in the first source, in its order.
    pub fn own_defs(&self) -> impl Iterator<Item = (DefId, &Def)> {
        // An instance has the name of a def before it.
        self.defs.iter().filter(|(_, def)| def.place.file == 0).unique_by(|(_, def)| &def.name)
    }
}

/// One def. `Display` gives its signature, with the inferred types and shapes of its results.
#[derive(Clone, Debug, Default)]
pub struct Def {
    /// Its name.
    pub name: String,
    /// Where its name is.
    pub place: Place,
    /// The name of each `Symbol::Size`. Each is a `size` parameter or a whole dimension of a parameter.
    pub sizes: Vec<String>,
    /// The parameters, results and temporaries.
    pub tensors: PrimaryMap<TensorId, Tensor>,
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// The results, in order.
    pub results: Vec<TensorId>,
    /// The statements, in order.
    pub body: Vec<Statement>,
    /// How deeply calls and loops nest below it.
    pub depth: usize,
    /// Whether it or a def that it calls has a `grad`.
    pub takes_gradients: bool,
    /// The parameters that its own `grad`s name. Each is a variable of its own, whatever its argument has in common
    /// with the others.
    pub independent: BTreeSet<TensorId>,
    /// If it is generic, what it leaves open. It then has nothing else but its name: only its instances can run.
    pub generic: Option<Generic>,
}

impl Def {
    /// The parameters that are tensors or scalars, in order.
    pub fn tensor_params(&self) -> impl Iterator<Item = TensorId> {
        self.params.iter().filter_map(|param| match *param {
            Param::Input(tensor) | Param::Inout(tensor) => Some(tensor),
            Param::Size(_) => None,
        })
    }

    /// Whether it may be called in an expression: it has only scalar inputs, and one scalar result.
    pub fn is_all_scalar(&self) -> bool {
        let scalar = |tensor: TensorId| self.tensors[tensor].shape.is_empty();
        self.params.iter().all(|param| matches!(*param, Param::Input(tensor) if scalar(tensor)))
            && matches!(self.results[..], [result] if scalar(result))
    }
}

/// A named tensor. A scalar has rank 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The user's name.
    pub name: String,
    /// The element type.
    pub element: ScalarType,
    /// The extents, in terms of `Symbol::Size` alone unless it stands for a slice.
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

/// A parameter of a def.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Param {
    /// A read-only tensor or scalar.
    Input(TensorId),
    /// A tensor that is updated in place.
    Inout(TensorId),
    /// A `size` parameter: the number of its `Symbol::Size`.
    Size(u32),
}

/// One step of a def.
#[derive(Clone, Debug)]
pub enum Statement {
    /// See [`Check`].
    Check(Check),
    /// See [`Fill`].
    Fill(Fill),
    /// See [`Assignment`].
    Assign(Assignment),
    /// See [`Sort`].
    Sort(Sort),
    /// See [`Gradient`].
    Gradient(Gradient),
    /// See [`Call`].
    Call(Call),
    /// See [`For`].
    For(For),
}

/// A condition on sizes: an error unless `holds >= 0` or some member of `when` is `<= 0`.
#[derive(Clone, Debug)]
pub struct Check {
    /// What must not be negative. Overflow in it is an error too.
    pub holds: Size,
    /// The lengths of the ranges that must not be empty for it to matter.
    pub when: Vec<Size>,
    /// The message. `{0}`, `{1}` and `{2}` stand for the values.
    pub message: String,
    /// The numbers that the message quotes: at most three.
    pub values: Vec<Size>,
    /// What it is about.
    pub place: Place,
}

impl Check {
    /// The message for a size expression that cannot be evaluated.
    pub const OVERFLOW: &str = "a size here overflows 64 bits";

    /// The message, with its values as `show` writes them.
    pub fn describe(&self, show: impl Fn(&Size) -> String) -> String {
        let fill = |text: String, (number, value)| text.replace(&format!("{{{number}}}"), &show(value));
        self.values.iter().enumerate().fold(self.message.clone(), fill)
    }
}

/// Sets every element of a tensor to the identity of a combiner. A declaration is a fill for `Add`.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    /// What is set.
    pub tensor: TensorId,
    /// Whose identity it is set to.
    pub identity: Combiner,
    /// The statement that this came from.
    pub place: Place,
}

/// A comprehension.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// What is written.
    pub target: TensorId,
    /// Whether this defines the target, so that the elements that it misses are zero.
    pub defines: bool,
    /// `Node::Index(k)` is the `k`-th. Left indices come first, and a bound uses only the indices before it.
    pub indices: Vec<Index>,
    /// The expressions.
    pub body: Body,
    /// Where each point writes: integers of any type.
    pub subscripts: Vec<ExprId>,
    /// The right side. Except for `argmin=!`, `argmax=!` and an exact sum, it has the type that reading the target
    /// gives.
    pub value: ExprId,
    /// How the value reaches the target.
    pub update: Update,
    /// Whether this adds int64 terms into an int32 tensor, and fails if an element ends up too large for that.
    pub exact_sum: bool,
    /// Set if all that this does is to copy to or from the tensor that stands for a slice.
    pub slicing: Option<Slicing>,
    /// Where the statement starts.
    pub place: Place,
}

impl Assignment {
    /// The nodes that are the bounds of dependent ranges.
    pub fn bounds(&self) -> impl Iterator<Item = ExprId> {
        self.indices.iter().flat_map(|index| match index.range {
            Range::Fixed(..) => vec![],
            Range::Dependent(lo, hi) => vec![lo, hi],
        })
    }

    /// Every node that is used from outside the body: the bounds, the subscripts and the value.
    pub fn roots_mut(&mut self) -> Vec<&mut ExprId> {
        let bounds = self.indices.iter_mut().flat_map(|index| match &mut index.range {
            Range::Fixed(..) => vec![],
            Range::Dependent(lo, hi) => vec![lo, hi],
        });
        bounds.chain(&mut self.subscripts).chain([&mut self.value]).collect()
    }

    /// Drops the nodes that its roots do not use.
    pub fn pruned(mut self) -> Assignment {
        let (body, order) = (std::mem::take(&mut self.body), Vec::from_iter(0..self.indices.len()));
        self.with_body(&body, &order)
    }

    /// Gives it the part of a body that its roots use. Index `order[k]` of that becomes index `k`.
    pub fn with_body(mut self, body: &Body, order: &[usize]) -> Assignment {
        self.body = body.pruned(&mut self.roots_mut(), order);
        self
    }

    /// An `=` that has no body yet.
    pub fn new(target: TensorId, indices: Vec<Index>, subscripts: Vec<ExprId>, value: ExprId, place: Place) -> Self {
        let body = Body::default();
        Assignment {
            target,
            defines: false,
            indices,
            body,
            subscripts,
            value,
            update: Update::Set,
            exact_sum: false,
            slicing: None,
            place,
        }
    }

    /// An `=` that defines every element of a tensor, from the nodes of its subscripts.
    pub fn of_each(
        target: TensorId,
        shape: &[Size],
        place: Place,
        value: impl FnOnce(&mut Body, &[ExprId]) -> ExprId,
    ) -> Assignment {
        let mut body = Body::default();
        let point = Vec::from_iter((0..shape.len()).map(|at| body.add(Node::Index(at), ScalarType::I64, place.into())));
        let value = value(&mut body, &point);
        let indices = shape.iter().enumerate().map(|(at, extent)| Index {
            name: format!("d{at}"),
            reduced: false,
            range: Range::Fixed(0.into(), extent.clone()),
        });
        Assignment { body, defines: true, ..Assignment::new(target, indices.collect(), point, value, place) }
    }

    /// How many of the indices are on the left.
    pub fn left_count(&self) -> usize {
        self.indices.iter().take_while(|index| !index.reduced).count()
    }
}

/// A copy that a slice means, and that need not be made.
#[derive(Clone, Debug)]
pub enum Slicing {
    /// It defines the tensor that stands for this slice, and is passed to a call.
    Enter(Slice),
    /// It writes this tensor back, after the call has updated it.
    Leave(TensorId),
}

/// Part of a tensor.
#[derive(Clone, Debug)]
pub struct Slice {
    /// The whole.
    pub of: TensorId,
    /// One for each of its dimensions. All but the computed ones have been checked against its extents.
    pub cuts: Vec<Cut>,
}

/// What a slice takes of one dimension.
#[derive(Clone, Debug)]
pub enum Cut {
    /// One position.
    At(Size),
    /// The position that a scalar holds.
    Computed(TensorId),
    /// Several positions, which are a dimension of the slice.
    Range {
        /// The least.
        first: Size,
        /// How many.
        length: Size,
    },
}

impl Cut {
    /// The extent of the dimension that it leaves, if it leaves one.
    pub fn length(&self) -> Option<&Size> {
        if let Cut::Range { length, .. } = self { Some(length) } else { None }
    }
}

/// How the right side of a statement reaches the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// `=`
    Set,
    /// `=` where several points may write one element: the last wins.
    Replace,
    /// `op=!` on a plain left side: each element that is covered starts from the identity.
    Reset(Combiner),
    /// `op=` on a plain left side.
    Combine(Combiner),
    /// `op=` where several points may write one element.
    Scatter(Combiner),
}

impl Update {
    /// How terms are folded, unless this is `=`.
    pub fn combiner(self) -> Option<Combiner> {
        match self {
            Update::Set | Update::Replace => None,
            Update::Reset(combiner) | Update::Combine(combiner) | Update::Scatter(combiner) => Some(combiner),
        }
    }

    /// Whether the element that is there takes part. If so, it is touched only when there is a term for it.
    pub fn accumulates(self) -> bool {
        matches!(self, Update::Combine(_) | Update::Scatter(_))
    }
}

/// An index that a statement iterates.
#[derive(Clone, Debug)]
pub struct Index {
    /// The user's name.
    pub name: String,
    /// Whether it is not on the left.
    pub reduced: bool,
    /// Its values.
    pub range: Range,
}

impl Index {
    /// `hi - lo`, if the range is fixed.
    pub fn length(&self) -> Option<Size> {
        if let Range::Fixed(lo, hi) = &self.range { Some(hi - lo) } else { None }
    }
}

/// The values `lo <= index < hi`.
#[derive(Clone, Debug)]
pub enum Range {
    /// Bounds in terms of sizes and loop variables.
    Fixed(Size, Size),
    /// Bounds that use other indices or tensors: integers of any type. Those of a left index have [`Body::forms`].
    Dependent(ExprId, ExprId),
}

/// Gives a tensor the least elements of each row of another, or their positions: ascending and stable, with NaN last.
#[derive(Clone, Debug)]
pub struct Sort {
    /// What is sorted. A row lies along its last dimension.
    pub keys: TensorId,
    /// How many elements at the start of each row take part.
    pub length: Size,
    /// It has as many rows, and all of it is written: with zeros past `length`.
    pub target: TensorId,
    /// Whether the target gets positions, as int32, and not values.
    pub gives_positions: bool,
    /// Where the statement starts.
    pub place: Place,
}

/// Gives some tensors the gradients by the present values of others. All are of floats.
#[derive(Clone, Debug)]
pub struct Gradient {
    /// What is differentiated: the sum of the elements of these, each times the same element of any weights.
    pub of: Vec<(TensorId, Option<TensorId>)>,
    /// Each tensor that it is differentiated by, and the target, which has the same type and shape.
    pub by: Vec<(TensorId, TensorId)>,
    /// Where the statement starts.
    pub place: Place,
}

/// A call that is a statement. The shapes of its arguments and targets have been checked.
#[derive(Clone, Debug)]
pub struct Call {
    /// What is called.
    pub callee: DefId,
    /// The value of each of the callee's sizes.
    pub sizes: Vec<Size>,
    /// One for each of [`Def::tensor_params`].
    pub arguments: Vec<TensorId>,
    /// One for each result.
    pub targets: Vec<TensorId>,
    /// Where the statement starts.
    pub place: Place,
}

/// A sequential loop. One with a step counts from 0.
#[derive(Clone, Debug)]
pub struct For {
    /// The user's name for the variable.
    pub name: String,
    /// The variable is `Symbol::Step` of this number: how many loops of the def are around this one.
    pub step: u32,
    /// The first value.
    pub lo: Size,
    /// One past the last value.
    pub hi: Size,
    /// A bool scalar that ends the loop if it is false before a step. A branch is such a loop, of one step.
    pub condition: Option<TensorId>,
    /// The tensors from before the loop that it writes. Any condition is the first.
    pub updates: Vec<TensorId>,
    /// The statements of one step.
    pub body: Vec<Statement>,
}
