//! How many slots use a compute unit, and when its launches ran. Every lookup of its kernel shares this.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use xclhost_base::lock;

use crate::opencl::{Event, Progress};

/// The search for finished launches stops after this many unfinished ones.
const LOOKAHEAD: usize = 64;

/// The use of one compute unit.
#[derive(Default)]
pub(crate) struct Usage {
    slots: AtomicUsize,
    launches: Mutex<Launches>,
}

/// Corrects the start times of launches. XRT takes a launch's start time when it hands it to the driver, which may
/// then keep it waiting for the compute unit. A launch really starts no sooner than the previous one ends.
#[derive(Default)]
struct Launches {
    count: u64,
    /// Each with its ticket.
    running: VecDeque<(u64, Event)>,
    last_end: u64,
    /// When each finished launch ran, by its ticket, until that is passed to [`Usage::finish`].
    finished: HashMap<u64, Range<u64>>,
}

/// Counts one slot as using the compute unit, until this is dropped.
pub(crate) struct User(Arc<Usage>);

impl Usage {
    pub fn slots(&self) -> usize {
        self.slots.load(Ordering::Relaxed)
    }

    /// Counts one more slot.
    pub fn join(self: &Arc<Self>) -> User {
        self.slots.fetch_add(1, Ordering::Relaxed);
        User(self.clone())
    }

    /// Notes a launch, and gives the ticket that must be passed to [`Self::finish`].
    pub fn begin(&self, launch: &Event) -> u64 {
        let launches = &mut *lock(&self.launches);
        launches.count += 1;
        launches.running.push_back((launches.count, launch.clone()));
        launches.count
    }

    /// Forgets a launch, and gives when it really ran if it is complete.
    pub fn finish(&self, ticket: u64) -> Option<Range<u64>> {
        let launches = &mut *lock(&self.launches);
        let mut ended = SmallVec::<[(u64, Range<u64>); 4]>::new();
        let mut position = 0;
        while position < LOOKAHEAD
            && let Some((number, event)) = launches.running.get(position)
        {
            if event.poll() == Progress::Complete {
                ended.extend(event.span().map(|span| (*number, span)));
                launches.running.remove(position);
            } else {
                position += 1;
            }
        }
        ended.sort_unstable_by_key(|(_, span)| span.end);
        for (number, span) in ended {
            launches.finished.insert(number, span.start.max(launches.last_end.min(span.end))..span.end);
            launches.last_end = launches.last_end.max(span.end);
        }
        let span = launches.finished.remove(&ticket);
        if span.is_none() {
            launches.running.retain(|&(number, _)| number != ticket);
        }
        span
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.slots.fetch_sub(1, Ordering::Relaxed);
    }
}
