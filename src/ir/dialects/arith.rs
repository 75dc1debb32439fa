//! The `arith` dialect: constants, arithmetic, comparisons, selection and casts.

use std::cmp::Ordering;

use super::scalar::{
    self, FLOAT, INDEX, INTEGER, WHOLE, float, holds, integer, is_booleans_like, test, with_fastmath, with_overflow,
};
use super::{require, require_counts};
use crate::ir::{Dialect, Module, OpDef, OpId, OpState, Parser, Printer, Result, Signedness, Type, TypeKind, Verify};

/// The predicates of `arith.cmpi`. Its `predicate` property is a position in this list, as an `i64`.
pub const INTEGER_PREDICATES: &[&str] = &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];

/// The predicates of `arith.cmpf`, likewise.
pub const FLOAT_PREDICATES: &[&str] = &[
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true",
];

const EXACT: &[&str] = &["isExact"];

/// The `arith` dialect.
pub static DIALECT: Dialect = Dialect {
    name: "arith",
    ops: &[
        OpDef::new("arith.constant")
            .pure()
            .properties(&["value"])
            .verify(verify_constant)
            .infer_type(constant_type)
            .syntax(parse_constant, print_constant),
        float::<2>("arith.addf"),
        float::<2>("arith.subf"),
        float::<2>("arith.mulf"),
        float::<2>("arith.divf"),
        float::<2>("arith.remf"),
        float::<1>("arith.negf"),
        float::<2>("arith.minimumf"),
        float::<2>("arith.maximumf"),
        float::<2>("arith.minnumf"),
        float::<2>("arith.maxnumf"),
        with_overflow(integer::<2>("arith.addi")),
        with_overflow(integer::<2>("arith.subi")),
        with_overflow(integer::<2>("arith.muli")),
        with_overflow(integer::<2>("arith.shli")),
        integer::<2>("arith.divsi").properties(EXACT),
        integer::<2>("arith.divui").properties(EXACT),
        integer::<2>("arith.shrsi").properties(EXACT),
        integer::<2>("arith.shrui").properties(EXACT),
        integer::<2>("arith.floordivsi"),
        integer::<2>("arith.ceildivsi"),
        integer::<2>("arith.ceildivui"),
        integer::<2>("arith.remsi"),
        integer::<2>("arith.remui"),
        integer::<2>("arith.minsi"),
        integer::<2>("arith.minui"),
        integer::<2>("arith.maxsi"),
        integer::<2>("arith.maxui"),
        integer::<2>("arith.andi"),
        integer::<2>("arith.ori"),
        integer::<2>("arith.xori"),
        comparison::<WHOLE>("arith.cmpi").properties(&["predicate"]),
        with_fastmath(comparison::<FLOAT>("arith.cmpf")).properties(&["predicate", "fastmath"]),
        integer::<3>("arith.select").verify(verify_select).syntax(parse_select, print_select),
        cast("arith.extsi", |module, op| verify_resize(module, op, INTEGER, Ordering::Less)),
        cast("arith.extui", |module, op| verify_resize(module, op, INTEGER, Ordering::Less)),
        with_overflow(cast("arith.trunci", |module, op| verify_resize(module, op, INTEGER, Ordering::Greater))),
        cast("arith.extf", |module, op| verify_resize(module, op, FLOAT, Ordering::Less)).properties(&["fastmath"]),
        cast("arith.truncf", |module, op| verify_resize(module, op, FLOAT, Ordering::Greater))
            .properties(&["fastmath", "roundingmode"]),
        cast("arith.bitcast", |module, op| verify_resize(module, op, INTEGER | FLOAT, Ordering::Equal)),
        cast("arith.sitofp", |module, op| verify_cast(module, op, INTEGER, FLOAT).map(drop)),
        cast("arith.uitofp", |module, op| verify_cast(module, op, INTEGER, FLOAT).map(drop)),
        cast("arith.fptosi", |module, op| verify_cast(module, op, FLOAT, INTEGER).map(drop)),
        cast("arith.fptoui", |module, op| verify_cast(module, op, FLOAT, INTEGER).map(drop)),
        cast("arith.index_cast", verify_index_cast),
        cast("arith.index_castui", verify_index_cast),
    ],
    is_complete: false,
};

fn verify_constant(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, Some(0), Some(1), 0)?;
    let ty = module.type_of(module.results(op)[0]);
    let value = module.attr(op, "value").ok_or("it needs a `value`")?;
    require(module.attr_type(value) == Some(ty), "its value must have the type of its result")?;
    let has_sign = matches!(module[ty], TypeKind::Integer(Signedness::Signed | Signedness::Unsigned, _));
    require(!has_sign, "an integer result must be signless")
}

fn constant_type(module: &mut Module, state: &OpState) -> Option<Type> {
    module.attr_type(state.attributes.iter().find(|entry| &module[entry.0] == "value")?.1)
}

fn parse_constant(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    parser.attr_dict(state)?;
    let (start, value) = (parser.offset(), parser.attribute()?);
    let ty = parser.module.attr_type(value).ok_or_else(|| parser.error_at(start, "a constant needs a type"))?;
    state.results.push(ty);
    parser.set(state, "value", value);
    Ok(())
}

