//! The cost of matching against many patterns, of building a matcher, and of parsing and printing MLIR text.

use std::fmt::Write;
use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use fastrand::Rng;
use tcomp::internals::ir::{self, Context, Form};
use tcomp::internals::rewrite::{Matcher, Natives, Pattern};

/// How many different operations the patterns and the IR draw from.
const NAMES: usize = 32;
const MATCHED_OPS: usize = 1_000;
const FILE_BYTES: usize = 10_000_000;

/// Patterns of the form `outer(inner(x, y), z)`, each for its own pair of names.
fn patterns_text(count: usize) -> String {
    let pattern = |number| {
        let (outer, inner) = (number % NAMES, (number / NAMES + number) % NAMES);
        format!(
            r#"pdl.pattern : benefit(1) {{
              %t = type
              %x = operand
              %y = operand
              %z = operand
              %inner = operation "x.op{inner}"(%x, %y : !pdl.value, !pdl.value) -> (%t : !pdl.type)
              %r = result 0 of %inner
              %outer = operation "x.op{outer}"(%r, %z : !pdl.value, !pdl.value) -> (%t : !pdl.type)
              rewrite %outer {{ replace %outer with (%x : !pdl.value) }}
            }}
            "#
        )
    };
    (0..count).map(pattern).collect()
}

fn read_patterns(text: &str) -> Vec<Pattern> {
    Pattern::parse_all(&Context::new(), "patterns", text).unwrap()
}

fn merge(patterns: impl IntoIterator<Item = Pattern>) -> Matcher<()> {
    Matcher::new(patterns, &Natives::new()).unwrap()
}

fn matching(criterion: &mut Criterion) {
    let mut random = Rng::with_seed(1);
    let mut text = String::from("%0 = \"x.source\"() : () -> f32\n");
    for n in 1..MATCHED_OPS {
        let (name, a, b) = (random.usize(..NAMES), random.usize(..n), random.usize(..n));
        writeln!(text, "%{n} = \"x.op{name}\"(%{a}, %{b}) : (f32, f32) -> f32").unwrap();
    }
    let mut module = ir::parse(&Context::new(), &text).unwrap();
    let ops: Vec<_> = module.ops(module.body()).collect();

    let mut group = criterion.benchmark_group("match");
    group.throughput(Throughput::Elements(MATCHED_OPS as u64)).sampling_mode(SamplingMode::Flat);
    for count in [10, 100, 1_000] {
        let patterns = read_patterns(&patterns_text(count));
        let alone = patterns.iter().map(|pattern| merge([pattern.clone()])).collect();
        for (way, matchers) in [("tree", vec![merge(patterns)]), ("one by one", alone)] {
            let mut searches: Vec<_> = matchers.iter().map(|matcher| matcher.search(&mut module)).collect();
            let mut matches_at = |op| {
                searches.iter_mut().map(|search| search.matches(&mut module, op, &mut ()).unwrap().len()).sum::<usize>()
            };
            group.bench_function(BenchmarkId::new(way, count), |bencher| {
                bencher.iter(|| ops.iter().map(|&op| matches_at(op)).sum::<usize>())
            });
        }
    }
}

fn building(criterion: &mut Criterion) {
    let text = patterns_text(15);
    criterion.bench_function("parse and merge 15 patterns", |bencher| bencher.iter(|| merge(read_patterns(&text))));
}

/// Functions that mix custom and generic operations, attributes, shaped types and regions.
fn large_file() -> String {
    let (mut random, mut text) = (Rng::with_seed(2), String::new());
    while text.len() < FILE_BYTES {
        writeln!(text, "func.func @f{}(%v0: f32) -> f32 {{", text.len()).unwrap();
        for n in 1..=100 {
            let (a, b, size) = (random.usize(..n), random.usize(..n), random.usize(1..100));
            let operation = match random.u8(..6) {
                0 => format!("arith.constant {:.3} : f32", random.f32()),
                1 => format!("arith.addf %v{a}, %v{b} : f32"),
                2 => format!("math.exp %v{a} fastmath<fast> : f32"),
                3 => format!(
                    "\"x.load\"(%v{a}) <{{from = tensor<{size}x?xf32>, map = affine_map<(i, j) -> (j, i + {size})>}}> : (f32) -> f32"
                ),
                4 => format!(
                    "\"x.mix\"(%v{a}, %v{b}) {{name = \"n{size}\", weights = dense<[{a}, {b}]> : tensor<2xi32>}} : (f32, f32) -> f32"
                ),
                _ => format!(
                    "\"x.loop\"() ({{\n  ^body(%i: index):\n    \"x.yield\"(%i, %v{a}) : (index, f32) -> ()\n  }}) : () -> f32"
                ),
            };
            writeln!(text, "  %v{n} = {operation}").unwrap();
        }
        text.push_str("  return %v100 : f32\n}\n");
    }
    text
}

/// Both tools run as processes that read the file, verify it, and print it to nowhere.
fn round_trip(criterion: &mut Criterion) {
    let (text, file) = (large_file(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &text).unwrap();
    let mut group = criterion.benchmark_group("parse and print 10 MB");
    group.throughput(Throughput::Bytes(text.len() as u64)).sampling_mode(SamplingMode::Flat);
    group.bench_function("library", |bencher| {
        bencher.iter(|| ir::print(&ir::parse(&Context::new(), black_box(&text)).unwrap(), Form::Custom))
    });

    let is_installed = |program: &&str| Command::new(program).arg("--version").output().is_ok();
    let mlir_opt = ["mlir-opt-22", "mlir-opt"].into_iter().find(is_installed);
    for (name, program, argument) in [
        ("tcomp opt", Some(env!("CARGO_BIN_EXE_tcomp")), "opt"),
        ("mlir-opt", mlir_opt, "--allow-unregistered-dialect"),
    ] {
        let Some(program) = program else {
            eprintln!("skipped: {name} is not installed");
            continue;
        };
        let mut command = Command::new(program);
        command.arg(argument).arg(file.path()).stdout(std::process::Stdio::null());
        group.bench_function(name, |bencher| bencher.iter(|| assert!(command.status().unwrap().success())));
    }
}

fn main() {
    let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
    let mut criterion = brief.measurement_time(Duration::from_secs(1)).configure_from_args();
    matching(&mut criterion);
    building(&mut criterion);
    round_trip(&mut criterion);
    criterion.final_summary();
}
