//! Types.

use super::Parser;
use super::opaque::Extended;
use crate::ir::{AffineExpr, Attr, AttrKind, FloatKind, Result, Signedness, Type, TypeKind, type_to_string};

const MAX_INTEGER_WIDTH: u32 = (1 << 24) - 1;

/// Only an alias for a signature can make more values than a file has bytes. It may make this many more.
const SPARE_VALUES: usize = 1 << 20;

impl Parser<'_> {
    /// Takes a type.
    pub fn ty(&mut self) -> Result<Type> {
        self.type_or("a type")
    }

    /// Takes a type, or says that `wanted` was expected.
    pub(super) fn type_or(&mut self, wanted: &str) -> Result<Type> {
        let word = self.peek_word();
        let kind = match word {
            "" if self.at("(") => {
                let (inputs, results) = self.nested(Self::signature)?;
                TypeKind::Function { inputs, results }
            }
            "" if self.at("!") => match self.extended()? {
                Extended::Alias(attr) => return Ok(self.module.as_type(attr).expect("a `!` alias holds a type")),
                Extended::Dialect(text) => TypeKind::Dialect(text),
            },
            "tensor" => self.parameterised(word, Self::tensor)?,
            "memref" => self.parameterised(word, Self::memref)?,
            "vector" => self.parameterised(word, Self::vector)?,
            "tuple" => self.parameterised(word, Self::tuple)?,
            "complex" => self.parameterised(word, Self::complex)?,
            _ => {
                let kind = scalar(word).ok_or_else(|| self.expected(wanted))?;
                self.advance(word.len());
                kind
            }
        };
        Ok(self.module.intern_type(kind))
    }

    /// Takes `: type`.
    pub fn colon_type(&mut self) -> Result<Type> {
        self.expect(":")?;
        self.ty()
    }

    /// Takes a function type, as its inputs and results.
    pub fn signature(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        if self.at("!") {
            let (start, ty) = (self.offset, self.ty()?);
            let most_values = self.text.len() + SPARE_VALUES;
            return match &self.module[ty] {
                TypeKind::Function { results, .. } if self.module.values.len() + results.len() > most_values => {
                    Err(self.error_at(start, "this alias makes too many results for a file of this size"))
                }
                TypeKind::Function { inputs, results } => Ok((inputs.clone(), results.clone())),
                _ => Err(self.error_at(start, "expected a function type")),
            };
        }
        let inputs = self.list("(", ")", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    /// Takes one type, or any number in parentheses.
    pub fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.at("(") { self.list("(", ")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn parameterised(&mut self, word: &str, inside: fn(&mut Self) -> Result<TypeKind>) -> Result<TypeKind> {
        self.advance(word.len());
        self.nested(|parser| parser.enclosed("<", ">", inside))
    }

    fn tuple(&mut self) -> Result<TypeKind> {
        Ok(TypeKind::Tuple(if self.at(">") { Vec::new() } else { self.separated(Self::ty)? }))
    }

    fn complex(&mut self) -> Result<TypeKind> {
        self.element("complex number", |kind| matches!(kind, TypeKind::Integer(..) | TypeKind::Float(_)))
            .map(TypeKind::Complex)
    }

    fn tensor(&mut self) -> Result<TypeKind> {
        let shape = self.dimensions()?;
        let element = self.element("tensor", is_tensor_element)?;
        let encoding = if shape.is_some() { self.after(",", Self::attribute)? } else { None };
        Ok(TypeKind::Tensor { shape, element, encoding })
    }

    fn memref(&mut self) -> Result<TypeKind> {
        let shape = self.dimensions()?;
        let element =
            self.element("memref", |kind| is_tensor_element(kind) || matches!(kind, TypeKind::MemRef { .. }))?;
        let (start, first) = (self.offset, self.after(",", Self::attribute)?);
        let (layout, space) = match first.and_then(|attr| self.layout_rank(attr)) {
            Some(rank) if shape.as_ref().map(Vec::len) != Some(rank) => {
                return Err(self.error_at(start, "the layout and the memref differ in rank"));
            }
            Some(_) => (first, self.after(",", Self::attribute)?),
            None => self.after(",", Self::attribute)?.map_or((None, first), |space| (first, Some(space))),
        };
        // The defaults make the same type whether they are written or not.
        let layout = layout.filter(|&layout| !self.is_identity(layout));
        let space = space.filter(|&space| self.module.as_integer(space) != Some(0));
        Ok(TypeKind::MemRef { shape, element, layout, space })
    }

    fn layout_rank(&self, attr: Attr) -> Option<usize> {
        match &self.module[attr] {
            AttrKind::AffineMap(map) => Some(map.dims as usize),
            AttrKind::Strided(strides, _) => Some(strides.len()),
            _ => None,
        }
    }

    fn is_identity(&self, layout: Attr) -> bool {
        let AttrKind::AffineMap(map) = &self.module[layout] else { return false };
        map.symbols == 0 && map.results.iter().cloned().eq((0..map.dims).map(AffineExpr::Dim))
    }

    fn vector(&mut self) -> Result<TypeKind> {
        let mut shape = Vec::new();
        while self.byte(0).is_ascii_digit() || self.at("[") {
            let (start, is_scalable) = (self.offset, self.at("["));
            let size = if is_scalable { self.enclosed("[", "]", Self::dimension)? } else { self.dimension()? };
            if size == 0 {
                return Err(self.error_at(start, "a vector cannot be empty"));
            }
            shape.push((size, is_scalable));
            self.expect("x")?;
        }
        let is_element = |kind: &_| {
            matches!(kind, TypeKind::Integer(..) | TypeKind::Index | TypeKind::Float(_) | TypeKind::Dialect(_))
        };
        Ok(TypeKind::Vector { shape, element: self.element("vector", is_element)? })
    }

    /// `4x?x`, or `*x` for no rank.
    fn dimensions(&mut self) -> Result<Option<Vec<Option<u64>>>> {
        if self.eat("*") {
            return self.expect("x").map(|()| None);
        }
        let mut shape = Vec::new();
        while self.byte(0).is_ascii_digit() || self.at("?") {
            shape.push(if self.eat("?") { None } else { Some(self.dimension()?) });
            self.expect("x")?;
        }
        Ok(Some(shape))
    }

    fn dimension(&mut self) -> Result<u64> {
        let start = self.offset;
        let size = self.advance(self.run(0, |byte| byte.is_ascii_digit())).parse::<i64>();
        size.map(i64::unsigned_abs).map_err(|_| self.error_at(start, "expected a dimension below 2^63"))
    }

    fn element(&mut self, container: &str, is_allowed: fn(&TypeKind) -> bool) -> Result<Type> {
        let (start, ty) = (self.offset, self.ty()?);
        if is_allowed(&self.module[ty]) {
            return Ok(ty);
        }
        Err(self.error_at(start, format!("a {container} cannot hold `{}`", type_to_string(self.module, ty))))
    }
}

fn is_tensor_element(kind: &TypeKind) -> bool {
    use TypeKind::{Complex, Dialect, Float, Index, Integer, Vector};
    matches!(kind, Integer(..) | Index | Float(_) | Complex(_) | Vector { .. } | Dialect(_))
}

/// The type that is written as this one word.
fn scalar(word: &str) -> Option<TypeKind> {
    let (signedness, width) = match word.split_once('i') {
        _ if word == "index" => return Some(TypeKind::Index),
        _ if word == "none" => return Some(TypeKind::None),
        Some(("", width)) => (Signedness::Signless, width),
        Some(("s", width)) => (Signedness::Signed, width),
        Some(("u", width)) => (Signedness::Unsigned, width),
        _ => return FloatKind::from_name(word).map(TypeKind::Float),
    };
    width.parse().ok().filter(|&width| width <= MAX_INTEGER_WIDTH).map(|width| TypeKind::Integer(signedness, width))
}
