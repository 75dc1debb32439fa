//! Scalar and tensor types as MLIR's. Signed integers are signless there, as `arith` wants them.

use super::sizes;
use crate::base::size::MAX_EXTENT;
use crate::base::{ScalarType, Size, Symbol};
use crate::ir::{FloatKind, Module, Signedness, Type, TypeKind};
use crate::tc::Tensor;

/// That of a real type.
fn kind(ty: ScalarType) -> TypeKind {
    let width = 8 * ty.bytes() as u32;
    match ty {
        ScalarType::Bool => TypeKind::Integer(Signedness::Signless, 1),
        ScalarType::F16 => TypeKind::Float(FloatKind::F16),
        ScalarType::Bf16 => TypeKind::Float(FloatKind::BF16),
        ScalarType::F32 => TypeKind::Float(FloatKind::F32),
        ScalarType::F64 => TypeKind::Float(FloatKind::F64),
        _ if ty.is_signed() => TypeKind::Integer(Signedness::Signless, width),
        _ => TypeKind::Integer(Signedness::Unsigned, width),
    }
}

pub fn write_scalar(module: &mut Module, ty: ScalarType) -> Type {
    let part = module.intern_type(kind(ty.part()));
    if ty.is_complex() { module.intern_type(TypeKind::Complex(part)) } else { part }
}

pub fn read_scalar(module: &Module, ty: Type) -> Result<ScalarType, String> {
    let (is_complex, part) = if let TypeKind::Complex(part) = module[ty] { (true, part) } else { (false, ty) };
    let found =
        ScalarType::ALL.into_iter().find(|one| one.is_complex() == is_complex && kind(one.part()) == module[part]);
    found.ok_or_else(|| {
        "expected a scalar type: i1, i8 to i64, ui8 to ui64, f16, bf16, f32, f64, or complex of the last two".to_owned()
    })
}

/// `tensor<?x3xf32, #tc.sizes<N>>`: the encoding gives the extent of each `?`.
pub fn write_tensor(module: &mut Module, tensor: &Tensor, name: &impl Fn(Symbol) -> String) -> Type {
    let fixed = |extent: &Size| extent.as_constant().filter(|n| (0..=MAX_EXTENT).contains(n)).map(|n| n as u64);
    let open = sizes::show(tensor.shape.iter().filter(|extent| fixed(extent).is_none()).map(Some), name);
    let encoding = (!open.is_empty()).then(|| sizes::list_attr(module, &open));
    let element = write_scalar(module, tensor.element);
    module.intern_type(TypeKind::Tensor { shape: Some(tensor.shape.iter().map(fixed).collect()), element, encoding })
}

pub fn read_tensor(
    module: &Module,
    ty: Type,
    name: &str,
    symbol: &dyn Fn(&str) -> Option<Symbol>,
) -> Result<Tensor, String> {
    let TypeKind::Tensor { shape: Some(shape), element, encoding } = &module[ty] else {
        return Err(format!("`{name}` must be a ranked tensor"));
    };
    let mismatch = || format!("the type of `{name}` must give the extent of each `?` in a `#tc.sizes<...>`");
    let text = encoding.map_or(Some(""), |attr| sizes::list_text(module, attr)).ok_or_else(mismatch)?;
    let mut open = sizes::parse(text, symbol)?.into_iter();
    let extent = |fixed: &Option<u64>| match fixed {
        Some(extent) => i64::try_from(*extent).ok().map(Size::constant),
        None => open.next().flatten(),
    };
    let shape = shape.iter().map(extent).collect::<Option<_>>().filter(|_| open.len() == 0).ok_or_else(mismatch)?;
    Ok(Tensor::new(name.to_owned(), read_scalar(module, *element)?, shape))
}
