//! Counts the users of some memory, so that another thread can learn when all of them have finished with it.
//!
//! Memory safety depends on this count, and on the flag by which a swap closes an image. The tests model both with
//! `loom`. The count is generic over its atomic so that they run this same code.

use std::sync::atomic::{AtomicUsize, Ordering};

/// The operations of [`AtomicUsize`] that a count needs.
pub(super) trait Atomic: Default {
    fn load(&self, order: Ordering) -> usize;
    fn store(&self, value: usize, order: Ordering);
    fn add(&self, value: usize, order: Ordering);
    fn subtract(&self, value: usize, order: Ordering);
}

impl Atomic for AtomicUsize {
    fn load(&self, order: Ordering) -> usize {
        AtomicUsize::load(self, order)
    }

    fn store(&self, value: usize, order: Ordering) {
        AtomicUsize::store(self, value, order);
    }

    fn add(&self, value: usize, order: Ordering) {
        self.fetch_add(value, order);
    }

    fn subtract(&self, value: usize, order: Ordering) {
        self.fetch_sub(value, order);
    }
}

#[derive(Default)]
pub(super) struct UseCount<A: Atomic = AtomicUsize>(A);

/// Counts as one user until it is dropped.
pub(super) struct Use<'a, A: Atomic = AtomicUsize>(&'a UseCount<A>);

impl<A: Atomic> UseCount<A> {
    /// Adds users. The thread that calls [`Self::is_zero`] must be this one, or take a lock that this one holds now.
    pub fn add(&self, users: usize) {
        self.0.add(users, Ordering::Relaxed);
    }

    /// Removes one user, who must not touch the memory again. This needs no lock.
    pub fn remove(&self) {
        self.0.subtract(1, Ordering::Release);
    }

    /// Adds one user, as [`Self::add`] does, until the result is dropped.
    pub fn begin(&self) -> Use<'_, A> {
        self.add(1);
        Use(self)
    }

    /// If this is true, all that the users did to the memory happened before the call.
    pub fn is_zero(&self) -> bool {
        self.0.load(Ordering::Acquire) == 0
    }

    /// Discounts each [`Use`] that was leaked. There must be no live one, and the same lock must be held as for `add`.
    pub fn reset(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

impl<A: Atomic> Drop for Use<'_, A> {
    fn drop(&mut self) {
        self.0.remove();
    }
}

