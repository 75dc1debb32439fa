//! Prints tensors.

use std::fmt::{self, Display, LowerExp};
use std::ops::{Neg, Range};

use crate::{Complex, Element, ScalarType, View, bf16, f16, with_element};

/// Floats of these magnitudes are printed without an exponent, as by Rust's `{:?}` and Python's `repr`.
const PLAIN: Range<f64> = 1e-4..1e16;

/// Prints the elements as ndarray does: the middle of a large tensor is left out, unless the format is `{:#}`.
/// Huge and tiny floats get an exponent, unless the format has a precision.
impl Display for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element() {
            ScalarType::F16 => floats::<f16>(self, f),
            ScalarType::Bf16 => floats::<bf16>(self, f),
            ScalarType::F32 => floats::<f32>(self, f),
            ScalarType::F64 => floats::<f64>(self, f),
            ScalarType::C64 => floats::<Complex<f32>>(self, f),
            ScalarType::C128 => floats::<Complex<f64>>(self, f),
            other => with_element!(other, T => self.as_array::<T>().map_or(Ok(()), |array| Display::fmt(&array, f))),
        }
    }
}

fn floats<T: Element>(view: &View<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result
where
    Brief<T>: Display,
{
    let Some(array) = view.as_array::<T>() else { return Ok(()) };
    // SAFETY: a `Brief<T>` is a `T` in memory, and the elements stay borrowed by `array`.
    unsafe { array.raw_view().cast::<Brief<T>>().deref_into_view() }.fmt(f)
}

/// A float that is printed with an exponent if it is outside [`PLAIN`].
#[repr(transparent)]
struct Brief<T>(T);

/// A real floating-point type.
trait Real: Element + LowerExp + Into<f64> + Neg<Output = Self> {}

impl Real for f16 {}
impl Real for bf16 {}
impl Real for f32 {}
impl Real for f64 {}

/// As TC writes it: `1.5-2j`.
impl<T: Real> Display for Brief<Complex<T>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Complex { re, im } = self.0;
        let is_negative = im.into().is_sign_negative() && !im.into().is_nan();
        Brief(re).fmt(f)?;
        f.write_str(if is_negative { "-" } else { "+" })?;
        Brief(if is_negative { -im } else { im }).fmt(f)?;
        f.write_str("j")
    }
}

impl<T: Real> Display for Brief<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let magnitude = self.0.into().abs();
        let is_plain = magnitude == 0.0 || PLAIN.contains(&magnitude) || f.precision().is_some();
        if is_plain { Display::fmt(&self.0, f) } else { LowerExp::fmt(&self.0, f) }
    }
}
