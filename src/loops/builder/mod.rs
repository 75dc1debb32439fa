//! Builds a function, sharing equal values and placing each outside the loops that it does not vary in.
//!
//! A loop's body runs at least once and only harmless arithmetic on indices moves out of a choice, so hoisting never
//! runs what could fail.
//!
//! Every operation is first simplified, then expanded if the target lacks it, so expansions are shared and hoisted
//! like anything else. A back end meets only what `expand` and `memory` let through.

mod bytes;
mod channels;
mod control;
mod convert;
mod divide;
mod expand;
mod half;
mod lanes;
mod memory;
mod simplify;
mod strided;

pub use control::Counter;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::prune::prune;
use super::{Access, Address, Block, Carry, Condition, Def, Function, Inst, Lane, Op, Type, Value};
use crate::base::{Isa, ScalarType, Target};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Constant(Type, Def),
    Op(Op, Type, SmallVec<[Value; 3]>),
    Load(Type, Access, u32),
    Induction(Value, Value),
}

/// A block that is still open.
#[derive(Default)]
struct Scope {
    insts: Vec<Inst>,
    /// The keys to forget when it closes.
    keys: Vec<Key>,
    /// The outermost scope that an operation may move to.
    floor: usize,
    /// The outermost scope that a load may move to.
    load_floor: usize,
    /// The outermost scope that harmless arithmetic on indices may move to, even out of a choice.
    index_floor: usize,
    /// Loads are shared only within one epoch.
    epoch: u32,
    /// In a loop: counters, each with its step.
    inductions: Vec<(Carry, Value)>,
}

/// Builds one function for one target.
pub struct Builder<'a> {
    target: &'a Target,
    function: Function,
    depths: SecondaryMap<Value, u32>,
    /// The operation that made a value, and its first operand.
    origins: SecondaryMap<Value, Option<(Op, Value)>>,
    /// For floats that a storage type holds exactly: that type, and their stored form if it has been made.
    fits: FxHashMap<Value, (ScalarType, Option<Value>)>,
    /// For a channel that is one [`Op::PickBytes`] of some pixels: the pixels, and what each byte picks.
    picked: FxHashMap<Value, (Value, Vec<Option<usize>>)>,
    scopes: Vec<Scope>,
    known: FxHashMap<Key, Value>,
    epochs: u32,
}

impl<'a> Builder<'a> {
    /// Starts a function.
    pub fn new(target: &'a Target) -> Self {
        let (function, depths, origins, fits, picked, known) = Default::default();
        Builder { target, function, depths, origins, fits, picked, scopes: vec![Scope::default()], known, epochs: 0 }
    }

    /// Ends the function, and removes from it whatever has no effect.
    pub fn finish(mut self) -> Function {
        self.function.body = self.close(Vec::new());
        prune(&mut self.function);
        self.function
    }

