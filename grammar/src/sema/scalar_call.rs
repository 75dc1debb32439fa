//! Checks a call inside an expression, which must be of a def with only scalar inputs and one scalar result.

use itertools::Itertools;

use super::generic::{Instance, learn_where_they_meet};
use super::resolve::Resolver;
use super::value::{Common, Operand, Value};
use super::{Checked, DefId, ExprId, Node, Operands, types};
use crate::base::{Diagnostic, ScalarType, Span, read_type};

impl Resolver<'_, '_> {
    pub fn scalar_call(&mut self, id: DefId, arguments: Checked<Vec<Operand>>, span: Span) -> Checked<Value> {
        let (syntax, arguments) = (self.checker.defs.syntax(id), arguments?);
        self.checker.expect_arguments(syntax.name.text, syntax.params.len(), arguments.len(), span)?;
        let instance_for = |type_of: &dyn Fn(Value) -> ScalarType| {
            let generic = self.checker.defs.generic(id)?;
            let types = arguments.iter().enumerate().map(|(at, argument)| (at, type_of(argument.value), 0));
            let mut instance = generic.open();
            learn_where_they_meet(generic, &mut instance, &types.collect_vec());
            Some(instance)
        };
        let in_float = instance_for(&|value| self.own_type(value));
        let in_double = instance_for(&|value| match value {
            Value::Flexible { double, .. } => self.body[double].ty,
            _ => self.own_type(value),
        });
        // Arguments with no precision of their own leave that of a generic def open too.
        let is_flexible = in_double != in_float && self.meet_as_floats(&arguments) == Common::Flexible;
        let single = self.instance_call(id, in_float, &arguments, span)?;
        let double = is_flexible.then(|| self.instance_call(id, in_double, &arguments, span)).transpose()?;
        let is_twin = |double: &ExprId| {
            let [single, double] = [single, *double].map(|id| self.body[id].ty);
            single.part() == ScalarType::F32 && double == types::doubled(single)
        };
        Ok(double.filter(is_twin).map_or(Value::Typed(single), |double| Value::Flexible { single, double }))
    }

    fn instance_call(
        &mut self,
        id: DefId,
        instance: Option<Instance>,
        arguments: &[Operand],
        span: Span,
    ) -> Checked<ExprId> {
        let is_generic = instance.is_some();
        let (id, callee) = self.checker.inline(id, instance, span)?;
        let def = &callee.def;
        if !def.is_all_scalar() {
            return self.fail(not_in_an_expression(&def.name, span));
        }
        let mut converted = Operands::new();
        for (param, &argument) in def.tensor_params().map(|param| &def.tensors[param]).zip(arguments) {
            let stored = self.store(argument, param.element, &param.name)?;
            let rounded = Value::Typed(self.convert_node(stored, param.element));
            converted.push(self.convert(Operand { value: rounded, ..argument }, read_type(param.element)));
        }
        let ty = read_type(def.tensors[def.results[0]].element);
        let quotient = converted.iter().find_map(|&argument| self.origins[argument].quotient);
        let call = self.add(Node::Call(id, converted), ty, span);
        if let Some(&origin) = callee.origins.get(&def.results[0]) {
            self.origins[call] = origin;
        }
        // A type that the argument chose is no sign that the user meant to round it down.
        if is_generic && !ty.is_float() && ty != ScalarType::Bool {
            self.origins[call].quotient = self.origins[call].quotient.or(quotient);
        }
        Ok(call)
    }
}

pub fn not_in_an_expression(def: &str, call: Span) -> Diagnostic {
    Diagnostic::error(call, format!("`{def}` cannot be called in an expression"))
        .help(format!("only a def with scalar parameters and one scalar result can; write `T = {def}(...)` first"))
}
