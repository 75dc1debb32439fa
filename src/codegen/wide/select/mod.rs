//! Chooses instructions.
//!
//! A load or a cheap operation that is used once, in its own block, waits until then, so that its user may absorb it:
//! a load as a memory operand, a comparison as flags, a negation as the sign of a fused multiply-add.

mod control;
mod convert;
mod memory;
mod scalar;
mod shuffle;
mod vector;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use iced_x86::Mnemonic;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ALIGNMENT;
use super::class::Class;
use super::forms::{Form, Forms, Shape};
use super::virtuals::{Constant, Contents, Inst, Kind, Node, Operand, Selected, View, Virtual};
use crate::base::{Isa, Target};
use crate::loops::{self, Access, Block, Def, Function, Op, Part, Type, Value};

/// A leaf's instructions.
pub fn select(function: &Function, target: &Target, forms: &mut Forms) -> Selected {
    let mut virtuals = PrimaryMap::new();
    let params = [(); 4].map(|()| virtuals.push(Contents { class: Class::General, bytes: 8, constant: None }));
    let mut uses = Uses::default();
    uses.count(&function.body, None);
    let mut selector = Selector {
        function,
        target,
        forms,
        selected: Selected { virtuals, params, body: Vec::new(), pool: Vec::new() },
        uses: uses.weights,
        states: SecondaryMap::with_capacity(function.values.len()),
        waiting_loads: Vec::new(),
        pooled: FxHashMap::default(),
    };
    selector.block(&function.body);
    selector.selected
}

/// The count of uses of a value that is used outside its own block, or very often.
const MANY: u8 = u8::MAX;

/// How often each value is used, up to [`MANY`].
#[derive(Default)]
struct Uses {
    weights: SecondaryMap<Value, u8>,
    /// The number of the block that defines each value.
    homes: SecondaryMap<Value, u32>,
    blocks: u32,
}

impl Uses {
    fn add(&mut self, value: Value, block: u32) {
        self.weights[value] = self.weights[value].saturating_add(if self.homes[value] == block { 1 } else { MANY });
    }

    fn count(&mut self, block: &Block, repeat: Option<Value>) {
        self.blocks += 1;
        let here = self.blocks;
        for inst in &block.insts {
            if let loops::Inst::Loop { carried, body, repeat } = inst {
                carried.iter().for_each(|carry| self.add(carry.init, here));
                self.count(body, Some(*repeat));
                continue;
            }
            inst.operands().into_iter().for_each(|operand| self.add(operand, here));
            match inst {
                loops::Inst::Op(result, ..) | loops::Inst::Load(result, _) => self.homes[*result] = here,
                loops::Inst::If { arms, .. } => arms.iter().for_each(|arm| self.count(arm, None)),
                _ => {}
            }
        }
        block.yields.iter().copied().chain(repeat).for_each(|value| self.add(value, here));
    }
}

/// How far a value has got.
#[derive(Clone, Copy, Default)]
enum State<'a> {
    #[default]
    Unseen,
    WaitingLoad(&'a Access),
    WaitingOp(Op, &'a [Value]),
    Held(Virtual),
}

/// An operand, or a value that becomes one: memory if it can, and otherwise a register of some bytes.
#[derive(Clone, Copy)]
enum Input {
    Value(Value, u8),
    Operand(Operand),
}

impl<T: Into<Operand>> From<T> for Input {
    fn from(operand: T) -> Input {
        Input::Operand(operand.into())
    }
}

fn immediate(value: impl TryInto<i64>) -> Input {
    Operand::Immediate(value.try_into().unwrap_or_else(|_| unreachable!("an immediate is small"))).into()
}

struct Selector<'a> {
    function: &'a Function,
    target: &'a Target,
    forms: &'a mut Forms,
    /// Its body is that of the innermost open block.
    selected: Selected,
    uses: SecondaryMap<Value, u8>,
    states: SecondaryMap<Value, State<'a>>,
    waiting_loads: Vec<Value>,
    pooled: FxHashMap<(Class, Vec<u8>), Virtual>,
}

