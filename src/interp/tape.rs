//! A tape of every operation on floats, one scalar at a time. Gradients come from playing it backwards.
//!
//! What the backward pass computes goes on the tape too, in double, so that it can be differentiated again.
//! The adjoint of `x + iy` is `dx - i dy`.

use itertools::Itertools;
use num_complex::Complex64;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::scalar::Scalar;
use super::{complex, functions};
use crate::base::ScalarType::{self, C128, F64};
use crate::base::{Binary, Combiner, Compare, Formula, Operation, Part};

/// Gradients of gradients grow exponentially. Each backward pass may add this many times the forward entries.
const MAX_GROWTH: usize = 256;
/// All the backward passes together may add this many more, which take well under a second.
const MAX_EXTRA_ENTRIES: usize = 1 << 21;

/// A position on the tape.
pub type Entry = usize;

/// How a value follows from its operands.
#[derive(Clone, Copy)]
pub enum Rule {
    /// It changes by this much for a change of 1 in any of them.
    Linear(f64),
    Apply(Operation),
    /// They are its real part, and its imaginary part if it has one.
    Complex,
    Part(Part),
}

#[derive(Clone)]
struct Record {
    value: Scalar,
    rule: Rule,
    operands: SmallVec<[Entry; 2]>,
}

/// The floats that a run has computed, in order.
#[derive(Default)]
pub struct Tape {
    records: Vec<Record>,
    /// Whether memory ran out. The last entry then stands for all that came later.
    pub is_full: bool,
    /// How many backward passes there have been.
    passes: usize,
    /// How many entries they added.
    added: usize,
}

/// The elements of a tensor's present value.
#[derive(Clone, Default)]
pub struct Traced {
    pub entries: Vec<Entry>,
    /// Where the tape stood when that value began. What read the same elements before then read an older one.
    pub since: Entry,
}

impl Tape {
    /// The position of the next entry.
    pub fn end(&self) -> Entry {
        self.records.len()
    }

    pub fn value(&self, entry: Entry) -> Scalar {
        self.records[entry].value
    }

    fn ty(&self, entry: Entry) -> ScalarType {
        if matches!(self.value(entry), Scalar::Complex(_)) { C128 } else { F64 }
    }

    /// A value as a complex number, whether or not it is one.
    fn number(&self, entry: Entry) -> Complex64 {
        self.value(entry).cast(C128).complex()
    }

    pub fn push(&mut self, value: Scalar, rule: Rule, operands: &[Entry]) -> Entry {
        self.is_full |= self.records.try_reserve(1).is_err();
        if !self.is_full {
            self.records.push(Record { value, rule, operands: operands.into() });
        }
        self.end() - 1
    }

    pub fn constant(&mut self, value: Scalar) -> Entry {
        self.push(value, Rule::Linear(0.0), &[])
    }

    /// The sum of some entries, which has been rounded to `value`.
    pub fn sum(&mut self, value: Scalar, terms: &[Entry]) -> Entry {
        self.push(value, Rule::Linear(1.0), terms)
    }

    /// The fold of some entries, which has been rounded to `value`.
    pub fn fold(&mut self, value: Scalar, combiner: Combiner, terms: &[Entry]) -> Entry {
        match combiner {
            Combiner::Add => self.sum(value, terms),
            Combiner::Mul => {
                let product = terms.iter().copied().reduce(|a, b| self.binary(Binary::Mul, a, b));
                self.sum(value, product.as_slice())
            }
            _ => {
                let sign = if combiner == Combiner::Max { 1.0 } else { -1.0 };
                let best = terms.iter().map(|&term| sign * self.number(term).re).fold(f64::NEG_INFINITY, f64::max);
                let is_tied = |term: &Entry| value.float().is_nan() || sign * self.number(*term).re == best;
                let tied = terms.iter().copied().filter(is_tied).collect_vec();
                self.push(value, Rule::Linear(1.0 / tied.len() as f64), &tied)
            }
        }
    }

    fn apply(&mut self, operation: Operation, operands: &[Entry]) -> Entry {
        let ty = self.ty(operands[0]);
        let numbers: [_; 4] =
            std::array::from_fn(|at| operands.get(at).map_or(Complex64::ZERO, |&one| self.number(one)));
        let [a, b, ..] = numbers.map(|z| if ty == C128 { Scalar::Complex(z) } else { Scalar::Float(z.re) });
        let value = match operation {
            Operation::Unary(op) => a.unary(op, ty),
            Operation::Binary(op) => a.binary(op, b, ty).expect("only integers fail"),
            Operation::Call(builtin) if ty == C128 => {
                Scalar::Complex(complex::evaluate(builtin, [numbers[0], numbers[1]]))
            }
            Operation::Call(builtin) => Scalar::Float(functions::evaluate(builtin, F64, numbers.map(|z| z.re))),
        };
        self.push(value, Rule::Apply(operation), operands)
    }

    fn binary(&mut self, op: Binary, a: Entry, b: Entry) -> Entry {
        self.apply(Operation::Binary(op), &[a, b])
    }

