//! Rewriting: what patterns do, what is reported, and how the tree is shown.

use itertools::Itertools;
use tcomp::internals::ir::{self, Context, Form, OpState};
use tcomp::internals::rewrite::{Entity, Error, Kind, Matcher, Natives, Pattern};

use super::parse;

fn build<S>(patterns: &str, natives: &Natives<S>) -> Result<Matcher<S>, Error> {
    Matcher::new(Pattern::parse_all(&Context::new(), "p.mlir", patterns)?, natives)
}

/// The rewritten text, or the error.
fn rewrite(patterns: &str, input: &str) -> String {
    let mut module = parse(input);
    let outcome = build(patterns, &Natives::new()).and_then(|matcher| matcher.rewrite(&mut module, &mut ()));
    outcome.map_or_else(|error| error.to_string(), |_| ir::print(&module, Form::Custom))
}

/// A pattern whose root, `%root`, has this name, any operands `%all` and any result types `%types`.
fn rule(name: &str, root: &str, constraints: &str, rewrite: &str) -> String {
    format!(
        "pdl.pattern @{name} : benefit(1) {{ %all = operands %types = types \
         %root = operation \"{root}\"(%all : !pdl.range<value>) -> (%types : !pdl.range<type>) \
         {constraints} rewrite %root {rewrite} }}\n"
    )
}

fn rename(name: &str, from: &str, to: &str) -> String {
    rule(name, from, "", &format!("{{ %new = operation \"{to}\"(%all : !pdl.range<value>) replace %root with %new }}"))
}

const CHAIN: &str = r#"%0 = "x.a"() : () -> i8
    "x.end"(%0) : (i8) -> ()"#;

#[test]
fn types_are_inferred_and_dead_pure_operations_go() {
    let patterns = r#"pdl.pattern : benefit(1) {
        %t = type %a = operand %b = operand %c = operand
        %product = operation "arith.mulf"(%a, %b : !pdl.value, !pdl.value) -> (%t : !pdl.type)
        %p = result 0 of %product
        %sum = operation "arith.addf"(%p, %c : !pdl.value, !pdl.value) -> (%t : !pdl.type)
        rewrite {
          %fma = operation "math.fma"(%a, %b, %c : !pdl.value, !pdl.value, !pdl.value)
          %r = result 0 of %fma
          replace %sum with (%r : !pdl.value)
        }
    }"#;
    let input = r#"func.func @f(%x: f32) -> f32 {
        %p = arith.mulf %x, %x : f32
        %s = arith.addf %p, %x : f32 loc("sum")
        return %s : f32
    }"#;
    insta::assert_snapshot!(rewrite(patterns, input), @r#"
    module {
      func.func @f(%arg0: f32) -> f32 {
        %0 = math.fma %arg0, %arg0, %arg0 : f32 loc("sum")
        return %0 : f32
      }
    }
    "#);
}

