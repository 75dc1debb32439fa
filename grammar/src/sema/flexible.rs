//! Tensors that are computed from no float, and so take their precision from what they meet, as a literal does.
//!
//! ```text
//! dx = 0.1               dx = 0.1f    twin = double(0.1)
//! Y(i) = dx * D(i)       Y(i) = twin * D(i)
//! ```
//! Such a tensor is a float with a double twin, and each statement that writes the one writes the other. It stops being
//! flexible when a float is stored in it. In the end, the twins that nothing reads are dropped.

use rustc_hash::{FxHashMap, FxHashSet};

use super::checker::Checker;
use super::{Assignment, Node, Statement, Tensor, TensorId, types};

impl Checker<'_> {
    /// The statements to emit for one. `double` is its copy in double, if it leaves its target flexible.
    pub fn in_both_precisions(&mut self, single: Assignment, double: Option<Assignment>) -> Vec<Assignment> {
        let tensor = single.target;
        if let Some(mut double) = double {
            let element = types::doubled(self.def.tensors[tensor].element);
            let new_twin = || self.def.tensors.push(Tensor { element, ..self.def.tensors[tensor].clone() });
            double.target = *self.twins.entry(tensor).or_insert_with(new_twin);
            self.all_twins.insert(double.target);
            // Each must see the other's tensor as it was. A comparison can make either read that.
            let reads = |a: &Assignment, b: &Assignment| a.body.tensors().any(|read| read == b.target);
            match (reads(&single, &double), reads(&double, &single)) {
                (_, false) => return vec![single, double],
                (false, true) => return vec![double, single],
                (true, true) => {}
            }
        }
        self.fix_precision(tensor);
        vec![single]
    }

    /// From here on a tensor is not flexible, if it was.
    pub fn fix_precision(&mut self, tensor: TensorId) {
        let Some(twin) = self.twins.remove(&tensor) else { return };
        for each in self.loops.iter_mut().filter(|each| tensor < each.first_tensor) {
            each.fixed.push((tensor, twin));
        }
    }

    /// At the end of a loop, copies each tensor that it has fixed to its twin, which the next step may read.
    pub fn refresh_twins(&mut self) {
        for (tensor, twin) in self.loops.last_mut().map(|each| std::mem::take(&mut each.fixed)).unwrap_or_default() {
            let (place, element) = (self.def.place, self.def.tensors[tensor].element);
            let copy = Assignment::of_each(twin, &self.def.tensors[tensor].shape, place, |body, point| {
                let read = body.read(tensor, element, point, place.into());
                body.add(Node::Cast(read), types::doubled(element), place.into())
            });
            self.emit(Statement::Assign(copy));
        }
    }

    pub fn drop_unread_twins(&mut self) {
        if self.all_twins.is_empty() {
            return;
        }
        let mut reads = FxHashMap::default();
        note_reads(&self.def.body, &self.all_twins, &mut reads);
        let mut unread = std::mem::take(&mut self.all_twins);
        let mut open = vec![None];
        while let Some(reader) = open.pop() {
            open.extend(reads.remove(&reader).into_iter().flatten().filter(|twin| unread.remove(twin)).map(Some));
        }
        drop_writes(&mut self.def.body, &unread);
    }
}

/// Collects the tensors that are read to compute each twin, and under `None` those that are read for anything else.
fn note_reads(body: &[Statement], twins: &FxHashSet<TensorId>, reads: &mut FxHashMap<Option<TensorId>, Vec<TensorId>>) {
    for statement in body {
        match statement {
            Statement::Check(_) | Statement::Fill(_) | Statement::Sort(_) => {}
            Statement::Assign(assignment) => {
                reads.entry(twins.get(&assignment.target).copied()).or_default().extend(assignment.body.tensors());
            }
            Statement::Gradient(gradient) => reads.entry(None).or_default().extend(gradient.by.iter().map(|by| by.0)),
            Statement::Call(call) => reads.entry(None).or_default().extend(&call.arguments),
            Statement::For(each) => note_reads(&each.body, twins, reads),
        }
    }
}

fn drop_writes(body: &mut Vec<Statement>, tensors: &FxHashSet<TensorId>) {
    body.retain_mut(|statement| match statement {
        Statement::Check(_) | Statement::Sort(_) | Statement::Call(_) | Statement::Gradient(_) => true,
        Statement::Fill(fill) => !tensors.contains(&fill.tensor),
        Statement::Assign(assignment) => !tensors.contains(&assignment.target),
        Statement::For(each) => {
            each.updates.retain(|tensor| !tensors.contains(tensor));
            drop_writes(&mut each.body, tensors);
            true
        }
    });
}