fn print_constant(printer: &mut Printer, op: OpId) {
    let value = printer.module.attr(op, "value").expect("a verified constant has a value");
    printer.attr_dict(op, &["value"]).text(" ").attribute(value);
}

const fn comparison<const ELEMENTS: u8>(name: &'static str) -> OpDef {
    test::<2, ELEMENTS>(name)
        .verify(verify_comparison::<ELEMENTS>)
        .syntax(parse_comparison::<ELEMENTS>, print_comparison::<ELEMENTS>)
}

fn predicates(elements: u8) -> &'static [&'static str] {
    if elements == FLOAT { FLOAT_PREDICATES } else { INTEGER_PREDICATES }
}

fn predicate(module: &Module, op: OpId, elements: u8) -> Option<&'static str> {
    scalar::choice(module, module.attr(op, "predicate")?, predicates(elements))
}

fn verify_comparison<const ELEMENTS: u8>(module: &Module, op: OpId) -> Result<(), String> {
    scalar::verify_test::<2, ELEMENTS>(module, op)?;
    require(predicate(module, op, ELEMENTS).is_some(), "it needs a valid `predicate`")
}

fn parse_comparison<const ELEMENTS: u8>(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let is_quoted = parser.eat("\"");
    let predicate = parser.one_of(predicates(ELEMENTS))?;
    parser.expect(if is_quoted { "\"" } else { "" })?;
    let predicate = parser.module.signless_attr(64, predicate as i128);
    parser.set(state, "predicate", predicate);
    parser.expect(",")?;
    scalar::parse_test(parser, state)
}

fn print_comparison<const ELEMENTS: u8>(printer: &mut Printer, op: OpId) {
    let predicate = predicate(printer.module, op, ELEMENTS).unwrap_or_default();
    scalar::print_uniform(printer.text(" ").text(predicate).text(","), op);
}

fn verify_select(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, Some(3), Some(1), 0)?;
    let [condition, yes, no] = [0, 1, 2].map(|index| module.type_of(module.operands(op)[index]));
    require(
        yes == no && yes == module.type_of(module.results(op)[0]),
        "both choices must have the type of its result",
    )?;
    let is_boolean = module[condition] == TypeKind::Integer(Signedness::Signless, 1);
    require(is_boolean || is_booleans_like(module, condition, yes), "its condition must be `i1`")
}

fn parse_select(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let operands = parser.operands()?;
    parser.attr_dict(state)?;
    let first = parser.colon_type()?;
    let (condition, ty) = match parser.after(",", Parser::ty)? {
        Some(ty) => (first, ty),
        None => (parser.module.integer_type(1), first),
    };
    state.operands.extend(parser.resolve_all(&operands, &[condition, ty, ty])?);
    state.results.push(ty);
    Ok(())
}

fn print_select(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    let condition = module.type_of(module.operands(op)[0]);
    printer.text(" ").values(module.operands(op)).attr_dict(op, &[]).text(" : ");
    if module.element_type(condition) != condition {
        printer.ty(condition).text(", ");
    }
    printer.ty(module.type_of(module.results(op)[0]));
}

const fn cast(name: &'static str, verify: Verify) -> OpDef {
    OpDef::new(name).pure().verify(verify).syntax(parse_cast, print_cast)
}

/// Checks a cast between these sets of element types, and gives its two types.
fn verify_cast(module: &Module, op: OpId, from: u8, to: u8) -> Result<(Type, Type), String> {
    let (operand, result) = scalar::verify_operands(module, op, 1, from)?;
    require(holds(module, result, to), "its result has the wrong kind of type")?;
    require(scalar::have_one_shape(module, operand, result), "it cannot change the shape")?;
    Ok((operand, result))
}

fn verify_resize(module: &Module, op: OpId, elements: u8, wanted: Ordering) -> Result<(), String> {
    let width = |ty| match module[module.element_type(ty)] {
        TypeKind::Integer(_, width) => width,
        TypeKind::Float(kind) => kind.width(),
        _ => 0,
    };
    let (operand, result) = verify_cast(module, op, elements, elements)?;
    let problem = match wanted {
        Ordering::Less => "its result must be wider than its operand",
        Ordering::Equal => "its result must be as wide as its operand",
        Ordering::Greater => "its result must be narrower than its operand",
    };
    require(width(operand).cmp(&width(result)) == wanted, problem)
}

fn verify_index_cast(module: &Module, op: OpId) -> Result<(), String> {
    let (operand, result) = verify_cast(module, op, WHOLE, WHOLE)?;
    require(holds(module, operand, INDEX) != holds(module, result, INDEX), "it must cast to or from `index`")
}

fn parse_cast(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    scalar::parse_operands(parser, state)?;
    parser.expect_keyword("to")?;
    state.results.push(parser.ty()?);
    Ok(())
}

fn print_cast(printer: &mut Printer, op: OpId) {
    let result = printer.module.type_of(printer.module.results(op)[0]);
    scalar::print_uniform(printer, op);
    printer.text(" to ").ty(result);
}
