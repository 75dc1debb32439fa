//! Checks that a function is well formed: all that later stages take for granted, but for bounds.
//!
//! - Each tensor is defined once, before it is used, and is used only where it is in scope.
//! - Each symbol is in scope, and each size that is used can be found from the arguments.
//! - A base, and the values that a loop carries, agree in element type and shape.
//! - Stages keep the rules of `stage.rs`.

mod stage;
mod typing;

use cranelift_entity::{EntitySet, SecondaryMap};
use itertools::Itertools;

use super::{Assert, Carried, For, Func, Op, Param, Sort, Tensor, TensorId};
use crate::base::{Place, ScalarType, Size, Symbol};
use crate::ir::{Error, Result};

/// The most dimensions that a tensor has.
pub const MAX_RANK: usize = 32;
/// The most axes that a stage has.
pub const MAX_AXES: usize = 64;

/// A problem, for whoever knows its place to complete.
type Check = Result<(), String>;

/// Fails with a message unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
pub(super) use ensure;

impl Func {
    /// Checks this function. An error that has no better place is put at `place`.
    pub fn verify(&self, place: Place) -> Result<()> {
        let mut verifier = Verifier {
            func: self,
            known_sizes: self.given_sizes(),
            steps: Vec::new(),
            defined: EntitySet::new(),
            visible: SecondaryMap::new(),
            has_failed: false,
            place,
        };
        let checked = verifier.params().and_then(|()| verifier.ops(&self.body)).and_then(|()| {
            verifier.place = place;
            verifier.returned()
        });
        checked.map_err(|message| Error::new(verifier.place, message))
    }
}

struct Verifier<'a> {
    func: &'a Func,
    /// Whether each size is a parameter or a whole dimension of one.
    known_sizes: Vec<bool>,
    /// The steps of the open loops.
    steps: Vec<u32>,
    defined: EntitySet<TensorId>,
    visible: SecondaryMap<TensorId, bool>,
    /// Whether an assertion so far cannot hold at the sizes that were fixed. Its error is the one to report.
    has_failed: bool,
    /// Where the check in progress points.
    place: Place,
}

