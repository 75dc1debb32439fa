//! The adjoints of one stage or sort: of the elements that it keeps, and of the terms that it writes.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::build::{Builder, bare, output, parallel_part, stage_over};
use super::term::Flow;
use crate::base::ScalarType::{I32, I64};
use crate::base::{Size, read_type};
use crate::tc::{
    Binary, Combiner, Compare, ExprId, Node, Op, Output, Reduction, Scatter, Sort, Stage, Subscript, TensorId,
};

/// A stage that writes less than this share of a tensor is differentiated without a pass over the rest.
const SMALL_PART: f64 = 0.5;

/// An output that is the result of a reduction, perhaps folded into a value that it starts from.
#[derive(Clone, Copy)]
pub struct Fold {
    /// The output's value, before any conversion to a storage type.
    pub value: ExprId,
    pub combiner: Combiner,
    pub term: ExprId,
    pub start: Option<ExprId>,
}

/// The value of a stage's one output, before any conversion to a storage type.
pub fn unrounded(stage: &Stage) -> ExprId {
    let value = stage.outputs[0].value;
    match stage.body[value].node {
        Node::Cast(wide) if read_type(stage.body[value].ty) == stage.body[wide].ty => wide,
        _ => value,
    }
}

/// A stage's one output as a fold, if it is one. `late` says which nodes need the result of a reduction.
fn as_fold(stage: &Stage, late: &[bool]) -> Option<Fold> {
    let value = unrounded(stage);
    let reduction = |id: ExprId| {
        if let Node::Reduced(number) = stage.body[id].node { Some(stage.reductions[number as usize]) } else { None }
    };
    let (Reduction { combiner, term, .. }, start) = match stage.body[value].node {
        Node::Binary(op, start, rest) if !late[start.index()] => {
            (reduction(rest).filter(|reduction| reduction.combiner.operator() == op)?, Some(start))
        }
        _ => (reduction(value)?, None),
    };
    let is_placed = stage.outputs[0].subscripts.iter().filter_map(Subscript::data).all(|id| !late[id.index()]);
    is_placed.then_some(Fold { value, combiner, term, start })
}

