//! Writes a short sum of products of bytes out as a chain of dot products.
//!
//! One factor of each product is a *weight*: a bit field plus a constant. The other is an *input*, which many weights
//! meet. The constant leaves the sum, as in `job/offset.rs`: the chain starts from its product with the inputs' sum.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::fields::{Byte, Fields, Recipe, bytes_as_word};
use crate::base::ScalarType::{I8, I32, U8};
use crate::base::{AxisSet, ScalarType, Size};
use crate::schedule::bits::ZERO;
use crate::schedule::fitted;
use crate::schedule::stages::{add_cast, add_load, bare, plain_output};
use crate::tc::bounds::{Limits, Values};
use crate::tc::splice::{identity, replace_results, splice_one};
use crate::tc::{Axis, Binary, Body, Combiner, DotKind, ExprId, Func, MAX_RANK, Node, Reduction, Stage, Tensor};

/// The most terms that are written out.
pub const MAX_TERMS: i64 = 128;
/// A term is a sum of at most this many products, as it is of two when it takes both nibbles of a byte.
const MAX_PRODUCTS: usize = 8;

/// The two factors of a product.
#[derive(Clone, Copy)]
struct Product {
    input: ExprId,
    weight: ExprId,
}

/// A quick test: its reductions are short sums of int32.
pub fn may_suit(stage: &Stage) -> bool {
    let is_sum = |one: &Reduction| one.combiner == Combiner::Add && stage.body[one.term].ty == I32;
    let is_sound = !stage.reductions.is_empty() && stage.axes.len() <= MAX_RANK;
    is_sound && stage.reductions.iter().all(is_sum) && lengths(stage).is_some()
}

/// The lengths of the reduction axes, if they start at 0 and have few points.
fn lengths(stage: &Stage) -> Option<Vec<i64>> {
    let length = |axis: &Axis| {
        let starts_at_zero = axis.lo.exact() == Some(&0.into());
        axis.length()?.as_constant().filter(|length| starts_at_zero && *length > 0)
    };
    let lengths: Vec<i64> = stage.axes[stage.parallel_rank()..].iter().map(length).collect::<Option<_>>()?;
    (lengths.iter().copied().fold(1, i64::saturating_mul) <= MAX_TERMS).then_some(lengths)
}

/// A stage as a map, and the stages that must run before that. Its reader sums along the axes `blocks`.
pub fn written_out(func: &mut Func, sum: &Stage, blocks: AxisSet, limits: &Limits) -> Option<(Vec<Stage>, Stage)> {
    let limits = limits.inside_stage(sum);
    let mut writer = Writer { func, stage: sum.clone(), limits, before: Vec::new() };
    let chains = sum.reductions.iter().map(|one| writer.chain(one.term, blocks)).collect::<Option<Vec<_>>>()?;
    let Writer { mut stage, before, .. } = writer;
    replace_results(&mut stage, &chains);
    stage.reductions.clear();
    stage.axes.truncate(sum.parallel_rank());
    stage.compact();
    (!stage.body.fallible().contains(&true)).then_some((before, stage))
}

struct Writer<'a> {
    func: &'a mut Func,
    /// The sum, whose body gains the chains.
    stage: Stage,
    limits: Limits,
    /// The stages that prepare the inputs.
    before: Vec<Stage>,
}

