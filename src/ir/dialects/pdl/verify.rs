//! Checks each `pdl` operation, so that whatever reads a pattern can trust its shape.

use itertools::Itertools;

use super::{Kind, SEGMENTS};
use crate::ir::dialects::{has_plain_body, require, require_counts, require_strings};
use crate::ir::{AttrKind, Module, OpId, Signedness, TypeKind, ValueId};

type Outcome = Result<(), String>;

fn require_kinds(module: &Module, values: &[ValueId], allowed: &[Kind]) -> Outcome {
    if values.iter().all(|&value| Kind::of(module, value).is_some_and(|kind| allowed.contains(&kind))) {
        return Ok(());
    }
    Err(format!("expected `!{}`", allowed.iter().map(|kind| kind.name()).join("` or `!")))
}

/// Checks an operation with one result, and at most one operand.
fn require_shape(module: &Module, op: OpId, operand: &[Kind], result: &[Kind]) -> Outcome {
    require_counts(module, op, Some(module.operands(op).len().min(operand.len())), Some(1), 0)?;
    require_kinds(module, module.operands(op), operand)?;
    require_kinds(module, module.results(op), result)
}

fn is_in(module: &Module, op: OpId, parent: &str) -> bool {
    module.parent_op(op).is_some_and(|found| module.op_name(found) == parent)
}

fn require_parent(module: &Module, op: OpId, parent: &str) -> Outcome {
    if is_in(module, op, parent) { Ok(()) } else { Err(format!("it must be directly inside `{parent}`")) }
}

/// The operands of an operation, in the groups that it declares.
fn groups<const COUNT: usize>(module: &Module, op: OpId) -> Result<[&[ValueId]; COUNT], String> {
    let groups: Vec<_> = (0..=COUNT).map_while(|group| module.operand_group(op, group)).collect();
    let is_whole = groups.iter().map(|group| group.len()).sum::<usize>() == module.operands(op).len();
    groups
        .try_into()
        .ok()
        .filter(|_| is_whole)
        .ok_or_else(|| format!("`{SEGMENTS}` must divide its operands in {COUNT}"))
}

fn require_natural(module: &Module, op: OpId, key: &str, width: u32) -> Outcome {
    let is_valid = |attr| match module[attr] {
        AttrKind::Integer(ty, value) => value >= 0 && module[ty] == TypeKind::Integer(Signedness::Signless, width),
        _ => false,
    };
    let greatest = (1u64 << (width - 1)) - 1;
    require(module.attr(op, key).is_some_and(is_valid), &format!("`{key}` must be an i{width} from 0 to {greatest}"))
}

pub fn pattern(module: &Module, op: OpId) -> Outcome {
    require_counts(module, op, Some(0), Some(0), 1)?;
    require_strings(module, op, &["sym_name"])?;
    require_natural(module, op, "benefit", 16)?;
    require(has_plain_body(module, op), "its region must be one block with no arguments")?;
    let is_pdl =
        |&inner: &OpId| module.def(inner).is_some_and(|def| def.name.starts_with("pdl.") && def.name != "pdl.pattern");
    require(module.walk(op)[1..].iter().all(is_pdl), "it may only hold `pdl` operations")?;
    let mut body = module.entry_block(op, 0).into_iter().flat_map(|block| module.ops(block));
    require(body.any(|inner| module.op_name(inner) == "pdl.operation"), "it must match at least one operation")
}

pub fn ty(module: &Module, op: OpId) -> Outcome {
    require_shape(module, op, &[], &[Kind::Type])?;
    require(module.attr(op, "constantType").is_none_or(|attr| module.as_type(attr).is_some()), "expected a type")
}

pub fn types(module: &Module, op: OpId) -> Outcome {
    require_shape(module, op, &[], &[Kind::Types])?;
    let is_types =
        |attr| module.as_array(attr).is_some_and(|items| items.iter().all(|&item| module.as_type(item).is_some()));
    require(module.attr(op, "constantTypes").is_none_or(is_types), "expected an array of types")
}

pub fn operand(module: &Module, op: OpId) -> Outcome {
    require_parent(module, op, "pdl.pattern")?;
    require_shape(module, op, &[Kind::Type], &[Kind::Value])
}

pub fn operands(module: &Module, op: OpId) -> Outcome {
    require_parent(module, op, "pdl.pattern")?;
    require_shape(module, op, &[Kind::Types], &[Kind::Values])
}

pub fn attribute(module: &Module, op: OpId) -> Outcome {
    require_shape(module, op, &[Kind::Type], &[Kind::Attr])?;
    match module.attr(op, "value") {
        Some(_) => require(module.operands(op).is_empty(), "it may have a type or a value, not both"),
        None => require(!is_in(module, op, "pdl.rewrite"), "in a rewrite it needs a value"),
    }
}

