//! Numbers, and the nested lists of `dense` and `sparse`.

use super::Printer;
use crate::ir::{Attr, AttrKind, Float, FloatKind, Signedness, TypeKind};

impl Printer<'_> {
    /// Writes a number, a string or a complex pair, without its type.
    pub fn element(&mut self, attr: Attr) -> &mut Self {
        let module = self.module;
        match (&module[attr], module.attr_type(attr).map(|ty| &module[ty])) {
            (AttrKind::Integer(_, value), Some(TypeKind::Integer(Signedness::Signless, 1))) => {
                self.display(*value != 0)
            }
            (AttrKind::Integer(_, value), _) => self.display(value),
            (AttrKind::WideInteger(_, digits), _) => self.text(digits),
            (AttrKind::Float(_, value), Some(TypeKind::Float(kind))) => self.float(*value, *kind),
            (AttrKind::Float(_, value), _) => self.float(*value, FloatKind::F64),
            (AttrKind::String(bytes, _), _) => self.string(bytes),
            (AttrKind::Array(parts), _) => self.text("(").separated(parts.iter().copied(), Self::element).text(")"),
            _ => self.attribute(attr),
        }
    }

    fn float(&mut self, value: Float, kind: FloatKind) -> &mut Self {
        let number = match value {
            Float::Pattern(bits) => return self.display(format_args!("0x{bits:X}")),
            Float::Number(bits) => f64::from_bits(bits),
        };
        // Seven digits are MLIR's habit; nine tell any `f32` apart, and seventeen any `f64`.
        let mut texts = [6, 8, 15, 16].into_iter().map(|decimals| format!("{number:.decimals$e}"));
        let text = texts.find(|text| text.parse().is_ok_and(|read| Float::from_f64(kind, read) == value));
        match text.as_deref().and_then(|text| text.split_once('e')) {
            Some((digits, exponent)) => {
                let exponent: i32 = exponent.parse().expect("an exponent is an integer");
                self.display(format_args!("{digits}e{exponent:+03}"))
            }
            // An infinity of a rare format, written the way that it was read: as a number too large.
            None => self.text(if number < 0.0 { "-1.0e999" } else { "1.0e999" }),
        }
    }

    /// Writes what stands between the brackets of `dense<...>`.
    pub(super) fn literal(&mut self, attr: Attr) -> &mut Self {
        let module = self.module;
        let (ty, elements) = match &module[attr] {
            AttrKind::Dense(ty, elements) => (*ty, elements),
            AttrKind::DenseBytes(_, digits) => return self.text("\"0x").text(digits).text("\""),
            _ => return self.attribute(attr),
        };
        // How many elements the lists of each level hold, innermost first.
        let sizes = module.shape(ty).unwrap_or_default().into_iter().rev().map(|size| size.unwrap_or(1));
        let mut spans: Vec<u64> = Vec::new();
        for size in sizes {
            spans.push(spans.last().unwrap_or(&1).saturating_mul(size));
        }
        if spans.last() != Some(&(elements.len() as u64)) {
            return self.separated(elements.iter().copied(), Self::element);
        }
        let boundaries = |position: u64| spans.iter().take_while(move |&&span| position.is_multiple_of(span));
        self.separated((0..).zip(elements), |printer, (position, &element)| {
            printer.out.extend(boundaries(position).map(|_| '['));
            printer.element(element).out.extend(boundaries(position + 1).map(|_| ']'));
            printer
        })
    }

    pub(super) fn sparse(&mut self, indices: Attr, values: Attr) -> &mut Self {
        let module = self.module;
        let rows = module.attr_type(indices).and_then(|ty| *module.shape(ty)?.first()?).unwrap_or(0);
        if rows == 0 {
            return self.text("sparse<>");
        }
        self.text("sparse<");
        match &module[indices] {
            AttrKind::Dense(_, none) if none.is_empty() => {
                self.text("[").separated(0..rows, |printer, _| printer.text("[]")).text("]")
            }
            _ => self.literal(indices),
        };
        self.text(", ").literal(values).text(">")
    }
}
