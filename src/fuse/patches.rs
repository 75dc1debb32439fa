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
use crate::ir::OpId;
use crate::tc::sharing::whole_output;
use crate::tc::splice::from_zero;
use crate::tc::{
    Axis, Binary, Combiner, ExprId, Func, Group, Guess, Load, MAX_RANK, Node, Op, Output, Reduction, Stage, Subscript,
    Tensor, TensorId, all_exact, read_type,
};

/// A tile holds the patches of a vector of channels. With more elements than this in each, they outgrow the caches.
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

/// Whether a scatter suits this rule. One inside a loop does not, since there the stages may not get to share tiles.
pub fn scatters_small_images(graph: Graph, op: OpId) -> bool {
    !graph.is_nested(op)
        && graph.stage(op).is_some_and(|stage| windows(graph.func(), &graph.state.guess, stage).is_some())
}

/// A group of the stage that computes the patches and the one that adds them up. Only stages that write whole tensors
/// can share tiles, so a third stage may have to put the sums in their place.
pub fn by_patches(func: &mut Func, guess: &Guess, stage: &Stage) -> Option<Vec<Op>> {
    let (windows, others) = windows(func, guess, stage)?;
    let mut stage = stage.clone();
    for axis in stage.parallel_axes().iter() {
        stage = from_zero(&stage, axis)?;
    }
    let output = &stage.outputs[0];
    let Tensor { name, element, .. } = func.tensors[output.tensor].clone();
    let temporary = |func: &mut Func, suffix: &str, stage: &Stage, axes: &[usize], value| {
        let shape = axes.iter().map(|&axis| Some(stage.axes[axis].length()?.at_least(0))).collect::<Option<_>>()?;
        let tensor = func.tensors.push(Tensor::new(format!("{name}_{suffix}"), element, shape));
        let subscripts = axes.iter().map(|&axis| Subscript::Exact(Size::axis(axis))).collect();
        Some(Output { tensor, base: None, subscripts, unproved: 0, value, scatter: None })
    };

    let taps = windows.iter().map(|window| window.tap);
    let dimensions = others.iter().chain(taps).chain(windows.iter().map(|window| window.place)).collect_vec();
    let patches = temporary(func, "patches", &stage, &dimensions, output.value)?;
    let (mut gather, at, sum) = gathering(func, &stage, patches.tensor, &windows, others)?;
    let products = Op::Stage(Stage { outputs: vec![patches], ..stage.clone() });

    let whole = adding_to(output, gather.clone(), &at, sum);
    if whole_output(func, &whole, &whole.outputs[0]).is_some() {
        return Some(vec![Op::Group(Group { body: vec![products, Op::Stage(whole)] })]);
    }
    let rank = gather.parallel_rank();
    let sums = temporary(func, "sums", &gather, &(0..rank).collect_vec(), sum)?;
    let mut last = Stage { axes: gather.axes[..rank].to_vec(), place: stage.place, ..Stage::default() };
    let read = Load::in_bounds(sums.tensor, sums.subscripts.clone());
    let read = last.body.add(Node::Load(read), element, stage.place);
    gather.outputs.push(sums);
    Some(vec![
        Op::Group(Group { body: vec![products, Op::Stage(gather)] }),
        Op::Stage(adding_to(output, last, &at, read)),
    ])
}

/// A stage that sums the patches at each element, with no output yet; the subscripts of that element; and the sum.
///
/// It has the other axes, then one for each window's dimension, and then one for the windows that overlap along each.
fn gathering(
    func: &Func,
    scatter: &Stage,
    patches: TensorId,
    windows: &[Window],
    others: AxisSet,
) -> Option<(Stage, Vec<Subscript>, ExprId)> {
    let (output, place) = (&scatter.outputs[0], scatter.place);
    let target = &func.tensors[output.tensor];
    let axes = others.iter().map(|axis| scatter.axes[axis].clone()).collect();
    let mut stage = Stage { axes, place, ..Stage::default() };
    let renumbered = |symbol| others.iter().position(|axis| symbol == Symbol::Axis(axis as u32)).map(Size::axis);
    let mut at = all_exact(&output.subscripts)?.iter().map(|size| size.substitute(&renumbered)).collect_vec();
    let (mut taps, mut places) = (Vec::new(), Vec::new());
    for window in windows {
        let element = Size::axis(stage.axes.len());
        let back = Size::axis(stage.axes.len() + windows.len());
        // Without a base it may as well write the zeros around the windows too.
        let (first, length) = match output.base {
            Some(_) => (window.start.clone(), (window.stride * (window.places - 1) + window.taps).into()),
            None => (0.into(), target.shape[window.dimension].clone()),
        };
        stage.axes.push(Axis::up_to(&scatter.axes[window.place].name, &length));
        at[window.dimension] = element + first;
        let offset = &at[window.dimension] - &window.start;
        taps.push(offset.floor_rem(window.stride) + &back * window.stride);
        places.push(offset.floor_div(window.stride) - back);
    }
    let overlapping = |window: &Window| Axis::up_to(&scatter.axes[window.tap].name, &window.overlap().into());
    stage.axes.extend(windows.iter().map(|window| Axis { reduced: true, ..overlapping(window) }));

    let subscripts = (0..others.len()).map(Size::axis).chain(taps).chain(places).map(Subscript::Exact).collect();
    let unproved = ((1 << (2 * windows.len())) - 1) << others.len();
    let padding = Some(stage.body.add(Node::Const(0), target.element, place));
    let term =
        stage.body.add(Node::Load(Load { tensor: patches, subscripts, padding, unproved }), target.element, place);
    stage.reductions.push(Reduction { combiner: Combiner::Add, term, contract: false });
    let sum = stage.body.add(Node::Reduced(0), target.element, place);
    Some((stage, at.into_iter().map(Subscript::Exact).collect(), sum))
}

/// A stage that does what a scatter's output did, by adding one of its values `at` some elements.
fn adding_to(scattered: &Output, mut stage: Stage, at: &[Subscript], mut value: ExprId) -> Stage {
    if let Some(tensor) = scattered.base {
        let ty = stage.body[value].ty;
        let old = Load::in_bounds(tensor, at.to_vec());
        let old = stage.body.add(Node::Load(old), ty, stage.place);
        value = stage.body.add(Node::Binary(Binary::Add, old, value), ty, stage.place);
    }
    stage.outputs.push(Output { subscripts: at.to_vec(), value, scatter: None, ..*scattered });
    stage
}
