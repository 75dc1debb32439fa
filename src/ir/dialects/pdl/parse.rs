//! Parses the custom syntax of each `pdl` operation.

use super::{Kind, SEGMENTS};
use crate::ir::{OpState, Parser, Result, ValueId};

fn handle(parser: &mut Parser, kind: Kind) -> Result<ValueId> {
    let ty = kind.ty(parser.module);
    parser.value(ty)
}

/// `(%a, %b : type, type)`, if it is next.
fn handles(parser: &mut Parser) -> Result<Vec<ValueId>> {
    if parser.at("(") { parser.enclosed("(", ")", Parser::typed_values) } else { Ok(Vec::new()) }
}

fn string(parser: &mut Parser, state: &mut OpState, key: &str) -> Result<()> {
    let text = parser.string()?;
    let value = parser.module.string_attr(&text);
    parser.set(state, key, value);
    Ok(())
}

fn integer<T: TryFrom<i128> + Into<i128>>(parser: &mut Parser, state: &mut OpState, key: &str) -> Result<()> {
    let number = parser.integer::<T>()?;
    let value = parser.module.signless_attr(8 * size_of::<T>() as u32, number.into());
    parser.set(state, key, value);
    Ok(())
}

fn set_groups(parser: &mut Parser, state: &mut OpState, groups: &[&[ValueId]]) {
    state.operands.extend(groups.concat());
    let sizes = parser.module.dense_array_attr(32, groups.iter().map(|group| group.len() as i64));
    parser.set(state, SEGMENTS, sizes);
}

/// Gives an operation its result, and takes its attributes.
fn finish(parser: &mut Parser, state: &mut OpState, result: Kind) -> Result<()> {
    state.results.push(result.ty(parser.module));
    parser.attr_dict(state)
}

pub fn pattern(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    if parser.at("@") {
        parser.symbol_name(state)?;
    }
    parser.expect(":")?;
    parser.expect_keyword("benefit")?;
    parser.enclosed("(", ")", |parser| integer::<i16>(parser, state, "benefit"))?;
    parser.attr_dict_with_keyword(state)?;
    state.regions.push(parser.body(&[])?);
    Ok(())
}

fn constant_types(parser: &mut Parser, state: &mut OpState, kind: Kind, key: &str) -> Result<()> {
    finish(parser, state, kind)?;
    if let Some(constant) = parser.after(":", Parser::attribute)? {
        parser.set(state, key, constant);
    }
    Ok(())
}

pub fn ty(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    constant_types(parser, state, Kind::Type, "constantType")
}

pub fn types(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    constant_types(parser, state, Kind::Types, "constantTypes")
}

pub fn operand(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    state.operands.extend(parser.after(":", |parser| handle(parser, Kind::Type))?);
    finish(parser, state, Kind::Value)
}

pub fn operands(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    state.operands.extend(parser.after(":", |parser| handle(parser, Kind::Types))?);
    finish(parser, state, Kind::Values)
}

pub fn attribute(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    state.operands.extend(parser.after(":", |parser| handle(parser, Kind::Type))?);
    if let Some(value) = parser.after("=", Parser::attribute)? {
        parser.set(state, "value", value);
    }
    state.results.push(Kind::Attr.ty(parser.module));
    parser.attr_dict_with_keyword(state)
}

pub fn operation(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    if parser.at("\"") {
        string(parser, state, "opName")?;
    }
    let operands = handles(parser)?;
    let entry = |parser: &mut Parser| {
        let key = parser.string()?;
        parser.expect("=")?;
        Ok((parser.module.string_attr(&key), handle(parser, Kind::Attr)?))
    };
    let entries = if parser.at("{") { parser.list("{", "}", entry)? } else { Vec::new() };
    let (keys, attributes): (_, Vec<_>) = entries.into_iter().unzip();
    let keys = parser.module.array_attr(keys);
    parser.set(state, "attributeValueNames", keys);
    let types = parser.after("->", |parser| parser.enclosed("(", ")", Parser::typed_values))?.unwrap_or_default();
    set_groups(parser, state, &[&operands, &attributes, &types]);
    finish(parser, state, Kind::Op)
}

fn parent(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    parser.expect_keyword("of")?;
    state.operands.push(handle(parser, Kind::Op)?);
    Ok(())
}

pub fn result(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    integer::<i32>(parser, state, "index")?;
    parent(parser, state)?;
    finish(parser, state, Kind::Value)
}

pub fn results(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    if !parser.at_number() {
        parent(parser, state)?;
        return finish(parser, state, Kind::Values);
    }
    integer::<i32>(parser, state, "index")?;
    parent(parser, state)?;
    parser.expect("->")?;
    state.results.push(parser.ty()?);
    parser.attr_dict(state)
}

pub fn native(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    string(parser, state, "name")?;
    state.operands.extend(handles(parser)?);
    state.results.extend(parser.after(":", |parser| parser.separated(Parser::ty))?.unwrap_or_default());
    parser.attr_dict(state)
}

pub fn constraint(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    native(parser, state)?;
    // Of two entries with one key the first counts, so this is only a default.
    let no = parser.module.bool_attr(false);
    parser.set(state, "isNegated", no);
    Ok(())
}

pub fn rewrite(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let root = parser.at("%").then(|| handle(parser, Kind::Op)).transpose()?;
    let mut arguments = Vec::new();
    if parser.eat_keyword("with") {
        string(parser, state, "name")?;
        arguments = handles(parser)?;
    }
    set_groups(parser, state, &[root.as_slice(), &arguments]);
    state.regions.push(if parser.at("{") { parser.body(&[])? } else { parser.module.create_region() });
    parser.attr_dict_with_keyword(state)
}

pub fn range(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    state.operands.extend(parser.typed_values()?);
    let Some(&first) = state.operands.first() else {
        state.results.push(parser.colon_type()?);
        return parser.attr_dict(state);
    };
    finish(parser, state, Kind::of(parser.module, first).map_or(Kind::Values, Kind::range))
}

pub fn replace(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let old = handle(parser, Kind::Op)?;
    parser.expect_keyword("with")?;
    let new = (!parser.at("(")).then(|| handle(parser, Kind::Op)).transpose()?;
    let values = handles(parser)?;
    set_groups(parser, state, &[&[old], new.as_slice(), &values]);
    parser.attr_dict(state)
}

pub fn erase(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    state.operands.push(handle(parser, Kind::Op)?);
    parser.attr_dict(state)
}
