//! Shows how the time to compile grows with the number of statements, which should be linearly.

use std::time::Instant;

use itertools::Itertools;
use ndarray::Array1;
use tcomp::{Options, Program, Tensor};

const COUNTS: [usize; 3] = [100, 1000, 10_000];

/// Statements that make `T#` from `T@`, the one before.
const LINKS: [(&str, &str); 6] = [
    ("maps", "T#(i) = T@(i) * 0.5 + 1"),
    ("stencils", "T#(i) = T@(i) - T@(i + 1)"),
    ("convolutions", "T#(i) +=! T@(i + k) * W(k)"),
    ("normalisations", "s# max=! T@(i)  T#(i) = T@(i) / s#"),
    ("scatters", "float(N) T#  T#(i * # % N) += T@(i)"),
    ("scans", "T#(i) = T@(i)  for t in 1:N { T#(t) += T#(t - 1) }"),
];

/// The µs that compiling takes for each statement of a chain.
fn compile(link: &str, statements: usize, options: &Options) -> f64 {
    let links = statements / link.split("  ").count();
    let numbered = |at: usize| link.replace('#', &(at + 1).to_string()).replace('@', &at.to_string());
    let source = format!("def f(float(N) T0, float(K) W) -> (T{links}) {{ {} }}", (0..links).map(numbered).join("\n"));
    let (arguments, start) = ((&Array1::<f32>::zeros(20_000), &Array1::<f32>::zeros(2)), Instant::now());
    let kernel = Program::parse(&source).unwrap().kernel_with("f", options).unwrap();
    kernel.prepare(arguments, &mut kernel.allocate_results::<Tensor>(arguments).unwrap()).unwrap();
    1e6 * start.elapsed().as_secs_f64() / statements as f64
}

fn main() {
    println!("{:<32}{}", "µs for each of so many statements", COUNTS.map(|count| format!("{count:9}")).concat());
    for (name, link) in LINKS {
        for (sizes, options) in [("fixed", Options::new()), ("dynamic", Options::new().all_dynamic())] {
            let times = COUNTS.map(|count| format!("{:9.0}", compile(link, count, &options)));
            println!("{:<33}{}", format!("{name}, {sizes}"), times.concat());
        }
    }
}
