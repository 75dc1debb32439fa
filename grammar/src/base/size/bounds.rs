//! Bounds of an expression, and proofs that one is not negative.

use super::{Atom, MAX_EXTENT, Size, Symbol, Term};

/// How many cases one proof may try.
const PROOF_STEPS: u32 = 48;

/// The values from `first` to `last`, both included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    /// The least value.
    pub first: Size,
    /// The greatest value.
    pub last: Size,
}

impl Interval {
    /// One value.
    pub fn point(value: Size) -> Interval {
        Interval { first: value.clone(), last: value }
    }

    /// The values `lo..hi`.
    pub fn up_to(lo: &Size, hi: &Size) -> Interval {
        Interval { first: lo.clone(), last: hi - 1 }
    }

    /// The number of values, which is negative for a reversed interval.
    pub fn length(&self) -> Size {
        &self.last - &self.first + 1
    }

    /// The least interval that holds both.
    pub fn hull(&self, other: &Interval) -> Interval {
        Interval { first: self.first.at_most(&other.first), last: self.last.at_least(&other.last) }
    }

    /// The products with one value of unknown sign.
    fn times(&self, by: &Size) -> Interval {
        Interval::between(&self.first * by, &self.last * by, by)
    }

    /// From `a` to `b` if `direction` is not negative, from `b` to `a` if it is not positive, and otherwise either way.
    fn between(a: Size, b: Size, direction: &Size) -> Interval {
        if direction.is_plainly_nonnegative() {
            Interval { first: a, last: b }
        } else if (-direction).is_plainly_nonnegative() {
            Interval { first: b, last: a }
        } else {
            Interval { first: a.at_most(&b), last: a.at_least(b) }
        }
    }
}

/// The symbols that vary, each with its interval. An interval may use the symbols before it, and is taken as not empty.
pub type Ranges = [(Symbol, Interval)];

impl Size {
    /// Bounds on the value that use none of the symbols in `ranges`. They are exact for an affine expression over a
    /// box, and otherwise may be loose.
    pub fn interval(&self, ranges: &Ranges) -> Interval {
        let mut found = Interval::point(self.clone());
        for (symbol, range) in ranges.iter().rev() {
            found = if found.first == found.last {
                found.first.over(*symbol, range)
            } else {
                Interval { first: found.first.over(*symbol, range).first, last: found.last.over(*symbol, range).last }
            };
        }
        found
    }

    /// Whether this is proved never negative, for all values in `ranges` and all sizes.
    pub fn is_nonnegative(&self, ranges: &Ranges) -> bool {
        self.interval(ranges).first.prove(&mut { PROOF_STEPS })
    }

    /// Whether this is proved to be in `0..extent`, for all values in `ranges` and all sizes.
    pub fn is_in_bounds(&self, extent: &Size, ranges: &Ranges) -> bool {
        self.is_nonnegative(ranges) && (extent - self - 1).is_nonnegative(ranges)
    }

    /// Each `Symbol::Size` that this uses, with the values that an extent can have.
    pub fn size_limits(&self) -> Vec<(Symbol, Interval)> {
        let mut limits: Vec<(Symbol, Interval)> = Vec::new();
        self.for_each_symbol(|symbol| {
            if matches!(symbol, Symbol::Size(_)) && limits.iter().all(|(other, _)| *other != symbol) {
                limits.push((symbol, Interval { first: 0.into(), last: MAX_EXTENT.into() }));
            }
        });
        limits
    }

    /// An expression that is affine in the axes, and conditions under which this equals it: that none is negative.
    /// Minima and maxima are taken to leave their one operand that uses axes as it is. A quotient may remain
    /// only if its dividend then uses no axis.
    pub fn unclamped(&self) -> Option<(Size, Vec<Size>)> {
        let (mut conditions, mut affine) = (Vec::new(), true);
        let plain = self.rewrite(&mut |atom| {
            let (moving, limits): (Vec<&Size>, Vec<&Size>) = atom.operands().iter().partition(|one| one.has_axes());
            let inner = match (atom, &moving[..]) {
                (_, []) => return Some(atom.clone().into()),
                (Atom::Min(_) | Atom::Max(_), [moving]) => moving.unclamped(),
                (Atom::Div(pair), [_])
                    if let Some((fixed, more)) =
                        pair[0].unclamped().filter(|(all, _)| !all.has_axes() && !pair[1].has_axes()) =>
                {
                    conditions.extend(more);
                    return Some(fixed.floor_div(&pair[1]));
                }
                _ => None,
            };
            affine &= inner.is_some();
            let (inner, more) = inner.unwrap_or_default();
            let sign = if let Atom::Max(_) = atom { 1 } else { -1 };
            conditions.extend(limits.into_iter().map(|limit| (&inner - limit) * sign).chain(more));
            Some(inner)
        });
        let is_axis = |atom: &&Atom| matches!(atom, Atom::Symbol(Symbol::Axis(_)));
        affine &= plain.terms().iter().all(|term| term.factors.iter().filter(is_axis).count() <= 1);
        affine.then_some((plain, conditions))
    }

