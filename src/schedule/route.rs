//! How an access moves through memory as the axes of a stage step.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::plan::{MAX_CHANNELS, View, Views};
use crate::base::{AxisSet, Isa, ScalarType, Size, Symbol, Target};
use crate::tc::{ExprId, Load, Stage, Subscript, all_exact};

/// The lanes of a subscript differ from its first by less than this, wherever they are tested in 32 bits.
pub const LANE_REACH: i64 = 1 << 29;
/// The most lanes of any vector: the bytes of the widest.
const MAX_LANES: u64 = 64;

/// The step of an expression along an axis, if it is linear there and stays within [`LANE_REACH`] over a vector.
pub fn small_step(size: &Size, axis: usize) -> Option<i64> {
    let step = step(size, axis)?.as_constant()?;
    (step.unsigned_abs() < LANE_REACH as u64 / MAX_LANES).then_some(step)
}

/// The step of an expression along an axis, if it is the same everywhere.
fn step(size: &Size, axis: usize) -> Option<Size> {
    Some(size.linear(Symbol::Axis(axis as u32))?.0).filter(|step| !step.has_axes())
}

impl View {
    /// How many elements an access moves for one step of an axis, if that is the same everywhere. A subscript given
    /// as `None` stays where it is. Within a panel, this holds for its dimension too.
    pub fn stride_along<'a>(&self, subscripts: impl Iterator<Item = Option<&'a Size>>, axis: usize) -> Option<Size> {
        let moving = subscripts.zip(&self.strides).filter_map(|(subscript, stride)| Some((subscript?, stride)));
        let mut moving = moving.filter(|(subscript, _)| subscript.axes().contains(axis));
        moving.try_fold(Size::constant(0), |total, (subscript, stride)| Some(total + step(subscript, axis)? * stride))
    }

    /// Whether the distance between any two elements fits in 31 bits.
    fn is_small(&self) -> bool {
        let reach =
            |(extent, stride): (&Size, &Size)| extent.as_constant()?.checked_mul(stride.as_constant()?.checked_abs()?);
        let total = self.shape.iter().zip(&self.strides).try_fold(0i64, |total, one| total.checked_add(reach(one)?));
        total.is_some_and(|total| total <= i32::MAX.into())
    }
}

/// An access, seen from a choice of vector axis.
#[derive(Clone)]
pub struct Route {
    /// The subscripts.
    pub subscripts: Vec<Subscript>,
    /// A bit for each dimension that is checked.
    pub unproved: u32,
    /// A bit for each dimension whose subscript is a vector of its own.
    pub gathered: u32,
    /// Whether the offsets of a gather need 64 bits.
    pub wide: bool,
    /// The address, with every computed or gathered subscript at the view's origin.
    pub address: Size,
    strides: Vec<(usize, Size)>,
}

impl Route {
    /// `axes` holds the axes that each node uses, and `moving` those whose strides will be asked for.
    pub fn new(
        view: &View,
        subscripts: Vec<Subscript>,
        unproved: u32,
        vector: Option<usize>,
        axes: &[AxisSet],
        moving: AxisSet,
    ) -> Route {
        let (gathered, wide) = gathering(view, &subscripts, unproved, vector, axes);
        let direct = || subscripts.iter().enumerate().map(|(at, one)| one.exact().filter(|_| gathered & 1 << at == 0));
        let address = view.address(direct().zip(&view.origin).map(|(size, origin)| size.unwrap_or(origin).clone()));
        let stride = |axis| Some((axis, view.stride_along(direct(), axis)? * view.element.bytes() as i64));
        let strides = moving.iter().filter_map(stride).collect();
        Route { unproved, gathered, wide, address, strides, subscripts }
    }

    /// How many bytes the address moves for a step of an axis, if that is the same everywhere.
    pub fn stride(&self, axis: usize) -> Option<Size> {
        self.strides.iter().find(|(other, _)| *other == axis).map(|(_, stride)| stride.clone())
    }

