//! Computes the input of a sort a block at a time, when only a few of its least elements are wanted.
//!
//! ```text
//! before:  S(q, n) = ..               after:  for t {  Pool(q, K + n - t * W) = ..  for n in block t
//!          Y = the K least of S                        Pool(q, 0:K) = the K least of Pool  }
//! ```
//! The best so far stand before the block, so ties still go to the earlier element. Many rows are first cut into blocks
//! too. It is legal when one stage computes all of the input, and nothing else reads that. Earlier stages that only
//! it needs, and only a block at a time, go into the loop with it.

use super::feeders::{Feeder, confine, feed, feeders, resized};
use super::graph::Graph;
use crate::base::{ScalarType, Size, Symbol, read_type};
use crate::ir::OpId;
use crate::tc::sharing::whole_output;
use crate::tc::{
    Axis, Binary, Carried, Expr, ExprId, Func, Load, Node, Op, Output, Sort, Stage, Subscript, Tensor, TensorId,
    every_dimension,
};

/// The elements of a block: few enough to stay in cache, and enough to repay the sort of the best so far.
const BLOCK_ELEMENTS: i64 = 1 << 19;
/// A block keeps at least this many rows, so that a contraction has something to reuse.
const LEAST_ROWS: i64 = 256;
/// A block has at least this many columns.
const LEAST_COLUMNS: i64 = 1024;
/// And at least this many for each element that is wanted.
const COLUMNS_PER_WANTED: i64 = 8;
/// The number of rows that blocks are sized for when it is dynamic.
const LIKELY_ROWS: i64 = 64;

/// What is cut into blocks.
#[derive(Clone, Copy)]
pub enum Cut {
    /// The first dimension.
    Rows,
    /// The last.
    Columns,
}

/// A sort that selects from the whole output of a stage.
pub struct Selection {
    /// The operation of that stage.
    pub producer: OpId,
    stage: Stage,
    /// The stage's axis for each dimension.
    axes: Vec<usize>,
    sort: Sort,
    input: Tensor,
    wanted: Size,
}

impl Selection {
    pub fn new(graph: Graph, op: OpId) -> Option<Selection> {
        let (func, Op::Sort(sort)) = (graph.func(), graph.view(op)?) else { return None };
        let producer = graph.module.defining_op(graph.state.draft.value(sort.input))?;
        graph.are_in_one_block(producer, op).then_some(())?;
        let stage = graph.stage(producer).filter(|stage| stage.outputs.len() == 1)?;
        let axes = whole_output(func, stage, &stage.outputs[0])?;
        let (_, extent) = sort.rows(func);
        let takes_all = sort.lo == 0.into() && (sort.hi == *extent || sort.hi.at_least(0) == *extent);
        let is_free = graph.users(sort.input)? == [op] && !graph.is_updated_between(producer, op);
        (takes_all && is_free && sort.is_selective(func)).then(|| Selection {
            producer,
            stage: stage.clone(),
            axes,
            sort: sort.clone(),
            input: func.tensors[sort.input].clone(),
            wanted: sort.wanted(func).clone(),
        })
    }

    /// The dimension that is sorted.
    fn last(&self) -> usize {
        self.axes.len() - 1
    }

    /// How many blocks the first dimension is cut into and how long each is, if that is worth doing.
    pub fn row_blocks(&self) -> Option<(i64, i64)> {
        let rows = self.input.shape[0].as_constant().filter(|_| self.last() > 0)?;
        let each = self.input.shape[1..].iter().cloned().product::<Size>().as_constant().unwrap_or(i64::MAX);
        let most = (BLOCK_ELEMENTS / each.max(1)).max(LEAST_ROWS);
        let count = (rows - 1) / most + 1;
        (count > 2).then(|| (count, (rows - 1) / count + 1))
    }