#[test]
fn several_roots() {
    let patterns = r#"pdl.pattern : benefit(1) {
        %t = type %x = operand
        %sin = operation "x.sin"(%x : !pdl.value) -> (%t : !pdl.type)
        %cos = operation "x.cos"(%x : !pdl.value) -> (%t : !pdl.type)
        rewrite {
          %both = operation "x.sincos"(%x : !pdl.value) -> (%t, %t : !pdl.type, !pdl.type)
          %s = result 0 of %both %c = result 1 of %both
          replace %sin with (%s : !pdl.value) replace %cos with (%c : !pdl.value)
        }
    }"#;
    let input = r#"%x:2 = "x.in"() : () -> (f32, f32)
        %s = "x.sin"(%x#0) : (f32) -> f32
        %other = "x.cos"(%x#1) : (f32) -> f32
        %c = "x.cos"(%x#0) : (f32) -> f32
        "x.out"(%s, %c) : (f32, f32) -> ()"#;
    insta::assert_snapshot!(rewrite(patterns, input), @r#"
    module {
      %0:2 = "x.in"() : () -> (f32, f32)
      %1:2 = "x.sincos"(%0#0) : (f32) -> (f32, f32)
      %2 = "x.cos"(%0#1) : (f32) -> f32
      "x.out"(%1#0, %1#1) : (f32, f32) -> ()
    }
    "#);
}

#[test]
fn a_range_before_other_operands_needs_declared_groups() {
    let patterns = r#"pdl.pattern : benefit(1) {
        %first = operands %last = operand
        %root = operation "x.op"(%first, %last : !pdl.range<value>, !pdl.value)
        rewrite %root { %new = operation "x.last"(%last : !pdl.value) erase %root }
    }"#;
    let input = r#"%v:3 = "x.in"() : () -> (i1, i1, i8)
        "x.op"(%v, %v#1, %v#2) <{operandSegmentSizes = array<i32: 2, 1>}> : (i1, i1, i8) -> ()"#;
    assert!(rewrite(patterns, input).contains(r#""x.last"(%0#2)"#));
}

#[test]
fn natives_get_the_callers_state_and_one_matcher_serves_many_threads() {
    let natives = Natives::<i128>::new()
        .constraint_with_results("next_number", &[Kind::Op], &[Kind::Attr], |count, module, _| {
            *count += 1;
            Some(vec![Entity::Attr(module.signless_attr(8, *count))])
        })
        .rewrite("number", &[Kind::Op, Kind::Attr], &[], |_, rewriter, arguments| {
            let module = &mut *rewriter.module;
            let state = OpState::new(module.name("x.numbered")).attr(module.name("n"), arguments[1].attr());
            let state = state.results(module.types_of(module.results(rewriter.root)));
            let new = rewriter.insert(state);
            let results = rewriter.module.results(new).to_vec();
            rewriter.module.replace(arguments[0].op(), &results);
            Ok(Vec::new())
        });
    let constraint = r#"%n = apply_native_constraint "next_number"(%root : !pdl.operation) : !pdl.attribute"#;
    let matcher =
        &build(&rule("number", "x.a", constraint, r#"with "number"(%n : !pdl.attribute)"#), &natives).unwrap();
    std::thread::scope(|scope| {
        for mut count in [10, 20] {
            scope.spawn(move || {
                let (mut module, expected) = (parse(&format!("\n  {CHAIN}")), format!("{{n = {} : i8}}", count + 1));
                let firings = matcher.rewrite(&mut module, &mut count).unwrap();
                let fired = firings.iter().map(|firing| (&*firing.rule, firing.place.line, firing.place.column));
                assert_eq!(fired.collect_vec(), [("number", 2, 3)]);
                assert!(ir::print(&module, Form::Custom).contains(&expected));
            });
        }
    });
}

#[test]
fn a_long_chain_takes_linear_work_in_either_direction() {
    let natives = Natives::<usize>::new().constraint("count", &[Kind::Op], |asked, _, _| {
        *asked += 1;
        true
    });
    let length = 5_000;
    for (first, last, changed) in [("x.done", "x.todo", "%user"), ("x.todo", "x.done", "%producer")] {
        let patterns = format!(
            r#"pdl.pattern : benefit(1) {{ %t = type %x = operands %y = operands
               %producer = operation "{first}"(%x : !pdl.range<value>) -> (%t : !pdl.type) %r = result 0 of %producer
               %user = operation "{last}"(%r, %y : !pdl.value, !pdl.range<value>) -> (%t : !pdl.type)
               apply_native_constraint "count"({changed} : !pdl.operation)
               rewrite {changed} {{ %new = operation "x.done"({}) replace {changed} with %new }} }}"#,
            if changed == "%user" { "%r : !pdl.value" } else { "%x : !pdl.range<value>" }
        );
        let links = (1..=length)
            .map(|n| format!("%{n} = \"{}\"(%{}) : (i1) -> i1", if n < length { "x.todo" } else { last }, n - 1));
        let mut module = parse(&format!("%0 = \"{first}\"() : () -> i1\n{}", links.format("\n")));
        let mut asked = 0;
        assert_eq!(build(&patterns, &natives).unwrap().rewrite(&mut module, &mut asked).unwrap().len(), length);
        assert!(asked < 5 * length, "{asked}");
    }
}

#[test]
fn rules_that_never_settle_are_named() {
    let patterns =
        [rename("start", "x.a", "x.b"), rename("there", "x.b", "x.c"), rename("back", "x.c", "x.b")].concat();
    insta::assert_snapshot!(rewrite(&patterns, CHAIN), @"p.mlir:2:1: rewriting does not settle: rules `there`, `back` still fired after 10096 rewrites");
    assert!(rewrite(&rule("idle", "x.a", "", "{}"), CHAIN).contains("does not settle: rule `idle`"));
}

#[test]
fn a_search_among_too_many_roots_is_refused() {
    let roots: String = (0..6).map(|number| format!("%u{number} = operation \"x.use\"(%x : !pdl.value) ")).collect();
    let patterns = format!(
        "pdl.pattern @many : benefit(1) {{ %x = operand {roots} %z = operation \"x.absent\"(%x : !pdl.value)
         rewrite %u0 {{ erase %u0 }} }}"
    );
    let text = format!("%x = \"x.def\"() : () -> i1\n{}", "\"x.use\"(%x) : (i1) -> ()\n".repeat(40));
    assert!(rewrite(&patterns, &text).contains("rule `many` takes more than 4194304 steps"));
}

#[test]
fn a_rule_that_goes_wrong_is_named() {
    let wrong = |body| rewrite(&rule("wrong", "x.a", "", body), CHAIN);
    insta::assert_snapshot!(wrong("{ erase %root }"), @"p.mlir:1:1: rule `wrong` left invalid IR when applied to `x.a` at 1:1: invalid `x.end`: operand 0 is the result of an operation that was erased");
    for (body, words) in [
        ("{ %new = operation \"arith.addi\" replace %root with %new }", "replaces 1 results with 0 values"),
        (
            "{ %new = operation \"math.exp\" -> (%types : !pdl.range<type>) replace %root with %new }",
            "invalid `math.exp`",
        ),
        ("{ %r = result 3 of %root }", "a result that it does not have"),
        ("{ erase %root erase %root }", "erased or replaced already"),
        ("{ %t = type %new = operation \"x.b\" -> (%t : !pdl.type) }", "needs a `!pdl.type` that is not known"),
        (
            "{ %f = attribute = @f %new = operation \"func.call\" {\"callee\" = %f} replace %root with %new }",
            "`@f` is not defined",
        ),
        ("with \"absent\"", "calls `absent`, which is not registered"),
    ] {
        let error = wrong(body);
        assert!(error.contains("rule `wrong`") && error.contains(words), "{error}");
    }
}

#[test]
fn erasing_a_terminator_is_caught_at_once() {
    let error = rewrite(&rule("wrong", "func.return", "", "{ erase %root }"), "func.func @f() { return }");
    assert!(error.contains("applied to `func.return` at 1:18") && error.contains("terminator"), "{error}");
}

#[test]
fn patterns_that_cannot_work_are_refused() {
    let natives = Natives::<()>::new().constraint("on_values", &[Kind::Value], |_, _, _| true);
    for (constraints, body, words) in [
        ("%apart = operation \"x.b\"", "{}", "no value connects"),
        ("%loose = operand", "{ replace %root with (%loose : !pdl.value) }", "nothing binds"),
        ("apply_native_constraint \"on_values\"(%root : !pdl.operation)", "{}", "but it is `(!pdl.value) -> ()`"),
        ("%v = operand apply_native_constraint \"on_values\"(%v : !pdl.value)", "{}", "does not match"),
    ] {
        let error = build(&rule("odd", "x.a", constraints, body), &natives).err().unwrap();
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn the_tree_is_shown() {
    let any = "pdl.pattern @any : benefit(2) { %root = operation rewrite %root {} }";
    let matcher =
        build(&[&rename("a", "x.a", "y"), &rename("b", "x.b", "y"), any].concat(), &Natives::<()>::new()).unwrap();
    insta::assert_snapshot!(matcher, @r#"
    Switch root.name is
      case "x.a"
        Success @a, benefit 1
      case "x.b"
        Success @b, benefit 1
    Bool root.operands.count is 0
      Bool root.results.count is 0
        Success @any, benefit 2
    Exit
    "#);
    let graph = matcher.graphviz();
    assert!(graph.contains(r#"n0 -> n1 [label="\"x.a\""];"#) && graph.contains("n0 -> n3 [style=dashed];"), "{graph}");
    assert_eq!(graph.matches("Exit").count(), 1);
}

#[test]
fn flags_match_as_sets_and_default_to_none() {
    let marking = |name: &str, flags: &str| {
        format!(
            r#"pdl.pattern : benefit(1) {{
                %t = type %a = operand %b = operand
                %flags = attribute = #arith.fastmath<{flags}>
                %root = operation "arith.addf"(%a, %b : !pdl.value, !pdl.value) {{"fastmath" = %flags}} -> (%t : !pdl.type)
                rewrite %root {{ %new = operation "x.{name}" -> (%t : !pdl.type) replace %root with %new }}
            }}"#
        )
    };
    let patterns = [marking("plain", "none"), marking("loose", "ninf, nnan"), rename("make", "x.add", "arith.addf")];
    let input = r#"%0 = "x.a"() : () -> f32
        %1 = "arith.addf"(%0, %0) : (f32, f32) -> f32
        %2 = "x.add"(%0, %0) : (f32, f32) -> f32
        %3 = arith.addf %0, %0 fastmath<nnan,ninf> : f32
        %4 = "arith.addf"(%0, %0) <{fastmath = #arith.fastmath<nnan, none, ninf>}> : (f32, f32) -> f32
        %5 = arith.addf %0, %0 fastmath<nnan> : f32
        "x.end"(%1, %2, %3, %4, %5) : (f32, f32, f32, f32, f32) -> ()"#;
    let output = rewrite(&patterns.concat(), input);
    assert_eq!(["x.plain", "x.loose", "arith.addf"].map(|name| output.matches(name).count()), [2, 2, 1], "{output}");
}

#[test]
fn a_handle_between_two_ranges_matches_any_operand() {
    let pattern = |edge: &str, kind: &str| {
        format!(
            r#"pdl.pattern : benefit(1) {{
                %types = types %before = operands %after = operands %tag = attribute
                %source = operation "x.source" {{"tag" = %tag}} -> (%types : !pdl.range<type>)
                %edge = {edge} of %source
                %root = operation "x.sink"(%before, %edge, %after : !pdl.range<value>, {kind}, !pdl.range<value>)
                rewrite %root {{
                    %new = operation "x.rest"(%before, %after : !pdl.range<value>, !pdl.range<value>) {{"of" = %tag}}
                    erase %root
                }}
            }}"#
        )
    };
    let input = r#"%far:2 = "x.source"() {tag = "far"} : () -> (i1, i2)
        %near:2 = "x.source"() {tag = "near"} : () -> (i3, i4)
        %other = "x.other"() : () -> i5
        "x.sink"(%other, %far#0, %near#1, %other) : (i5, i1, i4, i5) -> ()"#;
    let (first, any) = (pattern("result 0", "!pdl.value"), pattern("results", "!pdl.range<value>"));
    assert!(rewrite(&first, input).contains(r#"{of = "far"} : (i5, i4, i5)"#));
    assert!(rewrite(&any, input).contains(r#"{of = "near"} : (i5, i1, i5)"#));

    let grouped = |sizes| input.replace(") : (i5,", &format!(") {{operandSegmentSizes = array<i32: {sizes}>}} : (i5,"));
    assert!(rewrite(&first, &grouped("1, 1, 2")).contains(r#"{of = "far"} : (i5, i4, i5)"#));
    assert!(rewrite(&first, &grouped("2, 1, 1")).contains("x.sink"));
}
