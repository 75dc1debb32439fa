//! Checks a comprehension: its operator, the type and shape of its target, and its left side.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::checker::Checker;
use super::conditions::Condition;
use super::indices::Uses;
use super::infer::Bounds;
use super::iterated::Iterated;
use super::plain::Left;
use super::resolve::{Resolver, wrong_rank};
use super::stored::Target;
use super::{Assignment, Checked, ExprId, Fill, Index, Range, Statement, TensorId, Update};
use crate::base::size::MAX_EXTENT;
use crate::base::{Combiner, Diagnostic, Size};
use crate::syntax::ast::{self, Assign, Clause, Infix, Kind, Name};

impl<'a> Checker<'a> {
    pub fn assignment(&mut self, written: &ast::Assignment<'a>) -> Checked<()> {
        let (name, target) = (written.target, self.target(written.target));
        let mut resolver = Resolver::new(self, Some(name.text));
        let rank = target.as_ref().ok().and_then(|target| target.shape.as_ref()).map(Vec::len);
        resolver.measure_packs(written, rank);
        resolver.name_left_indices(written);
        resolver.keep_pi_as_index(written);
        let clauses = resolver.clauses(&written.clauses);
        let subscripts = resolver.list(written.subscripts.as_deref().unwrap_or_default(), Resolver::expr);
        let value = resolver.expr(written.value);
        let (target, mut clauses, value) = (target?, clauses?, value?);
        let subscripts: Vec<ExprId> = subscripts?.into_iter().map(|at| resolver.as_subscript(at)).try_collect()?;
        resolver.check_subscripts(&target, &subscripts)?;

        let assign = resolver.checker.effective(written.assign, &target)?;
        let stored = resolver.stored(&target, assign, &subscripts, value)?;
        let sorts = matches!(assign, Assign::Sort | Assign::ArgSort);
        let rank =
            sorts.then(|| resolver.rank(assign, &target, &subscripts, stored.value, &mut clauses)).transpose()?;
        let mut indices = resolver.iterated(&Uses {
            clauses: &clauses,
            subscripts: &subscripts,
            value: stored.value,
            target: target.tensor,
            shape: target.shape.as_deref(),
            combines: matches!(assign, Assign::Combine(_) | Assign::Subtract),
        })?;
        for &argument in &written.equivalent {
            if resolver.checker.whole_tensor(argument).is_none() {
                resolver.expr(argument)?;
            }
        }
        resolver.checker.check_reductions(name, assign, &indices)?;
        rank.map(|rank| resolver.settle_rank(&rank, assign, &mut indices, name)).transpose()?;
        if matches!(assign, Assign::Reset(combiner) if combiner.gives_index()) {
            indices.sort_by_cached_key(|index| index.reduced.then(|| resolver.first_mention(index.number)));
        }

        let left = resolver.checker.left_bounds(&target, &indices);
        let infers_type = target.element.is_none();
        let tensor = match target.tensor {
            Some(tensor) => tensor,
            None => {
                let shape = target.shape.unwrap_or_else(|| resolver.checker.inferred_shape(name, &left));
                resolver.checker.define(name, stored.element, shape)?
            }
        };
        resolver.checker.note_origin(tensor, stored.origin, infers_type);
        let kind = resolver.classify(&subscripts, &indices);
        if assign == Assign::Set && !matches!(kind, Left::Plain) {
            resolver.order_as_written(&mut indices, name)?;
        }
        if sorts {
            let write = resolver.sort(assign, tensor, &indices, &subscripts, &stored, name)?;
            self.fix_precision(tensor);
            let Some(write) = write else { return Ok(()) };
            return self.emit_update(Assignment { defines: target.tensor.is_none(), ..write }, assign, kind, name);
        }
        let statement = |tensor, value| Assignment {
            defines: target.tensor.is_none(),
            exact_sum: stored.exact_sum,
            ..resolver.finish(tensor, &indices, &subscripts, value, name)
        };
        let (single, double) = (statement(tensor, stored.value), stored.double.map(|value| statement(tensor, value)));
        for mut assignment in self.in_both_precisions(single, double) {
            let value_of_index = self.value_of_index(&mut assignment, assign, &indices);
            self.emit_update(assignment.counting_steps(&indices), assign, kind.clone(), name)?;
            value_of_index.into_iter().for_each(|after| self.emit(Statement::Assign(after)));
        }
        Ok(())
    }

