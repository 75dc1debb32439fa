//! Checks and times one corner in every way.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tcomp::ndarray::{ArrayD, Axis, Slice};
use tcomp::{Element, Kernel, Options, Program, ScalarType, Tensor, View};
use tcomp_runtime::with_element;

use crate::object::Object;
use crate::{Corner, TINY};

/// First the µs that a tiny call takes from Rust and from an object, and those of a large plain loop. Then, over the
/// latter, the times of: copying as many bytes; `run_into`; on one thread; with a dynamic size; from an object; and with
/// inputs that are transposed or take every other column. Those two are over the time of the plain loop and of what
/// it needs first: ndarray's copy of each input into row-major order.
pub const COLUMNS: [&str; 10] =
    ["tiny", "tiny obj", "plain", "copy", "Rust", "alone", "dynamic", "object", "turned", "sliced"];

const BUDGET: Duration = Duration::from_millis(8);
/// Tiny calls are timed this many at a time.
const TINY_BATCH: u32 = 100;

/// The least time of some calls, in µs.
fn time(batch: u32, mut call: impl FnMut()) -> f64 {
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < 3 || start.elapsed() < BUDGET {
        let began = Instant::now();
        (0..batch).for_each(|_| call());
        samples.push(began.elapsed() / batch);
    }
    1e6 * samples.into_iter().min().unwrap().as_secs_f64()
}

/// Random inputs for a corner.
fn inputs(kernel: &Kernel, n: usize) -> [Tensor; 2] {
    let (call, mut rng) = (kernel.call().size("N", n as i64).unwrap(), fastrand::Rng::with_seed(1));
    [0, 1].map(|position| {
        let param = &kernel.signature().params()[position];
        let (element, shape) = (param.element(), call.shape(param.name()).unwrap());

        let (parts, element) = (element.bytes() / element.part().bytes(), element.part());
        let mut draw = |_| match element {
            ScalarType::F16 => tcomp::f16::from_f32(0.25 + rng.f32() / 2.0).to_bits().into(),
            ScalarType::Bf16 => tcomp::bf16::from_f32(0.25 + rng.f32() / 2.0).to_bits().into(),
            ScalarType::F32 => (0.25 + rng.f32() / 2.0).to_bits().into(),
            ScalarType::F64 => (0.25 + rng.f64() / 2.0).to_bits(),
            ScalarType::Bool => rng.bool().into(),
            _ => rng.u64(..n.min(100) as u64),
        };
        let bits = (0..parts * shape.iter().product::<usize>()).map(|at: usize| draw(at).to_le_bytes());
        let bytes: Vec<u8> = bits.flat_map(|bytes| bytes.into_iter().take(element.bytes())).collect();
        Tensor::zeros(param.element(), &shape).unwrap().read_from(&mut &bytes[..], false).unwrap()
    })
}

/// An input with other strides.
trait Strided {
    fn lend(&self) -> View<'_>;
    fn copy_into(&self, dense: &mut Tensor);
}

impl<T: Element> Strided for ArrayD<T> {
    fn lend(&self) -> View<'_> {
        View::from(self)
    }

    fn copy_into(&self, dense: &mut Tensor) {
        dense.as_array_mut().unwrap().assign(self);
    }
}

fn strided<T: Element>(tensor: &Tensor, turned: bool) -> Box<dyn Strided> {
    let (values, mut shape) = (tensor.as_array::<T>().unwrap(), tensor.shape().to_vec());
    let mut array = match (turned, shape.last_mut()) {
        (false, Some(last)) => {
            *last *= 2;
            let mut wide = ArrayD::default(shape);
            wide.slice_axis_inplace(Axis(wide.ndim() - 1), Slice::new(0, None, 2));
            wide
        }
        _ => ArrayD::default(values.t().raw_dim()).reversed_axes(),
    };
    array.assign(&values);
    Box::new(array)
}

/// The floats of a tensor, which are two for each complex number.
fn parts<const N: usize, T: Into<f64>>(tensor: &Tensor, read: fn([u8; N]) -> T) -> impl Iterator<Item = f64> {
    tensor.bytes().as_chunks().0.iter().map(move |&bytes| read(bytes).into())
}

