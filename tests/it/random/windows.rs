//! Random stencils and convolutions, large enough to be tiled and packed, with every kind of border.

use fastrand::Rng;

use super::assert_agrees;
use crate::seeds::for_each_seed;

/// A subscript that moves with `index` and `tap`, and whether it may leave `0:extent`.
fn subscript(rng: &mut Rng, index: &str, tap: &str, extent: &str) -> (String, bool) {
    let (stride, dilation) = (rng.choice([1, 1, 1, 2, -1]).unwrap(), rng.choice([1, 1, 2, -1]).unwrap());
    let [index, tap] = [(stride, index), (dilation, tap)].map(|(step, name)| match rng.usize(..16) {
        0 => format!("{step} * min({name}, {})", rng.i32(1..20)),
        1 => format!("{step} * max({name} - 2, 0)"),
        2 => format!("{name} / 2"),
        _ => format!("{step} * {name}"),
    });
    let plain = format!("{index} + {tap} + {}", rng.i32(-3..2));
    match rng.usize(..8) {
        0 | 1 => (format!("clamp({plain}, 0, {extent} - 1)"), false),
        2 | 3 => (format!("({plain}) % {extent}"), false),
        4 => (format!("min(abs({plain}), {extent} - 1)"), false),
        5 => (format!("{extent} - 1 - abs({extent} - 1 - abs({plain}))"), true),
        _ => (plain, true),
    }
}

fn program(rng: &mut Rng) -> String {
    let ty = rng.choice(["float", "float", "uint8", "int16", "double"]).unwrap();
    let ((row, low), (column, wide)) = (subscript(rng, "y", "u", "H"), subscript(rng, "x", "v", "W"));
    let (staged, source) = rng.choice([("", "X"), ("", "X"), ("T(y, x) = X(y, x) * X(y, x) - 1", "T")]).unwrap();
    let read = format!("{source}({row}, {column})");
    let read = if low || wide { format!("pad({read}, {})", rng.i32(0..2)) } else { read };
    let statement = match rng.usize(..5) {
        0 => format!("Y(y, x) max=! {read}"),
        1 => format!("Y(y, x) +=! abs({read} - X(y, x))"),
        2 => format!("Y(y, x) +=! {read} * K(0, u, v)"),
        3 => format!("Y(y, x) +=! {read}"),
        _ => format!("Y(f, y, x) +=! {read} * K(f, u, v)"),
    };
    let [h, w, f, u, v] = [1..24, 1..70, 1..9, 1..6, 1..6].map(|range| rng.usize(range));
    let w = if rng.usize(..8) == 0 && h < 8 { w + 256 } else { w };
    format!(
        "# sizes: H={h}, W={w}, F={f}, U={u}, V={v}\n\
         def f({ty}(H, W) X, {ty}(F, U, V) K) -> (Y) {{\n{staged}\n\
         {statement} where y in 0:H, x in 0:W, u in 0:U, v in 0:V }}"
    )
}

#[test]
fn windows_agree_with_the_interpreter() {
    for_each_seed(40, 1.0, |rng| {
        let source = program(rng);
        assert_agrees(rng, &source, &["y", "x", "f", "u", "v"])
    });
}
