//! Each fusion rule fires where it should, and nowhere that it must not.

use itertools::Itertools;
use tcomp::Options;
use tcomp::internals::fuse::{Report, fuse};
use tcomp::internals::ir::Context;
use tcomp::internals::rewrite::{Matcher, Natives, Pattern};
use tcomp::internals::tc::{Func, Node, Op};

use crate::corpus::{Case, assert_close, cases};

const PARAMS: &str = "float(N) A, float(N, N) X, float(N, N) W, int32(N) At, float a";

/// A def with the usual parameters, and these results and statements.
fn case(results: &str, body: &str) -> Case {
    Case::new(&format!("# sizes: N=40\ndef f({PARAMS}) -> ({results}) {{ {body} }}"))
}

/// The outputs of each stage, with a `!` for each of its reductions. A group is in braces, and a loop in brackets.
fn outline(func: &Func, ops: &[Op]) -> String {
    let one = |op: &Op| match op {
        Op::Stage(stage) => {
            let outputs = stage.outputs.iter().map(|output| &func.tensors[output.tensor].name).join("+");
            Some(outputs + &"!".repeat(stage.reductions.len()))
        }
        Op::Group(group) => Some(format!("{{{}}}", outline(func, &group.body))),
        Op::For(each) => Some(format!("[{}]", outline(func, &each.body))),
        Op::Sort(sort) => Some(format!("sort {}", func.tensors[sort.input].name)),
        Op::Assert(_) => None,
    };
    ops.iter().filter_map(one).join(" ")
}

/// Checks what a def becomes, with its sizes unknown and known, and that it is right. Gives the last report.
#[track_caller]
fn check(results: &str, body: &str, expected: &str) -> Report {
    let case = case(results, body);
    assert_agrees(&case, &Options::new());
    let [_, known] = [case.lowered(), case.specialised()].map(|func| {
        let (func, report) = fuse(func, None).unwrap();
        assert_eq!(outline(&func, &func.body), expected, "{body}\n{report}");
        report
    });
    known
}

fn fired(report: &Report, rule: &str) -> bool {
    report.fired.iter().any(|fired| &*fired.rule == rule)
}

#[test]
fn unused_stages_go() {
    check("Y", "T(i) +=! X(i, k)  U(i) = T(i) + 1  Y(i) = A(i)", "Y");
    check("Y", "Y(i) +=! X(i, k)  Y(i) = A(i)", "Y");
}

#[test]
fn a_base_stays_only_if_part_of_it_shows() {
    check("Y", "Y(i) = exp(A(i))  Y(i) = 1 where i in 1:N", "Y Y");
    check("Y", "float(N) Y  Y(i) += A(i) where i in 1:N", "Y");
    check("Y", "float(N) Y  Y(At(i)) += A(i)", "Y");
    check("Y", "Y(i) = 1.0 where i in 0:N  Y(At(i)) += A(i)", "Y Y");
}

#[test]
fn a_range_starts_at_zero_if_its_subscripts_do() {
    let unshifts = |body: &str, expected: &str| fired(&check("Y", body, expected), "unshift_range");
    assert!(unshifts("Y(i) +=! X(i, k - 2) * k where k in 2:N + 2", "Y!"));
    assert!(unshifts("T(i) = exp(A(i))  float(N) Y  Y(i - 3) = T(i - 3) + i where i in 3:N + 3", "Y"));
    assert!(!unshifts("Y(i) +=! X(i, k - 2) * A(k) where k in 2:N", "Y!"));
    assert!(!unshifts("Y(i) argmax=! X(i, k - 2) where k in 2:N + 2", "Y!"));
}

#[test]
fn short_reductions_are_unrolled() {
    check("Y", "Y(i) +=! X(i, k) where k in 0:4", "Y");
    check("Y", "Y(i) +=! X(i, k) where k in 0:5", "Y!");
    check("Y", "Y(i) argmax=! X(i, k) where k in 0:3", "Y!");
    check("Y", "Y(i, j) +=! X(i, k) * W(k, j) where k in 0:3", "Y!");
}

