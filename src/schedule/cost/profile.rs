//! The facts about a job that its costs are worked out from.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::builtins::{Prices, builtin};
use crate::base::{AxisSet, Size, Target};
use crate::schedule::fitted;
use crate::schedule::job::{Access, Job, Tensors};
use crate::schedule::route::{gathering, runs_of_words, small_step, table_length};
use crate::tc::{Expr, ExprId, Guess, Load, Node, Output, Subscript, all_exact};

/// No more loads than this are compared, to find those that rows share.
const MAX_COMPARED_LOADS: usize = 64;

/// A job, with the analyses that every candidate for it needs, done once.
pub struct Profile<'a> {
    /// The job.
    pub job: &'a Job,
    /// Its tensors.
    pub tensors: &'a Tensors,
    /// What it runs on.
    pub target: &'a Target,
    /// What built-ins cost there.
    pub prices: Prices,
    /// For each node, the axes that it uses.
    pub used: Vec<AxisSet>,
    /// Its loads, in the order of their nodes, and then its outputs.
    pub accesses: Vec<Access>,
    /// For each node, whether an output needs it.
    pub in_epilogue: Vec<bool>,
    /// The axes that cannot be vectorised, nor unrolled unless a range slopes along them.
    pub pinned: AxisSet,
    /// The reduction axes that are sliding windows.
    pub windows: AxisSet,
    /// The axes that share a subscript with a window.
    pub sliding: AxisSet,
    /// The reduction axes that slide but are no windows, as those of the image in a filter's gradient do.
    pub images: AxisSet,
    /// The parallel axes that they slide along.
    taps: AxisSet,
    /// The axes that may have more than one value.
    pub long: AxisSet,
    /// The axes that run over a few rows, and most often just one.
    pub few_rows: AxisSet,
    /// The parallel axes.
    pub parallel: AxisSet,
    /// See [`Stage::is_contraction`](crate::tc::Stage::is_contraction).
    pub is_contraction: bool,
    /// Whether its terms hold chains of dot products.
    pub has_chains: bool,
    /// For each axis, the loads that are made in runs if vectors lie along it: see [`runs_of_words`].
    runs: Vec<Vec<ExprId>>,
}