    /// The machine that the function is for.
    pub fn target(&self) -> &'a Target {
        self.target
    }

    /// A value's type.
    pub fn ty(&self, value: Value) -> Type {
        self.function.values[value].0
    }

    /// How many loops and choices are around a value's definition.
    pub fn depth(&self, value: Value) -> usize {
        self.depths[value] as usize
    }

    /// How many loops and choices are open.
    pub fn current_depth(&self) -> usize {
        self.scopes.len() - 1
    }

    /// The bits of each lane, if a value is one constant in all of them.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        if let Def::Splat(bits) = self.function.values[value].1 { Some(bits) } else { None }
    }

    /// A constant or a parameter.
    pub fn define(&mut self, ty: Type, def: Def) -> Value {
        let values = &mut self.function.values;
        *self.known.entry(Key::Constant(ty, def.clone())).or_insert_with(|| values.push((ty, def)))
    }

    /// A parameter of the function.
    pub fn param(&mut self, number: u8) -> Value {
        self.define(Type::INDEX, Def::Param(number))
    }

    /// The low bits of `bits` in every lane.
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.define(ty, Def::Splat(bits & ty.lane.ones()))
    }

    /// A scalar index.
    pub fn index(&mut self, value: i64) -> Value {
        self.bits(Type::INDEX, value as u64)
    }

    /// A float or a double in every lane.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.bits(ty, if ty.lane == Lane::F32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    /// Any operation, on any types that it is defined for. What the target lacks is expanded.
    pub fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let mut operands: SmallVec<[Value; 3]> = operands.into();
        if simplify::commutes(op) && self.as_constant(operands[0]).is_some() {
            operands.swap(0, 1);
        }
        self.simplify(op, ty, &operands)
            .or_else(|| self.expand(op, ty, &operands))
            .unwrap_or_else(|| self.native(op, ty, &operands))
    }

    /// An operation whose result has the type of its last operand.
    pub fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        self.op(op, self.ty(operands[operands.len() - 1]), operands)
    }

    /// `a * b + c` of floats, fused if the target does that quickly.
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        if self.target.fma {
            return self.apply(Op::Fma, &[a, b, c]);
        }
        let product = self.apply(Op::Mul, &[a, b]);
        self.apply(Op::Add, &[product, c])
    }

    /// A comparison.
    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.op(Op::Compare(condition), self.ty(a).mask(), &[a, b])
    }

    /// `mask ? a : b`, for a mask of either width.
    pub fn select(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let mask = self.convert(mask, self.ty(a).mask().lane);
        self.apply(Op::Select, &[mask, a, b])
    }

    /// `Op::Convert`, if the value's lanes are not already these.
    pub fn convert(&mut self, value: Value, lane: Lane) -> Value {
        let ty = self.ty(value).with(lane);
        if ty == self.ty(value) { value } else { self.op(Op::Convert, ty, &[value]) }
    }

    /// `Op::Bitcast`, to as many lanes of a kind as fill the same bytes.
    pub fn bitcast(&mut self, value: Value, lane: Lane) -> Value {
        self.op(Op::Bitcast, Type::new(lane, self.ty(value).bytes() / lane.bytes()), &[value])
    }

    /// An operation on a value and a constant of its type.
    pub fn apply_bits(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.bits(self.ty(value), bits);
        self.apply(op, &[value, constant])
    }

    /// Says that memory may have changed: later loads stay after this point.
    pub fn fence(&mut self) {
        let depth = self.current_depth();
        self.scopes[depth].load_floor = depth;
        self.forget_loads();
    }

    /// Keeps arithmetic on indices after this point, so that it holds no registers in what comes before.
    pub fn anchor(&mut self) {
        let depth = self.current_depth();
        self.scopes[depth].index_floor = depth;
    }

    /// Reads 64 bits that never change and can always be read. They move as arithmetic on indices does.
    pub fn load_fixed(&mut self, access: Access) -> Value {
        let depth = self.top().index_floor;
        self.place(depth, Key::Load(Type::INDEX, access, self.scopes[depth].epoch), Type::INDEX, |result| {
            Inst::Load(result, access)
        })
    }

    /// Stops sharing the loads made so far in this block, so that they hold no registers.
    pub fn forget_loads(&mut self) {
        self.epochs += 1;
        let depth = self.current_depth();
        self.scopes[depth].epoch = self.epochs;
    }

    /// Stops sharing any of the values made so far in this block, so that none lives on through all that follows.
    pub fn forget_values(&mut self) {
        let depth = self.current_depth();
        self.scopes[depth]
            .keys
            .extract_if(.., |key| !matches!(key, Key::Induction(..)))
            .for_each(|key| _ = self.known.remove(&key));
    }

    /// Adds an instruction that has no result, here and in order.
    pub fn push(&mut self, inst: Inst) {
        let depth = self.current_depth();
        self.scopes[depth].insts.push(inst);
    }

    /// Adds an instruction that has a result, here and in order.
    pub fn effect(&mut self, ty: Type, inst: impl FnOnce(Value) -> Inst) -> Value {
        let result = self.fresh(ty, self.current_depth());
        self.push(inst(result));
        result
    }

    /// An operation that the target has.
    fn native(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let harmless =
            ty == Type::INDEX && matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::And | Op::Shl | Op::Shr);
        let floor = if harmless { self.top().index_floor } else { self.top().floor };
        let depth = operands.iter().map(|&operand| self.depth(operand)).fold(floor, usize::max);
        let key = Key::Op(op, ty, operands.into());
        let result = self.place(depth, key, ty, |result| Inst::Op(result, op, operands.into()));
        self.origins[result] = Some((op, operands[0]));
        result
    }

    fn is_portable(&self) -> bool {
        self.target.isa == Isa::Portable
    }

    fn is_avx512(&self) -> bool {
        self.target.isa == Isa::Avx512
    }

    fn place(&mut self, depth: usize, key: Key, ty: Type, inst: impl FnOnce(Value) -> Inst) -> Value {
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let result = self.fresh(ty, depth);
        self.known.insert(key.clone(), result);
        self.scopes[depth].keys.push(key);
        self.scopes[depth].insts.push(inst(result));
        result
    }

    fn fresh(&mut self, ty: Type, depth: usize) -> Value {
        let value = self.function.values.push((ty, Def::Computed));
        self.depths[value] = depth as u32;
        value
    }

    fn top(&self) -> &Scope {
        &self.scopes[self.current_depth()]
    }

    fn close(&mut self, yields: Vec<Value>) -> Block {
        let scope = self.scopes.pop().unwrap_or_default();
        for key in &scope.keys {
            self.known.remove(key);
        }
        Block { insts: scope.insts, yields }
    }

    /// An address some bytes further on.
    pub fn advance(&mut self, address: Address, bytes: i64) -> Address {
        let total = bytes.wrapping_add(address.offset.into());
        if let Ok(offset) = total.try_into() {
            return Address { offset, ..address };
        }
        let total = self.index(total);
        Address { base: self.apply(Op::Add, &[address.base, total]), offset: 0, ..address }
    }
}
