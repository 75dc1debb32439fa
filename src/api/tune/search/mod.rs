//! Climbs from the default schedule to faster ones, by measuring.

mod measure;
mod mutate;

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rustc_hash::{FxBuildHasher, FxHashSet};
use tcomp_runtime::{Arguments, Views};

use self::measure::Bench;
use self::mutate::mutate;
use crate::api::Kernel;
use crate::api::error::{Result, bail};
use crate::api::sizes::Sizes;
use crate::api::tuning::{Choices, Subject, Tuning};
use crate::pipeline::Specialisation;
use crate::schedule::Decision;

/// The search ends when this many proposals in a row bring nothing new.
const MOST_REPEATS: usize = 2000;
/// A candidate is not run if the cost model expects it to take this many times as long as the best.
const HOPELESS: f64 = 4.0;
/// After a request to stop, the best is compared with the default only if that is as quick as this.
const PATIENCE: Duration = Duration::from_secs(1);

type Observer<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

/// Searches for a faster schedule of a kernel, by compiling, checking and timing candidates.
///
/// ```
/// use std::time::Duration;
///
/// let source = "def matmul(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
/// let matmul = tcomp::Program::parse(source)?.kernel("matmul")?;
/// let a = ndarray::Array2::<f32>::ones((64, 64));
/// let tuning = tcomp::Tuner::new(Duration::from_millis(100)).tune(&matmul, (&a, &a))?;
/// let matmul = matmul.tuned(tuning)?;
/// # Ok::<(), tcomp::Error>(())
/// ```
#[must_use]
pub struct Tuner<'a> {
    budget: Duration,
    seed: u64,
    observer: Observer<'a>,
}

/// How far a search has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The time since it began.
    pub elapsed: Duration,
    /// The candidates that were compiled.
    pub tried: usize,
    /// Those of them that failed, or whose results were not the default's.
    pub rejected: usize,
    /// About how long a call takes with the default schedule.
    pub default_time: Duration,
    /// How many times faster the best schedule is.
    pub speedup: f64,
}

/// A schedule, and the kernel that compiles to it.
#[derive(Clone)]
struct Candidate {
    tuning: Tuning,
    kernel: Kernel,
    decisions: Vec<Decision>,
    /// A hash of the schedule's loops.
    identity: u64,
}

impl Candidate {
    fn new(kernel: Kernel, tuning: Tuning, specialisation: &Specialisation) -> Result<Candidate> {
        let (identity, decisions) = kernel.def().with_pipeline(specialisation, |pipeline| {
            let (schedule, _) = pipeline.scheduled()?;
            Ok((FxBuildHasher.hash_one(schedule.to_string()), schedule.decisions))
        })?;
        Ok(Candidate { tuning, kernel, decisions, identity })
    }

    fn expected_cycles(&self) -> f64 {
        self.decisions.iter().map(|decision| decision.cycles).sum()
    }
}

