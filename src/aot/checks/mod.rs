//! The checks of an object's C functions, as loop IR. They go by the same [`Signature`] as those of a call from Rust,
//! and evaluate sizes as the kernel does.

mod buffers;
mod context;
mod shapes;

use std::mem::offset_of;

use tcomp_runtime::object::Status;

use super::failures::{Failure, Failures};
use super::scalar::Scalar;
use super::{Passing, passing};
use crate::base::{ScalarType, Size, Symbol, Target};
use crate::codegen::object::{Frame, Front};
use crate::loops::{Block, Builder, Code, Condition, Inst, Op, Value};
use crate::pipeline::Interface;
use crate::schedule::Schedule;
use crate::{Operand, Signature};

/// What the checks know of a def.
pub struct Subject<'a> {
    pub signature: &'a Signature,
    /// The value of each size that is not dynamic.
    pub fixed: &'a [Option<i64>],
    /// How to call each version.
    pub interfaces: &'a [Interface],
    /// The machine that the checks run on.
    pub target: &'a Target,
}

impl Subject<'_> {
    /// The room that [`Subject::check`] needs: for the kernel's arguments, and then for the bounds of each buffer.
    pub fn argument_words(&self) -> usize {
        self.kernel_words() + 2 * self.signature.operands.len()
    }

    fn kernel_words(&self) -> usize {
        self.signature.operands.iter().filter(|operand| operand.is_tensor()).count() + self.interfaces[0].symbols.len()
    }

    /// Checks a call, and makes the kernel's arguments.
    pub fn check(&self, failures: &mut Failures) -> Front {
        let operands = &self.signature.operands;
        self.front(failures, operands.iter().map(c_type).collect(), |checker| {
            let version = checker.builder().param(3);
            let is_unsupported = checker.builder().test(Condition::Lt, version, 0);
            let message = "this CPU lacks the instructions that the object was built for";
            checker.fail_if(is_unsupported, Failure::new(Status::Cpu, message), &[]);

            checker.learn_sizes(operands);
            let buffers = checker.buffers();
            let workspace = checker.workspace();
            checker.check_overlaps(&buffers, workspace);
            checker.write_arguments(&buffers);
        })
    }

    /// Checks the parameters' shapes, and writes those of the results and the size of the workspace.
    pub fn shapes(&self, failures: &mut Failures) -> Front {
        let (params, results) = (self.signature.params(), self.signature.results());
        let pointers = std::iter::repeat_n(ScalarType::I64, results.len() + 1);
        self.front(failures, params.iter().map(c_type).chain(pointers).collect(), |checker| {
            checker.learn_sizes(params);
            let mut answers: Vec<Vec<Value>> = results.iter().map(|result| checker.result_shape(result)).collect();
            answers.push(vec![checker.workspace_bytes()]);
            for (position, words) in (params.len()..).zip(answers) {
                let address = checker.given(position);
                checker.unless_null(address, &[], |builder| {
                    words.iter().enumerate().for_each(|(at, &word)| builder.write_word(word, address, 8 * at));
                    Vec::new()
                });
            }
        })
    }

    /// Builds a function whose C parameters are these, and then a context.
    fn front(&self, failures: &mut Failures, mut params: Vec<ScalarType>, fill: impl FnOnce(&mut Checker)) -> Front {
        let (nothing, sizes) = (Schedule::default(), vec![None; self.fixed.len()]);
        let mut code = Code::entry(&nothing, self.target);
        let (given, frame) = (code.builder.param(0), code.builder.param(1));
        let context = code.builder.read_word(given, 8 * params.len());
        let mut checker = Checker { subject: self, code, failures, frame, context, sizes };
        checker.start_frame();
        fill(&mut checker);
        params.push(ScalarType::I64);
        Front { params, body: checker.code.builder.finish() }
    }
}

fn c_type(operand: &Operand) -> ScalarType {
    if passing(operand) == Passing::Tensor { ScalarType::I64 } else { operand.element }
}

/// One of the two functions, under construction.
struct Checker<'a> {
    subject: &'a Subject<'a>,
    code: Code<'a>,
    failures: &'a mut Failures,
    /// The address of the call's `Frame`.
    frame: Value,
    /// The address of the caller's context, or null.
    context: Value,
    /// The value of each size, once something has given it.
    sizes: Vec<Option<Value>>,
}

impl<'a> Checker<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.code.builder
    }

    /// The C argument at a position.
    fn given(&mut self, position: usize) -> Value {
        let given = self.builder().param(0);
        self.builder().read_word(given, 8 * position)
    }

    fn bind(&mut self, number: usize, value: Value) {
        self.sizes[number] = Some(value);
        self.code.bind(Symbol::Size(number as u32), value);
    }

    /// What `then` yields, or `otherwise` if an address is null.
    fn unless_null(
        &mut self,
        address: Value,
        otherwise: &[Value],
        then: impl FnOnce(&mut Builder<'a>) -> Vec<Value>,
    ) -> Vec<Value> {
        let exists = self.builder().test(Condition::Ne, address, 0);
        self.builder().when(exists, false, otherwise, then)
    }

    /// Makes some checks only if a condition holds.
    fn only_if(&mut self, condition: Value, checks: impl FnOnce(&mut Self)) {
        self.builder().open_arm();
        checks(self);
        let arm = self.builder().close_arm(Vec::new());
        self.builder().choose(condition, false, [arm, Block::default()]);
    }

    /// Ends the call if a condition holds.
    fn fail_if(&mut self, bad: Value, failure: Failure, values: &[Value]) {
        if self.builder().as_constant(bad) == Some(0) {
            return;
        }
        let (number, frame) = (self.failures.add(failure), self.frame);
        self.builder().when(bad, true, &[], |builder| {
            for (slot, &value) in values.iter().enumerate() {
                builder.write_word(value, frame, offset_of!(Frame, fault.values) + 8 * slot);
            }
            let number = builder.index(number);
            builder.push(Inst::Return(number));
            Vec::new()
        });
    }

    /// The value of a size expression. The call ends if it overflows.
    fn evaluate(&mut self, size: &Size, overflow: Failure) -> Value {
        let (value, overflows) = self.code.checked_size(size);
        self.fail_if(overflows, overflow, &[]);
        value
    }

    /// Ends the call unless an address is a multiple of a power of two. The failure's value is the remainder.
    fn check_alignment(&mut self, address: Value, align: usize, failure: Failure) {
        let excess = self.builder().apply_bits(Op::And, address, align as u64 - 1);
        let is_misaligned = self.builder().test(Condition::Ne, excess, 0);
        self.fail_if(is_misaligned, failure, &[excess]);
    }

    fn both(&mut self, a: Value, b: Value) -> Value {
        self.builder().apply(Op::And, &[a, b])
    }
}

/// A failure that an operand causes.
fn blame(operand: &Operand, status: Status, message: String) -> Failure {
    Failure { argument: operand.name.clone(), ..Failure::new(status, message) }
}

/// A failure that one dimension of an operand causes. The complaint follows their names.
fn blame_dimension(operand: &Operand, dimension: usize, status: Status, complaint: &str) -> Failure {
    let message = format!("dimension {dimension} of `{}` {complaint}", operand.name);
    Failure { dimension: Some(dimension), ..blame(operand, status, message) }
}
