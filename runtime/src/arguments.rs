//! Turns tuples of arrays and scalars into a list of views.

use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension};
use smallvec::SmallVec;

use crate::{Element, Tensor, View, for_each_element};

/// The tensors of one call. Up to 32 need no allocation.
pub type Views<'a> = SmallVec<[View<'a>; 32]>;

/// What can be passed to a kernel.
///
/// | For | Pass |
/// |---|---|
/// | an input | `&array`, an `ArrayView`, `&tensor`, a [`View`] |
/// | a scalar or `size` parameter | `2.5f32`, `n` |
/// | an `inout` parameter or a result | `&mut array`, an `ArrayViewMut`, `&mut tensor`, `&mut scalar` |
/// | several | a tuple of up to 16, which may nest; an array, a `Vec` or a `&mut` slice |
pub trait Arguments {
    /// Appends a view of each tensor, in order.
    fn push_views<'a>(&'a mut self, views: &mut Views<'a>);
}

macro_rules! one_view {
    ([$($generics:tt)*] $rust:ty, |$this:ident| $view:expr) => {
        impl<$($generics)*> Arguments for $rust {
            #[inline]
            fn push_views<'a>(&'a mut self, views: &mut Views<'a>) {
                let $this = self;
                views.push(View::from($view));
            }
        }
    };
}

one_view!([T: Element, S: Data<Elem = T>, D: Dimension] &ArrayBase<S, D, T>, |array| &**array);
one_view!([T: Element, S: DataMut<Elem = T>, D: Dimension] &mut ArrayBase<S, D, T>, |array| &mut **array);
one_view!([T: Element, D: Dimension] &ArrayRef<T, D>, |array| &**array);
one_view!([T: Element, D: Dimension] &mut ArrayRef<T, D>, |array| &mut **array);
one_view!([T: Element, D: Dimension] ArrayView<'_, T, D>, |array| &*array);
one_view!([T: Element, D: Dimension] ArrayViewMut<'_, T, D>, |array| array);
one_view!([] & Tensor, |tensor| &**tensor);
one_view!([] &mut Tensor, |tensor| &mut **tensor);
one_view!([] View<'_>, |view| view.reborrow());

macro_rules! scalar_arguments {
    ($rust:ty, $variant:ident) => {
        one_view!([] $rust, |value| &*value);
        one_view!([] &$rust, |value| &**value);
        one_view!([] &mut $rust, |value| &mut **value);
    };
}
for_each_element!(scalar_arguments);
#[cfg(target_pointer_width = "64")]
scalar_arguments!(usize, U64);

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<A: Arguments, $($generics)*> Arguments for $list {
            #[inline]
            fn push_views<'a>(&'a mut self, views: &mut Views<'a>) {
                self.iter_mut().for_each(|item| item.push_views(views));
            }
        }
    )*};
}
lists!([] &mut [A], [] Vec<A>, [const N: usize] [A; N]);

macro_rules! tuples {
    () => {
        impl Arguments for () {
            fn push_views<'a>(&'a mut self, _: &mut Views<'a>) {}
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Arguments, $($rest: Arguments),*> Arguments for ($first, $($rest),*) {
            #[inline]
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
tuples!(A B C D E F G H I J K L M N O P);

/// Everything about a call's tensors but their addresses and contents. Calls with equal fingerprints pass the same
/// checks and run the same code.
#[derive(Debug, Default)]
pub struct Fingerprint(SmallVec<[i64; 256]>);

impl Fingerprint {
    /// Records `views`, with the values of those at the positions `sizes`, which are `size` arguments.
    pub fn record(&mut self, views: &[View<'_>], sizes: &[usize]) -> &[i64] {
        let words = &mut self.0;
        words.clear();
        for view in views {
            words.push((view.shape().len() as i64) << 16 | (view.element() as i64) << 1 | view.is_writable() as i64);
            for (&extent, &stride) in view.shape().iter().zip(view.strides()) {
                words.push(extent as i64);
                words.push(if extent > 1 { stride as i64 } else { 0 });
            }
        }
        // No tensor's first word is negative, so the two parts cannot be confused.
        words.push(-1);
        for view in sizes.iter().filter_map(|&position| views.get(position)) {
            words.push(view.as_integer().unwrap_or(0) as i64);
        }
        words
    }
}
