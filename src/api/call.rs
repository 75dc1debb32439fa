//! Calls whose arguments go by name.

use indexmap::IndexMap;
use tcomp_runtime::{Tensor, View, Views};

use super::Kernel;
use super::cuts::{self, Cut};
use super::error::{Result, bail};
use super::report::{self, Stage};
use super::results::zeros;
use super::signature::{Operand, Role};
use super::sizes::Sizes;
use crate::base::ScalarType;
use crate::pipeline::Specialisation;

/// A call whose arguments go by name, and whose types need not be known until run time.
///
/// Before all of them are given it can already tell shapes, and show how the def compiles.
///
/// ```
/// use ndarray::array;
///
/// let source = "def repeat(float(N) X, size R) -> (Y) { Y(r, i) = X(i) where r in 0:R }";
/// let repeat = tcomp::Program::parse(source)?.kernel("repeat")?;
/// let x = array![1.0f32, 2.0];
///
/// let call = repeat.call().arg("X", &x)?.size("R", 3)?;
/// assert_eq!(call.shape("Y")?, [3, 2]);
/// let results = call.run()?;
/// assert_eq!(results["Y"].as_array::<f32>().unwrap().sum(), 9.0);
/// # Ok::<(), tcomp::Error>(())
/// ```
#[must_use]
pub struct Call<'a> {
    kernel: &'a Kernel,
    /// One for each operand.
    views: Vec<Option<View<'a>>>,
    sizes: Sizes<'a>,
    /// The sizes that are given while the kernel is generic.
    early_sizes: Vec<(String, i64)>,
}

impl Kernel {
    /// Starts a call whose arguments go by name.
    pub fn call(&self) -> Call<'_> {
        let signature = self.signature();
        Call {
            kernel: self,
            views: signature.operands.iter().map(|_| None).collect(),
            sizes: Sizes::new(signature),
            early_sizes: Vec::new(),
        }
    }
}

impl<'a> Call<'a> {
    /// Gives a parameter its argument, or a result the array to go in: `&array`, `&2.5f32`, `&mut array`, `&tensor`.
    pub fn arg(mut self, name: &str, value: impl Into<View<'a>>) -> Result<Call<'a>> {
        let (signature, view) = (self.kernel.signature(), value.into());
        let position = signature.position(name)?;
        if self.views[position].is_some() {
            bail!(Argument, "`{name}` is given twice")
        }
        if !signature.is_generic() {
            self.sizes.learn(&signature.operands[position], &view)?;
        }
        self.views[position] = Some(view);
        if signature.is_generic() { self.with_instance() } else { Ok(self) }
    }

    /// The type and rank of each argument that is given, with its position.
    fn given(&self) -> impl Iterator<Item = (usize, ScalarType, usize)> {
        let views = self.views.iter().enumerate().filter_map(|(position, view)| Some((position, view.as_ref()?)));
        views.map(|(position, view)| (position, view.element(), view.shape().len()))
    }

    /// The same call of the instance of a generic def, as soon as the arguments decide which that is.
    fn with_instance(self) -> Result<Call<'a>> {
        let Ok(kernel) = self.kernel.instance_if_known(self.given())? else { return Ok(self) };
        let call = self.early_sizes.iter().try_fold(kernel.call(), |call, (name, value)| call.size(name, *value))?;
        let mut given = kernel.signature().operands.iter().zip(self.views).filter_map(|(one, view)| Some((one, view?)));
        given.try_fold(call, |call, (operand, view)| call.arg(operand.name(), view))
    }