impl<'a> Tuner<'a> {
    /// A tuner that searches for about this long. It stops sooner if it runs out of candidates.
    pub fn new(budget: Duration) -> Tuner<'a> {
        Tuner { budget, seed: 0, observer: Box::new(|_| ControlFlow::Continue(())) }
    }

    /// Tries candidates in another order.
    pub fn seed(self, seed: u64) -> Tuner<'a> {
        Tuner { seed, ..self }
    }

    /// Calls `observer` between measurements, and last with the final figures. If it returns `Break`, the search ends
    /// with the best schedule so far.
    pub fn on_progress(self, observer: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Tuner<'a> {
        Tuner { observer: Box::new(observer), ..self }
    }

    /// Tunes a kernel for the sizes of these arguments, which are those of [`Kernel::run`] and are not changed.
    /// The outcome is the default schedule unless another is measurably faster.
    pub fn tune(self, kernel: &Kernel, mut arguments: impl Arguments) -> Result<Tuning> {
        let (started, mut views) = (Instant::now(), Views::new());
        if kernel.def().options.interpret {
            bail!(Argument, "the interpreter has no schedule to tune")
        }
        kernel.push_arguments(&mut arguments, &mut views)?;
        let kernel = kernel.instance_for(&views)?.with_tuning(None)?;
        let def = kernel.def();
        let mut bench = Bench::new(&kernel, &views)?;
        let specialisation = {
            let operands = bench.views();
            def.specialise(&Sizes::of(def.signature(), &operands)?, operands.iter().map(Some)).0
        };
        let tuning = Tuning { subject: Subject::of(def, &specialisation), choices: Choices::new() };
        let default = Candidate::new(kernel, tuning, &specialisation)?;

        let (elapsed, default_time) = (started.elapsed(), bench.default_time);
        let progress = Progress { elapsed, tried: 0, rejected: 0, default_time, speedup: 1.0 };
        let mut watch = Watch { observer: self.observer, started, progress, is_stopped: false };
        let mut best = climb(&default, &specialisation, &mut bench, &mut watch, self.budget, self.seed)?;
        if !best.tuning.is_default() && (!watch.is_stopped || bench.comparison_time() < PATIENCE) {
            let speedup = bench.speedup(&best.kernel, &default.kernel, || true)?;
            (best, watch.progress.speedup) = speedup.map_or((default, 1.0), |speedup| (best, speedup));
        }
        watch.report();
        Ok(best.tuning)
    }
}

/// Tells the observer of progress, and remembers a request to stop.
struct Watch<'a> {
    observer: Observer<'a>,
    started: Instant,
    progress: Progress,
    is_stopped: bool,
}

impl Watch<'_> {
    fn report(&mut self) {
        self.progress.elapsed = self.started.elapsed();
        self.is_stopped |= (self.observer)(&self.progress).is_break();
    }

    fn go_on(&mut self, deadline: Duration) -> bool {
        self.report();
        !self.is_stopped && self.progress.elapsed < deadline
    }
}

/// Replaces the best schedule with each neighbour that beats it, for as long as there is time.
fn climb(
    default: &Candidate,
    specialisation: &Specialisation,
    bench: &mut Bench<'_>,
    watch: &mut Watch<'_>,
    budget: Duration,
    seed: u64,
) -> Result<Candidate> {
    let mut best = default.clone();
    let mut random = fastrand::Rng::with_seed(seed);
    // Different choices often give the same loops, so both are remembered.
    let (mut proposed, mut seen) = (FxHashSet::default(), FxHashSet::from_iter([best.identity]));
    let mut repeats = 0;
    // What is held back is for the last comparison, with the default.
    let deadline = budget - bench.comparison_time().min(budget / 3);
    while watch.go_on(deadline) && repeats < MOST_REPEATS {
        repeats += 1;
        let choices = mutate(&best.tuning.choices, &best.decisions, &mut random);
        if !proposed.insert(choices.clone()) {
            continue;
        }
        let tuning = Tuning { choices, ..best.tuning.clone() };
        let candidate = Candidate::new(default.kernel.tuned(tuning.clone())?, tuning, specialisation);
        let is_promising = |new: &Candidate| new.expected_cycles() <= HOPELESS * best.expected_cycles();
        if candidate.as_ref().is_ok_and(|candidate| !seen.insert(candidate.identity) || !is_promising(candidate)) {
            continue;
        }
        repeats = 0;
        watch.progress.tried += 1;
        let Some(candidate) = candidate.ok().filter(|candidate| bench.agrees(&candidate.kernel) == Ok(true)) else {
            watch.progress.rejected += 1;
            continue;
        };
        if let Some(speedup) = bench.speedup(&candidate.kernel, &best.kernel, || watch.go_on(deadline))? {
            watch.progress.speedup *= speedup;
            best = candidate;
        }
    }
    Ok(best)
}