#[test]
fn cheap_maps_are_inlined_into_every_reader() {
    check("Y, Z", "T(i, j) = X(i, j) * 2  Y(i) +=! T(i, k)  Z(j) max=! T(k, j)", "Y! Z!");
    check("Y", "T(i, j) = X(j, i)  Y(i, j) = T(i, j) + T(i + 1, j)", "Y");
}

#[test]
fn costly_maps_are_inlined_only_where_they_are_computed_once() {
    check("Y", "T(i, j) = exp(X(i, j))  Y(j) +=! T(k, j)", "Y!");
    check("Y", "T(i) = exp(A(i))  Y(i) = T(2 * i) + T(2 * i + 1)", "Y");
    check("Y", "T(i, j) = exp(X(i, j))  Y(i, j) +=! T(i, k) * W(k, j)", "Y!");
    check("Y", "T(j) = exp(A(j))  Y(i) +=! X(i, k) * T(k)", "T Y!");
    let report = check("Y", "T(i, j) = X(i, j) * 2  Y(i, j) = T(i, j) + T(i + 1, j)", "{T Y}");
    assert_eq!(report.kept[0].to_string(), "T is not inlined: each element is read at several offsets");
}

#[test]
fn inlining_keeps_padding_zeros_and_errors() {
    check("Y", "T(i) = A(i) + 1  Y(i) = T(At(i))", "T Y");
    check("Y", "T(i) = A(i) + 1  Y(i) = pad(T(N - i), 0) where i in 0:N", "T Y");
    check("Y", "T(i) = A(i) + 1 where i in 2:N  Y(i) = T(i)", "T Y");
    let case = case("Y", "T(i) = A(i) where i in 0:3  Y(i) = T(i) where i in 0:4");
    let (func, _) = fuse(case.specialised(), None).unwrap();
    assert!(matches!(&func.body[..], [Op::Assert(assert), Op::Stage(_)] if assert.site.message.contains("`T`")));
}

#[test]
fn no_read_is_delayed_past_an_update_in_place() {
    let body = "Y(i, j) = exp(X(i, j))
        for t in 1:N { T(j) = Y(t, N - 1 - j)  Y(t, j) = A(j)  Y(t - 1, j) = T(j) }";
    check("Y", body, "Y [T Y Y]");
    let rows = |row| format!("float(N, N) Y  for t in 1:N {{ S(j) +=! Y({row}, k) * W(k, j)  Y(t, j) = tanh(S(j)) }}");
    check("Y", &rows("t - 1"), "Y [Y!]");
    check("Y", &rows("t"), "Y [S! Y]");
}

#[test]
fn an_epilogue_joins_its_reduction() {
    check("Y", "S(i, j) +=! X(i, k) * W(k, j)  Y(j, i) = tanh(S(i, j) + A(j))", "Y!");
    check("S, Y", "S(i) +=! X(i, k)  Y(i) = S(i) * 2", "S+Y!");
    check("Y", "S(i, j) +=! X(i, k) * W(k, j)  Y(i, j) = S(i, j) - S(j, i)", "S! Y");
    check("Y", "S(i, j) +=! X(i, k) * W(k, j)  G(i, j) = S(i, j) + 1  Y(i, j) +=! G(i, k) * W(j, k)", "{G! Y!}");
}

#[test]
fn stages_in_the_way_of_an_epilogue_are_moved_if_they_can_be() {
    let reduction = "S(i) +=! X(i, k)  t +=! S(i)";
    check("Y, t", &format!("{reduction}  Y(i) = S(i) * 2"), "S+Y! t!");
    check("Y", &format!("{reduction}  Y(i) = S(i) * t"), "S! t! Y");
}

#[test]
fn siblings_make_one_pass_over_a_common_input() {
    check("Y, Z", "Y(i) +=! X(i, k)  Z(i) max=! X(i, k)", "Y+Z!!");
    check("Y, Z", "Y(i, j) = exp(X(i, j))  Z(i, j) = X(i, j) + 1", "Y+Z");
    check("Y, Z", "Y(i) +=! X(i, k)  Z(i) +=! W(i, k)", "Y! Z!");
    check("Y, Z", "Y(i) +=! X(i, k)  Z(i) +=! X(k, i)", "Y! Z!");
    check("Y, Z", "Y(i) +=! X(i, k)  Z(i) +=! X(i, k) where k in 1:N", "Y! Z!");
    check("Z", "Y(i) +=! X(i, k)  Z(i) max=! X(i, k) - Y(i)", "{Y! Z!}");
}

