//! From a checked def to the `tc` dialect: calls are inlined, and each write makes a new tensor value.
//!
//! ```text
//! Y(i)  = B(i)              y0 = comprehension [i]    { B[i] }
//! Y(i) += A(i, k) * V(k)    y1 = comprehension [i; k] { y0[i] + sum(A[i, k] * V[k]) } into y0
//! ```
//! Sizes stay symbolic. Subscripts are left for the bounds pass to check.

mod aside;
mod batch;
mod bits;
mod demand;
mod expr;
mod extract_calls;
mod gradient;
mod products;
mod sort;
mod stage;
#[cfg(test)]
mod tests;
mod triangle;
mod unroll;
mod views;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;

use self::extract_calls::{Unroll, extract_calls};
use crate::base::size::Interval;
use crate::base::{Combiner, Diagnostic, Place, Size, Symbol, with_stack};
use crate::grad::{self, Request};
use crate::sema::{self, Def, DefId, Program, Statement};
use crate::tc::{Assert, Carried, FaultKind, For, Func, Op, Param, Site, Tensor, TensorId};

/// How many scalar operations and calls inlining may produce.
const MAX_WORK: usize = 1 << 24;

type Lowered<T> = Result<T, Diagnostic>;

/// Lowers one def, with its calls inlined and its sizes symbolic. Sizes and parameters keep their order.
pub fn lower(program: &Program, def: DefId) -> Result<Func, Diagnostic> {
    lower_for(program, def, &[])
}

/// Likewise, but gradients are built for the sizes that have a value, which are then fixed.
pub fn lower_for(program: &Program, def: DefId, sizes: &[Option<i64>]) -> Result<Func, Diagnostic> {
    match attempt(program, def, sizes, Unroll::Short)? {
        // A call that would fail can fail only where it runs, which the masks of a call on whole tensors see to.
        (Err(_), true) => attempt(program, def, sizes, Unroll::Fewest)?.0,
        (lowered, _) => lowered,
    }
}

/// Lowers a def, and tells whether some call could not be unrolled.
fn attempt(program: &Program, def: DefId, sizes: &[Option<i64>], unroll: Unroll) -> Lowered<(Lowered<Func>, bool)> {
    let program = &*with_stack(program.defs[def].depth, || extract_calls(program, def, unroll))?;
    let def = &program.defs[def];
    let mut lowerer = Lowerer {
        program,
        func: Func { name: def.name.clone(), sizes: def.sizes.clone(), ..Func::default() },
        loops: Vec::new(),
        work: 0,
        requests: Vec::new(),
        unbounded: Vec::new(),
        could_not_unroll: false,
    };
    with_stack(def.depth, || (lowerer.entry(def, sizes), lowerer.could_not_unroll))
}

struct Lowerer<'p> {
    program: &'p Program,
    /// Its `body` is the block that is being built.
    func: Func,
    /// The loops around that block.
    loops: Vec<(Symbol, Interval)>,
    /// What inlining has produced so far. See [`MAX_WORK`].
    work: usize,
    /// The gradients so far.
    requests: Vec<Request>,
    /// The entry's `size` parameters, which may be far greater than any extent.
    unbounded: Vec<Symbol>,
    /// Whether unrolling a call has met an error in its def.
    could_not_unroll: bool,
}

/// What one def's sizes and loop variables stand for where it is inlined.
#[derive(Default)]
struct Sizes {
    signature: Vec<Size>,
    steps: Vec<Size>,
}

impl Sizes {
    fn of(&self, size: &Size) -> Size {
        let value = |symbol| match symbol {
            Symbol::Size(number) => Some(self.signature[number as usize].clone()),
            Symbol::Step(depth) => Some(self.steps[depth as usize].clone()),
            _ => None,
        };
        // The entry def's sizes stand for themselves, and most of its expressions need no work.
        let changes = size.any_symbol(|symbol| value(symbol).is_some_and(|new| new.as_symbol() != Some(symbol)));
        if changes { size.substitute(&value) } else { size.clone() }
    }

    fn of_all(&self, sizes: &[Size]) -> Vec<Size> {
        sizes.iter().map(|size| self.of(size)).collect()
    }

    fn tensor(&self, tensor: &sema::Tensor) -> Tensor {
        let sema::Tensor { name, element, shape, batch_rank } = tensor.clone();
        Tensor { name, element, shape: self.of_all(&shape), batch_rank }
    }
}

