//! The order of the compiler's passes. Each method of [`Pipeline`] goes one stage further than the one above it.

use tcomp_runtime::abi::Entry;

use crate::base::{Size, Symbol, Target};
use crate::schedule::{self, Schedule};
use crate::{loops, tc};

/// Why compilation stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No machine code could be made.
    #[error("{0}")]
    Codegen(String),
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

/// One compilation.
pub struct Pipeline<'a> {
    /// The def, with its sizes symbolic.
    pub func: tc::Func,
    /// Its sizes and strides.
    pub specialisation: &'a Specialisation,
    /// The machine.
    pub target: &'a Target,
    /// Whether to fuse.
    pub fuse: bool,
}

impl Pipeline<'_> {
    /// Loop orders, tiles, threads and buffers.
    pub fn schedule(mut self) -> Result<Schedule> {
        self.func.specialise(&self.specialisation.sizes);
        tc::bounds::prove(&mut self.func);
        Ok(schedule::schedule(&self.func, &self.specialisation.strides, self.target))
    }

    /// The loop IR, and what its caller must know.
    pub fn loops(self) -> Result<(loops::Module, Interface)> {
        let target = self.target;
        let schedule = self.schedule()?;
        let (module, sites) = loops::build(&schedule, target);
        Ok((module, Interface::new(schedule, sites)))
    }

    /// Machine code in this process.
    pub fn jit(self) -> Result<Code> {
        Err(Error::Codegen("code generation is not available".into()))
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
    /// Whether any loop may run on several threads.
    pub is_parallel: bool,
    /// The errors that it may end with.
    pub sites: Vec<tc::Site>,
}

impl Interface {
    fn new(schedule: Schedule, sites: Vec<tc::Site>) -> Interface {
        let is_parallel = schedule.is_parallel();
        let Schedule { symbols, shared_bytes, worker_bytes, .. } = schedule;
        Interface { symbols, shared_bytes, worker_bytes, is_parallel, sites }
    }
}

/// A kernel that can be called. Dropping it frees its code.
#[derive(Debug)]
pub struct Code {
    machine: Entry,
    /// How to call it.
    pub interface: Interface,
}

impl Code {
    /// The entry point, which is valid for as long as `self` is.
    pub fn entry(&self) -> Entry {
        self.machine
    }
}
