//! The arguments of a call that is a statement: what each is, which instance they call for, and how each is passed.

use super::checker::Checker;
use super::generic::learn_where_they_meet;
use super::resolve::Resolver;
use super::scope::Entity;
use super::value::Operand;
use super::{Assignment, Checked, Cut, Def, Generic, Instance, Reported, Slice, Statement, Tensor, TensorId, counted};
use crate::base::{Diagnostic, ScalarType, Size, Span};
use crate::syntax::ast::{self, Kind, Name};

/// An argument, as far as it can be understood without the type of its parameter.
pub enum Argument<'a> {
    Size(Size),
    /// A tensor or the result of a call, and the part of it that is passed if that is not the whole.
    Tensor(TensorId, Name<'a>, Option<Vec<Cut>>),
    /// An expression.
    Scalar(ast::ExprId),
}

/// What is converted for a scalar parameter.
enum ScalarArgument {
    Expr(ast::ExprId),
    /// A tensor of rank 0.
    Tensor(TensorId),
}

/// A tensor argument: what is passed, how it is written, and the parameter that receives it.
pub struct Passed<'a> {
    pub tensor: TensorId,
    pub slice: Option<Slice>,
    pub name: Name<'a>,
    pub param: &'a Tensor,
    pub inout: bool,
}

impl Passed<'_> {
    /// The tensor that is passed, or that a slice is passed of.
    pub fn whole(&self) -> TensorId {
        self.slice.as_ref().map_or(self.tensor, |slice| slice.of)
    }
}

impl<'a> Checker<'a> {
    /// The tensor that an expression names, if it is nothing more.
    pub fn whole_tensor(&self, expr: ast::ExprId) -> Option<(TensorId, Name<'a>)> {
        let name = self.defs.file.bare_name(expr)?;
        Some((self.tensor_named(name.text)?, name))
    }

    pub fn tensor_named(&self, name: &str) -> Option<TensorId> {
        let (Entity::Input(tensor) | Entity::Tensor(tensor)) = self.lookup(name)? else { return None };
        Some(*tensor)
    }

    /// Whether an expression is a tensor that is not a scalar, a slice of one, or a call that may give one.
    pub fn is_array(&self, expr: ast::ExprId) -> bool {
        let (name, subscripts) = match &self.defs.file.exprs[expr].kind {
            Kind::Name(name) => (name, &[][..]),
            Kind::Apply(name, arguments) if self.is_nested_call(*name, arguments) => return true,
            Kind::Apply(name, subscripts) => (name, &subscripts[..]),
            _ => return false,
        };
        let is_range = |&subscript: &ast::ExprId| matches!(self.defs.file.exprs[subscript].kind, Kind::Slice(..));
        let rank = self.tensor_named(name.text).map(|tensor| self.def.tensors[tensor].shape.len());
        rank.is_some_and(|rank| subscripts.len() < rank || subscripts.iter().any(is_range))
    }

    fn is_nested_call(&self, name: Name, arguments: &[ast::ExprId]) -> bool {
        self.called_def(name, arguments).is_some_and(|id| !self.defs.looks_scalar(id))
    }

