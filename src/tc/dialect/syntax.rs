//! The custom syntax of the dialect. Each operation has a format, from which it is parsed, printed and checked.
//!
//! Operands are written without their types, so each must be defined before it is used. The checks here are only
//! those that printing needs: [`read_function`](super::read_function) makes the rest.

use itertools::{Itertools, izip};

use super::draft::strings;
use super::read::entry;
use super::scalar::ITERATORS;
use super::sizes::{is_name, list_attr, list_text, split};
use crate::ir::dialects::{require, require_counts};
use crate::ir::{Attr, AttrKind, Definition, Module, OpDef, OpId, OpState, Parser, Printer, Result, ValueId};

/// A part of an operation's text.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// A keyword.
    Word(&'static str),
    /// The string attribute with this key.
    Text(&'static str),
    /// The key, and then the string attribute, if there is one.
    OptionalText(&'static str),
    /// The key of a unit attribute, if there is one.
    Flag(&'static str),
    /// `[i, j + 1]`: the `#tc.sizes` with this key.
    Sizes(&'static str),
    /// `[i, ?](%x)`: the `subscripts`, and an operand for each `?`.
    Subscripts,
    /// The next operand.
    Operand,
    /// A keyword and then the last operand, if there is one more.
    OptionalOperand(&'static str),
    /// `(%a, %b)`: every operand.
    Operands,
    /// `3 : ui8`: the `value`, and the type of the result.
    Value,
    /// `: f32`: the type of the one result.
    Type,
    /// `-> tensor<4xf32>`: the types of the results.
    Types,
    /// `parallel(i in [0, N]) reduction(k in [0, K])`
    Domain,
    /// The region.
    Body,
    /// `(%inside = %before)`, and the region, which has an argument for each operand.
    CarryingBody,
}

fn format(name: &str) -> &'static [Part] {
    use Part::*;
    match name {
        "tc.comprehension" => &[Operands, Domain, Body, Types],
        "tc.for" | "tc.while" => &[Text("name"), Word("in"), Sizes("range"), Word("carrying"), CarryingBody],
        "tc.sort" => &[Operand, Word("in"), Sizes("range"), OptionalText("values"), OptionalText("positions"), Types],
        "tc.group" => &[Body, Types],
        "tc.assert" => {
            &[Sizes("holds"), Word("when"), Sizes("when"), Word("else"), Text("kind"), Text("message"), Sizes("values")]
        }
        "tc.store" => {
            &[Operand, Word("into"), Text("name"), Subscripts, OptionalText("scatter"), OptionalOperand("base")]
        }
        "tc.reduce" => &[Text("combiner"), Operand, Flag("contract"), Type],
        "tc.load" => &[Operand, Subscripts, OptionalOperand("pad"), Type],
        "tc.index" => &[Sizes("value"), Type],
        "tc.constant" => &[Value],
        "tc.apply" => &[Text("function"), Operands, Type],
        _ => &[Operands],
    }
}

impl Part {
    /// The attributes that it writes.
    fn keys(&self) -> &[&'static str] {
        match self {
            Part::Text(key) | Part::OptionalText(key) | Part::Flag(key) | Part::Sizes(key) => std::slice::from_ref(key),
            Part::Subscripts => &["subscripts"],
            Part::Value => &["value"],
            Part::Domain => &["indices", "iterator_types", "bounds"],
            _ => &[],
        }
    }
}

/// An operation of the dialect.
pub const fn op(name: &'static str) -> OpDef {
    OpDef::new(name).verify(verify).syntax(parse, print)
}

fn sizes<'a>(module: &'a Module, op: OpId, key: &str) -> Option<&'a str> {
    list_text(module, module.attr(op, key)?)
}

fn computed_subscripts(module: &Module, op: OpId) -> Option<usize> {
    Some(sizes(module, op, "subscripts")?.matches('?').count())
}

/// The name, the kind and the bounds of an index.
type Index<'a> = (&'a str, &'a str, (&'a str, &'a str));

/// The indices of a comprehension, if its attributes agree.
fn domain(module: &Module, op: OpId) -> Option<Vec<Index<'_>>> {
    let strings =
        |key| module.as_array(module.attr(op, key)?)?.iter().map(|&a| module.as_str(a)).collect::<Option<Vec<_>>>();
    let (names, kinds) = (strings("indices")?, strings("iterator_types")?);
    let reduced = kinds.iter().map(|kind| ITERATORS.value(kind)).collect::<Option<Vec<_>>>()?;
    let bounds = split(sizes(module, op, "bounds")?);
    let agree = kinds.len() == names.len() && bounds.len() == 2 * names.len() && reduced.is_sorted();
    (agree && names.iter().all(|name| is_name(name)))
        .then(|| izip!(names, kinds, bounds.into_iter().tuples()).collect())
}

fn verify(module: &Module, op: OpId) -> Result<(), String> {
    let (operands, results) = (module.operands(op), module.results(op));
    let (mut operand_count, mut result_count, mut regions) = (0, Some(0), 0);
    let arguments = || module.regions(op).first().and_then(|&region| module.blocks(region).iter().exactly_one().ok());
    let arguments = arguments().map(|&block| module.arguments(block));
    for &part in format(module.op_name(op)) {
        let attr = part.keys().first().and_then(|key| module.attr(op, key));
        let is_string = attr.is_some_and(|attr| matches!(module[attr], AttrKind::String(_, None)));
        let is_valid = match part {
            Part::Text(_) => is_string,
            Part::OptionalText(_) => is_string || attr.is_none(),
            Part::Flag(_) => attr.is_none_or(|attr| module[attr] == AttrKind::Unit),
            Part::Sizes(_) | Part::Subscripts => attr.and_then(|attr| list_text(module, attr)).is_some(),
            Part::Value => {
                attr.and_then(|attr| module.attr_type(attr)).is_some_and(|ty| module.types_of(results).eq([ty]))
            }
            Part::Domain => domain(module, op).is_some(),
            _ => true,
        };
        require(is_valid, &format!("`{}` is missing or malformed", part.keys().join("` or `")))?;
        match part {
            Part::Operand => operand_count += 1,
            Part::Subscripts => operand_count += computed_subscripts(module, op).unwrap_or(0),
            Part::OptionalOperand(_) => operand_count += usize::from(operands.len() > operand_count),
            Part::Operands => operand_count = operands.len(),
            Part::Value | Part::Type => result_count = Some(1),
            Part::Types => result_count = None,
            Part::Body => {
                regions = 1;
                require(arguments.is_some_and(<[_]>::is_empty), "it needs one block, with no arguments")?;
            }
            Part::CarryingBody => {
                (operand_count, result_count, regions) = (operands.len(), None, 1);
                let agrees = |values: &[ValueId]| module.types_of(values).eq(module.types_of(operands));
                require(
                    agrees(results) && arguments.is_some_and(agrees),
                    "each operand needs an argument and a result of its type",
                )?;
            }
            _ => {}
        }
    }
    require_counts(module, op, Some(operand_count), result_count, regions)
}

fn print(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    let (parts, mut operands) = (format(module.op_name(op)), module.operands(op));
    for &part in parts {
        let attr = part.keys().first().and_then(|key| module.attr(op, key));
        let list = attr.and_then(|attr| list_text(module, attr)).unwrap_or_default();
        match (part, attr) {
            (Part::Word(word), _) | (Part::Flag(word), Some(_)) => printer.text(" ").text(word),
            (Part::Text(_) | Part::Value, Some(attr)) => printer.text(" ").attribute(attr),
            (Part::OptionalText(key), Some(attr)) => printer.text(" ").text(key).text(" ").attribute(attr),
            (Part::Sizes(_), _) => printer.text(" [").text(list).text("]"),
            (Part::Subscripts, _) => {
                printer.text("[").text(list).text("]");
                match operands.split_off(..list.matches('?').count()) {
                    Some(computed @ [_, ..]) => printer.text("(").values(computed).text(")"),
                    _ => printer,
                }
            }
            (Part::Operand, _) => printer.text(" ").values(operands.split_off(..1).unwrap_or_default()),
            (Part::OptionalOperand(word), _) if !operands.is_empty() => {
                printer.text(" ").text(word).text(" ").values(operands)
            }
            (Part::Operands, _) => printer.text("(").values(operands).text(")"),
            (Part::Type, _) => printer.text(" : ").types(module.types_of(module.results(op))),
            (Part::Types, _) => printer.text(" -> ").result_types(module.types_of(module.results(op))),
            (Part::Domain, _) => print_domain(printer, op),
            (Part::Body, _) => printer.text(" ").body(module.regions(op)[0]),
            (Part::CarryingBody, _) => {
                let arguments = module.entry_block(op, 0).map_or(&[][..], |block| module.arguments(block));
                printer
                    .text("(")
                    .separated(arguments.iter().zip(operands), |p, (&a, &b)| p.value(a).text(" = ").value(b));
                printer.text(") ").body(module.regions(op)[0])
            }
            _ => printer,
        };
    }
    printer.attr_dict_with_keyword(op, &parts.iter().flat_map(Part::keys).copied().collect_vec());
}

fn print_domain<'p, 'a>(printer: &'p mut Printer<'a>, op: OpId) -> &'p mut Printer<'a> {
    for indices in domain(printer.module, op).unwrap_or_default().chunk_by(|a, b| a.1 == b.1) {
        let ranges = indices.iter().map(|(name, _, (lo, hi))| format!("{name} in [{lo}, {hi}]")).join(", ");
        printer.text(" ").text(indices[0].1).text("(").text(&ranges).text(")");
    }
    printer
}

fn parse(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    for &part in format(&parser.module[state.name]) {
        let attr = match part {
            Part::Text(_) => Some(string(parser)?),
            Part::OptionalText(key) => parser.eat_keyword(key).then(|| string(parser)).transpose()?,
            Part::Flag(key) => parser.eat_keyword(key).then(|| parser.module.unit_attr()),
            Part::Sizes(_) | Part::Subscripts => {
                Some(parser.bracketed_text().map(|list| list_attr(parser.module, list))?)
            }
            Part::Value => Some(parser.attribute()?),
            _ => None,
        };
        attr.into_iter().for_each(|attr| parser.set(state, part.keys()[0], attr));
        match part {
            Part::Word(word) => parser.expect_keyword(word)?,
            Part::Operand => state.operands.push(operand(parser)?),
            Part::OptionalOperand(word) if parser.eat_keyword(word) => state.operands.push(operand(parser)?),
            Part::Subscripts if parser.at("(") => state.operands.extend(parser.list("(", ")", operand)?),
            Part::Operands => state.operands.extend(parser.list("(", ")", operand)?),
            Part::Value => state.results.extend(attr.and_then(|attr| parser.module.attr_type(attr))),
            Part::Type => state.results.push(parser.colon_type()?),
            Part::Types => state.results.extend(parser.expect("->").and_then(|()| parser.result_types())?),
            Part::Domain => parse_domain(parser, state)?,
            Part::Body => state.regions.push(parser.body(&[])?),
            Part::CarryingBody => {
                let arguments = parser.list("(", ")", |parser| {
                    let (name, before) = (parser.value_name()?, parser.expect("=").and_then(|()| operand(parser))?);
                    state.operands.push(before);
                    state.results.push(parser.module.type_of(before));
                    Ok(name.typed(parser.module.type_of(before)))
                })?;
                state.regions.push(parser.body(&arguments)?);
            }
            _ => {}
        }
    }
    parser.attr_dict_with_keyword(state)
}

fn string(parser: &mut Parser) -> Result<Attr> {
    if parser.at("\"") { parser.attribute() } else { Err(parser.expected("a string")) }
}

fn operand(parser: &mut Parser) -> Result<ValueId> {
    let (start, operand) = (parser.offset(), parser.operand()?);
    parser.lookup(operand).ok_or_else(|| parser.error_at(start, "this value is not defined before it is used"))
}

fn parse_domain(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let (mut names, mut kinds, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
    for kind in [false, true].map(|reduced| ITERATORS.name(reduced)) {
        if parser.eat_keyword(kind) {
            parser.list("(", ")", |parser| {
                names.push(parser.word()?);
                kinds.push(kind);
                parser.expect_keyword("in")?;
                let (start, range) = (parser.offset(), parser.bracketed_text()?);
                bounds.push(range);
                if split(range).len() == 2 { Ok(()) } else { Err(parser.error_at(start, "a range has two bounds")) }
            })?;
        }
    }
    for (key, value) in domain_attrs(parser.module, &names, &kinds, &bounds.join(", ")) {
        parser.set(state, key, value);
    }
    Ok(())
}

/// The attributes that give a comprehension's indices.
pub fn domain_attrs(module: &mut Module, names: &[&str], kinds: &[&str], bounds: &str) -> [(&'static str, Attr); 3] {
    [
        ("indices", strings(module, names)),
        ("iterator_types", strings(module, kinds)),
        ("bounds", list_attr(module, bounds)),
    ]
}

/// The user's name for a tensor value.
pub fn name_of_value(module: &Module, mut value: ValueId) -> Option<&str> {
    /// The values of a loop or group are named after what it yields, which may lead in a circle.
    const MAX_HOPS: usize = 8;
    for _ in 0..MAX_HOPS {
        let (op, position) = match module.definition(value) {
            Definition::Result(op, position) => (op, position as usize),
            Definition::Argument(block, position) => (module.block_owner(block)?, position as usize),
        };
        if module.op_name(op) == "tc.sort" {
            return ["values", "positions"].into_iter().filter_map(|key| module.str_attr(op, key)).nth(position);
        }
        let block = module.entry_block(op, 0)?;
        match module.op_name(op) {
            "func.func" => return module.as_str(entry(module, op, "arg_attrs", position, "tc.name")?),
            "tc.comprehension" => {
                let store = module.ops(block).filter(|&op| module.op_name(op) == "tc.store").nth(position)?;
                return module.str_attr(store, "name");
            }
            "tc.for" | "tc.while" | "tc.group" => value = *module.operands(module.last_op(block)?).get(position)?,
            _ => return None,
        }
    }
    None
}
