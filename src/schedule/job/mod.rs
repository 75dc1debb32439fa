//! A stage on its way to becoming a nest, and the rewrites that need to know its layouts or its box of points.
//!
//! Each rewrite says where it is legal. Those that depend on the vector axis, `peel`, `narrow_lanes` and `one_vector`,
//! act on nests. `search/rows.rs` finds whether the first two pay.

mod access;
pub mod collapse;
pub mod demand;
pub mod digits;
pub mod dots;
pub mod masks;
pub mod narrow_lanes;
pub mod narrow_locals;
pub mod offset;
pub mod one_vector;
pub mod operands;
pub mod peel;
pub mod pieces;
pub mod regroup;
pub mod skip;
pub mod staging;
mod tensors;
pub mod words;

use cranelift_entity::EntityRef;

pub use self::access::{Access, by_distance, reductions_by_distance};
use self::demand::Demand;
use self::pieces::Piece;
use self::skip::Skip;
pub use self::tensors::Tensors;
use super::chunks::Chunking;
use super::plan::Span;
use super::route::small_step;
use crate::base::{AxisSet, Size};
use crate::tc::{Axis, Guess, Output, Stage, Subscript};

/// A stage and the box of points that it covers.
#[derive(Clone)]
pub struct Job {
    /// What is computed.
    pub stage: Stage,
    /// The range of each axis, unless it depends on other axes or on data.
    pub spans: Vec<Option<Span>>,
    /// The likely length of each.
    pub extents: Vec<f64>,
    /// It does nothing unless these are all positive.
    pub when: Vec<Size>,
    /// Whether axis 0 counts chunks of another axis, whose span uses it. Tiles then hold one chunk each.
    pub chunked: bool,
    /// A guard that tiles may stop at.
    pub skip: Option<Skip>,
    /// Set if its readers need only a part of one axis.
    pub demand: Option<Demand>,
    /// Whether [`regroup`] has changed its sum.
    pub is_regrouped: bool,
    /// The job that must run before it in each tile, if [`offset`] has changed its sum.
    pub excess: Option<Box<Job>>,
    /// The axes whose loops it shares with other jobs.
    pub shared: AxisSet,
    /// The pieces that it is cut into, if any.
    pub pieces: Vec<Piece>,
    /// Set once `stage` is only that of the largest piece: the stage for all of them.
    pub whole: Option<Box<Stage>>,
}

impl Job {
    /// A whole stage.
    pub fn new(stage: Stage, guess: &Guess, chunking: Option<&Chunking>) -> Job {
        let span = |axis: &Axis| Some(Span::new(axis.lo.exact()?.clone(), axis.length()?));
        let mut spans: Vec<Option<Span>> = stage.axes.iter().map(span).collect();
        let mut extents = guess.extents(&stage);
        if let Some(Chunking { axis, width }) = chunking {
            spans[*axis] = spans[*axis].as_ref().map(|whole| whole.tile(&Size::axis(0), width));
            extents[*axis] = guess.value(width);
        }
        Job { spans, chunked: chunking.is_some(), ..Job::map(stage, Vec::new(), extents, Vec::new()) }
    }

    /// A map over a box.
    pub fn map(stage: Stage, spans: Vec<Span>, extents: Vec<f64>, when: Vec<Size>) -> Job {
        let spans = spans.into_iter().map(Some).collect();
        Job {
            stage,
            spans,
            extents,
            when,
            chunked: false,
            skip: None,
            demand: None,
            is_regrouped: false,
            excess: None,
            shared: AxisSet::EMPTY,
            pieces: Vec::new(),
            whole: None,
        }
    }

    /// Every axis.
    pub fn all_axes(&self) -> AxisSet {
        AxisSet::below(self.extents.len())
    }

    /// Axis 0 if it counts chunks, and otherwise none.
    pub fn chunk_axes(&self) -> AxisSet {
        AxisSet::below(usize::from(self.chunked))
    }

