//! Chooses the order in which to multiply tensors two at a time.
//!
//! A step costs its multiplications and the elements that it writes. Up to eight tensors get the cheapest order of
//! all; more are first brought down to eight greedily.

use itertools::Itertools;

/// A set of indices, one bit each.
pub type Indices = u128;

/// The most tensors for which every order is considered.
const EXACT: usize = 8;
/// A greedy step chooses among this many tensors, which bounds its time.
const WINDOW: usize = 48;

/// The product of two tensors, summed over the indices that nothing else needs.
#[derive(Debug, PartialEq)]
pub struct Step {
    /// The inputs are numbered from 0, and then the results of the steps.
    pub operands: [usize; 2],
    /// The indices of the result.
    pub kept: Indices,
}

/// The members of a set, in rising order.
pub fn members(mut set: Indices) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

/// The indices that at least two of the sets have, and those that at least three have.
pub fn repeated(sets: impl IntoIterator<Item = Indices>) -> (Indices, Indices) {
    let count = |(once, twice, thrice), set| (once | set, twice | (once & set), thrice | (twice & set));
    let (_, twice, thrice) = sets.into_iter().fold((0, 0, 0), count);
    (twice, thrice)
}

/// The steps that bring `inputs` down to one tensor. Each index must be in the output or in two inputs.
pub fn steps(inputs: &[Indices], output: Indices, extents: &[usize]) -> Vec<Step> {
    let live = inputs.iter().copied().enumerate().collect();
    let mut search = Search { extents, output, inputs: inputs.len(), live, steps: Vec::new() };
    while search.live.len() > EXACT {
        search.greedy_step();
    }
    search.finish();
    search.steps
}

struct Search<'a> {
    extents: &'a [usize],
    output: Indices,
    inputs: usize,
    /// The number and the indices of each tensor that no step has used.
    live: Vec<(usize, Indices)>,
    steps: Vec<Step>,
}

/// The best way found to multiply a subset of the live tensors.
#[derive(Clone, Copy, Default)]
struct Product {
    cost: f64,
    kept: Indices,
    /// The subset that is the last step's first operand.
    left: usize,
}

impl Search<'_> {
    fn elements(&self, indices: Indices) -> f64 {
        members(indices).map(|index| self.extents[index] as f64).product()
    }

    fn push(&mut self, operands: [usize; 2], kept: Indices) -> usize {
        self.steps.push(Step { operands, kept });
        self.inputs + self.steps.len() - 1
    }

    /// Multiplies the pair that shrinks most, and among equals the cheapest. Outer products come last.
    fn greedy_step(&mut self) {
        let (_, in_three) = repeated(self.live.iter().map(|&(_, indices)| indices));
        let rate = |(first, second): (usize, usize)| {
            let (a, b) = (self.live[first].1, self.live[second].1);
            let kept = (a ^ b) | (a & b & (in_three | self.output));
            let growth = self.elements(kept) - self.elements(a) - self.elements(b);
            ((a & b == 0, growth, self.elements(a | b)), first, second, kept)
        };
        let pairs = (0..self.live.len().min(WINDOW)).flat_map(|second| (0..second).map(move |first| (first, second)));
        if let Some((_, first, second, kept)) =
            pairs.map(rate).reduce(|best, pair| if pair.0 < best.0 { pair } else { best })
        {
            let operands = [self.live[first].0, self.live.remove(second).0];
            self.live[first] = (self.push(operands, kept), kept);
        }
    }

    /// Finds the cheapest order for the live tensors, from that of each subset of them.
    fn finish(&mut self) {
        let all = (1usize << self.live.len()) - 1;
        let union = |subset: usize| members(subset as Indices).fold(0, |union, member| union | self.live[member].1);
        let mut best = vec![Product::default(); all + 1];
        for subset in 1..=all {
            let kept = union(subset) & (self.output | union(all - subset));
            let split = |left: usize| {
                let (a, b) = (best[left], best[subset - left]);
                Product { cost: a.cost + b.cost + self.elements(a.kept | b.kept) + self.elements(kept), kept, left }
            };
            let lefts = (1..=subset / 2).filter(|left| left & subset == *left);
            let cheapest = lefts.map(split).min_by(|a, b| a.cost.total_cmp(&b.cost));
            best[subset] = cheapest.unwrap_or(Product { kept, ..Product::default() });
        }
        self.build(&best, all);
    }

    fn build(&mut self, best: &[Product], subset: usize) -> usize {
        if let Ok(member) = members(subset as Indices).exactly_one() {
            return self.live[member].0;
        }
        let Product { left, kept, .. } = best[subset];
        let operands = [self.build(best, left), self.build(best, subset - left)];
        self.push(operands, kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The matrices of a chain whose indices are numbered in order.
    fn chain(length: usize) -> Vec<Indices> {
        (0..length).map(|matrix| 0b11 << matrix).collect()
    }

    #[test]
    fn a_chain_starts_at_its_narrow_end() {
        let first = |extents: &[usize]| steps(&chain(3), 0b1001, extents).remove(0);
        assert_eq!(first(&[2, 100, 100, 100]), Step { operands: [0, 1], kept: 0b0101 });
        assert_eq!(first(&[100, 100, 100, 2]), Step { operands: [1, 2], kept: 0b1010 });
    }

    #[test]
    fn a_long_chain_makes_no_outer_product() {
        let steps = steps(&chain(80), 1 | 1 << 80, &[10; 81]);
        assert_eq!(steps.len(), 79);
        assert!(steps.iter().all(|step| step.kept.count_ones() == 2));
    }
}
