//! Threads that copy memory. One core copies at a sixth of the rate of a PCIe 5 link.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_queue::SegQueue;

use super::memcpy::Memcpy;
use super::signal::Signal;

/// Small enough to share one chunk among the threads.
const PIECE: usize = 64 << 10;
/// More add little, as memory itself is then the limit.
const MOST_THREADS: usize = 15;
/// Up to this many threads cannot keep up without the caller.
const SMALL_CREW: usize = 3;
/// Longer than the gap between two chunks.
const SPIN: Duration = Duration::from_micros(200);

pub(super) struct Crew {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    /// Each with its job's count of pieces left. A lock here would put the threads to sleep.
    pieces: SegQueue<(Memcpy, Arc<AtomicUsize>)>,
    is_dismissed: AtomicBool,
    signal: Signal,
}

/// Copies that are under way. Dropping it waits for them.
pub(super) struct Job<'a> {
    left: Arc<AtomicUsize>,
    crew: &'a Crew,
}

impl Crew {
    /// With a thread for each core but the caller's. If none can be started, the caller does it all.
    pub fn new() -> Self {
        let shared =
            Arc::new(Shared { pieces: SegQueue::new(), is_dismissed: false.into(), signal: Signal::new(SPIN) });
        let spawn = |_| {
            let shared = shared.clone();
            let work = move || {
                let is_dismissed = || shared.is_dismissed.load(Ordering::SeqCst);
                while !is_dismissed() {
                    while shared.copy_one() {}
                    shared.signal.wait_until(|| !shared.pieces.is_empty() || is_dismissed());
                }
            };
            std::thread::Builder::new().name("xclhost-copy".into()).spawn(work).ok()
        };
        let others = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        Self { threads: (0..others.min(MOST_THREADS)).filter_map(spawn).collect(), shared }
    }

    /// # Safety
    /// As for [`Memcpy::run`], until the job is done or dropped. It must not be forgotten.
    pub unsafe fn start(&self, copies: impl Iterator<Item = Memcpy>) -> Job<'_> {
        let left = Arc::new(AtomicUsize::new(0));
        for copy in copies {
            left.fetch_add(copy.size.div_ceil(PIECE), Ordering::Relaxed);
            for at in (0..copy.size).step_by(PIECE) {
                self.shared.pieces.push((copy.part(at, PIECE), left.clone()));
            }
        }
        self.shared.signal.notify();
        Job { left, crew: self }
    }

    /// Passes a moment. The caller of a small crew copies too, and that of a large one stays alert.
    pub fn pause(&self) {
        if self.threads.len() > SMALL_CREW || !self.shared.copy_one() {
            std::thread::yield_now();
        }
    }
}

impl Shared {
    /// Says whether there was a piece.
    fn copy_one(&self) -> bool {
        let Some((copy, left)) = self.pieces.pop() else { return false };
        // SAFETY: its job is not done, so whoever started it still keeps both sides.
        unsafe { copy.run_past_the_caches() };
        left.fetch_sub(1, Ordering::Release);
        true
    }
}

impl Job<'_> {
    pub fn is_done(&self) -> bool {
        self.left.load(Ordering::Acquire) == 0
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        while !self.is_done() {
            self.crew.pause();
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.shared.is_dismissed.store(true, Ordering::SeqCst);
        self.shared.signal.notify();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