    /// The columns of a block, if it is worth cutting rows.
    pub fn block_width(&self) -> Option<Size> {
        let rows: Size = self.input.shape[..self.last()].iter().cloned().product();
        let columns = BLOCK_ELEMENTS / rows.as_constant().unwrap_or(LIKELY_ROWS).max(1);
        let width = (&self.wanted * COLUMNS_PER_WANTED).at_least(1 << columns.max(LEAST_COLUMNS).ilog2());
        (!(&width * 2 - &self.input.shape[self.last()]).is_nonnegative(&[])).then_some(width)
    }

    /// The stages that can go with the producer into a loop over blocks. `op` is the sort.
    pub fn feeders(&self, graph: Graph, op: OpId, cut: Cut) -> Vec<Feeder> {
        let axis = self.axes[if let Cut::Rows = cut { 0 } else { self.last() }];
        feeders(graph, op, self.producer, vec![(self.producer, axis)])
    }

    /// The operations that replace the sort, its producer and the feeders.
    pub fn in_blocks(self, func: &mut Func, cut: Cut, feeders: Vec<Feeder>) -> Option<Vec<Op>> {
        match cut {
            Cut::Rows => self.cut_rows(func, feeders),
            Cut::Columns => self.cut_columns(func, feeders),
        }
    }

    /// A loop over blocks of the first dimension. The last overlaps the one before, so that all have one shape.
    fn cut_rows(self, func: &mut Func, feeders: Vec<Feeder>) -> Option<Vec<Op>> {
        let (count, length) = self.row_blocks()?;
        let step = func.new_step();
        let start = (Size::from(Symbol::Step(step)) * length).at_most(&self.input.shape[0] - length);
        let block_of = |func: &mut Func, tensor: TensorId| resized(func, tensor, 0, length.into());
        let mut stage = self.stage;
        let mut body = feed(func, feeders, std::slice::from_mut(&mut stage), &start, &length.into());
        let input = confine(func, &mut stage, self.axes[0], &start, &length.into());
        let [values, positions] = [self.sort.values, self.sort.positions].map(|all| Some(block_of(func, all?)));
        let sort = Sort { input, values, positions, ..self.sort.clone() };

        let (mut ops, mut carried) = (Vec::new(), Vec::new());
        body.extend([Op::Stage(stage), Op::Sort(sort.clone())]);
        for (result, block) in self.sort.results().zip(sort.results()) {
            let all = carry(func, result, &sort, &mut ops);
            let mut placed = copy(func, block, &func.tensors[block].shape, all.after, &sort);
            placed.outputs[0].subscripts[0] = Subscript::Exact(Size::axis(0) + &start);
            placed.outputs[0].base = Some(all.before);
            body.push(Op::Stage(placed));
            carried.push(all);
        }
        ops.push(Op::each("rows", step, 0.into()..count.into(), carried, body));
        Some(ops)
    }

    /// A loop over blocks of the last dimension.
    fn cut_columns(self, func: &mut Func, feeders: Vec<Feeder>) -> Option<Vec<Op>> {
        let width = self.block_width()?;
        let step = func.new_step();
        let last = self.last();
        let Selection { mut stage, sort, wanted, .. } = self;
        let (extent, axis) = (&self.input.shape[last], self.axes[last]);
        let start = &width * Symbol::Step(step);
        let end = width.at_most(extent - &start) + &start;
        let longest = width.at_most(extent);
        let mut ops = Vec::new();
        let mut body =
            feed(func, feeders, std::slice::from_mut(&mut stage), &start.at_most(extent - &longest), &longest);
        let pool = resized(func, sort.input, last, &wanted + longest);
        let pool = carry(func, pool, &sort, &mut ops);

        let filled = func.twin(pool.before);
        (stage.axes[axis].lo, stage.axes[axis].hi) = (Subscript::Exact(start.clone()), Subscript::Exact(end.clone()));
        (stage.outputs[0].tensor, stage.outputs[0].base) = (filled, Some(pool.before));
        stage.outputs[0].subscripts[last] = Subscript::Exact(Size::axis(axis) - &start + &wanted);
        let best = resized(func, sort.input, last, wanted.clone());
        let shape = func.tensors[best].shape.clone();
        let places = sort.positions.map(|positions| func.twin(positions));
        let lo = &wanted - &wanted * Size::from(Symbol::Step(step)).at_most(1);
        let hi = end - &start + &wanted;
        let select = Sort { input: filled, lo, hi, values: Some(best), positions: places, place: sort.place };
        let mut keep = copy(func, best, &shape, pool.after, &sort);
        keep.outputs[0].base = Some(filled);

        body.extend([Op::Stage(stage), Op::Sort(select), Op::Stage(keep)]);
        let mut carried = vec![pool];
        if let Some((positions, places)) = sort.positions.zip(places) {
            let positions = carry(func, positions, &sort, &mut ops);
            body.push(Op::Stage(positions_in_row(func, places, &positions, &(start - &wanted), &sort)));
            carried.push(positions);
        }
        ops.push(Op::each("block", step, 0.into()..extent.ceil_div(&width), carried, body));
        ops.extend(sort.values.map(|values| Op::Stage(copy(func, pool.result, &shape, values, &sort))));
        Some(ops)
    }
}

