//! Checks a call once, so that calls with the same shapes and strides go straight to the code.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use tcomp_runtime::abi::{Fault, fill_message};
use tcomp_runtime::{Fingerprint, Launch, LaunchError, NoThreads, OutOfMemory, View, Workspaces};

use super::cache::Cache;
use super::code::{Compiled, Def};
use super::error::{Error, ErrorKind, Result};
use super::packed::{Packed, PackedCopies};
use super::sizes::Sizes;
use crate::base::{Diagnostic, Size, Symbol};
use crate::pipeline::Code;
use crate::tc::FaultKind;

/// How many threads can each have their latest plan to themselves.
const SLOTS: usize = 32;
/// How many temporaries an error names.
const NAMED: usize = 10;

/// What a call uses besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The most threads that work at once: 1 for a kernel too small to share out.
    pub threads: usize,
    /// The scratch memory of all of them.
    pub workspace_bytes: usize,
    /// The most stack that the compiled code takes on each of them. The frames of tcomp's and rayon's Rust come on top.
    pub stack_bytes: usize,
}

/// All that a call with one fingerprint needs.
pub struct Plan {
    fingerprint: Vec<i64>,
    launch: Launch,
    /// Keeps the launch's entry point mapped.
    compiled: Arc<Compiled>,
}

impl Plan {
    fn new(def: &Def, views: &[View<'_>], fingerprint: &[i64]) -> Result<Plan> {
        let signature = def.signature();
        let sizes = Sizes::of(signature, views)?;
        let (specialisation, strides) = def.specialise(&sizes, views.iter().map(Some));
        let compiled = def.code(&specialisation)?;
        let code = &compiled.code;
        let value = |symbol| match symbol {
            Symbol::Stride(number) => strides[number as usize],
            _ => sizes.value(symbol),
        };
        let bytes = |size: &Size| {
            let bytes = size.evaluate(&value).and_then(|bytes| usize::try_from(bytes.max(0)).ok());
            bytes.ok_or_else(|| no_workspace(code, OutOfMemory::Overflow))
        };
        let launch = Launch {
            entry: code.entry(),
            tensors: signature.operands.iter().positions(|operand| operand.is_tensor()).collect(),
            symbols: code.interface.symbols.iter().copied().map(value).collect(),
            shared_bytes: bytes(&code.interface.shared_bytes)?,
            worker_bytes: bytes(&code.interface.worker_bytes)?,
            threads: if code.interface.is_parallel { def.options.threads } else { Some(NonZeroUsize::MIN) },
        };
        Ok(Plan { fingerprint: fingerprint.into(), launch, compiled })
    }

    pub fn footprint(&self) -> Result<Footprint> {
        let threads = tcomp_runtime::threads(self.launch.threads).map_err(no_threads)?.workers as usize;
        let workspace_bytes =
            self.launch.workspace_bytes(threads).map_err(|cause| no_workspace(&self.compiled.code, cause))?;
        Ok(Footprint { threads, workspace_bytes, stack_bytes: self.compiled.code.stack_bytes() })
    }

    fn fault(&self, def: &Def, fault: Fault) -> Error {
        let Some(site) =
            usize::try_from(fault.site - 1).ok().and_then(|position| self.compiled.code.interface.sites.get(position))
        else {
            return Error::new(ErrorKind::Internal, format_args!("the kernel failed unknown check {}", fault.site));
        };
        let message = fill_message(&site.message, &fault.values);
        let kind = match site.kind {
            FaultKind::Shape => ErrorKind::Shape,
            FaultKind::Index => ErrorKind::Index,
            FaultKind::Arithmetic => ErrorKind::Arithmetic,
            FaultKind::Stopped => ErrorKind::Stopped,
        };
        def.program.error(kind, &Diagnostic::error(site.place, message))
    }
}

fn no_threads(cause: NoThreads) -> Error {
    Error::new(ErrorKind::Memory, format_args!("{cause}, or use `Options::threads(1)`"))
}

fn no_workspace(code: &Code, cause: OutOfMemory) -> Error {
    let names = code.interface.temporaries.iter().take(NAMED).map(|name| format!(" `{name}`")).join(",");
    Error::new(ErrorKind::Memory, format_args!("no memory for the temporaries{names}: {cause}"))
}

/// What a thread's latest call used.
struct Latest {
    plan: Arc<Plan>,
    packed: Option<Arc<Packed>>,
}

/// A thread's latest plan, in a cache line of its own so that threads do not slow each other.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Option<Latest>>);

/// Runs one def's compiled code.
pub struct Runner {
    /// The positions of the `size` parameters.
    size_params: Vec<usize>,
    /// The addresses of the def's constants.
    constants: Vec<i64>,
    latest: Box<[Slot]>,
    plans: Cache<Vec<i64>, Arc<Plan>>,
    packed: PackedCopies,
    workspaces: Arc<Workspaces>,
}

impl Runner {
    pub fn new(def: &Def, workspaces: Arc<Workspaces>) -> Runner {
        Runner {
            size_params: def.signature().operands.iter().positions(|operand| !operand.is_tensor()).collect(),
            constants: def.constants().iter().map(|tensor| tensor.view().as_ptr().expose_provenance() as i64).collect(),
            latest: (0..SLOTS).map(|_| Slot::default()).collect(),
            plans: Cache::new(def.options.cache_capacity),
            packed: PackedCopies::new(def.options.cache_bytes),
            workspaces,
        }
    }

