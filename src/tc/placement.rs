//! Whether subscripts send different points to different elements.

use itertools::Itertools;

use super::{Stage, Subscript};
use crate::base::{Size, Symbol};

impl Stage {
    /// Whether points that differ in `axes` have different subscripts. There is no answer if that depends on sizes.
    pub fn is_injective(&self, subscripts: &[Subscript], axes: u64) -> Option<bool> {
        let is_single = |at: &usize| self.axes[*at].length().is_some_and(|n| (-n + 1).is_nonnegative(&[]));
        let mut missing = (0..self.axes.len()).filter(|at| !is_single(at)).fold(0, |bits, at| bits | 1 << at) & axes;
        let (varying, mut perhaps) = (missing, 0);
        for subscript in subscripts.iter().filter_map(Subscript::exact) {
            let used = subscript.axes() & varying;
            match self.is_mixed_radix(subscript, used) {
                Some(true) => missing &= !used,
                Some(false) => {}
                None => perhaps |= used,
            }
        }
        if missing != 0 && missing & !perhaps == 0 { None } else { Some(missing == 0) }
    }

    /// Whether each of `axes` takes a longer stride in a subscript than all shorter ones can add up to.
    fn is_mixed_radix(&self, subscript: &Size, axes: u64) -> Option<bool> {
        let digit = |at: usize| {
            let (stride, _) =
                subscript.linear(Symbol::Axis(at as u32)).filter(|(stride, _)| stride.axes() & axes == 0)?;
            Some((stride.as_constant().map(i64::unsigned_abs), self.axes[at].length().and_then(|n| n.as_constant())))
        };
        let digits: Option<Vec<_>> = (0..self.axes.len()).filter(|at| axes >> at & 1 != 0).map(digit).collect();
        let Some(digits) = digits else { return Some(false) };
        let mut reach = Some(0u128);
        for (stride, length) in digits.into_iter().sorted() {
            let (stride, below) = (u128::from(stride?), reach?);
            if stride <= below {
                // A range of unknown length may have just one value.
                return length.map(|_| false);
            }
            reach = length.map(|length| below.saturating_add(stride * (length - 1) as u128));
        }
        Some(true)
    }
}