impl<'a> Selector<'a> {
    fn ty(&self, value: Value) -> Type {
        self.function.values[value].0
    }

    fn is_avx512(&self) -> bool {
        self.target.isa == Isa::Avx512
    }

    /// A value that is the same constant in every lane, sign-extended.
    fn as_constant(&self, value: Value) -> Option<i64> {
        let (ty, def) = &self.function.values[value];
        if let Def::Splat(bits) = def { Some(ty.lane.signed(*bits)) } else { None }
    }

    /// The class of a type, and the bytes of a register that instructions on it name.
    fn layout(&self, ty: Type) -> (Class, u8) {
        match ty.lanes {
            1 if ty.lane.is_mask() => (Class::General, 4),
            1 if !ty.lane.is_float() => (Class::General, ty.bytes().max(4) as u8),
            _ if ty.lane.is_mask() && self.is_avx512() => (Class::Mask, 4),
            _ => (Class::Vector, ty.bytes().max(16) as u8),
        }
    }

    fn new_register(&mut self, (class, bytes): (Class, u8), constant: Option<Constant>) -> View {
        let kept = if class == Class::General { 8 } else { bytes };
        View { id: self.selected.virtuals.push(Contents { class, bytes: kept, constant }), class, bytes }
    }

    fn fresh(&mut self, ty: Type) -> View {
        self.new_register(self.layout(ty), None)
    }

    fn fresh_like(&mut self, view: View) -> View {
        self.new_register((view.class, view.bytes), None)
    }

    fn add_to_pool(&mut self, bytes: &[u8], alignment: usize) -> u32 {
        let pool = &mut self.selected.pool;
        let offset = pool.len().next_multiple_of(alignment);
        pool.resize(offset, 0);
        pool.extend_from_slice(bytes);
        offset as u32
    }

    /// A constant vector or mask, whose bytes beyond those given are zero.
    fn pooled(&mut self, (class, size): (Class, u8), mut bytes: Vec<u8>) -> View {
        bytes.resize(size.into(), 0);
        let key = (class, bytes);
        if let Some(&id) = self.pooled.get(&key) {
            return View { id, class, bytes: size };
        }
        let is_zero = class == Class::Vector && key.1.iter().all(|&byte| byte == 0);
        let constant = if is_zero { Constant::Zero } else { Constant::Pooled(self.add_to_pool(&key.1, size.into())) };
        let view = self.new_register((class, size), Some(constant));
        self.pooled.insert(key, view.id);
        view
    }

    /// An AVX-512 mask with one bit for each lane.
    fn mask_bits(&mut self, bits: u32) -> View {
        self.pooled((Class::Mask, 4), bits.to_le_bytes().into())
    }

    fn constant(&mut self, ty: Type, def: &Def) -> View {
        let layout = self.layout(ty);
        match (def, layout.0) {
            (Def::Table(bytes), _) => {
                let offset = self.add_to_pool(bytes, ALIGNMENT);
                self.new_register(layout, Some(Constant::Address(offset)))
            }
            (&Def::Splat(bits), Class::General) => {
                self.new_register(layout, Some(Constant::Integer(ty.lane.signed(bits))))
            }
            (_, Class::Mask) => {
                let lanes = (0..ty.lanes.into()).filter(|&lane| def.lane(lane) != Some(0));
                self.mask_bits(lanes.map(|lane| 1 << lane).sum())
            }
            _ => self.pooled(layout, def.bytes(ty)),
        }
    }

