//! NumPy's einsum notation, compiled by way of TC.

mod notation;
mod order;
mod source;

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use smallvec::SmallVec;
use tcomp_runtime::{Arguments, View, Views, Workspaces};

use super::cache::Cache;
use super::code::Def;
use super::error::{Result, bail};
use super::isolate::isolate;
use super::{Kernel, Options, Program, Results};
use notation::{Contraction, Label};
use source::Sizes;

/// How many kernels each of the two caches keeps.
const CAPACITY: usize = 256;
/// The kernels of the latest specifications, element types and shapes.
static KERNELS: LazyLock<Cache<Vec<usize>, Kernel>> = LazyLock::new(|| Cache::new(CAPACITY));
/// The same kernels by their source, since one that has a dynamic size serves many shapes.
static SOURCES: LazyLock<Cache<String, Kernel>> = LazyLock::new(|| Cache::new(CAPACITY));
/// They share their large workspaces, so that the cache holds little more than code.
static WORKSPACES: LazyLock<Arc<Workspaces>> = LazyLock::new(Arc::default);

/// A contraction with more points than this takes long enough to repay code for its very shapes.
const FEW_POINTS: usize = 1 << 22;
/// An extent of at most this is worth knowing, and has too few values to cause many compilations.
const SHORT: usize = 16;

/// Multiplies and sums tensors as NumPy's `einsum` does.
///
/// The operands must have one element type, which the result has too. Three or more are multiplied two at a time, in
/// the order that costs least. The code is compiled on first use, and kept for the last 256 specifications and shapes.
///
/// ```
/// use ndarray::{Array2, array};
///
/// let a = array![[1.0f32, 2.0], [3.0, 4.0]];
/// let square: Array2<f32> = tcomp::einsum("ij,jk->ik", (&a, &a))?;
/// assert_eq!(square, a.dot(&a));
/// let trace: f32 = tcomp::einsum("ii", &a)?;
/// assert_eq!(trace, 5.0);
/// # Ok::<(), tcomp::Error>(())
/// ```
pub fn einsum<R: Results>(specification: &str, operands: impl Arguments) -> Result<R> {
    with_kernel(specification, operands, |kernel, views| kernel.run(views))
}

/// Like [`einsum`], into an existing array. It allocates nothing once it is warm.
pub fn einsum_into(specification: &str, operands: impl Arguments, result: impl Arguments) -> Result<()> {
    with_kernel(specification, operands, |kernel, views| kernel.run_into(views, result))
}

/// The TC def that [`einsum`] runs for operands of these types and shapes. It is named `einsum`.
///
/// ```
/// let (a, v) = (ndarray::Array2::<f32>::zeros((9, 9)), ndarray::Array1::<f32>::zeros(9));
/// let source = tcomp::einsum_source("ij,jk,k", (&a, &a, &v))?;
/// assert!(source.contains("step0(j) +=! operand1(j, k) * operand2(k)"));
/// # Ok::<(), tcomp::Error>(())
/// ```
pub fn einsum_source(specification: &str, mut operands: impl Arguments) -> Result<String> {
    let mut views = Views::new();
    operands.push_views(&mut views);
    translate(specification, &views, false)
}

/// Like [`einsum_source`], but every extent other than 1 is a size, so the def also serves other shapes.
pub fn einsum_template(specification: &str, mut operands: impl Arguments) -> Result<String> {
    let mut views = Views::new();
    operands.push_views(&mut views);
    translate(specification, &views, true)
}

/// The kernel that [`einsum`] runs for operands of these types and shapes, from the same cache.
pub fn einsum_kernel(specification: &str, operands: impl Arguments) -> Result<Kernel> {
    with_kernel(specification, operands, |kernel, _| Ok(kernel.clone()))
}

fn with_kernel<R>(
    specification: &str,
    mut operands: impl Arguments,
    run: impl FnOnce(&Kernel, &mut [View<'_>]) -> Result<R>,
) -> Result<R> {
    let mut views = Views::new();
    operands.push_views(&mut views);
    run(&kernel(specification, &views)?, &mut views)
}

fn kernel(specification: &str, operands: &[View<'_>]) -> Result<Kernel> {
    let mut key = SmallVec::<[usize; 256]>::new();
    key.push(specification.len());
    key.extend(specification.bytes().map(usize::from));
    for operand in operands {
        key.extend([operand.element() as usize, operand.shape().len()]);
        key.extend_from_slice(operand.shape());
    }
    if let Some(kernel) = KERNELS.get(&key[..]) {
        return Ok(kernel);
    }
    let source = translate(specification, operands, false)?;
    let kernel = match SOURCES.get(&source) {
        Some(kernel) => kernel,
        None => {
            let program = Program::parse_named("einsum", &source)?;
            let options = Options::new().dynamic(program.signatures()[0].sizes());
            SOURCES.get_or_insert(source, Kernel::with_workspaces(Def::new(program, 0, &options)?, WORKSPACES.clone()))
        }
    };
    Ok(KERNELS.get_or_insert(key.into_vec(), kernel))
}

fn translate(specification: &str, operands: &[View<'_>], is_general: bool) -> Result<String> {
    let shapes: Vec<&[usize]> = operands.iter().map(View::shape).collect();
    let contraction = Contraction::parse(specification, &shapes)?;
    // Even the empty specification names one operand.
    let element = operands[0].element();
    if let Some((number, other)) = operands.iter().enumerate().find(|(_, operand)| operand.element() != element) {
        bail!(Type, "einsum: operand {number} holds {}, but operand 0 holds {element}", other.element())
    }
    let sizes = if is_general { Sizes::All } else { Sizes::Only(dynamic_label(&contraction)) };
    let write = || Ok(source::write(&contraction, element, &shapes, sizes));
    // Only the search for an order needs a thread of its own.
    if operands.len() > 2 { isolate(write) } else { write() }
}

/// The label whose extent is left dynamic: the one longest of a small contraction, which is the likeliest to vary.
/// Shapes alone decide this, so the bits of a result do not depend on earlier calls.
fn dynamic_label(Contraction { extents, .. }: &Contraction) -> Option<Label> {
    let points = extents.iter().try_fold(1usize, |points, &extent| points.checked_mul(extent))?;
    let longest = extents.iter().max().filter(|&&extent| extent > SHORT && (1..=FEW_POINTS).contains(&points))?;
    extents.iter().positions(|extent| extent == longest).exactly_one().ok()
}
