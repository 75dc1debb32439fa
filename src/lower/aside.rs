//! Keeps a scatter that reads its own target from needing a copy of all of it.
//!
//! ```text
//! before:  A(p, j) = A(k, j)        after:  Row(j) = A(k, j)
//!                                           A(p, j) = Row(j)
//! ```

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::Lowerer;
use crate::base::{Size, read_type};
use crate::tc::{Expr, ExprId, Load, Node, Output, Stage, Subscript, Tensor, every_dimension};

impl Lowerer<'_> {
    /// Emits a stage for each subscript or value of a replacing scatter that reads its base, and reads their results.
    pub(super) fn set_reads_aside(&mut self, stage: &mut Stage) {
        let (output, place) = (stage.outputs[0].clone(), stage.place);
        // With more indices than dimensions, the points may well outnumber the elements.
        if !stage.writes_in_order() || !stage.reductions.is_empty() || stage.axes.len() > output.subscripts.len() {
            return;
        }
        let ranges = stage.axes.iter().filter_map(|axis| axis.interval()).collect_vec();
        let shape = ranges.iter().map(|range| range.length().interval(&self.loops).last.at_least(0)).collect_vec();
        let point = ranges.iter().enumerate().map(|(at, range)| Subscript::Exact(Size::axis(at) - &range.first));
        let (point, unproved) = (point.collect_vec(), every_dimension(shape.len()));
        for root in output.roots().unique() {
            let reached = stage.body.reachable([root]);
            if !stage.loads().any(|(id, load)| reached[id.index()] && Some(load.tensor) == output.base) {
                continue;
            }
            let (name, element) = (format!("{}_aside", self.func.tensors[output.tensor].name), stage.body[root].ty);
            let tensor = self.func.tensors.push(Tensor::new(name, element, shape.clone()));
            let aside = Output::new(tensor, None, point.clone(), root);
            self.emit(Stage { outputs: vec![aside], ..stage.clone() });
            let read = Node::Load(Load { tensor, subscripts: point.clone(), padding: None, unproved });
            let read = stage.body.add(read, read_type(element), place);
            let read = stage.body.add_folded(Expr { node: Node::Cast(read), ty: element }, place);
            stage.map_roots(|id: ExprId| if id == root { read } else { id }, Size::clone);
        }
    }
}