/// Where the elements at some `places` of the pool were in their row: those of a block are `shift` further on.
fn positions_in_row(func: &Func, places: TensorId, positions: &Carried, shift: &Size, sort: &Sort) -> Stage {
    map(&func.tensors[places].shape, positions.after, sort, |stage, point| {
        let place = load(stage, places, point.to_vec(), None, ScalarType::I32);
        let shift = stage.body.add(Node::Exact(shift.clone()), ScalarType::I64, sort.place);
        let shift = stage.body.add(Node::Cast(shift), ScalarType::I32, sort.place);
        let in_block = stage.body.add(Node::Binary(Binary::Add, place, shift), ScalarType::I32, sort.place);
        let earlier = [&point[..point.len() - 1], &[Subscript::Data(place)]].concat();
        load(stage, positions.before, earlier, Some(in_block), ScalarType::I32)
    })
}

/// The values of a tensor that a loop takes from zeros to `result`. The stage that makes the zeros is added to `ops`.
fn carry(func: &mut Func, result: TensorId, sort: &Sort, ops: &mut Vec<Op>) -> Carried {
    let [init, before, after] = [(); 3].map(|()| func.twin(result));
    let Tensor { shape, element, .. } = &func.tensors[init];
    ops.push(Op::Stage(map(shape, init, sort, |stage, _| stage.body.add(Node::Const(0), *element, sort.place))));
    Carried { init, before, after, result }
}

/// Copies the elements below some extents.
fn copy(func: &Func, from: TensorId, extents: &[Size], to: TensorId, sort: &Sort) -> Stage {
    let element = func.tensors[from].element;
    map(extents, to, sort, |stage, point| {
        let value = load(stage, from, point.to_vec(), None, read_type(element));
        stage.body.add_folded(Expr { node: Node::Cast(value), ty: element }, sort.place)
    })
}

/// Writes the elements of a tensor that are below some extents.
fn map(
    extents: &[Size],
    tensor: TensorId,
    sort: &Sort,
    value: impl FnOnce(&mut Stage, &[Subscript]) -> ExprId,
) -> Stage {
    let axes = extents.iter().enumerate().map(|(axis, extent)| Axis::up_to(format!("d{axis}"), extent));
    let mut stage = Stage { axes: axes.collect(), place: sort.place, ..Stage::default() };
    let subscripts: Vec<Subscript> = (0..extents.len()).map(|axis| Subscript::Exact(Size::axis(axis))).collect();
    let value = value(&mut stage, &subscripts);
    let unproved = every_dimension(extents.len());
    stage.outputs.push(Output { tensor, base: None, subscripts, unproved, value, scatter: None });
    stage
}

fn load(
    stage: &mut Stage,
    tensor: TensorId,
    subscripts: Vec<Subscript>,
    padding: Option<ExprId>,
    ty: ScalarType,
) -> ExprId {
    let unproved = every_dimension(subscripts.len());
    stage.body.add(Node::Load(Load { tensor, subscripts, padding, unproved }), ty, stage.place)
}
