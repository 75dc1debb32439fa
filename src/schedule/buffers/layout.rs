//! How the elements of a buffer lie in memory.

use itertools::Itertools;

use crate::base::{ScalarType, Size};
use crate::schedule::fitted;
use crate::schedule::plan::View;
use crate::tc::Tensor;

/// Buffers start on multiples of this, and each is followed by as much, for a vector that reaches past its end.
const ALIGNMENT: i64 = tcomp_runtime::abi::WORKSPACE_ALIGN as i64;

/// Row-major strides.
pub fn row_major(shape: &[Size]) -> Vec<Size> {
    (0..shape.len()).map(|at| shape[at + 1..].iter().cloned().product()).collect()
}

/// A row-major view of a tensor, at address 0.
pub fn blank_view(tensor: &Tensor) -> View {
    let Tensor { name, element, shape, batch_rank } = tensor.clone();
    let origin = vec![0.into(); shape.len()];
    let strides = row_major(&shape);
    View {
        name,
        element,
        shape,
        batch_rank,
        base: 0.into(),
        origin,
        strides,
        panel: None,
        slack: false,
        padded_lanes: 1,
        constant: false,
        part: None,
    }
}

/// The room that a buffer of some bytes takes.
pub fn padded(bytes: &Size) -> Size {
    (bytes.ceil_div(ALIGNMENT) + 1) * ALIGNMENT
}

/// The strides and the number of elements of a tile's buffer.
/// One dimension may be innermost, padded to whole vectors.
pub fn tile_layout(extents: &[Size], innermost: Option<usize>, lanes: usize, element: ScalarType) -> (Vec<Size>, Size) {
    let order = (0..extents.len()).sorted_by_key(|&dimension| Some(dimension) == innermost);
    let mut strides = vec![Size::constant(0); extents.len()];
    let mut elements = Size::constant(1);
    for dimension in order.rev() {
        let bytes = elements.as_constant().and_then(|elements| elements.checked_mul(element.bytes() as i64));
        if bytes.is_some_and(|bytes| bytes > 0 && bytes % fitted::ALIASING_BYTES == 0) {
            elements = elements + ALIGNMENT / element.bytes() as i64;
        }
        strides[dimension] = elements.clone();
        let unit = if Some(dimension) == innermost { lanes as i64 } else { 1 };
        elements = elements * extents[dimension].at_least(0).ceil_div(unit) * unit;
    }
    (strides, elements)
}
