//! Inverts exact subscripts: from the element that each point touches, to the points that touch each element.
//!
//! ```text
//! before:  T(2 * y + r) += G(y) * K(r)      after:  T(2 * q)     += G(q - m) * K(2 * m)  where m in 0:2
//!              where r in 0:3                       T(2 * q + 1) += G(q) * K(1)
//! ```
//! Each step is a change of variables that keeps the axes in a box. What the box gains is ruled out by conditions.
//! Points whose subscripts are out of bounds are left out.

use itertools::Itertools;

use super::{Axis, Guess, Subscript};
use crate::base::size::{Atom, Digit, Interval, Ranges};
use crate::base::{AxisSet, Size, Symbol};

/// No inverse has more pieces: enough for both ends of three clamped dimensions.
const MAX_PIECES: usize = 27;
/// A stride up to this gets a piece for each phase.
const MAX_PHASES: i64 = 4;
/// No more steps than this are taken in all, as each costs proofs.
const MAX_STEPS: usize = 512;
/// A piece is not given more axes than this.
const MAX_AXES: usize = 48;
/// A piece that reaches this share of a dimension may as well write all of it.
const NEARLY_ALL: f64 = 0.7;

/// Some of the points. Its parallel axes tell elements apart, and its reduction axes the points of one element.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The new axes.
    pub axes: Vec<Axis>,
    /// The element, in terms of the parallel axes.
    pub subscripts: Vec<Size>,
    /// The value of each old axis.
    pub values: Vec<Size>,
    /// The point is one of the old ones if none of these is negative.
    pub conditions: Vec<Size>,
    /// Whether the subscripts are sure to be in bounds only if no old axis is empty.
    pub needs_terms: bool,
}

/// What is known where an access is made.
pub struct Inverter<'a> {
    /// Decides what to solve for.
    pub guess: &'a Guess,
    /// The variables of the loops around it.
    pub steps: &'a Ranges,
    /// Expressions that are not negative.
    pub facts: &'a [Size],
}

/// An axis of a [`Draft`], whose bounds use no other.
#[derive(Clone)]
struct Variable {
    name: String,
    lo: Size,
    hi: Size,
    /// Whether the subscripts so far decide it.
    is_kept: bool,
}

/// A piece whose first few subscripts have been inverted.
#[derive(Clone, Default)]
struct Draft {
    variables: Vec<Variable>,
    subscripts: Vec<Size>,
    values: Vec<Size>,
    conditions: Vec<Size>,
    /// The conditions that were bounds, and are best made bounds again.
    limits: Vec<Size>,
    done: usize,
    /// The axes that have not changed, if the subscripts are known to be in bounds at every point.
    trusted: AxisSet,
    needs_terms: bool,
    /// Whether some subscript has been solved for one of several axes.
    has_window: bool,
}

fn symbol(axis: usize) -> Symbol {
    Symbol::Axis(axis as u32)
}

/// The coefficient of an axis, if an expression is linear in it.
fn coefficient(size: &Size, axis: usize) -> Option<Size> {
    Some(size.linear(symbol(axis))?.0).filter(|coefficient| !coefficient.has_axes())
}

/// 1 or -1, if that is the coefficient of an axis.
fn unit(size: &Size, axis: usize) -> Option<i64> {
    coefficient(size, axis)?.as_constant().filter(|by| by.abs() == 1)
}

impl Variable {
    fn length(&self) -> Size {
        &self.hi - &self.lo
    }
}

impl Draft {
    fn ranges(&self) -> Vec<(Symbol, Interval)> {
        self.variables.iter().enumerate().map(|(at, one)| (symbol(at), Interval::up_to(&one.lo, &one.hi))).collect()
    }

    /// The axes of an expression that no subscript has decided.
    fn free(&self, size: &Size) -> AxisSet {
        size.axes().filter(|&axis| !self.variables[axis].is_kept)
    }

    fn rewrite(&mut self, change: impl Fn(&Size) -> Size) {
        let lists = [&mut self.subscripts, &mut self.values, &mut self.conditions, &mut self.limits];
        lists.into_iter().flatten().for_each(|size| *size = change(size));
    }

