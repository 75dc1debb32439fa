//! The types of an object's C header, as Rust sees them.

use std::ffi::{c_char, c_void};
use std::ptr;

use crate::abi::Threads;
use crate::{ScalarType, View};

/// DLPack's description of a tensor.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    /// The elements start `byte_offset` bytes after this.
    pub data: *mut c_void,
    /// The kind of memory.
    pub device_type: i32,
    /// Which device of that kind.
    pub device_id: i32,
    /// The rank.
    pub ndim: i32,
    /// The element type.
    pub dtype: DLDataType,
    /// The extent of each dimension.
    pub shape: *const i64,
    /// The stride of each dimension, in elements. Null means row-major.
    pub strides: *const i64,
    /// The distance from `data` to the first element.
    pub byte_offset: u64,
}

impl DLTensor {
    /// The device type of ordinary memory.
    pub const CPU: i32 = 1;

    /// Describes a view as if it were row-major.
    pub(super) fn row_major(view: &View<'_>) -> DLTensor {
        DLTensor {
            data: view.as_ptr().cast(),
            device_type: DLTensor::CPU,
            device_id: 0,
            ndim: i32::try_from(view.shape().len()).unwrap_or(i32::MAX),
            dtype: view.element().into(),
            // Objects exist only for 64-bit machines, and no extent exceeds `isize::MAX`.
            shape: view.shape().as_ptr().cast(),
            strides: ptr::null(),
            byte_offset: 0,
        }
    }
}

/// DLPack's description of an element type.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    /// The kind of number.
    pub code: u8,
    /// Its width.
    pub bits: u8,
    /// 1, but for vector types.
    pub lanes: u16,
}

impl From<ScalarType> for DLDataType {
    fn from(element: ScalarType) -> DLDataType {
        // The values of `DLDataTypeCode`.
        let code = match element {
            ScalarType::Bool => 6,
            ScalarType::Bf16 => 4,
            ScalarType::C64 | ScalarType::C128 => 5,
            _ if element.is_float() => 2,
            _ if element.is_signed() => 0,
            _ => 1,
        };
        DLDataType { code, bits: 8 * element.bytes() as u8, lanes: 1 }
    }
}

/// `tcomp_context`: what a caller may lend to a call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// Scratch memory. If it is null, the call allocates its own.
    pub workspace: *mut u8,
    /// Its size.
    pub workspace_bytes: usize,
    /// Who runs the parallel loops.
    pub threads: Threads,
    /// Where a call that fails says why, unless this is null.
    pub error: *mut Details,
}

/// `tcomp_stoppable`: a context, and a flag that ends the call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Stoppable {
    /// Its number of workers is [`Stoppable::MARK`], which says that the other fields are there.
    pub context: Context,
    /// The number of workers.
    pub workers: i64,
    /// The call fails soon after this is not zero. It may be null.
    pub stop: *const i32,
}

impl Stoppable {
    /// No number of workers, and unlikely to be left in memory by chance: "stop" in ASCII, twice, negated.
    pub const MARK: i64 = -0x7374_6f70_7374_6f70;

    /// A context with a flag.
    pub fn new(mut context: Context, stop: *const i32) -> Stoppable {
        let workers = std::mem::replace(&mut context.threads.workers, Stoppable::MARK);
        Stoppable { context, workers, stop }
    }
}

/// `tcomp_error`: why a call failed. Its strings end in a zero byte, and live as long as the program.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Details {
    /// A [`Status`].
    pub status: i32,
    /// The dimension at fault, or -1.
    pub dimension: i32,
    /// The line in the source, or 0.
    pub line: i32,
    /// The column in the source, or 0.
    pub column: i32,
    /// The cause, in which `{0}`, `{1}` and `{2}` stand for `values`.
    pub message: *const c_char,
    /// The name of the argument at fault, or an empty string.
    pub argument: *const c_char,
    /// The name of the source file.
    pub file: *const c_char,
    /// The numbers that the message quotes.
    pub values: [i64; 3],
}

/// Why an object refused or ended a call. In C, success is 0.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// A tensor, its shape or its data is null.
    Null = 1,
    /// A tensor is not in the CPU's memory.
    Device,
    /// A tensor has the wrong element type.
    Type,
    /// A tensor has the wrong number of dimensions.
    Rank,
    /// An extent or a size does not suit the def.
    Shape,
    /// A tensor is not compact and row-major.
    Layout,
    /// A tensor's elements are not aligned to their size.
    Alignment,
    /// Something that is written overlaps another buffer.
    Overlap,
    /// A subscript is out of bounds.
    Index,
    /// A zero divisor, an index that does not fit int32, or `argmin` of nothing.
    Arithmetic,
    /// The context's workspace is too small, or not aligned.
    Workspace,
    /// The context has a callback, but no workers.
    Workers,
    /// Memory cannot be had.
    Memory,
    /// The CPU lacks the instructions that the object was built for.
    Cpu,
    /// The caller asked for the call to stop.
    Stopped,
}

impl Status {
    /// Every status, in order.
    pub const ALL: [Status; 15] = {
        use Status::*;
        [
            Null, Device, Type, Rank, Shape, Layout, Alignment, Overlap, Index, Arithmetic, Workspace, Workers, Memory,
            Cpu, Stopped,
        ]
    };
}