pub fn operation(module: &Module, op: OpId) -> Outcome {
    require_counts(module, op, None, Some(1), 0)?;
    require_kinds(module, module.results(op), &[Kind::Op])?;
    require_strings(module, op, &["opName"])?;
    let [operands, attributes, types] = groups(module, op)?;
    require_kinds(module, operands, &[Kind::Value, Kind::Values])?;
    require_kinds(module, attributes, &[Kind::Attr])?;
    require_kinds(module, types, &[Kind::Type, Kind::Types])?;
    let keys = module.attr(op, "attributeValueNames").and_then(|keys| module.as_array(keys));
    let is_key = |&key| module.as_str(key).is_some_and(|key| !key.is_empty());
    require(
        keys.is_some_and(|keys| keys.len() == attributes.len() && keys.iter().all(is_key)),
        "each attribute needs a name",
    )?;
    let has_name = module.str_attr(op, "opName").is_some_and(|name| !name.is_empty() && !name.contains('\0'));
    require(has_name || !is_in(module, op, "pdl.rewrite"), "in a rewrite it needs a name")
}

pub fn result(module: &Module, op: OpId) -> Outcome {
    require_counts(module, op, Some(1), Some(1), 0)?;
    require_shape(module, op, &[Kind::Op], &[Kind::Value])?;
    require_natural(module, op, "index", 32)
}

pub fn results(module: &Module, op: OpId) -> Outcome {
    require_counts(module, op, Some(1), Some(1), 0)?;
    if module.attr(op, "index").is_none() {
        return require_shape(module, op, &[Kind::Op], &[Kind::Values]);
    }
    require_shape(module, op, &[Kind::Op], &[Kind::Value, Kind::Values])?;
    require_natural(module, op, "index", 32)
}

fn native(module: &Module, op: OpId, parent: &str) -> Outcome {
    require_parent(module, op, parent)?;
    require_counts(module, op, None, None, 0)?;
    require(module.str_attr(op, "name").is_some(), "it needs a `name`")?;
    require_kinds(module, module.operands(op), &Kind::ALL)?;
    require_kinds(module, module.results(op), &Kind::ALL)
}

pub fn constraint(module: &Module, op: OpId) -> Outcome {
    native(module, op, "pdl.pattern")?;
    require(!module.operands(op).is_empty(), "it needs an argument")?;
    module.attr(op, "isNegated").map_or(Ok(()), |_| require_natural(module, op, "isNegated", 1))
}

pub fn native_rewrite(module: &Module, op: OpId) -> Outcome {
    native(module, op, "pdl.rewrite")?;
    require(module.operands(op).len() + module.results(op).len() > 0, "it needs an argument or a result")
}

pub fn rewrite(module: &Module, op: OpId) -> Outcome {
    require_parent(module, op, "pdl.pattern")?;
    require_counts(module, op, None, Some(0), 1)?;
    require_strings(module, op, &["name"])?;
    let [root, arguments] = groups(module, op)?;
    require(root.len() <= 1, "it may name one root at most")?;
    require_kinds(module, root, &[Kind::Op])?;
    require_kinds(module, arguments, &Kind::ALL)?;
    match module.attr(op, "name") {
        Some(_) => require(module.entry_block(op, 0).is_none(), "it may have a body or a native rewrite, not both"),
        None => require(
            has_plain_body(module, op) && arguments.is_empty(),
            "it needs a body of one block, or a native rewrite",
        ),
    }
}

pub fn range(module: &Module, op: OpId) -> Outcome {
    require_parent(module, op, "pdl.rewrite")?;
    require_counts(module, op, None, Some(1), 0)?;
    require_kinds(module, module.results(op), &[Kind::Values, Kind::Types])?;
    let is_values = Kind::of(module, module.results(op)[0]) == Some(Kind::Values);
    require_kinds(
        module,
        module.operands(op),
        if is_values { &[Kind::Value, Kind::Values] } else { &[Kind::Type, Kind::Types] },
    )
}

pub fn replace(module: &Module, op: OpId) -> Outcome {
    require_parent(module, op, "pdl.rewrite")?;
    require_counts(module, op, None, Some(0), 0)?;
    let [old, new, values] = groups(module, op)?;
    require(
        old.len() == 1 && (new.is_empty() || new.len() == 1 && values.is_empty()),
        "it replaces one operation, with another or with values",
    )?;
    require_kinds(module, &[old, new].concat(), &[Kind::Op])?;
    require_kinds(module, values, &[Kind::Value, Kind::Values])
}

pub fn erase(module: &Module, op: OpId) -> Outcome {
    require_parent(module, op, "pdl.rewrite")?;
    require_counts(module, op, Some(1), Some(0), 0)?;
    require_kinds(module, module.operands(op), &[Kind::Op])
}
