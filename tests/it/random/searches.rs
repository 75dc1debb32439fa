//! Random long loops that act only where a test holds, as searches and filters do. All is in wrapping integers.

use fastrand::Rng;

use super::assert_agrees;
use crate::seeds::for_each_seed;

/// Tests that hold at about one step in `@`. The last ones read what the loop writes, or may fail.
const TESTS: &[&str] = &[
    "X(t) % @ == 0",
    "(X(t) ^ Z(N - 1 - t)) % @ == 1",
    "X(t) > 0 && pad(Z(t + 1), 0) % @ == 0",
    "t % @ == 7",
    "X(t / 2) % @ == s % 2",
    "Z(t) % @ == 0",
    "t * t * t * t % @ == 1",
    "X(t + 300) % @ == 0",
    "7 / (X(t) % @) == 7",
];

/// What a step does where its test holds.
const ACTIONS: &[&str] = &[
    "n = t  break",
    "Y(n) = X(t)  n += 1",
    "s = 3 * s + t  Z(t) = s",
    "n += 1  if n == 3 { break }  s += X(t)",
    "Y(i) = Y(i) + t where i in 0:min(t, 20)",
    "Z(N - 1 - t) = 0",
];

fn program(rng: &mut Rng) -> String {
    let period = rng.choice([2, 61, 509, 4001]).unwrap().to_string();
    let (test, action) = (rng.choice(TESTS).unwrap().replace('@', &period), rng.choice(ACTIONS).unwrap());
    let search = |range| format!("for t in {range} {{ if {test} {{ {action} }} }}");
    let repeated = match rng.usize(..6) {
        0 => search("N - 1:-1:-1"),
        1 => search("5:N - 3:2"),
        2 => format!("for u in 0:2 {{ n = 0  {} }}", search("300 * u:N")),
        _ => search("0:N"),
    };
    let length = rng.choice([0, 255, 1024, 2305, 2559, 4096]).unwrap();
    format!(
        "# sizes: N={length}\n\
         def f(int32(N) X, inout int32(N) Z, inout int32 s) -> (Y, n) {{ int32(N) Y  n = 0\n{repeated} }}"
    )
}

#[test]
fn searches_agree_with_the_interpreter() {
    for_each_seed(40, 0.6, |rng| {
        let source = program(rng);
        assert_agrees(rng, &source, &["i"])
    });
}
