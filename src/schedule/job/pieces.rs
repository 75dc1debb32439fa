//! Cuts a map where a guard or a wrap changes what it computes, so that each piece is free of it.
//!
//! ```text
//! before:  Y(j) = j < N ? A(j) : B(j - N)       after:  Y(j) = A(j)      where j in 0:N
//!                                                       Y(j) = B(j - N)  where j in N:N + M
//! ```
//! One guard near an end is left alone: the tiles that do not touch it skip it anyway. Several make a frame.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use crate::base::size::{Atom, Interval, Ranges};
use crate::base::{Size, Symbol};
use crate::schedule::fitted;
use crate::schedule::plan::{Nest, Views};
use crate::schedule::route::small_step;
use crate::tc::{Guess, Node, Stage};

/// The most times that a stage is cut in two, one cut inside another.
const DEPTH: usize = 2;
/// The most places at which a cut is tried.
const MAX_TRIED: usize = 8;
/// A larger stage is not cut, since each piece has its own code.
const MAX_NODES: usize = 96;

/// A box of a stage's points: the range of each axis.
pub type Piece = Vec<(Symbol, Interval)>;

/// The pieces of a stage, the largest first. There are none unless it gains by being cut.
pub fn find(stage: &Stage, views: &Views, guess: &Guess) -> Vec<Piece> {
    let points = |piece: &Piece| piece.iter().map(|(_, range)| guess.value(&range.length())).product::<f64>();
    let mut pieces = vec![stage.ranges()];
    if stage.reductions.is_empty() && !stage.is_scatter() && stage.body.len() <= MAX_NODES {
        match frame(stage).filter(|_| points(&pieces[0]) >= fitted::LEAST_FRAMED) {
            Some(framed) => pieces = framed,
            None => {
                for _ in 0..DEPTH {
                    pieces = pieces.into_iter().flat_map(|piece| halves(stage, views, guess, piece)).collect();
                }
            }
        }
    }
    pieces.sort_by(|a, b| points(b).total_cmp(&points(a)));
    if pieces.len() > 1 { pieces } else { Vec::new() }
}

/// The axis along which a size changes its sign, and the first value on the far side.
fn crossing(boundary: &Size) -> Option<(usize, Size)> {
    let axis = boundary.axes().only()?;
    let rest = boundary.replace(Symbol::Axis(axis as u32), &0.into());
    match small_step(boundary, axis)? {
        1 => Some((axis, -rest)),
        -1 => Some((axis, rest + 1)),
        _ => None,
    }
}

/// The part of a piece that is before a value of an axis, and the rest.
fn cut_at(piece: &Piece, axis: usize, at: &Size) -> [Piece; 2] {
    let mut before = piece.clone();
    let mut after = piece.clone();
    before[axis].1.last = piece[axis].1.last.at_most(at - 1);
    after[axis].1.first = piece[axis].1.first.at_least(at);
    [before, after]
}

/// The sides of a frame and the box inside it, if a stage's value is chosen by whether a point is in that box.
fn frame(stage: &Stage) -> Option<Vec<Piece>> {
    let Node::Select(condition, ..) = stage.body[stage.outputs[0].value].node else { return None };
    let mut inside = stage.ranges();
    let guards = [true, false].into_iter().filter_map(|truth| stage.body.guards(condition, truth, &inside));
    let guards = guards.max_by_key(Vec::len).filter(|guards| guards.len() > 1)?;
    let mut pieces = Vec::new();
    for guard in guards {
        let (axis, at) = crossing(&guard)?;
        let [before, after] = cut_at(&inside, axis, &at);
        let side;
        [side, inside] = if small_step(&guard, axis)? > 0 { [before, after] } else { [after, before] };
        pieces.push(side);
    }
    pieces.push(inside);
    Some(pieces)
}