    /// Gives an axis a new meaning and range. `old` is its old value in terms of the new, and keeps the old range.
    fn change(&mut self, axis: usize, old: &Size, lo: Size, hi: Size) {
        self.rewrite(|size| size.replace(symbol(axis), old));
        let variable = &mut self.variables[axis];
        self.conditions.extend([old - &variable.lo, &variable.hi - old - 1]);
        (variable.lo, variable.hi) = (lo, hi);
        self.trusted = self.trusted - AxisSet::of(axis);
    }

    /// Makes an axis stand for an expression in which its coefficient is 1 or -1.
    fn solve(&mut self, axis: usize, size: &Size) -> Option<()> {
        let sign = unit(size, axis)?;
        let values = size.interval(&self.ranges());
        let rest = size - Size::axis(axis) * sign;
        self.has_window |= rest.has_axes();
        self.change(axis, &((Size::axis(axis) - rest) * sign), values.first, values.last + 1);
        Some(())
    }

    fn add(&mut self, name: String, lo: Size, hi: Size) -> Option<usize> {
        self.variables.push(Variable { name, lo, hi, is_kept: false });
        (self.variables.len() <= MAX_AXES).then(|| self.variables.len() - 1)
    }

    /// Makes an axis its quotient by a positive number, and gives a new one for the remainder.
    fn split(&mut self, axis: usize, by: &Size) -> Option<usize> {
        let Variable { name, lo, hi, .. } = self.variables[axis].clone();
        let within = self.add(format!("{name}_within"), 0.into(), by.clone())?;
        self.change(axis, &(by * Size::axis(axis) + Size::axis(within)), lo.floor_div(by), hi.ceil_div(by));
        Some(within)
    }

    /// Keeps the values of an axis that lie a multiple of `by` above its first and `phase`.
    fn phase(mut self, axis: usize, by: i64, phase: i64) -> Draft {
        let variable = &self.variables[axis];
        let (first, count) = (&variable.lo + phase, (variable.length() - phase).ceil_div(by));
        self.change(axis, &(Size::axis(axis) * by + first), 0.into(), count);
        self
    }

    fn is_empty(&self) -> bool {
        self.variables.iter().any(|variable| variable.length().as_constant().is_some_and(|length| length <= 0))
    }
}