    fn target(&mut self, name: Name<'a>) -> Checked<Target<'a>> {
        let tensor = self.writable(name)?;
        let (element, shape) = match (tensor.map(|tensor| &self.def.tensors[tensor]), self.pending.get(name.text)) {
            (Some(defined), _) => (Some(defined.element), Some(defined.shape.clone())),
            (None, Some(annotation)) => (annotation.element, annotation.shape.clone()),
            (None, None) => (None, None),
        };
        Ok(Target { name, tensor, element, shape })
    }

    /// `op=` on an undefined tensor acts as `op=!`.
    fn effective(&mut self, assign: Assign, target: &Target) -> Checked<Assign> {
        let name = target.name;
        let reset = match (assign, target.tensor) {
            (Assign::Combine(combiner), None) => Assign::Reset(combiner),
            (Assign::Subtract | Assign::Divide, None) => {
                let error = Diagnostic::error(
                    name.span,
                    format!("`{name}` is not defined yet, so `{assign}` has nothing to update"),
                );
                return Err(self.error(error.help(format!(
                    "assign to it first; to update the caller's array, make `{name}` an `inout` parameter"
                ))));
            }
            _ => return Ok(assign),
        };
        let warning =
            Diagnostic::warning(name.span, format!("`{name}` is not defined yet, so `{assign}` acts as `{reset}`"));
        self.warn(
            warning.help(format!("write `{reset}`; to update the caller's array, make `{name}` an `inout` parameter")),
        );
        Ok(reset)
    }

    fn check_reductions(&mut self, target: Name, assign: Assign, indices: &[Iterated]) -> Checked<()> {
        let reduced = indices.iter().filter(|index| index.reduced).map(|index| index.name).collect_vec();
        let error = match (assign, &reduced[..]) {
            (Assign::Set, [name, ..]) => {
                let error =
                    Diagnostic::error(name.span, format!("`{name}` is not on the left, and `=` cannot reduce over it"));
                error.help(format!("use `+=!`, `*=!`, `min=!` or `max=!`, or make `{name}` a subscript of `{target}`"))
            }
            (Assign::Divide, [name, ..]) => {
                let error = Diagnostic::error(
                    name.span,
                    format!("`{name}` is not on the left, and `/=` cannot reduce over it"),
                );
                error.help("reduce into a temporary with `*=!`, and divide by that")
            }
            (Assign::Reset(Combiner::ArgMin | Combiner::ArgMax), []) => {
                Diagnostic::error(target.span, format!("`{assign}` needs a reduction index, but this has none"))
            }
            (Assign::Reset(Combiner::ArgMin | Combiner::ArgMax), [_, _, ..])
                if let Some(ragged) =
                    indices.iter().find(|one| one.reduced && matches!(one.range, Range::Dependent(..))) =>
            {
                let message = format!(
                    "`{assign}` gives a position among several ranges, so the bounds of `{}` must be size expressions",
                    ragged.name
                );
                Diagnostic::error(ragged.name.span, message)
            }
            _ => return Ok(()),
        };
        Err(self.error(error))
    }

    /// The number and bounds of each left index, whose start is checked.
    fn left_bounds(&mut self, target: &Target, indices: &[Iterated]) -> Vec<(usize, Bounds)> {
        let mut left = Vec::new();
        for Iterated { number, name, explicit, range, .. } in indices.iter().filter(|index| !index.reduced) {
            let Range::Fixed(lo, hi) = range else { continue };
            if *explicit {
                let message = format!("`{name}` is on the left, so it cannot start at {{0}}");
                let condition =
                    Condition::new(lo.clone(), name.span, message).help("shift the index so that it starts at 0");
                self.require(Condition { when: vec![hi - lo], ..condition.quoting([lo]) });
            } else if target.shape.is_none() {
                let message =
                    format!("the reads let `{name}` start only at {{0}}, which leaves a gap in `{}`", target.name);
                let help = format!(
                    "use `pad`, shift the subscripts, give a range with `where`, or declare `{}` first",
                    target.name
                );
                self.require(Condition::new(-lo, name.span, message).quoting([lo]).help(help));
            }
            let start = if *explicit || target.shape.is_some() { lo.clone() } else { Size::constant(0) };
            left.push((*number, (start, hi.clone())));
        }
        left
    }

    /// The shape that the ranges of its left indices give a new tensor.
    fn inferred_shape(&mut self, name: Name, left: &[(usize, Bounds)]) -> Vec<Size> {
        for (dimension, (_, (lo, hi))) in left.iter().enumerate() {
            let message = format!("dimension {dimension} of `{name}` would be {{0}}, past the limit of {MAX_EXTENT}");
            let condition = Condition::new(-hi + MAX_EXTENT, name.span, message).quoting([hi]);
            self.require(Condition { when: vec![hi - lo], ..condition });
        }
        left.iter().map(|(_, bounds)| extent(bounds)).collect()
    }

    /// Emits a statement in the form that its operator and left side call for.
    fn emit_update(&mut self, mut assignment: Assignment, assign: Assign, left: Left, name: Name) -> Checked<()> {
        let (combiner, may_scatter) = match assign {
            Assign::Divide | Assign::Sort | Assign::ArgSort => (Combiner::Add, false),
            Assign::Set | Assign::Subtract => (Combiner::Add, true),
            Assign::Combine(combiner) => (combiner, true),
            Assign::Reset(combiner) => (combiner, assignment.defines && !combiner.gives_index()),
        };
        assignment.update = match assign {
            Assign::Set | Assign::Divide | Assign::Sort | Assign::ArgSort => Update::Set,
            Assign::Combine(_) | Assign::Subtract => Update::Combine(combiner),
            Assign::Reset(_) => Update::Reset(combiner),
        };
        let message = format!("several points may write one element of `{name}`, which `{assign}` does not allow here");
        let help = "use `=`, `+=`, `*=`, `min=` or `max=`; for `!`, reduce into a new tensor and then assign that";
        match left {
            Left::Plain => {}
            Left::Scatter if !may_scatter => return Err(self.error(Diagnostic::error(name.span, message).help(help))),
            Left::PlainIf(margin) if !may_scatter => {
                let when = assignment.indices.iter().filter(|index| !index.reduced).filter_map(Index::length).collect();
                self.require(Condition { when, ..Condition::new(margin, name.span, message).help(help) });
            }
            Left::PlainIf(margin) if assign == Assign::Set || assignment.defines && combiner != Combiner::Add => {
                self.emit_either(assignment, combiner, &margin);
                return Ok(());
            }
            Left::Scatter | Left::PlainIf(_) => {
                self.emit_scatter(assignment, combiner);
                return Ok(());
            }
        }
        self.emit(Statement::Assign(assignment));
        Ok(())
    }

    fn emit_scatter(&mut self, assignment: Assignment, combiner: Combiner) {
        if assignment.defines {
            self.emit(Statement::Fill(Fill { tensor: assignment.target, identity: combiner, place: assignment.place }));
        }
        let update = if assignment.update == Update::Set { Update::Replace } else { Update::Scatter(combiner) };
        self.emit(Statement::Assign(Assignment { defines: false, update, ..assignment }));
    }

    /// The elements that `op=!` misses are zero if it is plain, and the identity if it is a scatter, and `=` is far
    /// quicker if it is plain. Where the sizes decide which it is, both forms are emitted: the first with a range that
    /// may be empty, the second in a loop of one step or none.
    fn emit_either(&mut self, assignment: Assignment, combiner: Combiner, margin: &Size) {
        let is_plain = (margin + 1).at_least(0).at_most(1);
        let mut plain = assignment.clone();
        if let Some(Range::Fixed(lo, hi)) = plain.indices.first_mut().map(|index| &mut index.range) {
            *hi = &*lo + (&*hi - &*lo) * &is_plain;
        }
        self.emit(Statement::Assign(plain));
        let scatter =
            self.within_loop("scatter", is_plain, 1.into(), |checker, _| checker.emit_scatter(assignment, combiner));
        self.emit(scatter);
    }
}

impl<'a> Resolver<'_, 'a> {
    /// Numbers the bare left subscripts first, so that they hide built-in constants and errors point at them.
    fn name_left_indices(&mut self, written: &ast::Assignment<'a>) {
        let file = self.checker.defs.file;
        for name in written.subscripts.iter().flatten().filter_map(|&subscript| file.bare_name(subscript)) {
            let bound = written
                .clauses
                .iter()
                .any(|clause| matches!(clause, Clause::Binding(other, _) if other.text == name.text));
            if !bound && self.is_new(name) {
                _ = self.index(name);
            }
        }
    }

