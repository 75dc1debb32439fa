//! Gives each tensor a buffer, and says where its elements lie.
//!
//! Where a temporary's buffer lies in the workspace is left to `emit`, since the search may keep it inside a tile.

mod layout;
mod lifetimes;
mod overwrite;
mod storage;

use cranelift_entity::EntityRef;
use itertools::izip;

use self::layout::row_major;
pub use self::layout::{blank_view, padded, tile_layout};
pub use self::lifetimes::Lifetimes;
pub use self::storage::sees_own_writes;
use self::storage::{Slot, SlotId, Storage};
use super::chunks::Chunks;
use super::plan::{Numbered, View, argument};
use crate::base::{Size, Symbol};
use crate::tc::{Func, Param, Plane, TensorId};

/// The buffer of each tensor of a function.
pub struct Buffers<'a> {
    /// The strides of each argument.
    pub strides: &'a [Vec<Size>],
    /// Where each tensor that the function takes or gives lies among them.
    planes: &'a [Plane],
    /// The positions of the arguments that are the same in every call.
    constant: &'a [usize],
    chunks: &'a Chunks,
    storage: Storage,
}

/// Assigns buffers, adds the copies and fills that they need, and then trims those that are overwritten.
pub fn assign<'a>(
    func: &mut Func,
    strides: &'a [Vec<Size>],
    planes: &'a [Plane],
    constant: &'a [usize],
    chunks: &'a Chunks,
) -> Buffers<'a> {
    let dense = writes_row_major(func, strides, planes);
    let ops = std::mem::take(&mut func.body);
    let (mut ops, storage) = storage::assign(func, ops, dense);
    overwrite::write_once(func, &storage, &mut ops);
    func.body = ops;
    Buffers { strides, planes, constant, chunks, storage }
}

impl Buffers<'_> {
    /// The view of a whole tensor.
    pub fn view(&self, func: &Func, tensor: TensorId) -> View {
        let slot = self.storage.slot(tensor);
        let (base, strides) = self.place(func, slot);
        let mut view = View { base, strides, ..blank_view(&func.tensors[tensor]) };
        if let Slot::Argument(position, is_written) = self.storage.slots[slot] {
            view.constant = !is_written && self.constant.contains(&self.planes[position].argument);
            view.part = self.planes[position].part;
        }
        if let Some(part) = view.part {
            view.base = view.bytes(&(part as i64).into()) + &view.base;
            view.strides = view.strides.iter().map(|stride| stride * 2).collect();
        }
        view
    }

    /// If a symbol is the address of a temporary: a view that has its name and type, and the elements that it takes.
    pub fn temporary(&self, func: &Func, address: Symbol) -> Option<(View, Size)> {
        let slot = SlotId::new(Numbered::Temporary.number_of(address)?);
        let Slot::Temporary(tensor) = self.storage.slots[slot] else { return None };
        Some((blank_view(&func.tensors[tensor]), self.temporary_layout(func, tensor).1))
    }

    /// The address and the strides of a buffer.
    fn place(&self, func: &Func, slot: SlotId) -> (Size, Vec<Size>) {
        match &self.storage.slots[slot] {
            Slot::Argument(position, _) => {
                let position = self.planes[*position].argument;
                (argument(position).into(), self.strides[position].clone())
            }
            Slot::Same(other) => self.place(func, *other),
            Slot::Alternating(pair, turn) => {
                let [(even, strides), (odd, _)] = pair.map(|slot| self.place(func, slot));
                (turn.floor_rem(2) * (odd - &even) + even, strides)
            }
            Slot::Temporary(tensor) => {
                (Numbered::Temporary.symbol(slot.index()).into(), self.temporary_layout(func, *tensor).0)
            }
        }
    }

    /// The strides of a temporary, and the elements that it takes.
    fn temporary_layout(&self, func: &Func, id: TensorId) -> (Vec<Size>, Size) {
        let tensor = &func.tensors[id];
        let Some((chunks, each)) = tensor.shape.split_last().filter(|_| self.chunks.is_partial(id)) else {
            return (row_major(&tensor.shape), tensor.shape.iter().cloned().product());
        };
        // Chunks lie lines apart, since different threads write them.
        let element = tensor.element.bytes() as i64;
        let apart = padded(&(each.iter().cloned().product::<Size>() * element)).floor_div(element);
        ([row_major(each), vec![apart.clone()]].concat(), apart * chunks)
    }
}

/// Whether every argument that is written is row-major, as temporaries are. No loop carries a complex one, so those
/// do not count.
pub fn writes_row_major(func: &Func, strides: &[Vec<Size>], planes: &[Plane]) -> bool {
    let params = func.params.iter().filter_map(|param| Some((param.tensor()?, matches!(param, Param::Inout { .. }))));
    let arguments = params.chain(func.results.iter().map(|(_, tensor)| (*tensor, true)));
    let mut written = arguments.zip(planes).filter(|((_, is_written), plane)| *is_written && plane.part.is_none());
    written.all(|((tensor, _), plane)| {
        let shape = &func.tensors[tensor].shape;
        let strides = &strides[plane.argument];
        izip!(shape, strides, row_major(shape)).all(|(extent, stride, dense)| *stride == dense || *extent == 1.into())
    })
}
