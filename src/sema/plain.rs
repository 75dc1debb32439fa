//! Tells a plain left side, where no two points write one element, from a scatter.

use super::infer::Bounds;
use super::resolve::Resolver;
use super::{ExprId, Node};
use crate::base::{Size, Symbol};

/// What sort of left side a statement has.
pub enum Left {
    Plain,
    Scatter,
    /// Plain for the sizes at which this is not negative.
    PlainIf(Size),
}

/// One index of an affine subscript.
#[derive(Clone)]
struct Digit {
    index: usize,
    /// The magnitude of its coefficient.
    weight: Size,
    /// One less than the length of its range.
    last: Size,
}

impl Resolver<'_, '_> {
    /// Classifies a left side, given the numbers and bounds of its indices.
    pub fn classify(&self, subscripts: &[ExprId], left: &[(usize, Bounds)]) -> Left {
        let mut nodes = self.body.used_by(subscripts.iter().copied());
        if nodes.any(|(expr, _)| matches!(expr.node, Node::Read { .. })) {
            return Left::Scatter;
        }
        let numerals: Vec<Vec<Digit>> =
            subscripts.iter().filter_map(|&subscript| self.digits(subscript, left)).collect();
        let mut margins = Vec::new();
        for (index, _) in left {
            let with_index = numerals.iter().filter(|digits| digits.iter().any(|digit| digit.index == *index));
            if with_index.clone().next().is_none() {
                return Left::Scatter;
            }
            if !with_index.clone().any(|digits| self.is_mixed_radix(digits.clone())) {
                margins.push(Size::greatest(with_index.map(|digits| margin(digits))));
            }
        }
        match (!margins.is_empty()).then(|| Size::least(margins)) {
            None => Left::Plain,
            Some(margin) if self.checker.proves(&margin) => Left::Plain,
            Some(margin) if self.checker.proves(&(-&margin - 1)) => Left::Scatter,
            Some(margin) => Left::PlainIf(margin),
        }
    }

    /// The indices of a subscript, if it is affine in them.
    fn digits(&self, subscript: ExprId, left: &[(usize, Bounds)]) -> Option<Vec<Digit>> {
        let form = self.form(subscript)?;
        let used = left.iter().filter(|(index, _)| self.body[subscript].indices >> index & 1 == 1);
        used.map(|(index, (lo, hi))| {
            let (coefficient, _) = form.linear(Symbol::Axis(*index as u32))?;
            (coefficient.axes() == 0).then(|| Digit { index: *index, weight: coefficient.abs(), last: hi - lo - 1 })
        })
        .collect()
    }

    /// Whether, for all sizes, the digits have an order in which each outweighs all of those below it.
    fn is_mixed_radix(&self, mut digits: Vec<Digit>) -> bool {
        while !digits.is_empty() {
            let reach: Size = digits.iter().map(Digit::reach).sum();
            let outweighs = |digit: &Digit| self.checker.proves(&(&digit.weight - 1 - (&reach - digit.reach())));
            let Some(top) = digits.iter().position(outweighs) else { return false };
            digits.swap_remove(top);
        }
        true
    }
}

impl Digit {
    /// How far it can move the subscript.
    fn reach(&self) -> Size {
        &self.weight * &self.last
    }
}

/// An expression that is not negative exactly when each digit that varies outweighs those that weigh no more than it.
fn margin(digits: &[Digit]) -> Size {
    if let [alone] = digits {
        return &alone.weight - 1;
    }
    Size::least(digits.iter().map(|digit| {
        let others = digits.iter().filter(|other| other.index != digit.index);
        let below = others.map(|other| (&digit.weight - &other.weight + 1).at_least(0).at_most(1) * other.reach());
        (&digit.weight - 1 - below.sum::<Size>()).at_least(-&digit.last)
    }))
}