/// `loom` runs each model in every order that the memory model allows. It panics if two accesses to the cell that
/// stands for the memory are not ordered.
#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use loom::cell::UnsafeCell;
    use loom::sync::Mutex;
    use loom::sync::atomic::AtomicBool;
    use loom::thread;

    use super::*;

    /// `loom`'s atomic. If a parameter is false, that ordering is weakened to `Relaxed`.
    #[derive(Default)]
    struct Modelled<const ACQUIRES: bool, const RELEASES: bool>(loom::sync::atomic::AtomicUsize);

    type AsWritten = Modelled<true, true>;
    type WithoutAcquire = Modelled<false, true>;
    type WithoutRelease = Modelled<true, false>;

    impl<const ACQUIRES: bool, const RELEASES: bool> Modelled<ACQUIRES, RELEASES> {
        fn weakened(order: Ordering) -> Ordering {
            match order {
                Ordering::Acquire if !ACQUIRES => Ordering::Relaxed,
                Ordering::Release if !RELEASES => Ordering::Relaxed,
                order => order,
            }
        }
    }

    impl<const ACQUIRES: bool, const RELEASES: bool> Atomic for Modelled<ACQUIRES, RELEASES> {
        fn load(&self, order: Ordering) -> usize {
            self.0.load(Self::weakened(order))
        }

        fn store(&self, value: usize, order: Ordering) {
            self.0.store(value, Self::weakened(order));
        }

        fn add(&self, value: usize, order: Ordering) {
            self.0.fetch_add(value, Self::weakened(order));
        }

        fn subtract(&self, value: usize, order: Ordering) {
            self.0.fetch_sub(value, Self::weakened(order));
        }
    }

    #[derive(Default)]
    struct Bytes(UnsafeCell<()>);

    // SAFETY: the cell is empty. It only tells `loom` of each access.
    unsafe impl Sync for Bytes {}

    impl Bytes {
        fn read(&self) {
            self.0.with(|_| ());
        }

        fn write(&self) {
            self.0.with_mut(|_| ());
        }
    }

    /// The parts of a buffer that rule 5 is about.
    #[derive(Default)]
    struct Buffer<A: Atomic> {
        /// As `device::Image` has it.
        image_is_closed: AtomicBool,
        /// Stands for the lock on the buffer's state.
        is_evicted: Mutex<bool>,
        accesses: UseCount<A>,
        host_copy: Bytes,
    }

    impl<A: Atomic> Buffer<A> {
        fn access(&self, is_exclusive: bool) -> Option<Use<'_, A>> {
            let is_evicted = self.is_evicted.lock().unwrap();
            if *is_evicted || self.image_is_closed.load(Ordering::SeqCst) {
                return None;
            }
            if is_exclusive {
                self.accesses.reset();
            }
            Some(self.accesses.begin())
        }

        fn read(&self) {
            if let Some(_access) = self.access(false) {
                self.host_copy.read();
            }
        }

        /// The steps of a swap: `Image::close`, then `Storage::obstacle`, and then `Storage::evict`.
        fn swap(&self, closes_first: bool) {
            self.image_is_closed.store(closes_first, Ordering::SeqCst);
            let state = self.is_evicted.lock().unwrap();
            let is_unused = self.accesses.is_zero();
            drop(state);
            if is_unused {
                let mut is_evicted = self.is_evicted.lock().unwrap();
                *is_evicted = true;
                self.host_copy.write();
            }
        }
    }

    /// Runs each of `users` on a thread of its own, while this one tries to free the buffer.
    fn model_a_swap<A: Atomic + Send + Sync + 'static>(closes_first: bool, users: &'static [fn(&Buffer<A>)]) {
        loom::model(move || {
            let buffer = Arc::new(Buffer::<A>::default());
            let mut threads = Vec::new();
            for user in users {
                let buffer = buffer.clone();
                threads.push(thread::spawn(move || user(&buffer)));
            }
            buffer.swap(closes_first);
            for thread in threads {
                thread.join().unwrap();
            }
        });
    }

    /// Two threads each copy one piece of a job, and its owner then uses both pieces.
    fn model_a_copy<A: Atomic + Send + Sync + 'static>() {
        loom::model(|| {
            let job = Arc::new((UseCount::<A>::default(), [Bytes::default(), Bytes::default()]));
            let (pieces_left, pieces) = &*job;
            pieces_left.add(pieces.len());
            for index in 0..pieces.len() {
                let job = job.clone();
                thread::spawn(move || {
                    let (pieces_left, pieces) = &*job;
                    pieces[index].write();
                    pieces_left.remove();
                });
            }
            while !pieces_left.is_zero() {
                thread::yield_now();
            }
            pieces.iter().for_each(Bytes::read);
        });
    }

    #[test]
    fn a_swap_never_frees_memory_under_its_readers() {
        model_a_swap::<AsWritten>(true, &[Buffer::read, Buffer::read]);
    }

    #[test]
    fn a_swap_never_frees_memory_under_a_writer_that_follows_a_leaked_guard() {
        model_a_swap::<AsWritten>(
            true,
            &[|buffer| {
                std::mem::forget(buffer.access(false));
                if let Some(_access) = buffer.access(true) {
                    buffer.host_copy.write();
                }
            }],
        );
    }

    #[test]
    fn a_finished_copy_is_seen_whole() {
        model_a_copy::<AsWritten>();
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_of_a_swap_finds_a_missing_acquire() {
        model_a_swap::<WithoutAcquire>(true, &[Buffer::read]);
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_of_a_swap_finds_an_image_that_was_not_closed() {
        model_a_swap::<AsWritten>(false, &[Buffer::read]);
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_of_a_copy_finds_a_missing_release() {
        model_a_copy::<WithoutRelease>();
    }
}
