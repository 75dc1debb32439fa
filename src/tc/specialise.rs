//! Fixes sizes, and folds what that makes constant.

use rustc_hash::FxHashSet;

use super::{Assert, Binary, Body, Expr, ExprId, Func, Load, Node, Op, Param, Stage, Subscript, Unary};
use crate::base::size::Ranges;
use crate::base::{Place, ScalarType, Size, Symbol};

impl Func {
    /// Replaces each `Symbol::Size` that has a value in `values`. The others keep their numbers.
    pub fn specialise(&mut self, values: &[Option<i64>]) {
        self.fix_sizes(values);
        self.drop_empty_loops();
    }

    /// Likewise, but every tensor value stays.
    pub fn fix_sizes(&mut self, values: &[Option<i64>]) {
        self.rewrite_sizes(|number| values.get(number).copied().flatten().map(Size::constant));
    }

    /// Removes the sizes that no parameter gives, as those that were fixed, and renumbers the rest.
    pub fn drop_fixed_sizes(&mut self) {
        let (given, mut numbers) = (self.given_sizes(), vec![0; self.sizes.len()]);
        for (old, name) in std::mem::take(&mut self.sizes).into_iter().enumerate().filter(|(old, _)| given[*old]) {
            numbers[old] = self.sizes.len() as u32;
            self.sizes.push(name);
        }
        for param in &mut self.params {
            if let Param::Size(number) = param {
                *number = numbers[*number as usize];
            }
        }
        self.rewrite_sizes(|old| (numbers[old] != old as u32).then(|| Symbol::Size(numbers[old]).into()));
    }

    /// For each size, whether it is a parameter or a whole dimension of one.
    pub(super) fn given_sizes(&self) -> Vec<bool> {
        let symbols = self.params.iter().flat_map(|param| match *param {
            Param::Size(number) => vec![Symbol::Size(number)],
            Param::Input(tensor) | Param::Inout { before: tensor, .. } => {
                self.tensors[tensor].shape.iter().filter_map(Size::as_symbol).collect()
            }
        });
        let symbols: FxHashSet<Symbol> = symbols.collect();
        (0..self.sizes.len() as u32).map(|number| symbols.contains(&Symbol::Size(number))).collect()
    }

    fn rewrite_sizes(&mut self, new: impl Fn(usize) -> Option<Size>) {
        let value = |symbol| if let Symbol::Size(number) = symbol { new(number as usize) } else { None };
        let exact = |size: &Size| match size.any_symbol(|symbol| value(symbol).is_some()) {
            true => size.substitute(&value),
            false => size.clone(),
        };
        for extent in self.tensors.values_mut().flat_map(|tensor| &mut tensor.shape) {
            *extent = exact(extent);
        }
        replace_sizes(&mut self.body, &exact);
    }
}

/// Passes every exact expression of some operations through `exact`, and folds what that makes constant.
pub fn replace_sizes(ops: &mut Vec<Op>, exact: &impl Fn(&Size) -> Size) {
    ops.retain_mut(|op| {
        match op {
            Op::Stage(stage) => stage.substitute(exact),
            Op::Assert(assert) => {
                *assert = assert.map(exact);
                let passes = assert.holds.as_constant().is_some_and(|room| room >= 0);
                let never_runs = assert.when.iter().any(|length| length.as_constant().is_some());
                return !(passes || never_runs);
            }
            Op::Sort(sort) => (sort.lo, sort.hi) = (exact(&sort.lo), exact(&sort.hi)),
            Op::For(each) => {
                (each.lo, each.hi) = (exact(&each.lo), exact(&each.hi));
                replace_sizes(&mut each.body, exact);
            }
            Op::Group(group) => replace_sizes(&mut group.body, exact),
        }
        true
    });
}

impl Assert {
    /// This assertion with its expressions replaced, and without the conditions that then plainly hold.
    pub fn map(&self, exact: impl Fn(&Size) -> Size) -> Assert {
        let open = |length: &Size| length.as_constant().is_none_or(|length| length <= 0);
        Assert {
            holds: exact(&self.holds),
            when: self.when.iter().map(&exact).filter(open).collect(),
            site: self.site.clone(),
            values: self.values.iter().map(&exact).collect(),
        }
    }