    /// Makes `pi` an index if it stands as one: in a `where` range, or in a subscript by way of arithmetic alone.
    fn keep_pi_as_index(&mut self, written: &ast::Assignment<'a>) {
        let file = self.checker.defs.file;
        let mut open = written.subscripts.clone().unwrap_or_default();
        let (mut roots, mut bindings, mut found) = (open.clone(), Vec::new(), None);
        for clause in &written.clauses {
            match *clause {
                Clause::Range(name, _) => found = found.or(Some(name).filter(|name| name.text == "pi")),
                Clause::Binding(name, value) => bindings.push((name.text, value)),
                Clause::Exists(value) => roots.push(value),
            }
        }
        if !self.is_new(Name { text: "pi", ..written.target }) || bindings.iter().any(|(name, _)| *name == "pi") {
            return;
        }
        roots.extend(bindings.iter().map(|(_, value)| *value).chain([written.value]));
        for expr in roots.into_iter().flat_map(|root| file.subtree(root)) {
            if let Kind::Apply(name, subscripts) = &expr.kind
                && self.checker.tensor_named(name.text).is_some()
            {
                open.extend(subscripts);
            }
        }
        let mut bindings: FxHashMap<_, _> = bindings.into_iter().collect();
        while let Some(expr) = open.pop().filter(|_| found.is_none()) {
            match file.exprs[expr].kind {
                Kind::Name(name) if name.text == "pi" => found = Some(name),
                Kind::Name(name) => open.extend(bindings.remove(name.text)),
                Kind::Prefix(_, a) => open.push(a),
                Kind::Infix(Infix::Binary(_), a, b) => open.extend([a, b]),
                _ => {}
            }
        }
        found.into_iter().for_each(|name| _ = self.index(name));
    }

