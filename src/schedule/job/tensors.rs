//! The tensors of some jobs that run in one set of tile loops.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::schedule::buffers::{Buffers, blank_view};
use crate::schedule::plan::Views;
use crate::tc::bounds::{Limits, Values};
use crate::tc::{Func, Stage, Tensor, TensorId};

/// What some jobs read and write. The tensors that the scheduler adds for them exist only here, so a candidate that is
/// dropped leaves nothing behind.
#[derive(Clone)]
pub struct Tensors {
    /// Where each is. The view of a local one is only likely, until its tile is known.
    pub views: Views,
    /// Those that exist a tile at a time, and are laid out to suit whatever writes them.
    pub locals: FxHashMap<TensorId, Tensor>,
    /// The values that the elements of some may have.
    pub contents: FxHashMap<TensorId, Values>,
    next: usize,
}

impl Tensors {
    /// Those of some stages, each in its own buffer.
    pub fn of(stages: &[&Stage], func: &Func, buffers: &Buffers) -> Tensors {
        let mut views = Views::default();
        for tensor in stages.iter().flat_map(|stage| accessed(stage)) {
            views.entry(tensor).or_insert_with(|| buffers.view(func, tensor));
        }
        Tensors { views, locals: FxHashMap::default(), contents: FxHashMap::default(), next: func.tensors.len() }
    }

    /// Whether a tensor exists a tile at a time.
    pub fn is_local(&self, tensor: TensorId) -> bool {
        self.locals.contains_key(&tensor)
    }

    /// A number that no tensor has yet.
    pub fn new_id(&mut self) -> TensorId {
        self.next += 1;
        TensorId::new(self.next - 1)
    }

    /// Makes a tensor exist a tile at a time.
    pub fn make_local(&mut self, id: TensorId, tensor: Tensor) {
        self.views.insert(id, blank_view(&tensor));
        self.locals.insert(id, tensor);
    }

    /// Adds a tensor that exists a tile at a time.
    pub fn add_local(&mut self, tensor: Tensor) -> TensorId {
        let id = self.new_id();
        self.make_local(id, tensor);
        id
    }

    /// The views that a stage needs.
    pub fn views_of(&self, stage: &Stage) -> Views {
        accessed(stage).map(|tensor| (tensor, self.views[&tensor].clone())).collect()
    }

    /// Those of one stage, with their layouts taken as final.
    pub fn laid_out(&self, stage: &Stage) -> Tensors {
        Tensors {
            views: self.views_of(stage),
            locals: FxHashMap::default(),
            contents: self.contents.clone(),
            next: self.next,
        }
    }

    /// The values that each node of a stage may have.
    pub fn values(&self, stage: &Stage, limits: &Limits) -> Vec<Values> {
        limits.inside_stage(stage).of_nodes_reading(&stage.body, |tensor| self.contents.get(&tensor).copied())
    }
}

/// The tensors that a stage loads or stores, with repeats.
fn accessed(stage: &Stage) -> impl Iterator<Item = TensorId> {
    stage.accesses().map(|(tensor, ..)| tensor)
}
