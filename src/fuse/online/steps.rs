//! The loop of an online softmax.
//!
//! It keeps the maximum so far, the total of the weights, and each sum *divided by that total*. Those are weighted
//! means, so they overflow only if a value does. A block that is masked whole has weights of zero.

use itertools::{Itertools, izip};
use smallvec::smallvec;

use super::{Online, Scores, WeightedSum};
use crate::base::{Builtin, Compare, ScalarType, Size, Symbol};
use crate::fuse::feeders::feed;
use crate::tc::splice::{identity, replace_results};
use crate::tc::{
    Binary, Carried, Combiner, ExprId, Func, Load, Node, Op, Output, Reduction, Stage, Subscript, Tensor, TensorId,
};

/// The length of a block: that of a row whose scores stay in cache, beside its keys and values.
const BLOCK: i64 = 1024;
/// Blocks are longer if there would be more than this, since each rescaling rounds.
const MAX_BLOCKS: i64 = 256;

/// The tensors of the loop are the maximum, the total, and then the means.
const TOP: usize = 0;
const TOTAL: usize = 1;
const MEANS: usize = 2;

/// A stage under construction, all of whose new nodes have one type.
struct Builder {
    stage: Stage,
    ty: ScalarType,
}

impl Builder {
    fn add(&mut self, node: Node) -> ExprId {
        self.stage.body.add(node, self.ty, self.stage.place)
    }

    fn apply(&mut self, operator: Binary, a: ExprId, b: ExprId) -> ExprId {
        self.add(Node::Binary(operator, a, b))
    }

    fn at_least(&mut self, value: ExprId, least: f64) -> ExprId {
        let least = self.add(Node::Const(least.to_bits()));
        self.apply(Binary::Max, value, least)
    }

    fn if_finite(&mut self, value: ExprId, otherwise: ExprId) -> ExprId {
        let zero_or_nan = self.apply(Binary::Sub, value, value);
        let test = Node::Compare(Compare::Eq, zero_or_nan, zero_or_nan);
        let is_finite = self.stage.body.add(test, ScalarType::Bool, self.stage.place);
        self.add(Node::Select(is_finite, value, otherwise))
    }

    fn load(&mut self, tensor: TensorId, subscripts: &[Size]) -> ExprId {
        self.add(read(tensor, subscripts))
    }

    /// `exp(score - top)`, which is 0 and not NaN if both are minus infinity.
    fn weight(&mut self, score: ExprId, top: ExprId) -> ExprId {
        let top = self.at_least(top, if self.ty == ScalarType::F64 { f64::MIN } else { f32::MIN.into() });
        let difference = self.apply(Binary::Sub, score, top);
        self.add(Node::Call(Builtin::Exp, smallvec![difference]))
    }

    /// Gives the stage its one reduction, and gives the result of that.
    fn fold(&mut self, combiner: Combiner, term: ExprId) -> ExprId {
        let reduction = Reduction { combiner, term, contract: false };
        self.stage.reductions = vec![Reduction { contract: self.stage.may_contract(&reduction), ..reduction }];
        self.add(Node::Reduced(0))
    }

    fn write(&mut self, tensor: TensorId, subscripts: &[Size], value: ExprId) {
        let subscripts = exact(subscripts);
        self.stage.outputs.push(Output { tensor, base: None, subscripts, unproved: 0, value, scatter: None });
    }
}

fn exact(subscripts: &[Size]) -> Vec<Subscript> {
    subscripts.iter().cloned().map(Subscript::Exact).collect()
}

fn read(tensor: TensorId, subscripts: &[Size]) -> Node {
    Node::Load(Load::in_bounds(tensor, exact(subscripts)))
}

