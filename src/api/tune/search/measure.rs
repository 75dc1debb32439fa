//! Runs kernels on one set of arguments: checks their results, and compares their speeds.

use std::time::{Duration, Instant};

use itertools::Itertools;
use tcomp_runtime::{Element, Tensor, View, Views, bf16, f16};

use crate::api::error::{Error, Result, bail};
use crate::api::{Kernel, Role, results};
use crate::base::ScalarType;

/// The least time between two readings of the clock. Faster calls are timed in batches.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(300);
/// The most calls in a batch.
const LARGEST_BATCH: f64 = 1e4;
/// A call shorter than this runs once before each sample, so that the other kernel's traces in the caches are gone.
const COLD: Duration = Duration::from_millis(5);
/// The most pairs of samples in a comparison.
const ROUNDS: usize = 15;
/// A winner loses at most this many of them. Of two equal kernels, one does so in under 2% of comparisons.
const MOST_LOSSES: usize = 3;
/// A winner's median time is at most this share of the loser's.
const MARGIN: f64 = 0.98;
/// A kernel wins early if this many first samples
const CLEAR_ROUNDS: usize = 6;
/// each take at most this share of the other's time.
const CLEAR_WIN: f64 = 0.9;
/// A sample this many times the other's, twice over, loses early.
const CLEAR_LOSS: f64 = 1.15;

/// Arguments, room for results, and the results that the default schedule gives.
pub struct Bench<'a> {
    arguments: &'a [View<'a>],
    /// For each `inout` argument, the copy that calls update.
    copies: Vec<Option<Tensor>>,
    results: Vec<Tensor>,
    expected: Vec<Tensor>,
    /// The calls in one sample.
    batch: u32,
    /// About how long a call with the default schedule takes.
    pub default_time: Duration,
}

impl<'a> Bench<'a> {
    pub fn new(default: &Kernel, arguments: &'a [View<'a>]) -> Result<Bench<'a>> {
        let copy = |(param, view): (&crate::Operand, _)| {
            (param.role() == Role::Inout).then(|| copy_of(param.name(), view)).transpose()
        };
        let copies = default.signature().params().iter().zip(arguments).map(copy).try_collect()?;
        let (results, expected) = Default::default();
        let mut bench = Bench { arguments, copies, results, expected, batch: 1, default_time: Duration::MAX };
        bench.run_afresh(default)?;
        bench.expected = bench.outputs().map(|tensor| copy_of("the results", &tensor.view())).try_collect()?;
        let started = Instant::now();
        while started.elapsed() < COLD || bench.default_time == Duration::MAX {
            bench.default_time = bench.default_time.min(bench.sample(default)?);
        }
        // Calls that update their arguments must each start from the same values.
        if bench.copies.iter().all(Option::is_none) {
            bench.batch = SHORTEST_SAMPLE.div_duration_f64(bench.default_time).clamp(1.0, LARGEST_BATCH) as u32;
            bench.default_time = bench.sample(default)?.min(bench.sample(default)?) / bench.batch;
        }
        Ok(bench)
    }

    /// A view of each argument, and of each result that there is room for.
    pub fn views(&mut self) -> Views<'_> {
        let arguments = self.arguments.iter().zip(&mut self.copies);
        let arguments = arguments.map(|(view, copy)| copy.as_mut().map_or(view.as_read_only(), Tensor::view_mut));
        arguments.chain(self.results.iter_mut().map(Tensor::view_mut)).collect()
    }

    /// Whether a kernel gives the default's results, to within rounding.
    pub fn agrees(&mut self, kernel: &Kernel) -> Result<bool> {
        self.run_afresh(kernel)?;
        Ok(self.outputs().zip(&self.expected).all(|(found, expected)| is_close(found, expected)))
    }

    /// The most time that comparing two kernels no slower than the default takes.
    pub fn comparison_time(&self) -> Duration {
        self.default_time * (self.batch + u32::from(self.default_time < COLD)) * 2 * ROUNDS as u32
    }

    /// How many times faster `challenger` is than `holder`, if it is measurably so and `go_on` stays true.
    ///
    /// The two take turns, and each pair of samples is judged alone, so that a machine's drift favours neither.
    pub fn speedup(
        &mut self,
        challenger: &Kernel,
        holder: &Kernel,
        mut go_on: impl FnMut() -> bool,
    ) -> Result<Option<f64>> {
        let mut verdict = Verdict::default();
        while go_on() {
            let (kernels, mut times) = ([challenger, holder], [Duration::ZERO; 2]);
            for turn in [0, 1].map(|turn| (turn + verdict.ratios.len()) % 2) {
                if self.default_time < COLD {
                    self.time(kernels[turn], 1)?;
                }
                times[turn] = self.sample(kernels[turn])?;
            }
            if let Some(outcome) = verdict.add(times[0].div_duration_f64(times[1])) {
                return Ok(outcome);
            }
        }
        Ok(None)
    }

    fn outputs(&self) -> impl Iterator<Item = &Tensor> {
        self.copies.iter().flatten().chain(&self.results)
    }

    /// Runs into new results, so that nothing that another kernel wrote can pass for this one's.
    fn run_afresh(&mut self, kernel: &Kernel) -> Result<()> {
        self.results.clear();
        let results = results::zeroed(kernel.signature(), &self.views(), &kernel.def().options)?;
        self.results = results;
        self.time(kernel, 1).map(drop)
    }

    fn sample(&mut self, kernel: &Kernel) -> Result<Duration> {
        self.time(kernel, self.batch)
    }

    fn time(&mut self, kernel: &Kernel, calls: u32) -> Result<Duration> {
        for (view, copy) in self.arguments.iter().zip(&mut self.copies) {
            if copy.as_mut().is_some_and(|copy| !copy.view_mut().assign(view)) {
                bail!(Internal, "a copy of an argument has another type or shape")
            }
        }
        let mut views = self.views();
        let started = Instant::now();
        (0..calls).try_for_each(|_| kernel.run_views(&mut views))?;
        Ok(started.elapsed().max(Duration::from_nanos(1)))
    }
}

