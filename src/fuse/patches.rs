//! Runs a scatter of overlapping windows into small images as two stages, neither of which is a scatter.
//!
//! ```text
//! before:  Y(c, 2 * i + r) += G(o, i) * K(o, c, r)
//! after:   P(c, r, i) +=! G(o, i) * K(o, c, r)       Y(c, u) +=! pad(P(c, u % 2 + 2 * m, u / 2 - m), 0)
//! ```
//! The first is one whole matrix product, and the second writes each element once. They share tiles of images and of
//! channels. Legal for a sum of floats whose subscripts are in bounds.

use itertools::Itertools;

use super::graph::Graph;
use crate::base::{AxisSet, Size, Symbol};
use crate::tc::{
    Axis, Binary, Combiner, Func, Guess, Load, MAX_RANK, Node, Op, Output, Reduction, Stage, Subscript, Tensor,
    all_exact, read_type,
};

/// A tile holds the patches of a vector of channels. With more elements than this in each, they would outgrow the caches.
const MOST_PATCH_ELEMENTS: i64 = 1 << 16;
/// Fewer images and channels than this would not fill vectors.
const FEWEST_CHANNELS: f64 = 8.0;
/// The most windows that may overlap at one element, which is how many times the patches outgrow the result.
const MOST_OVERLAP: i64 = 32;

/// A subscript of the form `start + stride * place + tap`, where those two axes count from 0.
struct Window {
    dimension: usize,
    place: usize,
    tap: usize,
    stride: i64,
    start: Size,
    places: i64,
    taps: i64,
}

impl Window {
    fn new(stage: &Stage, dimension: usize, subscript: &Size) -> Option<Window> {
        let digit = |axis: usize| {
            let step = subscript.linear(Symbol::Axis(axis as u32))?.0.as_constant()?;
            Some((step, stage.axes[axis].length()?.as_constant()?, axis))
        };
        let digits: Vec<(i64, i64, usize)> = subscript.axes().iter().map(digit).collect::<Option<_>>()?;
        let ((step, taps, tap), (stride, places, place)) = digits.into_iter().sorted().collect_tuple()?;
        let at_first =
            |size: Size, axis: usize| Some(size.replace(Symbol::Axis(axis as u32), stage.axes[axis].lo.exact()?));
        let start = at_first(at_first(subscript.clone(), tap)?, place)?;
        (step == 1 && stride <= taps && places > 0).then_some(Window {
            dimension,
            place,
            tap,
            stride,
            start,
            places,
            taps,
        })
    }

    /// How many windows reach one element.
    fn overlap(&self) -> i64 {
        (self.taps - 1) / self.stride + 1
    }
}

/// The windows of a stage that this suits, and its other parallel axes.
fn windows(func: &Func, guess: &Guess, stage: &Stage) -> Option<(Vec<Window>, AxisSet)> {
    let output = &stage.outputs[0];
    let ty = func.tensors[output.tensor].element;
    let is_plain_sum = output.combiner() == Some(Combiner::Add) && ty.is_float() && read_type(ty) == ty;
    let is_box = stage.parallel_axes().iter().all(|axis| stage.axes[axis].length().is_some_and(|one| !one.has_steps()));
    (is_plain_sum && is_box && output.unproved == 0 && stage.parallel_rank() <= MAX_RANK).then_some(())?;

    let (mut windows, mut others, mut seen) = (Vec::new(), AxisSet::EMPTY, AxisSet::EMPTY);
    for (dimension, subscript) in all_exact(&output.subscripts)?.iter().enumerate() {
        let axes = subscript.axes();
        (!axes.intersects(seen)).then_some(())?;
        seen |= axes;
        match axes.len() < 2 && stage.is_injective(&output.subscripts[dimension..=dimension], axes) == Some(true) {
            true => others |= axes,
            false => windows.push(Window::new(stage, dimension, subscript)?),
        }
    }
    let product = |of: fn(&Window) -> i64| windows.iter().map(of).fold(1, i64::saturating_mul);
    let extents = guess.extents(stage);
    let suits = seen == stage.parallel_axes()
        && product(|window| window.places.saturating_mul(window.taps)) <= MOST_PATCH_ELEMENTS
        && (2..=MOST_OVERLAP).contains(&product(Window::overlap))
        && others.iter().any(|axis| extents[axis] >= FEWEST_CHANNELS);
    suits.then_some((windows, others))
}

