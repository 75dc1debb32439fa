//! Walks over the operations of a function.

use rustc_hash::FxHashSet;

use super::{For, Func, Op, Param, Stage, TensorId};

impl Param {
    /// The tensor that is passed in, unless this is a size.
    pub fn tensor(self) -> Option<TensorId> {
        match self {
            Param::Input(tensor) | Param::Inout { before: tensor, .. } => Some(tensor),
            Param::Size(_) => None,
        }
    }
}

impl Func {
    /// The final values of the results, and then of the `inout` parameters.
    pub fn returned(&self) -> impl Iterator<Item = TensorId> {
        let updated = |param: &Param| if let Param::Inout { after, .. } = *param { Some(after) } else { None };
        self.results.iter().map(|(_, tensor)| *tensor).chain(self.params.iter().filter_map(updated))
    }

    /// Every stage, at any depth, in order.
    pub fn stages(&self) -> Vec<&Stage> {
        self.body.iter().flat_map(Op::stages).collect()
    }
}

impl For {
    /// The tensors that its steps define or update.
    pub fn changing(&self) -> FxHashSet<TensorId> {
        let mut tensors: FxHashSet<TensorId> = self.carried.iter().map(|carried| carried.before).collect();
        for op in &self.body {
            op.walk(&mut |op| tensors.extend(op.defines()));
        }
        tensors
    }
}

impl Op {
    /// The operations directly inside.
    pub fn body(&self) -> &[Op] {
        match self {
            Op::For(each) => &each.body,
            Op::Group(group) => &group.body,
            Op::Stage(_) | Op::Sort(_) | Op::Assert(_) => &[],
        }
    }

    /// Calls `visit` for this operation, and then for each one inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        visit(self);
        self.body().iter().for_each(|op| op.walk(visit));
    }

    /// This stage, or every stage inside, in order.
    pub fn stages(&self) -> Vec<&Stage> {
        let mut stages = Vec::new();
        self.walk(&mut |op| stages.extend(op.as_stage()));
        stages
    }

    /// Whether all the work of this operation is done by its [`Op::stages`], whatever the data.
    pub fn is_all_stages(&self) -> bool {
        let mut found = false;
        self.walk(&mut |op| found |= matches!(op, Op::Sort(_) | Op::For(For { is_conditional: true, .. })));
        !found
    }

    /// The stage, if this is one.
    pub fn as_stage(&self) -> Option<&Stage> {
        if let Op::Stage(stage) = self { Some(stage) } else { None }
    }

    /// This stage, or those of this group: the ones that no loop stands around.
    pub fn own_stages_mut(&mut self) -> Vec<&mut Stage> {
        match self {
            Op::Stage(stage) => vec![stage],
            Op::Group(group) => group.body.iter_mut().flat_map(Op::own_stages_mut).collect(),
            Op::For(_) | Op::Sort(_) | Op::Assert(_) => Vec::new(),
        }
    }

    /// The loop that this is, or that is all of this group.
    pub fn as_loop_mut(&mut self) -> Option<&mut For> {
        match self {
            Op::For(sequence) => Some(sequence),
            Op::Group(group) if group.body.len() == 1 => group.body[0].as_loop_mut(),
            _ => None,
        }
    }

    /// The tensors from outside that this uses, with repeats.
    pub fn captures(&self) -> Vec<TensorId> {
        let (mut used, mut inner) = (Vec::new(), FxHashSet::default());
        self.walk(&mut |op| match op {
            Op::Stage(stage) => {
                used.extend(stage.inputs());
                inner.extend(op.defines());
            }
            Op::Sort(sort) => {
                used.push(sort.input);
                inner.extend(sort.results());
            }
            Op::For(each) => {
                used.extend(each.carried.iter().flat_map(|carried| [carried.init, carried.after]));
                inner.extend(each.carried.iter().flat_map(|carried| [carried.before, carried.result]));
            }
            Op::Group(_) | Op::Assert(_) => {}
        });
        used.retain(|tensor| !inner.contains(tensor));
        used
    }

    /// The tensors that later operations can see.
    pub fn defines(&self) -> Vec<TensorId> {
        match self {
            Op::Stage(stage) => stage.outputs.iter().map(|output| output.tensor).collect(),
            Op::Sort(sort) => sort.results().collect(),
            Op::For(each) => each.carried.iter().map(|carried| carried.result).collect(),
            Op::Group(group) => group.body.iter().flat_map(Op::defines).collect(),
            Op::Assert(_) => Vec::new(),
        }
    }
}