/// A piece in two, cut where that leaves the least to compute, or else whole.
fn halves(stage: &Stage, views: &Views, guess: &Guess, piece: Piece) -> Vec<Piece> {
    let cut = |(boundary, is_needed): (Size, bool)| {
        let (axis, at) = crossing(&boundary)?;
        let range = &piece[axis].1;
        let share = guess.value(&(&at - &range.first)) / guess.value(&range.length());
        let is_anywhere = at.any_atom(&mut |atom| matches!(atom, Atom::Rem(_)));
        let gains = (is_anywhere || (fitted::LEAST_PIECE..=1.0 - fitted::LEAST_PIECE).contains(&share))
            && guess.value(&range.length()) >= fitted::SHORTEST_CUT;
        (is_needed || gains).then(|| cut_at(&piece, axis, &at).to_vec())
    };
    let weight = |piece: &Piece| {
        let stage = within(stage, views, piece);
        stage.body.len() + stage.exact_reads().map(Size::weight).sum::<usize>()
    };
    let boundaries = if boundaries(stage).is_empty() { Vec::new() } else { boundaries(&within(stage, views, &piece)) };
    let best = boundaries
        .into_iter()
        .filter_map(cut)
        .take(MAX_TRIED)
        .min_by_key(|halves| halves.iter().map(weight).sum::<usize>());
    best.unwrap_or_else(|| vec![piece])
}

/// The expressions whose sign changes what a stage computes, each with whether both of its sides read with checks.
fn boundaries(stage: &Stage) -> Vec<(Size, bool)> {
    let body = &stage.body;
    let fallible = stage.body.fallible();
    let guards = body.iter().filter_map(|(_, expr)| {
        let Node::Select(condition, a, b) = expr.node else { return None };
        let [holds, _] = body.sides(condition, &[])?;
        Some((holds, fallible[a.index()] && fallible[b.index()]))
    });
    let mut boundaries = guards.collect_vec();
    for subscript in stage.exact_reads() {
        subscript.any_atom(&mut |atom| {
            if let (Atom::Min(_) | Atom::Max(_), [a, b]) = (atom, atom.operands()) {
                boundaries.extend([(a - b, false), (b - a, false)]);
            }
            false
        });
    }
    boundaries
}

/// A stage without the guards, clamps and checks that have only one outcome in a piece.
pub fn within(stage: &Stage, views: &Views, piece: &Ranges) -> Stage {
    let mut stage = stage.clone();
    stage.rebuild(
        |size| without_clamps(size, piece),
        |body, _, mut expr, place| {
            match &mut expr.node {
                Node::Compare(..) => {
                    let comparison = body.add(expr.node, expr.ty, place);
                    let mut sides = body.sides(comparison, piece).into_iter().flatten();
                    let side = sides.position(|side| side.is_nonnegative(piece));
                    return side.map_or(comparison, |side| body.add(Node::Const((side == 0).into()), expr.ty, place));
                }
                Node::Select(..) | Node::Unary(..) | Node::Binary(..) => return body.add_folded(expr, place),
                Node::Load(load) => {
                    for (dimension, extent) in views[&load.tensor].shape.iter().enumerate() {
                        let inside =
                            |size: &Size| size.is_nonnegative(piece) && (extent - size - 1).is_nonnegative(piece);
                        if load.unproved & 1 << dimension != 0 && load.subscripts[dimension].exact().is_some_and(inside)
                        {
                            load.unproved &= !(1 << dimension);
                        }
                    }
                }
                _ => {}
            }
            body.add(expr.node, expr.ty, place)
        },
    );
    stage.compact();
    stage
}

fn without_clamps(size: &Size, piece: &Ranges) -> Size {
    size.rewrite(&mut |atom| {
        let (Atom::Min(_) | Atom::Max(_), [a, b]) = (atom, atom.operands()) else { return None };
        (a.has_axes() || b.has_axes()).then_some(())?;
        let a = without_clamps(a, piece);
        let b = without_clamps(b, piece);
        let sign = if let Atom::Max(_) = atom { 1 } else { -1 };
        [(&a, &b), (&b, &a)].into_iter().find(|(a, b)| ((*a - *b) * sign).is_nonnegative(piece)).map(|(a, _)| a.clone())
    })
}

/// The part of a nest that lies in a piece.
pub fn part(nest: &Nest, piece: &Ranges) -> Nest {
    let mut part = Nest { stage: within(&nest.stage, &nest.views, piece), ..nest.clone() };
    for (axis, (_, range)) in piece.iter().enumerate() {
        if nest.stage.axes[axis].interval().as_ref() != Some(range) {
            confine(&mut part, axis, range);
        }
    }
    part
}

/// Leaves a nest only its points that lie in a range.
pub fn confine(nest: &mut Nest, axis: usize, range: &Interval) {
    if let Some(span) = &mut nest.spans[axis] {
        *span = span.within(range);
    }
    // What lies past the end of a piece is another's.
    for output in &nest.stage.outputs {
        nest.views.entry(output.tensor).and_modify(|view| view.slack = false);
    }
}