    pub fn argument(&mut self, param: &ast::Param, written: ast::ExprId) -> Checked<Argument<'a>> {
        let ast::Expr { kind, span, .. } = &self.defs.file.exprs[written];
        if param.ty().is_none() {
            return self.size(written).map(Argument::Size);
        }
        if let Some((tensor, name)) = self.whole_tensor(written) {
            return Ok(Argument::Tensor(tensor, name, None));
        }
        let Kind::Apply(name, arguments) = kind else { return Ok(Argument::Scalar(written)) };
        let (is_inout, whole) = (matches!(param, ast::Param::Inout(..)), Name { span: *span, ..*name });
        match self.tensor_named(name.text) {
            Some(tensor) if is_inout || self.is_array(written) => {
                Ok(Argument::Tensor(tensor, whole, Some(self.cuts(tensor, *name, arguments, *span)?)))
            }
            None if !is_inout && self.is_nested_call(*name, arguments) => {
                Ok(Argument::Tensor(self.nested_call(*name, arguments)?, whole, None))
            }
            _ => Ok(Argument::Scalar(written)),
        }
    }

    fn rank(&self, tensor: TensorId, cuts: Option<&[Cut]>) -> usize {
        cuts.map_or(self.def.tensors[tensor].shape.len(), |cuts| cuts.iter().filter_map(Cut::length).count())
    }

    /// The instance that some arguments call for. Those that can be converted say only what the others leave open.
    pub fn instance_for(&mut self, generic: &Generic, arguments: &[Argument]) -> Checked<Instance> {
        let (mut instance, mut convertible) = (generic.open(), Vec::new());
        for (position, (argument, param)) in arguments.iter().zip(&generic.params).enumerate() {
            match *argument {
                Argument::Size(_) => {}
                Argument::Tensor(tensor, _, ref cuts) => {
                    let (element, rank) = (self.def.tensors[tensor].element, self.rank(tensor, cuts.as_deref()));
                    if param.is_inout || (rank > 0 && !self.twins.contains_key(&tensor)) {
                        generic.learn(&mut instance, position, element, rank);
                    } else {
                        convertible.push((position, element, rank));
                    }
                }
                Argument::Scalar(expr) => {
                    let mut resolver = Resolver::new(self, None);
                    let operand = resolver.expr(expr)?;
                    convertible.push((position, resolver.own_type(operand.value), 0));
                }
            }
        }
        learn_where_they_meet(generic, &mut instance, &convertible);
        Ok(instance)
    }

    pub fn pass(&mut self, argument: Argument<'a>, param: &'a Tensor, inout: bool, def: &Def) -> Checked<Passed<'a>> {
        let describe = |element, rank| format!("{element} with {}", counted(rank, "dimension"));
        let converts = param.shape.is_empty() && !inout;
        let (span, found) = match argument {
            Argument::Tensor(tensor, name, cuts) => {
                let twin = self.twins.get(&tensor).filter(|_| param.element.part() == ScalarType::F64 && !inout);
                let of = twin.copied().unwrap_or(tensor);
                let (element, rank) = (self.def.tensors[of].element, self.rank(of, cuts.as_deref()));
                if (element, rank) == (param.element, param.shape.len()) {
                    let slice = cuts.map(|cuts| Slice { of, cuts });
                    let tensor = slice.as_ref().map_or(of, |slice| self.enter_slice(slice, name.span));
                    return Ok(Passed { tensor, slice, name, param, inout });
                } else if converts && rank == 0 {
                    return self.pass_scalar(ScalarArgument::Tensor(tensor), name.span, param);
                }
                let what = if cuts.is_some() { "this slice".to_owned() } else { format!("`{name}`") };
                (name.span, format!("{what} is {}", describe(element, rank)))
            }
            Argument::Scalar(expr) if converts => {
                return self.pass_scalar(ScalarArgument::Expr(expr), self.defs.file.exprs[expr].span, param);
            }
            Argument::Scalar(expr) => {
                if let Kind::Name(_) | Kind::Apply(..) = self.defs.file.exprs[expr].kind {
                    // A mistyped name has a better error of its own.
                    Resolver::new(self, None).expr(expr)?;
                }
                (self.defs.file.exprs[expr].span, "this is not a tensor or a slice of one".to_owned())
            }
            Argument::Size(_) => return Err(Reported),
        };
        let message = format!(
            "`{}` in `{}` is {}, but {found}",
            param.name,
            def.name,
            describe(param.element, param.shape.len())
        );
        Err(self.error(Diagnostic::error(span, message).help("tensors are never converted")))
    }

    /// Stores a scalar argument in a temporary of the parameter's type.
    fn pass_scalar(&mut self, from: ScalarArgument, span: Span, param: &'a Tensor) -> Checked<Passed<'a>> {
        let name = Name { text: &param.name, span };
        let tensor = self.add_tensor(name, param.element, Vec::new())?;
        let mut resolver = Resolver::new(self, None);
        let operand = match from {
            ScalarArgument::Expr(expr) => resolver.expr(expr)?,
            ScalarArgument::Tensor(scalar) => {
                Operand { value: resolver.element_at(scalar, Default::default(), span), span }
            }
        };
        let value = resolver.store(operand, param.element, name.text)?;
        let assignment = resolver.finish(tensor, &[], &[], value, name);
        self.emit(Statement::Assign(Assignment { defines: true, ..assignment }));
        Ok(Passed { tensor, slice: None, name, param, inout: false })
    }
}
