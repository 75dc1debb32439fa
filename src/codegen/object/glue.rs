//! A small layer over Cranelift's builder, for what the loop IR cannot say: C signatures, and calls.

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{FuncId, Linkage, Module};

use super::Error;
use crate::base::ScalarType;
use crate::codegen::cranelift::word_slot;

/// An access that is known to be valid and aligned.
pub(super) const VALID: MemFlagsData = MemFlagsData::trusted();

/// An exported function under construction.
pub(super) struct Glue<'a> {
    pub module: &'a mut dyn Module,
    pub builder: FunctionBuilder<'a>,
}

/// Defines a C function that returns `int`. `body` gets the address of its arguments, each in a word of its own.
pub(super) fn export(
    module: &mut dyn Module,
    name: &str,
    params: &[ScalarType],
    body: impl FnOnce(&mut Glue<'_>, ir::Value) -> Result<ir::Value, Error>,
) -> Result<(), Error> {
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature.params.extend(params.iter().map(|&param| AbiParam::new(by_value(param))));
    context.func.signature.returns.push(AbiParam::new(types::I32));
    let id = module.declare_function(name, Linkage::Export, &context.func.signature).map_err(Error::new)?;

    let mut glue = Glue { module, builder: FunctionBuilder::new(&mut context.func, &mut scratch) };
    let start = glue.builder.create_block();
    glue.builder.append_block_params_for_function_params(start);
    glue.builder.switch_to_block(start);
    let given = glue.stack(8 * params.len());
    for (position, value) in glue.builder.block_params(start).to_vec().into_iter().enumerate() {
        glue.store(value, given, 8 * position);
    }
    let status = body(&mut glue, given)?;
    glue.builder.ins().return_(&[status]);
    glue.builder.seal_all_blocks();
    glue.builder.finalize(glue.module.target_config());
    module.define_function(id, &mut context).map_err(Error::new)
}

/// How C passes a scalar. The 16-bit floats go as their bits.
fn by_value(scalar: ScalarType) -> ir::Type {
    match scalar {
        ScalarType::F32 => types::F32,
        ScalarType::F64 => types::F64,
        _ => ir::Type::int_with_byte_size(scalar.bytes() as u16).expect("a scalar has 1, 2, 4 or 8 bytes"),
    }
}

impl Glue<'_> {
    pub fn word(&mut self, value: i64) -> ir::Value {
        self.builder.ins().iconst(types::I64, value)
    }

    /// The address of fresh room on the stack.
    pub fn stack(&mut self, bytes: usize) -> ir::Value {
        let slot = self.builder.create_sized_stack_slot(word_slot(bytes as u32));
        self.builder.ins().stack_addr(types::I64, slot, 0)
    }

    pub fn load(&mut self, base: ir::Value, offset: usize) -> ir::Value {
        self.builder.ins().load(types::I64, VALID, base, offset as i32)
    }

    pub fn store(&mut self, value: ir::Value, base: ir::Value, offset: usize) {
        self.builder.ins().store(VALID, value, base, offset as i32);
    }

    /// Declares a function of the C library that takes one word, and may return one.
    pub fn import(&mut self, name: &str, returns: bool) -> Result<FuncId, Error> {
        let mut signature = self.module.make_signature();
        signature.params.push(AbiParam::new(types::I64));
        signature.returns.extend(returns.then(|| AbiParam::new(types::I64)));
        self.module.declare_function(name, Linkage::Import, &signature).map_err(Error::new)
    }

    /// Calls a function, and gives its results.
    pub fn call(&mut self, function: FuncId, arguments: &[ir::Value]) -> &[ir::Value] {
        let function = self.module.declare_func_in_func(function, self.builder.func);
        let call = self.builder.ins().call(function, arguments);
        self.builder.inst_results(call)
    }

    /// What `then` gives if the condition is not zero, and `otherwise` if it is.
    pub fn when(
        &mut self,
        condition: ir::Value,
        otherwise: ir::Value,
        then: impl FnOnce(&mut Self) -> ir::Value,
    ) -> ir::Value {
        let [taken, join] = [(); 2].map(|()| self.builder.create_block());
        let result = self.builder.append_block_param(join, self.builder.func.dfg.value_type(otherwise));
        self.builder.ins().brif(condition, taken, &[], join, &[otherwise.into()]);
        self.builder.switch_to_block(taken);
        let value = then(self);
        self.builder.ins().jump(join, &[value.into()]);
        self.builder.switch_to_block(join);
        result
    }
}
