//! Specialises a def on a call's sizes and strides, and compiles each specialisation once.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tcomp_runtime::View;

use super::binding::Binding;
use super::cache::Cache;
use super::constant::Held;
use super::error::{Error, Result};
use super::isolate::isolate;
use super::layout::Layouts;
use super::packed::Ticket;
use super::sizes::Sizes;
use super::{ErrorKind, Options, Patterns, Program, Signature};
use crate::base::{Arch, Isa, Size, Symbol, Target};
use crate::fuse;
use crate::pipeline::{self, Code, Pipeline, Specialisation};
use crate::schedule::Hints;

/// Machine code, and the way to its packed constants if it has any.
pub struct Compiled {
    pub code: Code,
    pub packs: Option<Ticket>,
}

/// Code that one thread compiles while any others that need it wait.
type Shared = Arc<OnceLock<Result<Arc<Compiled>>>>;

/// One def of a program, its options, and the code compiled from it.
pub struct Def {
    pub program: Program,
    /// Its position in the program.
    pub number: usize,
    pub options: Options,
    pub target: Target,
    pub binding: Option<Arc<Binding>>,
    /// Whether each size is left unknown.
    dynamic: Vec<bool>,
    compiled: Cache<Specialisation, Shared>,
}

impl Def {
    pub fn new(program: Program, number: usize, options: &Options) -> Result<Def> {
        let signature = &program.signatures()[number];
        let mut dynamic = vec![options.all_dynamic; signature.sizes.len()];
        for name in options.dynamic.iter().filter(|_| !signature.is_generic()) {
            dynamic[signature.size_number(name)?] = true;
        }
        // Code for instructions that this CPU lacks can still be looked at.
        let isa = options.isa.unwrap_or(Isa::Portable);
        let mut target = Target::host(options.isa).unwrap_or(Target::new(Arch::X86_64, isa));
        target.machine = options.machine.unwrap_or(target.machine);
        let compiled = Cache::new(options.cache_capacity);
        let def = Def { program, number, options: options.clone(), target, binding: None, dynamic, compiled };
        options.tuning.iter().try_for_each(|tuning| tuning.check(&def))?;
        Ok(def)
    }

    /// This def, which has compiled nothing yet, with some inputs bound.
    pub fn bound(mut self, binding: Option<Arc<Binding>>) -> Def {
        let fixed = binding.iter().flat_map(|binding| &binding.signature.bound_sizes);
        self.dynamic.iter_mut().zip(fixed).for_each(|(dynamic, value)| *dynamic &= value.is_none());
        Def { binding, ..self }
    }

    /// The operands that a call supplies.
    pub fn signature(&self) -> &Signature {
        self.binding.as_ref().map_or(self.whole_signature(), |binding| &binding.signature)
    }

    /// The tensors that the code takes before those.
    pub fn constants(&self) -> &[Held] {
        self.binding.as_ref().map_or(&[], |binding| &binding.constants)
    }

    /// The signature in the source, whatever is bound.
    pub fn whole_signature(&self) -> &Signature {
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
        let constants = self.constants().iter().map(|tensor| {
            let extents: Vec<Size> = tensor.shape().iter().map(|&extent| Size::constant(extent as i64)).collect();
            Layouts::new(false).strides(&extents, Some(&tensor.view()))
        });
        let strides = tensors.map(|(operand, view)| {
            let extents: Vec<Size> = operand.shape.iter().map(|extent| extent.substitute(&value)).collect();
            layouts.strides(&extents, view)
        });
        (Specialisation { strides: constants.chain(strides).collect(), sizes: fixed }, layouts.values)
    }

    /// Checks that this CPU has the instructions asked for.
    pub fn can_run(&self) -> Result<()> {
        Target::host(self.options.isa).map(drop).map_err(|cause| Error::new(ErrorKind::Unsupported, cause))
    }

    /// The code of a specialisation.
    pub fn code(&self, specialisation: &Specialisation) -> Result<Arc<Compiled>> {
        self.can_run()?;
        let shared = self.compiled.get_or_insert(specialisation.clone(), Shared::default());
        let compiled = shared.get_or_init(|| self.compile(specialisation).map(Arc::new)).clone();
        if compiled.as_ref().is_err_and(Error::may_pass) {
            self.compiled.remove(specialisation);
        }
        compiled
    }

    fn compile(&self, specialisation: &Specialisation) -> Result<Compiled> {
        let code = self.with_pipeline(specialisation, |pipeline| pipeline.jit())?;
        let bytes = usize::try_from(code.interface.kept_bytes).unwrap_or(usize::MAX);
        Ok(Compiled { code, packs: (bytes > 0).then(|| Ticket::new(bytes)) })
    }

    /// Runs some of the compiler.
    pub fn with_pipeline<T: Send>(
        &self,
        specialisation: &Specialisation,
        work: impl FnOnce(Pipeline<'_>) -> pipeline::Result<T> + Send,
    ) -> Result<T> {
        let patterns = self.options.patterns.as_ref();
        isolate(|| {
            let func = match &self.binding {
                Some(binding) => Cow::Borrowed(&binding.func),
                None => self.program.lower(self.number, &specialisation.sizes)?,
            };
            let advice = self.options.tuning.as_ref().map(|tuning| tuning.advice(self, specialisation));
            let pipeline = Pipeline {
                func: &func,
                hints: &Hints {
                    constant: (0..self.constants().len()).collect(),
                    advice: advice.unwrap_or_default(),
                    most_workers: Some(self.options.threads.map_or_else(tcomp_runtime::processors, usize::from)),
                    short: None,
                },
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
                (error @ pipeline::Error::NotExecutable(_), _) => Error::new(ErrorKind::Unsupported, error),
                (error, _) => Error::new(ErrorKind::Internal, error),
            })
        })
    }
}