impl Online {
    /// The operations that replace the stages and their feeders. The first block, which may be short, is peeled.
    pub fn in_blocks(&self, func: &mut Func) -> Vec<Op> {
        let Scores { top, length, .. } = self.scores;
        let width = (length / MAX_BLOCKS / BLOCK + 1) * BLOCK;
        let later_blocks = (length - 1) / width;
        let first_width = length - later_blocks * width;

        let like_top = func.tensors[top].clone();
        let total = Tensor { name: format!("{}_total", like_top.name), ..like_top.clone() };
        let mean = |sum: &WeightedSum| {
            let name = format!("{}_so_far", func.tensors[sum.stage.outputs[0].tensor].name);
            let shape = sum.stage.axes[..sum.column()].iter().filter_map(|axis| Some(axis.length()?.at_least(0)));
            Tensor::new(name, like_top.element, shape.collect())
        };
        let others = [total].into_iter().chain(self.means().map(mean)).collect_vec();
        let results = [top].into_iter().chain(others.into_iter().map(|tensor| func.tensors.push(tensor))).collect_vec();
        let [inits, befores, afters] = [(); 3].map(|()| results.iter().map(|&one| func.twin(one)).collect_vec());

        let mut ops = self.block(func, &0.into(), first_width, None, &inits);
        let step = func.new_step();
        let start = Size::from(Symbol::Step(step)) * width + first_width;
        let body = self.block(func, &start, width, Some(&befores), &afters);
        let carried = izip!(inits, befores, afters, &results);
        let carried = carried.map(|(init, before, after, &result)| Carried { init, before, after, result });
        ops.push(Op::each("block", step, 0.into()..later_blocks.into(), carried.collect(), body));
        let mut means = results[MEANS..].iter().copied();
        for sum in &self.sums {
            let mean = if sum.is_total() { None } else { means.next() };
            ops.push(Op::Stage(sum.finished(self.builder(&sum.stage), &results, mean)));
        }
        ops
    }

    /// The sums that are more than the total of the weights.
    fn means(&self) -> impl Iterator<Item = &WeightedSum> {
        self.sums.iter().filter(|sum| !sum.is_total())
    }

    fn builder(&self, stage: &Stage) -> Builder {
        Builder { stage: stage.clone(), ty: self.scores.stage.body[self.scores.node].ty }
    }

    /// The stages that take in one block, from the `old` tensors of the loop to the `new`.
    fn block(&self, func: &mut Func, start: &Size, width: i64, old: Option<&[TensorId]>, new: &[TensorId]) -> Vec<Op> {
        let Scores { stage: scores, node: score, .. } = &self.scores;
        let column = scores.parallel_rank();
        let row = identity(column);
        let in_block = [row.clone(), vec![Size::axis(column) - start]].concat();
        let like_top = func.tensors[new[TOP]].clone();
        let shape = [like_top.shape.clone(), vec![width.into()]].concat();
        let weights =
            func.tensors.push(Tensor { name: format!("{}_weights", like_top.name), shape, ..like_top.clone() });

        let mut top = self.builder(scores);
        let mut value = top.fold(Combiner::Max, *score);
        if let Some(old) = old {
            let earlier = top.load(old[TOP], &row);
            value = top.apply(Binary::Max, earlier, value);
        }
        top.write(new[TOP], &row, value);

        let mut weigh = self.builder(scores);
        weigh.stage.axes[column].reduced = false;
        let new_top = weigh.load(new[TOP], &row);
        let weight = weigh.weight(*score, new_top);
        weigh.write(weights, &in_block, weight);

        let mut total = self.builder(scores);
        let weight = total.load(weights, &in_block);
        let mut value = total.fold(Combiner::Add, weight);
        // The share of the new total that the earlier blocks have.
        let share = old.map(|old| {
            let [old_top, new_top, old_total] = [old[TOP], new[TOP], old[TOTAL]].map(|one| total.load(one, &row));
            let decay = total.weight(old_top, new_top);
            let earlier = total.apply(Binary::Mul, old_total, decay);
            value = total.apply(Binary::Add, earlier, value);
            let divisor = total.at_least(value, 1.0);
            let share = total.apply(Binary::Div, earlier, divisor);
            let tensor = func.tensors.push(Tensor { name: format!("{}_share", like_top.name), ..like_top.clone() });
            total.write(tensor, &row, share);
            tensor
        });
        total.write(new[TOTAL], &row, value);

        let mean = |(sum, at): (&WeightedSum, usize)| {
            let earlier = old.zip(share).map(|(old, share)| [old[at], share]);
            sum.mean(self.builder(&sum.stage), weights, start, earlier, [new[TOTAL], new[at]])
        };
        let means = self.means().zip(MEANS..).map(mean);
        let mut stages = [top.stage, weigh.stage, total.stage].into_iter().chain(means).collect_vec();
        for stage in &mut stages {
            let column = stage.axes.len() - 1;
            stage.substitute(|size| size.replace(Symbol::Axis(column as u32), &(Size::axis(column) + start)));
            stage.axes[column].hi = Subscript::Exact(width.into());
        }
        let mut ops = feed(func, self.feeders.clone(), &mut stages, start, &width.into());
        ops.extend(stages.into_iter().map(Op::Stage));
        ops
    }
}

