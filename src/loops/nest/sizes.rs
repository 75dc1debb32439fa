//! Size expressions as values, as addresses, and across the lanes of a vector.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::code::Code;
use crate::base::size::{Atom, MAX_SHIFT, Term};
use crate::base::{Size, Symbol};
use crate::loops::{Address, Condition, Lane, Op, Type, Value};
use crate::schedule::route::LANE_REACH;

impl Code<'_> {
    /// The value of an expression, in wrapping arithmetic.
    pub fn size(&mut self, size: &Size) -> Value {
        let size = if self.is_leaf { &self.with_fixed_parts_supplied(size) } else { size };
        self.overflow = self.overflow.or(size.overflows().then_some(self.place));
        self.evaluate(size, &mut |code, op, a, b| code.builder.apply(op, &[a, b]))
    }

    /// An expression with its arithmetic on sizes and strides left to the entry, which does it once.
    fn with_fixed_parts_supplied(&mut self, size: &Size) -> Size {
        let given = |symbol| matches!(symbol, Symbol::Size(_) | Symbol::Stride(_));
        if !size.any_symbol(given) {
            return size.clone();
        }
        let mut by_moving: BTreeMap<Vec<Atom>, Vec<Term>> = BTreeMap::new();
        for term in size.terms() {
            let is_fixed = |atom: &Atom| !Size::from(atom.clone()).any_symbol(|symbol| !given(symbol));
            let (fixed, moving): (Vec<Atom>, Vec<Atom>) = term.factors.iter().cloned().partition(is_fixed);
            by_moving.entry(moving).or_default().push(Term { factors: fixed.into(), coefficient: term.coefficient });
        }
        let part = |(moving, fixed): (Vec<Atom>, Vec<Term>)| {
            let mut factor = Size::from_terms(fixed, 0);
            if factor.as_constant().is_none() {
                let value = self.capture(factor);
                factor = self.name(value);
            }
            moving
                .iter()
                .fold(factor, |product, atom| product * atom.rebuild(|inner| self.with_fixed_parts_supplied(inner)))
        };
        by_moving.into_iter().map(part).sum::<Size>() + size.offset()
    }

    /// The value of an expression, and whether any step of computing it overflows.
    pub fn checked_size(&mut self, size: &Size) -> (Value, Value) {
        let mut overflow = self.builder.bits(Type::BOOL, size.overflows().into());
        let value = self.evaluate(size, &mut |code, op, a, b| {
            let mut test = |test: Op, a: Value, b: Value| {
                let here = code.builder.op(test, Type::BOOL, &[a, b]);
                overflow = code.builder.apply(Op::Or, &[overflow, here]);
            };
            match op {
                Op::Add => test(Op::AddOverflows, a, b),
                Op::Sub => test(Op::SubOverflows, a, b),
                Op::Mul => test(Op::MulOverflows, a, b),
                _ => {}
            }
            code.builder.apply(op, &[a, b])
        });
        (value, overflow)
    }

    /// Builds an expression, with `apply` for each sum, product, minimum and maximum.
    fn evaluate(&mut self, size: &Size, apply: &mut impl FnMut(&mut Self, Op, Value, Value) -> Value) -> Value {
        let mut terms: SmallVec<[(Value, bool); 8]> = SmallVec::new();
        for term in size.terms() {
            let mut factors: SmallVec<[Value; 8]> = term.factors.iter().map(|atom| self.atom(atom, apply)).collect();
            if term.coefficient.unsigned_abs() != 1 {
                factors.push(self.builder.index(term.coefficient));
            }
            terms.push((self.outermost_first(Op::Mul, factors, apply), term.coefficient == -1));
        }
        terms.sort_by_key(|&(value, is_negated)| (self.builder.depth(value), is_negated));
        let offset = self.builder.index(size.offset());
        terms.into_iter().fold(offset, |sum, (value, is_negated)| match is_negated {
            true => apply(self, Op::Sub, sum, value),
            false => apply(self, Op::Add, value, sum),
        })
    }

    /// Folds values in the order that lets the most of the work leave the inner loops.
    fn outermost_first(
        &mut self,
        op: Op,
        mut values: SmallVec<[Value; 8]>,
        apply: &mut impl FnMut(&mut Self, Op, Value, Value) -> Value,
    ) -> Value {
        values.sort_by_key(|&value| self.builder.depth(value));
        values[1..].iter().fold(values[0], |all, &value| apply(self, op, value, all))
    }

    fn atom(&mut self, atom: &Atom, apply: &mut impl FnMut(&mut Self, Op, Value, Value) -> Value) -> Value {
        let operands: SmallVec<[Value; 8]> = atom.operands().iter().map(|one| self.evaluate(one, apply)).collect();
        match atom {
            Atom::Symbol(symbol) => self.symbol(*symbol),
            Atom::Overflow => self.builder.index(0),
            Atom::Min(_) | Atom::Sum(_) => self.outermost_first(Op::Min, operands, apply),
            Atom::Max(_) => self.outermost_first(Op::Max, operands, apply),
            Atom::Power(_) => {
                let [zero, one, most] = [0, 1, MAX_SHIFT].map(|value| self.builder.index(value));
                let count = self.builder.apply(Op::Max, &[operands[0], zero]);
                let count = self.builder.apply(Op::Min, &[count, most]);
                self.builder.apply(Op::Shl, &[one, count])
            }
            Atom::Div(pair) | Atom::Rem(pair) => {
                let op = if let Atom::Div(_) = atom { Op::Div } else { Op::Rem };
                if pair[1].as_constant().is_some() {
                    return self.builder.apply(op, &operands);
                }
                let (zero, one) = (self.builder.index(0), self.builder.index(1));
                let undefined = self.builder.compare(Condition::Eq, operands[1], zero);
                let divisor = self.builder.select(undefined, one, operands[1]);
                let result = self.builder.apply(op, &[operands[0], divisor]);
                self.builder.select(undefined, zero, result)
            }
        }
    }

    /// An address, as a base that the innermost loop does not change, an index that it steps, and a constant.
    pub fn address(&mut self, bytes: &Size) -> Address {
        let moving = bytes.without_offset();
        let stepped = self.counters.last().and_then(|&counter| Some((counter, moving.linear(counter)?)));
        let address = match stepped {
            Some((counter, (step, rest))) if step.as_constant() != Some(0) => {
                let (counter, base) = (self.symbol(counter), self.size(&rest));
                let index = match (step.as_constant(), self.size(&step)) {
                    (Some(scale @ (1 | 2 | 4 | 8)), _) => (counter, scale as u8),
                    (_, step) if self.builder.depth(step) < self.builder.depth(counter) => {
                        (self.builder.induction(counter, step), 1)
                    }
                    (_, step) => (self.builder.apply(Op::Mul, &[counter, step]), 1),
                };
                Address { base, index: Some(index), offset: 0 }
            }
            _ => self.indexed(&moving),
        };
        self.builder.advance(address, bytes.offset())
    }

    /// An address whose innermost term is the index, if an instruction can scale that itself.
    fn indexed(&mut self, bytes: &Size) -> Address {
        let scaled = bytes.terms().iter().filter_map(|term| match (&term.factors[..], term.coefficient) {
            ([Atom::Symbol(symbol)], scale @ (1 | 2 | 4 | 8)) => Some((*symbol, scale)),
            _ => None,
        });
        let scaled: SmallVec<[_; 4]> = scaled.map(|(symbol, scale)| (self.symbol(symbol), symbol, scale)).collect();
        match scaled.into_iter().max_by_key(|(value, ..)| (self.builder.depth(*value), *value)) {
            Some((index, symbol, scale))
                if bytes.terms().len() > 1 && self.builder.depth(index) == self.builder.current_depth() =>
            {
                Address {
                    base: self.size(&(bytes - Size::from(symbol) * scale)),
                    index: Some((index, scale as u8)),
                    offset: 0,
                }
            }
            _ => self.size(bytes).into(),
        }
    }

    /// The low bits of `first + step * lane`, in each lane.
    pub fn linear_lanes(&mut self, first: &Size, step: i64, ty: Type) -> Value {
        // Vectors that differ by a constant share their splat.
        let offset = if step == 0 { 0 } else { first.offset() };
        let first = self.size(&if step == 0 { first.clone() } else { first.without_offset() });
        let first = self.builder.convert(first, ty.lane);
        let first = self.builder.splat(first, ty.lanes.into());
        if step == 0 {
            return first;
        }
        let ramp = self.builder.ramp_from(ty, offset, step);
        self.builder.apply(Op::Add, &[first, ramp])
    }

    /// Where `first + step * lane` is not negative. The step is small.
    pub fn lanes_nonnegative(&mut self, first: &Size, step: i64, lanes: usize) -> Value {
        let ty = Type::new(Lane::I32, lanes);
        let first = self.linear_lanes(&(first.at_most(LANE_REACH).at_least(-LANE_REACH) + 1), 0, ty);
        let ramp = self.builder.ramp(ty, -step);
        self.builder.compare(Condition::Lt, ramp, first)
    }

    /// The low bits of some expressions, one in each lane.
    pub fn each_lane(&mut self, sizes: impl IntoIterator<Item = Size>, ty: Type) -> Value {
        let mut vector = self.builder.bits(ty, 0);
        for (lane, size) in sizes.into_iter().enumerate() {
            let value = self.size(&size);
            let value = self.builder.convert(value, ty.lane);
            vector = self.builder.op(Op::Insert(lane as u8), ty, &[vector, value]);
        }
        vector
    }
}
