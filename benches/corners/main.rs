//! Times each feature of the language and each scalar type beside a plain Rust loop, tiny and large.
//!
//! Give it parts of names to time only those corners. Build it with `target-cpu=native`, as a user would the loops.
//! With `--export=DIR` it also saves them for `interfaces/run`.

mod export;
mod features;
mod functions;
mod measure;
mod object;
mod programs;
mod types;

use itertools::Itertools;
use tcomp::{Element, Tensor};

/// The `N` of every corner when it is tiny.
const TINY: usize = 4;
/// And when it is large, unless it says otherwise.
const LARGE: usize = 1000;

/// A loop over two inputs and a result, given `N`.
type Plain = Box<dyn Fn([&Tensor; 2], &mut Tensor, usize)>;

/// A def with one size `N`, two inputs `A` and `B` and a result `Y`, and a loop that does the same.
pub struct Corner {
    name: String,
    source: String,
    plain: Plain,
    large: usize,
}

impl Corner {
    /// `shapes` are those of `A` and `B`. Floats are drawn from 0.25 to 0.75, and integers from 0 to under `N` and 100.
    fn new<A: Element, B: Element, Y: Element>(
        name: impl Into<String>,
        shapes: [&str; 2],
        body: &str,
        plain: impl Fn(&[A], &[B], &mut [Y], usize) + 'static,
    ) -> Corner {
        let source = format!("def f({}({}) A, {}({}) B) -> (Y) {{ {body} }}", A::TYPE, shapes[0], B::TYPE, shapes[1]);
        let plain = move |[a, b]: [&Tensor; 2], y: &mut Tensor, n| {
            let (a, b, y) = (a.as_array().unwrap(), b.as_array().unwrap(), y.as_array_mut().unwrap());
            plain(a.as_slice().unwrap(), b.as_slice().unwrap(), y.into_slice().unwrap(), n);
        };
        Corner { name: name.into(), source, plain: Box::new(plain), large: LARGE }
    }

    /// `Y(i, j)` as an expression of `a` and `b`, the elements of the two inputs there.
    fn map<A: Element, Y: Element>(
        name: impl Into<String>,
        value: &str,
        plain: impl Fn(A, A) -> Y + 'static,
    ) -> Corner {
        let body = format!("Y(i, j) = {value} where a = A(i, j), b = B(i, j)");
        Corner::new(name, ["N, N"; 2], &body, move |a, b, y, _| {
            itertools::izip!(a, b, y).for_each(|(a, b, y)| *y = plain(*a, *b));
        })
    }

    /// The same for an expression of `a` alone.
    fn unary<A: Element, Y: Element>(name: impl Into<String>, value: &str, plain: impl Fn(A) -> Y + 'static) -> Corner {
        Corner::of_matrix(name, &format!("Y(i, j) = {value} where a = A(i, j)"), move |a, y, _| {
            a.iter().zip(y).for_each(|(a, y)| *y = plain(*a));
        })
    }

    /// A corner that reads only `A`, of `N` rows and columns.
    fn of_matrix<A: Element, Y: Element>(
        name: impl Into<String>,
        body: &str,
        plain: impl Fn(&[A], &mut [Y], usize) + 'static,
    ) -> Corner {
        Corner::new(name, ["N, N", "1"], body, move |a, _: &[f32], y, n| plain(a, y, n))
    }

    fn large(self, large: usize) -> Corner {
        Corner { large, ..self }
    }
}

fn main() {
    let wanted = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect_vec();
    let is_wanted = |corner: &Corner| wanted.is_empty() || wanted.iter().any(|part| corner.name.contains(part));
    let folder = std::env::args().find_map(|argument| Some(argument.strip_prefix("--export=")?.into()));
    let mut export = folder.map(export::Export::create);
    let columns = |values: &[f64]| values.iter().map(|value| format!("{value:9.2}")).join("");
    println!("{:<24}{}", "", measure::COLUMNS.iter().map(|name| format!("{name:>9}")).join(""));
    let mut rows = Vec::new();
    let corners = [types::corners(), functions::corners(), features::corners(), programs::corners()];
    for corner in corners.into_iter().flatten().filter(is_wanted) {
        let (row, calls) = measure::row(&corner);
        println!("{:<24}{}", corner.name, columns(&row));
        export.iter_mut().for_each(|export| export.add(&corner, &calls));
        rows.push(row);
    }
    let mean = |column: usize| (rows.iter().map(|row| row[column].ln()).sum::<f64>() / rows.len() as f64).exp();
    let means = (0..measure::COLUMNS.len()).map(mean).collect_vec();
    println!("{:<24}{}", format!("geometric mean of {}", rows.len()), columns(&means));
}
