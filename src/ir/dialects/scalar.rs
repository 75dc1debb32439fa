//! What `arith`, `math` and `complex` share: operations on numbers, element by element, with optional flags.
//!
//! ```text
//! %sum = arith.addf %a, %b fastmath<nnan> {attributes} : f32
//! ```

use itertools::Itertools;

use super::{require, require_counts};
use crate::ir::flags::{FLAGS, Flags};
use crate::ir::{Attr, AttrKind, Module, OpDef, OpId, OpState, Parser, Printer, Result, Signedness, Type, TypeKind};

/// Sets of element types, as bits.
pub const INTEGER: u8 = 1;
pub const INDEX: u8 = 2;
pub const FLOAT: u8 = 4;
pub const COMPLEX: u8 = 8;
pub const WHOLE: u8 = INTEGER | INDEX;

const ROUNDING_MODES: [&str; 5] = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"];

/// An operation whose `ARITY` operands and one result all have the same type.
pub const fn uniform<const ARITY: usize, const ELEMENTS: u8>(name: &'static str) -> OpDef {
    let def = OpDef::new(name).pure().verify(verify_uniform::<ARITY, ELEMENTS>).syntax(parse_uniform, print_uniform);
    def.infer_type(|module, state| Some(module.type_of(*state.operands.last()?)))
}

/// A [`uniform`] operation on floats, with fast-math flags.
pub const fn float<const ARITY: usize>(name: &'static str) -> OpDef {
    with_fastmath(uniform::<ARITY, FLOAT>(name))
}

/// Gives an operation fast-math flags, which are `none` unless it says otherwise.
pub const fn with_fastmath(def: OpDef) -> OpDef {
    def.properties(&["fastmath"]).default_property("fastmath", "arith.fastmath<none>")
}

/// Likewise for overflow flags.
pub const fn with_overflow(def: OpDef) -> OpDef {
    def.properties(&["overflowFlags"]).default_property("overflowFlags", "arith.overflow<none>")
}

/// A [`uniform`] operation on integers.
pub const fn integer<const ARITY: usize>(name: &'static str) -> OpDef {
    uniform::<ARITY, WHOLE>(name)
}

/// An operation whose operands have one type, and whose result holds an `i1` for each of their elements.
pub const fn test<const ARITY: usize, const ELEMENTS: u8>(name: &'static str) -> OpDef {
    let def = OpDef::new(name).pure().verify(verify_test::<ARITY, ELEMENTS>).syntax(parse_test, print_uniform);
    def.infer_type(|module, state| Some(booleans_like(module, module.type_of(*state.operands.first()?))))
}

/// Whether the elements of a type are in this set.
pub fn holds(module: &Module, ty: Type, elements: u8) -> bool {
    let class = match module[module.element_type(ty)] {
        TypeKind::Integer(Signedness::Signless, _) => INTEGER,
        TypeKind::Index => INDEX,
        TypeKind::Float(_) => FLOAT,
        TypeKind::Complex(_) => COMPLEX,
        _ => 0,
    };
    class & elements != 0
}

/// Whether a type holds an `i1` for each element of `like`.
pub fn is_booleans_like(module: &Module, ty: Type, like: Type) -> bool {
    module[module.element_type(ty)] == TypeKind::Integer(Signedness::Signless, 1) && have_one_shape(module, ty, like)
}

/// Whether two types are both scalars, or are the same but for their elements.
pub fn have_one_shape(module: &Module, a: Type, b: Type) -> bool {
    let with_elements_of_a = |ty: Type| {
        let mut kind = module[ty].clone();
        let (TypeKind::Tensor { element, .. } | TypeKind::Vector { element, .. } | TypeKind::MemRef { element, .. }) =
            &mut kind
        else {
            return None;
        };
        *element = module.element_type(a);
        Some(kind)
    };
    with_elements_of_a(a) == with_elements_of_a(b)
}

fn booleans_like(module: &mut Module, like: Type) -> Type {
    let boolean = module.integer_type(1);
    let mut kind = module[like].clone();
    let (TypeKind::Tensor { element, .. } | TypeKind::Vector { element, .. }) = &mut kind else { return boolean };
    *element = boolean;
    module.intern_type(kind)
}

/// Checks the counts, the flags, and that the operands have one type with these elements. Gives it and the result's.
pub fn verify_operands(module: &Module, op: OpId, arity: usize, elements: u8) -> Result<(Type, Type), String> {
    require_counts(module, op, Some(arity), Some(1), 0)?;
    verify_flags(module, op)?;
    let ty = module.types_of(module.operands(op)).all_equal_value().map_err(|_| "its operands differ in type")?;
    let problem =
        if elements == FLOAT { "its operands must be floats" } else { "its operands have the wrong kind of type" };
    require(holds(module, ty, elements), problem)?;
    Ok((ty, module.type_of(module.results(op)[0])))
}