#[test]
fn contractions_merge_only_under_one_epilogue() {
    let products = "Y(i, j) +=! X(i, k) * W(k, j)  Z(i, j) +=! X(i, k) * W(j, k)";
    check("Y, Z", products, "Y! Z!");
    check("P", &format!("{products}  P(i, j) = Y(i, j) * Z(i, j)"), "P!!");
}

#[test]
fn long_products_are_contracted_in_pairs() {
    check("Y", "Y(i) +=! X(i, j) * W(j, k) * A(k)", "Y_partial! Y!");
    check("Y", "Y(i) +=! 2 * X(i, j) * W(j, k) * A(k) / N", "Y_partial! Y!");
    check("Y", "Y +=! A(j) * W(j, k) * A(k)", "Y!");
    check("Y", "T(j, k) = W(j, k) * A(k)  Y(i) +=! X(i, j) * T(j, k)", "Y!");
    check("Y", "Y(i) +=! X(i, j) * W(j, At(k)) * A(k)", "Y!");
}

#[test]
fn producers_and_consumers_share_outer_loops() {
    let softmax = "M(i) max=! X(i, j)  E(i, j) = exp(X(i, j) - M(i))  Z(i) +=! E(i, j)  Y(i, j) = E(i, j) / Z(i)";
    let report = check("Y", softmax, "{M! E Z! Y}");
    assert_eq!(report.fired.last().unwrap().to_string(), "share_outer_loops: M, E, Z, Y");
    check("Y", "S(i) +=! X(i, k)  float(N) Y  Y(At(i)) += S(i)", "S! Y");
}

#[test]
fn a_loop_is_grouped_if_its_rows_are_independent() {
    let scan = |earlier| format!("float(N, N) Y  for t in 1:N {{ Y(i, t) = {earlier} + X(i, t) }}");
    check("Y", &scan("Y(i, t - 1)"), "Y {[Y]}");
    check("Y", &scan("Y(N - 1 - i, t - 1)"), "Y [Y]");
}

#[test]
fn a_long_chain_becomes_few_stages_of_bounded_size() {
    let (func, _) = fuse(case("Y", &format!("Y(i) = A(i) {}", "Y(i) += a ".repeat(600))).specialised(), None).unwrap();
    assert!(func.stages().len() < 6 && func.stages().iter().all(|stage| stage.body.len() <= 256));
}

/// Checks that compiled code gives the interpreter's results, or that both fail.
fn assert_agrees(case: &Case, options: &Options) {
    match (case.run(options), case.run(&Options::new().interpret(true))) {
        (Ok(found), Ok(expected)) => assert_close(&found, &expected, &case.source),
        (found, expected) => {
            assert_eq!(found.err().map(|e| e.kind()), expected.err().map(|e| e.kind()), "{}", case.source)
        }
    }
}

#[test]
fn the_corpus_agrees_with_the_interpreter() {
    for case in cases() {
        case.run(&Options::new().interpret(true)).unwrap();
        assert_agrees(&case, &Options::new());
    }
}

#[test]
fn the_corpus_agrees_with_the_interpreter_at_dynamic_sizes() {
    cases().iter().for_each(|case| assert_agrees(case, &Options::new().all_dynamic()));
}

