//! Checks and times corners through `tc!`. `run` copies this into a crate, beside a `corners.rs` that lists them.

use std::time::{Duration, Instant};

use tcomp::ndarray::{ArrayViewD, ArrayViewMutD};
use tcomp::{Element, Tensor};

const BUDGET: Duration = Duration::from_millis(20);
/// How many tiny calls are timed at once, and how many large ones.
const BATCHES: [u32; 2] = [100, 1];

/// The file and the shape of each of two inputs and a result.
type Call = [(&'static str, &'static [usize]); 3];

type Function<A, B, Y> = fn(ArrayViewD<A>, ArrayViewD<B>, ArrayViewMutD<Y>) -> tcomp::Result<()>;

fn load<T: Element>((file, shape): (&str, &[usize])) -> Tensor {
    Tensor::zeros(T::TYPE, shape).unwrap().read_from(&mut std::fs::File::open(file).unwrap(), false).unwrap()
}

/// Prints the least µs of a tiny call and of a large one.
fn time<A: Element, B: Element, Y: Element>(calls: [Call; 2], function: Function<A, B, Y>) {
    for ([a, b, y], batch) in calls.into_iter().zip(BATCHES) {
        let (a, b, expected) = (load::<A>(a), load::<B>(b), load::<Y>(y));
        let mut found = Tensor::zeros(Y::TYPE, expected.shape()).unwrap();
        let (a, b, mut y) = (a.as_array().unwrap(), b.as_array().unwrap(), found.as_array_mut().unwrap());
        let mut call = || function(a.view(), b.view(), y.view_mut()).unwrap();
        call();
        let (start, mut samples) = (Instant::now(), Vec::new());
        while samples.len() < 3 || start.elapsed() < BUDGET {
            let began = Instant::now();
            (0..batch).for_each(|_| call());
            samples.push(began.elapsed() / batch);
        }
        assert!(found.bytes() == expected.bytes(), "the result differs from that in {}", calls[1][2].0);
        print!("{} ", 1e6 * samples.into_iter().min().unwrap().as_secs_f64());
    }
    println!();
}

macro_rules! corner {
    ([$($element:ty),*] $calls:tt $($source:tt)*) => {{
        mod corner {
            tcomp::tc! { $($source)* }
        }
        time::<$($element),*>($calls, |a, b, y| corner::f::run_into(a, b, y));
    }};
}

fn main() {
    include!("corners.rs");
}
