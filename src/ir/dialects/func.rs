//! `func.func`, `func.return` and `func.call`.

use super::{require, require_counts, require_strings};
use crate::ir::{
    Argument, Attr, AttrKind, Dialect, Module, OpDef, OpId, OpState, Parser, Printer, Result, Type, TypeKind,
};

const VISIBILITIES: [&str; 3] = ["private", "public", "nested"];

/// The properties that the syntax of a function shows in their own places.
const SHOWN: [&str; 5] = ["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs"];

/// The `func` dialect.
pub static DIALECT: Dialect = Dialect {
    name: "func",
    ops: &[
        OpDef::new("func.func")
            .properties(&["sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", "no_inline"])
            .isolated()
            .default_dialect("func")
            .verify(verify_function)
            .syntax(parse_function, print_function),
        OpDef::new("func.return").terminator().verify(verify_return).syntax(parse_return, print_return),
        OpDef::new("func.call")
            .properties(&["callee", "arg_attrs", "res_attrs", "no_inline"])
            .verify(verify_call)
            .verify_call(verify_callee)
            .syntax(parse_call, print_call),
    ],
    is_complete: false,
};

/// The input and result types that a function declares.
pub fn signature(module: &Module, function: OpId) -> Option<(&[Type], &[Type])> {
    match &module[module.as_type(module.attr(function, "function_type")?)?] {
        TypeKind::Function { inputs, results } => Some((inputs, results)),
        _ => None,
    }
}

/// Checks an operation that is shaped like `func.func`.
pub fn verify_function(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, Some(0), Some(0), 1)?;
    require(module.str_attr(op, "sym_name").is_some(), "it needs a `sym_name`")?;
    require_strings(module, op, &["sym_visibility"])?;
    let visibility = module.str_attr(op, "sym_visibility").unwrap_or("public");
    require(VISIBILITIES.contains(&visibility), "its visibility must be `public`, `private` or `nested`")?;
    let (inputs, results) = signature(module, op).ok_or("it needs a `function_type`")?;
    for (key, count) in [("arg_attrs", inputs.len()), ("res_attrs", results.len())] {
        let fits =
            |items: &[Attr]| items.len() == count && items.iter().all(|&item| module.as_dictionary(item).is_some());
        if module.attr(op, key).is_some_and(|attr| !module.as_array(attr).is_some_and(fits)) {
            return Err(format!("`{key}` must be an array of {count} dictionaries"));
        }
    }
    match module.entry_block(op, 0) {
        Some(entry) => require(
            module.types_of(module.arguments(entry)).eq(inputs.iter().copied()),
            "the arguments of its entry block differ from its type",
        ),
        None => require(visibility != "public", "a function with no body cannot be public"),
    }
}

/// Parses `private @name(%x: type {attrs}) -> (type {attrs}) attributes {...} {body}`.
pub fn parse_function(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    if let Some(visibility) = VISIBILITIES.into_iter().find(|word| parser.eat_keyword(word)) {
        let visibility = parser.module.string_attr(visibility);
        parser.set(state, "sym_visibility", visibility);
    }
    parser.symbol_name(state)?;
    let (start, mut arguments) = (parser.offset(), Vec::new());
    let inputs = parser.list("(", ")", |parser| parse_input(parser, &mut arguments))?;
    if !arguments.is_empty() && arguments.len() != inputs.len() {
        return Err(parser.error_at(start, "either every argument has a name or none has"));
    }
    let results = parser.after("->", |parser| match parser.at("(") {
        true => parser.list("(", ")", parse_annotated_type),
        false => Ok(vec![(parser.ty()?, parser.module.dictionary_attr(Vec::new()))]),
    })?;
    let inputs = split_annotations(parser, state, "arg_attrs", inputs);
    let results = split_annotations(parser, state, "res_attrs", results.unwrap_or_default());
    let ty = parser.module.function_type(inputs, results);
    let ty = parser.module.type_attr(ty);
    parser.set(state, "function_type", ty);
    parser.attr_dict_with_keyword(state)?;
    let has_body = parser.at("{") && !parser.at("{-#");
    state.regions.push(if has_body { parser.body(&arguments)? } else { parser.module.create_region() });
    Ok(())
}

fn parse_input<'a>(parser: &mut Parser<'a>, arguments: &mut Vec<Argument<'a>>) -> Result<(Type, Attr)> {
    let name = parser.at("%").then(|| parser.enclosed("", ":", Parser::value_name)).transpose()?;
    let (ty, annotations) = parse_annotated_type(parser)?;
    match name {
        Some(name) => arguments.push(parser.argument_location(name.typed(ty))?),
        None if parser.peek_word() == "loc" => _ = parser.location()?,
        None => {}
    }
    Ok((ty, annotations))
}

