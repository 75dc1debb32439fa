//! Slices, which are never copied: each access to one becomes an access to the whole tensor.
//!
//! ```text
//! add(X(m, 2:N))     with  A(k) += 1  in `add`        becomes        X(m, 2 + k) += 1
//! ```
//! The current value of a tensor that stands for a slice is that of the whole, and its [`View`] says which part.

use itertools::Itertools;

use super::expr::Builder;
use super::{Frame, Lowerer};
use crate::base::ScalarType::{Bool, I64};
use crate::base::size::Ranges;
use crate::base::{Binary, Compare, Place, Size};
use crate::sema::{self, Cut, Slicing};
use crate::tc::{Axis, ExprId, Output, Scatter, Stage, Subscript, TensorId};

/// Some positions of one dimension.
#[derive(Clone)]
pub struct Window {
    first: Size,
    length: Size,
    /// Whether they are all that it has, so that to leave the window is to leave the tensor.
    is_whole: bool,
}

/// What a slice takes of one dimension. It is a [`Cut`] in the sizes and tensors of the function.
#[derive(Clone)]
pub enum Taken {
    At(Size),
    /// The position in a window that a scalar holds.
    Computed(TensorId, Window),
    Range(Window),
}

/// What a slice takes of each dimension of the whole tensor.
pub type View = Vec<Taken>;

/// A view whose ranges have other expressions for their lengths: a callee's, which its own ranges are proved against.
pub fn with_shape(view: &View, shape: Vec<Size>) -> View {
    let mut view = view.clone();
    let windows =
        view.iter_mut().filter_map(|taken| if let Taken::Range(window) = taken { Some(window) } else { None });
    windows.zip(shape).for_each(|(window, length)| window.length = length);
    view
}

impl<'p> Lowerer<'p> {
    /// Does what a copy to or from a slice means, without copying.
    pub(super) fn slicing(&mut self, frame: &mut Frame<'p>, target: sema::TensorId, slicing: &Slicing, place: Place) {
        let slice = match slicing {
            Slicing::Enter(slice) => slice,
            Slicing::Leave(part) => {
                frame.values[target] = frame.values[*part];
                return;
            }
        };
        frame.values[target] = Some(self.value(frame, slice.of, place));
        let shape = &frame.def.tensors[slice.of].shape;
        let all_of = |extent| Taken::Range(Window { first: 0.into(), length: frame.sizes.of(extent), is_whole: true });
        let outer = frame.views[slice.of].clone().unwrap_or_else(|| shape.iter().map(all_of).collect());
        let mut cuts = slice.cuts.iter().zip(shape);
        let cut = |taken: Taken| {
            let Taken::Range(window) = taken else { return taken };
            match cuts.next().expect("a slice has a cut for each dimension") {
                (Cut::At(at), _) => Taken::At(window.first + frame.sizes.of(at)),
                (Cut::Computed(scalar), _) => {
                    Taken::Computed(frame.values[*scalar].expect("it has just been computed"), window)
                }
                (Cut::Range { first, length }, extent) => Taken::Range(Window {
                    first: window.first + frame.sizes.of(first),
                    length: frame.sizes.of(length),
                    is_whole: window.is_whole && length == extent,
                }),
            }
        };
        frame.views[target] = Some(outer.into_iter().map(cut).collect());
    }

    /// The whole tensor, with a slice of it replaced.
    pub(super) fn write_view(&mut self, whole: TensorId, view: &View, from: TensorId, place: Place) -> TensorId {
        let windows =
            view.iter().filter_map(|taken| if let Taken::Range(window) = taken { Some(window) } else { None });
        let axes = windows.enumerate().map(|(axis, window)| Axis::up_to(format!("d{axis}"), &window.length)).collect();
        let mut stage = Stage { axes, place, ..Stage::default() };
        let at = (0..stage.axes.len()).map(|axis| Subscript::Exact(Size::axis(axis))).collect_vec();
        let tensor = self.func.twin(whole);
        let ranges = [&self.loops[..], &stage.ranges()].concat();
        let element = self.func.tensors[whole].element;
        let mut builder = Builder::new(self, place);
        let value = builder.load(from, at.clone(), None);
        let value = builder.cast(value, element);
        let subscripts = builder.in_whole(whole, view, at, &ranges);
        let scatter = subscripts.iter().any(|at| at.data().is_some()).then_some(Scatter::Replace);
        stage.outputs.push(Output { scatter, ..Output::new(tensor, Some(whole), subscripts, value) });
        stage.body = builder.body;
        self.emit(stage);
        tensor
    }
}

