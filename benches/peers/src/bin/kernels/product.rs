//! The matrix products of ndarray, faer and gemm, behind one signature.

use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{ArrayRef2, linalg};

/// Sets its first argument to the product of the next two, on this many threads.
pub type Product = fn(&mut ArrayRef2<f32>, &ArrayRef2<f32>, &ArrayRef2<f32>, usize);

/// Each library's product.
pub const PRODUCTS: [(&str, Product); 3] = [("ndarray", by_ndarray), ("faer", by_faer), ("gemm", by_gemm)];

/// ndarray has threads of its own, and decides itself when to use them.
fn by_ndarray(c: &mut ArrayRef2<f32>, a: &ArrayRef2<f32>, b: &ArrayRef2<f32>, _threads: usize) {
    linalg::general_mat_mul(1.0, a, b, 0.0, c);
}

fn by_faer(c: &mut ArrayRef2<f32>, a: &ArrayRef2<f32>, b: &ArrayRef2<f32>, threads: usize) {
    // SAFETY: the shape and strides are the array's own, and it stays borrowed until this function returns.
    let view = |x: &ArrayRef2<f32>| unsafe {
        MatRef::from_raw_parts(x.as_ptr(), x.nrows(), x.ncols(), x.strides()[0], x.strides()[1])
    };
    // SAFETY: the same, and the borrow is exclusive.
    let c = unsafe { MatMut::from_raw_parts_mut(c.as_mut_ptr(), c.nrows(), c.ncols(), c.strides()[0], c.strides()[1]) };
    let parallelism = if threads == 1 { Par::Seq } else { Par::rayon(threads) };
    // faer is fastest when its result is column-major.
    let (a, b) = (view(a).transpose(), view(b).transpose());
    faer::linalg::matmul::matmul(c.transpose_mut(), Accum::Replace, b, a, 1.0, parallelism);
}

#[rustfmt::skip]
fn by_gemm(c: &mut ArrayRef2<f32>, a: &ArrayRef2<f32>, b: &ArrayRef2<f32>, threads: usize) {
    assert!(c.dim() == (a.nrows(), b.ncols()) && a.ncols() == b.nrows());
    let parallelism = if threads == 1 { gemm::Parallelism::None } else { gemm::Parallelism::Rayon(threads) };
    let (read_c, conjugate) = (false, false);
    // SAFETY: the shapes agree, the strides are the arrays' own, and `c` is borrowed exclusively.
    unsafe {
        gemm::gemm(
            a.nrows(), b.ncols(), a.ncols(),
            c.as_mut_ptr(), c.strides()[1], c.strides()[0], read_c,
            a.as_ptr(), a.strides()[1], a.strides()[0],
            b.as_ptr(), b.strides()[1], b.strides()[0],
            0.0, 1.0, conjugate, conjugate, conjugate, parallelism,
        );
    }
}
