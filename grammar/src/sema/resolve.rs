//! Resolves the names in the expressions of one statement, and builds their typed nodes.

use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::checker::Checker;
use super::conditions::Condition;
use super::function::Function;
use super::origin::Origin;
use super::scalar_call::not_in_an_expression;
use super::scope::Entity;
use super::value::{Operand, Value};
use super::{Body, Checked, ExprId, Node, Operands, Reported, TensorId, counted, spelling};
use crate::base::size::{MAX_SHIFT, MAX_SUBSCRIPT_WEIGHT};
use crate::base::{Binary, Diagnostic, ScalarType, Size, Span, Unary, read_type};
use crate::syntax::ast::{self, Kind, Name};

/// How many indices a statement may have. A set of them is the bits of a `u64`.
const MAX_INDICES: usize = 64;

/// Builds the [`Body`] of one statement, or of one size expression.
pub struct Resolver<'c, 'a> {
    pub checker: &'c mut Checker<'a>,
    pub body: Body,
    /// The indices in the order that they were met, each with its first mention.
    pub indices: IndexMap<&'a str, Name<'a>, FxBuildHasher>,
    /// What the statement writes. Without one, there are no indices.
    target: Option<&'a str>,
    bindings: FxHashMap<&'a str, Checked<Operand>>,
    /// The nodes that range inference understands, with `Symbol::Axis` for the indices.
    forms: SecondaryMap<ExprId, Option<Size>>,
    /// Where the value of each integer node comes from.
    pub origins: SecondaryMap<ExprId, Origin>,
    /// How many indices each pack stands for.
    pub packs: FxHashMap<&'a str, usize>,
    /// Whether this is inside the expression of a constant, which sees no name of the def.
    in_constant: bool,
    /// Whether some node is a shift that is a size expression.
    pub has_size_shifts: bool,
    /// The complex nodes that have no real part: see [`super::complex`].
    pub imaginary: FxHashSet<ExprId>,
}

impl<'c, 'a> Resolver<'c, 'a> {
    pub fn new(checker: &'c mut Checker<'a>, target: Option<&'a str>) -> Self {
        let (indices, bindings, forms, origins, packs) = Default::default();
        Resolver {
            checker,
            body: Body::default(),
            indices,
            target,
            bindings,
            forms,
            origins,
            packs,
            in_constant: false,
            has_size_shifts: false,
            imaginary: FxHashSet::default(),
        }
    }

    pub fn fail<T>(&mut self, error: Diagnostic) -> Checked<T> {
        Err(self.checker.error(error))
    }

    pub fn add(&mut self, node: Node, ty: ScalarType, span: Span) -> ExprId {
        let id = self.body.add(node, ty, span);
        let has_indices = self.body[id].indices != 0;
        self.forms[id] = self.derive_form(id).filter(|form| !has_indices || form.weight() <= MAX_SUBSCRIPT_WEIGHT);
        self.origins[id] = self.derive_origin(id);
        self.has_size_shifts |= self.is_size_shift(id);
        id
    }

    fn derive_form(&self, id: ExprId) -> Option<Size> {
        let expr = &self.body[id];
        match expr.node {
            _ if expr.ty != ScalarType::I64 => None,
            Node::Integer(value) => Some(Size::constant(value as i64)),
            Node::Size(ref size) => Some(size.clone()),
            Node::Index(number) => Some(Size::axis(number)),
            Node::Unary(Unary::Neg, a) => self.form(a).map(|form| -form),
            Node::Binary(Binary::Rem | Binary::Min | Binary::Max, ..) if expr.indices != 0 => None,
            Node::Binary(Binary::Div, _, b)
                if expr.indices != 0 && self.form(b)?.as_constant().is_some_and(|by| by <= 0) =>
            {
                None
            }
            Node::Binary(op @ (Binary::Shl | Binary::Shr), a, b) if expr.indices == 0 => {
                shift_form(op, self.form(a)?, self.form(b)?)
            }
            Node::Binary(op, a, b) => self.form(a)?.apply(op, self.form(b)?),
            _ => None,
        }
    }

    /// A node as an expression in sizes and indices, unless it reads a tensor or wraps an index in `%`, `min` or the
    /// like.
    pub fn form(&self, id: ExprId) -> Option<&Size> {
        self.forms[id].as_ref()
    }

    /// The value of a node that is a size expression.
    pub fn as_size(&self, id: ExprId) -> Option<Size> {
        self.form(id).filter(|_| self.body[id].indices == 0).cloned()
    }