    /// Gives a size its value: a `size` parameter, or the extent of a tensor that is not given yet.
    pub fn size(mut self, name: &str, value: i64) -> Result<Call<'a>> {
        match self.kernel.signature() {
            signature if signature.is_generic() => self.early_sizes.push((name.into(), value)),
            signature => self.sizes.give(signature.size_number(name)?, value.into())?,
        }
        Ok(self)
    }

    /// The value of a size, if anything has given it.
    pub fn size_of(&self, name: &str) -> Option<i64> {
        self.sizes.get(self.kernel.signature().size_number(name).ok()?)
    }

    /// The shape that a parameter or result must have.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        let signature = self.kernel.instance(self.given())?.signature();
        Ok(self.sizes.shape(&signature.operands[signature.position(name)?])?.into_vec())
    }

    /// Runs the def. Returns, by name and in order, each result that was not given an array.
    pub fn run(mut self) -> Result<IndexMap<String, Tensor>> {
        let operands = &self.kernel.signature().operands;
        self.check()?;
        let missing = operands.iter().zip(&self.views).filter(|(_, view)| view.is_none());
        let stand_ins = missing.map(|(operand, _)| Ok((operand, self.stand_in(operand)?)));
        let mut stand_ins: Vec<(&Operand, Tensor)> = stand_ins.collect::<Result<_>>()?;
        {
            let mut others = stand_ins.iter_mut().map(|(_, tensor)| tensor.view_mut());
            let views =
                self.views.iter_mut().filter_map(|view| view.as_mut().map(View::reborrow).or_else(|| others.next()));
            self.kernel.run_views(&mut views.collect::<Views<'_>>())?;
        }
        let results = stand_ins.into_iter().filter(|(operand, _)| operand.role == Role::Result);
        Ok(results.map(|(operand, tensor)| (operand.name.clone(), tensor)).collect())
    }

    /// Describes how the def compiles: ranges, fusion, loop nests, workspace, the checks that remain, and the cuts.
    /// A tensor that is not given counts as row-major, and a size that nothing gives as dynamic.
    pub fn explain(&self) -> Result<String> {
        let compilation = report::explain(self.kernel.def(), &self.specialisation()?)?;
        Ok(format!("{compilation}\n{}", cuts::explain(self.kernel.def(), &self.sizes)?))
    }

    /// For each of the signature's [sizes](crate::Signature::sizes), whether this call can be made as several smaller
    /// ones, on blocks of that size. Any of the sizes that can may be cut at once.
    pub fn cuts(&self) -> Result<Vec<Cut>> {
        self.check()?;
        cuts::cuts(self.kernel.def(), &self.sizes)
    }

    /// The text of one stage of the compilation that [`Call::explain`] describes.
    pub fn emit(&self, stage: Stage) -> Result<String> {
        report::emit(self.kernel.def(), &self.specialisation()?, stage)
    }

    /// Why the kernel's [`Tuning`](crate::Tuning) does not apply to this call, if it has one that does not.
    pub fn tuning_mismatch(&self) -> Result<Option<String>> {
        let def = self.kernel.def();
        let Some(tuning) = &def.options.tuning else { return Ok(None) };
        Ok(tuning.mismatch(def, &self.specialisation()?))
    }

    fn specialisation(&self) -> Result<Specialisation> {
        self.check()?;
        Ok(self.kernel.def().specialise(&self.sizes, self.views.iter().map(Option::as_ref)).0)
    }

    fn check(&self) -> Result<()> {
        self.kernel.instance(self.given())?;
        let mut given = self.kernel.signature().operands.iter().zip(&self.views);
        given.try_for_each(|(operand, view)| view.as_ref().map_or(Ok(()), |view| self.sizes.check(operand, view)))
    }

    /// A tensor for an operand that has no view: room for a result, or the value of a size.
    fn stand_in(&self, operand: &Operand) -> Result<Tensor> {
        match operand.role {
            Role::Result => zeros(operand, &self.sizes.shape(operand)?),
            Role::Size(number) if let Some(value) = self.sizes.get(number) => {
                let mut tensor = zeros(operand, &[])?;
                tensor.as_array_mut().iter_mut().for_each(|scalar| scalar.fill(value));
                Ok(tensor)
            }
            _ => bail!(Argument, "no argument is given for `{}`", self.kernel.signature().declaration(operand)),
        }
    }
}
