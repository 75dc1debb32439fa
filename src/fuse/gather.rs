//! Runs a scatter of windows whose stride is 1 as the convolution that it equals.
//!
//! ```text
//! before:  Y(c, i + r) += G(o, i) * K(o, c, r)
//! after:   if K is finite { Y(c, u) += pad(G(o, u - r), 0) * K(o, c, r) } else { as before }
//! ```
//! That writes each element once. The padding times a filter's infinity would be NaN, so the scatter stays for such a
//! filter, and for sizes at which most terms would be padding. Legal for a sum of floats whose subscripts are in bounds.

use itertools::Itertools;

use super::graph::Graph;
use super::patches;
use crate::base::{AxisSet, Compare, ScalarType, Size, Symbol};
use crate::ir::OpId;
use crate::tc::{
    Axis, Binary, Combiner, ExprId, Func, Guess, Load, Node, Op, Output, Reduction, Stage, Subscript, Tensor, TensorId,
    Update, all_exact,
};

/// With fewer points than this, the test and the branches take as long as is saved.
const LEAST_POINTS: f64 = (1 << 16) as f64;
/// So does the test, with fewer points than this for each element of the filter.
const LEAST_REUSE: f64 = 16.0;
/// With more terms than this for each one that counts, a dense scatter is quicker by patches, which waste none.
const MOST_WASTE: f64 = 1.4;

/// A subscript of the form `start + place + tap`, where the image uses the first axis and the filter the second.
struct Window {
    place: usize,
    tap: usize,
    /// The image's dimension that `place` is the subscript of.
    dimension: usize,
}

/// A scatter that is a convolution.
struct Convolution<'a> {
    stage: &'a Stage,
    image: &'a Load,
    filter: &'a Load,
    windows: Vec<Window>,
    /// The length of each axis.
    lengths: Vec<Size>,
}

