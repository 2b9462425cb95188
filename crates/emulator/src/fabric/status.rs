//! What a worker shows of itself: which of its threads wait, and for what.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use serde::{Deserialize, Serialize};

use super::{Fabric, Layout, Side};

const ROUNDS: usize = 0;
const ACTIVITY: usize = 4;
/// How many of the places have ever been taken.
const TAKEN: usize = 8;
/// Each place is a thread's id, and then its wait.
const PLACES: usize = 64;
const MAX_THREADS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// On a stream inside the kernel.
    Inner(Side),
    /// On the stream argument at this position.
    Port(usize, Side),
    /// A thread that runs for ever is finding nothing to do.
    Polling,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Status(usize);

impl Status {
    pub fn new(layout: &mut Layout) -> Self {
        Self(layout.reserve(PLACES + 8 * MAX_THREADS))
    }

    /// For a worker that has ended.
    pub fn reset(self, fabric: &Fabric) {
        fabric.write(self.0, &vec![0; PLACES + 8 * self.taken(fabric)]);
    }

    /// How often a free-running kernel has returned.
    pub fn rounds(self, fabric: &Fabric) -> u32 {
        fabric.word(self.0 + ROUNDS).load(SeqCst)
    }

    pub fn count_round(self, fabric: &Fabric) {
        let rounds = fabric.word(self.0 + ROUNDS);
        rounds.store(rounds.load(Relaxed).wrapping_add(1), Release);
    }

    /// Changes whenever a wait begins or ends.
    pub fn activity(self, fabric: &Fabric) -> u32 {
        fabric.word(self.0 + ACTIVITY).load(SeqCst)
    }

    /// A thread that gets no place counts as running.
    pub fn take_place(self, fabric: &Fabric, thread: u32) -> Option<usize> {
        let place = (0..MAX_THREADS)
            .find(|&place| self.at(fabric, place, 0).compare_exchange(0, thread, SeqCst, SeqCst).is_ok())?;
        fabric.word(self.0 + TAKEN).fetch_max(place as u32 + 1, SeqCst);
        Some(place)
    }

    pub fn leave_place(self, fabric: &Fabric, place: usize) {
        self.show(fabric, place, None);
        self.at(fabric, place, 0).store(0, SeqCst);
    }

    pub fn show(self, fabric: &Fabric, place: usize, wait: Option<Wait>) {
        let code = match wait {
            None => 0,
            Some(Wait::Polling) => 1,
            Some(Wait::Inner(side)) => 2 + side as u32,
            Some(Wait::Port(arg, side)) => 4 + 2 * arg as u32 + side as u32,
        };
        self.at(fabric, place, 4).store(code, SeqCst);
        fabric.word(self.0 + ACTIVITY).fetch_add(1, SeqCst);
    }

    /// For a unit that has no threads of its own.
    pub fn show_alone(self, fabric: &Fabric, wait: Option<Wait>) {
        fabric.word(self.0 + TAKEN).store(1, SeqCst);
        self.show(fabric, 0, wait);
    }

    /// Each thread that waits, by its id.
    pub fn waits(self, fabric: &Fabric) -> Vec<(u32, Wait)> {
        let shown = |place| {
            let code = self.at(fabric, place, 4).load(SeqCst);
            let side = if code.is_multiple_of(2) { Side::Reader } else { Side::Writer };
            let wait = match code {
                0 => return None,
                1 => Wait::Polling,
                2 | 3 => Wait::Inner(side),
                _ => Wait::Port(code as usize / 2 - 2, side),
            };
            Some((self.at(fabric, place, 0).load(SeqCst), wait))
        };
        (0..self.taken(fabric)).filter_map(shown).collect()
    }

    fn taken(self, fabric: &Fabric) -> usize {
        (fabric.word(self.0 + TAKEN).load(SeqCst) as usize).min(MAX_THREADS)
    }

    fn at(self, fabric: &Fabric, place: usize, field: usize) -> &AtomicU32 {
        fabric.word(self.0 + PLACES + 8 * place + field)
    }
}
