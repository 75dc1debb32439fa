//! The loop IR in Cranelift's: every entry, and the leaves of portable targets.
//!
//! Every vector fills 128 bits; the lanes beyond its own hold anything. A vector mask is a vector of integers with all
//! bits alike, and a scalar one is a byte.

mod memory;
mod ops;

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::Context;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataDescription, DataId, FuncId, Module};
use rustc_hash::FxHashMap;
use tcomp_runtime::abi::Threads;

use super::float_state::LEAF_BEFORE;
use super::{Error, Leaves, signature};
use crate::base::Target;
use crate::loops::{Block, Carry, Def, Function, FunctionId, Inst, Lane, Type, Value};

/// Accesses that are known to be valid, at any alignment.
const VALID: MemFlagsData = MemFlagsData::new().with_notrap();

/// Room on the stack, aligned for 64-bit words.
pub(super) fn word_slot(bytes: u32) -> StackSlotData {
    StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, size_of::<i64>().ilog2() as u8)
}

/// Translates the functions of one kernel, reusing its buffers.
pub struct Translator<'a> {
    target: &'a Target,
    context: Context,
    scratch: FunctionBuilderContext,
    tables: FxHashMap<Arc<[u8]>, DataId>,
}

impl<'a> Translator<'a> {
    /// A translator for a target.
    pub fn new(target: &'a Target) -> Self {
        Translator {
            target,
            context: Context::new(),
            scratch: FunctionBuilderContext::new(),
            tables: Default::default(),
        }
    }

    /// Compiles the body of a declared function, and gives what Cranelift made of it.
    pub(super) fn define(
        &mut self,
        module: &mut dyn Module,
        id: FuncId,
        function: &Function,
        leaves: &Leaves,
    ) -> Result<&Context, Error> {
        self.define_tables(module, function)?;
        self.context.clear();
        self.context.func.signature = module.declarations().get_function_decl(id).signature.clone();
        let builder = FunctionBuilder::new(&mut self.context.func, &mut self.scratch);
        let (target, tables, values) = (self.target, &self.tables, SecondaryMap::new());
        Translation { target, module, function, leaves, tables, builder, values, params: Vec::new() }.run();
        module.define_function(id, &mut self.context).map_err(Error::new)?;
        Ok(&self.context)
    }

    fn define_tables(&mut self, module: &mut dyn Module, function: &Function) -> Result<(), Error> {
        for (_, def) in function.values.values() {
            if let Def::Table(bytes) = def
                && !self.tables.contains_key(bytes)
            {
                let mut data = DataDescription::new();
                data.define(bytes.iter().copied().collect());
                data.set_align(64);
                let id = module.declare_anonymous_data(false, false).map_err(Error::new)?;
                module.define_data(id, &data).map_err(Error::new)?;
                self.tables.insert(bytes.clone(), id);
            }
        }
        Ok(())
    }
}

/// The type that holds a value.
fn machine_type(ty: Type) -> ir::Type {
    let lane = match ty.lane {
        _ if ty == Type::BOOL => types::I8,
        Lane::I8 => types::I8,
        Lane::I16 => types::I16,
        Lane::I32 | Lane::Mask32 => types::I32,
        Lane::I64 | Lane::Mask64 => types::I64,
        Lane::F32 => types::F32,
        Lane::F64 => types::F64,
    };
    if ty.lanes == 1 { lane } else { vector_of(lane) }
}

fn vector_of(lane: ir::Type) -> ir::Type {
    lane.by(16 / lane.bytes()).expect("every lane type has a 128-bit vector")
}

/// The state of one function's translation.
struct Translation<'a> {
    target: &'a Target,
    module: &'a mut dyn Module,
    function: &'a Function,
    leaves: &'a Leaves,
    tables: &'a FxHashMap<Arc<[u8]>, DataId>,
    builder: FunctionBuilder<'a>,
    values: SecondaryMap<Value, Option<ir::Value>>,
    params: Vec<ir::Value>,
}