    /// A value in a register.
    fn get(&mut self, value: Value) -> View {
        let (ty, def) = &self.function.values[value];
        let id = match (self.states[value], def) {
            (State::Held(id), _) => id,
            (State::WaitingLoad(access), _) => self.load(*ty, *access).id,
            (State::WaitingOp(op, operands), _) => self.op(op, *ty, operands).id,
            (State::Unseen, Def::Param(position)) => self.selected.params[usize::from(*position)],
            (State::Unseen, Def::Computed) => unreachable!("{value} is used before it is defined"),
            (State::Unseen, _) => self.constant(*ty, def).id,
        };
        self.states[value] = State::Held(id);
        let (class, bytes) = self.layout(*ty);
        View { id, class, bytes }
    }

    /// A value as an input of its natural size.
    fn input(&self, value: Value) -> Input {
        Input::Value(value, self.layout(self.ty(value)).1)
    }

    fn is_waiting_load(&self, value: Value) -> bool {
        matches!(self.states[value], State::WaitingLoad(_))
    }

    /// The inputs of an operation that commutes, with a load second, where memory may be.
    fn load_last(&self, a: Value, b: Value) -> [Input; 2] {
        if self.is_waiting_load(a) && !self.is_waiting_load(b) { [b, a] } else { [a, b] }.map(|value| self.input(value))
    }

    fn register(&mut self, input: Input) -> View {
        match input {
            Input::Value(value, bytes) => self.get(value).sized(bytes.into()),
            Input::Operand(Operand::Use(view)) => view,
            Input::Operand(_) => unreachable!("only a value or a register is in a register"),
        }
    }

    fn form(&mut self, mnemonic: Mnemonic, inputs: &[Input]) -> Form {
        let shape = |input: &Input| match *input {
            Input::Value(value, bytes) => Shape::Register(self.layout(self.ty(value)).0, bytes),
            Input::Operand(Operand::Def(view) | Operand::Use(view) | Operand::Tied(view, _)) => {
                Shape::Register(view.class, view.bytes)
            }
            Input::Operand(Operand::Memory(memory)) => match memory.index {
                Some((index, _)) if index.class == Class::Vector => Shape::Gathered(index.bytes),
                _ => Shape::Memory(memory.bytes),
            },
            Input::Operand(Operand::Immediate(value)) => Shape::immediate(value),
        };
        let shapes: SmallVec<[Shape; 4]> = inputs.iter().map(shape).collect();
        self.forms.find(mnemonic, &shapes)
    }

    /// A waiting load as the memory operand of an instruction, if that reads no more than the load would.
    fn absorb(&mut self, value: Value, form: Form) -> Option<Operand> {
        let State::WaitingLoad(access) = self.states[value] else { return None };
        let size = access.element.bytes() as u8;
        let fits = match access.part {
            Part::All => form.memory_bytes <= size * self.ty(value).lanes,
            Part::Splat => form.broadcast_bytes == size,
            _ => false,
        };
        let mut memory = fits.then(|| self.take_load(value, access))?;
        memory.broadcast = access.part == Part::Splat;
        Some(Operand::Memory(memory))
    }

    fn emit_as(&mut self, kind: Kind, mnemonic: Mnemonic, inputs: &[Input]) {
        let encoded = match kind {
            Kind::Masked | Kind::Zeroing => 0..inputs.len() - 1,
            Kind::DoubleWidth { .. } => 2..3,
            _ => 0..inputs.len(),
        };
        let mut form = self.form(mnemonic, &inputs[encoded.clone()]);
        form.flexible = form.flexible.map(|position| position + encoded.start as u8);
        let operand = |(position, &input): (u8, &Input)| match input {
            Input::Value(value, _)
                if form.flexible == Some(position)
                    && let Some(memory) = self.absorb(value, form) =>
            {
                memory
            }
            Input::Value(..) => self.register(input).into(),
            Input::Operand(operand) => operand,
        };
        let operands = (0..).zip(inputs).map(operand).collect();
        self.selected.body.push(Node::Inst(Inst { form, operands, kind }));
    }

    fn emit(&mut self, mnemonic: Mnemonic, inputs: &[Input]) {
        self.emit_as(Kind::Plain, mnemonic, inputs);
    }

