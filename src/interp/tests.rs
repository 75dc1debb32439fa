use super::{Array, Scalar, run};
use crate::base::ScalarType;
use crate::sema;

/// The first result of the last def, which has no parameters.
fn result(source: &str) -> Result<Vec<f64>, String> {
    let program = sema::check(source).unwrap();
    let results =
        run(&program, program.defs.last().unwrap().0, &[], Vec::new()).map_err(|fault| fault.diagnostic.message)?;
    let Array { shape, .. } = &results[0];
    Ok((0..shape.iter().product()).map(|offset| results[0].get(offset).cast(ScalarType::F64).float()).collect())
}

fn value(right: &str) -> f64 {
    result(&format!("def f() -> (y) {{ y = {right} }}")).unwrap()[0]
}

#[test]
fn integers_round_down_wrap_and_saturate() {
    let rights =
        ["int32(-7) / 2", "int32(7) % -2", "int32(2147483647) + 1", "uint8(300.5)", "int8(200)", "int32(1) << 33"];
    assert_eq!(rights.map(value), [-4.0, -1.0, -2147483648.0, 255.0, -56.0, 2.0]);
}

#[test]
fn a_double_is_rounded_to_half_once() {
    assert_eq!(Scalar::Float(2049.0 + 1e-9).cast(ScalarType::F16), Scalar::Float(2050.0));
    assert_eq!(Scalar::Float(2049.0).cast(ScalarType::F16), Scalar::Float(2048.0));
}

#[test]
fn a_statement_reads_the_values_from_before_it() {
    let source = "def f() -> (Y) { Y(i) = i + 1 where i in 0:4  Y(i) = Y(i - 1) + Y(i)  Y(Y(i) % 2) += Y(i) }";
    assert_eq!(result(source).unwrap(), [1.0, 19.0, 5.0, 7.0]);
}

#[test]
fn only_what_is_needed_can_fail() {
    let with = |statement: &str| result(&format!("def f() -> (Y) {{ int32(2) Y  {statement} }}"));
    assert_eq!(with("Y(i) = i > 0 ? 6 / i + Y(i - 1) : 9 where i in 0:2").unwrap(), [9.0, 6.0]);
    assert_eq!(with("Y(5) += k where k in 0:0").unwrap(), [0.0, 0.0]);
    assert_eq!(
        with("Y(5) +=! k where k in 0:0").unwrap_err(),
        "index 5 is out of bounds for dimension 0 of `Y`, of extent 2"
    );
}

#[test]
fn inverse_functions_undo_their_functions() {
    for right in ["erfinv(erf(double(0.3)))", "erfcinv(erfc(double(0.3)))", "normcdfinv(normcdf(double(0.3)))"] {
        assert!((value(right) - 0.3).abs() < 1e-15, "{right}");
    }
}