fn parse_annotated_type(parser: &mut Parser) -> Result<(Type, Attr)> {
    let ty = parser.ty()?;
    let entries = if parser.at("{") { parser.dictionary()? } else { Vec::new() };
    Ok((ty, parser.module.dictionary_attr(entries)))
}

/// Makes the dictionaries a property, unless all are empty, and gives the types.
fn split_annotations(parser: &mut Parser, state: &mut OpState, key: &str, items: Vec<(Type, Attr)>) -> Vec<Type> {
    let (types, dictionaries): (_, Vec<_>) = items.into_iter().unzip();
    if dictionaries.iter().any(|&dictionary| parser.module.as_dictionary(dictionary) != Some(&[])) {
        let array = parser.module.array_attr(dictionaries);
        parser.set(state, key, array);
    }
    types
}

/// Prints what [`parse_function`] parses.
pub fn print_function(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    let (inputs, results) = signature(module, op).unwrap_or_default();
    let annotations = |key, index: usize| {
        let dictionaries = module.attr(op, key).and_then(|attr| module.as_array(attr));
        dictionaries.and_then(|all| module.as_dictionary(all[index])).filter(|entries| !entries.is_empty())
    };
    let annotated = |printer: &mut Printer, key, index, ty| {
        printer.ty(ty);
        if let Some(entries) = annotations(key, index) {
            printer.text(" ").dictionary(entries);
        }
    };
    if let Some(visibility) = module.str_attr(op, "sym_visibility") {
        printer.text(" ").text(visibility);
    }
    printer.text(" ").symbol(module.str_attr(op, "sym_name").unwrap_or_default()).text("(");
    let entry = module.entry_block(op, 0);
    printer.separated(inputs.iter().enumerate(), |printer, (index, &ty)| {
        let argument = entry.map(|block| module.arguments(block)[index]);
        if let Some(argument) = argument {
            printer.value(argument).text(": ");
        }
        annotated(printer, "arg_attrs", index, ty);
        argument.into_iter().fold(printer, Printer::argument_location)
    });
    printer.text(")");
    if (0..results.len()).any(|index| annotations("res_attrs", index).is_some()) {
        printer.text(" -> (").separated(results.iter().enumerate(), |printer, (index, &ty)| {
            annotated(printer, "res_attrs", index, ty);
            printer
        });
        printer.text(")");
    } else if !results.is_empty() {
        printer.text(" -> ").result_types(results.iter().copied());
    }
    printer.attr_dict_with_keyword(op, &SHOWN);
    if entry.is_some() {
        printer.text(" ").body(module.regions(op)[0]);
    }
}

fn verify_return(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, None, Some(0), 0)?;
    let function = module.parent_op(op).filter(|&parent| module.op_name(parent) == "func.func");
    let (_, results) =
        function.and_then(|function| signature(module, function)).ok_or("it must be in a `func.func`")?;
    require(
        module.types_of(module.operands(op)).eq(results.iter().copied()),
        "its operands differ from the function's results",
    )
}

/// Parses `{attrs} %a, %b : type, type`, the syntax of most terminators.
pub fn parse_return(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    parser.attr_dict(state)?;
    state.operands.extend(parser.typed_values()?);
    Ok(())
}

/// Prints what [`parse_return`] parses.
pub fn print_return(printer: &mut Printer, op: OpId) {
    let operands = printer.module.operands(op);
    printer.attr_dict(op, &[]).text(if operands.is_empty() { "" } else { " " }).typed_values(operands);
}

fn verify_call(module: &Module, op: OpId) -> Result<(), String> {
    require_counts(module, op, None, None, 0)?;
    let callee = module.attr(op, "callee").map(|attr| &module[attr]);
    require(matches!(callee, Some(AttrKind::Symbol(path)) if path.len() == 1), "`callee` must be a symbol")
}

fn verify_callee(module: &Module, op: OpId, callee: OpId) -> Result<(), String> {
    let (inputs, results) = signature(module, callee).ok_or("its callee is not a function")?;
    require(module.types_of(module.operands(op)).eq(inputs.iter().copied()), "its operands differ from the callee's")?;
    require(module.types_of(module.results(op)).eq(results.iter().copied()), "its results differ from the callee's")
}

fn parse_call(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let callee = AttrKind::Symbol(vec![parser.symbol()?]);
    let callee = parser.module.intern_attr(callee);
    parser.set(state, "callee", callee);
    let operands = parser.enclosed("(", ")", Parser::operands)?;
    parser.attr_dict(state)?;
    parser.colon_signature(state, &operands)
}

fn print_call(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    if let Some(AttrKind::Symbol(path)) = module.attr(op, "callee").map(|attr| &module[attr]) {
        printer.text(" ").symbol(&module[path[0]]);
    }
    printer.text("(").values(module.operands(op)).text(")").attr_dict(op, &["callee"]).colon_signature(op);
}
