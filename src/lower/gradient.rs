//! A `grad` as a request, which is met once the whole function has been lowered.

use itertools::Itertools;

use super::{Frame, Lowered, Lowerer};
use crate::base::size::Interval;
use crate::base::{Diagnostic, Place, Symbol};
use crate::grad::Request;
use crate::sema::{self, Gradient};

impl Lowerer<'_> {
    pub(super) fn gradient(&mut self, frame: &mut Frame, gradient: &Gradient) {
        let place = gradient.place;
        let mut value = |tensor| self.value(frame, tensor, place);
        let of = gradient.of.iter().map(|&(of, weights)| (value(of), weights.map(&mut value))).collect();
        let values = gradient.by.iter().map(|&(by, _)| value(by)).collect_vec();
        let mut request = Request { of, by: Vec::new(), place };
        for (value, &(_, target)) in values.into_iter().zip(&gradient.by) {
            let result = self.func.twin(value);
            self.func.tensors[result].name.clone_from(&frame.def.tensors[target].name);
            request.by.push((value, result));
        }
        request.stand_in(&mut self.func);
        for (&(_, result), &(_, target)) in request.by.iter().zip(&gradient.by) {
            self.replace(frame, target, result, place);
        }
        self.requests.push(request);
    }

    /// Gives a parameter of a def that is called a copy of its argument. See [`sema::Def::independent`].
    pub(super) fn make_independent(&mut self, callee: &mut Frame, param: sema::TensorId, place: Place) -> Lowered<()> {
        let (tensor, argument) = (callee.sizes.tensor(&callee.def.tensors[param]), self.value(callee, param, place));
        if tensor.shape.iter().any(|extent| extent.has_steps()) {
            let message = format!("the shape of `{}` depends on a loop's variable, so it has no gradient", tensor.name);
            return Err(Diagnostic::error(place, message).help("pass a slice of a fixed length"));
        }
        let axes =
            tensor.shape.iter().zip(0..).map(|(extent, axis)| (Symbol::Axis(axis), Interval::up_to(&0.into(), extent)));
        let ranges = self.loops.iter().cloned().chain(axes).collect_vec();
        let (copy, view) = (self.func.tensors.push(tensor), callee.views[param].take());
        callee.values[param] = Some(self.map(copy, place, |builder, at| match &view {
            Some(view) => builder.load_view(argument, view, at.to_vec(), None, &ranges),
            None => builder.load(argument, at.to_vec(), None),
        }));
        Ok(())
    }
}