impl WeightedSum {
    /// Its axis along a row.
    fn column(&self) -> usize {
        self.stage.parallel_rank()
    }

    fn row(&self) -> Vec<Size> {
        self.rows.iter().copied().map(Size::axis).collect()
    }

    /// Whether a term is just a weight, but for its late factors.
    fn is_total(&self) -> bool {
        let inner = |node: ExprId, late: &super::LateFactor| {
            if node == late.node { self.stage.body[node].node.operands()[1 - late.side] } else { node }
        };
        self.late.iter().fold(self.stage.reductions[0].term, inner) == self.weight
    }

    /// The stage that takes a block into its mean. `earlier` is the mean before, and the share that that keeps.
    fn mean(
        &self,
        mut own: Builder,
        weights: TensorId,
        start: &Size,
        earlier: Option<[TensorId; 2]>,
        [total, mean]: [TensorId; 2],
    ) -> Stage {
        let (row, point) = (self.row(), identity(self.column()));
        let in_block = [row.clone(), vec![Size::axis(self.column()) - start]].concat();
        own.stage.outputs.clear();
        own.stage.rebuild(Size::clone, |body, old, expr, place| match self.late.iter().find(|late| late.node == old) {
            Some(late) => expr.node.operands()[1 - late.side],
            None => body.add(if old == self.weight { read(weights, &in_block) } else { expr.node }, expr.ty, place),
        });
        // The greatest score has a weight of 1, so a total is less only while all are masked.
        let total = own.load(total, &row);
        let divisor = own.at_least(total, 1.0);
        let term = own.apply(Binary::Div, own.stage.reductions[0].term, divisor);
        let mut value = own.fold(Combiner::Add, term);
        if let Some([earlier, share]) = earlier {
            let factors = [own.load(earlier, &point), own.load(share, &row)];
            let kept = own.apply(Binary::Mul, factors[0], factors[1]);
            value = own.apply(Binary::Add, kept, value);
        }
        own.write(mean, &point, value);
        own.stage
    }

    fn with_late_factors(&self, own: &mut Builder, value: ExprId) -> ExprId {
        self.late.iter().rev().fold(value, |value, late| {
            own.apply(late.operator, value, self.stage.body[late.node].node.operands()[late.side])
        })
    }

    /// The map that computes its outputs from the `results` of the loop.
    fn finished(&self, mut own: Builder, results: &[TensorId], mean: Option<TensorId>) -> Stage {
        let [top, total] = [TOP, TOTAL].map(|at| own.load(results[at], &self.row()));
        // As written, a row whose maximum is infinite has a weight that is NaN.
        let zero_or_nan = own.apply(Binary::Sub, top, top);
        let total = own.apply(Binary::Add, total, zero_or_nan);
        let mut sum = self.with_late_factors(&mut own, total);
        if let Some(mean) = mean {
            let mean = own.load(mean, &identity(self.column()));
            sum = own.apply(Binary::Mul, mean, sum);
            if !self.late.is_empty() {
                // Large factors may overflow with the total, and yet not with a small mean.
                let whole = own.apply(Binary::Mul, mean, total);
                let otherwise = self.with_late_factors(&mut own, whole);
                sum = own.if_finite(sum, otherwise);
            }
        }
        let mut stage = own.stage;
        replace_results(&mut stage, &[sum]);
        stage.reductions.clear();
        stage.axes.truncate(self.column());
        stage.compact();
        stage
    }
}