    /// Whether this is proved to pass, for all values in `ranges`, wherever it does not overflow.
    pub fn never_fails(&self, ranges: &Ranges) -> bool {
        let excuses =
            |length: &Size| (-length).is_nonnegative(ranges) || (&self.holds - length + 1).is_nonnegative(ranges);
        self.holds.is_nonnegative(ranges) || self.when.iter().any(excuses)
    }
}

impl Stage {
    /// Passes every exact expression through `exact`, and folds constants.
    pub fn substitute(&mut self, exact: impl Fn(&Size) -> Size) {
        self.rebuild(exact, |body, _, expr, place| body.add_folded(expr, place));
        let body = std::mem::take(&mut self.body);
        for subscript in self.outer_subscripts() {
            // A computed bound or scatter may not turn into one that uses axes: its stage is laid out for data.
            if let Some(constant) = subscript.data().and_then(|id| body.integer(id)).and_then(|n| n.try_into().ok()) {
                *subscript = Subscript::Exact(Size::constant(constant));
            }
        }
        self.body = body;
        self.compact();
    }
}

impl Body {
    /// The value of a constant integer or bool.
    pub fn integer(&self, id: ExprId) -> Option<i128> {
        match self[id] {
            Expr { node: Node::Const(bits), ty } if ty.is_signed() => Some(i128::from(bits as i64)),
            Expr { node: Node::Const(bits), ty } if !ty.is_float() => Some(i128::from(bits)),
            _ => None,
        }
    }

    /// Adds a node, or something simpler with the same bits and the same errors.
    pub fn add_folded(&mut self, expr: Expr, place: Place) -> ExprId {
        let Expr { node, ty } = expr;
        let known = |id| self.integer(id);
        let same = match node {
            Node::Select(condition, a, b) => known(condition).map(|holds| if holds != 0 { a } else { b }),
            Node::Cast(a) if self[a].ty == ty => Some(a),
            Node::Part(part, z) if let Node::Complex(real, imaginary) = self[z].node => {
                Some([real, imaginary][part as usize])
            }
            _ => None,
        };
        same.unwrap_or_else(|| {
            let node = match (self.fold(&node, ty), node) {
                (Some(bits), _) => Node::Const(bits),
                (None, Node::Load(load)) => {
                    Node::Load(Load { subscripts: load.subscripts.iter().map(|s| self.plainest(s)).collect(), ..load })
                }
                (None, node) => node,
            };
            self.add(node, ty, place)
        })
    }

    /// A subscript, as an exact one if it can be.
    fn plainest(&self, subscript: &Subscript) -> Subscript {
        let exact = subscript.data().and_then(|id| match &self[id].node {
            Node::Exact(size) => Some(size.clone()),
            _ => Some(Size::constant(self.integer(id)?.try_into().ok()?)),
        });
        let exact = exact.filter(|size| size.is_modest() && i32::try_from(size.offset()).is_ok());
        exact.map_or_else(|| subscript.clone(), Subscript::Exact)
    }

    /// The bits of a node whose operands are constant integers.
    fn fold(&self, node: &Node, ty: ScalarType) -> Option<u64> {
        let known = |id| self.integer(id);
        let value = match *node {
            Node::Exact(ref size) => size.as_constant()?.into(),
            Node::Cast(a) if ty == ScalarType::F64 => return Some((known(a)? as f64).to_bits()),
            Node::Cast(a) if ty == ScalarType::F32 => return Some(f64::from(known(a)? as f32).to_bits()),
            Node::Cast(a) | Node::Narrow(a, _) => known(a)?,
            Node::Unary(Unary::Not, a) if ty == ScalarType::Bool => 1 - known(a)?,
            Node::Binary(Binary::And, a, b) => known(a)? & known(b)?,
            Node::Binary(Binary::Or, a, b) => known(a)? | known(b)?,
            Node::Compare(compare, a, b) => compare.holds(known(a)?, known(b)?).into(),
            _ => return None,
        };
        let (least, greatest) = ty.int_range()?;
        (least..=greatest).contains(&value).then_some(value as u64)
    }
}
