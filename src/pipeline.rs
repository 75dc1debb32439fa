//! The order of the compiler's passes. Each method of [`Pipeline`] goes one stage further than the one above it.

use std::ops::RangeInclusive;

use itertools::Itertools;
use tcomp_runtime::abi::Entry;

use crate::base::{Size, Symbol, Target};
use crate::codegen::{self, jit};
use crate::rewrite::Matcher;
use crate::schedule::plan::Variant;
use crate::schedule::{self, Hints, Schedule, variants};
use crate::{fuse, loops, tc};

/// Why compilation stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A rewrite rule failed, or left IR that is not well formed.
    #[error(transparent)]
    Rewrite(#[from] fuse::Error),
    /// No machine code could be made.
    #[error(transparent)]
    Codegen(#[from] codegen::Error),
    /// The system lets this process run no new machine code.
    #[error(transparent)]
    NotExecutable(#[from] jit::NotExecutable),
}

/// The result of a stage.
pub type Result<T> = std::result::Result<T, Error>;

/// What is known of a call when its code is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Specialisation {
    /// The value of each `Symbol::Size` that is not dynamic.
    pub sizes: Vec<Option<i64>>,
    /// The strides of each tensor parameter and then of each result, in elements.
    pub strides: Vec<Vec<Size>>,
}

impl Specialisation {
    /// With the value of one more size.
    fn with(&self, number: u32, value: i64) -> Specialisation {
        let mut fixed = self.clone();
        fixed.sizes[number as usize] = Some(value);
        for stride in fixed.strides.iter_mut().flatten() {
            *stride = stride.replace(Symbol::Size(number), &value.into());
        }
        fixed
    }
}

/// One compilation.
pub struct Pipeline<'a> {
    /// The def, with its sizes symbolic: lowered from TC, or read from IR text.
    pub func: &'a tc::Func,
    /// Its sizes and strides.
    pub specialisation: &'a Specialisation,
    /// The machine.
    pub target: &'a Target,
    /// Whether to fuse.
    pub fuse: bool,
    /// The user's rewrite rules.
    pub patterns: Option<&'a Matcher<()>>,
    /// Which inputs are constant, and any advice from tuning.
    pub hints: &'a Hints,
}

impl Pipeline<'_> {
    /// The def with the sizes that are known filled in, and the sums that those keep small in 32 bits.
    pub fn specialised(&self) -> tc::Func {
        let mut func = self.func.clone();
        func.specialise(&self.specialisation.sizes);
        // Before fusion, which would unroll short sums as they are.
        func.narrow_sums();
        func
    }

    /// The def after every rewrite, with each access proved safe or marked to be checked.
    pub fn fused(&self) -> Result<(tc::Func, fuse::Report)> {
        if self.fuse {
            return Ok(fuse::fuse(self.specialised(), self.patterns)?);
        }
        let mut report = fuse::Report::default();
        Ok((fuse::apply_patterns(self.specialised(), self.patterns, &mut report)?, report))
    }

    /// Loop orders, tiles, threads and buffers.
    pub fn scheduled(&self) -> Result<(Schedule, fuse::Report)> {
        let (func, report) = self.fused()?;
        let is_dynamic = self.specialisation.sizes.contains(&None);
        let copy = is_dynamic.then(|| func.clone());
        let mut schedule = self.schedule(func);
        if let Some(func) = copy
            && let Some((sizes, ranges)) = variants::choose(&schedule, self.target)
        {
            let variants = ranges.into_iter().map(|values| self.variant(&func, &sizes, values));
            schedule.variants = variants.collect::<Option<_>>().unwrap_or_default();
        }
        Ok((schedule, report))
    }

    fn schedule(&self, fused: tc::Func) -> Schedule {
        schedule::schedule(fused, &self.specialisation.strides, self.target, self.hints, loops::math::price)
    }

    /// The schedule for some values of the dynamic sizes with some numbers, if it can stand in for that of `fused`.
    /// Only one size may have several values.
    fn variant(&self, fused: &tc::Func, numbers: &[u32], values: RangeInclusive<i64>) -> Option<Variant> {
        let sizes = numbers.iter().copied().map(Symbol::Size).collect_vec();
        let hints = Hints { advice: Default::default(), ..self.hints.clone() };
        let schedule = if values.start() == values.end() {
            // Fusion starts afresh, since it unrolls short sums.
            let fix = |known: Specialisation, number: &u32| known.with(*number, *values.start());
            let specialisation = &numbers.iter().fold(self.specialisation.clone(), fix);
            let fixed = Pipeline { specialisation, hints: &hints, ..*self };
            fixed.schedule(fixed.fused().ok()?.0)
        } else {
            let short = Some((*sizes.iter().exactly_one().ok()?, values.clone()));
            Pipeline { hints: &Hints { short, ..hints }, ..*self }.schedule(fused.clone())
        };
        (schedule.kept_bytes == 0).then_some(Variant { sizes, values, schedule })
    }

    /// The loop IR, and what its caller must know.
    pub fn loops(&self) -> Result<(loops::Module, Interface)> {
        let (schedule, _) = self.scheduled()?;
        let (module, sites) = loops::build(&schedule, self.target);
        Ok((module, Interface::new(schedule, sites)))
    }

    /// Machine code in this process.
    pub fn jit(&self) -> Result<Code> {
        jit::check_executable()?;
        let (module, interface) = self.loops()?;
        Ok(Code { machine: jit::compile(&module, self.target)?, interface })
    }
}

/// What the caller of a kernel must know besides its signature.
#[derive(Debug)]
pub struct Interface {
    /// The dynamic sizes and strides whose values follow the addresses in the arguments.
    pub symbols: Vec<Symbol>,
    /// The workspace that all workers share.
    pub shared_bytes: Size,
    /// The workspace of each worker.
    pub worker_bytes: Size,
    /// The memory for packed constants: see [`Schedule::kept_bytes`].
    pub kept_bytes: i64,
    /// The names of the temporaries in the workspace, those that are stored whole first.
    pub temporaries: Vec<String>,
    /// Whether any loop may run on several threads.
    pub is_parallel: bool,
    /// The errors that it may end with.
    pub sites: Vec<tc::Site>,
}

impl Interface {
    fn new(schedule: Schedule, sites: Vec<tc::Site>) -> Interface {
        let is_parallel = schedule.is_parallel();
        let shared_bytes = schedule.enough(|schedule| &schedule.shared_bytes);
        let worker_bytes = schedule.enough(|schedule| &schedule.worker_bytes);
        let Schedule { symbols, kept_bytes, stored, tiled, .. } = schedule;
        let temporaries = stored.into_iter().chain(tiled).map(|(name, _)| name).unique().collect();
        Interface { symbols, shared_bytes, worker_bytes, kept_bytes, temporaries, is_parallel, sites }
    }
}

/// A kernel that can be called. Dropping it frees its code.
#[derive(Debug)]
pub struct Code {
    machine: jit::Code,
    /// How to call it.
    pub interface: Interface,
}

impl Code {
    /// The entry point, which is valid for as long as `self` is.
    pub fn entry(&self) -> Entry {
        self.machine.entry()
    }

    /// The most stack that it takes on a thread.
    pub fn stack_bytes(&self) -> usize {
        self.machine.stack_bytes
    }
}
