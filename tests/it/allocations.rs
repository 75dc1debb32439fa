//! The tests' allocator, which counts each thread's allocations and can place them against guard pages.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;

use region::{Allocation, Protection, page};

/// The end of an allocation that touches a page which cannot be read or written.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    Before,
    After,
}

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static GUARD: Cell<Option<Guard>> = const { Cell::new(None) };
}

/// The number of allocations that this thread makes in `work`.
pub fn during(work: impl FnOnce()) -> usize {
    let before = COUNT.get();
    work();
    COUNT.get() - before
}

/// Places all that this thread allocates in `work` against a guard page, if it is given one.
pub fn guarded<T>(guard: Option<Guard>, work: impl FnOnce() -> T) -> T {
    let outer = GUARD.replace(guard);
    let result = work();
    GUARD.set(outer);
    result
}

/// The pages of one guarded allocation.
struct Pages(Allocation);

// SAFETY: a mapping belongs to the process, so any thread may undo it.
unsafe impl Send for Pages {}

static GUARDED: Mutex<[Option<Pages>; 1024]> = Mutex::new([const { None }; 1024]);

/// Zeroed memory between two guard pages.
fn map(layout: Layout, guard: Guard) -> Option<*mut u8> {
    let (room, bytes) = (layout.size().next_multiple_of(page::size()), layout.pad_to_align().size());
    let mut pages = region::alloc(room + 2 * page::size(), Protection::NONE).ok()?;
    let start = pages.as_mut_ptr::<u8>().wrapping_add(page::size());
    // SAFETY: the range lies within the new mapping.
    unsafe { region::protect(start, room, Protection::READ_WRITE) }.ok()?;
    *GUARDED.lock().ok()?.iter_mut().find(|slot| slot.is_none())? = Some(Pages(pages));
    Some(if let Guard::Before = guard { start } else { start.wrapping_add(room - bytes) })
}

/// Frees an allocation if it is a guarded one.
fn unmap(data: *mut u8, layout: Layout) -> Option<()> {
    let ends = [data.addr(), data.addr() + layout.pad_to_align().size()];
    ends.iter().find(|end| end.is_multiple_of(page::size()))?;
    let holds = |pages: &mut Pages| pages.0.as_range().contains(&data.addr());
    GUARDED.lock().ok()?.iter_mut().find_map(|slot| slot.take_if(holds)).map(drop)
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

impl Allocator {
    fn allocate(layout: Layout, otherwise: impl FnOnce() -> *mut u8) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        GUARD.get().and_then(|guard| map(layout, guard)).unwrap_or_else(otherwise)
    }
}

// SAFETY: a request goes to the system's allocator unchanged, or gets zeroed pages of its own until it is freed.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from our caller.
        Allocator::allocate(layout, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from our caller.
        Allocator::allocate(layout, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        // SAFETY: passed on from our caller.
        unmap(data, layout).unwrap_or_else(|| unsafe { System.dealloc(data, layout) });
    }
}

#[test]
fn a_guarded_allocation_touches_a_forbidden_page() {
    for (guard, offset) in [(Guard::Before, -1), (Guard::After, 7)] {
        let bytes = guarded(Some(guard), || vec![0u8; 7]);
        assert_eq!(region::query(bytes.as_ptr().wrapping_offset(offset)).unwrap().protection(), Protection::NONE);
    }
}