    /// A formula in the operands and the value of an entry.
    fn formula(&mut self, formula: &Formula, entry: Entry) -> Entry {
        match formula {
            Formula::Argument(position) => self.records[entry].operands[*position],
            Formula::Result => entry,
            Formula::Number(value) => self.constant(Scalar::Float(*value).cast(self.ty(entry))),
            Formula::Apply(operation, parts) => {
                let operands = parts.iter().map(|part| self.formula(part, entry)).collect_vec();
                self.apply(*operation, &operands)
            }
            Formula::Choice(compare, parts) => {
                let [a, b] = [&parts[0], &parts[1]].map(|side| self.formula(side, entry));
                self.formula(&parts[if self.holds(*compare, a, b) { 2 } else { 3 }], entry)
            }
        }
    }

    /// Complex numbers are compared only for equality.
    fn holds(&self, compare: Compare, a: Entry, b: Entry) -> bool {
        let (a, b) = (self.number(a), self.number(b));
        compare.holds(a.re, b.re) && a.im == b.im
    }

    /// A real entry times a constant.
    fn scaled(&mut self, factor: f64, entry: Entry) -> Entry {
        self.push(Scalar::Float(factor * self.number(entry).re), Rule::Linear(factor), &[entry])
    }

    /// What flows from an entry with some adjoint to its operand at a position.
    fn flow(&mut self, entry: Entry, adjoint: Entry, position: usize) -> Option<Entry> {
        let slope = match self.records[entry].rule {
            Rule::Linear(1.0) => return Some(adjoint),
            Rule::Linear(slope) => return Some(self.scaled(slope, adjoint)),
            Rule::Complex => {
                let Complex64 { re, im } = self.number(adjoint);
                let part = self.push(Scalar::Float([re, im][position]), Rule::Part(Part::BOTH[position]), &[adjoint]);
                return Some(if position == 0 { part } else { self.scaled(-1.0, part) });
            }
            Rule::Part(part) => {
                let zero = self.constant(Scalar::Float(0.0));
                let parts = if part == Part::Real { [adjoint, zero] } else { [zero, self.scaled(-1.0, adjoint)] };
                let [re, im] = parts.map(|part| self.number(part).re);
                return Some(self.push(Scalar::Complex(Complex64::new(re, im)), Rule::Complex, &parts));
            }
            Rule::Apply(operation) if self.ty(entry) == C128 => operation.complex_slope(position)?,
            Rule::Apply(operation) => operation.slope(position)?,
        };
        if let Some((compare, a, b)) = &slope.unless {
            let [a, b] = [a, b].map(|side| self.formula(side, entry));
            (!self.holds(*compare, a, b)).then_some(())?;
        }
        let factor = self.formula(&slope.value, entry);
        let is_void = slope.is_singular && self.number(adjoint) == Complex64::ZERO && !self.number(factor).is_finite();
        (!is_void).then(|| self.binary(Binary::Mul, adjoint, factor))
    }

    /// Whether the backward passes so far have made it too long for another.
    pub fn is_overgrown(&self) -> bool {
        let forward = self.end() - self.added;
        self.added > (MAX_GROWTH * forward).saturating_mul(self.passes).saturating_add(MAX_EXTRA_ENTRIES)
    }

    /// The gradient of the sum of some entries, each times another, by each element of some tensors.
    pub fn gradients(&mut self, seeds: &[(Entry, Entry)], by: &[&Traced]) -> Vec<Vec<Entry>> {
        let start = self.end();
        let mut adjoints: FxHashMap<Entry, Entry> = FxHashMap::default();
        seeds.iter().for_each(|&(entry, weight)| self.add_to(&mut adjoints, entry, weight));
        let mut next = seeds.iter().map(|&(entry, _)| entry + 1).max().unwrap_or(0);
        let mut gradients = vec![Vec::new(); by.len()];
        for (at, tensor) in by.iter().enumerate().sorted_by_key(|(_, tensor)| std::cmp::Reverse(tensor.since)) {
            while next > tensor.since && !self.is_full {
                next -= 1;
                let Some(&adjoint) = adjoints.get(&next) else { continue };
                for (position, operand) in self.records[next].operands.clone().into_iter().enumerate() {
                    self.flow(next, adjoint, position)
                        .into_iter()
                        .for_each(|flow| self.add_to(&mut adjoints, operand, flow));
                }
            }
            let zero = self.constant(Scalar::Float(0.0));
            gradients[at] = tensor.entries.iter().map(|entry| *adjoints.get(entry).unwrap_or(&zero)).collect();
        }
        self.passes += 1;
        self.added += self.end() - start;
        gradients
    }

    fn add_to(&mut self, adjoints: &mut FxHashMap<Entry, Entry>, entry: Entry, more: Entry) {
        adjoints.entry(entry).and_modify(|sum| *sum = self.binary(Binary::Add, *sum, more)).or_insert(more);
    }
}