    /// The reduction axes.
    pub fn reduced_axes(&self) -> AxisSet {
        self.all_axes() - self.stage.parallel_axes()
    }

    /// The axes that may have more than one value.
    pub fn long_axes(&self) -> AxisSet {
        let long =
            |axis: &usize| self.spans[*axis].as_ref().is_none_or(|span| span.longest().is_none_or(|most| most > 1));
        self.all_axes().filter(long)
    }

    /// For each node, the axes that it uses. To use an axis that is cut is to use the chunk.
    pub fn axes_used(&self) -> Vec<AxisSet> {
        self.stage.body.axes_used(self.stage.parallel_axes()).into_iter().map(|axes| self.with_chunk(axes)).collect()
    }

    fn with_chunk(&self, axes: AxisSet) -> AxisSet {
        let is_cut = |axis: usize| self.spans[axis].as_ref().is_some_and(Span::follows_chunk);
        if axes.iter().any(is_cut) { axes | self.chunk_axes() } else { axes }
    }

    /// Whether an axis has one length throughout, which only a call will tell.
    pub fn has_unknown_length(&self, axis: usize) -> bool {
        self.spans[axis].as_ref().is_some_and(|span| span.lengths.is_none())
    }

    /// The reduction axes that are sliding windows.
    pub fn windows(&self) -> AxisSet {
        self.reduced_axes().filter(|&axis| self.stage.is_window(axis))
    }

    /// Of the axes of an access, those that reach new elements. Windows and taps only overlap the others.
    pub fn spreading(&self, axes: AxisSet) -> AxisSet {
        let windows = self.windows();
        let taps: AxisSet =
            ((axes & self.reduced_axes()) - windows).iter().map(|axis| self.stage.slides_along(axis)).collect();
        axes - windows - taps
    }

    /// The likely number of points of some axes.
    pub fn volume(&self, axes: AxisSet) -> f64 {
        axes.iter().map(|axis| self.extents[axis]).product()
    }

    /// The axes that must be visited one value at a time: bounds use them, their terms keep their order or are whole
    /// chains of dot products, or a scatter's points may collide along them. `used` holds the axes of each node.
    pub fn pinned_axes(&self, used: &[AxisSet]) -> AxisSet {
        let axes_of = |one: &Subscript| one.data().map_or_else(|| one.axes(), |id| used[id.index()]);
        let bounds: AxisSet = self.stage.axes.iter().flat_map(|axis| [&axis.lo, &axis.hi]).map(axes_of).collect();
        let mut pinned = bounds | self.chunk_axes();
        if self.stage.folds_in_order() || self.stage.has_chains() {
            pinned |= self.reduced_axes();
        }
        for output in &self.stage.outputs {
            let linear = |axis: &usize| {
                output.subscripts.iter().all(|one| {
                    !axes_of(one).contains(*axis)
                        || one.exact().is_some_and(|size| {
                            small_step(size, *axis).is_some()
                                || output.unproved == 0 && size.unclamped().is_some_and(|(_, c)| c.is_empty())
                        })
                })
            };
            let free = self.disjoint_axes(output).filter(linear);
            pinned |= self.stage.parallel_axes() - free;
        }
        pinned
    }

    /// The axes whose loops must nest as they are numbered: see [`Stage::writes_in_order`].
    pub fn ordered_axes(&self) -> AxisSet {
        match self.stage.writes_in_order() {
            true => self.stage.parallel_axes() - self.disjoint_axes(&self.stage.outputs[0]),
            false => AxisSet::EMPTY,
        }
    }

    /// The parallel axes along which different values write different elements of an output.
    pub fn disjoint_axes(&self, output: &Output) -> AxisSet {
        let alone =
            |one: &Subscript| one.exact().filter(|size| size.without_offset().as_symbol().is_some()).map(Size::axes);
        match output.scatter {
            Some(_) => output.subscripts.iter().filter_map(alone).collect(),
            None => self.stage.parallel_axes(),
        }
    }
}
