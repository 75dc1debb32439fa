//! The def that gives another's vector-Jacobian products.
//!
//! ```text
//! def f_vjp(float(N) X, float(M) dY) -> (dX) { Y = f(X)    dX = the gradient of the sum of Y(m) * dY(m), by X }
//! ```

use itertools::Itertools;

use super::{Assignment, Call, Def, DefId, Gradient, Param, Program, Statement, Tensor, TensorId};
use crate::base::Symbol;

impl Program {
    /// Adds a def that takes the arguments of another and then some weights, and gives some gradients.
    ///
    /// There are weights for each position in `of`, which counts the results and then the `inout` parameters, and a
    /// gradient for each parameter in `by`. Both come with their names.
    pub fn add_vjp(&mut self, callee: DefId, of: &[(usize, String)], by: &[(usize, String)]) -> DefId {
        let inner = &self.defs[callee];
        let (place, sizes, tensors) = (inner.place, inner.sizes.clone(), inner.tensors.clone());
        let mut def = Def { name: format!("{}_vjp", inner.name), place, sizes, tensors, ..Def::default() };
        def.depth = inner.depth + 1;
        def.takes_gradients = true;
        let (mut arguments, mut returned) = (Vec::new(), inner.results.clone());
        for &param in &inner.params {
            def.params.push(if let Param::Inout(tensor) = param { Param::Input(tensor) } else { param });
            match param {
                Param::Size(_) => {}
                Param::Input(tensor) => arguments.push(tensor),
                Param::Inout(tensor) => {
                    let Tensor { element, shape, .. } = &inner.tensors[tensor];
                    let copy = def.tensors.push(inner.tensors[tensor].clone());
                    let read = Assignment::of_each(copy, shape, place, |body, at| {
                        body.read(tensor, *element, at, place.into())
                    });
                    def.body.push(Statement::Assign(read));
                    arguments.push(copy);
                    returned.push(copy);
                }
            }
        }
        let sizes = (0..def.sizes.len() as u32).map(|number| Symbol::Size(number).into()).collect();
        def.body.push(Statement::Call(Call { callee, sizes, arguments, targets: inner.results.clone(), place }));

        let mut named = |like: TensorId, name: &String| {
            def.tensors.push(Tensor { name: name.clone(), ..def.tensors[like].clone() })
        };
        let of = of.iter().map(|(at, name)| (returned[*at], Some(named(returned[*at], name)))).collect_vec();
        let by = by.iter().filter_map(|(at, name)| match inner.params[*at] {
            Param::Input(tensor) | Param::Inout(tensor) => Some((tensor, named(tensor, name))),
            Param::Size(_) => None,
        });
        let by = by.collect_vec();
        def.params.extend(of.iter().filter_map(|&(_, weights)| weights).map(Param::Input));
        def.results = by.iter().map(|&(_, result)| result).collect();
        def.independent = by.iter().map(|&(input, _)| input).collect();
        def.body.push(Statement::Gradient(Gradient { of, by, place }));
        self.defs.push(def)
    }
}