fn patterns(replacement: &str) -> Matcher<()> {
    let text = format!(
        r#"pdl.pattern @log_of_exp : benefit(1) {{
          %type = pdl.type
          %x = pdl.operand
          %exp = pdl.operation "math.exp"(%x : !pdl.value) -> (%type : !pdl.type)
          %power = pdl.result 0 of %exp
          %log = pdl.operation "math.log"(%power : !pdl.value) -> (%type : !pdl.type)
          pdl.rewrite %log {{
            %new = pdl.operation "{replacement}"(%x : !pdl.value) -> (%type : !pdl.type)
            pdl.replace %log with %new
          }}
        }}
        pdl.pattern @innocent : benefit(1) {{
          %type = pdl.type
          %x = pdl.operand
          %sin = pdl.operation "math.sin"(%x : !pdl.value) -> (%type : !pdl.type)
          pdl.rewrite %sin {{
            pdl.replace %sin with (%x : !pdl.value)
          }}
        }}"#
    );
    Matcher::new(Pattern::parse_all(&Context::new(), "user.mlir", &text).unwrap(), &Natives::new()).unwrap()
}

#[test]
fn a_users_pattern_sees_fused_code_and_is_blamed_for_what_it_leaves() {
    let func = case("Y", "T(i) = exp(A(i))  Y(i) = log(T(i))").specialised();
    let (fused, report) = fuse(func.clone(), Some(&patterns("arith.negf"))).unwrap();
    assert!(fired(&report, "log_of_exp"));
    assert!(fused.stages()[0].body.iter().all(|(_, expr)| !matches!(expr.node, Node::Call(..))));
    let error = fuse(func, Some(&patterns("demo.unknown"))).unwrap_err().to_string();
    assert!(error.contains("log_of_exp") && error.contains("demo.unknown"), "{error}");
    let among_others = case("Y", "Y(i) = sin(log(exp(sin(A(i)))))").specialised();
    let error = fuse(among_others, Some(&patterns("demo.unknown"))).unwrap_err().to_string();
    assert!(error.contains("after `log_of_exp` fired"), "{error}");
}

/// Writes chains of statements over square integer tensors, in the shapes that the rules look for and in near misses.
struct Chain {
    random: fastrand::Rng,
    /// The tensors so far, and their ranks.
    tensors: Vec<(String, usize)>,
}

impl Chain {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// A read, most often of a recent tensor, at these indices in some order.
    fn read(&mut self, indices: &[&str]) -> String {
        let back = self.random.usize(..self.tensors.len()).min(self.random.usize(..4));
        let (name, rank) = self.tensors[self.tensors.len() - 1 - back].clone();
        let start = if self.random.u8(..3) == 0 { self.random.usize(..indices.len()) } else { 0 };
        let odd = ["@"; 12].into_iter().chain(["N - 1 - @", "@ / 2", "0", "(@ + 1) % N", "At(@)"]).collect_vec();
        let mut subscripts = (0..rank).map(|at| self.pick(&odd).replace('@', indices[(start + at) % indices.len()]));
        let subscripts = subscripts.join(", ");
        if self.random.u8(..12) == 0 {
            format!("pad({name}({subscripts} + 1), 2)")
        } else {
            format!("{name}({subscripts})")
        }
    }

    fn statement(&mut self) -> String {
        let known = self.tensors[3..].get(self.random.usize(..12)).cloned();
        let is_update = known.is_some();
        let (name, rank) = known.unwrap_or_else(|| (format!("T{}", self.tensors.len()), self.random.usize(1..=2)));
        let reduced = [&[][..], &[], &[], &["k"], &["k"], &["k", "l"]][self.random.usize(..6)];
        let indices = [&["i", "j"][..rank], reduced].concat();
        let form = self.pick(&["@", "@ + @", "@ * @", "@ * @ * @", "@ / 3 - @", "@ > 1 ? @ : 7", "max(@, @ % 5) + i"]);
        let value =
            form.split('@').map(str::to_owned).reduce(|left, right| left + &self.read(&indices) + &right).unwrap();
        let operator = self.pick(match (reduced.is_empty(), is_update) {
            (true, false) => &["="],
            (true, true) => &["=", "+="],
            (false, false) => &["+=!", "+=!", "max=!"],
            (false, true) => &["+=!", "+=", "min="],
        });
        let range = |(at, index)| {
            let others = if at < rank { ["0:N", "1:N"] } else { ["0:3", "0:i"] };
            format!("{index} in {}", self.pick(&[&["0:N"; 6][..], &others].concat()))
        };
        let ranges = indices.iter().enumerate().map(range).join(", ");
        self.tensors.extend((!is_update).then(|| (name.clone(), rank)));
        format!("{name}({}) {operator} {value} where {ranges}", indices[..rank].join(", "))
    }
}