    /// The number of the index that a node is, if it is nothing more.
    pub fn as_index(&self, id: ExprId) -> Option<usize> {
        if let Node::Index(number) = self.body[id].node { Some(number) } else { None }
    }

    /// The value of an expression that must be a size expression.
    pub fn size(mut self, expr: ast::ExprId) -> Checked<Size> {
        let root = self.integer(expr, "a size")?;
        let Some(size) = self.as_size(root) else { return Err(self.not_a_size([root], "this")) };
        self.require_divisors([root]);
        Ok(size)
    }

    /// Reports that something is not a size expression.
    pub fn not_a_size<const N: usize>(&mut self, roots: [ExprId; N], what: &str) -> Reported {
        let span = roots.iter().find(|&&root| self.as_size(root).is_none()).map(|&root| self.body[root].span);
        let error = Diagnostic::error(span.unwrap_or_default(), format!("{what} must be a size expression"));
        let help = self.suggest_size(roots).unwrap_or_else(|| {
            "a size expression uses integer literals, sizes, extents such as `A.0`, `+ - * / % << >>`, `min` and `max`"
                .to_owned()
        });
        self.checker.error(error.help(help))
    }

    /// Advice for expressions that read an integer scalar where a size is needed.
    pub fn suggest_size(&self, roots: impl IntoIterator<Item = ExprId>) -> Option<String> {
        self.body.used_by(roots).find_map(|(expr, _)| match &expr.node {
            Node::Read { tensor, subscripts, .. } if subscripts.is_empty() && !expr.ty.is_float() => {
                let name = &self.checker.def.tensors[*tensor].name;
                Some(format!("`{name}` is a value, not a size: make it a `size {name}` parameter"))
            }
            _ => None,
        })
    }

    /// Requires that no divisor in these size expressions is zero, and that no shift is too far.
    pub fn require_divisors(&mut self, roots: impl IntoIterator<Item = ExprId>) {
        for (expr, _) in self.body.used_by(roots) {
            if let Node::Binary(Binary::Div | Binary::Rem, _, divisor) = expr.node
                && let Some(size) = &self.forms[divisor]
            {
                let span = self.body[divisor].span;
                self.checker.require(Condition::new(size.abs() - 1, span, "a size expression divides by zero"));
            } else if let Node::Binary(Binary::Shl | Binary::Shr, _, count) = expr.node
                && let Some(size) = &self.forms[count]
            {
                let message = format!("a size expression shifts by {{0}}, but may shift only by 0 to {MAX_SHIFT}");
                for holds in [size.clone(), -size + MAX_SHIFT] {
                    self.checker.require(Condition::new(holds, self.body[count].span, &message).quoting([size]));
                }
            }
        }
    }

    /// An expression that must be an integer. Arithmetic on sizes and indices stays an int64.
    pub fn integer(&mut self, expr: ast::ExprId, what: &str) -> Checked<ExprId> {
        let operand = self.expr(expr)?;
        self.as_integer(operand, what)
    }

    pub fn expr(&mut self, root: ast::ExprId) -> Checked<Operand> {
        let file = self.checker.defs.file;
        let (exprs, first) = (file.subtree(root), file.exprs[root].first.index());
        // This comes first, since the arguments of such a call would give errors that are less to the point.
        if let Some((name, span)) = exprs.iter().rev().find_map(|expr| self.as_tensor_call(expr)) {
            return self.fail(not_in_an_expression(name.text, span));
        }
        let mut done: Vec<Checked<Operand>> = Vec::with_capacity(exprs.len());
        let types: FxHashSet<usize> = exprs.iter().filter_map(|expr| Some(self.as_bitcast(expr)?[0].index())).collect();
        for (expr, number) in exprs.iter().zip(first..) {
            let value = match self.as_bitcast(expr) {
                // The name of a type has no value, and nothing asks for one.
                _ if types.contains(&number) => Err(Reported),
                // The list around a pack expands it.
                _ if matches!(expr.kind, Kind::Pack(_)) && exprs.len() > 1 => Err(Reported),
                // But `bitcast` takes no list.
                Some([_, bits]) if matches!(file.exprs[bits].kind, Kind::Pack(_)) => {
                    self.one(&file.exprs[bits], |_| Err(Reported))
                }
                Some([ty, bits]) => done[bits.index() - first].and_then(|bits| self.bitcast(ty, bits, expr.span)),
                None => self.one(expr, |operand| done[operand.index() - first]),
            };
            done.push(value.map(|value| Operand { value, span: expr.span }));
        }
        done[exprs.len() - 1]
    }

