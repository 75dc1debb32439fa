//! `builtin.module` and `builtin.unrealized_conversion_cast`.

use super::{has_plain_body, require, require_counts, require_strings};
use crate::ir::{Dialect, Module, OpDef, OpId, OpState, Parser, Printer, Result};

/// The `builtin` dialect.
pub static DIALECT: Dialect = Dialect {
    name: "builtin",
    ops: &[
        OpDef::new("builtin.module")
            .properties(&["sym_name", "sym_visibility"])
            .isolated()
            .no_terminator()
            .symbol_table()
            .default_dialect("builtin")
            .verify(verify_module)
            .syntax(parse_module, print_module),
        OpDef::new("builtin.unrealized_conversion_cast").pure().verify(verify_cast).syntax(parse_cast, print_cast),
    ],
    is_complete: false,
};

fn verify_module(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, Some(0), Some(0), 1)?;
    require_strings(module, op, &["sym_name", "sym_visibility"])?;
    require(has_plain_body(module, op), "its region must be one block with no arguments")
}

fn parse_module(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    if parser.at("@") {
        parser.symbol_name(state)?;
    }
    parser.attr_dict_with_keyword(state)?;
    state.regions.push(parser.body(&[])?);
    Ok(())
}

fn print_module(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    if let Some(name) = module.str_attr(op, "sym_name") {
        printer.text(" ").symbol(name);
    }
    printer.attr_dict_with_keyword(op, &["sym_name"]).text(" ").body(module.regions(op)[0]);
}

fn verify_cast(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, None, None, 0)?;
    require(!module.results(op).is_empty(), "it needs a result")
}

fn parse_cast(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    state.operands.extend(parser.typed_values()?);
    parser.expect_keyword("to")?;
    state.results.extend(parser.separated(Parser::ty)?);
    parser.attr_dict(state)
}

fn print_cast(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    if !module.operands(op).is_empty() {
        printer.text(" ").typed_values(module.operands(op));
    }
    printer.text(" to ").types(module.types_of(module.results(op))).attr_dict(op, &[]);
}