impl Builder<'_> {
    pub fn reverse_stage(&mut self, stage: &Stage) {
        self.place = stage.place;
        for output in stage.outputs.iter().rev() {
            if let Some(&seed) = self.adjoints.get(&output.tensor) {
                self.reverse_output(Stage { outputs: vec![output.clone()], ..stage.clone() }, seed);
            }
        }
    }

    fn reverse_output(&mut self, mut stage: Stage, seed: TensorId) {
        let (written, late) = (stage.outputs[0].clone(), stage.body.after_reductions());
        let scatters = written.combiner().filter(|combiner| *combiner != Combiner::Add);
        if !written.roots().any(|root| late[root.index()]) {
            stage = Stage { outputs: vec![written], ..parallel_part(&stage) };
            let value = unrounded(&stage);
            return match scatters {
                Some(combiner) => self.reverse_fold(&stage, Fold { value, combiner, term: value, start: None }, seed),
                None => self.reverse_sum(stage, value, None, seed),
            };
        }
        let element = self.func.tensors[written.tensor].element;
        let is_readable = written.scatter.is_none()
            && element == read_type(element)
            && (written.base.is_none() || self.is_whole(&stage, &written));
        match as_fold(&stage, &late) {
            Some(fold) if fold.combiner == Combiner::Add && scatters.is_none() => {
                self.reverse_sum(stage, fold.term, fold.start, seed)
            }
            Some(fold) if is_readable || (scatters == Some(fold.combiner) && fold.start.is_none()) => {
                self.reverse_fold(&stage, fold, seed)
            }
            fold => {
                let halves = self.split(&stage, fold.map(|fold| fold.value));
                self.ops.extend(halves[..halves.len() - 1].iter().cloned().map(Op::Stage));
                self.active.extend(halves.iter().map(|half| half.outputs[0].tensor));
                halves.iter().rev().for_each(|half| self.reverse_stage(half));
            }
        }
    }

    /// A stage as several that each store a node, which is `cut` or else the result of a reduction, and then a map.
    pub fn split(&mut self, stage: &Stage, cut: Option<ExprId>) -> Vec<Stage> {
        let needed = stage.body.reachable(stage.outputs[0].roots());
        let results =
            stage.body.iter().filter(|(id, expr)| needed[id.index()] && matches!(expr.node, Node::Reduced(_)));
        let cuts = cut.map_or_else(|| results.map(|(id, _)| id).collect_vec(), |cut| vec![cut]);
        let (mut halves, mut reads) = (Vec::new(), Vec::new());
        for &cut in &cuts {
            let name = self.name(stage.outputs[0].tensor, "reduced");
            let (tensor, at) = self.tensor_of_points(name, stage.body[cut].ty, stage);
            let mut half = Stage { outputs: vec![output(tensor, at.clone(), cut)], ..stage.clone() };
            half.compact();
            halves.push(half);
            reads.push((tensor, at));
        }
        let mut map = Stage { outputs: stage.outputs.clone(), ..parallel_part(stage) };
        map.rebuild(Size::clone, |body, old, expr, place| match cuts.iter().position(|cut| *cut == old) {
            Some(at) => self.exprs(body).load(reads[at].0, &reads[at].1),
            None => body.add(expr.node, expr.ty, place),
        });
        map.compact();
        halves.push(map);
        halves
    }

    /// Reverses a stage that writes or adds the sum of a term over any reduction axes, and of a value to start from.
    fn reverse_sum(&mut self, mut stage: Stage, mut term: ExprId, mut start: Option<ExprId>, seed: TensorId) {
        let written = stage.outputs[0].clone();
        let is_old = |stage: &Stage, id: ExprId| {
            let is_same = |tensor, at: &[Subscript]| Some(tensor) == written.base && at == written.subscripts;
            written.scatter.is_none()
                && stage.body[id].node.as_load().is_some_and(|load| is_same(load.tensor, &load.subscripts))
        };
        let is_map = stage.parallel_rank() == stage.axes.len();
        let mut adds = written.combiner().is_some() || start.take_if(|start| is_old(&stage, *start)).is_some();
        if let Node::Binary(op @ (Binary::Add | Binary::Sub), old, more) = stage.body[term].node
            && is_map
            && is_old(&stage, old)
        {
            let mut exprs = self.exprs(&mut stage.body);
            let sign = exprs.like(if op == Binary::Add { 1.0 } else { -1.0 }, more);
            (adds, term) = (true, exprs.binary(Binary::Mul, sign, more));
        }

        let is_whole = self.is_whole(&stage, &written);
        let points: f64 = self.guess.extents(&stage)[..stage.parallel_rank()].iter().product();
        let is_small = points < SMALL_PART * self.elements(written.tensor);
        let mut exprs = self.exprs(&mut stage.body);
        let read = exprs.load(seed, &written.subscripts);
        let mut flow = Flow::of(self.constants.get(&seed).map_or(read, |&value| exprs.like(value, read)));
        if let Some(base) = written.base.filter(|base| self.active.contains(base) && (adds || !is_whole)) {
            // With the part set aside, the adjoint can be updated in place.
            if is_small {
                let (part, at) =
                    self.tensor_of_points(self.name(seed, "part"), self.func.tensors[seed].element, &stage);
                self.store(parallel_part(&stage), output(part, at.clone(), flow.factors[0].node));
                flow = Flow::of(self.exprs(&mut stage.body).load(part, &at));
            }
            let kept = if adds { seed } else { self.cleared(&stage, seed, is_small) };
            self.add_adjoint(base, kept);
        }
        if written.scatter == Some(Scatter::Replace)
            && stage.is_injective(&written.subscripts, stage.parallel_axes()) != Some(true)
        {
            flow = flow.guarded(self.is_last_to_write(&mut stage));
        }
        let is_stored = is_map && is_whole && term == written.value;
        let stored = is_stored.then(|| self.exprs(&mut stage.body).load(written.tensor, &written.subscripts));
        if let Some(start) = start {
            self.pull(parallel_part(&stage), start, flow.clone(), None);
        }
        self.pull(stage, term, flow, stored);
    }

    /// An adjoint, with zeros in the elements that a stage writes.
    fn cleared(&mut self, stage: &Stage, adjoint: TensorId, is_small: bool) -> TensorId {
        let (written, cleared) = (&stage.outputs[0], self.func.twin(adjoint));
        let (rank, shape) = (stage.parallel_rank(), self.func.tensors[adjoint].shape.clone());
        if is_small || written.subscripts != bare(rank) {
            let mut stage = parallel_part(stage);
            let value = self.exprs(&mut stage.body).number(0.0, self.func.tensors[adjoint].element);
            return self.store(stage, Output { tensor: cleared, base: Some(adjoint), value, ..written.clone() });
        }
        // As a map of the whole, it joins whatever is added to it next.
        let ranges = self.ranges(&stage_over(&shape, self.place));
        let rooms =
            stage.ranges().into_iter().take(rank).flat_map(|(axis, range)| [-range.first + axis, range.last - axis]);
        let rooms = rooms.filter(|room| !room.is_nonnegative(&ranges)).collect_vec();
        self.map(cleared, |exprs, at| {
            let tests = rooms.iter().map(|room| exprs.is_nonnegative(room)).collect_vec();
            let (is_written, old) = (exprs.all(&tests), exprs.load(adjoint, at));
            let zero = exprs.like(0.0, old);
            exprs.select(is_written, zero, old)
        })
    }

    /// Whether a point of a replacing scatter is the one whose value stays.
    fn is_last_to_write(&mut self, stage: &mut Stage) -> ExprId {
        let written = stage.outputs[0].clone();
        let ranges = stage.ranges().into_iter().take(stage.parallel_rank());
        let position =
            ranges.fold(Size::constant(0), |outer, (axis, range)| outer * range.length() + axis - range.first);
        let value = self.exprs(&mut stage.body).exact(position);
        let tensor =
            self.tensor(self.name(written.tensor, "writer"), I64, self.func.tensors[written.tensor].shape.clone());
        self.store(parallel_part(stage), Output { tensor, base: None, value, ..written.clone() });
        let mut exprs = self.exprs(&mut stage.body);
        let last = exprs.load(tensor, &written.subscripts);
        exprs.compare(Compare::Eq, last, value)
    }

    /// The values of a sort are a gather at its positions, which this makes it give.
    pub fn reverse_sort(&mut self, mut sort: Sort) -> Sort {
        let Some((values, &seed)) = sort.values.and_then(|values| Some((values, self.adjoints.get(&values)?))) else {
            return sort;
        };
        self.place = sort.place;
        let mut shape = self.func.tensors[values].shape.clone();
        let positions = sort.positions.unwrap_or_else(|| self.tensor(self.name(values, "from"), I32, shape.clone()));
        sort.positions = Some(positions);
        let (last, at) = (shape.len() - 1, bare(shape.len()));
        shape[last] = shape[last].at_most(sort.hi.at_most(sort.rows(self.func).1) - sort.lo.at_least(0));
        let mut stage = stage_over(&shape, sort.place);
        let mut exprs = self.exprs(&mut stage.body);
        let from = [&at[..last], &[Subscript::Data(exprs.load(positions, &at))]].concat();
        let (read, flow) = (exprs.load(sort.input, &from), Flow::of(exprs.load(seed, &at)));
        self.pull(stage, read, flow, None);
        sort
    }
}
