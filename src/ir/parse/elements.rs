//! Attributes with many elements: `array`, `dense`, `dense_resource` and `sparse`.

use std::borrow::Cow;

use itertools::Itertools;

use super::Parser;
use super::number::Number;
use crate::ir::{Attr, AttrKind, Result, Type, TypeKind, type_to_string};

enum Element<'a> {
    Number(Number<'a>),
    Bool(bool),
    String(Cow<'a, [u8]>),
    Complex(Box<[Element<'a>; 2]>),
}

/// Elements whose type is not known yet.
#[derive(Default)]
struct Literal<'a> {
    elements: Vec<Element<'a>>,
    /// The lengths of its lists, outermost first. A lone element has none.
    shape: Vec<u64>,
    offset: usize,
}

impl<'a> Parser<'a> {
    /// `i32: 1, 2`
    pub(super) fn dense_array(&mut self) -> Result<AttrKind> {
        let (start, ty) = (self.offset, self.ty()?);
        let is_scalar = matches!(self.module[ty], TypeKind::Integer(..) | TypeKind::Float(_));
        if !is_scalar || !self.bit_width(ty).is_some_and(|width| width == 1 || width % 8 == 0) {
            return Err(self.error_at(start, "an array holds `i1`, or integers or floats of whole bytes"));
        }
        let element = |parser: &mut Self| {
            let (start, element) = (parser.offset, parser.scalar_element()?);
            parser.element_attr(element, ty, start)
        };
        Ok(AttrKind::DenseArray(ty, self.after(":", |parser| parser.separated(element))?.unwrap_or_default()))
    }

    /// `<[1, 2]> : tensor<2xi32>`
    pub(super) fn dense(&mut self) -> Result<AttrKind> {
        let literal = self.enclosed("<", ">", Self::literal)?;
        let (ty, shape) = self.static_type()?;
        let mut kind = self.typed_literal(literal, ty, &shape)?;
        if let AttrKind::Dense(_, elements) = &mut kind
            && elements.iter().all_equal()
        {
            elements.truncate(usize::from(!shape.contains(&0)));
        }
        Ok(kind)
    }

    /// `<key> : tensor<2xi32>`
    pub(super) fn dense_resource(&mut self) -> Result<AttrKind> {
        let key = self.enclosed("<", ">", Self::key)?;
        let (start, ty) = (self.offset, self.colon_type()?);
        if self.module.element_type(ty) == ty {
            return Err(self.error_at(start, "a resource needs a tensor, memref or vector type"));
        }
        Ok(AttrKind::DenseResource(ty, key))
    }

    /// `<[[0, 1]], [5]> : tensor<2x2xi32>`
    pub(super) fn sparse(&mut self) -> Result<AttrKind> {
        let start = self.offset;
        self.expect("<")?;
        let indices = self.literal()?;
        let values = if indices.elements.is_empty() && self.at(">") {
            Literal::default()
        } else {
            self.expect(",").and_then(|()| self.literal())?
        };
        self.expect(">")?;
        let (ty, shape) = self.static_type()?;

        let count = indices.shape.first().copied().unwrap_or(indices.elements.len() as u64);
        let is_flat = shape.len() == 1 && indices.shape.len() == 1;
        let index_shape = if is_flat { vec![count] } else { vec![count, shape.len() as u64] };
        let index_type = self.module.integer_type(64);
        let indices = self.sparse_part(indices, index_type, &index_shape)?;
        let is_inside = |(&index, &size): (&Attr, &u64)| {
            self.module.as_integer(index).is_some_and(|index| (0..size.into()).contains(&index))
        };
        let are_inside = |indices: &[Attr]| indices.iter().zip(shape.iter().cycle()).all(is_inside);
        if !matches!(&self.module[indices], AttrKind::Dense(_, indices) if are_inside(indices)) {
            return Err(self.error_at(start, "a sparse index lies outside the shape"));
        }
        let values = self.sparse_part(values, self.module.element_type(ty), &[count])?;
        Ok(AttrKind::Sparse { ty, indices, values })
    }

    fn sparse_part(&mut self, literal: Literal<'a>, element: Type, shape: &[u64]) -> Result<Attr> {
        let ty = self.module.tensor_type(shape.iter().copied().map(Some).collect(), element);
        let kind = self.typed_literal(literal, ty, shape)?;
        Ok(self.module.intern_attr(kind))
    }

    fn static_type(&mut self) -> Result<(Type, Vec<u64>)> {
        let (start, ty) = (self.offset, self.colon_type()?);
        let shape = self.module.shape(ty).and_then(|shape| shape.into_iter().collect());
        Ok((ty, shape.ok_or_else(|| self.error_at(start, "elements need a type whose shape is known"))?))
    }

    fn literal(&mut self) -> Result<Literal<'a>> {
        let (offset, mut elements) = (self.offset, Vec::new());
        let shape = if self.at(">") { Vec::new() } else { self.literal_level(&mut elements)? };
        Ok(Literal { elements, shape, offset })
    }

    /// Takes an element or a list, and gives its shape.
    fn literal_level(&mut self, elements: &mut Vec<Element<'a>>) -> Result<Vec<u64>> {
        if !self.at("[") {
            elements.push(self.scalar_or_complex()?);
            return Ok(Vec::new());
        }
        let mut inner = None;
        let item = |parser: &mut Self| {
            let (start, shape) = (parser.offset, parser.literal_level(elements)?);
            let is_regular = *inner.get_or_insert_with(|| shape.clone()) == shape;
            if is_regular {
                Ok(())
            } else {
                Err(parser.error_at(start, "this differs in shape from the item before it"))
            }
        };
        let length = self.nested(|parser| parser.list("[", "]", item))?.len() as u64;
        Ok([length].into_iter().chain(inner.unwrap_or_default()).collect())
    }

    fn scalar_or_complex(&mut self) -> Result<Element<'a>> {
        if !self.eat("(") {
            return self.scalar_element();
        }
        let real = self.scalar_element()?;
        let imaginary = self.enclosed(",", ")", Self::scalar_element)?;
        Ok(Element::Complex(Box::new([real, imaginary])))
    }

    fn scalar_element(&mut self) -> Result<Element<'a>> {
        match self.byte(0) {
            b'"' => self.bytes().map(Element::String),
            b't' | b'f' => Ok(Element::Bool(self.one_of(&["false", "true"])? == 1)),
            _ => self.number().map(Element::Number),
        }
    }

    fn typed_literal(&mut self, literal: Literal<'a>, ty: Type, shape: &[u64]) -> Result<AttrKind> {
        let element = self.module.element_type(ty);
        if let ([Element::String(text)], [], Some(width)) =
            (&literal.elements[..], &literal.shape[..], self.bit_width(element))
        {
            let digits = blob(text, width, shape).map_err(|problem| self.error_at(literal.offset, problem))?;
            return Ok(AttrKind::DenseBytes(ty, digits));
        }
        let fits = if literal.shape.is_empty() {
            literal.elements.len() == 1 || shape.contains(&0)
        } else {
            literal.shape == shape
        };
        if !fits {
            let (found, ty) = (literal.shape.iter().join(", "), type_to_string(self.module, ty));
            return Err(self.error_at(literal.offset, format!("elements of shape [{found}] do not fit `{ty}`")));
        }
        let elements = literal.elements.into_iter().map(|item| self.element_attr(item, element, literal.offset));
        Ok(AttrKind::Dense(ty, elements.try_collect()?))
    }

    fn element_attr(&mut self, element: Element<'a>, ty: Type, start: usize) -> Result<Attr> {
        match (element, &self.module[ty]) {
            (Element::Number(number), _) => self.number_attr(number, ty),
            (Element::Bool(value), TypeKind::Integer(_, 1)) => Ok(self.module.integer_attr(ty, value.into())),
            (Element::String(bytes), _) if self.bit_width(ty).is_none() => {
                Ok(self.module.intern_attr(AttrKind::String(bytes.into_owned(), None)))
            }
            (Element::Complex(parts), &TypeKind::Complex(part)) => {
                let parts = (*parts).into_iter().map(|item| self.element_attr(item, part, start)).try_collect()?;
                Ok(self.module.array_attr(parts))
            }
            _ => Err(self.error_at(start, format!("expected elements of type `{}`", type_to_string(self.module, ty)))),
        }
    }

    /// The bits in a number of this type, if it is a type of numbers.
    fn bit_width(&self, ty: Type) -> Option<u64> {
        match self.module[ty] {
            TypeKind::Integer(_, width) => Some(width.into()),
            TypeKind::Index => Some(64),
            TypeKind::Float(kind) => Some(kind.width().into()),
            TypeKind::Complex(part) => Some(2 * self.bit_width(part)?.next_multiple_of(8)),
            _ => None,
        }
    }
}

/// The digits of `"0x..."`, which must hold one element or all of them. Single bits are packed.
fn blob(text: &[u8], width: u64, shape: &[u64]) -> Result<String, &'static str> {
    let digits =
        text.strip_prefix(b"0x").filter(|digits| digits.len() % 2 == 0 && digits.iter().all(u8::is_ascii_hexdigit));
    let digits: String = digits
        .ok_or("expected `0x` and pairs of hexadecimal digits")?
        .iter()
        .map(|digit| char::from(digit.to_ascii_uppercase()))
        .collect();
    let count = shape.iter().fold(1, |count: u64, &size| count.saturating_mul(size));
    let bytes = digits.len() as u64 / 2;
    let fits = match width {
        1 => bytes == count.div_ceil(8) || digits == "00" || digits == "FF",
        _ => bytes == width.div_ceil(8) || bytes == count.saturating_mul(width.div_ceil(8)),
    };
    if fits { Ok(digits) } else { Err("these bytes are neither one element nor all of them") }
}
