//! Which outer loops some stages can share.
//!
//! ```text
//! V(y, x) = I(y, x) + I(y + 1, x)
//! O(y, x) = V(y, x) + V(y, x + 2)
//! ```
//! share `y`, where a tile of `O` needs the same tile of `V`, and `x`, where it needs two more columns.

use rustc_hash::FxHashMap;

use super::{Func, Guess, Load, Output, Stage, Subscript, TensorId};
use crate::base::size::{Atom, Interval};
use crate::base::{AxisSet, Size, Symbol};

/// With fewer points than this, shared loops would leave threads idle.
const LEAST_SHARED_POINTS: f64 = 4.0;
/// A stage that starts a group and is this much smaller than the largest would only constrain its tiles.
/// So would one that ends it, and cannot run inside all the loops that the others share.
const NEGLIGIBLE: f64 = 1.0 / 100.0;
/// The most steps that a stage may take for each step of a shared loop, or the loop for each of its own.
const MAX_SCALE: i64 = 64;

/// The part of one of its axes that a stage computes for the tile `first..=last` of a shared loop:
/// `(scale * first + before) / divisor ..= (scale * last + after) / divisor`, as far as that lies in the axis's range.
#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    /// The stage's axis.
    pub axis: usize,
    /// Its steps for each step of the shared loop.
    pub scale: i64,
    /// Added to the first.
    pub before: Size,
    /// Added to the last.
    pub after: Size,
    /// More than 1 if the stage is read at a quotient, as an image is when it is enlarged.
    pub divisor: i64,
}

impl Reach {
    /// The tile itself.
    pub fn identity(axis: usize) -> Reach {
        Reach { axis, scale: 1, before: 0.into(), after: 0.into(), divisor: 1 }
    }

    /// Just the value 0, whatever the tile.
    pub fn first(axis: usize) -> Reach {
        Reach { scale: 0, ..Reach::identity(axis) }
    }

    /// Whether the parts for different tiles are disjoint and cover the axis.
    pub fn is_identity(&self) -> bool {
        *self == Reach::identity(self.axis)
    }

    /// What another stage must compute, if each point of this part reads `window` of it.
    fn through(&self, window: Reach) -> Option<Reach> {
        // A multiple of a quotient is not a quotient.
        (self.divisor == 1 || window.scale == 1).then_some(())?;
        let product = |a: i64, b: i64| a.checked_mul(b).filter(|product| *product <= MAX_SCALE);
        Some(Reach {
            axis: window.axis,
            scale: product(self.scale, window.scale)?,
            before: &self.before * window.scale + window.before * self.divisor,
            after: &self.after * window.scale + window.after * self.divisor,
            divisor: product(self.divisor, window.divisor)?,
        })
    }
}

/// A loop that every stage can run inside.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedAxis {
    /// One for each stage.
    pub stages: Vec<Reach>,
}

/// A read, by one stage, of what an earlier one defines.
struct Edge<'a> {
    consumer: usize,
    load: &'a Load,
    producer: usize,
    /// The producer's axis for each dimension.
    axes: Vec<usize>,
}

/// The loops that stages, given in order, can share. None unless each writes its outputs whole.
pub fn shared_axes(func: &Func, stages: &[&Stage]) -> Vec<SharedAxis> {
    let (Some(edges), Some(last)) = (edges(func, stages), stages.last()) else { return Vec::new() };
    let mut found: Vec<SharedAxis> = Vec::new();
    for seed in (0..last.axes.len()).filter(|&axis| !last.axes[axis].reduced) {
        let Some(reaches) = match_axes(stages, &edges, seed).and_then(|axes| reaches(func, stages, &edges, &axes))
        else {
            continue;
        };
        if found.iter().all(|other| other.stages.iter().zip(&reaches).all(|(a, b)| a.axis != b.axis)) {
            found.push(SharedAxis { stages: reaches });
        }
    }
    found
}

