//! One statement as a stage.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::expr::{Builder, Leaves};
use super::extract_calls::hulls;
use super::{Frame, Lowered, Lowerer, Sizes};
use crate::base::ScalarType::{self, I32, I64};
use crate::base::size::Interval;
use crate::base::{AxisSet, Combiner, Compare, Diagnostic, Place, Size, Symbol, read_type};
use crate::sema::{self, Assignment, Need, Range, Update};
use crate::tc::{
    Assert, Axis, ExprId, FaultKind, Node, Op, Output, Reduction, Scatter, Site, Stage, Subscript, Tensor, TensorId,
};

/// What a statement over a triangle adds to its stage.
#[derive(Default)]
pub struct Domain {
    /// The points that are written are those at which the first of each pair is less than the second.
    pub inside: Vec<(Size, Size)>,
    /// What reads of the target see, if that is not its current value.
    pub old: Option<TensorId>,
}

/// The leaves of a statement that becomes a stage.
struct StageLeaves<'f, 'p> {
    frame: &'f mut Frame<'p>,
    assignment: &'f Assignment,
    /// See [`Domain::old`].
    old: Option<TensorId>,
    /// See [`certain_depths`].
    depths: Vec<Option<usize>>,
}

impl Leaves for StageLeaves<'_, '_> {
    fn sizes(&self) -> &Sizes {
        &self.frame.sizes
    }

    fn index(&self, number: usize) -> Size {
        Size::axis(number)
    }

    fn values(&self, number: usize) -> Option<Interval> {
        let Range::Fixed(lo, hi) = &self.assignment.indices[number].range else { return None };
        Some(Interval::up_to(&self.sizes().of(lo), &self.sizes().of(hi)))
    }

    fn read(
        &mut self,
        builder: &mut Builder,
        tensor: sema::TensorId,
        at: Vec<Subscript>,
        padding: Option<ExprId>,
    ) -> Lowered<ExprId> {
        let old = self.old.filter(|_| tensor == self.assignment.target);
        let value = old.unwrap_or_else(|| builder.lowerer.value(self.frame, tensor, self.assignment.place));
        Ok(match &self.frame.views[tensor] {
            Some(view) => builder.load_view(
                value,
                view,
                at,
                padding,
                &ranges(&builder.lowerer.loops, self.frame, self.assignment),
            ),
            None => builder.load(value, at, padding),
        })
    }

    fn rule_out_zero(&mut self, builder: &mut Builder, node: sema::ExprId, divisor: &Size) -> bool {
        let Some(depth) = self.depths[node.index()].filter(|_| !divisor.has_axes()) else { return false };
        let lengths = self.assignment.indices[..depth].iter().map(|index| Some(self.sizes().of(&index.length()?)));
        let Some(when) = lengths.collect() else { return false };
        let site =
            Site { kind: FaultKind::Arithmetic, message: "integer division by zero".to_owned(), place: builder.place };
        builder.lowerer.func.body.push(Op::Assert(Assert { holds: divisor.abs() - 1, when, site, values: Vec::new() }));
        true
    }
}

/// The values of the variables of some loops, and of each index of a statement whose bounds are arithmetic.
fn ranges(loops: &[(Symbol, Interval)], frame: &Frame, assignment: &Assignment) -> Vec<(Symbol, Interval)> {
    let here = |(axis, values): (Symbol, Interval)| {
        (axis, Interval { first: frame.sizes.of(&values.first), last: frame.sizes.of(&values.last) })
    };
    loops.iter().cloned().chain(hulls(assignment).into_iter().map(here)).collect()
}

/// For each node, the number of leading indices at all of whose points, and no others, it is evaluated, if there is one.
fn certain_depths(assignment: &Assignment) -> Vec<Option<usize>> {
    let (body, all) = (&assignment.body, assignment.indices.len());
    let left_depth = if assignment.update.accumulates() { all } else { assignment.left_count() };
    let needs = [
        body.needs(assignment.bounds()),
        body.needs(assignment.subscripts.iter().copied()),
        body.needs([assignment.value]),
    ];
    let depth = |node: usize| match needs.each_ref().map(|needs| needs[node]) {
        [Need::Never, Need::Always, _] => Some(left_depth),
        [Need::Never, Need::Never, Need::Always] => Some(all),
        _ => None,
    };
    (0..needs[0].len()).map(depth).collect()
}