/// One inlined copy of a def.
struct Frame<'p> {
    def: &'p Def,
    sizes: Sizes,
    /// The current value of each tensor. One that is all zeros has none until something needs it.
    values: SecondaryMap<sema::TensorId, Option<TensorId>>,
    /// For each tensor that stands for a slice, which part of its value that is.
    views: SecondaryMap<sema::TensorId, Option<views::View>>,
    /// The declarations that may still have no value.
    zeros: Vec<sema::Fill>,
}

impl<'p> Frame<'p> {
    fn new(def: &'p Def, signature: Vec<Size>) -> Frame<'p> {
        Frame {
            def,
            sizes: Sizes { signature, steps: Vec::new() },
            values: SecondaryMap::new(),
            views: SecondaryMap::new(),
            zeros: Vec::new(),
        }
    }
}

impl<'p> Lowerer<'p> {
    fn entry(&mut self, def: &'p Def, sizes: &[Option<i64>]) -> Lowered<Func> {
        let mut frame =
            Frame::new(def, (0..def.sizes.len() as u32).map(|number| Symbol::Size(number).into()).collect());
        for tensor in def.tensor_params() {
            frame.values[tensor] = Some(self.next_value(&frame, tensor));
        }
        for param in &def.params {
            if let sema::Param::Size(number) = *param {
                self.unbounded.push(Symbol::Size(number));
            }
        }
        let on_entry = frame.values.clone();
        self.block(&mut frame, &def.body)?;
        for param in &def.params {
            let before = |tensor| on_entry[tensor].expect("a parameter has a value");
            let param = match *param {
                sema::Param::Input(tensor) => Param::Input(before(tensor)),
                sema::Param::Inout(tensor) => {
                    Param::Inout { before: before(tensor), after: self.value(&mut frame, tensor, def.place) }
                }
                sema::Param::Size(number) => Param::Size(number),
            };
            self.func.params.push(param);
        }
        for &result in &def.results {
            let value = self.value(&mut frame, result, def.place);
            self.func.results.push((def.tensors[result].name.clone(), value));
        }
        if !self.requests.is_empty() {
            self.func.fix_sizes(sizes);
            grad::expand(&mut self.func, &self.requests)?;
        }
        Ok(std::mem::take(&mut self.func))
    }

    fn spend(&mut self, work: usize, place: Place) -> Lowered<()> {
        self.work = self.work.saturating_add(work);
        if self.work <= MAX_WORK {
            return Ok(());
        }
        let error = Diagnostic::error(place, "inlining this makes the program too large");
        Err(error
            .help("each call is inlined, and one in an expression is unrolled whole; use a `for`, or a def on tensors"))
    }

    /// A new value for a tensor, of the same type as its current one.
    fn next_value(&mut self, frame: &Frame, tensor: sema::TensorId) -> TensorId {
        self.func.tensors.push(self.type_of(frame, tensor))
    }

    fn type_of(&self, frame: &Frame, tensor: sema::TensorId) -> Tensor {
        match frame.values[tensor] {
            Some(current) => self.func.tensors[current].clone(),
            None => frame.sizes.tensor(&frame.def.tensors[tensor]),
        }
    }

    /// Gives a tensor, or the slice that it stands for, the elements of a value.
    fn replace(&mut self, frame: &mut Frame, tensor: sema::TensorId, value: TensorId, place: Place) {
        let new = match (&frame.views[tensor], frame.values[tensor]) {
            (Some(view), Some(whole)) => self.write_view(whole, view, value, place),
            // The values of one tensor have one type, so shapes that are equal only by a check need a copy.
            (None, Some(old)) if self.func.tensors[old].shape != self.func.tensors[value].shape => {
                let copy = self.next_value(frame, tensor);
                self.copy(copy, value, place)
            }
            _ => value,
        };
        frame.values[tensor] = Some(new);
    }

    /// The current value of a tensor.
    fn value(&mut self, frame: &mut Frame, tensor: sema::TensorId, place: Place) -> TensorId {
        let value = frame.values[tensor].unwrap_or_else(|| {
            let zeros = self.next_value(frame, tensor);
            self.fill(zeros, Combiner::Add, place)
        });
        *frame.values[tensor].insert(value)
    }

    fn block(&mut self, frame: &mut Frame<'p>, body: &'p [Statement]) -> Lowered<()> {
        body.iter().try_for_each(|statement| match statement {
            Statement::Check(check) => self.check(&frame.sizes, check),
            Statement::Fill(fill) if fill.identity == Combiner::Add && frame.values[fill.tensor].is_none() => {
                frame.zeros.push(*fill);
                Ok(())
            }
            Statement::Fill(fill) => {
                let value = self.next_value(frame, fill.tensor);
                frame.values[fill.tensor] = Some(self.fill(value, fill.identity, fill.place));
                Ok(())
            }
            Statement::Assign(assignment) => self.assignment(frame, assignment),
            Statement::Sort(sort) => {
                self.sort(frame, sort);
                Ok(())
            }
            Statement::Gradient(gradient) => {
                self.gradient(frame, gradient);
                Ok(())
            }
            Statement::Call(call) => self.call(frame, call),
            Statement::For(each) => {
                self.looped(frame, &each.name, [&each.lo, &each.hi], each.condition, &each.updates, |this, frame| {
                    this.block(frame, &each.body)
                })
            }
        })
    }