impl Verifier<'_> {
    fn params(&mut self) -> Check {
        let func = self.func;
        ensure!(func.sizes.iter().all_unique(), "two sizes have the same name");
        let name = |param: &Param| match *param {
            Param::Size(number) => &func.sizes[number as usize],
            Param::Input(tensor) | Param::Inout { before: tensor, .. } => &func.tensors[tensor].name,
        };
        let mut names = func.params.iter().map(name).chain(func.results.iter().map(|(name, _)| name)).duplicates();
        if let Some(name) = names.next() {
            return Err(format!("two parameters or results are named `{name}`"));
        }
        func.params.iter().filter_map(|param| param.tensor()).try_for_each(|tensor| self.define(tensor))
    }

    fn returned(&self) -> Check {
        self.func.returned().try_for_each(|tensor| self.tensor(tensor))?;
        self.func.params.iter().try_for_each(|param| match *param {
            Param::Inout { before, after } => self.same_type(before, after),
            _ => Ok(()),
        })
    }

    fn ops(&mut self, ops: &[Op]) -> Check {
        ops.iter().try_for_each(|op| match op {
            Op::Stage(stage) => self.stage(stage),
            Op::Sort(sort) => self.sort(sort),
            Op::Assert(assert) => self.assert(assert),
            Op::For(each) => self.each(each),
            Op::Group(group) => {
                let of_stages = group.body.len() > 1 && group.body.iter().all(|op| op.as_stage().is_some());
                ensure!(
                    of_stages || matches!(group.body[..], [Op::For(_)]),
                    "a group holds several stages, or one loop"
                );
                self.ops(&group.body)
            }
        })
    }

    fn assert(&mut self, assert: &Assert) -> Check {
        self.place = assert.site.place;
        self.has_failed |= assert.holds.overflows() || assert.holds.as_constant().is_some_and(|room| room < 0);
        ensure!(assert.values.len() <= 3, "a message quotes at most three values");
        [&assert.holds].into_iter().chain(&assert.when).chain(&assert.values).try_for_each(|size| self.size(size, 0))
    }

    fn sort(&mut self, sort: &Sort) -> Check {
        self.place = sort.place;
        self.tensor(sort.input)?;
        self.size(&sort.lo, 0)?;
        self.size(&sort.hi, 0)?;
        let (tensors, input) = (&self.func.tensors, &self.func.tensors[sort.input]);
        ensure!(!input.element.is_complex(), "complex numbers cannot be sorted");
        let (_, rows) = input.shape.split_last().ok_or("a scalar cannot be sorted")?;
        let shape = sort.results().map(|result| &tensors[result].shape).all_equal_value().ok();
        let has_rows = shape.and_then(|shape| shape.split_last()).is_some_and(|(_, own)| own == rows);
        ensure!(has_rows, "a sort needs results of one shape, which is its input's but for the last extent");
        let holds = |result: Option<TensorId>, element| result.is_none_or(|result| tensors[result].element == element);
        ensure!(holds(sort.values, input.element), "the values of a sort have its input's element type");
        ensure!(holds(sort.positions, ScalarType::I32), "the positions of a sort are int32");
        sort.results().try_for_each(|result| self.define(result))
    }

    fn each(&mut self, each: &For) -> Check {
        self.size(&each.lo, 0)?;
        self.size(&each.hi, 0)?;
        each.carried.iter().try_for_each(|carried| self.tensor(carried.init))?;
        each.carried.iter().try_for_each(|carried| self.define(carried.before))?;
        let is_truth = |tensor: &Tensor| tensor.element == ScalarType::Bool && tensor.shape.is_empty();
        let is_tested = each.condition().is_some_and(|carried| is_truth(&self.func.tensors[carried.init]));
        ensure!(is_tested || !each.is_conditional, "the first tensor that `tc.while` carries must be a bool scalar");
        self.steps.push(each.step);
        let had_failed = self.has_failed;
        self.ops(&each.body)?;
        // The assertions of a step that may not run excuse nothing after it.
        self.has_failed &= had_failed || !each.is_conditional;
        self.steps.pop();
        each.carried.iter().try_for_each(|carried| self.tensor(carried.after))?;
        for inner in each.body.iter().flat_map(Op::defines).chain(each.carried.iter().map(|carried| carried.before)) {
            self.visible[inner] = false;
        }
        each.carried.iter().try_for_each(|&Carried { init, before, after, result }| {
            [before, after, result].into_iter().try_for_each(|value| self.same_type(init, value))?;
            self.define(result)
        })
    }

    fn define(&mut self, id: TensorId) -> Check {
        let tensor = &self.func.tensors[id];
        ensure!(self.defined.insert(id), "a value of `{}` is defined twice", tensor.name);
        ensure!(tensor.shape.len() <= MAX_RANK, "`{}` has more than {MAX_RANK} dimensions", tensor.name);
        for extent in &tensor.shape {
            self.size(extent, 0)?;
            ensure!(!extent.has_steps(), "the shape of `{}` depends on the variable of a loop", tensor.name);
        }
        self.visible[id] = true;
        Ok(())
    }

    fn tensor(&self, id: TensorId) -> Check {
        ensure!(self.visible[id], "this value of `{}` is not defined here", self.func.tensors[id].name);
        Ok(())
    }

    fn same_type(&self, a: TensorId, b: TensorId) -> Check {
        let (a, b) = (&self.func.tensors[a], &self.func.tensors[b]);
        let same = (a.element, &a.shape) == (b.element, &b.shape);
        ensure!(same, "an update of `{}` must keep its element type and its shape", a.name);
        Ok(())
    }

    /// Checks the symbols of an expression that may use this many axes.
    fn size(&self, size: &Size, axes: usize) -> Check {
        let mut problem = None;
        size.for_each_symbol(|symbol| match symbol {
            Symbol::Size(number) if self.known_sizes.get(number as usize) == Some(&true) => {}
            Symbol::Step(number) if self.steps.contains(&number) => {}
            Symbol::Axis(number) if (number as usize) < axes => {}
            _ => problem = Some(symbol),
        });
        Err(match problem {
            None => return Ok(()),
            Some(Symbol::Size(number)) if (number as usize) < self.func.sizes.len() => {
                format!("size `{}` is neither a parameter nor a dimension of one", self.func.sizes[number as usize])
            }
            Some(_) => "an index is used where it has no value".to_owned(),
        })
    }
}
