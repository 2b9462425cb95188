//! Threads that copy between a caller's arrays and pinned buffers. One core copies at only a sixth of the rate of a
//! PCIe 5 link.
//!
//! `rayon` was considered, but not built: its threads soon go to sleep, and its scopes cannot be polled for one job.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_queue::SegQueue;

use super::arrays::Arrays;
use super::memcpy::Memcpy;
use super::staging::{Inputs, Outputs};
use super::use_count::UseCount;
use crate::runtime::signal::Signal;

/// Copies are cut into a piece for each thread, within these sizes. Handing out a piece costs about a microsecond.
const SMALLEST_PIECE: usize = 64 << 10;
const LARGEST_PIECE: usize = 256 << 10;
/// More threads add little, because the speed of memory is then the limit.
const MAX_THREADS: usize = 15;
/// A pool with no more threads than this cannot keep up unless the caller copies too.
const SMALL_POOL: usize = 3;
/// How long an idle thread stays awake. This is longer than the gap between two chunks.
const SPIN: Duration = Duration::from_micros(200);

pub(in crate::runtime) struct CopyPool {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    /// For each job of the current scope that may not be done, how many of its pieces are left.
    jobs: Vec<Arc<UseCount>>,
}

struct Shared {
    /// Each piece, with its job's count of the pieces left. A queue with a lock would put the threads to sleep.
    pieces: SegQueue<(Memcpy, Stores, Arc<UseCount>)>,
    /// How many of the threads are to copy. The others sleep.
    active: AtomicUsize,
    is_shutting_down: AtomicBool,
    signal: Signal,
    for_inactive: Signal,
}

/// How a copy writes its destination.
#[derive(Clone, Copy, Debug)]
pub(in crate::runtime) enum Stores {
    /// That is faster if it fits the last cache, and a device can read from there.
    Cached,
    PastTheCaches,
}

/// Starts copies of arrays that are borrowed for `'arrays`.
pub(in crate::runtime) struct CopyScope<'pool, 'arrays> {
    caller: Caller<'pool>,
    jobs: &'pool mut Vec<Arc<UseCount>>,
    /// Invariant, so that arrays with a shorter life cannot be passed.
    arrays: PhantomData<&'arrays mut &'arrays ()>,
}

/// Copies that are under way between some arrays and the buffers `B`. Dropping it waits for them.
pub(in crate::runtime) struct CopyJob<'pool, 'arrays, B> {
    /// This comes first, so that the copies end before the buffers are dropped.
    running: RunningCopies<'pool>,
    buffers: B,
    arrays: Arrays<'arrays>,
}

/// Waits for a job's pieces when it is dropped.
struct RunningCopies<'pool> {
    pieces_left: Arc<UseCount>,
    caller: Caller<'pool>,
}

/// The pool, as the thread that starts jobs uses it.
#[derive(Clone, Copy)]
struct Caller<'pool> {
    shared: &'pool Shared,
    /// Whether this thread copies too while it waits. With a large pool it does better to react to the device at once.
    helps: bool,
}

impl CopyPool {
    /// With a thread for each core but the caller's. If none can be started, the caller does all the copying.
    pub fn new() -> Self {
        let shared = Arc::new(Shared {
            pieces: SegQueue::new(),
            active: 0.into(),
            is_shutting_down: false.into(),
            signal: Signal::new(SPIN),
            for_inactive: Signal::new(Duration::ZERO),
        });
        let spawn = |number| {
            let shared = shared.clone();
            std::thread::Builder::new().name("xclhost-copy".into()).spawn(move || shared.serve(number)).ok()
        };
        let other_cores = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        Self { threads: (0..other_cores.min(MAX_THREADS)).map_while(spawn).collect(), shared, jobs: Vec::new() }
    }

    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    /// Calls `body` with this many of the threads, and then waits for every job that it started, even one that it
    /// leaked (rule 6).
    pub fn scope<'pool, 'arrays, R>(
        &'pool mut self,
        threads: usize,
        body: impl FnOnce(&mut CopyScope<'pool, 'arrays>) -> R,
    ) -> R {
        let threads = threads.min(self.threads.len());
        if self.shared.active.swap(threads, Ordering::SeqCst) < threads {
            self.shared.for_inactive.notify();
        }
        let caller = Caller { shared: &self.shared, helps: threads <= SMALL_POOL };
        body(&mut CopyScope { caller, jobs: &mut self.jobs, arrays: PhantomData })
    }
}

