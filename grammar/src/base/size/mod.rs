//! Integer expressions over symbols, in a canonical form: sizes, subscripts and addresses.
//!
//! A [`Size`] is a polynomial in symbols, floor divisions, remainders, minima, maxima and powers of two. Arithmetic is
//! exact: a coefficient that overflows makes an expression that cannot be evaluated.

mod bounds;
mod digits;
mod display;
mod magnitude;
mod nonlinear;
mod polynomial;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::base::AxisSet;
pub use bounds::{Interval, Ranges};
pub use digits::Digit;
use smallvec::SmallVec;

/// The greatest extent of a dimension.
pub const MAX_EXTENT: i64 = i32::MAX as i64;

/// The bounds of ranges lie within this distance of 0, so that lengths fit in 64 bits.
pub const MAX_BOUND: i64 = (1 << 62) - 1;

/// The greatest count of a shift in a size expression.
pub const MAX_SHIFT: i64 = 62;

/// Arithmetic on indices that is larger than this is not analysed, since that takes more than linear time.
pub const MAX_SUBSCRIPT_WEIGHT: usize = 512;

/// A coefficient from this up may overflow 64 bits when it is multiplied by an extent.
const STEEP_COEFFICIENT: u64 = 1 << 32;

/// A named integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    /// A size of the signature: never negative.
    Size(u32),
    /// A stride, in elements, that is given at run time.
    Stride(u32),
    /// The variable of a `for`.
    Step(u32),
    /// An index of the current statement.
    Axis(u32),
    /// A loop counter, or another value that the scheduler or the loop builder names.
    Local(u32),
}

/// A factor of a term.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// A symbol.
    Symbol(Symbol),
    /// The quotient of two expressions, rounded down. It is 0 for a zero divisor.
    Div(Arc<[Size; 2]>),
    /// The remainder, with the divisor's sign. It is 0 for a zero divisor.
    Rem(Arc<[Size; 2]>),
    /// The least of two or more expressions.
    Min(Arc<[Size]>),
    /// The greatest of two or more expressions.
    Max(Arc<[Size]>),
    /// Two to the power of an expression, which is taken as 0 if it is less, and as [`MAX_SHIFT`] if it is more.
    Power(Arc<Size>),
    /// A sum that is kept whole, because multiplying it out would make too many terms.
    Sum(Arc<Size>),
    /// A number that 64 bits cannot hold, or an expression too large to keep.
    Overflow,
}

/// A product of atoms, times a coefficient.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    /// In order, and at least one.
    pub factors: SmallVec<[Atom; 1]>,
    /// Never zero.
    pub coefficient: i64,
}

/// An integer expression. Two that are equal as polynomials compare equal.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Size {
    /// Sorted by their factors. None for a constant, so that constants cost no allocation.
    terms: Option<Arc<[Term]>>,
    constant: i64,
    /// The number of atoms, nested ones included.
    weight: u32,
}

impl Size {
    /// A constant.
    pub const fn constant(value: i64) -> Size {
        Size { terms: None, constant: value, weight: 0 }
    }

    /// Shorthand for `Symbol::Axis`.
    pub fn axis(number: usize) -> Size {
        Symbol::Axis(number as u32).into()
    }

    /// The terms that are not constant.
    pub fn terms(&self) -> &[Term] {
        self.terms.as_deref().unwrap_or_default()
    }

    /// The number of atoms, nested ones included.
    pub fn weight(&self) -> usize {
        self.weight as usize
    }

    /// The constant term.
    pub fn offset(&self) -> i64 {
        self.constant
    }

    /// This expression without its constant term.
    pub fn without_offset(&self) -> Size {
        Size { constant: 0, ..self.clone() }
    }