impl Writer<'_> {
    /// Adds the sum of a term.
    fn chain(&mut self, term: ExprId, blocks: AxisSet) -> Option<ExprId> {
        let place = self.stage.place;
        let mut products = self.products(term, blocks)?;
        let values = self.limits.of_nodes(&self.stage.body);
        let holds = |ty: &ScalarType| products.iter().all(|one| values[one.input.index()].within(Values::of(*ty)));
        let input_type = [I8, U8].into_iter().find(holds)?;
        for product in &mut products {
            product.input = self.stored(product.input, input_type)?;
        }

        let terms = self.each_term(&products)?;
        let body = &self.stage.body;
        let fields = Fields::new(body, self.limits.of_nodes(body));
        let weights: Vec<(Byte, i64)> = terms.iter().map(|one| fields.byte(body, one.weight)).collect::<Option<_>>()?;
        let (mut weights, offsets): (Vec<Byte>, Vec<i64>) = weights.into_iter().unzip();
        let mut offset = offsets.into_iter().all_equal_value().ok()?;
        let is_small = weights.iter().all(|byte| byte[7] == ZERO);
        if input_type == U8 && !is_small {
            // One side of a dot product is signed.
            weights.iter_mut().for_each(|byte| byte[7] = byte[7].inverted());
            offset += 128;
        }
        let groups = in_fours(body, &fields, &weights)?;

        let mut chain = if offset == 0 { None } else { Some(self.excess(&products, offset)?) };
        let body = &mut self.stage.body;
        for group in groups {
            let weights = fields.word(body, group.map(|term| weights[term]), place)?;
            let inputs = bytes_as_word(body, &group.map(|term| terms[term].input), place)?;
            let dot = match input_type {
                U8 => Node::Dot(DotKind::Quads, inputs, weights),
                _ if is_small => Node::Dot(DotKind::SmallQuads, weights, inputs),
                _ => Node::Dot(DotKind::Quads, weights, inputs),
            };
            let dot = body.add(dot, I32, place);
            chain = Some(chain.map_or(dot, |sum| body.add(Node::Binary(Binary::Add, sum, dot), I32, place)));
        }
        chain
    }

    /// The products that a term adds up, if each has inputs that enough weights meet.
    fn products(&self, term: ExprId, blocks: AxisSet) -> Option<Vec<Product>> {
        let stage = &self.stage;
        let used = stage.body.axes_used(AxisSet::EMPTY);
        let fallible = stage.body.fallible();
        // The axes along which one factor changes and the other does not.
        let own = |factor: ExprId, other: ExprId| (used[factor.index()] - used[other.index()]) & stage.parallel_axes();
        let rows = |axes: AxisSet| {
            let length = |axis: usize| stage.axes[axis].length().and_then(|length| length.as_constant());
            axes.iter().map(|axis| length(axis).unwrap_or(fitted::LIKELY_INPUT_ROWS)).fold(1, i64::saturating_mul)
        };
        let product = |id: ExprId| {
            let Node::Binary(Binary::Mul, a, b) = stage.body[id].node else { return None };
            let size = |factor, other| (rows(own(factor, other)), own(factor, other).first());
            let (input, weight) = if size(a, b) <= size(b, a) { (a, b) } else { (b, a) };
            let has_blocks = blocks.is_subset(used[a.index()] & used[b.index()]);
            (has_blocks && rows(own(weight, input)) >= fitted::LEAST_WEIGHT_ROWS).then_some(Product { input, weight })
        };
        addends(&stage.body, term).filter(|_| !fallible[term.index()])?.into_iter().map(product).collect()
    }

    /// Adds the products at each point of the reduction axes.
    fn each_term(&mut self, products: &[Product]) -> Option<Vec<Product>> {
        let old = self.stage.body.clone();
        let mut terms = Vec::new();
        for point in lengths(&self.stage)?.into_iter().map(|length| 0..length).multi_cartesian_product() {
            let axes = identity(self.stage.parallel_rank()).into_iter().chain(point.into_iter().map(Size::constant));
            let axes = axes.collect_vec();
            let mut copy = |id: ExprId| splice_one(&mut self.stage.body, &old, id, &axes);
            terms.extend(products.iter().map(|one| Product { input: copy(one.input), weight: copy(one.weight) }));
        }
        Some(terms)
    }

    /// An input as a read of bytes. If it is anything else, a new stage stores it first.
    fn stored(&mut self, input: ExprId, ty: ScalarType) -> Option<ExprId> {
        let body = &mut self.stage.body;
        if matches!(body[input].node, Node::Cast(read) if body[read].ty == ty && body[read].node.as_load().is_some()) {
            return Some(input);
        }
        let byte = add_cast(body, input, ty);
        let read = self.computed_before(byte, "bytes", false)?;
        Some(add_cast(&mut self.stage.body, read, I32))
    }

    /// A read of what the offset of the weights adds to the sum.
    fn excess(&mut self, products: &[Product], offset: i64) -> Option<ExprId> {
        let body = &mut self.stage.body;
        let place = self.stage.place;
        let inputs = products.iter().map(|product| product.input);
        let term = inputs.reduce(|a, b| body.add(Node::Binary(Binary::Add, a, b), I32, place))?;
        let read = self.computed_before(term, "excess", true)?;

        let Stage { body, outputs, .. } = self.before.last_mut()?;
        let offset = body.add(Node::Const(i64::from(offset as i32) as u64), I32, place);
        outputs[0].value = body.add(Node::Binary(Binary::Mul, outputs[0].value, offset), I32, place);
        Some(read)
    }

    /// Adds a stage that stores a node, or else its sum over the reduction axes. Gives a read of that.
    fn computed_before(&mut self, node: ExprId, role: &str, is_summed: bool) -> Option<ExprId> {
        let old = &self.stage;
        let parallel = old.parallel_axes();
        let all = AxisSet::below(old.axes.len());
        let used = old.body.axes_used(AxisSet::EMPTY)[node.index()];
        let axes = if is_summed { used | (all - parallel) } else { used };
        let kept = if is_summed { used & parallel } else { used };
        let length = |axis: usize| old.axes[axis].length();
        let shape: Vec<Size> = kept.iter().map(|axis| Some(length(axis)?.at_least(0))).collect::<Option<_>>()?;
        let element = old.body[node].ty;
        let place = old.place;
        let name = format!("{} ({role})", self.func.tensors[old.outputs[0].tensor].name);
        let tensor = self.func.tensors.push(Tensor::new(name, element, shape));

        let mut stage = Stage { place, ..Stage::default() };
        stage.axes = axes.iter().map(|axis| Axis { reduced: !kept.contains(axis), ..old.axes[axis].clone() }).collect();
        let renumbered = all.iter().map(|axis| Size::axis((axes & AxisSet::below(axis)).len())).collect_vec();
        let mut value = splice_one(&mut stage.body, &old.body, node, &renumbered);
        if is_summed {
            stage.reductions.push(Reduction { combiner: Combiner::Add, term: value, contract: false });
            value = stage.body.add(Node::Reduced(0), element, place);
        }
        stage.outputs.push(plain_output(tensor, bare(0..kept.len()), value));
        // A read that the sum never runs may be out of bounds.
        stage.skip_if_any_empty((parallel - used).iter().filter_map(length));
        self.before.push(stage);
        Some(add_load(&mut self.stage.body, tensor, element, bare(kept.iter())))
    }
}

