//! Types, ranks and extents, and the sizes that they give.

use std::mem::offset_of;

use tcomp_runtime::object::{DLDataType, DLTensor, Status};

use super::{Checker, blame, blame_dimension};
use crate::aot::scalar::Scalar;
use crate::aot::{Passing, passing};
use crate::base::size::MAX_EXTENT;
use crate::base::{ScalarType, Size, Symbol};
use crate::loops::{Condition, Op, Value};
use crate::{Operand, Role};

impl Checker<'_> {
    /// Gives every size its value, and checks the shapes of `operands`, with which the signature's own begin.
    pub(super) fn learn_sizes(&mut self, operands: &[Operand]) {
        for (number, fixed) in self.subject.fixed.iter().enumerate() {
            if let Some(fixed) = *fixed {
                let fixed = self.builder().index(fixed);
                self.bind(number, fixed);
            }
        }
        // A dimension may use a size that a later one gives.
        let mut derived = Vec::new();
        for (position, operand) in operands.iter().enumerate() {
            if let Role::Size(number) = operand.role {
                self.size_parameter(position, operand, number);
            } else if passing(operand) == Passing::Tensor {
                for (dimension, extent) in self.extents(position, operand).into_iter().enumerate() {
                    match operand.shape[dimension].as_symbol() {
                        Some(Symbol::Size(n)) if self.sizes[n as usize].is_none() => self.bind(n as usize, extent),
                        _ => derived.push((operand, dimension, extent)),
                    }
                }
            }
        }
        for (operand, dimension, extent) in derived {
            let wanted = self.wanted_extent(operand, dimension);
            let differs = self.builder().compare(Condition::Ne, wanted, extent);
            let complaint = format!("must be {{0}}{}, but is {{1}}", self.formula(&operand.shape[dimension]));
            self.fail_if(differs, blame_dimension(operand, dimension, Status::Shape, &complaint), &[wanted, extent]);
        }
    }

    /// The shape of a result, which some array can have.
    pub(super) fn result_shape(&mut self, result: &Operand) -> Vec<Value> {
        let extent = |dimension| {
            let extent = self.wanted_extent(result, dimension);
            self.check_range(result, dimension, extent);
            extent
        };
        let shape: Vec<Value> = (0..result.rank()).map(extent).collect();
        self.bytes(result, &shape);
        shape
    }

    /// The size of a tensor's elements together. As in ndarray, the extents that are not zero must fit in any case.
    pub(super) fn bytes(&mut self, operand: &Operand, shape: &[Value]) -> Value {
        let extents: Vec<Size> = shape.iter().map(|&extent| self.code.name(extent)).collect();
        let too_large = || blame(operand, Status::Shape, format!("the size of `{}` in bytes overflows", operand.name));
        if extents.len() > 2 {
            self.evaluate(&extents.iter().map(|extent| extent.at_least(1)).product(), too_large());
        }
        let count = self.code.size(&extents.into_iter().product());
        let bytes = self.code.name(count) * operand.element.bytes() as i64;
        self.evaluate(&bytes, too_large())
    }

    /// The extents that a tensor is given, once its description is known to be sound.
    pub(super) fn read_extents(&mut self, tensor: Value, rank: usize) -> Vec<Value> {
        let shape = self.builder().read_word(tensor, offset_of!(DLTensor, shape));
        (0..rank).map(|dimension| self.builder().read_word(shape, 8 * dimension)).collect()
    }

    fn size_parameter(&mut self, position: usize, operand: &Operand, number: usize) {
        let (value, name) = (self.given(position), &operand.name);
        if let Some(known) = self.sizes[number] {
            let differs = self.builder().compare(Condition::Ne, known, value);
            let message = format!("the size `{name}` must be {{0}}, but is {{1}}");
            return self.fail_if(differs, blame(operand, Status::Shape, message), &[known, value]);
        }
        let is_negative = self.builder().test(Condition::Lt, value, 0);
        let message = format!("the size `{name}` cannot be negative, but is {{0}}");
        self.fail_if(is_negative, blame(operand, Status::Shape, message), &[value]);
        self.bind(number, value);
    }

    /// Checks a tensor's type and rank, and gives its extents.
    fn extents(&mut self, position: usize, operand: &Operand) -> Vec<Value> {
        let (tensor, name, rank) = (self.given(position), &operand.name, operand.rank());
        let is_null = self.builder().test(Condition::Eq, tensor, 0);
        self.fail_if(is_null, blame(operand, Status::Null, format!("`{name}` is null")), &[]);
        self.check_type(tensor, operand);

        let found = self.builder().read_as(ScalarType::I32, tensor, offset_of!(DLTensor, ndim));
        let differs = self.builder().test(Condition::Ne, found, rank as i64);
        let message = format!("`{name}` must have rank {rank}, but has rank {{0}}");
        self.fail_if(differs, blame(operand, Status::Rank, message), &[found]);
        if rank > 0 {
            let shape = self.builder().read_word(tensor, offset_of!(DLTensor, shape));
            let is_null = self.builder().test(Condition::Eq, shape, 0);
            self.fail_if(is_null, blame(operand, Status::Null, format!("the shape of `{name}` is null")), &[]);
        }
        let extents = self.read_extents(tensor, rank);
        extents.iter().enumerate().for_each(|(dimension, &extent)| self.check_range(operand, dimension, extent));
        extents
    }

    fn check_type(&mut self, tensor: Value, operand: &Operand) {
        let Operand { name, element, .. } = operand;
        let DLDataType { code, bits, lanes } = DLDataType::from(*element);
        let fields = [
            (ScalarType::U8, offset_of!(DLTensor, dtype.code), code.into()),
            (ScalarType::U8, offset_of!(DLTensor, dtype.bits), bits.into()),
            (ScalarType::U16, offset_of!(DLTensor, dtype.lanes), lanes.into()),
        ];
        let builder = self.builder();
        let found = fields.map(|(ty, offset, _)| builder.read_as(ty, tensor, offset));
        let [a, b, c] = std::array::from_fn(|at| builder.test(Condition::Ne, found[at], fields[at].2));
        let differs = [b, c].into_iter().fold(a, |any, one| builder.apply(Op::Or, &[any, one]));
        let message = format!(
            "`{name}` must hold {element} (code {code}, bits {bits}, lanes 1), but has code {{0}}, bits {{1}}, lanes {{2}}"
        );
        self.fail_if(differs, blame(operand, Status::Type, message), &found);
    }

    fn check_range(&mut self, operand: &Operand, dimension: usize, extent: Value) {
        let greatest = self.builder().index(MAX_EXTENT);
        let is_outside = self.builder().compare(Condition::Below, greatest, extent);
        let complaint = format!("is {{0}}, but an extent is from 0 to {MAX_EXTENT}");
        self.fail_if(is_outside, blame_dimension(operand, dimension, Status::Shape, &complaint), &[extent]);
    }

    fn wanted_extent(&mut self, operand: &Operand, dimension: usize) -> Value {
        let size = &operand.shape[dimension];
        let complaint = format!("overflows{}", self.formula(size));
        let overflow = blame_dimension(operand, dimension, Status::Shape, &complaint);
        self.evaluate(size, overflow)
    }

    /// For a message: where the value of an expression comes from.
    fn formula(&self, size: &Size) -> String {
        size.as_constant().map_or_else(|| format!(" (`{}`)", self.subject.signature.show(size)), |_| String::new())
    }
}
