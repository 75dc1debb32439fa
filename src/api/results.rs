//! The types that a call can return.

use ndarray::{Array, Dimension};
use tcomp_runtime::{Element, Tensor, View, Views, for_each_element};

use super::error::{Error, Result, bail};
use super::signature::{Operand, Signature};
use super::sizes::{Shape, Sizes};
use crate::base::ScalarType;

/// What [`Kernel::run`](crate::Kernel::run) can return.
///
/// | For | Ask for |
/// |---|---|
/// | a result | an ndarray `Array` of its type and rank, an `ArrayD`, or a [`Tensor`] |
/// | a result of rank 0 | also the scalar itself, such as `f32` |
/// | several, or none | a tuple of those, or a `Vec` that takes all that are left |
pub trait Results: Sized {
    /// Makes room for as many results as this holds.
    #[doc(hidden)]
    fn allocate(pending: &mut Pending<'_>) -> Result<Self>;

    /// Appends a writable view of each result.
    #[doc(hidden)]
    fn push_views<'a>(&'a mut self, views: &mut Views<'a>);
}

/// The results that have no room yet.
pub struct Pending<'a> {
    signature: &'a Signature,
    sizes: Sizes<'a>,
    results: &'a [Operand],
}

/// Makes room for all the results of a call with these arguments.
pub fn allocate<R: Results>(signature: &Signature, arguments: &[View<'_>]) -> Result<R> {
    let mut pending = Pending { signature, sizes: Sizes::of(signature, arguments)?, results: signature.results() };
    let results = R::allocate(&mut pending)?;
    if let Some(Operand { name, .. }) = pending.results.first() {
        bail!(Argument, "the type asked for has no room for the result `{name}` of `{}`", signature.name)
    }
    Ok(results)
}

impl<'a> Pending<'a> {
    fn next(&mut self, element: Option<ScalarType>, rank: Option<usize>) -> Result<(&'a Operand, Shape)> {
        let Some(result) = self.results.split_off_first() else {
            bail!(Argument, "the type asked for has more results than `{}`", self.signature)
        };
        self.sizes.check_type(result, element.unwrap_or(result.element), rank)?;
        Ok((result, self.sizes.shape(result)?))
    }
}

/// A tensor of zeros for an operand.
pub fn zeros(operand: &Operand, shape: &[usize]) -> Result<Tensor> {
    Tensor::zeros(operand.element, shape).map_err(|cause| Error::no_memory(&operand.name, shape, cause))
}

macro_rules! push_self {
    () => {
        fn push_views<'a>(&'a mut self, views: &mut Views<'a>) {
            views.push(View::from(self));
        }
    };
}

impl<T: Element, D: Dimension> Results for Array<T, D> {
    fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
        let (result, shape) = pending.next(Some(T::TYPE), D::NDIM)?;
        let mut dimension = D::zeros(shape.len());
        dimension.slice_mut().copy_from_slice(&shape);
        tcomp_runtime::zeros(dimension).map_err(|cause| Error::no_memory(&result.name, &shape, cause))
    }

    push_self!();
}

impl Results for Tensor {
    fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
        let (result, shape) = pending.next(None, None)?;
        zeros(result, &shape)
    }

    push_self!();
}

macro_rules! scalar_results {
    ($rust:ty, $variant:ident) => {
        impl Results for $rust {
            fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
                pending.next(Some(ScalarType::$variant), Some(0)).map(|_| Self::default())
            }

            push_self!();
        }
    };
}
for_each_element!(scalar_results);

impl<R: Results> Results for Vec<R> {
    fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
        let mut all = Vec::new();
        // Counted, since an `R` may take no result at all.
        for _ in 0..pending.results.len() {
            if !pending.results.is_empty() {
                all.push(R::allocate(pending)?);
            }
        }
        Ok(all)
    }

    fn push_views<'a>(&'a mut self, views: &mut Views<'a>) {
        self.iter_mut().for_each(|result| result.push_views(views));
    }
}

macro_rules! tuples {
    () => {
        impl Results for () {
            fn allocate(_: &mut Pending<'_>) -> Result<Self> {
                Ok(())
            }

            fn push_views<'a>(&'a mut self, _: &mut Views<'a>) {}
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Results, $($rest: Results),*> Results for ($first, $($rest),*) {
            fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
                Ok(($first::allocate(pending)?, $($rest::allocate(pending)?),*))
            }

            #[expect(non_snake_case, reason = "each member is named after its type")]
            fn push_views<'a>(&'a mut self, views: &mut Views<'a>) {
                let ($first, $($rest),*) = self;
                $first.push_views(views);
                $($rest.push_views(views);)*
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L);
