//! Allocation that reports failure, and never aborts.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;

use ndarray::{Array, Dimension, Ix1};

use crate::Element;

/// From this size on, memory is worth backing with huge pages.
const LARGE: usize = 4 << 20;

/// The size of a transparent huge page.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Memory that could not be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutOfMemory {
    /// The allocator refused this many bytes.
    #[error("cannot allocate {0} bytes")]
    Refused(usize),
    /// The size does not fit an `isize`.
    #[error("its size in bytes overflows")]
    Overflow,
}

/// The number of elements of a shape, unless it is too large for an array of elements of `bytes` bytes.
/// As in ndarray, the extents that are not zero must fit even if some other is zero.
pub fn element_count(shape: &[usize], bytes: usize) -> Result<usize, OutOfMemory> {
    let product = shape.iter().try_fold(1isize, |product, &extent| product.checked_mul(extent.max(1).try_into().ok()?));
    let product = product.ok_or(OutOfMemory::Overflow)?;
    let count = if shape.contains(&0) { 0 } else { product };
    count.checked_mul(bytes as isize).ok_or(OutOfMemory::Overflow)?;
    Ok(count as usize)
}

/// A row-major array of zeros.
pub fn zeros<T: Element, D: Dimension>(shape: D) -> Result<Array<T, D>, OutOfMemory> {
    // SAFETY: zero bytes are a valid element.
    room(shape, true).map(|array| unsafe { array.assume_init() })
}

/// Room for a row-major array. Its bytes are zero if it is `zeroed`.
pub fn room<T: Element, D: Dimension>(shape: D, zeroed: bool) -> Result<Array<MaybeUninit<T>, D>, OutOfMemory> {
    let elements = allocate(element_count(shape.slice(), size_of::<T>())?, zeroed)?;
    Array::from_shape_vec(shape, elements).map_err(|_| OutOfMemory::Overflow)
}

fn allocate<T: Element>(count: usize, zeroed: bool) -> Result<Vec<MaybeUninit<T>>, OutOfMemory> {
    let layout = Layout::array::<T>(count).map_err(|_| OutOfMemory::Overflow)?;
    if count == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout is not empty.
    let data = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
    if data.is_null() {
        return Err(OutOfMemory::Refused(layout.size()));
    }
    if layout.size() >= LARGE {
        advise_huge_pages(data, layout.size());
    }
    // SAFETY: the global allocator gave this for `count` elements, which need no value.
    Ok(unsafe { Vec::from_raw_parts(data.cast(), count, count) })
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(data: *mut u8, bytes: usize) {
    let skipped = data.align_offset(HUGE_PAGE);
    let whole_pages = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: the range lies within the allocation, and this advice changes no contents. Refusal is harmless.
    unsafe { libc::madvise(data.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}

/// Aligned bytes, zero at first.
///
/// It aligns within a larger block, because an allocator that is asked for alignment writes the zeros itself, where
/// otherwise it takes fresh pages untouched.
#[derive(Debug, Default)]
pub(crate) struct Buffer {
    block: Vec<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub fn zeroed(len: usize, align: usize) -> Result<Buffer, OutOfMemory> {
        let padded = len.checked_add(align - 1).ok_or(OutOfMemory::Overflow)?;
        let (block, _) = zeros::<u8, _>(Ix1(padded))?.into_raw_vec_and_offset();
        Ok(Buffer { start: block.as_ptr().align_offset(align), block, len })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.block[self.start..][..self.len]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.start..][..self.len]
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Ix2;

    use super::*;

    #[test]
    fn impossible_sizes_are_errors() {
        assert_eq!(zeros::<f32, _>(Ix2(1 << 31, 1 << 31)), Err(OutOfMemory::Overflow));
        assert_eq!(zeros::<u8, _>(Ix2(1 << 31, 1 << 31)), Err(OutOfMemory::Refused(1 << 62)));
        assert_eq!(element_count(&[0, 1 << 40, 1 << 40], 1), Err(OutOfMemory::Overflow));
        assert_eq!(element_count(&[0, 1 << 31, 1 << 31], 8), Ok(0));
    }

    #[test]
    fn buffers_are_aligned_and_zero() {
        for len in [0, 1, 100, LARGE] {
            let buffer = Buffer::zeroed(len, 64).unwrap();
            assert_eq!((buffer.bytes().as_ptr().addr() % 64, buffer.bytes().len()), (0, len));
            assert!(buffer.bytes().iter().all(|&byte| byte == 0));
        }
    }
}
