//! Sets of axes, held as the bits of a word.

/// The axes whose bits are set.
pub fn each_axis(bits: u64) -> impl Iterator<Item = usize> + Clone {
    (0..64 - bits.leading_zeros() as usize).filter(move |axis| bits & 1 << axis != 0)
}

/// A bit for each of some axes.
pub fn axis_bits(axes: impl IntoIterator<Item = usize>) -> u64 {
    axes.into_iter().fold(0, |all, axis| all | 1 << axis)
}
