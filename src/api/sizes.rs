//! Checks arguments against a signature, and finds the sizes that they give.

use std::fmt;

use itertools::Itertools;
use smallvec::SmallVec;
use tcomp_runtime::{View, element_count};

use super::error::{Error, Result, bail};
use super::signature::{Operand, Role, Signature};
use crate::base::size::MAX_EXTENT;
use crate::base::{ScalarType, Size, Symbol};

/// The extents of a tensor.
pub type Shape = SmallVec<[usize; 6]>;

/// What gave a size its value.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Given,
    Bound,
    Dimension(usize, &'a str),
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Given => f.write_str("as given"),
            Origin::Bound => f.write_str("in the bound inputs"),
            Origin::Dimension(dimension, tensor) => write!(f, "in dimension {dimension} of `{tensor}`"),
        }
    }
}

/// The values of a signature's sizes, as far as they are known.
#[derive(Clone)]
pub struct Sizes<'a> {
    signature: &'a Signature,
    known: SmallVec<[Option<(i64, Origin<'a>)>; 8]>,
}

impl<'a> Sizes<'a> {
    pub fn new(signature: &'a Signature) -> Sizes<'a> {
        let known = signature.bound_sizes.iter().map(|value| value.map(|value| (value, Origin::Bound))).collect();
        Sizes { signature, known }
    }

    /// Checks the views of the first so many operands.
    pub fn of(signature: &'a Signature, views: &[View<'_>]) -> Result<Sizes<'a>> {
        let mut sizes = Sizes::new(signature);
        let pairs = || signature.operands.iter().zip(views);
        pairs().try_for_each(|(operand, view)| sizes.learn(operand, view))?;
        pairs().try_for_each(|(operand, view)| sizes.check(operand, view))?;
        signature.bound.iter().try_for_each(|(operand, shape)| sizes.check_shape(operand, shape))?;
        Ok(sizes)
    }

    pub fn get(&self, number: usize) -> Option<i64> {
        self.known[number].map(|(value, _)| value)
    }

    /// Gives a size its value outright.
    pub fn give(&mut self, number: usize, value: i128) -> Result<()> {
        let name = &self.signature.sizes[number];
        match i64::try_from(value) {
            Ok(value @ 0..) => self.set(number, value, Origin::Given),
            _ if value < 0 => bail!(Shape, "the size `{name}` cannot be negative, but is {value}"),
            _ => bail!(Shape, "the size `{name}` is {value}, which does not fit int64"),
        }
    }

    fn set(&mut self, number: usize, value: i64, origin: Origin<'a>) -> Result<()> {
        let (earlier, earlier_origin) = *self.known[number].get_or_insert((value, origin));
        if earlier != value {
            let name = &self.signature.sizes[number];
            if let (Origin::Given, Origin::Given) = (earlier_origin, origin) {
                bail!(Shape, "the size `{name}` is given as both {earlier} and {value}")
            }
            bail!(Shape, "the size `{name}` is {earlier} {earlier_origin}, but {value} {origin}")
        }
        Ok(())
    }

    /// Checks an argument's type and rank, and takes the sizes that stand alone in its dimensions.
    pub fn learn(&mut self, operand: &'a Operand, view: &View<'_>) -> Result<()> {
        let (name, shape, element) = (&operand.name, view.shape(), view.element());
        if let Role::Size(number) = operand.role {
            let Some(value) = view.as_integer() else {
                bail!(Type, "the size `{name}` must be one integer, but is {element} of shape {shape:?}")
            };
            return self.give(number, value);
        }
        self.check_type(operand, element, Some(shape.len()))?;
        if operand.is_written() && !view.is_writable() {
            bail!(Argument, "`{name}` is written, so it must be passed as `&mut` or as a mutable view")
        }
        for (dimension, (&extent, size)) in shape.iter().zip(&operand.shape).enumerate() {
            let extent = check_extent(name, dimension, extent as i64)?;
            if let Some(Symbol::Size(number)) = size.as_symbol() {
                self.set(number as usize, extent as i64, Origin::Dimension(dimension, name))?;
            }
        }
        Ok(())
    }

    /// Checks the element type, and the rank if one is given.
    pub fn check_type(&self, operand: &Operand, element: ScalarType, rank: Option<usize>) -> Result<()> {
        let (name, declared) = (&operand.name, || self.signature.declaration(operand));
        if element != operand.element {
            let (wanted, found) = (operand.element.sized_name(), element.sized_name());
            bail!(
                Type,
                "`{name}` must hold {wanted}, but holds {found}: it is `{}`, and no array is converted",
                declared()
            )
        }
        match rank {
            Some(rank) if rank != operand.rank() => {
                bail!(Shape, "`{name}` must have rank {}, but has rank {rank}: it is `{}`", operand.rank(), declared())
            }
            _ => Ok(()),
        }
    }

    /// Checks each dimension of a learnt argument whose sizes are all known.
    pub fn check(&self, operand: &Operand, view: &View<'_>) -> Result<()> {
        self.check_shape(operand, view.shape())
    }

    fn check_shape(&self, operand: &Operand, shape: &[usize]) -> Result<()> {
        for (dimension, (&extent, size)) in shape.iter().zip(&operand.shape).enumerate() {
            if self.unknown(size).is_some() {
                continue;
            }
            let wanted = self.extent(operand, dimension)?;
            if wanted != extent {
                let (name, formula) = (&operand.name, self.formula(size));
                bail!(Shape, "dimension {dimension} of `{name}` must be {wanted}{formula}, but is {extent}")
            }
        }
        Ok(())
    }

    /// Checks that each dimension whose sizes are all known has an extent.
    #[cfg(feature = "build")]
    pub fn check_known(&self, operand: &Operand) -> Result<()> {
        let mut known = operand.shape.iter().positions(|size| self.unknown(size).is_none());
        known.try_for_each(|dimension| self.extent(operand, dimension).map(drop))
    }

    /// The shape of an operand, which some array can have.
    pub fn shape(&self, operand: &Operand) -> Result<Shape> {
        let shape: Shape = (0..operand.rank()).map(|dimension| self.extent(operand, dimension)).try_collect()?;
        let count = element_count(&shape, operand.element.bytes());
        count.map_err(|cause| Error::no_memory(&operand.name, &shape, cause))?;
        Ok(shape)
    }

    /// The value of a symbol, or 0 if it has none.
    pub fn value(&self, symbol: Symbol) -> i64 {
        if let Symbol::Size(number) = symbol { self.get(number as usize).unwrap_or(0) } else { 0 }
    }

    fn extent(&self, operand: &Operand, dimension: usize) -> Result<usize> {
        let (name, size) = (&operand.name, &operand.shape[dimension]);
        if let Some(unknown) = self.unknown(size) {
            bail!(Argument, "the shape of `{name}` needs the size `{unknown}`, which nothing gives")
        }
        let Some(extent) = size.evaluate(&|symbol| self.value(symbol)) else {
            bail!(Shape, "dimension {dimension} of `{name}` overflows{}", self.formula(size))
        };
        if extent < 0 {
            bail!(Shape, "dimension {dimension} of `{name}` cannot be negative, but is {extent}{}", self.formula(size))
        }
        check_extent(name, dimension, extent)
    }

    /// The name of a size that an expression uses and that has no value.
    fn unknown(&self, size: &Size) -> Option<&'a str> {
        let mut unknown = None;
        size.for_each_symbol(|symbol| match symbol {
            Symbol::Size(number) if self.get(number as usize).is_none() => unknown = Some(number as usize),
            _ => {}
        });
        unknown.map(|number| self.signature.sizes[number].as_str())
    }

    /// For a message: where the value of an expression comes from.
    fn formula(&self, size: &Size) -> String {
        let used =
            self.signature.sizes.iter().enumerate().filter(|(number, _)| size.uses(Symbol::Size(*number as u32)));
        let values = used.filter_map(|(number, name)| Some(format!("{name} = {}", self.get(number)?))).join(", ");
        if values.is_empty() { values } else { format!(" (`{}` with {values})", self.signature.show(size)) }
    }
}

fn check_extent(name: &str, dimension: usize, extent: i64) -> Result<usize> {
    if extent > MAX_EXTENT {
        bail!(Shape, "dimension {dimension} of `{name}` is {extent}, but the greatest extent is {MAX_EXTENT}")
    }
    Ok(extent as usize)
}
