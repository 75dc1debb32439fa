//! What the loads and outputs of a job look like in numbers.

use cranelift_entity::EntityRef;

use super::Job;
use crate::base::{AxisSet, Size};
use crate::schedule::fitted;
use crate::schedule::plan::Views;
use crate::tc::{ExprId, Guess, Subscript, TensorId};

/// A load or an output, in numbers.
#[derive(Clone)]
pub struct Access {
    /// The load, or none for an output.
    pub node: Option<ExprId>,
    /// The tensor.
    pub tensor: TensorId,
    /// The bytes of an element, or of a word if it reads those. Strides count the same.
    pub bytes: f64,
    /// The axes that it uses.
    pub axes: AxisSet,
    /// For each axis, the likely distance in elements of one step, or none if that is not the same everywhere.
    pub strides: Vec<Option<f64>>,
    /// Whether a subscript is checked, clamped or computed.
    pub irregular: bool,
    /// The axes of the exact subscripts that are checked or clamped.
    pub borders: AxisSet,
}

impl Access {
    /// Every load of a job, in the order of their nodes, and then every output. `used` holds the axes of each node.
    pub fn all(job: &Job, views: &Views, guess: &Guess, used: &[AxisSet]) -> Vec<Access> {
        let reads = job.stage.loads().map(|(id, load)| (Some(id), load.tensor, &load.subscripts, load.unproved));
        let writes = job.stage.outputs.iter().map(|output| (None, output.tensor, &output.subscripts, output.unproved));
        let describe = |(node, tensor, subscripts, unproved): (Option<ExprId>, _, &Vec<Subscript>, u32)| {
            let view = &views[&tensor];
            let is_word = node.is_some_and(|id| view.is_read_in_words(job.stage.body[id].ty));
            let bytes = if is_word { size_of::<i32>() } else { view.element.bytes() } as f64;
            let elements = bytes / view.element.bytes() as f64;
            let plain: Vec<Option<Size>> = subscripts.iter().map(|one| one.exact().map(without_clamps)).collect();
            let data: AxisSet = subscripts.iter().filter_map(Subscript::data).map(|id| used[id.index()]).collect();
            let own = data | plain.iter().flatten().map(Size::axes).collect();
            let axes = job.with_chunk(own);
            let stride = |axis: usize| {
                if !own.contains(axis) {
                    return (!axes.contains(axis)).then_some(0.0);
                }
                (!data.contains(axis)).then_some(())?;
                let stride = view.stride_along(plain.iter().map(Option::as_ref), axis)?;
                let guessed = || guess.value(&stride).abs().max(fitted::LEAST_DYNAMIC_STRIDE);
                Some(stride.as_constant().map_or_else(guessed, |known| known as f64) / elements)
            };
            let has_border = |at: &usize| unproved & 1 << at != 0 || subscripts[*at].exact() != plain[*at].as_ref();
            let borders: AxisSet = (0..subscripts.len()).filter(has_border).map(|at| subscripts[at].axes()).collect();
            let irregular = unproved != 0 || !borders.is_empty() || plain.contains(&None);
            let strides = (0..job.extents.len()).map(stride).collect();
            Access { node, tensor, bytes, axes, strides, irregular, borders }
        };
        reads.chain(writes).map(describe).collect()
    }

    /// Whether it is a load.
    pub fn is_read(&self) -> bool {
        self.node.is_some()
    }

    /// Whether a step of an axis moves it to the next element.
    pub fn is_consecutive(&self, axis: usize) -> bool {
        self.strides[axis] == Some(1.0)
    }

    /// Whether a step of an axis moves it anywhere but there.
    pub fn is_strided(&self, axis: usize) -> bool {
        !matches!(self.strides[axis], Some(0.0 | 1.0))
    }

    /// How many bytes a step of an axis moves it. An irregular step counts as a long one.
    pub fn distance(&self, axis: usize) -> f64 {
        self.strides[axis].map_or(fitted::IRREGULAR_STEP_BYTES, |stride| stride.abs() * self.bytes)
    }
}

fn without_clamps(size: &Size) -> Size {
    let unclamped = size.as_symbol().is_none().then(|| size.unclamped()).flatten();
    unclamped.map_or_else(|| size.clone(), |(plain, _)| plain)
}

/// Some axes, outermost first: those along which the accesses move least go innermost.
pub fn by_distance(axes: AxisSet, accesses: &[Access]) -> Vec<usize> {
    let mean_log_distance = |axis: usize| {
        let moving = accesses.iter().filter(|access| access.axes.contains(axis));
        let most_axes = moving.clone().map(|access| access.axes.len()).max();
        // Not 0, so that an axis that nothing uses has a mean.
        let mut weights = 1e-9;
        let mut sum = 0.0;
        for access in moving {
            let size = if Some(access.axes.len()) == most_axes { 1.0 } else { fitted::SMALL_ACCESS_WEIGHT };
            let weight = size * if access.is_read() { 1.0 } else { fitted::WRITE_WEIGHT };
            sum += weight * (access.distance(axis) + 1.0).log2();
            weights += weight;
        }
        sum / weights
    };
    let mut order: Vec<(f64, usize)> = axes.iter().map(|axis| (mean_log_distance(axis), axis)).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    order.into_iter().map(|(_, axis)| axis).collect()
}

/// A job's reduction axes, outermost first. Windows of unknown length cannot be unrolled, and would make short inner
/// loops, so they go outside the other axes. But a long axis stays outermost, where it can be cut into blocks.
pub fn reductions_by_distance(job: &Job, accesses: &[Access]) -> Vec<usize> {
    let open_windows = job.windows().filter(|&axis| job.has_unknown_length(axis));
    let mut order = by_distance(job.reduced_axes(), accesses);
    if job.volume(job.reduced_axes() - open_windows) <= fitted::LONGEST_DOUBTED {
        order.sort_by_key(|&axis| !open_windows.contains(axis));
    }
    order
}