impl Inverter<'_> {
    /// The pieces, if the subscripts can be inverted. `is_inside` says that they are in bounds at every point.
    pub fn invert(&self, axes: &[Axis], subscripts: &[Size], shape: &[Size], is_inside: bool) -> Option<Vec<Piece>> {
        let (mut open, mut done) = (vec![self.start(axes, subscripts, is_inside)?], Vec::new());
        for _ in 0..MAX_STEPS {
            match open.pop() {
                None => {
                    let is_alone = done.len() == 1;
                    return done.into_iter().map(|draft| self.finish(draft, shape, is_alone)).collect();
                }
                Some(draft) if draft.is_empty() => {}
                Some(draft) if draft.done == shape.len() => done.push(draft),
                Some(draft) => {
                    let extent = &shape[draft.done];
                    open.extend(self.step(draft, extent)?.into_iter().rev());
                }
            }
            (done.len() <= MAX_PIECES).then_some(())?;
        }
        None
    }

    /// Puts the axes in a box. One whose bounds use others spans their hull, or counts from its start if it is a band.
    fn start(&self, axes: &[Axis], subscripts: &[Size], is_inside: bool) -> Option<Draft> {
        let mut draft = Draft::default();
        for (at, axis) in axes.iter().enumerate() {
            let values = &draft.values;
            let now = |symbol| if let Symbol::Axis(old) = symbol { values.get(old as usize).cloned() } else { None };
            let (lo, hi) = (axis.lo.exact()?.substitute(&now), axis.hi.exact()?.substitute(&now));
            let ranges = draft.ranges();
            let (least, end) = (lo.interval(&ranges).first, hi.interval(&ranges).last);
            let widest = (&hi - &lo).interval(&ranges).last;
            let is_band = 2.0 * self.guess.value(&widest) < self.guess.value(&(&end - &least));
            let (value, least, end) =
                if is_band { (&lo + Size::axis(at), 0.into(), widest) } else { (Size::axis(at), least, end) };
            if lo.has_axes() || hi.has_axes() {
                draft.limits.extend([&value - lo, hi - &value - 1]);
            }
            draft.add(axis.name.clone(), least, end)?;
            draft.values.push(value);
        }
        let now = |symbol| if let Symbol::Axis(old) = symbol { Some(draft.values[old as usize].clone()) } else { None };
        draft.subscripts = subscripts.iter().map(|subscript| subscript.substitute(&now)).collect();
        if is_inside && draft.limits.is_empty() {
            draft.trusted = AxisSet::below(axes.len());
        }
        Some(draft)
    }

    /// Whether an expression without axes is at least 1 wherever there is a point.
    fn is_positive(&self, draft: &Draft, size: &Size) -> bool {
        let lengths = draft.variables.iter().map(|variable| variable.length() - 1);
        let mut known = self.facts.iter().cloned().chain(lengths).chain([0.into()]);
        known.any(|fact| (size - fact - 1).is_nonnegative(self.steps))
    }

    fn is_in_bounds(&self, draft: &Draft, subscript: &Size, extent: &Size) -> bool {
        subscript.is_in_bounds(extent, &[self.steps, &draft.ranges()].concat())
    }

    /// Narrows the range of an axis.
    fn clip(&self, draft: &mut Draft, axis: usize, lo: Size, hi: Size) {
        let variable = &mut draft.variables[axis];
        variable.lo = greater(&variable.lo, &lo, self.steps);
        variable.hi = lesser(&variable.hi, &hi, self.steps);
    }

    fn likely_length(&self, draft: &Draft, axis: usize) -> f64 {
        self.guess.value(&draft.variables[axis].length())
    }

    /// Inverts the next subscript, or makes it simpler.
    fn step(&self, mut draft: Draft, extent: &Size) -> Option<Vec<Draft>> {
        let subscript = draft.subscripts[draft.done].clone();
        let free = draft.free(&subscript);
        subscript.is_modest().then_some(())?;
        if free.iter().any(|axis| coefficient(&subscript, axis).is_none()) {
            return self.straighten(draft, &subscript);
        }
        let span = self.guess.value(&subscript.interval(&draft.ranges()).length());
        let longest = self.longest_unit(&draft, &subscript);
        if let Some(axis) = longest.filter(|&axis| free.len() == 1 || 2.0 * self.likely_length(&draft, axis) > span) {
            draft.solve(axis, &subscript)?;
            self.clip(&mut draft, axis, 0.into(), extent.clone());
            return Some(vec![keep(draft, AxisSet::of(axis))]);
        }
        if self.tells_apart(&draft, &subscript) {
            if self.is_in_bounds(&draft, &subscript, extent) {
                return Some(vec![keep(draft, free)]);
            } else if subscript.axes().is_subset(draft.trusted) && !draft.trusted.is_empty() {
                return Some(vec![keep(Draft { needs_terms: true, ..draft }, free)]);
            }
        }
        if !subscript.has_axes() {
            let axis = draft.add(format!("d{}", draft.done), subscript.clone(), &subscript + 1)?;
            draft.conditions.extend([Size::axis(axis) - &subscript, subscript - Size::axis(axis)]);
            self.clip(&mut draft, axis, 0.into(), extent.clone());
            draft.subscripts[draft.done] = Size::axis(axis);
            return Some(vec![keep(draft, AxisSet::of(axis))]);
        }
        (free == subscript.axes()).then_some(())?;
        self.unstride(draft, &subscript, extent)
    }

    /// The longest free axis whose coefficient is 1 or -1.
    fn longest_unit(&self, draft: &Draft, size: &Size) -> Option<usize> {
        let units = draft.free(size).iter().filter(|&axis| unit(size, axis).is_some());
        units.min_by(|&a, &b| self.likely_length(draft, b).total_cmp(&self.likely_length(draft, a)))
    }

    /// Whether the free axes are the digits of a subscript.
    fn tells_apart(&self, draft: &Draft, subscript: &Size) -> bool {
        let digit = |axis: usize| Digit::new(subscript, axis, draft.variables[axis].length());
        let Some(digits) = draft.free(subscript).iter().map(digit).collect::<Option<Vec<_>>>() else { return false };
        let mut below = Size::constant(0);
        let lighter = |a: &&Digit, b: &&Digit| self.guess.value(&a.weight).total_cmp(&self.guess.value(&b.weight));
        digits.iter().sorted_by(lighter).all(|digit| {
            let outweighs = self.is_positive(draft, &(&digit.weight - &below));
            below = &below + digit.reach();
            outweighs
        })
    }

    /// Takes a step with a linear subscript whose farthest-reaching axis has a stride.
    fn unstride(&self, mut draft: Draft, subscript: &Size, extent: &Size) -> Option<Vec<Draft>> {
        let weights: Vec<(usize, Size)> =
            subscript.axes().iter().map(|axis| Some((axis, coefficient(subscript, axis)?))).collect::<Option<_>>()?;
        let reach = |(axis, by): &&(usize, Size)| self.guess.value(by).abs() * self.likely_length(&draft, *axis);
        let strided = weights.iter().filter(|(axis, _)| unit(subscript, *axis).is_none());
        let (pivot, stride) = strided.max_by(|a, b| reach(a).total_cmp(&reach(b)))?.clone();
        if self.is_positive(&draft, &-&stride) {
            draft.solve(pivot, &-Size::axis(pivot))?;
            return Some(vec![draft]);
        }
        self.is_positive(&draft, &stride).then_some(())?;
        let is_multiple = |by: &Size| *by == stride || by.exact_quotient(&stride).is_some();
        let odd = weights.iter().filter(|(_, by)| !is_multiple(by)).map(|(axis, _)| *axis).collect_vec();
        if let (Some(&axis), Some(by @ ..=MAX_PHASES)) = (odd.first(), stride.as_constant()) {
            return Some((0..by).map(|phase| draft.clone().phase(axis, by, phase)).collect());
        }
        // What is left over is one axis, whose remainder by the stride is a digit of the subscript.
        let within = match odd[..] {
            [] => None,
            [axis] => {
                let sign = unit(subscript, axis)?;
                let first = (Size::axis(axis) * sign).interval(&draft.ranges()).first;
                draft.solve(axis, &(Size::axis(axis) * sign - first))?;
                Some(draft.split(axis, &stride)?)
            }
            _ => return None,
        };
        let subscript = draft.subscripts[draft.done].clone();
        let multiple = |axis: usize| {
            let by = coefficient(&subscript, axis)?;
            Some(if by == stride { 1.into() } else { by.exact_quotient(&stride)? } * Size::axis(axis))
        };
        let quotient: Size =
            subscript.axes().iter().filter(|&axis| Some(axis) != within).map(multiple).sum::<Option<_>>()?;
        draft.solve(pivot, &quotient)?;
        let offset = subscript - quotient * &stride - within.map_or(0.into(), Size::axis);
        let Some(within) = within else {
            self.clip(&mut draft, pivot, (-&offset).ceil_div(&stride), (extent - &offset).ceil_div(&stride));
            return Some(vec![keep(draft, AxisSet::of(pivot))]);
        };
        let subscript = draft.subscripts[draft.done].clone();
        if self.is_in_bounds(&draft, &subscript, extent) {
            return Some(vec![keep(draft, AxisSet::of(pivot) | AxisSet::of(within))]);
        }
        // The first or the last row of the two digits is cut short, so the subscript itself becomes the axis.
        let (values, place) = (subscript.interval(&draft.ranges()), Size::axis(pivot) - offset);
        draft.change(pivot, &place.floor_div(&stride), values.first, values.last + 1);
        draft.rewrite(|size| size.replace(symbol(within), &place.floor_rem(&stride)));
        draft.variables[within].hi = 1.into();
        draft.subscripts[draft.done] = Size::axis(pivot);
        self.clip(&mut draft, pivot, 0.into(), extent.clone());
        Some(vec![keep(draft, AxisSet::of(pivot))])
    }

    /// Removes a division, a remainder, a minimum or a maximum of something linear from a subscript.
    fn straighten(&self, mut draft: Draft, subscript: &Size) -> Option<Vec<Draft>> {
        let mut found = None;
        subscript.any_atom(&mut |atom| {
            let moving = atom.operands().iter().filter(|operand| operand.has_axes()).exactly_one().ok();
            let is_linear = |size: &&Size| size.axes().iter().all(|axis| coefficient(size, axis).is_some());
            found = moving
                .filter(is_linear)
                .and_then(|size| Some((atom.clone(), size.clone(), self.longest_unit(&draft, size)?)));
            found.is_some()
        });
        let (atom, inner, axis) = found?;
        let others = atom.operands().iter().filter(|operand| **operand != inner).cloned().collect_vec();
        // Local symbols hold the places of the atoms while the axes change.
        let hold = |draft: &mut Draft, atoms: &[Size]| {
            let position = |atom: &Atom| atoms.iter().position(|held| held.as_atom() == Some(atom));
            draft.rewrite(|size| size.rewrite(&mut |atom| Some(Symbol::Local(position(atom)? as u32).into())));
        };
        let release = |mut draft: Draft, values: &[Size]| {
            let value = |symbol| if let Symbol::Local(at) = symbol { values.get(at as usize).cloned() } else { None };
            draft.rewrite(|size| size.substitute(&value));
            draft
        };
        match &atom {
            Atom::Div(pair) | Atom::Rem(pair) if pair[0] == inner && self.is_positive(&draft, &pair[1]) => {
                hold(&mut draft, &[Atom::Div(pair.clone()).into(), Atom::Rem(pair.clone()).into()]);
                draft.solve(axis, &inner)?;
                let within = draft.split(axis, &pair[1])?;
                Some(vec![release(draft, &[Size::axis(axis), Size::axis(within)])])
            }
            Atom::Min(_) | Atom::Max(_) => {
                let is_min = matches!(atom, Atom::Min(_));
                let limit = if is_min { Size::least(others) } else { Size::greatest(others) };
                hold(&mut draft, &[atom.into()]);
                draft.solve(axis, &inner)?;
                let (Variable { lo, hi, .. }, middle) = (draft.variables[axis].clone(), &limit + i64::from(is_min));
                let [mut below, mut above] = [draft.clone(), draft];
                self.clip(&mut below, axis, lo, middle.clone());
                self.clip(&mut above, axis, middle, hi);
                let (inside, beyond) = if is_min { (below, above) } else { (above, below) };
                let bounded = |mut draft: Draft| {
                    let Variable { lo, hi, .. } = &draft.variables[axis];
                    draft.conditions.extend([Size::axis(axis) - lo, hi - Size::axis(axis) - 1]);
                    draft
                };
                Some(vec![release(bounded(inside), &[Size::axis(axis)]), release(bounded(beyond), &[limit])])
            }
            _ => None,
        }
    }

    /// Gives a piece all of the tensor, if it has nearly all. Its conditions then leave out the rest.
    fn widen(&self, draft: &mut Draft, shape: &[Size]) {
        let covers = |(subscript, extent): (&Size, &Size)| {
            let Symbol::Axis(axis) = subscript.as_symbol()? else { return None };
            let variable = &draft.variables[axis as usize];
            let is_fixed = !variable.lo.has_steps() && !variable.hi.has_steps();
            (is_fixed && self.guess.value(&variable.length()) >= NEARLY_ALL * self.guess.value(extent)).then_some(axis)
        };
        let axes: Option<Vec<u32>> = draft.subscripts.iter().zip(shape).map(covers).collect();
        for (axis, extent) in axes.filter(|axes| axes.iter().all_unique()).into_iter().flatten().zip(shape) {
            let variable = &mut draft.variables[axis as usize];
            (variable.lo, variable.hi) = (0.into(), extent.clone());
        }
    }

    /// Puts the kept axes first, in the order of the subscripts, and drops the conditions that always hold.
    fn finish(&self, mut draft: Draft, shape: &[Size], is_alone: bool) -> Option<Piece> {
        let is_single = |variable: &Variable| !variable.is_kept && variable.length() == 1.into();
        let reduced = (0..draft.variables.len()).filter(|&axis| !draft.variables[axis].is_kept);
        let reduced = reduced.filter(|&axis| !is_single(&draft.variables[axis])).collect_vec();
        if is_alone && (reduced.is_empty() || draft.has_window) {
            self.widen(&mut draft, shape);
        }
        let order =
            draft.subscripts.iter().flat_map(|subscript| subscript.axes().iter()).unique().chain(reduced).collect_vec();
        let variables = std::mem::take(&mut draft.variables);
        let renumbered = |symbol| {
            let Symbol::Axis(old) = symbol else { return None };
            let new = order.iter().position(|&axis| axis == old as usize);
            Some(new.map_or_else(|| variables[old as usize].lo.clone(), Size::axis))
        };
        draft.rewrite(|size| size.substitute(&renumbered));
        draft.variables = order.iter().map(|&axis| variables[axis].clone()).collect();

        let in_box = [self.steps, &draft.ranges()].concat();
        let mut ranges = in_box.clone();
        let mut bounds =
            draft.variables.iter().map(|variable| (variable.lo.clone(), variable.hi.clone())).collect_vec();
        for limit in draft.limits {
            let last = limit.axes().iter().last().filter(|&axis| !draft.variables[axis].is_kept);
            match last.and_then(|axis| Some((axis, unit(&limit, axis)?))) {
                _ if limit.is_nonnegative(&ranges) => {}
                Some((axis, sign)) => {
                    let (lo, hi) = &mut bounds[axis];
                    match sign {
                        1 => *lo = greater(lo, &(Size::axis(axis) - limit), &ranges),
                        _ => *hi = lesser(hi, &(Size::axis(axis) + limit + 1), &ranges),
                    }
                    ranges[self.steps.len() + axis].1 = Interval::up_to(lo, hi);
                }
                None => draft.conditions.push(limit),
            }
        }
        let is_open = |condition: &Size| !condition.is_nonnegative(&in_box) && !condition.is_nonnegative(&ranges);
        let conditions = draft.conditions.into_iter().unique().filter(is_open).collect_vec();
        draft.values.iter().chain(&conditions).all(Size::is_modest).then_some(())?;
        let axes = draft.variables.into_iter().zip(bounds).map(|(variable, (lo, hi))| Axis {
            name: variable.name,
            reduced: !variable.is_kept,
            lo: Subscript::Exact(lo),
            hi: Subscript::Exact(hi),
        });
        let Draft { subscripts, values, needs_terms, .. } = draft;
        Some(Piece { axes: axes.collect(), subscripts, values, conditions, needs_terms })
    }
}

/// Ends the current subscript, which decides some axes.
fn keep(mut draft: Draft, axes: AxisSet) -> Draft {
    axes.iter().for_each(|axis| draft.variables[axis].is_kept = true);
    Draft { done: draft.done + 1, ..draft }
}

/// The greater of two, as simply as can be proved.
fn greater(a: &Size, b: &Size, ranges: &Ranges) -> Size {
    match () {
        () if (a - b).is_nonnegative(ranges) => a.clone(),
        () if (b - a).is_nonnegative(ranges) => b.clone(),
        () => a.at_least(b),
    }
}

/// The lesser of two, likewise.
fn lesser(a: &Size, b: &Size, ranges: &Ranges) -> Size {
    match () {
        () if (b - a).is_nonnegative(ranges) => a.clone(),
        () if (a - b).is_nonnegative(ranges) => b.clone(),
        () => a.at_most(b),
    }
}
