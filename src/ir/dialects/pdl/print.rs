//! Prints the custom syntax of each `pdl` operation.

use super::SEGMENTS;
use crate::ir::{OpId, Printer, ValueId};

fn group<'a>(printer: &Printer<'a>, op: OpId, group: usize) -> &'a [ValueId] {
    printer.module.operand_group(op, group).unwrap_or_default()
}

/// `prefix(%a, %b : type, type)`, if there are any values.
fn handles(printer: &mut Printer, prefix: &str, values: &[ValueId]) {
    if !values.is_empty() {
        printer.text(prefix).text("(").typed_values(values).text(")");
    }
}

/// `prefix%a`, if there is a value.
fn handle(printer: &mut Printer, prefix: &str, values: &[ValueId]) {
    if let Some(&value) = values.first() {
        printer.text(prefix).value(value);
    }
}

/// `prefix` and a number or string, if the operation has this property.
fn literal(printer: &mut Printer, prefix: &str, op: OpId, key: &str) {
    if let Some(value) = printer.module.attr(op, key) {
        printer.text(prefix).element(value);
    }
}

pub fn pattern(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    if let Some(name) = module.str_attr(op, "sym_name") {
        printer.text(" ").symbol(name);
    }
    literal(printer, " : benefit(", op, "benefit");
    printer.text(")").attr_dict_with_keyword(op, &["sym_name", "benefit"]).text(" ").body(module.regions(op)[0]);
}

pub fn constant_types(printer: &mut Printer, op: OpId) {
    let keys = printer.module.def(op).map_or(&[][..], |def| def.properties);
    printer.attr_dict(op, keys);
    if let Some(constant) = printer.module.attr(op, keys[0]) {
        printer.text(" : ").attribute(constant);
    }
}

pub fn operand(printer: &mut Printer, op: OpId) {
    handle(printer, " : ", printer.module.operands(op));
    printer.attr_dict(op, &[]);
}

pub fn attribute(printer: &mut Printer, op: OpId) {
    handle(printer, " : ", printer.module.operands(op));
    if let Some(value) = printer.module.attr(op, "value") {
        printer.text(" = ").attribute(value);
    }
    printer.attr_dict_with_keyword(op, &["value"]);
}

pub fn operation(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    literal(printer, " ", op, "opName");
    handles(printer, "", group(printer, op, 0));
    let keys = module.attr(op, "attributeValueNames").and_then(|keys| module.as_array(keys)).unwrap_or_default();
    // With nothing between them, the operation's own attributes would be read as these, and the quoted name of the
    // next operation as this one's.
    let is_quoted = |next| module.results(next).is_empty() && module.def(next).is_none_or(|def| def.syntax.is_none());
    let takes_name = module.attr(op, "opName").is_none() && module.next_op(op).is_some_and(is_quoted);
    if !keys.is_empty() || group(printer, op, 2).is_empty() && (takes_name || !module.attributes(op).is_empty()) {
        let entries = keys.iter().zip(group(printer, op, 1));
        printer.text(" {").separated(entries, |printer, (&key, &value)| printer.element(key).text(" = ").value(value));
        printer.text("}");
    }
    handles(printer, " -> ", group(printer, op, 2));
    printer.attr_dict(op, &["opName", "attributeValueNames", SEGMENTS]);
}

pub fn result(printer: &mut Printer, op: OpId) {
    literal(printer, " ", op, "index");
    handle(printer, " of ", printer.module.operands(op));
    printer.attr_dict(op, &["index"]);
}

pub fn results(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    literal(printer, " ", op, "index");
    handle(printer, " of ", module.operands(op));
    if module.attr(op, "index").is_some() {
        printer.text(" -> ").types(module.types_of(module.results(op)));
    }
    printer.attr_dict(op, &["index"]);
}

pub fn native(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    literal(printer, " ", op, "name");
    handles(printer, "", module.operands(op));
    if !module.results(op).is_empty() {
        printer.text(" : ").types(module.types_of(module.results(op)));
    }
    let is_default = module.attr(op, "isNegated").and_then(|attr| module.as_integer(attr)) == Some(0);
    printer.attr_dict(op, if is_default { &["name", "isNegated"] } else { &["name"] });
}

pub fn rewrite(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    handle(printer, " ", group(printer, op, 0));
    literal(printer, " with ", op, "name");
    handles(printer, "", group(printer, op, 1));
    if module.entry_block(op, 0).is_some() {
        printer.text(" ").body(module.regions(op)[0]);
    }
    printer.attr_dict_with_keyword(op, &["name", SEGMENTS]);
}

pub fn range(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    match module.operands(op) {
        [] => printer.colon_type(module.type_of(module.results(op)[0])),
        operands => printer.text(" ").typed_values(operands),
    };
    printer.attr_dict(op, &[]);
}

pub fn replace(printer: &mut Printer, op: OpId) {
    handle(printer, " ", group(printer, op, 0));
    match (group(printer, op, 1), group(printer, op, 2)) {
        ([], values) => printer.text(" with (").typed_values(values).text(")"),
        (new, _) => printer.text(" with ").values(new),
    };
    printer.attr_dict(op, &[SEGMENTS]);
}

pub fn erase(printer: &mut Printer, op: OpId) {
    handle(printer, " ", printer.module.operands(op));
    printer.attr_dict(op, &[]);
}