    /// The name and span of a call to a def that has a tensor for a parameter, and is given one.
    fn as_tensor_call(&self, expr: &ast::Expr<'a>) -> Option<(Name<'a>, Span)> {
        let Kind::Apply(name, arguments) = &expr.kind else { return None };
        let id = self.checker.called_def(*name, arguments).filter(|_| !self.in_constant)?;
        let has_array = || arguments.iter().any(|&argument| self.checker.is_array(argument));
        let has_dimensions = |param: &ast::Param| param.ty().is_some_and(|ty| !ty.shape.is_empty());
        let is_own = self.checker.defs.visible(name.text, self.checker.id).is_some();
        (is_own && self.checker.defs.syntax(id).params.iter().any(has_dimensions) && has_array())
            .then_some((*name, expr.span))
    }

    fn one(&mut self, expr: &ast::Expr<'a>, operand: impl Fn(ast::ExprId) -> Checked<Operand>) -> Checked<Value> {
        let span = expr.span;
        match expr.kind {
            Kind::Integer(value) => Ok(Value::Literal(value)),
            Kind::Float(single, double) => Ok(self.float(single, double, span)),
            Kind::Imaginary(single, double) => Ok(self.imaginary_literal(single, double, span)),
            Kind::Name(name) => self.name(name),
            Kind::Dimension(name, digits) => self.dimension(name, digits),
            Kind::Apply(name, ref arguments) => {
                let arguments = self.list(arguments, |_, argument| operand(argument));
                self.apply(name, arguments, span)
            }
            Kind::Pack(name) => self.fail(Diagnostic::error(span, format!("the pack `{name}...` cannot stand here"))),
            Kind::Slice(..) => {
                let error = Diagnostic::error(span, "a range can stand only in a slice that is passed to a def");
                self.fail(error.help("use an index, with a range after `where`"))
            }
            Kind::Prefix(op, a) => self.prefix(op, operand(a)?, span),
            Kind::Infix(op, a, b) => self.infix(op, operand(a)?, operand(b)?, span),
            Kind::Choice(condition, a, b) => self.choice(operand(condition)?, operand(a)?, operand(b)?, span),
        }
    }

    fn float(&mut self, single: f32, double: Option<f64>, span: Span) -> Value {
        let single = self.add(Node::Float(single.into()), ScalarType::F32, span);
        match double {
            Some(double) => Value::Flexible { single, double: self.add(Node::Float(double), ScalarType::F64, span) },
            None => Value::Typed(single),
        }
    }

    fn name(&mut self, name: Name<'a>) -> Checked<Value> {
        let is_local = !self.in_constant;
        if let Some(binding) = self.bindings.get(name.text).filter(|_| is_local) {
            return binding.map(|operand| operand.value);
        }
        match (self.checker.lookup(name.text).filter(|_| is_local).cloned(), name.text) {
            (Some(Entity::Size(size)), _) => Ok(Value::Exact(self.add(Node::Size(size), ScalarType::I64, name.span))),
            (Some(Entity::Input(tensor) | Entity::Tensor(tensor)), _) => self.read(tensor, &[], name.span),
            (Some(Entity::Broken), _) => Err(Reported),
            (Some(Entity::Pack(_) | Entity::Type(_)), _) => self.checker.expect_free(name).and(Err(Reported)),
            (None, text) if is_local && self.indices.contains_key(text) => self.index_value(name),
            (None, text) if let Some(value) = self.checker.defs.constant(text, name.span.start.file) => {
                let outer = std::mem::replace(&mut self.in_constant, true);
                let value = value.and_then(|value| self.expr(value));
                self.in_constant = outer;
                Ok(value?.value)
            }
            (None, "inf") => Ok(self.float(f32::INFINITY, Some(f64::INFINITY), name.span)),
            (None, "true" | "false") => Ok(Value::Typed(self.boolean(name.text == "true", name.span))),
            (None, text) if is_local && self.is_unwritten(text) => Err(self.undefined(name)),
            (None, "pi") => Ok(self.float(std::f32::consts::PI, Some(std::f64::consts::PI), name.span)),
            (None, _) if self.in_constant => {
                let error = Diagnostic::error(name.span, format!("`{name}` is not a constant"));
                self.fail(Diagnostic { help: spelling::suggestion(name.text, self.checker.defs.names()), ..error })
            }
            (None, _) if self.target.is_some() => self.index_value(name),
            (None, _) => {
                let help = self.suggest_value(name.text).unwrap_or_else(|| {
                    format!(
                        "a size needs a dimension of its own, as in `float({name}) A`, or a `size {name}` parameter"
                    )
                });
                self.fail(Diagnostic::error(name.span, format!("`{name}` is not defined")).help(help))
            }
        }
    }