#[test]
fn random_chains_agree_with_the_interpreter() {
    for seed in 0..40 {
        let tensors = [("V", 1), ("X", 2), ("W", 2)].map(|(name, rank)| (name.to_owned(), rank)).to_vec();
        let mut chain = Chain { random: fastrand::Rng::with_seed(seed), tensors };
        let body = (0..6).map(|_| chain.statement()).join("\n");
        let names = chain.tensors[3..].iter().rev().map(|(name, _)| name).enumerate();
        let results =
            names.filter(|(back, _)| *back == 0 || chain.random.u8(..4) == 0).map(|(_, name)| name).join(", ");
        let params = "int32(N) V, int32(N, N) X, int32(N, N) W, int32(N) At";
        let case = Case::new(&format!("# sizes: N=11\ndef f({params}) -> ({results}) {{\n{body}\n}}"));
        assert_agrees(&case, &if seed % 4 == 0 { Options::new().all_dynamic() } else { Options::new() });
    }
}

#[test]
fn a_box_is_reduced_one_direction_at_a_time() {
    check("Y", "Y(y, x) +=! X(y + u, x + v) where u in 0:5, v in 0:5", "{Y_partial! Y!}");
    check("Y", "Y(y, x) max=! pad(X(y + u, x + v), 0) where y in 1:N, x in 2:N, u in -2:3, v in -3:4", "Y_partial! Y!");
    check("Y", "Y(y, x) +=! X(y + u, x + v) * W(u, v) where u in 0:5, v in 0:5", "Y!");
}

/// Whether a rule fires on a def of these sizes, which must be right either way.
#[track_caller]
fn fires_at(rule: &str, sizes: &str, source: &str) -> bool {
    let case = Case::new(&format!("# sizes: {sizes}\n{source}"));
    assert_agrees(&case, &Options::new());
    assert_agrees(&case, &Options::new().all_dynamic());
    fired(&fuse(case.specialised(), None).unwrap().1, rule)
}

#[test]
fn a_search_skips_blocks_of_steps_that_do_nothing() {
    let fires = |length: usize, body: &str| {
        let source = format!("def f(float(N) X, int32(N) At) -> (Y) {{ Y = -1  for t in 0:N {{ {body} }} }}");
        fires_at("skip_idle_steps", &format!("N={length}"), &source)
    };
    let search = "if t > 1500 && X(t) > 0 { Y = t  break }";
    assert!(fires(2000, search) && !fires(200, search));
    assert!(fires(2000, "if X(t) > 0.99 { Y += t }"));
    assert!(!fires(2000, "if X(t) > Y { Y = t }"));
    assert!(!fires(2000, "if X(t) > 0.99 { Y = t } else { Y += 1 }"));
    assert!(!fires(2000, "if X(t) > 0.99 { break }  Y = t"));
    // Each of these would fail at a step after its `break`.
    assert!(!fires(2000, "if t * t * t * t * t * t > 100 { Y = t  break }"));
    assert!(!fires(2000, "if t / (t - 5) == 0 { Y = t  break }"));
    assert!(!fires(2000, "if X(At(t) + t * t) < 9 { Y = t  break }"));
}