impl Builder<'_, '_> {
    /// A read of a slice. `ranges` has the values of the loops' variables and of the statement's indices.
    pub(super) fn load_view(
        &mut self,
        whole: TensorId,
        view: &View,
        at: Vec<Subscript>,
        padding: Option<ExprId>,
        ranges: &Ranges,
    ) -> ExprId {
        let Some(padding) = padding else {
            let subscripts = self.in_whole(whole, view, at, ranges);
            return self.load(whole, subscripts, None);
        };
        // A computed position that is out of bounds is an error, so the load itself may not pad.
        let load_pads = !view.iter().any(|taken| matches!(taken, Taken::Computed(..)));
        let mut inside = self.integer(1, Bool);
        let subscripts = self.map_subscripts(whole, view, at, |this, at, window, _| {
            if !(window.is_whole && load_pads || window.holds(&at, ranges)) {
                for holds in this.is_in(&at, window) {
                    inside = this.both(inside, holds);
                }
            }
            this.moved(&at, &window.first)
        });
        let read = self.load(whole, subscripts, load_pads.then_some(padding));
        self.select(inside, read, padding)
    }

    /// The subscripts in the whole tensor of an element of a slice. They are out of bounds if those of the slice are.
    pub(super) fn in_whole(
        &mut self,
        whole: TensorId,
        view: &View,
        at: Vec<Subscript>,
        ranges: &Ranges,
    ) -> Vec<Subscript> {
        self.map_subscripts(whole, view, at, |this, at, window, extent| match window.holds(&at, ranges) {
            true => this.moved(&at, &window.first),
            false => this.checked(at, window, extent),
        })
    }

    /// `in_range` gets each subscript of the slice, with its window and the extent of the whole dimension.
    fn map_subscripts(
        &mut self,
        whole: TensorId,
        view: &View,
        at: Vec<Subscript>,
        mut in_range: impl FnMut(&mut Self, Subscript, &Window, &Size) -> Subscript,
    ) -> Vec<Subscript> {
        let (shape, mut at) = (self.lowerer.func.tensors[whole].shape.clone(), at.into_iter());
        let subscript = |(taken, extent): (&Taken, &Size)| match taken {
            Taken::At(at) => Subscript::Exact(at.clone()),
            Taken::Computed(scalar, window) => {
                let at = Subscript::Data(self.load(*scalar, Vec::new(), None));
                self.checked(at, window, extent)
            }
            Taken::Range(window) => {
                in_range(self, at.next().expect("there is a subscript for each range"), window, extent)
            }
        };
        view.iter().zip(&shape).map(subscript).collect()
    }

    /// A subscript in a window as one of the whole dimension, as far outside that as it is outside the window.
    fn checked(&mut self, at: Subscript, window: &Window, extent: &Size) -> Subscript {
        if window.is_whole {
            return at;
        }
        let [from_start, before_end] = self.is_in(&at, window);
        let [below, within, beyond] = [0.into(), window.first.clone(), extent - &window.length].map(|by| {
            let moved = self.moved(&at, &by);
            self.as_int64(&moved)
        });
        let not_below = self.select(before_end, within, beyond);
        Subscript::Data(self.select(from_start, not_below, below))
    }

    /// Whether a subscript is not before the start of a window, and whether it is before its end.
    fn is_in(&mut self, at: &Subscript, window: &Window) -> [ExprId; 2] {
        let (value, zero) = (self.as_int64(at), self.integer(0, I64));
        let end = self.node(&Subscript::Exact(window.length.clone()));
        [self.compare(Compare::Le, zero, value), self.compare(Compare::Lt, value, end)]
    }

    fn as_int64(&mut self, at: &Subscript) -> ExprId {
        let value = self.node(at);
        self.cast(value, I64)
    }

    fn moved(&mut self, at: &Subscript, by: &Size) -> Subscript {
        match at {
            Subscript::Exact(at) => Subscript::Exact(at + by),
            Subscript::Data(_) if *by == 0.into() => at.clone(),
            Subscript::Data(_) => {
                let (at, by) = (self.as_int64(at), self.node(&Subscript::Exact(by.clone())));
                Subscript::Data(self.binary(Binary::Add, at, by))
            }
        }
    }
}

impl Window {
    /// Whether a subscript is proved to stay inside.
    fn holds(&self, at: &Subscript, ranges: &Ranges) -> bool {
        at.exact().is_some_and(|at| at.is_in_bounds(&self.length, ranges))
    }
}
