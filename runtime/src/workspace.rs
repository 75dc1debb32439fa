//! Scratch memory that is checked out for one call, and kept for the next.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use crate::OutOfMemory;
use crate::abi::WORKSPACE_ALIGN;
use crate::memory::{Buffer, HUGE_PAGE};

/// The most that a thread keeps.
const THREAD_LIMIT: usize = 16 << 20;
/// From this size on, a workspace takes whole huge pages. Packed panels are read at a stride of pages, so one huge page
/// saves many misses of the TLB.
const WORTH_A_HUGE_PAGE: usize = HUGE_PAGE / 8;

thread_local! {
    static KEPT: Cell<Buffer> = Cell::default();
}

/// Lends scratch memory. Calls that overlap never get the same bytes.
///
/// Up to 16 MiB comes from a buffer of the calling thread, which all kernels share so that it stays in cache.
/// Anything larger is kept here, and freed when this is dropped.
#[derive(Debug, Default)]
pub struct Workspaces {
    large: Mutex<Vec<Buffer>>,
}

impl Workspaces {
    /// One that holds no memory yet.
    pub const fn new() -> Workspaces {
        Workspaces { large: Mutex::new(Vec::new()) }
    }

    /// Calls `work` with at least `bytes` bytes of unspecified contents, aligned to [`WORKSPACE_ALIGN`].
    pub fn with<R>(&self, bytes: usize, work: impl FnOnce(&mut [u8]) -> R) -> Result<R, OutOfMemory> {
        let large = || self.large.lock().unwrap_or_else(PoisonError::into_inner);
        let is_large = bytes > THREAD_LIMIT;
        let kept = if is_large { large().pop() } else { KEPT.try_with(Cell::take).ok() };
        let fitting = kept.filter(|buffer| buffer.bytes().len() >= bytes.max(1));
        let mut buffer = fitting.map_or_else(|| allocate(bytes), Ok)?;
        let result = work(buffer.bytes_mut());
        if is_large {
            large().push(buffer);
        } else {
            // A thread that is ending keeps nothing.
            _ = KEPT.try_with(|kept| kept.set(buffer));
        }
        Ok(result)
    }
}

fn allocate(bytes: usize) -> Result<Buffer, OutOfMemory> {
    let align = if bytes >= WORTH_A_HUGE_PAGE { HUGE_PAGE } else { WORKSPACE_ALIGN };
    Buffer::zeroed(bytes.max(1).checked_next_multiple_of(align).ok_or(OutOfMemory::Overflow)?, align)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_reused_but_never_shared() {
        let workspaces = Workspaces::new();
        for bytes in [0, 100, THREAD_LIMIT + 1] {
            let address = || workspaces.with(bytes, |memory| memory.as_ptr().addr()).unwrap();
            let first = address();
            assert_eq!((first % WORKSPACE_ALIGN, address()), (0, first));
            workspaces.with(bytes, |outer| assert_ne!(outer.as_ptr().addr(), address())).unwrap();
        }
    }
}
