//! The types of the built-ins that look at bits and signs, and of random numbers.

use itertools::Itertools;

use super::resolve::Resolver;
use super::value::{Operand, Value};
use super::{Checked, Node, OnBits, Operands, types};
use crate::base::ScalarType::{self, Bool, F32, F64, I32, I64, U32};
use crate::base::{Binary, Compare, Diagnostic, Span, Unary, read_type};
use crate::syntax::ast::{self, Infix, Kind, Name};

/// The most integers that a draw takes after its seed.
const MAX_COUNTERS: usize = 4;

impl<'a> Resolver<'_, 'a> {
    /// -1, 0 or 1, in the operand's type. A zero and NaN are their own signs.
    pub fn sign(&mut self, operand: Operand, span: Span) -> Checked<Value> {
        let literal = |value| Operand { value: Value::Literal(value), span };
        let ty = self.own_type(operand.value);
        if !ty.is_float() {
            let value = self.binary(Binary::Min, [operand, literal(1)], span)?;
            return if ty.is_signed() {
                self.binary(Binary::Max, [Operand { value, span }, literal(-1)], span)
            } else {
                Ok(value)
            };
        }
        let mut value = self.stop_gradient(operand, span);
        for (op, sign) in [(Infix::Compare(Compare::Lt), -1), (Infix::Mirrored(Compare::Lt), 1)] {
            let has_sign = Operand { value: self.infix(op, operand, literal(0), span)?, span };
            value = self.choice(has_sign, literal(sign), Operand { value, span }, span)?;
        }
        Ok(value)
    }

    /// Compares the magnitude of a number with infinity.
    pub fn against_infinity(&mut self, op: Compare, operand: Operand, span: Span) -> Value {
        let ty = if self.own_type(operand.value) == F64 { F64 } else { F32 };
        let number = self.cast(operand, ty);
        let magnitude = self.add(Node::Unary(Unary::Abs, number), ty, span);
        let infinity = self.add(Node::Float(f64::INFINITY), ty, span);
        Value::Typed(self.add(Node::Compare(op, magnitude, infinity), Bool, span))
    }

    pub fn popcount(&mut self, operand: Operand, span: Span) -> Checked<Value> {
        self.as_integer(operand, "the argument of `popcount`")?;
        let integer = self.settled(operand);
        Ok(Value::Typed(self.add(Node::OnBits(OnBits::Popcount, [integer][..].into()), I32, span)))
    }

    pub fn random(&mut self, function: OnBits, arguments: &[Operand], span: Span) -> Checked<Value> {
        if !(1..=1 + MAX_COUNTERS).contains(&arguments.len()) {
            let message = format!(
                "a draw takes a seed and up to {MAX_COUNTERS} integers, but this has {} arguments",
                arguments.len()
            );
            return self.fail(Diagnostic::error(span, message));
        }
        let integers: Operands =
            arguments.iter().map(|&one| self.as_integer(one, "a seed or a counter")).try_collect()?;
        let mut at = |ty| self.add(Node::OnBits(function, integers.clone()), ty, span);
        Ok(match function {
            OnBits::RandomBits => Value::Typed(at(U32)),
            _ => Value::Flexible { single: at(F32), double: at(F64) },
        })
    }

    /// The type and the operand, if an expression is a call of the built-in `bitcast` that starts with a name.
    pub fn as_bitcast(&self, expr: &ast::Expr<'a>) -> Option<[ast::ExprId; 2]> {
        let Kind::Apply(name @ Name { text: "bitcast", .. }, ref arguments) = expr.kind else { return None };
        let is_hidden = !self.is_new(name) || self.checker.defs.visible(name.text, self.checker.id).is_some();
        let [ty, operand] = arguments[..] else { return None };
        (!is_hidden && self.checker.defs.file.bare_name(ty).is_some()).then_some([ty, operand])
    }

    pub fn bitcast(&mut self, ty: ast::ExprId, operand: Operand, span: Span) -> Checked<Value> {
        let scalar = self.checker.defs.file.bare_name(ty).expect("`as_bitcast` has found a name");
        let to = self.checker.element(&ast::Type { scalar, shape: Vec::new() })?;
        let from = self.type_of_bits(operand.value, to);
        if from.bytes() != to.bytes() || [from, to].iter().any(|&ty| ty == Bool || ty.is_complex()) {
            let error = Diagnostic::error(
                span,
                format!("`bitcast` needs two real numbers' types of one width, not {from} and {to}"),
            );
            return self.fail(error.help(format!("`{to}(...)` converts a value")));
        }
        let bits = if from == I32 { self.settled(operand) } else { self.cast(operand, from) };
        Ok(Value::Typed(self.add(Node::OnBits(OnBits::Bitcast, [bits][..].into()), to, span)))
    }

    /// The type whose bits a value has, if it is to become `to`. An element keeps its storage type for this.
    fn type_of_bits(&self, value: Value, to: ScalarType) -> ScalarType {
        let as_wide = |ty: &ScalarType| ty.bytes() == to.bytes() && !ty.is_float() && *ty != Bool;
        match value {
            Value::Literal(value)
                if let Some(ty) = ScalarType::ALL.into_iter().filter(as_wide).find(|&ty| types::fits(value, ty)) =>
            {
                ty
            }
            Value::Exact(_) if to.bytes() == 8 => I64,
            Value::Flexible { double, .. } if to.bytes() == 8 => self.body[double].ty,
            Value::Typed(id) if let (Node::Read { tensor, .. }, 2) = (&self.body[id].node, to.bytes()) => {
                self.checker.def.tensors[*tensor].element
            }
            value if to.bytes() == 2 => self.own_type(value),
            value => read_type(self.own_type(value)),
        }
    }
}