impl<'p> Lowerer<'p> {
    pub(super) fn assignment(&mut self, frame: &mut Frame<'p>, assignment: &Assignment) -> Lowered<()> {
        if let Some(slicing) = &assignment.slicing {
            self.slicing(frame, assignment.target, slicing, assignment.place);
            return Ok(());
        }
        let varies = |extent| frame.sizes.of(extent).has_steps();
        if assignment.defines && frame.def.tensors[assignment.target].shape.iter().any(varies) {
            let error =
                Diagnostic::error(assignment.place, "this needs a temporary whose shape depends on a loop's variable");
            return Err(
                error.help("write the def that is called in an expression on tensors, and call it as a statement")
            );
        }
        if assignment.indices[..assignment.left_count()].iter().any(|index| index.length().is_none()) {
            return self.triangle(frame, assignment);
        }
        self.stage(frame, assignment, &Domain::default())
    }

    pub(super) fn stage(&mut self, frame: &mut Frame<'p>, assignment: &Assignment, domain: &Domain) -> Lowered<()> {
        let mut builder = Builder::new(self, assignment.place);
        let mut depths = certain_depths(assignment);
        depths.iter_mut().for_each(|depth| *depth = depth.filter(|_| domain.inside.is_empty()));
        let values =
            builder.translate(&assignment.body, &mut StageLeaves { frame, assignment, old: domain.old, depths })?;
        builder.place = assignment.place;
        let subscript = |id: sema::ExprId| builder.subscript(&values[id.index()]);
        let axes = assignment.indices.iter().map(|index| {
            let (lo, hi) = match &index.range {
                Range::Fixed(lo, hi) => (Subscript::Exact(frame.sizes.of(lo)), Subscript::Exact(frame.sizes.of(hi))),
                Range::Dependent(lo, hi) => (subscript(*lo), subscript(*hi)),
            };
            Axis { name: index.name.clone(), reduced: index.reduced, lo, hi }
        });
        let mut stage = Stage { axes: axes.collect(), place: assignment.place, ..Stage::default() };
        let mut subscripts = assignment.subscripts.iter().map(|&id| subscript(id)).collect_vec();

        let base = frame.values[assignment.target];
        if let (Some(view), Some(whole)) = (&frame.views[assignment.target], base) {
            subscripts = builder.in_whole(whole, view, subscripts, &ranges(&builder.lowerer.loops, frame, assignment));
        }
        let tensor = builder.lowerer.advance(frame, assignment.target);
        let name = &frame.def.tensors[assignment.target].name;
        let term = builder.node(&values[assignment.value.index()]);
        let value = builder.reduced(&mut stage, assignment.update, term);
        let mut output = Output::new(tensor, base, subscripts, value);

        let may_idle = assignment.update.accumulates()
            && !stage.reductions.is_empty()
            && !builder.lowerer.is_in_bounds(&stage, &output);
        let idles_in_places = may_idle && builder.skip_idle_points(&mut stage, &mut output);
        let regular = output.subscripts.iter().all(|subscript| subscript.exact().is_some());
        match assignment.update {
            Update::Combine(combiner) if regular && !idles_in_places => {
                output.value = builder.combined(&stage, &output, combiner)
            }
            Update::Combine(combiner) | Update::Scatter(combiner) => output.scatter = Some(Scatter::Combine(combiner)),
            Update::Replace => output.scatter = Some(Scatter::Replace),
            // Only a scatter may have subscripts that are not exact, such as those of `Y(i, i ^ 1)`.
            Update::Set | Update::Reset(_) if !regular => output.scatter = Some(Scatter::Replace),
            Update::Set | Update::Reset(_) => {}
        }
        let element = builder.lowerer.func.tensors[tensor].element;
        match (assignment.exact_sum, output.combiner()) {
            (true, Some(_)) => {}
            (true, None) => output.value = builder.checked_sum(output.value, name),
            (false, _) => output.value = builder.cast(output.value, read_type(element)),
        }
        for (lesser, greater) in &domain.inside {
            let [a, b] = [lesser, greater].map(|size| builder.node(&Subscript::Exact(frame.sizes.of(size))));
            let inside = builder.compare(Compare::Lt, a, b);
            let old = builder.old_element(base, &output.subscripts, read_type(element));
            output.value = builder.select(inside, output.value, old);
        }
        if output.combiner().is_none() {
            output.value = builder.cast(output.value, element);
        }
        stage.body = builder.body;
        let is_wide = assignment.exact_sum && output.combiner().is_some();
        stage.outputs.push(output);
        self.set_reads_aside(&mut stage);
        if may_idle {
            stage.skip_if_any_empty(stage.axes[stage.parallel_rank()..].iter().filter_map(Axis::length).collect_vec());
        }
        if is_wide {
            self.scatter_exactly(stage, name)
        } else {
            self.emit(stage)
        }
        Ok(())
    }

