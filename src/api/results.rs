//! The types that a call can return.

use std::cmp::Reverse;
use std::mem::MaybeUninit;

use ndarray::{Array, Dimension};
use tcomp_runtime::{Element, Tensor, View, Views, for_each_element};

use super::Options;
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
    /// This before it is written.
    #[doc(hidden)]
    type Room;

    /// Makes room for as many results as this holds.
    #[doc(hidden)]
    fn allocate(pending: &mut Pending<'_>) -> Result<Self::Room>;

    /// Appends a writable view of each result. Only a compiled kernel may be given one that was not zeroed.
    #[doc(hidden)]
    fn push_views<'a>(room: &'a mut Self::Room, views: &mut Views<'a>);

    /// # Safety
    /// The room must have been zeroed, or every element written.
    #[doc(hidden)]
    unsafe fn written(room: Self::Room) -> Self;
}

/// The results that have no room yet.
pub struct Pending<'a> {
    signature: &'a Signature,
    sizes: Sizes<'a>,
    results: &'a [Operand],
    /// The arguments whose order of dimensions results may take.
    models: &'a [View<'a>],
    zeroed: bool,
}

/// Zeroed results for a call with these arguments.
pub fn zeroed<R: Results>(signature: &Signature, arguments: &[View<'_>], options: &Options) -> Result<R> {
    // SAFETY: it is zeroed.
    allocate::<R>(signature, arguments, options, true).map(|room| unsafe { R::written(room) })
}

/// Makes room for all the results of a call with these arguments.
pub fn allocate<R: Results>(
    signature: &Signature,
    arguments: &[View<'_>],
    options: &Options,
    zeroed: bool,
) -> Result<R::Room> {
    let sizes = Sizes::of(signature, arguments)?;
    let models = if options.follow_layout { arguments } else { &[] };
    let mut pending = Pending { signature, sizes, results: signature.results(), models, zeroed };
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

/// For a type that always has a value.
macro_rules! own_room {
    () => {
        type Room = Self;

        fn push_views<'a>(room: &'a mut Self, views: &mut Views<'a>) {
            views.push(View::from(room));
        }

        unsafe fn written(room: Self) -> Self {
            room
        }
    };
}

impl<T: Element, D: Dimension> Results for Array<T, D> {
    type Room = Array<MaybeUninit<T>, D>;

    fn allocate(pending: &mut Pending<'_>) -> Result<Self::Room> {
        let (result, shape) = pending.next(Some(T::TYPE), D::NDIM)?;
        // The dimensions from the outermost in, their extents, and the place of each in that order.
        let [mut order, mut extents, mut places] = [(); 3].map(|()| D::zeros(shape.len()));
        (0..shape.len()).for_each(|dimension| order[dimension] = dimension);
        if let Some(model) = pending.models.iter().find(|view| *view.shape() == *shape && !view.strides().contains(&0))
        {
            order.slice_mut().sort_by_key(|&dimension| Reverse(model.strides()[dimension].unsigned_abs()));
        }
        for (place, &dimension) in order.slice().iter().enumerate() {
            (extents[place], places[dimension]) = (shape[dimension], place);
        }
        let room = tcomp_runtime::room(extents, pending.zeroed);
        Ok(room.map_err(|cause| Error::no_memory(&result.name, &shape, cause))?.permuted_axes(places))
    }

    fn push_views<'a>(room: &'a mut Self::Room, views: &mut Views<'a>) {
        let data = room.as_mut_ptr().cast();
        // SAFETY: these are the parts of an array that is borrowed exclusively for `'a`. Unless it is zeroed, only a
        // compiled kernel is given the view, and no reference to an element is made.
        views.push(unsafe { View::from_raw_parts(T::TYPE, data, room.shape(), room.strides(), true) });
    }

    unsafe fn written(room: Self::Room) -> Self {
        // SAFETY: passed on from our caller, since zero bytes are a valid element.
        unsafe { room.assume_init() }
    }
}

impl Results for Tensor {
    fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
        let (result, shape) = pending.next(None, None)?;
        zeros(result, &shape)
    }

    own_room!();
}

macro_rules! scalar_results {
    ($rust:ty, $variant:ident) => {
        impl Results for $rust {
            fn allocate(pending: &mut Pending<'_>) -> Result<Self> {
                pending.next(Some(ScalarType::$variant), Some(0)).map(|_| Self::default())
            }

            own_room!();
        }
    };
}
for_each_element!(scalar_results);

impl<R: Results> Results for Vec<R> {
    type Room = Vec<R::Room>;

    fn allocate(pending: &mut Pending<'_>) -> Result<Self::Room> {
        let mut all = Vec::new();
        // Counted, since an `R` may take no result at all.
        for _ in 0..pending.results.len() {
            if !pending.results.is_empty() {
                all.push(R::allocate(pending)?);
            }
        }
        Ok(all)
    }

    fn push_views<'a>(room: &'a mut Self::Room, views: &mut Views<'a>) {
        room.iter_mut().for_each(|one| R::push_views(one, views));
    }

    unsafe fn written(room: Self::Room) -> Self {
        // SAFETY: passed on from our caller.
        room.into_iter().map(|one| unsafe { R::written(one) }).collect()
    }
}

macro_rules! tuples {
    () => {
        impl Results for () {
            type Room = ();

            fn allocate(_: &mut Pending<'_>) -> Result<Self> {
                Ok(())
            }

            fn push_views<'a>((): &'a mut (), _: &mut Views<'a>) {}

            unsafe fn written((): ()) {}
        }
    };
    ($first:ident $($rest:ident)*) => {
        #[expect(non_snake_case, reason = "each member is named after its type")]
        impl<$first: Results, $($rest: Results),*> Results for ($first, $($rest),*) {
            type Room = ($first::Room, $($rest::Room),*);

            fn allocate(pending: &mut Pending<'_>) -> Result<Self::Room> {
                Ok(($first::allocate(pending)?, $($rest::allocate(pending)?),*))
            }

            fn push_views<'a>(($first, $($rest),*): &'a mut Self::Room, views: &mut Views<'a>) {
                $first::push_views($first, views);
                $($rest::push_views($rest, views);)*
            }

            unsafe fn written(($first, $($rest),*): Self::Room) -> Self {
                // SAFETY: passed on from our caller.
                unsafe { ($first::written($first), $($rest::written($rest)),*) }
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L);