impl Translation<'_> {
    fn run(mut self) {
        let start = self.builder.create_block();
        self.builder.append_block_params_for_function_params(start);
        self.builder.switch_to_block(start);
        self.params = self.builder.block_params(start).to_vec();
        self.block(&self.function.body);
        let zero = self.builder.ins().iconst(types::I64, 0);
        self.leave(zero);
        self.builder.seal_all_blocks();
        self.builder.finalize(self.module.target_config());
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values[value].0
    }

    /// A value. A constant is made anew at each use, so that it holds no register.
    fn get(&mut self, value: Value) -> ir::Value {
        let (ty, def) = &self.function.values[value];
        match def {
            Def::Computed => self.values[value].expect("a value is defined before its uses"),
            Def::Param(position) => self.params[usize::from(*position)],
            Def::Table(bytes) => {
                let symbol = self.module.declare_data_in_func(self.tables[bytes], self.builder.func);
                self.builder.ins().symbol_value(types::I64, symbol)
            }
            Def::Splat(_) | Def::Lanes(_) => self.constant(*ty, def),
        }
    }

    fn constant(&mut self, ty: Type, def: &Def) -> ir::Value {
        if ty.lanes > 1 {
            let mut bytes = def.bytes(ty);
            bytes.resize(16, 0);
            let handle = self.builder.func.dfg.constants.insert(bytes.into());
            return self.builder.ins().vconst(machine_type(ty), handle);
        }
        let bits = def.lane(0).unwrap_or_default();
        match ty.lane {
            Lane::F32 => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            Lane::F64 => self.builder.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.builder.ins().iconst(machine_type(ty), bits as i64),
        }
    }

    fn arguments(&mut self, values: impl IntoIterator<Item = Value>) -> Vec<BlockArg> {
        values.into_iter().map(|value| self.get(value).into()).collect()
    }

    /// A new block whose parameters are some values.
    fn block_defining(&mut self, values: impl IntoIterator<Item = Value>) -> ir::Block {
        let block = self.builder.create_block();
        for value in values {
            self.values[value] = Some(self.builder.append_block_param(block, machine_type(self.ty(value))));
        }
        block
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            match inst {
                Inst::Op(result, op, operands) => self.values[*result] = Some(self.op(*op, self.ty(*result), operands)),
                Inst::Load(result, access) => self.values[*result] = Some(self.load(self.ty(*result), *access)),
                Inst::Store(value, access) | Inst::Stream(value, access) => self.store(*value, *access),
                // Cranelift has no such instructions.
                Inst::Prefetch(_) | Inst::FinishStreams => {}
                Inst::Claim(result, address) => self.values[*result] = Some(self.claim(*address)),
                // Cranelift cannot read the flag, so a NaN is always suspected.
                Inst::TakeInvalid(result) => self.values[*result] = Some(self.builder.ins().iconst(types::I8, 1)),
                Inst::Loop { carried, body, repeat } => self.repeat(carried, body, *repeat),
                Inst::If { condition, rare, arms, results } => self.choose(*condition, *rare, arms, results),
                Inst::Call { leaf, environment, count, threads } => self.call(*leaf, environment, *count, *threads),
                Inst::Return(status) => {
                    let status = self.get(*status);
                    self.leave(status);
                    let unreachable = self.builder.create_block();
                    self.builder.switch_to_block(unreachable);
                }
            }
        }
    }

    fn leave(&mut self, status: ir::Value) {
        let returns_status = !self.builder.func.signature.returns.is_empty();
        let status = returns_status.then(|| self.builder.ins().ireduce(types::I32, status));
        self.builder.ins().return_(status.as_slice());
    }

    fn repeat(&mut self, carried: &[Carry], body: &Block, repeat: Value) {
        let init = self.arguments(carried.iter().map(|carry| carry.init));
        let head = self.block_defining(carried.iter().map(|carry| carry.current));
        let exit = self.builder.create_block();
        self.builder.ins().jump(head, &init);
        self.builder.switch_to_block(head);
        self.block(body);
        let mut next = Vec::new();
        for (carry, &value) in carried.iter().zip(&body.yields) {
            let value = self.get(value);
            self.values[carry.result] = Some(value);
            next.push(value.into());
        }
        let repeat = self.get(repeat);
        self.builder.ins().brif(repeat, head, &next, exit, &[]);
        self.builder.switch_to_block(exit);
    }

    fn choose(&mut self, condition: Value, rare: bool, arms: &[Block; 2], results: &[Value]) {
        let starts = [self.builder.create_block(), self.builder.create_block()];
        let join = self.block_defining(results.iter().copied());
        let condition = self.get(condition);
        if rare {
            self.builder.set_cold_block(starts[0]);
        }
        self.builder.ins().brif(condition, starts[0], &[], starts[1], &[]);
        for (start, arm) in starts.into_iter().zip(arms) {
            self.builder.switch_to_block(start);
            self.block(arm);
            let yields = self.arguments(arm.yields.iter().copied());
            self.builder.ins().jump(join, &yields);
        }
        self.builder.switch_to_block(join);
    }

    fn call(&mut self, leaf: FunctionId, environment: &[Value], count: Value, threads: Option<Value>) {
        let slot = self.builder.create_sized_stack_slot(word_slot(LEAF_BEFORE as u32 + 8 * environment.len() as u32));
        let array = self.builder.ins().stack_addr(types::I64, slot, LEAF_BEFORE);
        let leaf = self.module.declare_func_in_func(self.leaves.functions[leaf], self.builder.func);
        let leaf = self.builder.ins().func_addr(types::I64, leaf);
        self.builder.ins().store(VALID, leaf, array, -LEAF_BEFORE);
        for (position, &value) in environment.iter().enumerate() {
            let value = self.get(value);
            self.builder.ins().store(VALID, value, array, 8 * position as i32);
        }
        let guard = self.leaves.guard.expect("a kernel with leaves has a guard");
        let guard = self.module.declare_func_in_func(guard, self.builder.func);
        let count = self.get(count);
        let [direct, done] = [(); 2].map(|()| self.builder.create_block());
        if let Some(threads) = threads {
            let threads = self.get(threads);
            self.continue_unless_zero(threads, direct);
            let callback =
                self.builder.ins().load(types::I64, VALID, threads, offset_of!(Threads, parallel_for) as i32);
            self.continue_unless_zero(callback, direct);
            let pool = self.builder.ins().load(types::I64, VALID, threads, offset_of!(Threads, pool) as i32);
            let tasks = self.builder.ins().func_addr(types::I64, guard);
            let signature = self.builder.import_signature(signature(self.module, false));
            self.builder.ins().call_indirect(signature, callback, &[pool, count, tasks, array]);
            self.builder.ins().jump(done, &[]);
        } else {
            self.builder.ins().jump(direct, &[]);
        }
        self.builder.switch_to_block(direct);
        // A leaf may assume that it has at least one task.
        self.continue_unless_zero(count, done);
        let zero = self.builder.ins().iconst(types::I64, 0);
        self.builder.ins().call(guard, &[array, zero, count, zero]);
        self.builder.ins().jump(done, &[]);
        self.builder.switch_to_block(done);
    }

    fn continue_unless_zero(&mut self, value: ir::Value, otherwise: ir::Block) {
        let next = self.builder.create_block();
        self.builder.ins().brif(value, next, &[], otherwise, &[]);
        self.builder.switch_to_block(next);
    }
}
