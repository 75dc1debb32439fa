//! Types.

use super::Printer;
use crate::ir::{Attr, Signedness, Type, TypeKind};

impl Printer<'_> {
    /// Writes a type.
    pub fn ty(&mut self, ty: Type) -> &mut Self {
        let kind = &self.module[ty];
        self.type_texts[ty] = self.once(self.type_texts[ty], ["!", "", ""], |printer| _ = printer.type_kind(kind));
        self
    }

    /// Writes types with commas between them.
    pub fn types(&mut self, types: impl IntoIterator<Item = Type>) -> &mut Self {
        self.separated(types, Self::ty)
    }

    /// Writes one type, or any number in parentheses.
    pub fn result_types(&mut self, types: impl ExactSizeIterator<Item = Type>) -> &mut Self {
        let (count, mut types) = (types.len(), types.peekable());
        let is_bare =
            count == 1 && !types.peek().is_some_and(|&ty| matches!(self.module[ty], TypeKind::Function { .. }));
        if is_bare { self.types(types) } else { self.text("(").types(types).text(")") }
    }

    fn type_kind(&mut self, kind: &TypeKind) -> &mut Self {
        match kind {
            TypeKind::Integer(Signedness::Signless, width) => self.text("i").display(width),
            TypeKind::Integer(Signedness::Signed, width) => self.text("si").display(width),
            TypeKind::Integer(Signedness::Unsigned, width) => self.text("ui").display(width),
            TypeKind::Index => self.text("index"),
            TypeKind::Float(kind) => self.text(kind.name()),
            TypeKind::None => self.text("none"),
            TypeKind::Complex(part) => self.text("complex<").ty(*part).text(">"),
            TypeKind::Tuple(types) => self.text("tuple<").types(types.iter().copied()).text(">"),
            TypeKind::Function { inputs, results } => {
                self.text("(").types(inputs.iter().copied()).text(") -> ").result_types(results.iter().copied())
            }
            TypeKind::Tensor { shape, element, encoding } => self.text("tensor").shaped(shape, *element, &[*encoding]),
            TypeKind::MemRef { shape, element, layout, space } => {
                self.text("memref").shaped(shape, *element, &[*layout, *space])
            }
            TypeKind::Vector { shape, element } => {
                self.text("vector<");
                for &(size, is_scalable) in shape {
                    if is_scalable {
                        self.text("[").display(size).text("]x")
                    } else {
                        self.display(size).text("x")
                    };
                }
                self.ty(*element).text(">")
            }
            TypeKind::Dialect(text) => self.text("!").text(text),
        }
    }

    fn shaped(&mut self, shape: &Option<Vec<Option<u64>>>, element: Type, extras: &[Option<Attr>]) -> &mut Self {
        self.text(if shape.is_some() { "<" } else { "<*x" });
        for &size in shape.iter().flatten() {
            self.number_or_unknown(size).text("x");
        }
        self.ty(element);
        for &extra in extras.iter().flatten() {
            self.text(", ").terse_attribute(extra);
        }
        self.text(">")
    }

    pub(super) fn number_or_unknown(&mut self, number: Option<impl std::fmt::Display>) -> &mut Self {
        match number {
            Some(number) => self.display(number),
            None => self.text("?"),
        }
    }
}
