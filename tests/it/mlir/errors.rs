//! Text that the parser or the verifier refuses. In each case `»` marks where the error points.

use tcomp::internals::base::Place;
use tcomp::internals::ir::{self, Context};

use super::parse;

#[track_caller]
fn refuses(marked: &str, words: &str) {
    let (before, after) = marked.split_once('»').unwrap();
    let error = ir::parse(&Context::new(), &[before, after].concat()).err().expect(marked);
    let column = before.rsplit('\n').next().unwrap().chars().count() as u32 + 1;
    assert!(error.message.contains(words), "{marked}: {error}");
    assert_eq!(
        error.place,
        Place { file: 0, line: before.matches('\n').count() as u32 + 1, column },
        "{marked}: {error}"
    );
}

#[track_caller]
fn refuses_attribute(marked: &str, words: &str) {
    refuses(&format!("#a = {marked}"), words);
}

/// Inside a function with an `i32` named `%i` and an `f32` named `%f`.
#[track_caller]
fn refuses_statement(marked: &str, words: &str) {
    refuses(&format!("func.func @f(%i: i32, %f: f32) {{\n{marked}\nreturn }}"), words);
}

#[test]
fn tokens() {
    refuses("// größe\n\"é.é\"() : () »", "expected `->`, found the end of the file");
    refuses("»scf.for", "write it in generic form");
    refuses("»\"\"() : () -> ()", "cannot be empty");
    refuses_attribute("»\"open\n\"", "not closed");
    refuses_attribute("\"a»\\q\"", "unknown escape");
    refuses_attribute("#x.y<(»>)>", "closes nothing");
    refuses_attribute("»#x.y<(", "not closed");
}

#[test]
fn aliases() {
    refuses("#a = 1\n»#a = 2", "defined twice");
    refuses("!a = »!a", "not defined");
    refuses("»#a.b = 1", "belong to dialects");
    refuses("#a = 1 \"x.op\"() : () -> () loc(»#a)", "not a location");
}

#[test]
fn numbers() {
    for literal in ["256 : i8", "-129 : i8", "128 : si8", "-1 : ui8", "1 : i0", "9223372036854775808 : index"] {
        refuses_attribute(&format!("»{literal}"), "out of range");
    }
    refuses_attribute("»340282366920938463463374607431768211456 : i128", "out of range");
    refuses_attribute("»1 : f32", "needs a decimal point");
    refuses_attribute("»1.5 : i32", "not an integer");
    refuses_attribute("»0x10000 : f16", "too many bits");
}

#[test]
fn attributes_and_types() {
    refuses_attribute("{k, j, »\"k\" = 1}", "`k` is given twice");
    refuses_attribute("dense<»[1, 2]> : tensor<3xi8>", "shape [2] do not fit");
    refuses_attribute("dense<[[1], »2]> : tensor<2x1xi8>", "differs in shape");
    refuses_attribute("dense<1> »: tensor<?xi8>", "shape is known");
    refuses_attribute("dense<»\"0x010203\"> : tensor<2xi8>", "neither one element nor all");
    refuses_attribute("sparse»<[[2]], [1]> : tensor<2xi8>", "outside the shape");
    refuses_attribute("[distinct[0]<1>, distinct»[0]<2>]", "another attribute");
    refuses_attribute("affine_map<(i, j) -> (i »* (j + 1))>", "not affine");
    refuses_attribute("affine_map<(i)[n] -> (n »mod i)>", "not affine");
    refuses_attribute("affine_map<(i) -> (»j)>", "declared name");
    refuses_attribute("tensor<2x»tuple<>>", "cannot hold `tuple<>`");
    refuses_attribute("vector<»0xf32>", "cannot be empty");
    refuses_attribute("memref<2xf32», strided<[1, 1]>>", "differ in rank");
}

#[test]
fn names() {
    refuses_statement("\"x.use\"(»%none) : (i1) -> ()", "`%none` is not defined");
    refuses_statement("\"x.use\"(»%i) : (f32) -> ()", "used as `f32` but has type `i32`");
    refuses_statement(
        "\"x.use\"(»%late) : (i1) -> () %late = \"x.def\"() : () -> i8",
        "used as `i1` but has type `i8`",
    );
    refuses_statement("\"x.use\"(»%i#1) : (i32) -> ()", "has no result #1");
    refuses_statement("\"x.use\"(»%i, %i) : (i32) -> ()", "2 operands but 1 types");
    refuses_statement("»%a, %b:2 = \"x.def\"() : () -> i1", "3 results are named");
    refuses_statement("\"x.op\"() ({ ^b(»%i: i1): }) : () -> ()", "`%i` is already defined");
    refuses_statement("\"x.br\"()[»^none] : () -> ()", "`^none` is not defined");
    refuses("\"x.op\"() ({ ^b: »^b: }) : () -> ()", "already defined");
}

