//! Which blocks of a region dominate which, by Lengauer and Tarjan's algorithm.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Module, RegionId};

/// The dominator tree of one region.
pub(super) struct Dominators {
    /// For each reachable block, the span of its subtree in a preorder of the tree.
    spans: FxHashMap<BlockId, Range<usize>>,
}

impl Dominators {
    pub fn new(module: &Module, region: RegionId) -> Self {
        let graph = Graph::search(module, module.blocks(region)[0]);
        let parents = graph.immediate_dominators();
        let mut sizes = vec![1; parents.len()];
        for node in (1..parents.len()).rev() {
            sizes[parents[node]] += sizes[node];
        }
        let (mut starts, mut taken) = (vec![0; parents.len()], vec![1; parents.len()]);
        for (node, &parent) in parents.iter().enumerate().skip(1) {
            starts[node] = starts[parent] + taken[parent];
            taken[parent] += sizes[node];
        }
        Dominators {
            spans: graph.numbers.into_iter().map(|(block, n)| (block, starts[n]..starts[n] + sizes[n])).collect(),
        }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.spans.contains_key(&block)
    }

    /// Whether every path from the entry to `b` passes through `a`.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.spans.get(&b).is_none_or(|b| self.spans.get(&a).is_some_and(|a| a.contains(&b.start)))
    }
}

/// The reachable blocks, numbered in the order of a depth-first search.
#[derive(Default)]
struct Graph {
    numbers: FxHashMap<BlockId, usize>,
    /// From where the search reached each block.
    parents: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
}

impl Graph {
    fn search(module: &Module, entry: BlockId) -> Self {
        let mut graph = Graph::default();
        let mut edges = vec![(0, entry)];
        while let Some((from, block)) = edges.pop() {
            let node = *graph.numbers.entry(block).or_insert_with(|| {
                let node = graph.parents.len();
                graph.parents.push(from);
                graph.predecessors.push(Vec::new());
                edges.extend(module.last_op(block).iter().flat_map(|&op| module.successors(op)).map(|&to| (node, to)));
                node
            });
            graph.predecessors[node].push(from);
        }
        graph
    }

    fn immediate_dominators(&self) -> Vec<usize> {
        let count = self.parents.len();
        let mut forest =
            Forest { ancestors: vec![None; count], best: (0..count).collect(), semi: (0..count).collect() };
        let (mut dominators, mut buckets) = (vec![0; count], vec![Vec::new(); count]);
        for node in (1..count).rev() {
            for &predecessor in &self.predecessors[node] {
                let best = forest.best_on_path(predecessor);
                forest.semi[node] = forest.semi[node].min(forest.semi[best]);
            }
            buckets[forest.semi[node]].push(node);
            let parent = self.parents[node];
            forest.ancestors[node] = Some(parent);
            for waiting in std::mem::take(&mut buckets[parent]) {
                let best = forest.best_on_path(waiting);
                dominators[waiting] = if forest.semi[best] < forest.semi[waiting] { best } else { parent };
            }
        }
        for node in 1..count {
            if dominators[node] != forest.semi[node] {
                dominators[node] = dominators[dominators[node]];
            }
        }
        dominators
    }
}

/// The part of the search tree that has been processed.
struct Forest {
    ancestors: Vec<Option<usize>>,
    best: Vec<usize>,
    /// Each node's semidominator.
    semi: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator between this one and its root. The path is compressed.
    fn best_on_path(&mut self, node: usize) -> usize {
        let (mut path, mut current) = (Vec::new(), node);
        while let Some(ancestor) = self.ancestors[current].filter(|&ancestor| self.ancestors[ancestor].is_some()) {
            path.push((current, ancestor));
            current = ancestor;
        }
        for (lower, upper) in path.into_iter().rev() {
            if self.semi[self.best[upper]] < self.semi[self.best[lower]] {
                self.best[lower] = self.best[upper];
            }
            self.ancestors[lower] = self.ancestors[upper];
        }
        self.best[node]
    }
}
