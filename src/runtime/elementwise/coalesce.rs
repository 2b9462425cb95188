//! Joins small calls from many threads into one launch.
//!
//! A call copies itself into an open batch, or opens one and leads it. The leader launches as soon
//! as a compute unit is free, so calls gather only while they could not have run anyway.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use xclhost_base::{ErrorKind, Result, error, lock};

use super::Settings;
use super::operands::Call;
use super::signal::Signal;
use super::station::{Staging, Station};

/// A few launches on real hardware.
const SPIN: Duration = Duration::from_micros(300);
/// Besides those whose launches run, one station fills and one empties.
pub(super) const EXTRA_STATIONS: usize = 2;

pub(super) struct Coalescer {
    /// The size of the stations' buffers.
    chunk: usize,
    desk: Mutex<Desk>,
    /// How many more launches may run at once.
    permits: AtomicUsize,
    /// Counts the times that a batch has opened or a station has come back.
    changes: AtomicUsize,
    signal: Signal,
}

struct Desk {
    open: Vec<Open>,
    /// One for each station that is free, and `None` if it has yet to be made.
    free: Vec<Option<Station>>,
}

/// A batch that can still be joined.
struct Open {
    batch: Arc<Batch>,
    /// The leader's, for comparing.
    call: Call,
    inputs: Arc<Staging>,
    items: usize,
}

#[derive(Default)]
struct Batch {
    /// Where the results are, and how many items there were.
    outcome: OnceLock<(Result<Staging>, usize)>,
    station: Mutex<Option<Station>>,
}

/// One call's part in a batch. The last to be dropped frees the station.
struct Member<'a> {
    coalescer: &'a Coalescer,
    batch: Option<Arc<Batch>>,
}

impl Coalescer {
    pub fn new(settings: &Settings, chunk: usize) -> Self {
        let units = settings.kernel.units();
        // Emulated cards run on this machine's cores, which waiting threads must leave to them.
        let (permits, spin) = match units[0].device.emulation() {
            Some(_) => (settings.kernel.devices().len(), Duration::ZERO),
            None => (units.len(), SPIN),
        };
        let desk = Desk { open: Vec::new(), free: (0..permits + EXTRA_STATIONS).map(|_| None).collect() };
        Self { chunk, desk: desk.into(), permits: permits.into(), changes: 0.into(), signal: Signal::new(spin) }
    }

    pub fn run(&self, settings: &Settings, call: &Call) -> Result<()> {
        match self.take_part(settings, call, call.capacity(self.chunk)) {
            // Another call's data may have crashed the kernel, so each runs again alone.
            (Err(cause), items) if cause.kind() == ErrorKind::Fault && items > call.items => {
                self.run_alone(settings, call)
            }
            (outcome, _) => outcome,
        }
    }

    /// Gives the call a launch of its own.
    pub fn run_alone(&self, settings: &Settings, call: &Call) -> Result<()> {
        self.take_part(settings, call, 0).0
    }

    /// Shares a launch of up to `capacity` items, and says how many it had.
    fn take_part(&self, settings: &Settings, call: &Call, capacity: usize) -> (Result<()>, usize) {
        let own = 0..call.items;
        let (member, at) = loop {
            let seen = self.changes.load(SeqCst);
            let mut desk = lock(&self.desk);
            let suits =
                |open: &&mut Open| open.items + call.items <= capacity && open.call.is_like(call, settings.count);
            if let Some(open) = desk.open.iter_mut().find(suits) {
                let (at, inputs) = (open.items, open.inputs.clone());
                let member = Member { coalescer: self, batch: Some(open.batch.clone()) };
                open.items += call.items;
                drop(desk);
                // SAFETY: this part of the buffers is ours, and the launch waits until `inputs` is dropped.
                inputs.copies_in(call, &own, at).for_each(|copy| unsafe { copy.run() });
                break (member, at);
            }
            if let Some(station) = desk.free.pop() {
                break (self.lead(settings, call, capacity > 0, station, desk), 0);
            }
            drop(desk);
            self.signal.wait_until(|| self.changes.load(SeqCst) != seen);
        };
        let outcome = &member.batch().outcome;
        self.signal.spin_until(|| outcome.get().is_some());
        let (results, items) = outcome.wait();
        // SAFETY: the call lends us its arrays, and the station is not used again while we are a member.
        let copied =
            results.as_ref().map(|results| results.copies_out(call, &own, at).for_each(|copy| unsafe { copy.run() }));
        (copied.map_err(Clone::clone), *items)
    }

    /// Opens a batch, and runs it. `desk` stays locked until it can be joined, if that is quick.
    fn lead<'a>(
        &'a self,
        settings: &Settings,
        call: &Call,
        is_shared: bool,
        station: Option<Station>,
        desk: MutexGuard<'_, Desk>,
    ) -> Member<'a> {
        let (batch, desk) = (Arc::<Batch>::default(), station.is_some().then_some(desk));
        let (member, mut items) = (Member { coalescer: self, batch: Some(batch.clone()) }, call.items);
        let run = || {
            let mut station = station.map_or_else(|| Station::new(settings, self.chunk), Ok)?;
            let inputs = Arc::new(station.inputs(call)?);
            let mut desk = desk.unwrap_or_else(|| lock(&self.desk));
            desk.open.extend(is_shared.then(|| Open {
                batch: batch.clone(),
                call: call.clone(),
                inputs: inputs.clone(),
                items,
            }));
            drop(desk);
            self.announce();
            // SAFETY: the start of the buffers is ours.
            inputs.copies_in(call, &(0..call.items), 0).for_each(|copy| unsafe { copy.run() });

            self.signal.wait_until(|| self.permits.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok());
            items = lock(&self.desk).close(&batch).unwrap_or(items);
            while Arc::strong_count(&inputs) > 1 {
                std::thread::yield_now();
            }
            // Unlike the count, this orders the others' copies before the launch.
            drop(Arc::into_inner(inputs));
            let ran = station.start(call, items).and_then(|submission| submission.wait());
            self.permits.fetch_add(1, SeqCst);
            self.signal.notify();
            // A station that failed may be stuck or stale, and is not kept.
            let results = ran.and_then(|_| station.outputs(call))?;
            *lock(&batch.station) = Some(station);
            Ok(results)
        };
        // Even a leader that panics must leave nobody waiting.
        let results = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        let _ = batch
            .outcome
            .set((results.unwrap_or_else(|_| Err(error!(Device, "the thread that ran this launch panicked"))), items));
        member
    }

    fn announce(&self) {
        self.changes.fetch_add(1, SeqCst);
        self.signal.notify();
    }
}

impl Desk {
    /// Gives the batch's number of items, if it was open.
    fn close(&mut self, batch: &Arc<Batch>) -> Option<usize> {
        let position = self.open.iter().position(|open| Arc::ptr_eq(&open.batch, batch))?;
        Some(self.open.remove(position).items)
    }
}

impl Member<'_> {
    fn batch(&self) -> &Batch {
        self.batch.as_ref().expect("it is taken only in the destructor")
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        if let Some(Batch { outcome, station }) = self.batch.take().and_then(Arc::into_inner) {
            drop(outcome);
            lock(&self.coalescer.desk).free.push(lock(&station).take());
            self.coalescer.announce();
        }
    }
}