impl<'a> Convolution<'a> {
    fn new(func: &Func, guess: &Guess, stage: &'a Stage) -> Option<Convolution<'a>> {
        let [output] = &stage.outputs[..] else { return None };
        let ty = func.tensors[output.tensor].element;
        (output.combiner() == Some(Combiner::Add) && output.unproved == 0).then_some(())?;
        let product = match (&stage.reductions[..], &stage.body[output.value].node) {
            ([], _) => output.value,
            ([Reduction { combiner: Combiner::Add, term, .. }], Node::Reduced(0)) => *term,
            _ => return None,
        };
        let Node::Binary(Binary::Mul, a, b) = stage.body[product].node else { return None };
        (matches!(ty, ScalarType::F32 | ScalarType::F64) && stage.body[product].ty == ty).then_some(())?;
        let read = |id: ExprId| {
            let load = stage.body[id].node.as_load()?;
            (load.unproved == 0 && load.padding.is_none() && all_exact(&load.subscripts).is_some()).then_some(load)
        };
        let length = |axis: &Axis| axis.length().filter(|_| axis.lo.exact() == Some(&0.into()));
        let lengths: Vec<Size> = stage.axes.iter().map(length).collect::<Option<_>>()?;
        (!lengths.iter().any(Size::has_axes)).then_some(())?;
        let taking = |image, filter| {
            let windows = windows(func, stage, image, filter)?;
            Some(Convolution { stage, image, filter, windows, lengths: lengths.clone() })
        };
        let (a, b) = (read(a)?, read(b)?);
        let either = taking(a, b).into_iter().chain(taking(b, a));
        either.min_by(|a, b| match a.has_a_fixed_length() {
            true => a.waste(guess).total_cmp(&b.waste(guess)),
            // An image is likely to have the result's first axis: its batch, or else its places.
            false => b.has_first_axis().cmp(&a.has_first_axis()),
        })
    }

    fn has_a_fixed_length(&self) -> bool {
        let mut axes = self.windows.iter().flat_map(|window| [window.place, window.tap]);
        axes.any(|axis| self.lengths[axis].as_constant().is_some())
    }

    /// Whether the image alone uses the first axis that only one factor uses.
    fn has_first_axis(&self) -> bool {
        let [in_image, in_filter] = [self.image, self.filter].map(axes_of);
        ((in_image - in_filter) | (in_filter - in_image)).first().is_some_and(|axis| in_image.contains(axis))
    }

    /// The elements that a window's subscript reaches.
    fn reached(&self, window: &Window) -> Size {
        &self.lengths[window.place] + &self.lengths[window.tap] - 1
    }

    /// How many terms the convolution is likely to have for each of the scatter's.
    fn waste(&self, guess: &Guess) -> f64 {
        let along = |window: &Window| guess.value(&self.reached(window)) / guess.value(&self.lengths[window.place]);
        self.windows.iter().map(along).product()
    }

    /// One of these is negative if the scatter has no points, or if some padding is longer than the image.
    fn margins(&self) -> impl Iterator<Item = Size> {
        let to_spare = |window: &Window| &self.lengths[window.place] - &self.lengths[window.tap] + 1;
        self.lengths.iter().map(|length| length - 1).chain(self.windows.iter().map(to_spare))
    }

    /// Defines two bool scalars: whether to run the convolution, and whether to run the scatter.
    fn choice(&self, func: &mut Func) -> (Stage, [TensorId; 2]) {
        let Tensor { ref name, ref shape, .. } = func.tensors[self.filter.tensor].clone();
        let (ty, place) = (func.tensors[self.stage.outputs[0].tensor].element, self.stage.place);
        let axis = |(at, extent)| Axis { reduced: true, ..Axis::up_to(format!("d{at}"), extent) };
        let mut stage = Stage { axes: shape.iter().enumerate().map(axis).collect(), place, ..Stage::default() };
        let subscripts = (0..shape.len()).map(|axis| Subscript::Exact(Size::axis(axis))).collect();
        let mut add = |node, ty| stage.body.add(node, ty, place);
        let element = add(Node::Load(Load { subscripts, ..self.filter.clone() }), ty);
        // Each difference is 0, or NaN.
        let term = add(Node::Binary(Binary::Sub, element, element), ty);
        let sum = add(Node::Reduced(0), ty);
        let is_finite = add(Node::Compare(Compare::Eq, sum, sum), ScalarType::Bool);
        let [margin, zero] =
            [Size::least(self.margins()), 0.into()].map(|size| add(Node::Exact(size), ScalarType::I64));
        let suits = add(Node::Compare(Compare::Le, zero, margin), ScalarType::Bool);
        let [no, yes] = [0, 1].map(|truth| add(Node::Const(truth), ScalarType::Bool));
        let gathers = add(Node::Select(suits, is_finite, no), ScalarType::Bool);
        let scatters = add(Node::Select(gathers, no, yes), ScalarType::Bool);
        stage.reductions.push(Reduction { combiner: Combiner::Add, term, contract: false });
        let flags = [("gathers", gathers), ("scatters", scatters)].map(|(suffix, value)| {
            let flag = Tensor::new(format!("{name}_{suffix}"), ScalarType::Bool, Vec::new());
            let tensor = func.tensors.push(flag);
            stage.outputs.push(Output::new(tensor, None, Vec::new(), value));
            tensor
        });
        (stage, flags)
    }

    /// The convolution, which updates `base`. If that `is_zero`, it need not be read.
    fn gathering(&self, func: &Func, tensor: TensorId, base: TensorId, is_zero: bool) -> Stage {
        let (scatter, ty) = (self.stage, func.tensors[tensor].element);
        let mut axes = scatter.axes.clone();
        for window in &self.windows {
            axes[window.place].hi = Subscript::Exact(self.reached(window));
            axes[window.tap].reduced = true;
        }
        let order = (0..axes.len()).sorted_by_key(|&axis| axes[axis].reduced).collect_vec();
        let renumbered = |old: usize| Size::axis(order.iter().take_while(|&&axis| axis != old).count());
        let value_of = |symbol| {
            let Symbol::Axis(old) = symbol else { return None };
            let window = self.windows.iter().find(|window| window.place == old as usize);
            Some(renumbered(old as usize) - window.map_or(0.into(), |window| renumbered(window.tap)))
        };
        let moved = |subscripts: &[Subscript]| {
            let exact = subscripts.iter().filter_map(Subscript::exact);
            exact.map(|size| Subscript::Exact(size.substitute(&value_of))).collect_vec()
        };

        let place = scatter.place;
        let mut stage =
            Stage { axes: order.iter().map(|&axis| axes[axis].clone()).collect(), place, ..Stage::default() };
        let mut add = |node| stage.body.add(node, ty, place);
        let padding = Some(add(Node::Const(0)));
        let unproved = self.windows.iter().map(|window| 1 << window.dimension).sum();
        let image =
            add(Node::Load(Load { subscripts: moved(&self.image.subscripts), padding, unproved, ..*self.image }));
        let filter = add(Node::Load(Load { subscripts: moved(&self.filter.subscripts), ..*self.filter }));
        let term = add(Node::Binary(Binary::Mul, image, filter));
        let subscripts = moved(&scatter.outputs[0].subscripts);
        let mut value = add(Node::Reduced(0));
        if !is_zero {
            let old = add(Node::Load(Load::in_bounds(base, subscripts.clone())));
            value = add(Node::Binary(Binary::Add, old, value));
        }
        stage.reductions.push(Reduction { combiner: Combiner::Add, term, contract: true });
        stage.outputs.push(Output { unproved: 0, ..Output::new(tensor, Some(base), subscripts, value) });
        stage
    }
}

fn axes_of(load: &Load) -> AxisSet {
    load.subscripts.iter().map(Subscript::axes).collect()
}

/// The windows of a scatter, if each place runs along a whole dimension of the image, and no other subscript collides.
fn windows(func: &Func, stage: &Stage, image: &Load, filter: &Load) -> Option<Vec<Window>> {
    let [in_image, in_filter] = [image, filter].map(axes_of);
    let (mut windows, mut seen) = (Vec::new(), AxisSet::EMPTY);
    for subscript in &stage.outputs[0].subscripts {
        let axes = subscript.axes();
        (!axes.intersects(seen)).then_some(())?;
        seen |= axes;
        if axes.len() < 2 {
            (stage.is_injective(std::slice::from_ref(subscript), axes) == Some(true)).then_some(())?;
            continue;
        }
        let (place, tap) = ((axes - in_filter).only()?, (axes - in_image).only()?);
        let start = subscript.exact()? - Size::axis(place) - Size::axis(tap);
        let dimension = image.subscripts.iter().positions(|one| one.axes().contains(place)).exactly_one().ok()?;
        let is_whole = image.subscripts[dimension].exact()? == &Size::axis(place)
            && stage.axes[place].hi.exact()? == &func.tensors[image.tensor].shape[dimension];
        (is_whole && place != tap && !start.has_axes()).then_some(())?;
        windows.push(Window { place, tap, dimension });
    }
    (seen == stage.parallel_axes() && !windows.is_empty()).then_some(windows)
}

/// The scatter that this rewrite keeps is inside a branch, where it does not apply again.
pub fn is_a_convolution(graph: Graph, op: OpId) -> bool {
    let guess = &graph.state.guess;
    let stage = graph.stage(op).filter(|stage| !graph.is_nested(op) && guess.points(stage) >= LEAST_POINTS);
    stage.and_then(|stage| Convolution::new(graph.func(), guess, stage)).is_some_and(|found| {
        let is_dense = !found.stage.reductions.is_empty();
        let wastes = is_dense && found.waste(guess) > MOST_WASTE && patches::scatters_small_images(graph, op);
        let tested = guess.elements(&graph.func().tensors[found.filter.tensor].shape);
        let repays = guess.points(found.stage) >= LEAST_REUSE * tested;
        let may_run = found.margins().all(|margin| margin.as_constant().is_none_or(|margin| margin >= 0));
        may_run && repays && !wastes
    })
}

/// The test, and a branch for each outcome.
pub fn as_gather(func: &mut Func, guess: &Guess, stage: &Stage) -> Option<Vec<Op>> {
    let convolution = Convolution::new(func, guess, stage)?;
    let (choice, [gathers, scatters]) = convolution.choice(func);
    let mut ops = vec![Op::Stage(choice)];
    let mut scatter = stage.clone();
    let Output { tensor: result, base, .. } = stage.outputs[0];
    let [zeros, gathered, between, scattered] = [(); 4].map(|()| func.twin(result));
    ops.extend(base.is_none().then(|| Op::Stage(func.fill(zeros, 0))));

    let start = base.unwrap_or(zeros);
    let gather = convolution.gathering(func, gathered, start, base.is_none());
    let update = Update { otherwise: start, then: gathered, result: between };
    ops.push(func.only_if(gathers, &[update], vec![Op::Stage(gather)]));

    (scatter.outputs[0].tensor, scatter.outputs[0].base) = (scattered, Some(between));
    let update = Update { otherwise: between, then: scattered, result };
    ops.push(func.only_if(scatters, &[update], vec![Op::Stage(scatter)]));
    Some(ops)
}
