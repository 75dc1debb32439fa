//! Makes arguments that come from no file: scalars from text, and random tensors.

use std::str::FromStr;

use tcomp_runtime::{Element, with_element};

use super::failure::{Failure, Outcome};
use crate::{Complex, Error, Operand, ScalarType, Tensor, bf16, f16};

/// A row-major tensor for an operand, with each element from `next`.
fn generate<T: Element>(operand: &Operand, shape: &[usize], mut next: impl FnMut() -> T) -> Outcome<Tensor> {
    let mut tensor = Tensor::zeros(T::TYPE, shape).map_err(|cause| Error::no_memory(operand.name(), shape, cause))?;
    if let Some(elements) = tensor.as_array_mut().and_then(|array| array.into_slice()) {
        elements.fill_with(&mut next);
    }
    Ok(tensor)
}

/// A tensor of rank 0.
pub fn scalar<T: Element>(param: &Operand, value: T) -> Outcome<Tensor> {
    generate(param, &[], || value)
}

/// The argument of a scalar or `size` parameter, from its text.
pub fn parse(param: &Operand, text: &str) -> Outcome<Tensor> {
    let (name, element) = (param.name(), param.element());
    if param.rank() > 0 {
        let files = "an .npy, .npz or .safetensors file";
        return Err(Failure::data(format_args!("`{name}` is a tensor, so it needs {files}, and not `{text}`")));
    }
    let wrong = || Failure::data(format_args!("`{name}` is of type {element}, and `{text}` is not"));
    let number = if element.is_complex() { as_sum(text) } else { text.to_owned() };
    with_element!(element, T => scalar(param, T::from_str(&number).map_err(|_| wrong())?))
}

/// Writes the complex number `a-bj` as `a+-bj`.
/// num-complex reads the first as `0 - b`, which loses the sign of `-0j`. That sign chooses a side of a branch cut.
fn as_sum(text: &str) -> String {
    let ends_a_number = |left: &str| !left.is_empty() && !left.ends_with(['e', 'E', '+']);
    text.match_indices('-')
        .map(|(at, _)| (text[..at].trim_end(), text[at + 1..].trim_start()))
        .find(|(left, _)| ends_a_number(left))
        .map_or_else(|| text.to_owned(), |(left, right)| format!("{left}+-{right}"))
}

/// Floats in [0, 1), or integers below `limit`, so that they serve as subscripts.
pub fn random(param: &Operand, shape: &[usize], limit: usize, seed: u64) -> Outcome<Tensor> {
    let mut rng = fastrand::Rng::with_seed(seed);
    match param.element() {
        ScalarType::Bool => generate(param, shape, || rng.bool()),
        // Only as many bits as the type holds, so that none rounds up to 1.
        ScalarType::F16 => generate(param, shape, || f16::from_f32(f32::from(rng.u16(..2048)) / 2048.0)),
        ScalarType::Bf16 => generate(param, shape, || bf16::from_f32(f32::from(rng.u8(..)) / 256.0)),
        ScalarType::F32 => generate(param, shape, || rng.f32()),
        ScalarType::F64 => generate(param, shape, || rng.f64()),
        ScalarType::C64 => generate(param, shape, || Complex::new(rng.f32(), rng.f32())),
        ScalarType::C128 => generate(param, shape, || Complex::new(rng.f64(), rng.f64())),
        ScalarType::I8 => generate(param, shape, || below(&mut rng, limit.min(1 << 7)) as i8),
        ScalarType::U8 => generate(param, shape, || below(&mut rng, limit.min(1 << 8)) as u8),
        ScalarType::I16 => generate(param, shape, || below(&mut rng, limit.min(1 << 15)) as i16),
        ScalarType::U16 => generate(param, shape, || below(&mut rng, limit.min(1 << 16)) as u16),
        ScalarType::I32 => generate(param, shape, || below(&mut rng, limit) as i32),
        ScalarType::U32 => generate(param, shape, || below(&mut rng, limit) as u32),
        ScalarType::I64 => generate(param, shape, || below(&mut rng, limit) as i64),
        ScalarType::U64 => generate(param, shape, || below(&mut rng, limit)),
    }
}

fn below(rng: &mut fastrand::Rng, limit: usize) -> u64 {
    rng.u64(..limit.max(1) as u64)
}