impl Drop for CopyPool {
    fn drop(&mut self) {
        self.shared.is_shutting_down.store(true, Ordering::SeqCst);
        self.shared.signal.notify();
        self.shared.for_inactive.notify();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self, number: usize) {
        let is_shutting_down = || self.is_shutting_down.load(Ordering::SeqCst);
        let is_active = || number < self.active.load(Ordering::SeqCst);
        while !is_shutting_down() {
            self.for_inactive.wait_until(|| is_active() || is_shutting_down());
            while is_active() && self.copy_one() {}
            self.signal.wait_until(|| !self.pieces.is_empty() || !is_active() || is_shutting_down());
        }
    }

    /// Returns whether there was a piece to copy.
    fn copy_one(&self) -> bool {
        let Some((piece, stores, pieces_left)) = self.pieces.pop() else { return false };
        // SAFETY: the piece's job is not done. So it still owns the buffers and the arrays, or has leaked them, and
        // its scope has not ended (rule 6).
        unsafe {
            match stores {
                Stores::Cached => piece.run(),
                Stores::PastTheCaches => piece.run_past_the_caches(),
            }
        }
        pieces_left.remove();
        true
    }
}

impl<'pool, 'arrays> CopyScope<'pool, 'arrays> {
    /// Starts copying the arrays to the start of the buffers.
    pub fn fill(&mut self, inputs: Inputs, arrays: Arrays<'arrays>, stores: Stores) -> CopyJob<'pool, 'arrays, Inputs> {
        let running = self.start(inputs.copies(&arrays, 0), stores);
        CopyJob { running, buffers: inputs, arrays }
    }

    /// Starts copying the start of the buffers to the arrays.
    pub fn empty(
        &mut self,
        outputs: Outputs,
        arrays: Arrays<'arrays>,
        stores: Stores,
    ) -> CopyJob<'pool, 'arrays, Outputs> {
        let running = self.start(outputs.copies(&arrays, 0), stores);
        CopyJob { running, buffers: outputs, arrays }
    }

    /// Lets a moment pass, while the caller has nothing else to do.
    pub fn pause(&self) {
        self.caller.pause();
    }

    fn start(&mut self, copies: impl Iterator<Item = Memcpy>, stores: Stores) -> RunningCopies<'pool> {
        let running = RunningCopies { pieces_left: Arc::default(), caller: self.caller };
        self.jobs.retain(|pieces_left| !pieces_left.is_zero());
        self.jobs.push(running.pieces_left.clone());
        let shared = self.caller.shared;
        let threads = shared.active.load(Ordering::Relaxed).max(1);
        for copy in copies {
            let piece = (copy.size / threads).next_multiple_of(SMALLEST_PIECE).clamp(SMALLEST_PIECE, LARGEST_PIECE);
            running.pieces_left.add(copy.size.div_ceil(piece));
            for offset in (0..copy.size).step_by(piece) {
                shared.pieces.push((copy.part(offset, piece), stores, running.pieces_left.clone()));
            }
        }
        shared.signal.notify();
        running
    }
}

impl Drop for CopyScope<'_, '_> {
    fn drop(&mut self) {
        for pieces_left in self.jobs.drain(..) {
            self.caller.wait_for(&pieces_left);
        }
    }
}

impl<'arrays, B> CopyJob<'_, 'arrays, B> {
    pub fn is_done(&self) -> bool {
        self.running.pieces_left.is_zero()
    }

    /// Waits for the copies, and gives back the buffers and the arrays.
    pub fn finish(self) -> (B, Arrays<'arrays>) {
        drop(self.running);
        (self.buffers, self.arrays)
    }
}

impl Drop for RunningCopies<'_> {
    fn drop(&mut self) {
        self.caller.wait_for(&self.pieces_left);
    }
}

impl Caller<'_> {
    fn pause(self) {
        if !self.helps || !self.shared.copy_one() {
            std::thread::yield_now();
        }
    }

    fn wait_for(self, pieces_left: &UseCount) {
        if !pieces_left.is_zero() {
            // A panic in `start` may have left pieces in the queue that no thread has been told of.
            self.shared.signal.notify();
        }
        while !pieces_left.is_zero() {
            self.pause();
        }
    }
}