#[test]
fn a_running_fold_takes_one_term_at_a_time() {
    let fires = |body: &str| {
        let source = format!("def f(float(B, N) X, int8(N) I) -> (Y) {{ {body} }}");
        fires_at("running_fold_as_scan", "B=3, N=70", &source)
    };
    let scans = [
        "Y(i) +=! X(0, j) where i in 0:N, j in 0:i + 1",
        "Y(b, i) +=! exp(X(b, j)) * X(0, j) where i in 0:N, j in 0:i",
        "Y(i, b) max=! X(b, j) where i in 2:N, j in i:N",
        "Y(i) min=! I(j) where i in 0:N, j in N - i:N",
        "Y(i) +=! I(j) where i in 0:N, j in 3:i - 2",
        "Y(b, i) *=! 1 + X(b, j) / 8 where i in 0:N, j in 0:i + 1",
        "Y(b, i) +=! j <= i ? X(b, j) : 0 where i in 0:N + 9, j in 0:N",
        "S(b, i) +=! X(b, j) where i in 0:N, j in 0:i + 1    Y(b, i) = S(b, i) / (i + 1) + X(b, i)",
        "Z(i) +=! complex(X(0, j), X(1, j)) where i in 0:N, j in 0:i + 1    Y(i) = abs(Z(i))",
        "Z(i) +=! complex(double(X(0, j)), X(1, j)) where i in 0:N, j in 0:i    Y(i) = abs(Z(i))",
        "Y(b, i) = X(b, i)    Y(b, i) += Y(b, j) where i in 0:N, j in 0:i",
    ];
    scans.iter().for_each(|body| assert!(fires(body), "{body}"));
    let others = [
        "Y(i) +=! X(0, j) * X(1, i - j) where i in 0:N, j in 0:i + 1",
        "Y(i) +=! X(0, j) where i in 0:N - 5, j in 0:i + 5",
        "Y(i) +=! X(0, j) where i in 0:N - 5, j in i:i + 5",
        "Y(i) +=! X(0, j) where i in 0:N, j in 0:i / 2",
        "Y(i) *=! X(0, j) where i in 0:N, j in i:N",
        "Y(i) argmax=! X(0, j) where i in 0:N, j in 0:i + 1",
        "Y(i) +=! j <= i ? X(0, j) : 1 where i in 0:N, j in 0:N",
    ];
    others.iter().for_each(|body| assert!(!fires(body), "{body}"));
}

#[test]
fn a_scatter_of_windows_goes_tap_by_tap() {
    let fires = |body: &str| {
        let source = format!("def f(float(C, N) X, float(C, K) W) -> (float(9 * N + K, 2 * N + K) Y) {{ {body} }}");
        fires_at("scatter_by_taps", "C=5, N=23, K=20", &source)
    };
    let windows = [
        "Y(0, i + k) +=! X(c, i) * W(c, k)",
        "Y(9 * i + k, c) +=! X(c, i) * W(c, k)",
        "Y(8 * i + k, 1) min=! X(c, i) + W(c, k) where k in 2:18",
        "Y(2 * i + r, 2 * j - s + 2) +=! X(c, i) * X(c, j) * W(r, s) where r in 0:3, s in 0:3",
        "Y(i + k, 0) +=! X(0, i) * W(0, k)    Y(i + 2 * k, 0) += Y(i, 0) * W(1, k) where i in 0:N",
    ];
    windows.iter().for_each(|body| assert!(fires(body), "{body}"));
    let others = ["Y(0, i + k) *=! X(0, i) * W(0, k)", "Y(i + k, i) +=! X(0, i) * W(0, k)"];
    others.iter().for_each(|body| assert!(!fires(body), "{body}"));
}

#[test]
fn a_scatter_of_windows_with_stride_1_is_a_convolution() {
    let fires = |sizes: &str, body: &str| {
        let source = format!("def f(float(C, N) X, inout float(C, C, K) W) -> (float(C, 2 * N + K) Y) {{ {body} }}");
        fires_at("scatter_as_gather", sizes, &source)
    };
    let convolutions = [
        "Y(f, i + k) +=! X(c, i) * W(c, f, k)",
        "Y(f, x) = f - x    Y(C - 1 - f, k + i + 2) += W(c, f, k) * X(c, i)",
        // An infinite weight reaches only the elements that its windows do.
        "W(1, 2, 3) = inf    Y(f, i + k) +=! X(c, i) * W(c, f, k)",
    ];
    convolutions.iter().for_each(|body| assert!(fires("C=9, N=200, K=5", body), "{body}"));
    assert!(fires("C=2, N=7000, K=5", "Y(c, i + k) +=! X(c, i) * W(c, 0, k)"));
    let others =
        ["Y(f, 2 * i + k) +=! X(c, i) * W(c, f, k)", "Y(f, i + k) +=! X(c, i) * W(c, f, k) where i in 0:N - 1"];
    others.iter().for_each(|body| assert!(!fires("C=9, N=200, K=5", body), "{body}"));
}