#[test]
fn structure() {
    refuses_statement("»\"x.use\"(%v) : (i1) -> () %v = \"x.def\"() : () -> i1", "does not dominate");
    refuses_statement("%v = \"x.op\"() ({ »\"x.use\"(%v) : (i1) -> () }) : () -> i1", "does not dominate");
    refuses_statement("module { »\"x.use\"(%i) : (i32) -> () }", "outside the enclosing module or function");
    refuses_statement("»return", "must be the last");
    refuses("»\"x.use\"(%v) : (i1) -> () module { %v = \"x.def\"() : () -> i1 }", "does not enclose it");
    refuses("\"x.op\"() ({ ^b: »\"x.br\"()[^b] : () -> () }) : () -> ()", "entry block");
    refuses("»func.func @f() { %c = arith.constant 1 }", "does not end in a terminator");
    refuses("func.func private @f() »func.func private @f()", "`@f` is already defined");
}

#[test]
fn upstream_operations() {
    refuses_statement("»%r = arith.addf %i, %i : i32", "must be floats");
    refuses_statement("»%r = arith.addi %i : i32", "operands must be 2, not 1");
    let on_bytes = |op: &str| format!("func.func @f(%t: tensor<2xi8>) {{\n{op}\nreturn }}");
    refuses(&on_bytes("»%r = arith.extsi %t : tensor<2xi8> to tensor<3xi32>"), "cannot change the shape");
    let compare = "»%r = \"arith.cmpi\"(%t, %t) <{predicate = 0 : i64}> : (tensor<2xi8>, tensor<2xi8>) -> vector<2xi1>";
    refuses(&on_bytes(compare), "in the shape of its operands");
    refuses("func.func @f(%m: memref<2xi8>) {\n»%r = arith.extsi %m : memref<2xi8> to i32\nreturn }", "the shape");
    refuses_statement("»%r = arith.extsi %i : i32 to i8", "must be wider");
    refuses_statement("%r = arith.cmpi »olt, %i, %i : i32", "one of `eq`");
    refuses_statement("»%r = \"arith.constant\"() <{value = 1}> : () -> i8", "type of its result");
    refuses_statement("»call @g() : () -> ()", "`@g` is not defined");
    refuses_statement("»call @f(%i) : (i32) -> ()", "differ from the callee's");
    refuses("func.func @f() -> i1 { »return }", "differ from the function's results");
    let result = r#"pdl.pattern : benefit(1) { %r = operation
        »%v = "pdl.result"(%r) <{index = false}> : (!pdl.operation) -> !pdl.value rewrite %r with "x" }"#;
    refuses(result, "must be an i32");
    refuses("pdl.pattern : benefit(1) { %r = operation rewrite %r { »%n = operation } }", "needs a name");
}

#[test]
fn dominance_agrees_with_a_search_for_paths() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..1_500 {
        let count = random.usize(2..9);
        let edges: Vec<_> = (0..count).map(|_| [random.usize(1..count), random.usize(1..count)]).collect();
        let (home, user) = (random.usize(..count), random.usize(..count));
        let mut reached = Vec::from_iter((home != 0).then_some(0));
        for _ in 0..count {
            reached = (0..count)
                .filter(|b| reached.contains(b) || *b != home && reached.iter().any(|&a| edges[a].contains(b)))
                .collect();
        }
        let blocks = edges.iter().enumerate().map(|(block, [a, b])| {
            let definition = if block == home { "%v = \"x.def\"() : () -> i1" } else { "" };
            let usage = if block == user { "\"x.use\"(%v) : (i1) -> ()" } else { "" };
            format!("^b{block}: {definition} {usage} \"x.br\"()[^b{a}, ^b{b}] : () -> ()\n")
        });
        let text = format!("\"x.op\"() ({{ {} }}) : () -> ()", blocks.collect::<String>());
        if reached.contains(&user) {
            refuses(&text.replace("\"x.use", "»\"x.use"), "does not dominate");
        } else {
            parse(&text);
        }
    }
}