    /// The value, if this is a constant.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_none().then_some(self.constant)
    }

    /// The atom, if this is one atom and nothing else.
    pub fn as_atom(&self) -> Option<&Atom> {
        match self.terms() {
            [Term { factors, coefficient: 1 }] if self.constant == 0 && factors.len() == 1 => Some(&factors[0]),
            _ => None,
        }
    }

    /// The symbol, if this is one symbol and nothing else.
    pub fn as_symbol(&self) -> Option<Symbol> {
        if let Some(Atom::Symbol(symbol)) = self.as_atom() { Some(*symbol) } else { None }
    }

    /// Whether some atom, at any depth, passes a test.
    pub fn any_atom(&self, test: &mut impl FnMut(&Atom) -> bool) -> bool {
        let mut atoms = self.terms().iter().flat_map(|term| &term.factors);
        atoms.any(|atom| test(atom) || atom.operands().iter().any(|operand| operand.any_atom(test)))
    }

    /// Whether some symbol passes a test.
    pub fn any_symbol(&self, mut test: impl FnMut(Symbol) -> bool) -> bool {
        self.any_atom(&mut |atom| matches!(atom, Atom::Symbol(symbol) if test(*symbol)))
    }

    /// Calls `visit` for each occurrence of a symbol.
    pub fn for_each_symbol(&self, mut visit: impl FnMut(Symbol)) {
        self.any_symbol(|symbol| {
            visit(symbol);
            false
        });
    }

    /// Whether a symbol occurs.
    pub fn uses(&self, symbol: Symbol) -> bool {
        self.any_symbol(|other| other == symbol)
    }

    /// Whether any `Symbol::Axis` occurs.
    pub fn has_axes(&self) -> bool {
        self.any_symbol(|symbol| matches!(symbol, Symbol::Axis(_)))
    }

    /// Whether it uses the variable of a loop.
    pub fn has_steps(&self) -> bool {
        self.any_symbol(|symbol| matches!(symbol, Symbol::Step(_)))
    }

    /// The number of each `Symbol::Axis` that occurs.
    pub fn axes(&self) -> AxisSet {
        let mut axes = AxisSet::EMPTY;
        self.for_each_symbol(|symbol| {
            if let Symbol::Axis(axis) = symbol {
                axes |= AxisSet::of(axis as usize);
            }
        });
        axes
    }

    /// Whether this can never be evaluated.
    pub fn overflows(&self) -> bool {
        self.as_atom() == Some(&Atom::Overflow)
    }

    /// Whether this is small enough to go on computing with, as a subscript is when it becomes an address.
    pub fn is_modest(&self) -> bool {
        let is_steep =
            |size: &Size| size.terms().iter().any(|term| term.coefficient.unsigned_abs() >= STEEP_COEFFICIENT);
        let is_small = !self.overflows() && self.weight() <= MAX_SUBSCRIPT_WEIGHT;
        is_small && !is_steep(self) && !self.any_atom(&mut |atom| atom.operands().iter().any(is_steep))
    }

    /// Writes this as `coefficient * symbol + rest`, where neither part uses the symbol.
    pub fn linear(&self, symbol: Symbol) -> Option<(Size, Size)> {
        let (mut with, mut without) = (Vec::new(), Vec::new());
        for term in self.terms() {
            let mut uses = term.factors.iter().enumerate().filter(|(_, atom)| atom.uses(symbol));
            match (uses.next(), uses.next()) {
                (None, _) => without.push(term.clone()),
                (Some((at, Atom::Symbol(_))), None) => {
                    let mut term = term.clone();
                    term.factors.remove(at);
                    with.push(term);
                }
                _ => return None,
            }
        }
        if with.is_empty() {
            return Some((Size::constant(0), self.clone()));
        }
        Some((Size::from_terms(with, 0), Size::from_terms(without, self.constant)))
    }

    /// Replaces each symbol for which `value` gives an expression, all at once, and simplifies.
    pub fn substitute(&self, value: &impl Fn(Symbol) -> Option<Size>) -> Size {
        self.rewrite(&mut |atom| if let Atom::Symbol(symbol) = atom { value(*symbol) } else { None })
    }

    /// Replaces one symbol.
    pub fn replace(&self, symbol: Symbol, value: &Size) -> Size {
        self.substitute(&|other| (other == symbol).then(|| value.clone()))
    }

    /// Replaces each atom for which `replace` gives an expression, outermost first, and simplifies.
    pub fn rewrite(&self, replace: &mut impl FnMut(&Atom) -> Option<Size>) -> Size {
        if self.terms.is_none() {
            return self.clone();
        }
        let mut parts: SmallVec<[Size; 8]> = SmallVec::new();
        for term in self.terms() {
            let mut product = Size::constant(term.coefficient);
            for atom in &term.factors {
                product = product * replace(atom).unwrap_or_else(|| atom.rebuild(|operand| operand.rewrite(replace)));
            }
            parts.push(product);
        }
        parts.push(Size::constant(self.constant));
        parts.into_iter().sum()
    }

    /// The value, given that of each symbol. None if it overflows.
    pub fn evaluate(&self, value: &impl Fn(Symbol) -> i64) -> Option<i64> {
        let mut sum = i128::from(self.constant);
        for term in self.terms() {
            let mut product = i128::from(term.coefficient);
            for atom in &term.factors {
                product = product.checked_mul(atom.evaluate(value)?.into())?;
            }
            sum = sum.checked_add(product)?;
        }
        sum.try_into().ok()
    }
}

impl Atom {
    /// The expressions inside.
    pub fn operands(&self) -> &[Size] {
        match self {
            Atom::Symbol(_) | Atom::Overflow => &[],
            Atom::Div(pair) | Atom::Rem(pair) => &pair[..],
            Atom::Min(all) | Atom::Max(all) => all,
            Atom::Sum(one) | Atom::Power(one) => std::slice::from_ref(one),
        }
    }

    /// Whether a symbol occurs.
    pub fn uses(&self, symbol: Symbol) -> bool {
        *self == Atom::Symbol(symbol) || self.operands().iter().any(|operand| operand.uses(symbol))
    }

    /// The same operation on other operands, simplified.
    pub fn rebuild(&self, mut operand: impl FnMut(&Size) -> Size) -> Size {
        let new: SmallVec<[Size; 2]> = self.operands().iter().map(&mut operand).collect();
        match self {
            _ if new[..] == *self.operands() => self.clone().into(),
            Atom::Div(_) => new[0].floor_div(&new[1]),
            Atom::Rem(_) => new[0].floor_rem(&new[1]),
            Atom::Power(_) => new[0].power_of_two(),
            Atom::Min(_) => Size::least(new),
            Atom::Max(_) => Size::greatest(new),
            _ => new[0].clone(),
        }
    }

    fn evaluate(&self, value: &impl Fn(Symbol) -> i64) -> Option<i64> {
        let operands: SmallVec<[i64; 2]> = self.operands().iter().map(|o| o.evaluate(value)).collect::<Option<_>>()?;
        match self {
            Atom::Symbol(symbol) => Some(value(*symbol)),
            Atom::Div(_) => nonlinear::floor_div(operands[0], operands[1]),
            Atom::Rem(_) => Some(nonlinear::floor_rem(operands[0], operands[1])),
            Atom::Min(_) | Atom::Sum(_) => operands.into_iter().min(),
            Atom::Max(_) => operands.into_iter().max(),
            Atom::Power(_) => Some(1 << operands[0].clamp(0, MAX_SHIFT)),
            Atom::Overflow => None,
        }
    }
}