fn verify_uniform<const ARITY: usize, const ELEMENTS: u8>(module: &Module, op: OpId) -> Result<(), String> {
    let (operand, result) = verify_operands(module, op, ARITY, ELEMENTS)?;
    require(operand == result, "its result must have the type of its operands")
}

pub fn verify_test<const ARITY: usize, const ELEMENTS: u8>(module: &Module, op: OpId) -> Result<(), String> {
    let (operand, result) = verify_operands(module, op, ARITY, ELEMENTS)?;
    require(is_booleans_like(module, result, operand), "its result must be `i1`, in the shape of its operands")
}

/// The properties that an operation both declares and has.
fn declared(module: &Module, op: OpId) -> impl Iterator<Item = (&str, Attr)> {
    let keys = module.def(op).map_or(&[][..], |def| def.properties);
    module.properties(op).iter().map(|&(key, value)| (&module[key], value)).filter(move |(key, _)| keys.contains(key))
}

fn verify_flags(module: &Module, op: OpId) -> Result<(), String> {
    for (key, value) in declared(module, op) {
        let is_valid = match FLAGS.iter().find(|flags| flags.key == key) {
            Some(flags) => flags
                .list(module, value)
                .is_some_and(|list| list.split(',').all(|name| flags.names.contains(&name.trim()))),
            None if key == "roundingmode" => choice(module, value, &ROUNDING_MODES).is_some(),
            None => true,
        };
        if !is_valid {
            return Err(format!("`{key}` has no such value"));
        }
    }
    Ok(())
}

/// The name that an integer attribute picks.
pub fn choice(module: &Module, attr: Attr, names: &[&'static str]) -> Option<&'static str> {
    names.get(usize::try_from(module.as_integer(attr)?).ok()?).copied()
}

impl Flags {
    /// The text between the brackets of the attribute.
    fn list<'a>(&self, module: &'a Module, attr: Attr) -> Option<&'a str> {
        let AttrKind::Dialect(text, _) = &module[attr] else { return None };
        self.list_in(text)
    }

    fn parse(&self, parser: &mut Parser) -> Result<String> {
        let given = parser.enclosed("<", ">", |parser| parser.separated(|parser| parser.one_of(self.names)))?;
        Ok(self.in_order(|index| given.contains(&index)))
    }
}

/// Parses the operands, flags, attributes and operand type, and gives that type.
pub fn parse_operands(parser: &mut Parser, state: &mut OpState) -> Result<Type> {
    let operands = parser.separated(Parser::operand)?;
    let def = parser.module.def_of_name(state.name).expect("an operation with syntax is registered");
    if def.properties.contains(&"isExact") && parser.eat_keyword("exact") {
        let unit = parser.module.unit_attr();
        parser.set(state, "isExact", unit);
    }
    if def.properties.contains(&"roundingmode") && ROUNDING_MODES.contains(&parser.peek_word()) {
        let mode = parser.one_of(&ROUNDING_MODES)?;
        let mode = parser.module.signless_attr(32, mode as i128);
        parser.set(state, "roundingmode", mode);
    }
    let flags = FLAGS.iter().find(|flags| def.properties.contains(&flags.key));
    let list = flags.filter(|flags| parser.eat_keyword(flags.keyword)).map(|flags| flags.parse(parser)).transpose()?;
    parser.attr_dict(state)?;
    if let Some((flags, list)) = flags.zip(list) {
        let value = parser.module.dialect_attr(&flags.attribute(&list));
        parser.set(state, flags.key, value);
    }
    let ty = parser.colon_type()?;
    for operand in operands {
        state.operands.push(parser.resolve(operand, ty)?);
    }
    Ok(ty)
}

fn parse_uniform(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let ty = parse_operands(parser, state)?;
    state.results.push(ty);
    Ok(())
}

pub fn parse_test(parser: &mut Parser, state: &mut OpState) -> Result<()> {
    let ty = parse_operands(parser, state)?;
    state.results.push(booleans_like(parser.module, ty));
    Ok(())
}

/// Prints what [`parse_operands`] parses.
pub fn print_uniform(printer: &mut Printer, op: OpId) {
    let module = printer.module;
    let def = module.def(op).expect("an operation with syntax is registered");
    let property = |wanted: &str| declared(module, op).find(|&(key, _)| key == wanted).map(|(_, value)| value);
    printer.text(" ").values(module.operands(op));
    if property("isExact").is_some() {
        printer.text(" exact");
    }
    if let Some(mode) = property("roundingmode").and_then(|mode| choice(module, mode, &ROUNDING_MODES)) {
        printer.text(" ").text(mode);
    }
    for flags in &FLAGS {
        let list = property(flags.key).and_then(|value| flags.list(module, value));
        if let Some(list) = list.filter(|&list| list != "none" || def.default_property.is_none()) {
            printer.text(" ").text(flags.keyword).text("<").text(list).text(">");
        }
    }
    printer.attr_dict(op, def.properties).colon_type(module.type_of(module.operands(op)[0]));
}