#[test]
fn a_scatter_of_windows_into_small_images_is_a_sum_of_patches() {
    let fires = |sizes: &str, body: &str| {
        let source = format!("def f(float(C, N) X, float(C, K) W) -> (float(C, 3 * N + K, N + K) Y) {{ {body} }}");
        fires_at("scatter_by_patches", sizes, &source)
    };
    let windows = [
        "Y(f, i + k, 1) +=! X(c, i) * W(c, k) * X(f, 0)",
        "Y(c, 3 * i + k - 1, 0) += X(c, i) * W(c, k) where i in 1:N, k in 1:K",
        "Y(C - 1 - c, 2 * i + r + 1, j + s) += X(c, i) * X(c, j) * W(r, s) where r in 0:3, s in 0:2",
        "Y(c, y, x) = X(c, 0) + y - x    Y(c, 2 * i + k + 3, 2) += Y(c, i, k) * W(c, k) where i in 0:N",
        // An infinite weight reaches only the elements that its windows do.
        "Y(c, i + k, 0) +=! abs(X(c, i)) * (k == 1 ? inf : W(c, k))",
    ];
    windows.iter().for_each(|body| assert!(fires("C=9, N=11, K=5", body), "{body}"));
    let others = [
        ("C=2, N=11, K=5", windows[0]),
        ("C=9, N=40, K=40", windows[0]),
        ("C=9, N=11, K=5", "float(C, 3 * N + K, N + K) Y    for t in 0:2 { Y(c, i + k, t) += X(c, i) * W(c, k) }"),
        ("C=9, N=11, K=5", "Y(c, i + k, 0) max=! X(c, i) * W(c, k)"),
        ("C=9, N=11, K=5", "Y(c, 2 * i + 2 * k, 0) +=! X(c, i) * W(c, k)"),
    ];
    others.iter().for_each(|(sizes, body)| assert!(!fires(sizes, body), "{body}"));
}

#[test]
fn a_built_in_of_each_column_is_computed_once() {
    let fires = |body: &str| fires_at("detach_shared_call", "N=40", &format!("def f({PARAMS}) -> (Y) {{ {body} }}"));
    assert!(fires("Y(i, j) = X(i, j) * exp(A(j))"));
    assert!(!fires("Y(i, j) = X(i, j) * exp(A(i))"));
    assert!(!fires("Y(i, j) = X(i, j) * exp(A(j)) where i in 0:3"));
    assert!(!fires("Y(i, j) = X(i, j) * exp(A(At(j)))"));
}

#[test]
fn only_the_picked_elements_of_a_product_are_computed() {
    let fires = |values: &str, body: &str| {
        let source = format!(
            "# integers: {values}\ndef f(float(N, K) A, float(3 * N, K) B, int32(M) I, uint8(M) J) -> (Y) {{
                P(i, j) +=! A(i, k) * B(2 * j + 1, k) + (i - 3 * j)    {body} }}"
        );
        fires_at("compute_only_picked", "N=40, K=9, M=21", &source)
    };
    let few =
        ["Y(n) = P(I(n), J(n))", "Y +=! P(i, i)", "Y(j) = exp(P(N - 1, j))", "Y(n) max=! P(I(n), j) where j in 2:7"];
    few.iter().for_each(|body| assert!(fires("0..40", body), "{body}"));
    // The rows of `B` that these would read are there, but the columns of `P` are not.
    assert!(fires("0..70", "Y(n) = P(0, J(n))"));
    let others = ["Y(n) = pad(P(I(n), J(n)), 0)", "Y(n) = J(n) > 3 ? P(I(n), 0) : 0", "Y(n, j) = P(I(n), j)"];
    others.iter().for_each(|body| assert!(!fires("0..40", body), "{body}"));
}