/// Whether sharing loops among these stages is likely to pay. The scheduler may still split them.
pub fn worth_sharing(func: &Func, stages: &[&Stage]) -> bool {
    let shared = shared_axes(func, stages);
    let guess = Guess::from_signature(func);
    let (Some(edges), Some(last), false) = (edges(func, stages), stages.last(), shared.is_empty()) else {
        return false;
    };
    let extents = guess.extents(last);
    let points: f64 = shared.iter().map(|axis| extents[axis.stages[stages.len() - 1].axis]).product();
    let largest = stages.iter().map(|stage| guess.points(stage)).fold(0.0, f64::max);
    let negligible =
        |at: usize| edges.iter().all(|edge| edge.consumer != at) && guess.points(stages[at]) < largest * NEGLIGIBLE;
    let earlier = &stages[..stages.len() - 1];
    let hinders = guess.points(last) < largest * NEGLIGIBLE && shared_axes(func, earlier).len() > shared.len();
    points >= LEAST_SHARED_POINTS && !(0..stages.len()).any(negligible) && !(hinders && earlier.len() > 1)
}

/// The axis of each dimension, if a stage writes every element of an output at a permutation of its parallel axes.
pub fn whole_output(func: &Func, stage: &Stage, output: &Output) -> Option<Vec<usize>> {
    let axis_of = |(subscript, extent): (&Subscript, &Size)| {
        let Symbol::Axis(at) = subscript.exact()?.as_symbol()? else { return None };
        let (lo, hi) = (stage.axes[at as usize].lo.exact()?, stage.axes[at as usize].hi.exact()?);
        (lo.as_constant() == Some(0) && (hi == extent || hi.at_least(0) == *extent)).then_some(at as usize)
    };
    let axes: Vec<usize> =
        output.subscripts.iter().zip(&func.tensors[output.tensor].shape).map(axis_of).collect::<Option<_>>()?;
    let set: AxisSet = axes.iter().copied().collect();
    (output.scatter.is_none() && set == stage.parallel_axes() && axes.len() == set.len()).then_some(axes)
}

fn edges<'a>(func: &Func, stages: &[&'a Stage]) -> Option<Vec<Edge<'a>>> {
    let mut producers: FxHashMap<TensorId, (usize, Vec<usize>)> = FxHashMap::default();
    let mut edges = Vec::new();
    for (consumer, stage) in stages.iter().enumerate() {
        for (_, load) in stage.loads() {
            if let Some((producer, axes)) = producers.get(&load.tensor) {
                edges.push(Edge { consumer, load, producer: *producer, axes: axes.clone() });
            }
        }
        for output in &stage.outputs {
            producers.insert(output.tensor, (consumer, whole_output(func, stage, output)?));
        }
    }
    Some(edges)
}

/// Follows subscripts, both ways, from one axis of the last stage to an axis of every stage.
fn match_axes(stages: &[&Stage], edges: &[Edge], seed: usize) -> Option<Vec<usize>> {
    let mut axes = vec![None; stages.len()];
    axes[stages.len() - 1] = Some(seed);
    while let Some(edge) = edges.iter().rev().find(|e| axes[e.consumer].is_some() != axes[e.producer].is_some()) {
        let parallel = stages[edge.consumer].parallel_axes();
        // Of `A(i % 2, i / 2)`, a tile of `i` needs a part of the second dimension, and all of the first.
        let uses = |subscript: &Subscript| if wraps(subscript) { AxisSet::EMPTY } else { subscript.axes() & parallel };
        let mut dimensions = edge.load.subscripts.iter().map(uses).zip(&edge.axes);
        if let Some(axis) = axes[edge.consumer] {
            axes[edge.producer] = Some(*dimensions.find(|(uses, _)| uses.only() == Some(axis))?.1);
        } else {
            let (uses, _) = dimensions.find(|(uses, axis)| Some(**axis) == axes[edge.producer] && !uses.is_empty())?;
            axes[edge.consumer] = uses.first();
        }
    }
    axes.into_iter().collect()
}

fn wraps(subscript: &Subscript) -> bool {
    let is_remainder = |atom: &Atom| matches!(atom, Atom::Rem(pair) if pair[0].has_axes());
    subscript.exact().is_some_and(|size| size.any_atom(&mut |atom| is_remainder(atom)))
}

