//! The rules of one stage: what its bounds, terms and outputs may use, and how outputs are written.

use cranelift_entity::EntityRef;

use super::typing::{is_arithmetic, is_storage};
use super::{Check, MAX_AXES, Verifier, ensure};
use crate::base::{AxisSet, ScalarType, read_type};
use crate::tc::{Axis, Combiner, ExprId, Output, Reduction, Scatter, Stage, Subscript, TensorId};

/// What each node of a stage depends on.
struct Dependences {
    axes: Vec<AxisSet>,
    reductions: Vec<bool>,
}

impl Dependences {
    /// Whether a node uses no axis but the first `count`.
    fn within(&self, id: ExprId, count: usize) -> bool {
        self.axes[id.index()].is_subset(AxisSet::below(count))
    }
}

impl Verifier<'_> {
    pub(super) fn stage(&mut self, stage: &Stage) -> Check {
        self.place = stage.place;
        ensure!(stage.axes.len() <= MAX_AXES, "a comprehension has at most {MAX_AXES} indices");
        for (id, _) in stage.body.iter() {
            self.place = stage.body.place(id);
            self.node(stage, id)?;
        }
        self.place = stage.place;
        let uses =
            Dependences { axes: stage.body.axes_used(AxisSet::EMPTY), reductions: stage.body.after_reductions() };
        self.axes(stage, &uses)?;
        let reduced = stage.axes.len() - stage.parallel_rank();
        ensure!((reduced == 0) == stage.reductions.is_empty(), "reductions and reduction indices need each other");
        for reduction in &stage.reductions {
            ensure!(!uses.reductions[reduction.term.index()], "a term cannot use the result of a reduction");
            check_reduction(stage, reduction, reduced)?;
        }
        ensure!(!stage.outputs.is_empty(), "a comprehension must store something");
        ensure!(!stage.is_scatter() || stage.outputs.len() == 1, "a scatter must be its comprehension's only store");
        stage.outputs.iter().try_for_each(|output| self.output(stage, output, &uses))?;
        stage.outputs.iter().try_for_each(|output| self.define(output.tensor))
    }

    fn axes(&self, stage: &Stage, uses: &Dependences) -> Check {
        for (at, axis) in stage.axes.iter().enumerate() {
            let name = &axis.name;
            ensure!(axis.reduced || at < stage.parallel_rank(), "parallel index `{name}` follows a reduction index");
            for bound in [&axis.lo, &axis.hi] {
                self.subscript(stage, bound, if axis.reduced { at } else { 0 })?;
                if let Some(id) = bound.data() {
                    ensure!(axis.reduced, "the bounds of parallel index `{name}` cannot be computed");
                    let is_ready = uses.within(id, at) && !uses.reductions[id.index()];
                    ensure!(is_ready, "the bounds of `{name}` can use only earlier indices, and no reduction");
                }
            }
        }
        Ok(())
    }

    fn output(&self, stage: &Stage, output: &Output, uses: &Dependences) -> Check {
        let (tensor, rank) = (&self.func.tensors[output.tensor], stage.parallel_rank());
        let name = &tensor.name;
        self.subscripts(stage, output.tensor, &output.subscripts, rank)?;
        ensure!(output.roots().all(|id| uses.within(id, rank)), "the store to `{name}` uses a reduction index");
        if let Some(base) = output.base {
            self.tensor(base)?;
            self.same_type(base, output.tensor)?;
        }
        let expected = if output.combiner().is_some() { read_type(tensor.element) } else { tensor.element };
        let found = stage.body[output.value].ty;
        ensure!(found == expected, "`{name}` takes {expected}, not {found}");
        match output.scatter {
            Some(Scatter::Replace) => Ok(()),
            Some(Scatter::Combine(Combiner::ArgMin | Combiner::ArgMax)) => {
                Err("a scatter cannot choose an index".to_owned())
            }
            Some(Scatter::Combine(combiner)) => check_combiner(combiner, found),
            None => {
                let is_empty = |axis: &Axis| axis.length().is_some_and(|length| (-length).is_nonnegative(&[]));
                let never_runs = || self.has_failed || stage.axes[..rank].iter().any(is_empty);
                let is_plain = output.subscripts.iter().all(|subscript| subscript.exact().is_some())
                    && (stage.is_injective(&output.subscripts, stage.parallel_axes()) != Some(false) || never_runs());
                ensure!(is_plain, "several points may write one element of `{name}`, so the store must be a scatter");
                Ok(())
            }
        }
    }

    /// Checks the subscripts of an access that may use this many axes.
    pub(super) fn subscripts(&self, stage: &Stage, tensor: TensorId, subscripts: &[Subscript], axes: usize) -> Check {
        let tensor = &self.func.tensors[tensor];
        let (rank, count) = (tensor.shape.len(), subscripts.len());
        ensure!(rank == count, "`{}` has {rank} dimensions, but is given {count} subscripts", tensor.name);
        subscripts.iter().try_for_each(|subscript| self.subscript(stage, subscript, axes))
    }

    fn subscript(&self, stage: &Stage, subscript: &Subscript, axes: usize) -> Check {
        match subscript {
            Subscript::Exact(size) => self.size(size, axes),
            Subscript::Data(id) => {
                let ty = stage.body[*id].ty;
                ensure!(!ty.is_float() && ty != ScalarType::Bool, "a subscript or bound must be an integer, not {ty}");
                Ok(())
            }
        }
    }
}

fn check_reduction(stage: &Stage, reduction: &Reduction, reduced_axes: usize) -> Check {
    let chooses = reduction.combiner.gives_index();
    ensure!(!chooses || reduced_axes == 1, "`argmin` and `argmax` take exactly one reduction index");
    let may_contract = stage.may_contract(reduction);
    ensure!(may_contract || !reduction.contract, "only a sum of float products can be contracted");
    check_combiner(reduction.combiner, stage.body[reduction.term].ty)
}

fn check_combiner(combiner: Combiner, ty: ScalarType) -> Check {
    let suits = if let Combiner::Add | Combiner::Mul = combiner { is_arithmetic(ty) } else { !is_storage(ty) };
    ensure!(
        suits && (combiner == Combiner::Add || !ty.is_complex()),
        "values of type {ty} cannot be combined in this way"
    );
    Ok(())
}
