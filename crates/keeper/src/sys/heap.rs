//! The daemons' heap: one for all threads, behind a cache of small blocks for each busy thread.
//!
//! An object is hundreds of small blocks that come and go together. glibc caches seven of a size, and takes the heap's
//! lock for the rest. A larger cache of its own, or another allocator, keeps megabytes that nothing can give back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard};

/// The sizes of blocks are glibc's own, 24, 40, 56 and so on, so rounding up to one costs nothing.
const SMALLEST: usize = 24;
const STEP: usize = 16;
const SIZES: usize = 64;
const ALIGNMENT: usize = align_of::<u64>();
/// A shelf that would hold more is emptied, so the sizes that are no longer wanted make room.
const SHELF_BYTES: usize = 512 << 10;

static SHELVES: [Mutex<Shelf>; 4] = [const { Mutex::new(Shelf::EMPTY) }; 4];

thread_local! {
    /// It has no destructor, since registering one would allocate.
    static HELD: ManuallyDrop<RefCell<Option<MutexGuard<'static, Shelf>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// The allocator. It caches only for a thread that has asked, so keepers stay as small as they can be.
pub struct Heap;

impl Heap {
    /// Gives this thread a cache, if one is free. The thread must leave it before it sleeps or ends.
    pub fn take_cache() {
        HELD.with(|held| {
            if held.borrow().is_none() {
                held.replace(SHELVES.iter().find_map(|shelf| shelf.try_lock().ok()));
            }
        });
    }

    /// Its blocks stay, for the next thread or for [`release_free_memory`].
    pub fn leave_cache() {
        HELD.with(|held| held.take());
    }
}

/// Has all threads share one heap, since each further one keeps its own high-water mark. Call it before starting any.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and only sets a limit, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Gives the heap's free pages back to the kernel. By itself, glibc keeps all that are below one in use.
pub fn release_free_memory() {
    Shelf::of_this_thread(Shelf::empty);
    SHELVES.iter().filter_map(|shelf| shelf.try_lock().ok()).for_each(|mut shelf| shelf.empty());
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and touches only free memory, under the allocator's lock.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// One of the sizes that are cached.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Size(usize);

impl Size {
    #[inline(always)]
    fn of(layout: Layout) -> Option<Self> {
        let index = layout.size().saturating_sub(SMALLEST).div_ceil(STEP);
        (index < SIZES && layout.align() <= ALIGNMENT).then_some(Self(index))
    }

    #[inline(always)]
    fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and the size is about 1 KiB at most.
        unsafe { Layout::from_size_align_unchecked(SMALLEST + self.0 * STEP, ALIGNMENT) }
    }
}

/// What the system's allocator is asked for in its place.
#[inline(always)]
fn rounded(layout: Layout) -> Layout {
    Size::of(layout).map_or(layout, Size::layout)
}

/// A free block starts with a link to the next.
type Link = Option<NonNull<u8>>;

/// For each size, a list of blocks that `System` made with that size's layout, and that nothing else points to.
struct Shelf {
    lists: [Link; SIZES],
    bytes: usize,
}

// SAFETY: it owns its blocks, and any thread may free one.
unsafe impl Send for Shelf {}

impl Shelf {
    const EMPTY: Self = Self { lists: [None; SIZES], bytes: 0 };

    #[inline(always)]
    fn of_this_thread<T>(work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        HELD.try_with(|held| held.try_borrow_mut().ok()?.as_deref_mut().map(work)).ok()?
    }

    #[inline(always)]
    fn take(&mut self, size: Size) -> Link {
        let block = self.lists[size.0]?;
        // SAFETY: `put` wrote a link there.
        self.lists[size.0] = unsafe { block.cast::<Link>().read() };
        self.bytes -= size.layout().size();
        Some(block)
    }

    /// # Safety
    /// `System` made the block with this size's layout, and the caller gives it up.
    #[inline(always)]
    unsafe fn put(&mut self, size: Size, block: NonNull<u8>) {
        if self.bytes + size.layout().size() > SHELF_BYTES {
            self.empty();
        }
        // SAFETY: every size has the room and the alignment for a link.
        unsafe { block.cast::<Link>().write(self.lists[size.0].replace(block)) };
        self.bytes += size.layout().size();
    }

    #[cold]
    fn empty(&mut self) {
        for size in (0..SIZES).map(Size) {
            while let Some(block) = self.take(size) {
                // SAFETY: `System` made it with this layout, and it has left the list.
                unsafe { System.dealloc(block.as_ptr(), size.layout()) };
            }
        }
    }
}

// SAFETY: every block is `System`'s, made with the `rounded` layout, which is no smaller and no less aligned than the one
// asked for. It is in use or on one shelf, never both. Nothing here allocates or unwinds.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(size) = Size::of(layout)
            && let Some(Some(block)) = Shelf::of_this_thread(|shelf| shelf.take(size))
        {
            return block.as_ptr();
        }
        // SAFETY: the caller's size is not zero, so neither is this one.
        unsafe { System.alloc(rounded(layout)) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        unsafe { System.alloc_zeroed(rounded(layout)) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block that was made for this layout, so it is not null.
        unsafe {
            let shelve = |size| Shelf::of_this_thread(|shelf| shelf.put(size, NonNull::new_unchecked(block)));
            if Size::of(layout).and_then(shelve).is_none() {
                System.dealloc(block, rounded(layout));
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller vouches that the block was made for `old`, and that the new size makes a layout. The copy is
        // between two live blocks, of no more than either holds.
        unsafe {
            let new = Layout::from_size_align_unchecked(new_size, old.align());
            match (Size::of(old), Size::of(new)) {
                (None, None) => System.realloc(block, old, new_size),
                (from, to) if from == to => block,
                _ => {
                    let moved = self.alloc(new);
                    if !moved.is_null() {
                        ptr::copy_nonoverlapping(block, moved, old.size().min(new_size));
                        self.dealloc(block, old);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_never_smaller_or_less_aligned_than_was_asked() {
        for (size, alignment) in (1..2000).flat_map(|size| [1, 8, 16, 64].map(|alignment| (size, alignment))) {
            let given = rounded(Layout::from_size_align(size, alignment).unwrap());
            assert!((size..size + SMALLEST).contains(&given.size()) && given.align() >= alignment, "{size}: {given:?}");
            assert_eq!(rounded(given), given);
        }
    }

    #[test]
    fn a_shelf_gives_back_what_it_was_given_and_holds_no_more_than_its_limit() {
        let (mut shelf, size) = (Shelf::EMPTY, Size(SIZES - 1));
        for _ in 0..1000 {
            // SAFETY: the blocks are made with that size's layout, and only their addresses are used afterwards.
            unsafe {
                let block = NonNull::new(System.alloc(size.layout())).unwrap();
                shelf.put(size, block);
                assert_eq!((shelf.take(Size(0)), shelf.take(size)), (None, Some(block)));
                shelf.put(size, block);
            }
            assert!((1..=SHELF_BYTES).contains(&shelf.bytes));
        }
        shelf.empty();
        assert_eq!((shelf.bytes, shelf.take(size)), (0, None));
    }

    #[test]
    fn blocks_keep_their_contents_while_threads_resize_free_and_release() {
        let churn = |seed: u8| {
            let mut random = fastrand::Rng::with_seed(seed.into());
            let mut held: Vec<(*mut u8, Layout, u8)> = Vec::new();
            for round in 0..20_000 {
                match round % 1000 {
                    0 => Heap::take_cache(),
                    500 if random.bool() => release_free_memory(),
                    900 => Heap::leave_cache(),
                    _ => {}
                }
                let (size, mark) = (random.usize(1..1500), random.u8(..));
                // SAFETY: each block is used within its own layout, and is freed once.
                unsafe {
                    let holds = |block, size, mark| std::slice::from_raw_parts(block, size) == vec![mark; size];
                    let (block, layout) = if held.len() < 200 {
                        let layout = Layout::from_size_align(size, 1 << random.u8(..7)).unwrap();
                        (Heap.alloc(layout), layout)
                    } else {
                        let (block, old, mark) = held.swap_remove(random.usize(..held.len()));
                        assert!(holds(block, old.size(), mark));
                        if random.bool() {
                            Heap.dealloc(block, old);
                            continue;
                        }
                        let block = Heap.realloc(block, old, size);
                        assert!(holds(block, old.size().min(size), mark));
                        (block, Layout::from_size_align(size, old.align()).unwrap())
                    };
                    assert!(block.addr().is_multiple_of(layout.align()));
                    block.write_bytes(mark, size);
                    held.push((block, layout, mark));
                }
            }
            Heap::leave_cache();
        };
        std::thread::scope(|scope| (0..8).for_each(|seed| drop(scope.spawn(move || churn(seed)))));
    }
}
