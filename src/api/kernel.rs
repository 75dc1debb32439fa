//! A def that is ready to be called.

use std::fmt;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use tcomp_runtime::{Arguments, View, Views, Workspaces};

use super::code::Def;
use super::error::{Result, bail, choices};
use super::plan::{Footprint, Runner};
use super::sizes::Sizes;
use super::{Operand, Options, Program, Results, Signature, interpret, results};
use crate::base::Isa;
use crate::sema::Instance;

/// A def that is ready to be called, from any number of threads at once.
///
/// The first call with some shapes and strides compiles code for them, and later ones reuse it. Clones share that
/// code, and dropping the last one frees it.
///
/// ```
/// use ndarray::{Array2, array};
///
/// let source = "def matmul(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }";
/// let matmul = tcomp::Program::parse(source)?.kernel("matmul")?;
/// let a = array![[1.0f32, 2.0], [3.0, 4.0]];
///
/// let mut c: Array2<f32> = matmul.run((&a, a.t()))?;
/// assert_eq!(c, a.dot(&a.t()));
///
/// matmul.run_into((&a, &a), &mut c)?;
/// assert_eq!(c, a.dot(&a));
/// # Ok::<(), tcomp::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

/// What the clones of a kernel have in common.
struct Shared {
    def: Def,
    runner: Runner,
    instances: Instances,
}

/// The instances that have been called for. They are few, and a list that only grows can be read with no lock.
#[derive(Default)]
pub struct Instances(OnceLock<Box<(Instance, Result<Kernel>, Instances)>>);

impl Instances {
    /// The kernel of an instance, which is made if it is new.
    pub fn get(&self, instance: &Instance, make: impl Fn() -> Result<Kernel>) -> Result<&Kernel> {
        let mut rest = self;
        loop {
            let (other, kernel, next) = &**match rest.0.get() {
                Some(known) => known,
                None => match make() {
                    Err(error) if error.may_pass() => return Err(error),
                    made => rest.0.get_or_init(|| Box::new((instance.clone(), made, Instances::default()))),
                },
            };
            if other == instance {
                return kernel.as_ref().map_err(Clone::clone);
            }
            rest = next;
        }
    }
}

impl Program {
    /// The def with this name, with the default options. Nothing is compiled until it is called.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.kernel_with(name, &Options::new())
    }

    /// The def with this name. Each `Kernel` made here has a cache of its own, which its clones share.
    /// That of a generic def compiles it for the types and ranks of each call, unless the options give them.
    pub fn kernel_with(&self, name: &str, options: &Options) -> Result<Kernel> {
        let names = || self.signatures().iter().map(Signature::name);
        let Some(def) = names().position(|other| other == name) else {
            bail!(Argument, "{} has no def `{name}`; {}", self.file(), choices(names()))
        };
        let unused =
            options.types.iter().map(|(name, _)| name).chain(options.ranks.iter().map(|(name, _)| name)).next();
        if let Some(unused) = unused.filter(|_| !self.signatures()[def].is_generic()) {
            bail!(Argument, "`{name}` is not generic, so it has no `{unused}`")
        }
        let kernel = Kernel::new(self.clone(), def, options)?;
        Ok(kernel.instance_if_known([])?.unwrap_or(&kernel).clone())
    }
}

impl Kernel {
    pub(super) fn new(program: Program, number: usize, options: &Options) -> Result<Kernel> {
        Def::new(program, number, options).map(Kernel::from_def)
    }

    pub(super) fn from_def(def: Def) -> Kernel {
        Kernel::with_workspaces(def, Arc::default())
    }

    /// A kernel that borrows its large workspaces from a store that others may share.
    pub(super) fn with_workspaces(def: Def, workspaces: Arc<Workspaces>) -> Kernel {
        let runner = Runner::new(&def, workspaces);
        Kernel(Arc::new(Shared { def, runner, instances: Instances::default() }))
    }

    pub(crate) fn def(&self) -> &Def {
        &self.0.def
    }

    pub(super) fn instances(&self) -> &Instances {
        &self.0.instances
    }

    /// The parameters and results.
    pub fn signature(&self) -> &Signature {
        self.def().signature()
    }

    /// The vector instructions that the code uses.
    pub fn isa(&self) -> Isa {
        self.def().target.isa
    }

    /// Runs the def on one argument for each parameter, and returns its results in new arrays. They are row-major
    /// unless [`Options::follow_layout`] is set.
    ///
    /// ```
    /// use ndarray::{Array1, array};
    ///
    /// let source = "def step(float rate, float(N) G, inout float(N) W) -> (norm, Squares) {
    ///     W(i) = W(i) - rate * G(i)
    ///     Squares(i) = G(i) * G(i)
    ///     norm +=! Squares(i)
    /// }";
    /// let step = tcomp::Program::parse(source)?.kernel("step")?;
    /// let mut weights = array![1.0f32, 1.0];
    /// let (norm, squares): (f32, Array1<f32>) = step.run((0.5f32, &array![2.0f32, 4.0], &mut weights))?;
    /// assert_eq!((norm, squares, weights), (20.0, array![4.0, 16.0], array![0.0, -1.0]));
    /// # Ok::<(), tcomp::Error>(())
    /// ```
    pub fn run<R: Results>(&self, mut arguments: impl Arguments) -> Result<R> {
        let options = &self.def().options;
        let mut room: R::Room;
        {
            let mut views = Views::new();
            self.push_arguments(&mut arguments, &mut views)?;
            room = results::allocate::<R>(self.instance_for(&views)?.signature(), &views, options, options.interpret)?;
            R::push_views(&mut room, &mut views);
            self.run_views(&mut views)?;
        }
        // SAFETY: a compiled kernel that succeeds has written every element, and the interpreter's room was zeroed.
        Ok(unsafe { R::written(room) })
    }

