//! The tree finds exactly the matches that trying every assignment of operations to each pattern alone finds.

use std::collections::HashMap;
use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;
use tcomp::internals::ir::{self, Context, Module, OpId};
use tcomp::internals::rewrite::{Entity, Kind, Match, Matcher, Natives, Pattern};

use super::parse;
use crate::seeds::for_each_seed;

const NAMES: [&str; 2] = ["x.a", "x.b"];
const TYPES: [&str; 2] = ["i32", "f32"];
const ATTRS: [&str; 3] = ["1 : i32", "2 : i32", "1.000000e+00 : f32"];

/// Every pattern starts with these handles. Those that end in a digit are variables; `%v1` and `%a1` have type `%t0`.
const PRELUDE: &str = "%t0 = type %t1 = type %i32 = type : i32 %v0 = operand %v1 = operand : %t0 %v2 = operand
    %a0 = attribute %a1 = attribute : %t0 %one = attribute = 1 : i32 %vs0 = operands %vs1 = operands %vs2 = operands
    %ts0 = types %ts1 = types %ts2 = types\n";

#[derive(Clone, Copy)]
enum Operand {
    Variable(&'static str),
    Result(usize, usize),
}

/// One operation of a pattern.
struct Sketch {
    name: Option<&'static str>,
    operands: Vec<Operand>,
    other_operands: Option<&'static str>,
    attribute: Option<&'static str>,
    types: Vec<&'static str>,
    other_types: Option<&'static str>,
    /// Whether a native constraint wants its line to be even, or odd.
    is_even: Option<bool>,
    /// Whether one constraint gives the type of its first result to another, which wants `f32`.
    gives_float: bool,
}

fn perhaps<T>(
    random: &mut Rng,
    percent: u8,
    choices: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
) -> Option<T> {
    random.choice(choices).filter(|_| random.u8(..100) < percent)
}

/// Each operation takes a result or an operand of an earlier one, so they are connected whichever is the root.
fn random_pattern(random: &mut Rng) -> (Vec<Sketch>, usize) {
    let mut sketches: Vec<Sketch> = Vec::new();
    for number in 0..random.usize(1..4) {
        let variable = |random: &mut Rng| Operand::Variable(random.choice(["v0", "v1", "v2"]).unwrap());
        let mut operands = (0..random.usize(..2)).map(|_| variable(random)).collect_vec();
        let link = random.choice(0..number).map(|earlier| match random.bool() {
            true => Operand::Result(earlier, random.usize(..3) / 2),
            false => *random.choice(&sketches[earlier].operands).unwrap(),
        });
        operands.push(link.unwrap_or_else(|| variable(random)));
        random.shuffle(&mut operands);
        let (values, types) = [("vs0", "ts0"), ("vs1", "ts1"), ("vs2", "ts2")][number];
        sketches.push(Sketch {
            name: perhaps(random, 30, NAMES),
            operands,
            other_operands: perhaps(random, 80, [values, values, values, "vs0"]),
            attribute: perhaps(random, 15, ["a0", "a1", "one"]),
            types: perhaps(random, 50, ["t0", "t1", "i32"]).into_iter().collect(),
            other_types: perhaps(random, 90, [types, types, types, "ts0"]),
            is_even: perhaps(random, 10, [false, true]),
            gives_float: random.u8(..8) == 0,
        });
    }
    let root = random.usize(..sketches.len());
    (sketches, root)
}

fn handle_list(singles: Vec<String>, range: Option<&str>, kind: &str) -> String {
    let types =
        singles.iter().map(|_| format!("!pdl.{kind}")).chain(range.map(|_| format!("!pdl.range<{kind}>"))).join(", ");
    let handles = singles.into_iter().chain(range.map(|name| format!("%{name}"))).join(", ");
    if handles.is_empty() { "()".into() } else { format!("({handles} : {types})") }
}

/// The rewrite mentions every operation, so that a match captures them all.
fn pattern_text((sketches, root): &(Vec<Sketch>, usize)) -> String {
    let mut text = format!("pdl.pattern : benefit({}) {{ {PRELUDE}", sketches.len() % 2);
    for (n, sketch) in sketches.iter().enumerate() {
        let operands = sketch.operands.iter().map(|operand| match operand {
            Operand::Variable(name) => format!("%{name}"),
            Operand::Result(op, index) => format!("%r{op}_{index}"),
        });
        let operands = handle_list(operands.collect(), sketch.other_operands, "value");
        let types =
            handle_list(sketch.types.iter().map(|name| format!("%{name}")).collect(), sketch.other_types, "type");
        let name = sketch.name.map(|name| format!("{name:?}")).unwrap_or_default();
        let attribute = sketch.attribute.map(|value| format!("{{\"k\" = %{value}}}")).unwrap_or_default();
        writeln!(text, "%op{n} = operation {name} {operands} {attribute} -> {types}").unwrap();
        for index in results_taken(sketches, n) {
            writeln!(text, "%r{n}_{index} = result {index} of %op{n}").unwrap();
        }
        if let Some(is_even) = sketch.is_even {
            writeln!(text, "apply_native_constraint \"is_odd\"(%op{n} : !pdl.operation) {{isNegated = {is_even}}}")
                .unwrap();
        }
        if sketch.gives_float {
            writeln!(text, "%first{n} = apply_native_constraint \"first_type\"(%op{n} : !pdl.operation) : !pdl.type")
                .unwrap();
            writeln!(text, "apply_native_constraint \"is_float\"(%first{n} : !pdl.type)").unwrap();
        }
    }
    format!("{text} rewrite %op{root} {{ {} }} }}\n", (0..sketches.len()).map(|n| format!("erase %op{n}")).join(" "))
}

fn results_taken(sketches: &[Sketch], producer: usize) -> impl Iterator<Item = usize> {
    let operands = sketches.iter().flat_map(|sketch| &sketch.operands);
    operands
        .filter_map(move |operand| match *operand {
            Operand::Result(op, index) if op == producer => Some(index),
            _ => None,
        })
        .unique()
}

fn random_module(random: &mut Rng) -> Module {
    let mut text = String::from("%p:2 = \"x.source\"() : () -> (i32, f32)\n");
    let mut values = vec![("%p#0".to_string(), "i32"), ("%p#1".to_string(), "f32")];
    for n in 0..8 {
        let operands = (0..random.usize(1..4)).map(|_| random.choice(&values).unwrap().clone()).collect_vec();
        let results = (0..random.usize(1..7) / 2).map(|_| random.choice(TYPES).unwrap()).collect_vec();
        let binding = if results.is_empty() { String::new() } else { format!("%x{n}:{} = ", results.len()) };
        let attribute = perhaps(random, 70, ATTRS).map(|value| format!("{{k = {value}}}")).unwrap_or_default();
        let (names, types): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
        let (name, names, types) = (random.choice(NAMES).unwrap(), names.join(", "), types.join(", "));
        writeln!(text, "{binding}{name:?}({names}) {attribute} : ({types}) -> ({})", results.join(", ")).unwrap();
        values.extend(results.into_iter().enumerate().map(|(index, ty)| (format!("%x{n}#{index}"), ty)));
    }
    parse(&text)
}

/// Whether these operations, one for each sketch, are a match. It shares no code with the matcher.
fn is_match(module: &Module, sketches: &[Sketch], ops: &[OpId]) -> bool {
    let mut bound = HashMap::from([("i32", "i32".to_string()), ("one", "1 : i32".to_string())]);
    let mut bind = |name, value: String| *bound.entry(name).or_insert_with(|| value.clone()) == value;
    let type_text = |ty| ir::type_to_string(module, ty);
    let fits =
        |count: usize, singles: usize, range: Option<&str>| count == singles || count > singles && range.is_some();
    sketches.iter().zip(ops).all(|(sketch, &op)| {
        let (operands, types) = (module.operands(op), module.types_of(module.results(op)).map(type_text).collect_vec());
        sketch.name.is_none_or(|name| name == module.op_name(op))
            && fits(operands.len(), sketch.operands.len(), sketch.other_operands)
            && fits(types.len(), sketch.types.len(), sketch.other_types)
            && sketch.operands.iter().zip(operands).all(|(operand, &value)| match *operand {
                Operand::Result(producer, index) => module.results(ops[producer]).get(index) == Some(&value),
                Operand::Variable(name) => {
                    bind(name, value.to_string()) && (name != "v1" || bind("t0", type_text(module.type_of(value))))
                }
            })
            && sketch.other_operands.is_none_or(|name| bind(name, format!("{:?}", &operands[sketch.operands.len()..])))
            && sketch.types.iter().zip(&types).all(|(name, ty)| bind(name, ty.clone()))
            && sketch.other_types.is_none_or(|name| bind(name, types[sketch.types.len()..].join(" ")))
            && sketch.attribute.is_none_or(|name| {
                module.attr(op, "k").is_some_and(|attr| {
                    bind(name, ir::attr_to_string(module, attr))
                        && (name != "a1" || bind("t0", type_text(module.attr_type(attr).unwrap())))
                })
            })
            && sketch.is_even.is_none_or(|is_even| module.place(op).line.is_multiple_of(2) == is_even)
            && (!sketch.gives_float || types.first().is_some_and(|ty| ty == "f32"))
    })
}

fn natives() -> Natives<()> {
    Natives::new()
        .constraint("is_odd", &[Kind::Op], |_, module, arguments| module.place(arguments[0].op()).line % 2 == 1)
        .constraint("is_float", &[Kind::Type], |_, module, arguments| {
            matches!(module[arguments[0].ty()], ir::TypeKind::Float(_))
        })
        .constraint_with_results("first_type", &[Kind::Op], &[Kind::Type], |_, module, arguments| {
            Some(vec![Entity::Type(module.type_of(*module.results(arguments[0].op()).first()?))])
        })
}

#[test]
fn the_tree_agrees_with_each_pattern_alone() {
    let mut matches_by_size = [0; 3];
    for_each_seed(150, 0.1, |random| {
        let patterns = (0..random.usize(1..16)).map(|_| random_pattern(random)).collect_vec();
        let text: String = patterns.iter().map(pattern_text).collect();
        let matcher = Matcher::new(Pattern::parse_all(&Context::new(), "p.mlir", &text).unwrap(), &natives()).unwrap();
        let mut module = random_module(random);
        let ops = module.ops(module.body()).collect_vec();

        let mut expected = Vec::new();
        for (pattern, (sketches, root)) in patterns.iter().enumerate() {
            let assignments = sketches.iter().map(|_| ops.iter().copied()).multi_cartesian_product();
            for assignment in assignments.filter(|assignment| is_match(&module, sketches, assignment)) {
                matches_by_size[sketches.len() - 1] += 1;
                expected.push((
                    assignment[*root],
                    Match { pattern, captures: assignment.into_iter().map(Entity::Op).collect() },
                ));
            }
        }
        let (mut search, mut found) = (matcher.search(&mut module), Vec::new());
        for &op in &ops {
            let matches = search.matches(&mut module, op, &mut ()).unwrap();
            assert!(matches.iter().rev().is_sorted_by_key(|found| matcher.patterns()[found.pattern].benefit));
            found.extend(matches.into_iter().map(|found| (op, found)));
        }
        assert_eq!(found.iter().sorted().collect_vec(), expected.iter().sorted().collect_vec(), "{text}");
        !found.is_empty()
    });
    assert!(matches_by_size.iter().all(|&count| count > 20), "too few matches: {matches_by_size:?}");
}