fn assert_agree(corner: &Corner, found: &Tensor, expected: &Tensor) {
    let close = |(a, b): (f64, f64)| a == b || (a - b).abs() <= 1e-3 * (1.0 + b.abs());
    let agree = match found.element().part() {
        ScalarType::F32 => parts(found, f32::from_ne_bytes).zip(parts(expected, f32::from_ne_bytes)).all(close),
        ScalarType::F64 => parts(found, f64::from_ne_bytes).zip(parts(expected, f64::from_ne_bytes)).all(close),
        _ => found.bytes() == expected.bytes(),
    };
    assert!(agree, "{} differs from its plain loop", corner.name);
}

/// A corner at one size.
pub struct Call {
    pub inputs: [Tensor; 2],
    /// What `run_into` gives, which agrees with the plain loop.
    pub result: Tensor,
    /// The µs that it takes.
    pub rust: f64,
    /// Those of the plain loop.
    plain: f64,
}

impl Call {
    fn new(corner: &Corner, kernel: &Kernel, n: usize, batch: u32) -> Call {
        let [a, b] = inputs(kernel, n);
        let [mut expected, mut result] = [(); 2].map(|()| kernel.allocate_results::<Tensor>((&a, &b)).unwrap());
        let plain = time(batch, || (corner.plain)(black_box([&a, &b]), &mut expected, black_box(n)));
        let rust = time(batch, || kernel.run_into((&a, &b), &mut result).unwrap());
        assert_agree(corner, &result, &expected);
        Call { inputs: [a, b], result, rust, plain }
    }
}

/// The figures of [`COLUMNS`], and the tiny and the large call.
pub fn row(corner: &Corner) -> ([f64; 10], [Call; 2]) {
    let program = Program::parse(&corner.source).unwrap_or_else(|error| panic!("{error}"));
    let [fixed, alone, dynamic] = [Options::new(), Options::new().threads(1), Options::new().all_dynamic()]
        .map(|options| program.kernel_with("f", &options).unwrap());
    let [tiny, large] = [(TINY, TINY_BATCH), (corner.large, 1)].map(|(n, batch)| Call::new(corner, &fixed, n, batch));
    let object = Object::load(&dynamic);

    let mut y = Tensor::zeros(tiny.result.element(), tiny.result.shape()).unwrap();
    let tiny_object = time(TINY_BATCH, || object.run([tiny.inputs[0].view(), tiny.inputs[1].view(), y.view_mut()]));
    assert_agree(corner, &y, &tiny.result);

    let Call { inputs: [a, b], result: expected, rust, plain } = &large;
    let mut y = Tensor::zeros(expected.element(), expected.shape()).unwrap();
    let mut timed = |call: &dyn Fn(&mut Tensor)| {
        let taken = time(1, || call(&mut y));
        assert_agree(corner, &y, expected);
        taken
    };

    let (from, mut to) = (vec![1u8; (a.bytes().len() + b.bytes().len() + expected.bytes().len()) / 2], Vec::new());
    let copy = time(1, || black_box(&from).clone_into(black_box(&mut to)));
    let [alone, dynamic_time] = [&alone, &dynamic].map(|kernel| timed(&|y| kernel.run_into((a, b), y).unwrap()));
    let object = timed(&|y| object.run([a.view(), b.view(), y.view_mut()]));
    let [turned, sliced] = [true, false].map(|turned| {
        let mut dense = [a, b].map(|tensor| Tensor::copy_of(&tensor.view()).unwrap());
        let [a, b] = [a, b].map(|tensor| with_element!(tensor.element(), T => strided::<T>(tensor, turned)));
        let ordering = time(1, || [&a, &b].iter().zip(&mut dense).for_each(|(input, dense)| input.copy_into(dense)));
        timed(&|y| fixed.run_into((a.lend(), b.lend()), y).unwrap()) / (ordering + plain)
    });
    let [copy, rust, alone, dynamic, object] = [copy, *rust, alone, dynamic_time, object].map(|taken| taken / plain);
    ([tiny.rust, tiny_object, *plain, copy, rust, alone, dynamic, object, turned, sliced], [tiny, large])
}
