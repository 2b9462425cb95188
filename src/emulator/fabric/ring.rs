//! A stream between two compute units: a bounded queue of beats, with one writer and one reader.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use serde::{Deserialize, Serialize};

use super::{Fabric, Layout, sleep_while, wake};

// Each end's words have a cache line of their own.
const WRITTEN: usize = 0;
/// The count of the beat that is in the first slot.
const BASE: usize = 4;
const LIMIT: usize = 8;
const READ: usize = 64;
const SLEEPING: usize = 128;
const SLOTS: usize = 256;

/// The most that a ring grows to.
const ELASTIC_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::emulator) enum Side {
    Reader,
    Writer,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::emulator) struct Ring {
    start: usize,
    beat: usize,
    /// A power of two, so that the counts can wrap.
    slots: u32,
    depth: u32,
}

impl Ring {
    /// `width` is the bytes of data in a beat. Only an elastic ring has room to [`Self::grow`].
    pub fn new(layout: &mut Layout, width: usize, depth: u32, elastic: bool) -> Self {
        // As `beat` in xclhost_beat.h: data, keep, strb, and then last, user, id and dest.
        let beat = width + 2 * width.div_ceil(8) + 17;
        let slots = depth.max(if elastic { (ELASTIC_BYTES / beat / 2) as u32 } else { 1 }).next_power_of_two();
        Self { start: layout.reserve(SLOTS + beat * slots as usize), beat, slots, depth }
    }

    /// Empties it. Neither end may be in use.
    pub fn reset(self, fabric: &Fabric) {
        for (word, value) in [(WRITTEN, 0), (BASE, 0), (READ, 0), (LIMIT, self.depth)] {
            fabric.word(self.start + word).store(value, SeqCst);
        }
    }

    pub fn held(self, fabric: &Fabric) -> u32 {
        let read = fabric.word(self.start + READ).load(SeqCst);
        fabric.word(self.start + WRITTEN).load(SeqCst).wrapping_sub(read)
    }

    pub fn limit(self, fabric: &Fabric) -> u32 {
        fabric.word(self.start + LIMIT).load(SeqCst).min(self.slots)
    }

    /// Changes whenever a beat moves.
    pub fn progress(self, fabric: &Fabric) -> u64 {
        [WRITTEN, READ].into_iter().map(|word| u64::from(fabric.word(self.start + word).load(SeqCst))).sum()
    }

    pub fn is_ready(self, fabric: &Fabric, side: Side) -> bool {
        match side {
            Side::Reader => self.held(fabric) > 0,
            Side::Writer => self.held(fabric) < self.limit(fabric),
        }
    }

    /// Raises the limit, and says whether there was room to.
    pub fn grow(self, fabric: &Fabric) -> bool {
        let limit = self.limit(fabric);
        fabric.word(self.start + LIMIT).store(limit.saturating_mul(16).min(self.slots), SeqCst);
        self.rouse_writer(fabric);
        limit < self.slots
    }

    pub fn rouse_writer(self, fabric: &Fabric) {
        wake(fabric.word(self.start + READ));
    }

    pub fn try_write(self, fabric: &Fabric, beat: &[u8]) -> bool {
        let held = self.held(fabric);
        if held >= self.limit(fabric) {
            return false;
        }
        let count = fabric.word(self.start + WRITTEN).load(Relaxed);
        // Starting again at the first slot keeps an elastic ring from touching all its pages.
        if held == 0 {
            fabric.word(self.start + BASE).store(count, Relaxed);
        }
        fabric.write(self.slot(fabric, count), &beat[..beat.len().min(self.beat)]);
        self.publish(fabric, WRITTEN, count, Side::Reader);
        true
    }

    pub fn try_read(self, fabric: &Fabric, beat: &mut [u8]) -> bool {
        if self.held(fabric) == 0 {
            return false;
        }
        self.publish(fabric, READ, self.peek(fabric, beat), Side::Writer);
        true
    }

    /// Copies the first beat, of a ring that has one, and gives its count.
    pub fn peek(self, fabric: &Fabric, beat: &mut [u8]) -> u32 {
        let (count, size) = (fabric.word(self.start + READ).load(Relaxed), beat.len().min(self.beat));
        fabric.read(self.slot(fabric, count), &mut beat[..size]);
        count
    }

    /// Sleeps until `side` can go on.
    pub fn wait(self, fabric: &Fabric, side: Side) {
        let theirs = fabric.word(self.start + if side == Side::Reader { WRITTEN } else { READ });
        loop {
            fabric.word(self.sleeping(side)).store(1, SeqCst);
            let seen = theirs.load(SeqCst);
            if self.is_ready(fabric, side) {
                return;
            }
            sleep_while(theirs, seen, None);
        }
    }

    fn slot(self, fabric: &Fabric, count: u32) -> usize {
        let number = count.wrapping_sub(fabric.word(self.start + BASE).load(Acquire)) % self.slots;
        self.start + SLOTS + number as usize * self.beat
    }

    fn publish(self, fabric: &Fabric, ours: usize, count: u32, other: Side) {
        let (ours, sleeping) = (fabric.word(self.start + ours), fabric.word(self.sleeping(other)));
        ours.store(count.wrapping_add(1), SeqCst);
        if sleeping.load(SeqCst) != 0 && sleeping.swap(0, SeqCst) != 0 {
            wake(ours);
        }
    }

    fn sleeping(self, side: Side) -> usize {
        self.start + SLEEPING + 4 * side as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(depth: u32, elastic: bool) -> (Ring, Fabric) {
        let mut layout = Layout::new();
        let ring = Ring::new(&mut layout, 4, depth, elastic);
        let fabric = Fabric::create(&layout).unwrap();
        ring.reset(&fabric);
        (ring, fabric)
    }

    #[test]
    fn it_behaves_as_a_bounded_queue_even_as_its_counts_wrap() {
        let mut random = fastrand::Rng::with_seed(5);
        for depth in [1, 3, 16] {
            let (ring, fabric) = ring(depth, true);
            for word in [WRITTEN, READ] {
                fabric.word(ring.start + word).store(u32::MAX - 100, SeqCst);
            }
            let (mut model, mut limit) = (std::collections::VecDeque::new(), depth);
            for step in 0..4000u32 {
                if step == 2000 {
                    assert!(ring.grow(&fabric));
                    limit *= 16;
                }
                if random.u8(..9) < 5 {
                    let fits = model.len() < limit as usize;
                    assert_eq!(ring.try_write(&fabric, &step.to_le_bytes()), fits);
                    model.extend(fits.then_some(step));
                } else {
                    let mut beat = [0; 4];
                    assert_eq!(
                        ring.try_read(&fabric, &mut beat).then_some(u32::from_le_bytes(beat)),
                        model.pop_front()
                    );
                }
            }
        }
    }

    #[test]
    fn two_threads_lose_no_beat_and_no_wake_up() {
        let (ring, fabric) = ring(2, false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for number in 0..20_000u32 {
                    ring.wait(&fabric, Side::Writer);
                    assert!(ring.try_write(&fabric, &number.to_le_bytes()));
                }
            });
            for number in 0..20_000u32 {
                let mut beat = [0; 4];
                ring.wait(&fabric, Side::Reader);
                assert!(ring.try_read(&fabric, &mut beat) && beat == number.to_le_bytes());
            }
        });
        assert!(!ring.grow(&fabric));
    }
}
