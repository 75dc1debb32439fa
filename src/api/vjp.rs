//! The kernel that gives another's vector-Jacobian products.

use itertools::Itertools;

use super::error::{Result, bail};
use super::{Kernel, Options, Role};
use crate::base::{ScalarType, read_type};

impl Kernel {
    /// The kernel that takes the gradients of this one's results, and gives those of some of its parameters.
    ///
    /// Its parameters are this kernel's, of which none is `inout`. Then comes the gradient `dY` of each float result
    /// `Y`, and `dW_after` of the final value of each float `inout` parameter `W`. It returns `dX` for each name `X`, in
    /// the order given. A name that is taken gets a `_` at its end. It computes again what it needs of this kernel.
    ///
    /// ```
    /// use ndarray::{Array1, Array2, array};
    ///
    /// let source = "def layer(float(I) X, float(O, I) W) -> (Y) { Y(o) +=! W(o, i) * X(i) }";
    /// let backward = tcomp::Program::parse(source)?.kernel("layer")?.vjp(["X", "W"])?;
    /// let (x, w, dy) = (array![1.0f32, 2.0], array![[3.0f32, 4.0]], array![10.0f32]);
    /// let (dx, dw): (Array1<f32>, Array2<f32>) = backward.run((&x, &w, &dy))?;
    /// assert_eq!((dx, dw), (array![30.0, 40.0], array![[10.0, 20.0]]));
    /// # Ok::<(), tcomp::Error>(())
    /// ```
    pub fn vjp(&self, inputs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Kernel> {
        let def = self.instance([])?.def();
        let whole = def.whole_signature();
        let mut taken =
            whole.sizes().iter().chain(whole.params().iter().map(|param| &param.name)).cloned().collect_vec();
        let mut new_name = |mut name: String| {
            while taken.contains(&name) {
                name.push('_');
            }
            taken.push(name.clone());
            name
        };
        let is_real = |element| matches!(read_type(element), ScalarType::F32 | ScalarType::F64);

        let mut by: Vec<(usize, String)> = Vec::new();
        for name in inputs {
            let (name, position) = (name.as_ref(), whole.position(name.as_ref())?);
            let operand = &whole.operands[position];
            if operand.role == Role::Result || !is_real(operand.element) {
                bail!(Argument, "`{name}` is not a parameter of real floats, so it has no gradient")
            } else if by.iter().any(|(other, _)| *other == position) {
                bail!(Argument, "`{name}` is named twice")
            }
            by.push((position, new_name(format!("d{name}"))));
        }
        let returned = whole.results().iter().chain(whole.params().iter().filter(|param| param.role == Role::Inout));
        let floats = returned.enumerate().filter(|(_, operand)| operand.element.is_float());
        let of = floats.map(|(position, operand)| {
            let suffix = if operand.role == Role::Inout { "_after" } else { "" };
            (position, new_name(format!("d{}{suffix}", operand.name)))
        });
        let of = of.collect_vec();
        if by.is_empty() {
            bail!(Argument, "`vjp` needs the name of a parameter to differentiate by")
        } else if of.is_empty() {
            bail!(Argument, "`{}` gives no floats, so there is nothing to differentiate", whole.name)
        }

        let options = Options { tuning: None, types: Vec::new(), ranks: Vec::new(), ..def.options.clone() };
        let backward = Kernel::new(def.program.vjp(def.number, &of, &by)?, 0, &options)?;
        let Some(binding) = &def.binding else { return Ok(backward) };
        let values = whole.operands.iter().zip(&binding.values);
        backward.bind(values.filter_map(|(operand, value)| Some((&operand.name, value.clone()?.into_constant()))))
    }
}