    fn check(&mut self, sizes: &Sizes, check: &sema::Check) -> Lowered<()> {
        let holds = sizes.of(&check.holds);
        if holds.as_constant().is_none_or(|value| value < 0) {
            let site = Site { kind: FaultKind::Shape, message: check.message.clone(), place: check.place };
            let (when, values) = (sizes.of_all(&check.when), sizes.of_all(&check.values));
            self.func.body.push(Op::Assert(Assert { holds, when, site, values }));
        }
        self.spend(1, check.place)
    }

    fn call(&mut self, caller: &mut Frame<'p>, call: &sema::Call) -> Lowered<()> {
        let def = &self.program.defs[call.callee];
        self.spend(1 + def.params.len() + def.results.len(), call.place)?;
        let mut callee = Frame::new(def, caller.sizes.of_all(&call.sizes));
        for (param, &argument) in def.tensor_params().zip(&call.arguments) {
            callee.values[param] = Some(self.value(caller, argument, call.place));
            let shape = || callee.sizes.of_all(&def.tensors[param].shape);
            callee.views[param] = caller.views[argument].as_ref().map(|view| views::with_shape(view, shape()));
        }
        def.independent.iter().try_for_each(|&param| self.make_independent(&mut callee, param, call.place))?;
        self.block(&mut callee, &def.body)?;
        for (param, &argument) in def.tensor_params().zip(&call.arguments) {
            if !def.independent.contains(&param) {
                caller.values[argument] = callee.values[param];
            } else if def.params.contains(&sema::Param::Inout(param)) {
                let value = self.value(&mut callee, param, call.place);
                self.replace(caller, argument, value, call.place);
            }
        }
        for (&result, &target) in def.results.iter().zip(&call.targets) {
            let value = self.value(&mut callee, result, call.place);
            self.func.tensors[value].name.clone_from(&caller.def.tensors[target].name);
            self.replace(caller, target, value, call.place);
        }
        Ok(())
    }

    /// A loop around the operations that `body` emits, which write `updates`. Any condition is the first of those.
    fn looped(
        &mut self,
        frame: &mut Frame<'p>,
        name: &str,
        [lo, hi]: [&Size; 2],
        condition: Option<sema::TensorId>,
        updates: &[sema::TensorId],
        body: impl FnOnce(&mut Self, &mut Frame<'p>) -> Lowered<()>,
    ) -> Lowered<()> {
        for fill in std::mem::take(&mut frame.zeros) {
            self.value(frame, fill.tensor, fill.place);
        }
        let (lo, hi, place) = (frame.sizes.of(lo), frame.sizes.of(hi), frame.def.place);
        let step = self.func.new_step();
        let inits = updates.iter().map(|&tensor| self.value(frame, tensor, place)).collect_vec();
        let befores = updates.iter().map(|&tensor| self.advance(frame, tensor)).collect_vec();

        let outer = std::mem::take(&mut self.func.body);
        self.loops.push((Symbol::Step(step), Interval::up_to(&lo, &hi)));
        frame.sizes.steps.push(Symbol::Step(step).into());
        body(self, frame)?;
        frame.sizes.steps.pop();
        frame.zeros.clear();
        self.loops.pop();

        let mut carried = Vec::new();
        for (&tensor, init, before) in itertools::izip!(updates, inits, befores) {
            let mut after = self.value(frame, tensor, place);
            if after == before && Some(tensor) != condition {
                let copy = self.next_value(frame, tensor);
                after = self.copy(copy, before, place);
            }
            carried.push(Carried { init, before, after, result: self.advance(frame, tensor) });
        }
        let body = std::mem::replace(&mut self.func.body, outer);
        self.func.body.push(Op::For(For {
            name: name.to_owned(),
            step,
            lo,
            hi,
            is_conditional: condition.is_some(),
            carried,
            body,
        }));
        Ok(())
    }

    /// Makes a new value the current one of a tensor.
    fn advance(&mut self, frame: &mut Frame, tensor: sema::TensorId) -> TensorId {
        let value = self.next_value(frame, tensor);
        *frame.values[tensor].insert(value)
    }
}
