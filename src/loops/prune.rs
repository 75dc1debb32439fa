//! Removes what has no effect: operations, loads, carried values, and whole loops and choices.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Block, Function, Inst, Value};

/// What needs what. The nodes are the values, then the loops and choices in the order of the text.
struct Needs {
    edges: Vec<SmallVec<[u32; 4]>>,
    roots: Vec<u32>,
}

impl Needs {
    fn add(&mut self, value: Value, needs: &[Value], around: Option<u32>) {
        self.edges[value.index()].extend(needs.iter().map(|need| need.as_u32()).chain(around));
    }

    fn control(&mut self, condition: Value, around: Option<u32>) -> Option<u32> {
        self.edges.push(around.into_iter().chain([condition.as_u32()]).collect());
        Some(self.edges.len() as u32 - 1)
    }

    fn block(&mut self, block: &Block, around: Option<u32>) {
        for inst in &block.insts {
            match inst {
                Inst::Op(result, ..) | Inst::Load(result, _) => self.add(*result, &inst.operands(), around),
                Inst::Loop { carried, body, repeat } => {
                    let this = self.control(*repeat, around);
                    for (carry, &next) in carried.iter().zip(&body.yields) {
                        self.add(carry.result, &[carry.current], this);
                        self.add(carry.current, &[carry.init, next], this);
                    }
                    self.block(body, this);
                }
                Inst::If { condition, arms, results, .. } => {
                    let this = self.control(*condition, around);
                    for (at, &result) in results.iter().enumerate() {
                        self.add(result, &[arms[0].yields[at], arms[1].yields[at]], this);
                    }
                    arms.iter().for_each(|arm| self.block(arm, this));
                }
                _ => self.roots.extend(inst.operands().iter().map(|operand| operand.as_u32()).chain(around)),
            }
        }
    }

    fn live(mut self) -> Vec<bool> {
        let mut live = vec![false; self.edges.len()];
        while let Some(node) = self.roots.pop() {
            if !std::mem::replace(&mut live[node as usize], true) {
                self.roots.extend_from_slice(&self.edges[node as usize]);
            }
        }
        live
    }
}

/// Keeps only what a store, a call or another effect needs.
pub fn prune(function: &mut Function) {
    let mut needs = Needs { edges: vec![SmallVec::new(); function.values.len()], roots: Vec::new() };
    needs.block(&function.body, None);
    let live = needs.live();
    let (values, controls) = live.split_at(function.values.len());
    sweep(&mut function.body, values, &mut controls.iter());
}

/// Removes what is not live. `controls` says that of each loop and choice, in the order of the text.
fn sweep(block: &mut Block, live: &[bool], controls: &mut std::slice::Iter<'_, bool>) {
    block.insts.retain_mut(|inst| match inst {
        Inst::Op(result, ..) | Inst::Load(result, _) => live[result.index()],
        Inst::Loop { carried, body, .. } => {
            let needed = controls.next() == Some(&true);
            keep_beside(&mut body.yields, carried.iter().map(|carry| live[carry.current.index()]));
            carried.retain(|carry| live[carry.current.index()]);
            sweep(body, live, controls);
            needed
        }
        Inst::If { arms, results, .. } => {
            let needed = controls.next() == Some(&true);
            for arm in arms {
                keep_beside(&mut arm.yields, results.iter().map(|result| live[result.index()]));
                sweep(arm, live, controls);
            }
            results.retain(|result| live[result.index()]);
            needed
        }
        _ => true,
    });
}

/// Keeps the yields for which `keep`, taken in step with them, is true.
fn keep_beside(yields: &mut Vec<Value>, mut keep: impl Iterator<Item = bool>) {
    yields.retain(|_| keep.next() == Some(true));
}