    /// An instruction whose first operand is its result.
    fn define_as(&mut self, kind: Kind, mnemonic: Mnemonic, result: View, sources: &[Input]) -> View {
        let inputs: SmallVec<[Input; 5]> =
            [Operand::Def(result).into()].into_iter().chain(sources.iter().copied()).collect();
        self.emit_as(kind, mnemonic, &inputs);
        result
    }

    fn define(&mut self, mnemonic: Mnemonic, ty: Type, sources: &[Input]) -> View {
        let result = self.fresh(ty);
        self.define_as(Kind::Plain, mnemonic, result, sources)
    }

    /// An instruction whose result overwrites its first source.
    fn update(&mut self, kind: Kind, mnemonic: Mnemonic, sources: &[Input]) -> View {
        let first = self.register(sources[0]);
        let (result, mut inputs) = (self.fresh_like(first), SmallVec::<[Input; 4]>::from_slice(sources));
        inputs[0] = Operand::Tied(result, first.id).into();
        self.emit_as(kind, mnemonic, &inputs);
        result
    }

    fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> View {
        match (op, self.layout(ty).0) {
            (Op::Convert | Op::UnsignedConvert | Op::ConvertInRange | Op::FromHalf | Op::ToHalf, _) => {
                self.convert(op, ty, operands[0])
            }
            (Op::Bitcast, _) => self.bitcast(ty, operands[0]),
            (Op::Shuffle(pattern), _) => {
                let [a, b] = [operands[0], operands[1]].map(|operand| self.input(operand));
                self.shuffle(a, b, pattern)
            }
            (Op::Extract(lane), _) => self.extract(operands[0], lane),
            (Op::Insert(lane), _) => self.insert(operands[0], operands[1], lane),
            (Op::Splat, _) => self.splat(ty, operands[0]),
            (_, Class::General) => self.scalar_op(op, ty, operands),
            _ => self.vector_op(op, ty, operands),
        }
    }

    fn block(&mut self, block: &'a Block) {
        let mut insts = block.insts.iter().peekable();
        while let Some(inst) = insts.next() {
            match inst {
                _ if insts.peek().is_some_and(|next| self.add_in_place(inst, next)) => _ = insts.next(),
                loops::Inst::Op(result, op, operands) => {
                    let is_condition =
                        self.ty(*result) == Type::BOOL && matches!(op, Op::Compare(_) | Op::Any | Op::Not);
                    self.states[*result] = State::WaitingOp(*op, operands);
                    match self.uses[*result] {
                        1 if is_condition || matches!(op, Op::Neg | Op::Extract(_)) => {}
                        // Each user may absorb a negation, but only one could absorb its operand.
                        uses if uses < MANY && *op == Op::Neg => _ = self.get(operands[0]),
                        _ => _ = self.get(*result),
                    }
                }
                loops::Inst::Load(result, access) => {
                    self.states[*result] = State::WaitingLoad(access);
                    if self.uses[*result] == 1 && self.gather_index(*access).is_none() {
                        self.waiting_loads.push(*result);
                    } else {
                        self.get(*result);
                    }
                }
                loops::Inst::Store(value, access) => self.store(*value, *access),
                loops::Inst::Stream(value, access) => self.stream(*value, access.address),
                loops::Inst::FinishStreams => self.emit(Mnemonic::Sfence, &[]),
                loops::Inst::Prefetch(address) => self.prefetch(*address),
                loops::Inst::Claim(result, address) => self.states[*result] = State::Held(self.claim(*address).id),
                loops::Inst::TakeInvalid(result) => self.states[*result] = State::Held(self.take_invalid().id),
                loops::Inst::Loop { carried, body, repeat } => self.repeat(carried, body, *repeat),
                loops::Inst::If { condition, rare, arms, results } => self.choose(*condition, *rare, arms, results),
                loops::Inst::Return(_) => self.selected.body.push(Node::Return),
                loops::Inst::Call { .. } => unreachable!("a leaf calls nothing"),
            }
        }
    }
}