/// Works back from the stages that nothing here reads, to what each stage must compute.
fn reaches(func: &Func, stages: &[&Stage], edges: &[Edge], axes: &[usize]) -> Option<Vec<Reach>> {
    let mut found: Vec<Option<Reach>> = vec![None; stages.len()];
    for edge in edges.iter().rev() {
        let reader = found[edge.consumer].get_or_insert_with(|| Reach::identity(axes[edge.consumer])).clone();
        let dimension = edge.axes.iter().position(|axis| *axis == axes[edge.producer])?;
        let extent = &func.tensors[edge.load.tensor].shape[dimension];
        let window = window(stages[edge.consumer], reader.axis, &edge.load.subscripts[dimension], extent)?;
        let mut reach = reader.through(Reach { axis: axes[edge.producer], ..window })?;
        if let Some(other) = &found[edge.producer] {
            (reach.before, reach.after) = (reach.before.at_most(&other.before), reach.after.at_least(&other.after));
            (other.scale == reach.scale && other.divisor == reach.divisor).then_some(())?;
        }
        found[edge.producer] = Some(reach);
    }
    Some(found.into_iter().zip(axes).map(|(reach, &axis)| reach.unwrap_or(Reach::identity(axis))).collect())
}

/// The values that a subscript has, where it is in bounds, for a tile of one axis of its stage.
fn window(stage: &Stage, axis: usize, subscript: &Subscript, extent: &Size) -> Option<Reach> {
    let whole = subscript.exact()?;
    let inner = without_clamps(whole, extent);
    let (dividend, divisor) = as_quotient(&inner, axis).unwrap_or_else(|| (inner.clone(), 1));
    let (step, rest) = dividend.linear(Symbol::Axis(axis as u32))?;
    let step = step.as_constant().filter(|step| *step > 0)?;
    let range = |(at, axis): (usize, &super::Axis)| Some((Symbol::Axis(at as u32), axis.interval()?));
    let reduced: Vec<_> = stage.axes.iter().enumerate().filter(|(_, axis)| axis.reduced).filter_map(range).collect();
    let offsets = rest.interval(&reduced);
    let varies = |size: &Size| size.overflows() || size.any_symbol(|symbol| !matches!(symbol, Symbol::Size(_)));
    if varies(&offsets.first) || varies(&offsets.last) {
        return None;
    }
    let reach = |offsets: Interval| Reach { axis, scale: step, before: offsets.first, after: offsets.last, divisor };
    if inner == *whole {
        return Some(reach(offsets));
    }
    // A clamp moves a subscript towards the axis itself, if that is in bounds.
    let inside = step == 1 && divisor == 1 && (extent - stage.axes[axis].hi.exact()?).is_nonnegative(&[]);
    inside.then(|| reach(offsets.hull(&Interval::point(0.into()))))
}

/// A subscript such as `i / 2 - m` as one quotient, `(i - 2 * m) / 2`, if it divides an axis by a constant.
fn as_quotient(subscript: &Size, axis: usize) -> Option<(Size, i64)> {
    subscript.terms().iter().find_map(|term| {
        let [quotient @ Atom::Div(pair)] = &term.factors[..] else { return None };
        let divisor = pair[1].as_constant().filter(|divisor| (2..=MAX_SCALE).contains(divisor))?;
        let rest = subscript - Size::from(quotient.clone());
        (term.coefficient == 1 && pair[0].axes().contains(axis)).then(|| (rest * divisor + &pair[0], divisor))
    })
}

fn without_clamps(subscript: &Size, extent: &Size) -> Size {
    let (pair, edge) = match subscript.as_atom() {
        Some(Atom::Min(pair)) if pair.len() == 2 => (pair, extent - 1),
        Some(Atom::Max(pair)) if pair.len() == 2 => (pair, 0.into()),
        _ => return subscript.clone(),
    };
    pair.iter()
        .position(|one| *one == edge)
        .map_or_else(|| subscript.clone(), |at| without_clamps(&pair[1 - at], extent))
}