    /// Puts the indices of `=` in the order in which they first stand in the text, which says which write is the last.
    fn order_as_written(&mut self, indices: &mut [Iterated], target: Name) -> Checked<()> {
        indices.sort_by_cached_key(|index| self.first_mention(index.number));
        for (at, index) in indices.iter().enumerate() {
            let Range::Dependent(lo, hi) = index.range else { continue };
            if let Some(later) = indices[at..].iter().find(|later| self.indices_of(&[lo, hi]) >> later.number & 1 == 1)
            {
                let message = format!(
                    "several points may write one element of `{target}`, so `{}` must stand before `{}`, whose bounds use it",
                    later.name, index.name
                );
                return self.fail(Diagnostic::error(target.span, message));
            }
        }
        Ok(())
    }

    fn check_subscripts(&mut self, target: &Target, subscripts: &[ExprId]) -> Checked<()> {
        let name = target.name;
        match &target.shape {
            Some(shape) if shape.len() != subscripts.len() => {
                self.fail(wrong_rank(name.text, shape.len(), subscripts.len(), name.span))
            }
            None if !subscripts.iter().map(|&id| self.as_index(id)).chain([None]).all_unique() => {
                let message =
                    format!("the shape of `{name}` is not known yet, so its subscripts must be distinct indices");
                self.fail(
                    Diagnostic::error(name.span, message).help(format!("declare it first, as in `float(N) {name}`")),
                )
            }
            _ => Ok(()),
        }
    }

    /// A plain `=` that keeps only the nodes that are evaluated.
    pub fn finish(
        &self,
        target: TensorId,
        indices: &[Iterated],
        subscripts: &[ExprId],
        value: ExprId,
        name: Name,
    ) -> Assignment {
        let order = indices.iter().map(|index| index.number).collect_vec();
        let indices = indices.iter().map(|index| Index {
            name: index.name.to_string(),
            reduced: index.reduced,
            range: index.range.clone(),
        });
        Assignment::new(target, indices.collect(), subscripts.to_vec(), value, name.span.start)
            .with_body(&self.body, &order)
    }
}

/// The extent that a range gives a new tensor: its end, or 0 if it is empty.
fn extent((lo, hi): &Bounds) -> Size {
    match lo.as_constant() {
        Some(..=0) => hi.at_least(0),
        _ => hi.at_least(0) * (hi - lo).at_least(0).at_most(1),
    }
}