/// A comparison in progress.
#[derive(Default)]
struct Verdict {
    /// The challenger's time over the holder's, in each round.
    ratios: Vec<f64>,
}

impl Verdict {
    /// Adds a round. Once there have been enough, gives the challenger's speedup if it has won.
    fn add(&mut self, ratio: f64) -> Option<Option<f64>> {
        self.ratios.push(ratio);
        self.ratios.sort_by(f64::total_cmp);
        let (ratios, rounds) = (&self.ratios, self.ratios.len());
        let (median, losses) = (ratios[rounds / 2], ratios.iter().filter(|ratio| **ratio >= 1.0).count());
        if losses > MOST_LOSSES || rounds >= 2 && ratios[0] > CLEAR_LOSS {
            return Some(None);
        }
        let is_clear = rounds >= CLEAR_ROUNDS && ratios[rounds - 1] <= CLEAR_WIN;
        (is_clear || rounds == ROUNDS).then_some((median <= MARGIN).then_some(1.0 / median))
    }
}

fn copy_of(name: &str, view: &View<'_>) -> Result<Tensor> {
    Tensor::copy_of(view).map_err(|cause| Error::no_memory(name, view.shape(), cause))
}

/// Integers must be equal. Floats may differ as sums in another order do.
fn is_close(found: &Tensor, expected: &Tensor) -> bool {
    found.bytes() == expected.bytes()
        || match expected.element() {
            ScalarType::F64 => floats_are_close::<f64>(found, expected, 1e-10),
            ScalarType::F32 => floats_are_close::<f32>(found, expected, 1e-4),
            ScalarType::C64 | ScalarType::C128 => {
                parts(found).zip(parts(expected)).is_some_and(|(a, b)| is_close(&a, &b))
            }
            ScalarType::F16 => floats_are_close::<f16>(found, expected, 2e-3),
            ScalarType::Bf16 => floats_are_close::<bf16>(found, expected, 2e-2),
            _ => false,
        }
}

/// The parts of complex numbers, as a row of real ones.
fn parts(tensor: &Tensor) -> Option<Tensor> {
    let part = tensor.element().part();
    let row = Tensor::zeros(part, &[tensor.bytes().len() / part.bytes()]).ok()?;
    row.read_from(&mut tensor.bytes(), cfg!(target_endian = "big")).ok()
}

/// The tolerance is relative to an element's magnitude plus the mean one, since a sum may cancel.
fn floats_are_close<T: Element + Into<f64>>(found: &Tensor, expected: &Tensor, tolerance: f64) -> bool {
    let Some((found, expected)) = found.as_array::<T>().zip(expected.as_array::<T>()) else { return false };
    let magnitudes = expected.iter().map(|&x| x.into().abs()).filter(|x| x.is_finite());
    let mean = magnitudes.map(|x| x / expected.len() as f64).sum::<f64>();
    found.iter().zip(&expected).map(|(&a, &b)| (a.into(), b.into())).all(|(a, b): (f64, f64)| {
        a == b || a.is_nan() && b.is_nan() || b.is_finite() && (a - b).abs() <= tolerance * (b.abs() + mean)
    })
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::Program;

    fn verdict(ratios: &[f64]) -> Option<f64> {
        let mut verdict = Verdict::default();
        ratios.iter().cycle().find_map(|ratio| verdict.add(*ratio)).flatten()
    }

    #[test]
    fn only_a_steady_gain_wins() {
        assert_eq!(verdict(&[0.5]), Some(2.0));
        assert!(verdict(&[0.95, 0.96, 0.95, 0.94, 1.4]).is_some());
        for losing in [&[1.0][..], &[0.99], &[2.0], &[0.5, 0.5, 1.1]] {
            assert_eq!(verdict(losing), None);
        }
    }

    #[test]
    fn wrong_results_are_noticed_and_arguments_are_left_alone() {
        let kernel = |body: &str| {
            let source = format!("def f(inout float(N) X) -> (Y) {{ X(i) = X(i) + 1 \n Y(i) = {body} }}");
            Program::parse(&source).unwrap().kernel("f").unwrap()
        };
        let x = array![1.0f32, 2.0];
        let arguments = [View::from(&x)];
        let mut bench = Bench::new(&kernel("X(i)"), &arguments).unwrap();
        let bodies = ["X(i)", "X(i) * 1.000001", "X(i) * 1.01", "X(i) / 0.0", "sqrt(-X(i))"];
        assert_eq!(bodies.map(|body| bench.agrees(&kernel(body)).unwrap()), [true, true, false, false, false]);
    }
}