    /// Scatters an exact sum into an int64 copy of its tensor, and then checks each element of that.
    fn scatter_exactly(&mut self, mut stage: Stage, name: &str) {
        let (place, output) = (stage.place, &mut stage.outputs[0]);
        let (narrow, wide) = (output.tensor, Tensor { element: I64, ..self.func.tensors[output.tensor].clone() });
        output.base = output.base.map(|base| {
            let start = self.func.tensors.push(wide.clone());
            self.copy(start, base, place)
        });
        let sums = self.func.tensors.push(wide);
        output.tensor = sums;
        self.emit(stage);
        self.map(narrow, place, |builder, at| {
            let sum = builder.load(sums, at.to_vec(), None);
            builder.checked_sum(sum, name)
        });
    }

    pub(super) fn emit(&mut self, stage: Stage) {
        let Some(mut stage) = self.emit_complex_product(stage) else { return };
        stage.compact();
        flatten_positions(&mut stage);
        stage.contract();
        self.func.body.push(Op::Stage(stage));
    }

    fn is_in_bounds(&self, stage: &Stage, output: &Output) -> bool {
        let ranges = [&self.loops[..], &stage.ranges()[..stage.parallel_rank()]].concat();
        output
            .subscripts
            .iter()
            .zip(&self.func.tensors[output.tensor].shape)
            .all(|(subscript, extent)| subscript.exact().is_some_and(|at| at.is_in_bounds(extent, &ranges)))
    }

    pub(super) fn fill(&mut self, tensor: TensorId, identity: Combiner, place: Place) -> TensorId {
        let ty = read_type(self.func.tensors[tensor].element);
        self.map(tensor, place, |builder, _| builder.identity(identity, ty))
    }

    pub(super) fn copy(&mut self, tensor: TensorId, from: TensorId, place: Place) -> TensorId {
        self.map(tensor, place, |builder, at| builder.load(from, at.to_vec(), None))
    }

    /// Defines every element of a tensor from its subscripts.
    pub(super) fn map(
        &mut self,
        tensor: TensorId,
        place: Place,
        element: impl FnOnce(&mut Builder, &[Subscript]) -> ExprId,
    ) -> TensorId {
        let Tensor { shape, element: ty, .. } = self.func.tensors[tensor].clone();
        let subscripts = (0..shape.len()).map(|axis| Subscript::Exact(Size::axis(axis))).collect_vec();
        let axes =
            shape.into_iter().enumerate().map(|(axis, extent)| Axis::up_to(format!("d{axis}"), &extent)).collect();
        let mut builder = Builder::new(self, place);
        let value = element(&mut builder, &subscripts);
        let value = builder.cast(value, ty);
        let output = Output::new(tensor, None, subscripts, value);
        let body = builder.body;
        self.emit(Stage { axes, body, reductions: Vec::new(), outputs: vec![output], place });
        tensor
    }
}

