//! Specialises a def on a call's sizes and strides, and compiles each specialisation once.

use std::sync::{Arc, OnceLock};

use tcomp_runtime::View;

use super::cache::Cache;
use super::error::{Error, Result};
use super::isolate::isolate;
use super::layout::Layouts;
use super::sizes::Sizes;
use super::{ErrorKind, Options, Patterns, Program, Signature};
use crate::base::{Arch, Isa, Size, Symbol, Target};
use crate::fuse;
use crate::pipeline::{self, Code, Pipeline, Specialisation};

/// Code that one thread compiles while any others that need it wait.
type Shared = Arc<OnceLock<Result<Arc<Code>>>>;

/// One def of a program, its options, and the code compiled from it.
pub struct Def {
    pub program: Program,
    /// Its position in the program.
    pub number: usize,
    pub options: Options,
    pub target: Target,
    /// Whether each size is left unknown.
    dynamic: Vec<bool>,
    compiled: Cache<Specialisation, Shared>,
}

impl Def {
    pub fn new(program: Program, number: usize, options: &Options) -> Result<Def> {
        let signature = &program.signatures()[number];
        let mut dynamic = vec![options.all_dynamic; signature.sizes.len()];
        for name in &options.dynamic {
            dynamic[signature.size_number(name)?] = true;
        }
        // Code for instructions that this CPU lacks can still be looked at.
        let isa = options.isa.unwrap_or(Isa::Portable);
        let target = Target::host(options.isa).unwrap_or(Target { arch: Arch::X86_64, isa, fma: true, vnni: false });
        let compiled = Cache::new(options.cache_capacity);
        Ok(Def { program, number, options: options.clone(), target, dynamic, compiled })
    }

    pub fn signature(&self) -> &Signature {
        &self.program.signatures()[self.number]
    }

    /// What to compile for the view of each operand, and the values of the strides that it leaves dynamic.
    /// An operand with no view is row-major, and a size with no value is dynamic.
    pub fn specialise<'v>(
        &self,
        sizes: &Sizes<'_>,
        views: impl IntoIterator<Item = Option<&'v View<'v>>>,
    ) -> (Specialisation, Vec<i64>) {
        let fix = |(number, &dynamic): (usize, &bool)| sizes.get(number).filter(|_| !dynamic);
        let fixed: Vec<Option<i64>> = self.dynamic.iter().enumerate().map(fix).collect();
        let value = |symbol| match symbol {
            Symbol::Size(number) => fixed[number as usize].map(Size::constant),
            _ => None,
        };
        let mut layouts = Layouts::new(self.dynamic.contains(&true));
        let tensors = self.signature().operands.iter().zip(views).filter(|(operand, _)| operand.is_tensor());
        let strides = tensors.map(|(operand, view)| {
            let extents: Vec<Size> = operand.shape.iter().map(|extent| extent.substitute(&value)).collect();
            layouts.strides(&extents, view)
        });
        (Specialisation { strides: strides.collect(), sizes: fixed }, layouts.values)
    }

    /// The code of a specialisation.
    pub fn code(&self, specialisation: &Specialisation) -> Result<Arc<Code>> {
        Target::host(self.options.isa).map_err(|cause| Error::new(ErrorKind::Unsupported, cause))?;
        let shared = self.compiled.get_or_insert(specialisation.clone(), Shared::default());
        shared.get_or_init(|| self.with_pipeline(specialisation, |pipeline| pipeline.jit().map(Arc::new))).clone()
    }

    /// Runs some of the compiler.
    pub fn with_pipeline<T: Send>(
        &self,
        specialisation: &Specialisation,
        work: impl FnOnce(Pipeline<'_>) -> pipeline::Result<T> + Send,
    ) -> Result<T> {
        let patterns = self.options.patterns.as_ref();
        isolate(|| {
            let pipeline = Pipeline {
                func: &*self.program.lower(self.number)?,
                specialisation,
                target: &self.target,
                fuse: self.options.fuse,
                patterns: patterns.map(Patterns::matcher),
            };
            work(pipeline).map_err(|error| match (error, patterns) {
                (pipeline::Error::Rewrite(fuse::Error::Rule(error)), Some(patterns)) => patterns.error(error),
                (pipeline::Error::Rewrite(fuse::Error::Function(error)), _) => {
                    self.program.error(ErrorKind::Program, &error.into())
                }
                (error, _) => Error::new(ErrorKind::Internal, error),
            })
        })
    }
}
