//! The gradients of random programs agree with the interpreter's, and with central differences.

use fastrand::Rng;
use itertools::Itertools;
use tcomp::ScalarType::{F64, I32};
use tcomp::{Options, Program, Tensor};

use super::{doubles, run};
use crate::random::data::{Argument, Values, difference, largest};
use crate::random::trial::{Trial, interpret};
use crate::seeds::for_each_seed;

/// Every input moves by `h` times something, so that one central difference checks all of their gradients.
const OPENING: &str = "
def soft(double x, double y) -> (z) { z = x / (1 + y * y)  if z > 0.3 { z = z * sin(x) } }
def slope(double x) -> (d) { y = sin(x) * x  d = grad(y, x) }
def blend(inout double(N) A, double(N) B) -> (t) { A(i) = sin(A(i) + B(i))  t +=! A(i) * B(i) / N }
def f(double h, double(M, N) X, double(N) V, double(K) W0, int32(N) At, int32(M) End) -> (L, Dh, DX, DV, DW) {
    U(i, j) = X(i, j) + h * sin(7 * i + 3 * j)
    Y(j) = V(j) + h * cos(5 * j)
    W(k) = W0(k) + h * sin(2 * k + 1)
    s = W(0) * 0.7
";

/// Statements on `U`, `Y`, `W` and `s`. `#` is a number that makes a name unique, `<U>` a random function of the read in
/// the brackets and of others that are in bounds there, `OP` a reduction, and `STRIDE` and `SHIFT` small numbers.
const STATEMENTS: &[&str] = &[
    "U(i, j) = <U(i, j)>",
    "Y(j) = <Y(j)>",
    "s = <s>",
    "U(i, j) += <U(i, j)> * 0.3",
    "s +=! Y(j) * Y(j) * 0.1",
    "T#(j) = sin(U(0, j))  s += T#(j) * Y(j)  s = sin(s)",
    "Y(j) -= <U(i, j)> / M",
    "Y(j) OP=! <U(i, j)>",
    "Y(j) OP= <U(i, j)>",
    "s OP= <W(k)>",
    "T#(i, l) +=! <U(i, j)> * U(l, j) / N  U(i, j) +=! T#(i, l) * sin(U(l, j)) / M",
    "T#(i) +=! (U(i, j) * Y(j) + s) * (Y(j) * W(k) + s) / (N * K)  U(i, j) = sin(U(i, j) * T#(i))",
    "U(i, j) = <U(i, j)> + U(i - 1, j + 1) * 0.5 where i in 1:M, j in 0:N - 1",
    "Y(j) +=! pad(Y(STRIDE * j + STRIDE * k - SHIFT), s) * <W(k)> / K where j in 0:N",
    "T#(i, j) +=! sin(U(STRIDE * i + u, STRIDE * j + k)) * W(k) where u in 0:2  s += T#(i, j) / (M * N)",
    "T#(j) OP=! Y(STRIDE * j + k) * 1.1 where k in 0:STRIDE  s += <T#(j)> / N",
    "T#(j) +=! pad(Y(K * j - k + SHIFT), 0) * W(k) where j in 0:N  Y(j) = Y(j) + T#(j) * 0.2",
    "Y(j) +=! Y(clamp(j + k - SHIFT, 0, N - 1)) * <W(k)> / K where j in 0:N",
    "U(i, j) = U(max(i - 1, 0), (j + SHIFT) % N) * <Y(j)> where i in 0:M",
    "Y(j) = Y(j / STRIDE) + Y(N - 1 - j) * <Y(j)>",
    "T#(l) = U(l / N, l % N) * cos(l) where l in 0:M * N  U(i, j) = sin(T#(N * i + j)) where i in 0:M, j in 0:N",
    "s += U(i, i) * Y(j * j % N) / (M * N) where j in 0:N, i in 0:min(M, N)",
    "Y(j) = j >= SHIFT ? Y(j - SHIFT) * s : <Y(j)> where j in 0:N",
    "Y(j) OP=! sin(Y(l)) * 1.2 where j in 0:N, l in 0:j + 1",
    "Y(j) +=! <Y(l)> / 3 where j in 0:N, l in max(j - 2, 0):j + 1",
    "U(i, j) = <U(i, j)> where i in 0:M, j in 0:min(i + 1, N)",
    "U(i, j) = U(i, At(j)) * <Y(j)>",
    "Y(j) = pad(Y(At(j) + SHIFT), s) + <Y(j)>",
    "Y(j) +=! Y(At(l)) * sin(j + l) / N where j in 0:N, l in 0:j",
    "T#(i) OP=! <Y(l)> * sin(U(i, At(l))) where i in 0:M, l in End(i) / 2:End(i) + 1  s += T#(i) / M",
    "Y(At(j)) OP= <Y(j)>",
    "Y(At(j)) OP= sin(U(i, j)) * 1.1",
    "U(i, At(j)) = <U(i, j)>",
    "Y(j / 2) += <Y(j)> * 0.3",
    "Y(STRIDE * j) = <Y(j)> where j in 0:N / 5",
    "T#(i, l) sort=! U(i, j) + Y(j)  U(i, l) = sin(T#(i, l) * (l + 1))",
    "T#(l) sort=! -Y(j) where l in 0:1  s = s * 0.5 + T#(0)",
    "b# argmax=! Y(j) + j * 0.01  s = Y(b#) * <s>",
    "Y(j) = soft(Y(j), s) + slope(Y(j))",
    "t# = blend(U(0), Y)  s += t#",
    "Y(j) = <Y(j)> + stop_gradient(sin(j))",
    "P#(j) *=! j == l ? 0 * s : Y(l) where j in 0:N  s += P#(j) + Y(j) * floor(s * 0.01)",
    "Z#(j) +=! exp(-1j * j * l * s) * <Y(l)> / N where j in 0:N  Y(j) = abs(Z#(j) + 3) - 3 + imag(Z#(j))",
    "Z#(i, j) = complex(<U(i, j)>, Y(j))  T#(i, l) +=! Z#(i, j) * conj(Z#(l, j)) / N  s = sin(real(T#(0, 0) * s))",
    "Z#(j) = complex(2 + sin(Y(j)), s)  Y(j) = arg(sqrt(Z#(j)) / log(Z#(j))) + imag(pow(Z#(j), 1j * W(0)))",
    "Z#(j) = complex(<Y(j)>, cos(s))  Y(j) = sin(real(tanh(Z#(j)) - sin(Z#(j)) * cos(-pad(Z#(j + SHIFT), s))))",
    "Z#(j) *=! complex(cos(Y(l)), sin(s)) * 0.8 where j in 0:N, l in 0:min(j + SHIFT, N)  Y(j) = sin(imag(Z#(j)))",
    "Z#(j) = 1j * <Y(j)>  Z#(At(j)) *= complex(cos(s), sin(Y(j)))  Z#(At(j)) += Z#(j)  Y(j) = sin(real(Z#(j)))",
    "z# = complex(s, 0.2)  for t in 0:N { z# = Y(t) > 0.1 ? z# / (3 + z#) : z# * 0.5j + Y(t) }  s = sin(imag(z#))",
    "for t in 1:N { Y(t) = sin(Y(t - 1) * s + Y(t)) }",
    "for t in M - 1:-1:-1 { U(t, j) = pad(U(t + 1, j), s) * 0.5 + <Y(j)> }",
    "for t in 0:M { for u in 0:min(t, N) { U(t, u) = sin(U(t, u) + U(t - 1, u) * Y(u)) } }",
    "for t in 0:M { T#(j) +=! sin(j + l) * Y(l) / N where j in 0:N  Y(j) = tanh(T#(j) + U(t, j)) }",
    "for t in 0:N { Y(t) OP= <W(k)>  if Y(t) > 0.9 { break } }",
];

/// Statements around others, for which `BODY` stands.
const BLOCKS: &[&str] = &[
    "for t# in 0:K { BODY }",
    "for t# in 0:SHIFT { s = sin(s + t#)  BODY }",
    "if s > 0.21 { BODY }",
    "if Y(0) > 0.11 { BODY } else { BODY }",
    "n# = 0  while n# < K && s < 1.53 { BODY  n# += 1 }",
    "for t# in 0:4 { BODY  if s * t# > 0.57 { break }  BODY }",
];

/// Functions of `A` and `B` that stay small, and are smooth but for a few points.
const FUNCTIONS: &[&str] = &[
    "sin(A + B)",
    "cos(A * B)",
    "tanh(A - B)",
    "A / (1.5 + sin(B))",
    "sigmoid(A) * B",
    "sqrt(1 + A * A) - 1",
    "abs(A - 0.13)",
    "max(A, B)",
    "fmin(A, 0.37)",
    "(A > 0.23 ? log(A) * 0.3 : B)",
    "atan2(A, 2 + cos(B))",
    "pow(2 + sin(A), cos(B))",
    "clamp(A, -0.6, 0.8)",
    "erf(A) * exp(-B * B)",
    "fma(sin(A), B, 0.1)",
    "A",
];

struct Generator<'r> {
    rng: &'r mut Rng,
    names: usize,
}