impl Builder<'_, '_> {
    /// The terms of a point folded together, from the identity unless the statement accumulates.
    fn reduced(&mut self, stage: &mut Stage, update: Update, term: ExprId) -> ExprId {
        let ty = self.body[term].ty;
        match update.combiner() {
            Some(combiner) if stage.parallel_rank() < stage.axes.len() => {
                stage.reductions.push(Reduction { combiner, term, contract: false });
                self.add(Node::Reduced(0), if combiner.gives_index() { I32 } else { ty })
            }
            // Of all the identities, only adding zero changes a value: it turns -0 into +0.
            _ if update == Update::Reset(Combiner::Add) && ty.is_float() => {
                let zero = self.integer(0, ty);
                self.binary(Combiner::Add.operator(), term, zero)
            }
            _ => term,
        }
    }

    /// An output's value folded into the element that is there.
    fn combined(&mut self, stage: &Stage, output: &Output, combiner: Combiner) -> ExprId {
        if output.base.is_none() && combiner == Combiner::Add && !stage.reductions.is_empty() {
            return output.value;
        }
        let ty = self.body[output.value].ty;
        let old = self.old_element(output.base, &output.subscripts, ty);
        let old = self.cast(old, ty);
        self.binary(combiner.operator(), old, output.value)
    }

    fn old_element(&mut self, base: Option<TensorId>, at: &[Subscript], ty: ScalarType) -> ExprId {
        match base {
            Some(base) => self.load(base, at.to_vec(), None),
            None => self.integer(0, ty),
        }
    }

    /// A point at which a dependent range is empty has no term, so its subscripts may not fail. This sends its
    /// identity to the first element instead, and says whether there is such a range.
    fn skip_idle_points(&mut self, stage: &mut Stage, output: &mut Output) -> bool {
        let mut has_terms = None;
        for axis in stage.axes.iter().filter(|axis| axis.length().is_none()) {
            let [lo, hi] = [&axis.lo, &axis.hi].map(|bound| {
                let bound = self.node(bound);
                self.cast(bound, I64)
            });
            let used = self.body.axes_used(AxisSet::EMPTY);
            if (used[lo.index()] | used[hi.index()]).is_subset(stage.parallel_axes()) {
                let runs = self.compare(Compare::Lt, lo, hi);
                has_terms = Some(has_terms.map_or(runs, |earlier| self.both(earlier, runs)));
            } else {
                // Whether a range that depends on another reduction index is always empty shows only by running.
                stage.reductions.push(Reduction {
                    combiner: Combiner::Max,
                    term: self.integer(1, I32),
                    contract: false,
                });
                let (found, none) = (self.add(Node::Reduced(1), I32), self.integer(0, I32));
                has_terms = Some(self.compare(Compare::Lt, none, found));
                break;
            }
        }
        let Some(has_terms) = has_terms else { return false };
        for subscript in &mut output.subscripts {
            let at = self.node(subscript);
            let first = self.integer(0, self.body[at].ty);
            *subscript = Subscript::Data(self.select(has_terms, at, first));
        }
        true
    }
}

/// Makes one axis of those that `argmin=!` or `argmax=!` reduces, whose value is their row-major position.
fn flatten_positions(stage: &mut Stage) {
    let first = stage.parallel_rank();
    if stage.axes.len() < first + 2 || !stage.reductions[0].combiner.gives_index() {
        return;
    }
    let (axes, mut values, mut stride) = (stage.axes.split_off(first), Vec::new(), Size::constant(1));
    for (at, axis) in axes.iter().enumerate().rev() {
        let range = axis.interval().expect("a position is among ranges whose bounds are sizes");
        let (length, digit) = (range.length().at_least(0), Size::axis(first).floor_div(&stride));
        values.insert(0, range.first + if at == 0 { digit } else { digit.floor_rem(&length) });
        stride = stride * length;
    }
    stage.substitute(|size| {
        size.substitute(&|symbol| match symbol {
            Symbol::Axis(axis) => values.get((axis as usize).checked_sub(first)?).cloned(),
            _ => None,
        })
    });
    stage.axes.push(Axis { reduced: true, ..Axis::up_to(axes.iter().map(|axis| &axis.name).join("_"), &stride) });
}
