//! What every choice may look at.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Slice;
use crate::base::Target;
use crate::schedule::buffers::Buffers;
use crate::schedule::chunks::Chunks;
use crate::schedule::cost::Profile;
use crate::schedule::job::skip::Skip;
use crate::schedule::job::{Job, Tensors};
use crate::schedule::plan::View;
use crate::schedule::{Advice, Hints, Prices, fitted};
use crate::tc::bounds::Limits;
use crate::tc::{Func, Guess, Op, Stage, TensorId};

static NO_ADVICE: Advice =
    Advice { together: None, vector: None, registers: None, pack: None, tiles: BTreeMap::new(), block: None };

/// A function, the machine, and what is known at one place in the function. An inner place gets a changed copy.
#[derive(Clone)]
pub struct Context<'a> {
    /// The function.
    pub func: &'a Func,
    /// Its buffers.
    pub buffers: &'a Buffers<'a>,
    /// Its stages that run in chunks.
    pub chunks: &'a Chunks,
    /// How many times each tensor is read, or seen by a loop or by the caller.
    pub readers: Rc<FxHashMap<TensorId, usize>>,
    /// What it runs on.
    pub target: &'a Target,
    /// What built-ins cost there.
    pub prices: Prices,
    /// What the caller knows.
    pub hints: &'a Hints,
    /// The advice for this stage or group.
    pub advice: &'a Advice,
    /// The likely values of sizes here.
    pub guess: Rc<Guess>,
    /// Their possible values.
    pub limits: Rc<Limits>,
    /// Set inside a loop that runs whole on each thread.
    pub slice: Option<Rc<Slice>>,
    /// The guard that each stage of this step of a loop may stop at, by its first output.
    pub skips: Rc<FxHashMap<TensorId, Skip>>,
    /// Which of an operation's two schedules this is in.
    pub role: Role,
    /// The bytes of all constant inputs.
    pub constant_bytes: f64,
}

/// What a schedule of an operation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// There is only one schedule.
    Only,
    /// The usual one of two.
    Usual,
    /// The second of two.
    Second,
}

impl<'a> Context<'a> {
    /// At the start of a function.
    pub fn new(
        func: &'a Func,
        buffers: &'a Buffers,
        chunks: &'a Chunks,
        guess: Guess,
        target: &'a Target,
        hints: &'a Hints,
        prices: Prices,
    ) -> Context<'a> {
        let inputs = func.params.iter().filter_map(|param| Some(buffers.view(func, param.tensor()?)));
        let constant_bytes = inputs.filter(|view| view.constant).map(|view| view.likely_bytes(&guess)).sum();
        Context {
            func,
            buffers,
            chunks,
            readers: Rc::new(count_readers(func)),
            target,
            prices,
            hints,
            advice: &NO_ADVICE,
            guess: Rc::new(guess),
            limits: Rc::new(Limits::new(func)),
            slice: None,
            skips: Rc::default(),
            role: Role::Only,
            constant_bytes,
        }
    }

    /// With the advice for the stage or group that has some number. Advice is not for a second schedule.
    pub fn advised(&self, number: usize) -> Context<'a> {
        let advice = self.hints.advice.get(&number).filter(|_| self.role != Role::Second);
        Context { advice: advice.unwrap_or(&NO_ADVICE), ..self.clone() }
    }

    /// With other likely values.
    pub fn with_guess(&self, guess: Guess) -> Context<'a> {
        Context { guess: Rc::new(guess), ..self.clone() }
    }

    /// The most workers to plan for.
    pub fn most_workers(&self) -> f64 {
        self.hints.most_workers.map_or(f64::MAX, |workers| workers as f64)
    }

    /// Whether threads may share the tiles here.
    pub fn is_threaded(&self) -> bool {
        self.slice.is_none()
    }

    /// The guard that a stage may stop at in this step of a loop.
    pub fn skip_of(&self, stage: &Stage) -> Option<&Skip> {
        self.skips.get(&stage.outputs.first()?.tensor)
    }

    /// Analyses a job for its costs.
    pub fn profile<'p>(&'p self, job: &'p Job, tensors: &'p Tensors) -> Profile<'p> {
        Profile::new(job, tensors, &self.guess, self.target, self.prices)
    }

    /// Whether an input comes from memory in every call: it is too large for the caches, or the constants together are.
    pub fn is_streamed(&self, view: &View) -> bool {
        let bytes = if view.constant { self.constant_bytes } else { view.likely_bytes(&self.guess) };
        !view.slack && bytes > self.target.machine.cached_bytes
    }

    /// Whether a packed copy of an input may be kept between calls. A second copy of many weights would double the
    /// memory of a model, and narrow ones were chosen to save that.
    pub fn may_keep(&self, view: &View) -> bool {
        let is_narrow = view.element.bytes() < 4 || !view.element.is_float();
        view.constant && self.constant_bytes <= if is_narrow { fitted::MOST_KEPT_NARROW } else { fitted::MOST_KEPT }
    }

    /// The likely number of a tensor's elements.
    pub fn elements(&self, tensor: TensorId) -> f64 {
        self.guess.elements(&self.func.tensors[tensor].shape)
    }
}

fn count_readers(func: &Func) -> FxHashMap<TensorId, usize> {
    let mut readers = FxHashMap::default();
    let mut count = |tensor| *readers.entry(tensor).or_default() += 1;
    for op in &func.body {
        op.walk(&mut |op| match op {
            Op::Stage(stage) => stage.inputs().for_each(&mut count),
            Op::For(sequence) => sequence.carried.iter().flat_map(|one| [one.init, one.after]).for_each(&mut count),
            Op::Sort(sort) => count(sort.input),
            Op::Group(_) | Op::Assert(_) => {}
        });
    }
    func.returned().for_each(count);
    readers
}