    /// A suggestion of the value that a mistyped name may stand for.
    pub fn suggest_value(&self, name: &str) -> Option<String> {
        let local = self.bindings.keys().sorted().chain(self.indices.keys().filter(|index| index.len() > 1));
        spelling::suggestion(
            name,
            local
                .chain(self.checker.scope.keys())
                .copied()
                .chain(self.checker.defs.file.constants.iter().map(|one| one.name.text))
                .chain(["inf", "pi", "true", "false"]),
        )
    }

    fn is_unwritten(&self, name: &str) -> bool {
        self.target == Some(name) || self.checker.pending.contains_key(name)
    }

    fn undefined(&mut self, name: Name) -> Reported {
        self.checker.error(if self.is_unwritten(name.text) {
            let error = Diagnostic::error(name.span, format!("`{name}` is read before it is defined"));
            error.help("assign to it or declare it first; to update the caller's array, make it an `inout` parameter")
        } else if self.checker.is_grad(name) {
            Diagnostic::error(name.span, "`grad` cannot be part of an expression, or take subscripts on its left")
                .help("make it a statement of its own, as in `G = grad(L, W)`")
        } else {
            let error = Diagnostic::error(name.span, format!("no tensor or function named `{name}` is defined here"));
            let known = self.checker.scope.iter().filter(|(_, (entity, _))| !matches!(entity, Entity::Size(_)));
            let known = known.map(|(name, _)| *name).chain(self.checker.defs.names());
            let nearest = spelling::suggestion(name.text, known.chain(Function::all().map(|(name, _)| name)));
            error.help(
                nearest
                    .as_deref()
                    .unwrap_or("a tensor lasts from its first statement to the end of the enclosing braces"),
            )
        })
    }

    pub fn index_value(&mut self, name: Name<'a>) -> Checked<Value> {
        let number = self.index(name)?;
        Ok(Value::Exact(self.add(Node::Index(number), ScalarType::I64, name.span)))
    }

    /// The number of an index, which is new if this is its first mention.
    pub fn index(&mut self, name: Name<'a>) -> Checked<usize> {
        if let Some(number) = self.indices.get_index_of(name.text) {
            return Ok(number);
        }
        self.expect_new(name)?;
        if self.indices.len() == MAX_INDICES {
            self.bindings.insert(name.text, Err(Reported));
            let message = format!("`{name}` is one index too many: a statement may have {MAX_INDICES}");
            return self.fail(Diagnostic::error(name.span, message));
        }
        Ok(self.indices.insert_full(name.text, name).0)
    }

    /// Whether a name has no meaning yet, not counting the built-in ones.
    pub fn is_new(&self, name: Name) -> bool {
        let is_constant = self.checker.defs.constant(name.text, name.span.start.file).is_some();
        !self.bindings.contains_key(name.text)
            && self.checker.lookup(name.text).is_none()
            && !self.is_unwritten(name.text)
            && !is_constant
    }

    fn expect_new(&mut self, name: Name) -> Checked<()> {
        self.checker.expect_unused(name)?;
        let what = match name.text {
            text if self.bindings.contains_key(text) => "a binding",
            text if self.indices.contains_key(text) => "an index",
            text if self.target == Some(text) => "the tensor that this statement writes",
            _ => return Ok(()),
        };
        self.fail(Diagnostic::error(name.span, format!("`{name}` already names {what}")).help("choose another name"))
    }

    /// `where name = value`
    pub fn bind(&mut self, name: Name<'a>, value: ast::ExprId) -> Checked<()> {
        let value = self.expr(value);
        self.expect_new(name)?;
        self.bindings.insert(name.text, value);
        value.map(drop)
    }