    /// Runs the def, and writes its results into arrays of the right shapes and of any strides. What those held is
    /// never read. Once it is warm, this neither compiles nor allocates.
    ///
    /// After an error at run time, the results and `inout` arguments hold unspecified values.
    pub fn run_into(&self, mut arguments: impl Arguments, mut results: impl Arguments) -> Result<()> {
        let mut views = Views::new();
        self.push_operands(&mut arguments, &mut results, &mut views)?;
        self.run_views(&mut views)
    }

    /// Checks and compiles as [`Kernel::run_into`] would, and runs nothing.
    pub fn prepare(&self, mut arguments: impl Arguments, mut results: impl Arguments) -> Result<Footprint> {
        let mut views = Views::new();
        self.push_operands(&mut arguments, &mut results, &mut views)?;
        let Shared { def, runner, .. } = &*self.instance_for(&views)?.0;
        if def.options.interpret {
            Sizes::of(def.signature(), &views)?;
            return Ok(Footprint { threads: 1, workspace_bytes: 0, stack_bytes: 0 });
        }
        runner.plan(def, &views)?.footprint()
    }

    /// The shapes that the results have for these arguments.
    pub fn result_shapes(&self, mut arguments: impl Arguments) -> Result<Vec<Vec<usize>>> {
        let mut views = Views::new();
        self.push_arguments(&mut arguments, &mut views)?;
        let signature = self.instance_for(&views)?.signature();
        let sizes = Sizes::of(signature, &views)?;
        signature.results().iter().map(|result| Ok(sizes.shape(result)?.into_vec())).collect()
    }

    /// Zeroed room for the results that these arguments give, to pass to [`Kernel::run_into`].
    pub fn allocate_results<R: Results>(&self, mut arguments: impl Arguments) -> Result<R> {
        let mut views = Views::new();
        self.push_arguments(&mut arguments, &mut views)?;
        results::zeroed(self.instance_for(&views)?.signature(), &views, &self.def().options)
    }

    /// Runs the def on a view of each operand.
    pub(super) fn run_views(&self, views: &mut [View<'_>]) -> Result<()> {
        let Shared { def, runner, .. } = &*self.instance_for(views)?.0;
        if def.options.interpret { interpret::run(def, views) } else { runner.run(def, views) }
    }

    pub(super) fn push_arguments<'a>(&self, arguments: &'a mut impl Arguments, views: &mut Views<'a>) -> Result<()> {
        arguments.push_views(views);
        self.check_count("parameter", self.signature().params(), views.len())
    }

    fn push_operands<'a>(
        &self,
        arguments: &'a mut impl Arguments,
        results: &'a mut impl Arguments,
        views: &mut Views<'a>,
    ) -> Result<()> {
        self.push_arguments(arguments, views)?;
        let arguments = views.len();
        results.push_views(views);
        self.check_count("result", self.signature().results(), views.len() - arguments)
    }

    fn check_count(&self, what: &str, wanted: &[Operand], given: usize) -> Result<()> {
        if given != wanted.len() {
            let (def, names) = (self.signature().name(), wanted.iter().map(Operand::name).join(", "));
            let (count, plural) = (wanted.len(), if wanted.len() == 1 { "" } else { "s" });
            bail!(Argument, "`{def}` has {count} {what}{plural} ({names}), but the call has {given}")
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.signature())
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use ndarray::Array2;

    use super::*;

    /// 128-bit code spells the dots out, so their schedule is checked on a CPU that lacks the instruction too.
    #[test]
    fn dots_of_four_bytes_are_exact() {
        let reads = ["A", "int8(A", "B", "int8(B"].map(|start| (start, if start.len() > 1 { ")" } else { "" }));
        let shapes = [[37, 67, 41], [64, 8, 130], [200, 1030, 33], [40, 0, 40]];
        for ((a, end_a), (b, end_b), [m, k, n]) in iproduct!(&reads[..2], &reads[2..], shapes) {
            let term = format!("{a}(m, k){end_a} * {b}(k, n){end_b}");
            let source = format!("def f(uint8(M, K) A, uint8(K, N) B) -> (C) {{ C(m, n) +=! {term} }}");
            let program = Program::parse(&source).unwrap();
            let mut def = Def::new(program.clone(), 0, &Options::new().isa(Isa::Portable)).unwrap();
            def.target.vnni = true;
            let kernel = Kernel::from_def(def);

            let mut random = fastrand::Rng::with_seed(1);
            let [a, b] = [(m, k), (k, n)].map(|shape| Array2::from_shape_simple_fn(shape, || random.u8(..)));
            let found: Array2<i32> = kernel.run((&a, &b)).unwrap();
            assert_eq!(found, program.kernel("f").unwrap().run::<Array2<i32>>((&a, &b)).unwrap(), "{term}");
            let call = kernel.call().arg("A", &a).unwrap().arg("B", &b).unwrap();
            assert!(k == 0 || call.explain().unwrap().contains("four terms at a time"), "{term}");
        }
    }

    #[test]
    fn a_lack_of_memory_is_not_remembered() {
        let (instances, instance) = (Instances::default(), Instance::default());
        assert!(instances.get(&instance, || bail!(Memory, "not now")).is_err());
        assert!(instances.get(&instance, || Program::parse("def f(float x) -> (y) { y = x }")?.kernel("f")).is_ok());
    }
}