    /// Bounds as one symbol varies.
    fn over(&self, symbol: Symbol, range: &Interval) -> Interval {
        if !self.uses(symbol) {
            return Interval::point(self.clone());
        }
        let (affine, others): (Vec<Term>, Vec<Term>) = self.terms().iter().cloned().partition(|term| {
            let mut uses = term.factors.iter().filter(|atom| atom.uses(symbol));
            matches!((uses.next(), uses.next()), (None | Some(Atom::Symbol(_)), None))
        });
        let Some((slope, rest)) = Size::from_terms(affine, self.constant).linear(symbol) else {
            return Interval::point(Size::overflow());
        };
        let along = range.times(&slope);
        let (mut first, mut last) = (along.first + &rest, along.last + rest);
        for term in others {
            let (varying, fixed): (Vec<&Atom>, Vec<&Atom>) = term.factors.iter().partition(|atom| atom.uses(symbol));
            let factor = fixed.into_iter().cloned().map(Size::from).product::<Size>() * term.coefficient;
            let part = varying.into_iter().fold(Interval::point(factor), |product, atom| {
                let next = atom.over(symbol, range);
                next.times(&product.first).hull(&next.times(&product.last))
            });
            (first, last) = (first + part.first, last + part.last);
        }
        Interval { first, last }
    }

    /// A quick proof, from the signs of the terms alone.
    pub(super) fn is_plainly_nonnegative(&self) -> bool {
        let nonnegative = |atom: &Atom| match atom {
            Atom::Symbol(symbol) => matches!(symbol, Symbol::Size(_)),
            Atom::Rem(pair) => pair[1].is_plainly_nonnegative(),
            Atom::Max(all) => all.iter().any(Size::is_plainly_nonnegative),
            Atom::Div(_) | Atom::Min(_) | Atom::Sum(_) => atom.operands().iter().all(Size::is_plainly_nonnegative),
            Atom::Power(_) => true,
            Atom::Overflow => false,
        };
        let is_positive = |term: &&Term| term.factors.iter().all(|atom| matches!(atom, Atom::Power(_)));
        let least = self
            .terms()
            .iter()
            .filter(is_positive)
            .fold(self.constant, |sum, term| sum.saturating_add(term.coefficient));
        least >= 0 && self.terms().iter().all(|t| t.coefficient > 0 && t.factors.iter().all(nonnegative))
    }

    fn prove(&self, steps: &mut u32) -> bool {
        if self.is_plainly_nonnegative() {
            return true;
        }
        if *steps == 0 {
            return false;
        }
        *steps -= 1;
        match self.alternatives() {
            Some((true, cases)) => cases.iter().any(|case| case.prove(steps)),
            Some((false, cases)) => cases.iter().all(|case| case.prove(steps)),
            None => self.without_a_division().is_some_and(|weaker| weaker.prove(steps)),
        }
    }

    /// An expression with one division or remainder fewer, such that this is not negative if that is not.
    fn without_a_division(&self) -> Option<Size> {
        let divisions = self.terms().iter().filter_map(|term| {
            let [atom @ (Atom::Div(pair) | Atom::Rem(pair))] = &term.factors[..] else { return None };
            Some((atom, &pair[0], pair[1].as_constant().filter(|by| *by > 0)?, term.coefficient))
        });
        // The outermost goes first, so that those inside it may cancel.
        let (atom, dividend, by, factor) = divisions.rev().max_by_key(|(_, dividend, ..)| dividend.weight())?;
        let rest = self - Size::from(atom.clone()) * factor;
        Some(match atom {
            Atom::Rem(_) => rest + Size::constant(by - 1) * factor.min(0),
            // `by * (a / by)` lies in `a - by + 1 ..= a`, and an integer above -1 is not negative.
            _ => rest * by + (dividend - if factor > 0 { by - 1 } else { 0 }) * factor + (by - 1),
        })
    }
}

impl Atom {
    fn over(&self, symbol: Symbol, range: &Interval) -> Interval {
        let parts: Vec<Interval> = self.operands().iter().map(|operand| operand.over(symbol, range)).collect();
        let (firsts, lasts) = (parts.iter().map(|p| p.first.clone()), parts.iter().map(|p| p.last.clone()));
        match self {
            Atom::Symbol(_) => range.clone(),
            Atom::Overflow => Interval::point(Size::overflow()),
            Atom::Min(_) | Atom::Sum(_) => Interval { first: Size::least(firsts), last: Size::least(lasts) },
            Atom::Power(_) => Interval { first: parts[0].first.power_of_two(), last: parts[0].last.power_of_two() },
            Atom::Max(_) => Interval { first: Size::greatest(firsts), last: Size::greatest(lasts) },
            Atom::Div(pair) if !pair[1].uses(symbol) => {
                Interval::between(parts[0].first.floor_div(&pair[1]), parts[0].last.floor_div(&pair[1]), &pair[1])
            }
            Atom::Div(_) => {
                let reach = parts[0].last.at_least(-&parts[0].first);
                Interval { first: -&reach, last: reach }
            }
            Atom::Rem(_) => {
                Interval { first: (&parts[1].first + 1).at_most(0), last: (&parts[1].last - 1).at_least(0) }
            }
        }
    }
}