impl Generator<'_> {
    fn pick(&mut self, all: &[&'static str]) -> &'static str {
        all[self.rng.usize(..all.len())]
    }

    /// Replaces each occurrence of a word by something of its own.
    fn fill(&mut self, text: &str, word: &str, mut new: impl FnMut(&mut Self) -> String) -> String {
        text.split(word).map(str::to_owned).reduce(|before, after| before + &new(self) + &after).unwrap()
    }

    fn function(&mut self, read: &str) -> String {
        let others =
            if read.contains('j') && !read.contains('T') { &["s", "Y(j)", "W(0)"][..] } else { &["s", "W(0)"] };
        let inner = if self.rng.bool() { read.to_owned() } else { self.function(read) };
        let other = if self.rng.bool() { read } else { self.pick(others) };
        let function = self.pick(FUNCTIONS).replace('A', "@").replace('B', other);
        format!("({})", function.replace('@', &inner))
    }

    fn statement(&mut self, depth: usize) -> String {
        self.names += 1;
        let templates = if depth < 2 && self.rng.u8(..4) == 0 { BLOCKS } else { STATEMENTS };
        let text = self.pick(templates).replace('#', &self.names.to_string());
        let text = text.replace("SHIFT", &self.rng.u8(..3).to_string());
        let text = self.fill(&text, "STRIDE", |this| this.pick(&["1", "2", "2", "3", "5"]).to_owned());
        let mut text = self.fill(&text, "OP", |this| this.pick(&["+", "*", "max", "min"]).to_owned());
        while let Some((start, _)) = text.match_indices('<').find(|(at, _)| !text[at + 1..].starts_with(' ')) {
            let end = start + text[start..].find('>').unwrap();
            let function = self.function(&text[start + 1..end]);
            text.replace_range(start..=end, &function);
        }
        self.fill(&text, "BODY", |this| this.block(depth + 1, 2))
    }

    fn block(&mut self, depth: usize, most: usize) -> String {
        (0..self.rng.usize(1..=most)).map(|_| self.statement(depth) + "\n").join("")
    }

    fn program(&mut self) -> String {
        let is_second = self.rng.u8(..5) == 0;
        let body = self.block(0, if is_second { 2 } else { 4 });
        let loss = |name: &str| format!("{name} +=! sin(U(i, j) + i) + Y(j) * cos(s + j)\n");
        let inner =
            format!("{}GX, GV = grad(First, X, V)\nU(i, j) = GX(i, j) * 0.1  Y(j) = sin(GV(j))\n", loss("First"));
        let inner = if is_second { inner } else { String::new() };
        format!("{OPENING}{body}{inner}{}Dh, DX, DV, DW = grad(L, h, X, V, W0)\n}}", loss("L"))
    }
}

#[test]
fn random_programs_have_the_gradients_that_the_interpreter_and_differences_give() {
    for_each_seed(12, 0.7, |rng| {
        let source = Generator { rng, names: 0 }.program();
        let program = Program::parse(&source).unwrap_or_else(|error| panic!("{error}"));
        let signature = program.signatures().last().unwrap();
        let (m, n, k) = (rng.usize(1..7), rng.usize(1..21), rng.usize(1..6));
        let floats = |zeros| Values::Near { magnitude: 0.45, signed: true, zeros, repeated: false };
        let below_n = Values::Between(0, n as i64 - 1);
        let params = [(vec![], 1.0), (vec![m, n], 0.0), (vec![n], 0.0), (vec![k], 0.0)]
            .map(|(shape, zeros)| (F64, shape, floats(zeros)));
        let params = params.into_iter().chain([(I32, vec![n], below_n), (I32, vec![m], below_n)]);
        let arguments =
            params.map(|(element, shape, values)| Argument::random(rng, element, shape, values, true)).collect_vec();

        let expected = interpret(&program, signature, &arguments).unwrap_or_else(|error| panic!("{error}"));
        let scale = expected[..5].iter().map(largest).fold(1.0, f64::max);
        let oracle = program.kernel_with("f", &Options::new().interpret(true)).unwrap();
        let moved_by = |h: f64| {
            let mut inputs: Vec<Tensor> = arguments.iter().map(Argument::contents).collect();
            inputs[0] = doubles(&[], &[h]);
            run(&oracle, &inputs)
        };
        // A chaotic loop magnifies rounding as it does a change in the inputs' last bits.
        let is_steady = |(exact, moved): (&Tensor, &Tensor)| difference(exact, moved, 1e-9 * scale).is_none();
        let is_tame = expected[..5].iter().all(|tensor| largest(tensor) < 1e4)
            && expected[..5].iter().zip(&moved_by(1e-15)).all(is_steady);
        let trial = Trial::random(rng, signature, &[]);
        let found =
            trial.run(&program, &source, "f", &arguments).unwrap_or_else(|error| panic!("{error}\n{trial}{source}"));
        for (expected, found) in expected.iter().zip(&found).take(5).filter(|_| is_tame) {
            assert_eq!(difference(expected, found, 1e-9 * scale), None, "M={m},N={n},K={k}\n{trial}{source}");
        }

        let loss = |h: f64| super::values(&moved_by(h)[0])[0];
        let [wide, narrow] = [1e-5, 1e-6].map(|h| (loss(h) - loss(-h)) / (2.0 * h));
        // Where the two differ, a kink or a jump lies within reach.
        let is_smooth = is_tame && (wide - narrow).abs() < 1e-6 * scale;
        let slope = super::values(&found[1])[0];
        assert!(
            !is_smooth || (slope - narrow).abs() < 1e-5 * scale,
            "{slope}, not {narrow}: M={m},N={n},K={k}\n{source}"
        );
        is_smooth
    });
}