#[test]
fn a_pick_is_checked_though_its_value_does_not_use_the_subscript() {
    let producers = [
        "P(i, j) = A(i, 0) where j in 0:N",
        "P(i, j) = A(i, 0) > 9 ? A(j, 1) : 0 where j in 0:N",
        "P(i, j) +=! A(i, k) * A(j, k) where k in 0:K - 9",
        "half(N, N) P  P(i, j) = A(i, 0) where j in 0:N",
    ];
    for (producer, values) in producers.into_iter().cartesian_product(["0..40", "0..70"]) {
        let source = format!(
            "# integers: {values}\ndef f(float(N, K) A, int32(M) J) -> (Y) {{ {producer}  Y(n) = P(n, J(n)) }}"
        );
        assert!(fires_at("compute_only_picked", "N=40, K=9, M=21", &source), "{source}");
    }
}

#[test]
fn a_reordered_sum_runs_its_scalings_only_if_it_has_terms() {
    for scaling in ["S(At(0))", "S(i)", "S(7)", "float(6 / (At(0) - 5))"] {
        let source = format!(
            "# integers: 5..6\ndef f(float(M, N) A, float(N, K) B, float(K, L) C, float(P) S, int32(1) At) -> (Y) {{
                Y(i) +=! A(i, j) * {scaling} * B(j, k) * C(k, l) where i in 0:M }}"
        );
        for sizes in ["L=8, P=8", "L=8, P=2", "L=0, P=2"] {
            assert!(fires_at("reorder_contraction", &format!("M=8, N=8, K=8, {sizes}"), &source), "{source}");
        }
    }
}

#[test]
fn a_product_that_was_a_map_is_fused_with_its_sum() {
    let (func, _) = fuse(case("Y", "T(i, k) = X(i, k) * W(i, k)  Y(i) +=! T(i, k)").lowered(), None).unwrap();
    assert!(func.stages()[0].reductions[0].contract);
}

#[test]
fn a_large_grid_takes_several_steps_at_once() {
    let bodies = [
        "U(i, j) = 0.5 * U(i, j) + 0.125 * (U(i - 1, j) + U(i + 1, j) + U(i, j - 1) + U(i, j + 1))",
        "V(i + 1, j) -= U(i + 1, j) - U(i, j)    U(i, j) -= 0.25 * (V(i + 1, j) - V(i, j + 1))",
        "D(i, j) = U(i + 1, j + 1) - U(i, j)    U(i + 1, j + 1) += 0.25 * D(i, j)",
    ];
    for body in bodies {
        let source = |body: &str| {
            format!("def f(inout double(N, M) U, inout double(N, M) V, size T) -> () {{ for t in 1:T {{ {body} }} }}")
        };
        let tiles = |sizes: &str, body: &str| {
            let case = Case::new(&format!("# sizes: {sizes}\n{}", source(body)));
            fired(&fuse(case.specialised(), None).unwrap().1, "tile_time")
        };
        assert!(tiles("N=2000, M=1000, T=9", body) && !tiles("N=200, M=100, T=9", body), "{body}");
        assert!(!tiles("N=2000, M=1000, T=9", &body.replace("* ", "* t * ")), "{body}");
        for (steps, options) in [(9, Options::new()), (7, Options::new().dynamic(["T"]))] {
            let case = Case::new(&format!("# sizes: N=1601, M=1003, T={steps}\n{}", source(body)));
            assert_close(&case.run(&options).unwrap(), &case.run(&Options::new().fuse(false)).unwrap(), body);
        }
    }
}

#[test]
fn the_factors_of_a_contraction_are_gathered_into_its_sides() {
    let fires = |term: &str| {
        let params = "float(T, I) X, float(T, J) Y, float(T) C, float(I, J) A";
        fires_at("gather_factors", "T=23, I=9, J=20", &format!("def f({params}) -> (S) {{ S(i, j) +=! {term} }}"))
    };
    assert!(fires("X(t, i) * Y(t, j) / (1 + abs(C(t)))"));
    assert!(fires("X(t, i) * A(i, j) * Y(t, j) * X(t, i) * C(t)"));
    assert!(!fires("X(t, i) * (Y(t, j) * C(t)) * A(i, j)"));
    assert!(!fires("(X(t, i) - Y(t, j)) * Y(t, j) * C(t)"));
}
