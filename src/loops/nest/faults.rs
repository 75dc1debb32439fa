//! Checks that end a call with an error.
//!
//! A node that may be skipped is computed harmlessly, and its fault is raised afterwards, where its value was needed.

use std::mem::offset_of;

use cranelift_entity::EntityRef;
use tcomp_runtime::abi::Fault;

use super::code::{Code, FAULT, word};
use super::tile::Tile;
use super::trouble::{Culprit, Trouble};
use crate::loops::{Address, Block, Condition, Inst, Lane, Op, Type, Value};
use crate::tc::{Assert, ExprId, Node, Site};

impl Code<'_> {
    /// Checks a condition on sizes.
    pub fn assert(&mut self, assert: &Assert) {
        self.when_positive(&assert.when, |code| {
            code.builder.anchor();
            let ((value, overflow), zero) = (code.checked_size(&assert.holds), code.builder.index(0));
            let negative = code.builder.compare(Condition::Lt, value, zero);
            let bad = code.builder.apply(Op::Or, &[negative, overflow]);
            code.fail_if(bad, &assert.site, |code| assert.values.iter().map(|value| code.size(value)).collect());
        });
    }

    /// Fails if some lane of `bad` is true, quoting one such lane.
    pub fn raise(&mut self, trouble: &Trouble, bad: Value) {
        let ty = self.builder.ty(bad);
        let any = if ty.lanes == 1 { bad } else { self.builder.op(Op::Any, Type::BOOL, &[bad]) };
        self.fail_if(any, &trouble.site, |code| {
            let first = match trouble.culprit {
                Culprit::None => return Vec::new(),
                Culprit::Value(value, signed) => {
                    let value = code.greatest_where(bad, value);
                    code.widen_index(value, signed)
                }
                Culprit::Linear(ref first, step) => {
                    let lanes = code.builder.ramp(ty.with(Lane::I32), -1);
                    let back = code.greatest_where(bad, lanes);
                    let back = code.builder.convert(back, Lane::I64);
                    let back = code.name(back);
                    code.size(&(first - back * step))
                }
            };
            vec![first, code.size(&trouble.extent)]
        });
    }

    fn greatest_where(&mut self, mask: Value, value: Value) -> Value {
        let ty = self.builder.ty(value);
        if ty.lanes == 1 {
            return value;
        }
        let least = self.builder.bits(ty, ty.lane.sign_bit());
        let chosen = self.builder.select(mask, value, least);
        self.across_lanes(vec![vec![chosen]], |code, a, b| vec![code.builder.apply(Op::Max, &[a[0], b[0]])])[0][0]
    }

    /// Records a fault and leaves the function, if a scalar condition holds.
    pub fn fail_if(&mut self, bad: Value, site: &Site, values: impl FnOnce(&mut Self) -> Vec<Value>) {
        if self.builder.as_constant(bad) == Some(0) {
            return;
        }
        let number = self.sites.insert_full(site.clone()).0 as i64 + 1;
        let failing = self.arm(|code| {
            let (values, fault) = (values(code), code.symbol(FAULT));
            let field = |offset: usize| Address { offset: offset as i32, ..fault.into() };
            let claimed = code.builder.effect(Type::INDEX, |old| Inst::Claim(old, field(offset_of!(Fault, claimed))));
            let (zero, number) = (code.builder.index(0), code.builder.index(number));
            let first = code.builder.compare(Condition::Eq, claimed, zero);
            code.builder.when(first, false, &[], |builder| {
                builder.store(number, word(field(offset_of!(Fault, site))));
                for (at, value) in values.into_iter().enumerate() {
                    builder.store(value, word(field(offset_of!(Fault, values) + 8 * at)));
                }
                Vec::new()
            });
            code.builder.push(Inst::Return(number));
            Vec::new()
        });
        self.builder.choose(bad, true, [failing, Block::default()]);
    }

    /// Returns a field of the fault, unless it is zero.
    pub fn return_if_nonzero(&mut self, offset: usize) {
        let address = Address { offset: offset as i32, ..self.symbol(FAULT).into() };
        let (site, zero) = (self.builder.load_here(Type::INDEX, word(address)), self.builder.index(0));
        let failed = self.builder.compare(Condition::Ne, site, zero);
        self.builder.when(failed, true, &[], |builder| {
            builder.push(Inst::Return(site));
            Vec::new()
        });
    }
}

impl Tile<'_> {
    /// Raises an error now if its node is sure to be needed, and says whether it did. Otherwise keeps it for later.
    pub fn report(&mut self, code: &mut Code, node: Option<ExprId>, point: usize, trouble: Trouble) -> bool {
        if let Some(node) = node.filter(|node| !self.analysis.certain[node.index()]) {
            self.troubles.push((node, point, trouble));
            return false;
        }
        let bad = self.only_active(code, trouble.bad, point);
        code.raise(&trouble, bad);
        true
    }

    /// Raises the errors that were kept, at the lanes of some points where `roots` needed their nodes.
    pub fn raise_needed(&mut self, code: &mut Code, roots: &[ExprId], points: &[usize]) {
        let troubles = std::mem::take(&mut self.troubles);
        let body = &self.analysis.nest.stage.body;
        for &point in points.iter().filter(|_| !troubles.is_empty()) {
            let mut needed: Vec<Option<Value>> = vec![None; body.len()];
            let always = code.builder.bits(Type::BOOL, 1);
            roots.iter().for_each(|root| needed[root.index()] = Some(always));
            for (id, expr) in body.iter().rev() {
                let Some(here) = needed[id.index()].filter(|_| self.analysis.fallible[id.index()]) else { continue };
                let operands = expr.node.operands();
                for (position, &operand) in operands.iter().enumerate() {
                    let chosen = match &expr.node {
                        _ if !self.analysis.fallible[operand.index()] => continue,
                        Node::Select(condition, ..) if position == 1 => self.value(*condition, point),
                        Node::Select(condition, ..) if position == 2 => {
                            code.builder.apply(Op::Not, &[self.value(*condition, point)])
                        }
                        Node::Load(load) if load.padding.is_some() && position + 1 == operands.len() => {
                            let Some(&inside) = self.inside.get(&self.slot(id, point)) else { continue };
                            code.builder.apply(Op::Not, &[inside])
                        }
                        _ => always,
                    };
                    let wanted = code.logic(Op::And, here, chosen);
                    let known = needed[operand.index()];
                    needed[operand.index()] = Some(known.map_or(wanted, |known| code.logic(Op::Or, known, wanted)));
                }
            }
            for (node, _, trouble) in troubles.iter().filter(|(id, at, _)| self.slot(*id, *at) == self.slot(*id, point))
            {
                let Some(needed) = needed[node.index()] else { continue };
                let bad = code.logic(Op::And, trouble.bad, needed);
                let bad = self.only_active(code, bad, point);
                code.raise(trouble, bad);
            }
        }
    }
}
