//! The inverse trigonometric functions.

use super::bundle::Bundle;
use super::coefficients::{ASIN, ATAN, HALF_PI};

/// `quarters * pi / 2 + angle`
fn turned(angle: Bundle, quarters: f64) -> Bundle {
    let parts = HALF_PI.beside(angle);
    (angle + quarters * parts[1]) + quarters * parts[0]
}

/// Where `|x| > 1 / 2`; and `acos(|x|) / 2` there, or `asin(|x|)` elsewhere.
fn small_arc(x: Bundle) -> (Bundle, Bundle) {
    let steep = x.abs().gt(0.5);
    let square = x.squared().except(steep, x.abs().mul_add(-0.5, 0.5));
    let sine = x.abs().except(steep, square.sqrt());
    (steep, (ASIN.at(square) * square).mul_add(sine, sine))
}

/// The inverse of `sin`.
pub fn asin(x: Bundle) -> Bundle {
    let (steep, arc) = small_arc(x);
    arc.except(steep, turned(arc * -2.0, 1.0)) | x.sign()
}

/// The inverse of `cos`.
pub fn acos(x: Bundle) -> Bundle {
    let (steep, arc) = small_arc(x);
    let from_end = (arc + arc).except(x.lt(0.0), turned(arc * -2.0, 2.0));
    turned(-arc ^ x.sign(), 1.0).except(steep, from_end)
}

/// The angle of a slope from 0 to 1, measured from the vertical where that is `steep`.
fn first_quadrant<'a>(slope: Bundle<'a>, steep: Bundle<'a>) -> Bundle<'a> {
    let arc = ATAN.odd_at(slope);
    arc.except(steep, turned(-arc, 1.0))
}

/// The inverse of `tan`.
pub fn atan(x: Bundle) -> Bundle {
    let size = x.abs();
    first_quadrant(size.at_most(1.0 / size), size.gt(1.0)) | x.sign()
}

/// The angle of the point `(x, y)`.
pub fn atan2<'a>(y: Bundle<'a>, x: Bundle<'a>) -> Bundle<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let (less, more) = (rise.at_most(run), run.at_least(rise));
    // Two infinities make a diagonal, and two zeros are level.
    let slope = (less / more).except(less.equals(more), x.constant(1.0).except(more.equals(0.0), 0.0));
    let angle = first_quadrant(slope, rise.gt(run));
    angle.except(x.bits().lt(0), turned(-angle, 2.0)) | y.sign()
}