    /// Whether the address is a function of the axes alone, and needs no check.
    pub fn is_plain(&self) -> bool {
        self.unproved | self.gathered == 0 && self.subscripts.iter().all(|subscript| subscript.exact().is_some())
    }
}

/// The dimensions of an access that are gathered along a vector axis, and whether their offsets need 64 bits.
pub fn gathering(
    view: &View,
    subscripts: &[Subscript],
    unproved: u32,
    vector: Option<usize>,
    axes: &[AxisSet],
) -> (u32, bool) {
    let Some(vector) = vector else { return (0, false) };
    let mut gathered = 0;
    let mut moving = 0u32;
    for (dimension, subscript) in subscripts.iter().enumerate() {
        let used = subscript.data().map_or_else(|| subscript.axes(), |id| axes[id.index()]);
        if used.contains(vector) {
            let checked = unproved & 1 << dimension != 0;
            let linear = |size| if checked { small_step(size, vector).is_some() } else { step(size, vector).is_some() };
            gathered |= u32::from(!subscript.exact().is_some_and(linear)) << dimension;
            moving |= 1 << dimension;
        }
    }
    let one_row = moving.is_power_of_two() && view.strides[moving.trailing_zeros() as usize].as_constant() == Some(1);
    (gathered, gathered != 0 && !one_row && !view.is_small())
}

/// The loads of words that lie side by side in a row, while the rows lie along a vector axis. Each run of two or four
/// is in the order of its addresses.
pub fn runs_of_words(stage: &Stage, views: &Views, vector: usize) -> Vec<Vec<ExprId>> {
    const WORD_BYTES: i64 = 4;
    let word = |(id, load): (ExprId, &Load)| {
        let view = &views[&load.tensor];
        let is_word = matches!(stage.body[id].ty, ScalarType::I32 | ScalarType::U32) && load.unproved == 0;
        (is_word && view.panel.is_none()).then_some(())?;
        let subscripts = all_exact(&load.subscripts)?;
        let stride = view.bytes(&view.stride_along(subscripts.iter().map(Some), vector)?);
        let address = view.address(subscripts);
        let is_apart =
            stride.as_constant().is_none_or(|bytes| bytes.unsigned_abs() > MAX_CHANNELS as u64 * WORD_BYTES as u64);
        is_apart.then(|| ((load.tensor, address.without_offset()), address.offset(), id))
    };
    let words = stage.loads().filter_map(word).sorted().collect_vec();
    let rows = words.chunk_by(|a, b| a.0 == b.0 && a.1.checked_add(WORD_BYTES) == Some(b.1));
    let runs = rows.flat_map(|row| row.chunks(4)).filter(|run| run.len() > 1);
    runs.map(|run| run[..1 << run.len().ilog2()].iter().map(|(_, _, id)| *id).collect()).collect()
}

/// If a load looks a vector of indices up in a row so short that a shuffle can: the length of that row.
/// `axes` holds the axes that each node uses.
pub fn table_length(view: &View, load: &Load, vector: usize, axes: &[AxisSet], target: &Target) -> Option<usize> {
    let varies = |one: &Subscript| one.data().map_or_else(|| one.axes(), |id| axes[id.index()]).contains(vector);
    let dimension = load.subscripts.iter().positions(varies).exactly_one().ok()?;
    let is_looked_up = load.subscripts[dimension].data().is_some() && load.unproved & !(1 << dimension) == 0;
    let is_row = view.strides[dimension] == 1.into() && view.origin[dimension] == 0.into() && view.panel.is_none();
    let fits_lanes = view.element.bytes() <= 4 && view.element != ScalarType::Bool && !view.slack;
    let length = usize::try_from(view.shape[dimension].as_constant()?).ok()?;
    let is_short = target.isa != Isa::Portable && (1..=2 * target.vector_bytes() / 4).contains(&length);
    (is_looked_up && is_row && fits_lanes && is_short && load.padding.is_none()).then_some(length)
}