    /// The plan for a view of each operand.
    pub fn plan(&self, def: &Def, views: &[View<'_>]) -> Result<Arc<Plan>> {
        self.find(def, views, Fingerprint::default().record(views, &self.size_params))
    }

    fn find(&self, def: &Def, views: &[View<'_>], fingerprint: &[i64]) -> Result<Arc<Plan>> {
        if let Some(plan) = self.plans.get(fingerprint) {
            return Ok(plan);
        }
        Ok(self.plans.get_or_insert(fingerprint.into(), Arc::new(Plan::new(def, views, fingerprint)?)))
    }

    /// Runs the def on a view of each operand.
    pub fn run(&self, def: &Def, views: &mut [View<'_>]) -> Result<()> {
        let mut fingerprint = Fingerprint::default();
        let fingerprint = fingerprint.record(views, &self.size_params);
        let mut slot = self.latest[thread_number() % SLOTS].0.try_lock();
        // A call that finds its slot taken does not wait for it.
        let mut spare = None;
        let Latest { plan, packed } = match slot.as_deref_mut().unwrap_or(&mut spare) {
            Some(latest) if latest.plan.fingerprint == fingerprint => latest,
            other => other.insert(Latest { plan: self.find(def, views, fingerprint)?, packed: None }),
        };
        // SAFETY: the plan holds the code, and was checked and compiled for views with this fingerprint and for the
        // def's constants. The packed copy has the bytes that this code packs, or else is new and ours alone to fill.
        let mut launch =
            |kept: &[i64]| unsafe { plan.launch.run_bound(&self.constants, views, kept, &self.workspaces) };
        let outcome = match (&plan.compiled.packs, &packed) {
            (None, _) => launch(&[]),
            (Some(_), Some(copy)) => launch(&copy.words()),
            (Some(ticket), None) => self.packed.call(ticket, launch).map(|copy| *packed = Some(copy)),
        };
        outcome.map_err(|error| match error {
            LaunchError::Workspace(cause) => no_workspace(&plan.compiled.code, cause),
            LaunchError::Threads(cause) => no_threads(cause),
            LaunchError::Fault(fault) => plan.fault(def, fault),
        })
    }
}

/// A number that counts up over the threads that have called a kernel.
fn thread_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed);
    }
    NUMBER.with(|number| *number)
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use ndarray::Array2;

    use super::*;
    use crate::{Options, Program};

    fn runner(options: &Options) -> (Def, Runner) {
        let program = Program::parse("def copy(float(M, N) X) -> (Y) { Y(i, j) = X(i, j) }").unwrap();
        let def = Def::new(program, 0, options).unwrap();
        let runner = Runner::new(&def, Arc::default());
        (def, runner)
    }

    /// Runs at a shape, and gives the code that was used.
    fn code((def, runner): &(Def, Runner), shape: (usize, usize)) -> Weak<Compiled> {
        let (x, mut y) = (Array2::<f32>::zeros(shape), Array2::<f32>::zeros(shape));
        let mut views = [View::from(&x), View::from(&mut y)];
        runner.run(def, &mut views).unwrap();
        Arc::downgrade(&runner.plan(def, &views).unwrap().compiled)
    }

    #[test]
    fn eviction_and_dropping_free_code() {
        let runner = runner(&Options::new().cache_capacity(2));
        let codes = [1, 2, 3].map(|rows| code(&runner, (rows, 2)));
        assert_eq!(codes.each_ref().map(|code| code.upgrade().is_some()), [false, true, true]);
        drop(runner);
        assert!(codes.iter().all(|code| code.upgrade().is_none()));
    }

    /// The bytes of each packed copy that is kept after calls with 1 to 24 rows, twice over.
    fn copies_after_many_batches(options: &Options) -> Vec<usize> {
        let source = "def layer(float(B, K) X, float(N, K) W) -> (Y) { Y(b, n) +=! X(b, k) * W(n, k) }";
        let w = Array2::from_shape_fn((150, 40), |(n, k)| ((n * 7 + k * 3) % 11) as f32);
        let layer = Program::parse(source).unwrap().kernel_with("layer", options).unwrap().bind([("W", &w)]).unwrap();
        let runner = Runner::new(layer.def(), Arc::default());
        for rows in (1..=24).chain(1..=24) {
            let (x, mut y) = (w.slice(ndarray::s![..rows, ..]), Array2::<f32>::zeros((rows, 150)));
            runner.run(layer.def(), &mut [View::from(&x), View::from(&mut y)]).unwrap();
            assert_eq!(y, x.dot(&w.t()));
        }
        runner.packed.copies.values().iter().map(|copy| copy.bytes().len()).collect()
    }

    #[test]
    fn compilations_share_packed_copies_within_a_limit() {
        let all = copies_after_many_batches(&Options::new());
        assert!((1..=8).contains(&all.len()), "{all:?}");
        assert_eq!(copies_after_many_batches(&Options::new().cache_bytes(0)).len(), 1);
    }

    #[test]
    fn one_compilation_serves_every_dynamic_size() {
        let runner = runner(&Options::new().all_dynamic().cache_capacity(2));
        let first = code(&runner, (1, 1));
        for shape in [(0, 3), (3, 0), (1, 9), (9, 1), (40, 33)] {
            assert!(code(&runner, shape).ptr_eq(&first));
        }
    }
}