    fn dimension(&mut self, name: Name, digits: &str) -> Checked<Value> {
        let tensor = match self.checker.lookup(name.text).filter(|_| !self.in_constant) {
            Some(Entity::Input(tensor) | Entity::Tensor(tensor)) => *tensor,
            Some(Entity::Broken) => return Err(Reported),
            _ => {
                let error = Diagnostic::error(name.span, format!("`{name}` is not a tensor that is defined here"));
                return self.fail(Diagnostic { help: self.suggest_value(name.text), ..error });
            }
        };
        let shape = &self.checker.def.tensors[tensor].shape;
        let Some(extent) = digits.parse().ok().and_then(|dimension: usize| shape.get(dimension)) else {
            let message = format!("`{name}` has no dimension {digits}: it has {}, numbered from 0", shape.len());
            return self.fail(Diagnostic::error(name.span, message));
        };
        Ok(Value::Exact(self.add(Node::Size(extent.clone()), ScalarType::I64, name.span)))
    }

    fn apply(&mut self, name: Name, arguments: Checked<Vec<Operand>>, span: Span) -> Checked<Value> {
        let what = match self.checker.lookup(name.text) {
            _ if self.in_constant => None,
            Some(&Entity::Type(ty)) => return self.builtin(name, Function::Cast(ty), arguments, span),
            Some(Entity::Pack(_)) => Some("a pack"),
            Some(Entity::Input(tensor) | Entity::Tensor(tensor)) => return self.read(*tensor, &arguments?, span),
            Some(Entity::Broken) => return Err(Reported),
            Some(Entity::Size(_)) => Some("a size"),
            None => self.bindings.contains_key(name.text).then_some("a binding"),
        };
        if let Some(what) = what {
            return self.fail(Diagnostic::error(name.span, format!("`{name}` is {what}, so it takes no subscripts")));
        }
        if let Some(def) = self.checker.defs.visible(name.text, self.checker.id).filter(|_| !self.in_constant) {
            return self.scalar_call(def, arguments, span);
        }
        match Function::named(name.text) {
            Some(function) => self.builtin(name, function, arguments, span),
            None if self.in_constant => self.fail(Diagnostic::error(
                name.span,
                format!("`{name}` is not a built-in, and a constant can call nothing else"),
            )),
            None => Err(self.undefined(name)),
        }
    }

    fn builtin(
        &mut self,
        name: Name,
        function: Function,
        arguments: Checked<Vec<Operand>>,
        span: Span,
    ) -> Checked<Value> {
        let arguments = arguments?;
        self.checker.expect_arguments(name.text, function.arity(arguments.len()), arguments.len(), span)?;
        self.function(function, &arguments, span)
    }

    fn read(&mut self, tensor: TensorId, subscripts: &[Operand], span: Span) -> Checked<Value> {
        let known = &self.checker.def.tensors[tensor];
        let rank = known.shape.len();
        if subscripts.len() != rank {
            let error = wrong_rank(&known.name, rank, subscripts.len(), span);
            let help = "an expression reads elements, as in `T(i) = log(X(i))`; only a def takes whole tensors, as in `Y = f(X)`";
            return self.fail(if subscripts.is_empty() { error.help(help) } else { error });
        }
        let subscripts = subscripts.iter().map(|&subscript| self.as_subscript(subscript)).try_collect()?;
        Ok(self.element_at(tensor, subscripts, span))
    }

    /// An element of a tensor.
    pub fn element_at(&mut self, tensor: TensorId, subscripts: Operands, span: Span) -> Value {
        let twin = self.checker.twins.get(&tensor).copied();
        let mut read = |tensor: TensorId| {
            let ty = read_type(self.checker.def.tensors[tensor].element);
            self.add(Node::Read { tensor, subscripts: subscripts.clone(), padding: None }, ty, span)
        };
        match twin {
            Some(twin) => Value::Flexible { single: read(tensor), double: read(twin) },
            None => Value::Typed(read(tensor)),
        }
    }
}

impl Checker<'_> {
    /// The value of an expression that must be a size expression.
    pub fn size(&mut self, expr: ast::ExprId) -> Checked<Size> {
        Resolver::new(self, None).size(expr)
    }
}

/// A shift of one size expression by another, unless the count is known to be out of range.
fn shift_form(op: Binary, value: &Size, count: &Size) -> Option<Size> {
    let may_be_in_range = count.as_constant().is_none_or(|count| (0..=MAX_SHIFT).contains(&count));
    let factor = may_be_in_range.then(|| count.power_of_two())?;
    Some(if op == Binary::Shl { value * factor } else { value.floor_div(factor) })
}

pub fn wrong_rank(name: &str, rank: usize, given: usize, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("`{name}` has {}, but {}", counted(rank, "dimension"), counted(given, "subscript")))
}