pub fn scatters_small_images(graph: Graph, stage: &Stage) -> bool {
    windows(graph.func(), &graph.state.guess, stage).is_some()
}

/// The stage that computes the patches, and the one that adds them up.
pub fn by_patches(func: &mut Func, guess: &Guess, stage: &Stage) -> Option<Vec<Op>> {
    let (windows, others) = windows(func, guess, stage)?;
    let (output, place) = (&stage.outputs[0], stage.place);
    let Tensor { name, element, shape: whole } = func.tensors[output.tensor].clone();
    let from_start = |axis: usize, value: Size| Some(Subscript::Exact(value - stage.axes[axis].lo.exact()?));

    let taps = windows.iter().map(|window| window.tap);
    let dimensions = others.iter().chain(taps).chain(windows.iter().map(|window| window.place)).collect_vec();
    let shape = dimensions.iter().map(|&axis| Some(stage.axes[axis].length()?.at_least(0))).collect::<Option<_>>()?;
    let patches = func.tensors.push(Tensor { name: format!("{name}_patches"), element, shape });
    let subscripts = dimensions.iter().map(|&axis| from_start(axis, Size::axis(axis))).collect::<Option<_>>()?;
    let written = Output { tensor: patches, base: None, subscripts, scatter: None, ..*output };
    let first = Stage { outputs: vec![written], ..stage.clone() };

    // The second has the other axes, then one for each window's dimension, and then one for the windows that overlap.
    let mut second =
        Stage { axes: others.iter().map(|axis| stage.axes[axis].clone()).collect(), place, ..Stage::default() };
    let renumbered = |symbol| others.iter().position(|axis| symbol == Symbol::Axis(axis as u32)).map(Size::axis);
    let mut at: Vec<Size> = all_exact(&output.subscripts)?;
    at.iter_mut().for_each(|size| *size = size.substitute(&renumbered));
    let (mut taps, mut places) = (Vec::new(), Vec::new());
    for window in &windows {
        let (element, back) = (Size::axis(second.axes.len()), Size::axis(second.axes.len() + windows.len()));
        let reach = window.stride * (window.places - 1) + window.taps;
        // Without a base it may as well write the zeros around the windows too.
        let range = match output.base {
            Some(_) => [window.start.clone(), &window.start + reach],
            None => [0.into(), whole[window.dimension].clone()],
        };
        let [lo, hi] = range.map(Subscript::Exact);
        second.axes.push(Axis { lo, hi, ..stage.axes[window.place].clone() });
        let offset = &element - &window.start;
        taps.push(Subscript::Exact(offset.floor_rem(window.stride) + &back * window.stride));
        places.push(Subscript::Exact(offset.floor_div(window.stride) - back));
        at[window.dimension] = element;
    }
    let overlapping = |window: &Window| Axis::up_to(&stage.axes[window.tap].name, &window.overlap().into());
    second.axes.extend(windows.iter().map(|window| Axis { reduced: true, ..overlapping(window) }));

    let kept = others.iter().enumerate().map(|(new, old)| from_start(old, Size::axis(new)));
    let subscripts = [kept.collect::<Option<_>>()?, taps, places].concat();
    let unproved = ((1 << (2 * windows.len())) - 1) << others.len();
    let body = &mut second.body;
    let padding = Some(body.add(Node::Const(0), element, place));
    let term = body.add(Node::Load(Load { tensor: patches, subscripts, padding, unproved }), element, place);
    second.reductions.push(Reduction { combiner: Combiner::Add, term, contract: false });
    let subscripts = at.into_iter().map(Subscript::Exact).collect_vec();
    let mut value = body.add(Node::Reduced(0), element, place);
    if let Some(tensor) = output.base {
        let old = Load { tensor, subscripts: subscripts.clone(), padding: None, unproved: 0 };
        let old = body.add(Node::Load(old), element, place);
        value = body.add(Node::Binary(Binary::Add, old, value), element, place);
    }
    second.outputs.push(Output { subscripts, value, scatter: None, ..*output });
    Some(vec![Op::Stage(first), Op::Stage(second)])
}
