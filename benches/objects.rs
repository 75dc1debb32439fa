//! Times objects against the JIT, with every size dynamic in both.
//!
//! Each object is linked with `cc`, loaded, and called as its Rust wrapper would call it. The two take turns on the same
//! buffers, so that a change in the machine's speed slows both.

use std::ffi::{CString, c_char, c_int, c_void};
use std::process::Command;
use std::time::{Duration, Instant};

use tcomp::build::Build;
use tcomp::{Kernel, Options, Program, ScalarType, Tensor};
use tcomp_runtime::object::{Context, DLTensor, Runner};

/// Each def takes two tensors and gives one.
const SOURCE: &str = "
def matmul(float(M, K) A, float(K, N) B) -> (C) { C(m, n) +=! A(m, k) * B(k, n) }
def softmax(float(N, D) X, float(D) Bias) -> (Y) {
    Mx(n) max=! X(n, d) + Bias(d)
    E(n, d) = exp(X(n, d) + Bias(d) - Mx(n))
    Z(n) +=! E(n, d)
    Y(n, d) = E(n, d) / Z(n)
}
def conv(float(C, H, W) X, float(F, C, 3, 3) K) -> (Y) { Y(f, h, w) +=! X(c, h + i, w + j) * K(f, c, i, j) }";

const CASES: [(&str, &[usize], &[usize]); 4] = [
    ("matmul", &[64, 64], &[64, 64]),
    ("matmul", &[512, 512], &[512, 512]),
    ("softmax", &[256, 1024], &[1024]),
    ("conv", &[32, 58, 58], &[32, 32, 3, 3]),
];

type Entry = unsafe extern "C" fn(&DLTensor, &DLTensor, &DLTensor, &Context) -> i32;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, symbol: *const c_char) -> Option<Entry>;
}

fn load(kernel: &Kernel) -> Entry {
    const RTLD_NOW: c_int = 2;
    let (folder, name) = (tempfile::tempdir().unwrap(), kernel.signature().name());
    Build::new().symbol("kernel").object(kernel).unwrap().write_to(&folder).unwrap();
    let library = folder.path().join("kernel.so");
    let mut link = Command::new("cc");
    link.arg("-shared").arg(folder.path().join(format!("{name}.o"))).args(["-lm", "-o"]).arg(&library);
    assert!(link.status().unwrap().success());
    let library = CString::new(library.into_os_string().into_encoded_bytes()).unwrap();
    // SAFETY: both strings end in zero, and the library has no code that runs as it is loaded.
    unsafe { dlsym(dlopen(library.as_ptr(), RTLD_NOW), c"kernel".as_ptr()) }.expect("the library loads")
}

fn filled(shape: &[usize], random: &mut fastrand::Rng) -> Tensor {
    let mut tensor = Tensor::zeros(ScalarType::F32, shape).unwrap();
    tensor.as_array_mut().unwrap().map_inplace(|element| *element = random.f32());
    tensor
}

fn time(call: impl FnOnce()) -> Duration {
    let start = Instant::now();
    call();
    start.elapsed()
}

fn main() {
    let (program, mut random) = (Program::parse(SOURCE).unwrap(), fastrand::Rng::with_seed(1));
    println!("{:<40}{:>10}{:>12}{:>8}", "median, in µs", "JIT", "object", "ratio");
    for (name, first, second) in CASES {
        let kernel = program.kernel_with(name, &Options::new().all_dynamic()).unwrap();
        let (entry, runner) = (load(&kernel), Runner::new(true));
        let (a, b) = (filled(first, &mut random), filled(second, &mut random));
        let mut c: Tensor = kernel.run((&a, &b)).unwrap();
        let (mut jit, mut object, start) = (Vec::new(), Vec::new(), Instant::now());
        while start.elapsed() < Duration::from_secs(2) {
            jit.push(time(|| kernel.run_into((&a, &b), &mut c).unwrap()));
            object.push(time(|| {
                let mut views = [a.view(), b.view(), c.view_mut()];
                // SAFETY: these are the entry's parameters, and the result is writable.
                unsafe { runner.run(&mut views, |t, context| entry(&t[0], &t[1], &t[2], context)) }.unwrap();
            }));
        }
        let [jit, object] = [jit, object].map(|mut times| {
            times.sort();
            1e6 * times[times.len() / 2].as_secs_f64()
        });
        println!("{:<40}{jit:>10.1}{object:>12.1}{:>8.3}", format!("{name} {first:?} {second:?}"), object / jit);
    }
}
