//! Attributes, dictionaries and locations.

use super::Printer;
use crate::ir::{Attr, AttrKind, Float, FloatKind, Location, NamedAttr, OpId, Signedness, Type, TypeKind};

impl Printer<'_> {
    /// Writes an attribute.
    pub fn attribute(&mut self, attr: Attr) -> &mut Self {
        self.attr_texts[attr] =
            self.once(self.attr_texts[attr], ["#", "", ""], |printer| _ = printer.attribute_anew(attr));
        self
    }

    /// Writes an attribute, without its type if it is a number of the default type.
    pub fn terse_attribute(&mut self, attr: Attr) -> &mut Self {
        let module = self.module;
        match module[attr] {
            AttrKind::Integer(ty, _) if module[ty] == TypeKind::Integer(Signedness::Signless, 64) => self.element(attr),
            AttrKind::Float(ty, Float::Number(_)) if module[ty] == TypeKind::Float(FloatKind::F64) => {
                self.element(attr)
            }
            _ => self.attribute(attr),
        }
    }

    fn attribute_anew(&mut self, attr: Attr) -> &mut Self {
        let module = self.module;
        match &module[attr] {
            AttrKind::Unit => self.text("unit"),
            AttrKind::Integer(ty, _) if module[*ty] == TypeKind::Integer(Signedness::Signless, 1) => {
                return self.element(attr);
            }
            AttrKind::Integer(..) | AttrKind::WideInteger(..) | AttrKind::Float(..) | AttrKind::String(..) => {
                self.element(attr)
            }
            AttrKind::Type(ty) => self.ty(*ty),
            AttrKind::Array(items) => self.text("[").separated(items.iter().copied(), Self::terse_attribute).text("]"),
            AttrKind::Dictionary(entries) => self.dictionary(entries),
            AttrKind::DenseArray(ty, items) => {
                let colon = if items.is_empty() { "" } else { ": " };
                self.text("array<").ty(*ty).text(colon).separated(items.iter().copied(), Self::element).text(">")
            }
            AttrKind::Dense(_, items) if items.len() == 1 => self.text("dense<").element(items[0]).text(">"),
            AttrKind::Dense(..) | AttrKind::DenseBytes(..) => self.text("dense<").literal(attr).text(">"),
            AttrKind::DenseResource(_, key) => self.text("dense_resource<").key(&module[*key]).text(">"),
            AttrKind::Sparse { indices, values, .. } => self.sparse(*indices, *values),
            AttrKind::Symbol(path) => (0..).zip(path).fold(&mut *self, |printer, (position, &name)| {
                printer.text(if position == 0 { "" } else { "::" }).symbol(&module[name])
            }),
            AttrKind::AffineMap(map) => self.text("affine_map<").display(map).text(">"),
            AttrKind::AffineSet(set) => self.text("affine_set<").display(set).text(">"),
            AttrKind::Strided(strides, offset) => {
                self.text("strided<[").separated(strides.iter().copied(), Self::number_or_unknown).text("]");
                if *offset != Some(0) {
                    self.text(", offset: ").number_or_unknown(*offset);
                }
                self.text(">")
            }
            AttrKind::Distinct(id, inner) => self.text("distinct[").display(id).text("]<").attribute(*inner).text(">"),
            AttrKind::Location(location) => self.text("loc(").location_kind(location).text(")"),
            AttrKind::Dialect(text, _) => self.text("#").text(text),
        };
        self.colon_type(module.attr_type(attr))
    }

    /// Writes ` : type`, if there is a type.
    pub fn colon_type(&mut self, ty: impl Into<Option<Type>>) -> &mut Self {
        ty.into().into_iter().fold(self, |printer, ty| printer.text(" : ").ty(ty))
    }

    /// Writes `{key = value, flag}`.
    pub fn dictionary<'e>(&mut self, entries: impl IntoIterator<Item = &'e NamedAttr>) -> &mut Self {
        let module = self.module;
        self.text("{").separated(entries, |printer, &(key, value)| {
            printer.key(&module[key]);
            if matches!(module[value], AttrKind::Unit) { printer } else { printer.text(" = ").attribute(value) }
        });
        self.text("}")
    }

    /// Writes ` {...}` with an operation's properties and attributes other than `elided`, if any are left.
    pub fn attr_dict(&mut self, op: OpId, elided: &[&str]) -> &mut Self {
        self.remaining_attrs(" ", op, elided)
    }

    /// Like [`Printer::attr_dict`], with the word `attributes` first.
    pub fn attr_dict_with_keyword(&mut self, op: OpId, elided: &[&str]) -> &mut Self {
        self.remaining_attrs(" attributes ", op, elided)
    }

    fn remaining_attrs(&mut self, prefix: &str, op: OpId, elided: &[&str]) -> &mut Self {
        let module = self.module;
        // As in MLIR, a property that the operation does not declare is dropped.
        let declared = module.def(op).map_or(&[][..], |def| def.properties);
        let properties = module.properties(op).iter().filter(|entry| declared.contains(&&module[entry.0]));
        let mut entries =
            properties.chain(module.attributes(op)).filter(|entry| !elided.contains(&&module[entry.0])).peekable();
        if entries.peek().is_some() { self.text(prefix).dictionary(entries) } else { self }
    }

    /// Writes ` loc(...)`, if there is a location.
    pub(super) fn trailing_location(&mut self, location: Option<Attr>) -> &mut Self {
        location.into_iter().fold(self, |printer, location| printer.text(" loc(").inner_location(location).text(")"))
    }

    /// Writes a location without the `loc(...)` around it.
    fn inner_location(&mut self, attr: Attr) -> &mut Self {
        let module = self.module;
        let AttrKind::Location(location) = &module[attr] else { return self.attribute(attr) };
        let write = |printer: &mut Self| _ = printer.location_kind(location);
        self.location_texts[attr] = self.once(self.location_texts[attr], ["#", "loc(", ")"], write);
        self
    }

    fn location_kind(&mut self, location: &Location) -> &mut Self {
        match *location {
            Location::Unknown => self.text("unknown"),
            Location::File { file, line, column, end } => {
                self.element(file).display(format_args!(":{line}:{column}"));
                end.into_iter()
                    .fold(self, |printer, (line, column)| printer.display(format_args!(" to {line}:{column}")))
            }
            Location::Named(label, None) => self.element(label),
            Location::Named(label, Some(inner)) => self.element(label).text("(").inner_location(inner).text(")"),
            Location::CallSite(callee, caller) => {
                self.text("callsite(").inner_location(callee).text(" at ").inner_location(caller).text(")")
            }
            Location::Fused(metadata, ref parts) => {
                self.text("fused");
                if let Some(metadata) = metadata {
                    self.text("<").attribute(metadata).text(">");
                }
                self.text("[").separated(parts.iter().copied(), Self::inner_location).text("]")
            }
        }
    }
}