/// What a node adds up, unless that is many things.
fn addends(body: &Body, id: ExprId) -> Option<Vec<ExprId>> {
    let mut found = Vec::new();
    let mut waiting = vec![id];
    while let Some(id) = waiting.pop() {
        match body[id].node {
            _ if found.len() + waiting.len() >= MAX_PRODUCTS => return None,
            Node::Binary(Binary::Add, a, b) => waiting.extend([b, a]),
            _ => found.push(id),
        }
    }
    Some(found)
}

/// The numbers of some weights, in fours that have one recipe. Those that unpack the same bytes are neighbours.
fn in_fours(body: &Body, fields: &Fields, weights: &[Byte]) -> Option<Vec<[usize; 4]>> {
    let mut alike: Vec<(Recipe, Vec<usize>)> = Vec::new();
    for (number, weight) in weights.iter().enumerate() {
        let recipe = fields.recipe(body, weight);
        match alike.iter_mut().find(|(other, _)| *other == recipe) {
            Some((_, numbers)) => numbers.push(number),
            None => alike.push((recipe, vec![number])),
        }
    }
    let fours = alike.iter().flat_map(|(_, numbers)| numbers.chunks(4)).map(|four| four.try_into().ok());
    let mut fours: Vec<[usize; 4]> = fours.collect::<Option<_>>()?;
    fours.sort_by_key(|four| fields.first_read(body, &weights[four[0]]));
    Some(fours)
}
