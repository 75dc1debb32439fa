use super::lower;
use crate::sema;
use crate::tc::{Func, Node, Op, Stage, all_exact};

fn lowered(source: &str) -> Func {
    let program = sema::check(source).unwrap();
    lower(&program, program.defs.last().unwrap().0).unwrap()
}

fn stages(func: &Func) -> Vec<&Stage> {
    func.body.iter().filter_map(Op::as_stage).collect()
}

fn count(source: &str, test: impl Fn(&Node) -> bool) -> usize {
    stages(&lowered(source)).iter().flat_map(|stage| stage.body.iter()).filter(|(_, expr)| test(&expr.node)).count()
}

#[test]
fn a_matrix_product_is_one_contracted_stage_with_no_checks() {
    let func = lowered("def f(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }");
    let [Op::Stage(stage)] = &func.body[..] else { panic!("{:?}", func.body) };
    assert!(stage.reductions[0].contract && stage.outputs[0].base.is_none());
}

#[test]
fn a_declaration_needs_no_stage_of_its_own() {
    let func = lowered("def f(float(N) B) -> (Y) { float(N) Y  Y(i) = B(i) - B(i - 1) }");
    assert_eq!(stages(&func).len(), 1);
}

#[test]
fn only_the_terms_of_a_sum_are_contracted() {
    let func = lowered("def f(float(N) A, float c) -> (y) { y +=! (A(i) * A(i) + c) * A(i) }");
    let [stage] = stages(&func)[..] else { panic!() };
    assert!(stage.reductions[0].contract && !stage.body.iter().any(|(_, expr)| matches!(expr.node, Node::MulAdd(..))));
}

#[test]
fn wrapped_subscripts_are_exact_unless_a_guarded_divisor_may_be_zero() {
    let computed = |right: &str| {
        let source = format!("def f(float(N) A, size M) -> (Y) {{ Y(i) = {right} where i in 0:N }}");
        count(&source, |node| matches!(node, Node::Load(load) if all_exact(&load.subscripts).is_none()))
    };
    assert_eq!(
        ["A(clamp(i - 1, 0, N - 1))", "A(i % M)", "A(i >> 1)", "M > 0 ? A(i % M) : 0"].map(computed),
        [0, 0, 0, 1]
    );
}

#[test]
fn a_long_chain_of_calls_needs_no_deep_stack() {
    let calls: String = (0..3000).map(|k| format!("def g{}(float x) -> (y) {{ y = g{k}(x) + 1 }}\n", k + 1)).collect();
    assert_eq!(stages(&lowered(&format!("def g0(float x) -> (y) {{ y = x }}\n{calls}"))).len(), 1);
}