impl<'a> Profile<'a> {
    /// Analyses a job.
    pub fn new(job: &'a Job, tensors: &'a Tensors, guess: &Guess, target: &'a Target, prices: Prices) -> Profile<'a> {
        let stage = &job.stage;
        let used = job.axes_used();
        let windows = job.windows();
        let images = (job.reduced_axes() - windows).filter(|&axis| !stage.slides_along(axis).is_empty());
        Profile {
            is_contraction: stage.is_contraction(),
            has_chains: stage.has_chains(),
            runs: (0..stage.axes.len()).map(|axis| runs_of_words(stage, &tensors.views, axis).concat()).collect(),
            images,
            taps: images.iter().map(|axis| stage.slides_along(axis)).collect(),
            job,
            tensors,
            target,
            prices,
            few_rows: guess.few_rows(&job.stage),
            accesses: Access::all(job, &tensors.views, guess, &used),
            in_epilogue: stage.body.reachable(stage.outputs.iter().flat_map(Output::roots)),
            pinned: job.pinned_axes(&used),
            used,
            windows,
            sliding: stage.exact_reads().map(Size::axes).filter(|axes| axes.intersects(windows)).collect(),
            long: job.long_axes(),
            parallel: stage.parallel_axes(),
        }
    }

    /// The access of a load.
    pub fn load(&self, id: ExprId) -> &Access {
        &self.accesses[self.accesses.partition_point(|access| access.node.is_some_and(|node| node < id))]
    }

    /// Whether a load is made together with its neighbours, if vectors lie along an axis.
    pub fn is_in_a_run(&self, id: ExprId, vector: usize) -> bool {
        self.runs[vector].contains(&id)
    }

    /// See [`table_length`].
    pub fn table_length(&self, load: &Load, vector: usize) -> Option<usize> {
        table_length(&self.tensors.views[&load.tensor], load, vector, &self.used, self.target)
    }

    /// Whether an access is of a tensor that exists a tile at a time.
    pub fn is_local(&self, access: &Access) -> bool {
        self.tensors.is_local(access.tensor)
    }

    /// Whether all that the job reduces over is windows.
    pub fn is_filter(&self) -> bool {
        self.long.is_subset(self.parallel | self.windows)
    }

    /// The taps of a filter's gradient, if something with these axes reads the image that they slide along.
    pub fn taps_of(&self, axes: AxisSet) -> AxisSet {
        if (axes & self.images).is_empty() { AxisSet::EMPTY } else { self.taps }
    }

    /// Whether an access reaches more than the second-level cache can keep.
    pub fn is_large(&self, access: &Access) -> bool {
        self.job.volume(access.axes - self.windows - self.taps_of(access.axes)) * access.bytes
            > fitted::L2_SHARE * self.target.machine.l2_bytes
    }

    /// The most lanes along an axis: as many as a register holds of the widest value that varies along it.
    pub fn most_lanes(&self, axis: usize) -> usize {
        // The tile must suit every piece.
        let whole = self.job.whole.as_deref().map(|whole| (whole, whole.body.axes_used(whole.parallel_axes())));
        let (stage, used) = whole.as_ref().map_or((&self.job.stage, &self.used), |(stage, used)| (stage, used));
        let varies = |id: ExprId| used[id.index()].contains(axis);
        let has_64_bits = |id: ExprId| stage.body[id].ty.bytes() == 8;
        let is_wide = |(id, expr): (ExprId, &Expr)| match &expr.node {
            _ if !varies(id) || stage.body.index_form(id).is_some() => false,
            Node::Exact(_) => false,
            Node::Load(load) => {
                let view = &self.tensors.views[&load.tensor];
                let (_, has_wide_offsets) = gathering(view, &load.subscripts, load.unproved, Some(axis), used);
                let mut indices = load.subscripts.iter().filter_map(Subscript::data);
                has_wide_offsets || has_64_bits(id) || indices.any(|index| varies(index) && has_64_bits(index))
            }
            node => {
                let inside = builtin(node, expr.ty).is_some_and(|f| (self.prices)(f, expr.ty, self.target).is_wide);
                inside || has_64_bits(id) || node.operands().into_iter().any(has_64_bits)
            }
        };
        let terms = stage.reductions.iter().map(|reduction| reduction.term);
        let written = stage.outputs.iter().map(|output| output.value).filter(|_| !stage.axes[axis].reduced);
        let wide = stage.body.iter().any(is_wide) || terms.chain(written).any(has_64_bits);
        self.target.vector_bytes() / if wide { 8 } else { 4 }
    }

    /// How many loads some rows along an axis have in common, as those of a stencil do.
    pub fn shared_by_rows(&self, axis: usize, rows: usize) -> f64 {
        // In the interior, a padded read is a plain one.
        let moves = |access: &Access, is_padded: bool| access.axes.contains(axis) && (is_padded || !access.irregular);
        let loads = self.job.stage.loads().filter(|(id, load)| moves(self.load(*id), load.padding.is_some()));
        let mut distinct = FxHashSet::default();
        let mut all = 0;
        for (id, load) in loads.take(MAX_COMPARED_LOADS) {
            let Some(subscripts) = all_exact(&load.subscripts).filter(|_| self.load(id).strides[axis].is_some()) else {
                continue;
            };
            for row in 0..rows as i64 {
                let moved = |size: &Size| size + row * small_step(size, axis).unwrap_or(0);
                distinct.insert((load.tensor, subscripts.iter().map(moved).collect::<Vec<Size>>()));
                all += 1;
            }
        }
        (all - distinct.len()) as f64
    }
}
