//! Where the elements of each tensor are.

use std::mem::offset_of;

use tcomp_runtime::object::{DLTensor, Status};

use super::{Checker, blame, blame_dimension};
use crate::Operand;
use crate::aot::failures::Failure;
use crate::aot::scalar::Scalar;
use crate::aot::{Passing, passing};
use crate::base::ScalarType;
use crate::loops::{Builder, Condition, Op, Value};

/// The DLPack device types that mean the CPU's own memory: ordinary, or pinned by CUDA or ROCm.
const HOST_DEVICES: [i32; 3] = [DLTensor::CPU, 3, 11];

/// The size of a row in the table of bounds: a word for a buffer's start, and one for its end.
const BOUNDS_BYTES: usize = 16;

/// Some bytes in memory.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub start: Value,
    pub bytes: Value,
}

impl Buffer {
    /// Its start and its end, or two zeros if it is empty, so that it then overlaps nothing.
    fn bounds(self, builder: &mut Builder<'_>) -> [Value; 2] {
        let is_empty = builder.test(Condition::Eq, self.bytes, 0);
        let start = builder.select(is_empty, self.bytes, self.start);
        [start, builder.apply(Op::Add, &[start, self.bytes])]
    }
}

impl Checker<'_> {
    /// A buffer for each operand. One that goes by value is in the word that holds it, and counts as empty.
    pub(super) fn buffers(&mut self) -> Vec<Buffer> {
        let operands = &self.subject.signature.operands;
        let buffer = |(position, operand): (usize, &Operand)| {
            if passing(operand) == Passing::Tensor {
                return self.tensor_buffer(position, operand);
            }
            let builder = self.builder();
            let given = builder.param(0);
            Buffer { start: builder.apply_bits(Op::Add, given, 8 * position as u64), bytes: builder.index(0) }
        };
        operands.iter().enumerate().map(buffer).collect()
    }

    fn tensor_buffer(&mut self, position: usize, operand: &Operand) -> Buffer {
        let (tensor, name) = (self.given(position), &operand.name);
        let device = self.builder().read_as(ScalarType::I32, tensor, offset_of!(DLTensor, device_type));
        let [first, others @ ..] = HOST_DEVICES.map(|host| self.builder().test(Condition::Ne, device, host.into()));
        let is_elsewhere = others.into_iter().fold(first, |all, one| self.both(all, one));
        let message = format!("`{name}` must be in the CPU's memory, but its device type is {{0}}");
        self.fail_if(is_elsewhere, blame(operand, Status::Device, message), &[device]);

        let shape = self.read_extents(tensor, operand.rank());
        let bytes = self.bytes(operand, &shape);
        let data = self.builder().read_word(tensor, offset_of!(DLTensor, data));
        let offset = self.builder().read_word(tensor, offset_of!(DLTensor, byte_offset));
        let start = self.builder().apply(Op::Add, &[data, offset]);

        let has_elements = self.builder().test(Condition::Ne, bytes, 0);
        self.only_if(has_elements, |checker| {
            let is_null = checker.builder().test(Condition::Eq, data, 0);
            checker.fail_if(is_null, blame(operand, Status::Null, format!("the data of `{name}` is null")), &[]);
            let align = operand.element.part().bytes();
            let message = format!("the elements of `{name}` must be aligned to {align} bytes, but are off by {{0}}");
            checker.check_alignment(start, align, blame(operand, Status::Alignment, message));
            checker.check_strides(tensor, operand, &shape);
        });
        Buffer { start, bytes }
    }

    fn check_strides(&mut self, tensor: Value, operand: &Operand, shape: &[Value]) {
        let strides = self.builder().read_word(tensor, offset_of!(DLTensor, strides));
        let has_strides = self.builder().test(Condition::Ne, strides, 0);
        self.only_if(has_strides, |checker| {
            let mut dense = checker.builder().index(1);
            for (dimension, &extent) in shape.iter().enumerate().rev() {
                let stride = checker.builder().read_word(strides, 8 * dimension);
                let differs = checker.builder().compare(Condition::Ne, stride, dense);
                let matters = checker.builder().test(Condition::Ne, extent, 1);
                let bad = checker.both(differs, matters);
                let complaint = "must have the row-major stride {0}, but has {1}";
                checker.fail_if(bad, blame_dimension(operand, dimension, Status::Layout, complaint), &[dense, stride]);
                dense = checker.builder().apply(Op::Mul, &[dense, extent]);
            }
        });
    }

    /// Checks what is written against every operand. Each takes one loop, so that the code grows linearly.
    pub(super) fn check_overlaps(&mut self, buffers: &[Buffer], workspace: Buffer) {
        let (arguments, skipped) = (self.builder().param(2), 8 * self.subject.kernel_words());
        let table = self.builder().apply_bits(Op::Add, arguments, skipped as u64);
        for (position, buffer) in buffers.iter().enumerate() {
            let [start, end] = buffer.bounds(self.builder());
            self.builder().write_word(start, table, BOUNDS_BYTES * position);
            self.builder().write_word(end, table, BOUNDS_BYTES * position + 8);
        }
        let message = |what: &str| format!("{what} overlaps argument {{0}}, counting from 0");
        for (position, operand) in self.subject.signature.operands.iter().enumerate() {
            if operand.is_written() {
                let failure = blame(operand, Status::Overlap, message(&format!("`{}`", operand.name)));
                self.check_apart(buffers[position], position, table, failure);
            }
        }
        self.check_apart(workspace, buffers.len(), table, Failure::new(Status::Overlap, message("the workspace")));
    }

    /// Checks a buffer against each in a table of bounds, but for that at its own position.
    fn check_apart(&mut self, buffer: Buffer, position: usize, table: Value, failure: Failure) {
        let count = self.subject.signature.operands.len() as i64;
        if count == 0 {
            return;
        }
        let builder = self.builder();
        let ([start, end], count) = (buffer.bounds(builder), builder.index(count));
        let (counter, carried) = builder.open_counted(count, &[]);
        let distance = builder.apply_bits(Op::Mul, counter.value, BOUNDS_BYTES as u64);
        let row = builder.apply(Op::Add, &[table, distance]);
        let [other_start, other_end] = [0, 8].map(|offset| builder.read_word(row, offset));
        let starts_before = builder.compare(Condition::Below, start, other_end);
        let ends_after = builder.compare(Condition::Below, other_start, end);
        let is_other = builder.test(Condition::Ne, counter.value, position as i64);
        let meets = self.both(starts_before, ends_after);
        let bad = self.both(meets, is_other);
        self.fail_if(bad, failure, &[counter.value]);
        self.builder().close_counted(counter, carried, Vec::new());
    }

    /// Writes the address of each tensor, and then the value of each size.
    pub(super) fn write_arguments(&mut self, buffers: &[Buffer]) {
        let tensors = self.subject.signature.operands.iter().zip(buffers);
        let tensors = tensors.filter(|(operand, _)| operand.is_tensor());
        let mut words: Vec<Value> = tensors.map(|(_, buffer)| buffer.start).collect();
        words.extend(self.subject.interfaces[0].symbols.iter().map(|&symbol| self.code.symbol(symbol)));
        let arguments = self.builder().param(2);
        for (position, word) in words.into_iter().enumerate() {
            self.builder().write_word(word, arguments, 8 * position);
        }
    }
}
