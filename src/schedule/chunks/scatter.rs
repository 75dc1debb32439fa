//! Makes a scatter into a small tensor in private copies, one for each chunk of its points, and merges those.

use super::{Chunking, Splitter, fixed_lengths};
use crate::base::Size;
use crate::schedule::fitted;
use crate::schedule::stages::{add_cast, add_load, all_of, bare, plain_output};
use crate::tc::{MAX_RANK, Node, Op, Reduction, Stage, Subscript};

impl Splitter<'_> {
    /// The operations for a scatter. If sizes are dynamic, a call finds out whether its tensor is small.
    pub(super) fn scatter(&mut self, stage: Stage) -> Vec<Op> {
        let output = &stage.outputs[0];
        let elements: Size = self.func.tensors[output.tensor].shape.iter().cloned().product();
        let lengths = fixed_lengths(&stage).unwrap_or_default();
        let points: Size = lengths.iter().map(|length| length.at_least(0)).product();
        let spare = points.floor_div(2 * fitted::POINTS_PER_COPIED_ELEMENT as i64) - elements;
        let is_open = !lengths.is_empty() && spare.as_constant().is_none() && spare.is_modest();
        if !is_open || self.copies(&stage).is_none() {
            return self.in_copies(stage, &1.into()).into_iter().map(Op::Stage).collect();
        }
        let is_small = (spare + 1).at_least(0).at_most(1);
        let mut ops = Vec::new();
        let [mut direct, mut copied] = [stage.clone(), stage];
        direct.outputs[0].tensor = self.func.twin(direct.outputs[0].tensor);
        copied.outputs[0].base = Some(direct.outputs[0].tensor);
        let [first, second] = [&mut direct, &mut copied].map(|stage| self.func.carry(&mut stage.outputs[0], &mut ops));
        let copied = self.in_copies(copied, &is_small).into_iter().map(Op::Stage).collect();
        let mut once_if = |name: &str, holds: Size, carried, body| {
            Op::each(name, self.func.new_step(), 0.into()..holds, vec![carried], body)
        };
        ops.push(once_if("direct", -&is_small + 1, first, vec![Op::Stage(direct)]));
        ops.push(once_if("copied", is_small, second, copied));
        ops
    }

    /// The chunks of a scatter that has private copies, if those are likely to pay.
    fn copies(&self, stage: &Stage) -> Option<(Stage, Size, Chunking)> {
        let shape = &self.func.tensors[stage.outputs[0].tensor].shape;
        let elements = self.guess.elements(shape);
        let most = (self.guess.points(stage) / (fitted::POINTS_PER_COPIED_ELEMENT * elements.max(1.0))) as i64;
        let may_copy = stage.outputs[0].combiner().is_some() && shape.len() < MAX_RANK && !stage.writes_in_order();
        (most >= 2 && may_copy).then_some(())?;
        let first = 1 << most.min(fitted::FIRST_COPIES).ilog2();
        self.chunk(stage, 0..stage.parallel_rank(), first, &shape.iter().cloned().product())
    }

    /// The stages that make a scatter in those copies, or else it alone. They run only if `runs` is 1, and not 0.
    fn in_copies(&mut self, stage: Stage, runs: &Size) -> Vec<Stage> {
        let output = stage.outputs[0].clone();
        let Some(((mut cut, count, chunking), combiner)) = self.copies(&stage).zip(output.combiner()) else {
            return vec![stage];
        };
        let tensor = self.func.tensors[output.tensor].clone();
        let rank = tensor.shape.len();
        let count = count * runs;
        let [empty, full] = [(); 2].map(|()| self.partial(&tensor.name, tensor.element, tensor.shape.clone(), &count));
        cut.outputs[0].base = Some(empty);
        cut.outputs[0].tensor = full;
        self.chunks.stages.insert(full, chunking);
        cut.outputs[0].subscripts.push(Subscript::Exact(Size::axis(0)));

        let mut merge = Stage { axes: all_of(&self.func.tensors[full]), place: stage.place, ..Stage::default() };
        merge.axes[rank].reduced = true;
        let body = &mut merge.body;
        let ty = tensor.element;
        let term = add_load(body, full, ty, bare(0..=rank));
        let old = match output.base {
            Some(base) => add_load(body, base, ty, bare(0..rank)),
            None => body.add(Node::Const(0), ty, stage.place),
        };
        let merged = body.add(Node::Reduced(0), ty, stage.place);
        let value = body.add(Node::Binary(combiner.operator(), old, merged), ty, stage.place);
        merge.outputs.push(plain_output(output.tensor, bare(0..rank), add_cast(body, value, ty)));
        merge.reductions.push(Reduction { combiner, term, contract: false });
        vec![self.func.fill(empty, combiner.identity(ty)), cut, merge]
    }
}
