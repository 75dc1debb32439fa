//! Schedules follow the machine that they are planned for, and run on any.

use itertools::Itertools;
use tcomp::build::Build;
use tcomp::{Machine, Options, Program};

use super::{MATMUL, case};
use crate::corpus::assert_close;

#[test]
fn every_preset_gives_the_right_answer_here() {
    let case = case("M=19, K=700, N=45", MATMUL);
    let expected = case.run(&Options::new().interpret(true)).unwrap();
    for &machine in Machine::ALL {
        assert_eq!(Machine::named(machine.name()), Some(machine));
        assert_close(&case.run(&Options::new().machine(machine)).unwrap(), &expected, machine.name());
    }
}

#[test]
fn a_larger_cache_takes_longer_blocks() {
    let case = case("M=256, K=8192, N=256", MATMUL);
    let blocks = [Machine::SKYLAKE, Machine::ZEN3, Machine::ZEN4].map(|machine| {
        let kernel = Program::parse(MATMUL).unwrap().kernel_with("f", &Options::new().machine(machine)).unwrap();
        let text = case.call(&kernel).unwrap().explain().unwrap();
        assert!(text.contains(machine.name()), "{text}");
        let (_, rest) = text.split_once("for k_block in 0:").unwrap();
        rest.lines().next().unwrap().parse::<u32>().unwrap()
    });
    assert!(blocks.iter().tuple_windows().all(|(a, b)| a > b), "{blocks:?}");
}

#[test]
fn an_object_is_planned_for_its_system_unless_a_machine_is_named() {
    let object = |triple: &str, options: Options| {
        let kernel = Program::parse(MATMUL).unwrap().kernel_with("f", &options).unwrap();
        Build::new().target(triple).size("M", 256).size("K", 8192).size("N", 256).object(&kernel).unwrap().bytes
    };
    let usual = [("aarch64-unknown-linux-gnu", Machine::NEOVERSE_N1), ("aarch64-apple-darwin", Machine::APPLE_M1)];
    for (triple, machine) in usual {
        let by_default = object(triple, Options::new());
        assert!(by_default == object(triple, Options::new().machine(machine)));
        assert!(by_default != object(triple, Options::new().machine(Machine::SKYLAKE)));
    }
}

#[test]
fn rows_are_asked_for_early_from_a_far_cache_while_built_ins_run() {
    let asks = |body: &str, machine: Machine| {
        let source = format!("def f(float(N, D) X) -> (Y) {{ {body}  Z(n) +=! E(n, d)  Y(n, d) = E(n, d) / Z(n) }}");
        let kernel = Program::parse(&source).unwrap().kernel_with("f", &Options::new().machine(machine)).unwrap();
        case("N=1024, D=1024", &source).call(&kernel).unwrap().emit(tcomp::Stage::Loops).unwrap().contains("prefetch")
    };
    let softmax = "M(n) max=! X(n, d)  E(n, d) = exp(X(n, d) - M(n))";
    assert!(asks(softmax, Machine::SKYLAKE_AVX512));
    assert!(!asks(softmax, Machine::ZEN5));
    assert!(!asks("E(n, d) = abs(X(n, d))", Machine::SKYLAKE_AVX512));
}
