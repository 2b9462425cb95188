//! Joins small calls from many threads into one launch.
//!
//! A call copies its inputs into an open batch, or else opens a batch and becomes its leader. The leader launches at
//! once if nothing is running. Beside a running launch it needs a free compute unit, and its share of the calls that
//! are under way. Otherwise more units would only make the batches smaller, and each launch costs the host the same.
//! Where cores are scarce it always needs its share, and calls sleep while they wait.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use xclhost_base::{Cause, ErrorKind, Result, lock};

use super::call::{Call, Scalars};
use super::chunk_slot::ChunkSlot;
use super::error::ElementwiseError;
use super::settings::Settings;
use crate::device::Device;
use crate::runtime::memory::{Outputs, SharedInputs};
use crate::runtime::signal::Signal;

/// How long a waiting call stays awake. A few launches on real hardware take this long.
const SPIN: Duration = Duration::from_micros(300);
/// Besides the slots whose launches are running, one is being filled and one emptied.
pub(super) const EXTRA_SLOTS: usize = 2;

/// What many threads write is padded, so that a write does not disturb those that are polling something else.
pub(super) struct Coalescer {
    /// The size of the slots' buffers.
    chunk: usize,
    state: CachePadded<Mutex<State>>,
    /// How many launches may run at once.
    most_launches: usize,
    is_emulated: bool,
    /// See [`Self::are_cores_scarce`].
    followers_for_scarcity: Option<usize>,
    /// The card of all its slots, if emulated launches run one at a time. Taking turns between cards would only keep
    /// more threads awake.
    only_device: OnceLock<Device>,
    /// How many launches are running.
    launches: CachePadded<AtomicUsize>,
    /// How many batches have a leader, and have not been launched.
    waiting_batches: CachePadded<AtomicUsize>,
    /// How many calls have joined a batch that another leads, and have not yet returned.
    followers: CachePadded<AtomicUsize>,
    /// Goes up whenever a batch opens or a slot becomes free, so that a waiting call knows when to look again.
    changes: CachePadded<AtomicUsize>,
    signal: Signal,
}

struct State {
    open_batches: Vec<OpenBatch>,
    /// `None` stands for a slot that has yet to be made.
    free_slots: Vec<Option<ChunkSlot>>,
}

/// A batch that can still be joined.
struct OpenBatch {
    batch: Arc<Batch>,
    /// The leader's. A call that joins must have the same.
    scalars: Scalars,
    inputs: SharedInputs,
}

/// The calls that share one launch.
#[derive(Default)]
struct Batch {
    /// How many calls have joined its leader.
    followers: AtomicUsize,
    outcome: CachePadded<OnceLock<BatchOutcome>>,
    /// The slot that ran it, if it succeeded.
    slot: Mutex<Option<ChunkSlot>>,
}

struct BatchOutcome {
    outputs: Result<Outputs>,
    /// The items of all its calls.
    items: usize,
}

/// One call's share in a batch. The last to be dropped frees the batch's slot.
struct Member<'a> {
    coalescer: &'a Coalescer,
    /// `None` only while it is being dropped.
    batch: Option<Arc<Batch>>,
    /// Where the call's items start in the batch.
    first_item: usize,
    is_follower: bool,
}

impl Coalescer {
    pub fn new(settings: &Settings, chunk: usize) -> Self {
        let units = settings.kernel.units();
        // Emulated cards run on this machine's cores, which waiting threads must leave to them. A launch takes two:
        // one for the kernel, and one for the thread in which XRT polls for its end without a pause.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (most_launches, followers_for_scarcity) = if units[0].is_emulated() {
            (settings.kernel.devices().len().min(cores / 2).max(1), Some(0))
        } else if units[0].is_on_card() {
            (units.len(), Some(cores))
        } else {
            // A GPU ends a launch sooner than a thread can be woken.
            (units.len(), None)
        };
        let free_slots = (0..most_launches + EXTRA_SLOTS).map(|_| None).collect();
        Self {
            chunk,
            state: Mutex::new(State { open_batches: Vec::new(), free_slots }).into(),
            most_launches,
            is_emulated: units[0].is_emulated(),
            followers_for_scarcity,
            only_device: OnceLock::new(),
            launches: CachePadded::default(),
            waiting_batches: CachePadded::default(),
            followers: CachePadded::default(),
            changes: CachePadded::default(),
            signal: Signal::new(SPIN),
        }
    }

    /// Runs the call, in a launch that others may share.
    pub fn run(&self, settings: &Settings, call: &mut Call<'_>) -> Result<()> {
        let (result, batch_items) = self.join_or_lead(settings, call, call.capacity(self.chunk)).finish(call);
        match result {
            // Another call's data may have crashed the kernel, so each runs again alone.
            Err(cause) if cause.kind() == ErrorKind::Fault && batch_items > call.items() => {
                self.run_alone(settings, call)
            }
            result => result,
        }
    }

    /// Gives the call a launch of its own.
    pub fn run_alone(&self, settings: &Settings, call: &mut Call<'_>) -> Result<()> {
        let (result, _) = self.join_or_lead(settings, call, 0).finish(call);
        result
    }

    /// Puts the call in a batch of up to `capacity` items. With a capacity of 0 it is alone in its batch.
    fn join_or_lead(&self, settings: &Settings, call: &Call<'_>, capacity: usize) -> Member<'_> {
        loop {
            let changes_seen = self.changes.load(SeqCst);
            let mut state = self.state();
            if let Some(open) = state.open_batches.iter_mut().find(|open| open.can_take(call, capacity)) {
                let part = open.inputs.reserve(call.items());
                let (batch, first_item) = (open.batch.clone(), part.first_item());
                batch.followers.fetch_add(1, SeqCst);
                self.followers.fetch_add(1, SeqCst);
                drop(state);
                let may_launch = self.may_launch(&batch, self.launches.load(SeqCst));
                let member = Member { coalescer: self, batch: Some(batch), first_item, is_follower: true };
                part.fill(&call.arrays);
                if may_launch {
                    self.signal.notify();
                }
                return member;
            }
            if let Some(slot) = state.free_slots.pop() {
                return self.lead(settings, call, capacity > 0, slot, state);
            }
            drop(state);
            self.wait_until(|| self.changes.load(SeqCst) != changes_seen);
        }
    }

    /// Opens a batch in `slot`, or in a new one, and runs it. Others may join if `is_shared`.
    fn lead(
        &self,
        settings: &Settings,
        call: &Call<'_>,
        is_shared: bool,
        slot: Option<ChunkSlot>,
        state: MutexGuard<'_, State>,
    ) -> Member<'_> {
        // The lock is kept until the batch can be joined, so that no other call opens a second one meanwhile. But
        // making a slot takes too long for that.
        let state = slot.is_some().then_some(state);
        let batch = Arc::<Batch>::default();
        let member = Member { coalescer: self, batch: Some(batch.clone()), first_item: 0, is_follower: false };
        let mut items = call.items();
        let run = || {
            let mut slot = match slot {
                Some(slot) => slot,
                None => self.new_slot(settings)?,
            };
            let mut inputs = SharedInputs::new(slot.take_inputs(&call.arrays)?);
            let own_part = inputs.reserve(call.items());
            let mut state = state.unwrap_or_else(|| self.state());
            let unshared_inputs = if is_shared {
                state.open_batches.push(OpenBatch { batch: batch.clone(), scalars: call.scalars.clone(), inputs });
                None
            } else {
                Some(inputs)
            };
            drop(state);
            self.waiting_batches.fetch_add(1, SeqCst);
            self.announce_change();
            own_part.fill(&call.arrays);

            let one_more = |launches| self.may_launch(&batch, launches).then_some(launches + 1);
            self.wait_until(|| self.launches.fetch_update(SeqCst, SeqCst, one_more).is_ok());
            self.waiting_batches.fetch_sub(1, SeqCst);
            let inputs = unshared_inputs.unwrap_or_else(|| self.state().close(&batch));
            items = inputs.items();
            let ran = slot.run(inputs.finish(), &call.scalars, &call.arrays, items);
            self.launches.fetch_sub(1, SeqCst);
            self.signal.notify();
            ran?;
            let outputs = slot.take_outputs(&call.arrays)?;
            *lock(&batch.slot) = Some(slot);
            Ok(outputs)
        };
        // Even a leader that panics must leave nobody waiting.
        let outputs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(ElementwiseError::LeaderPanicked.into_error()));
        let _ = batch.outcome.set(BatchOutcome { outputs, items });
        member
    }

    fn new_slot(&self, settings: &Settings) -> Result<ChunkSlot> {
        let uses_one_card = self.is_emulated && self.most_launches == 1;
        let device = uses_one_card.then(|| self.only_device.get_or_init(|| settings.kernel.least_used_device()));
        ChunkSlot::new(settings, device, self.chunk)
    }

    /// Whether `batch` may start while this many `launches` are running.
    fn may_launch(&self, batch: &Batch, launches: usize) -> bool {
        let has_its_share = || batch.followers.load(SeqCst) >= self.followers.load(SeqCst) / self.most_launches;
        // If a second batch has been opened, then the other calls do not all fit this one.
        let is_ready = || has_its_share() || self.waiting_batches.load(SeqCst) > 1;
        (launches == 0 && !self.are_cores_scarce()) || (launches < self.most_launches && is_ready())
    }

    /// Whether a thread that waited awake would take a core from one with work to do. A batch then waits for its share
    /// of the calls even if nothing is running, since those are about to return and a launch would only delay them.
    fn are_cores_scarce(&self) -> bool {
        self.followers_for_scarcity.is_some_and(|limit| self.followers.load(SeqCst) >= limit)
    }

    fn wait_until(&self, is_ready: impl FnMut() -> bool) {
        if self.are_cores_scarce() { self.signal.sleep_until(is_ready) } else { self.signal.wait_until(is_ready) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        if self.are_cores_scarce() { lock(&self.state) } else { self.signal.lock(&self.state) }
    }

    fn announce_change(&self) {
        self.changes.fetch_add(1, SeqCst);
        self.signal.notify();
    }
}

impl State {
    /// Lets no more calls join `batch`, and gives its inputs.
    fn close(&mut self, batch: &Arc<Batch>) -> SharedInputs {
        let position = self.open_batches.iter().position(|open| Arc::ptr_eq(&open.batch, batch));
        self.open_batches.remove(position.expect("only its leader closes a batch")).inputs
    }
}

impl OpenBatch {
    fn can_take(&self, call: &Call<'_>, capacity: usize) -> bool {
        self.inputs.items() + call.items() <= capacity
            && self.scalars.are_like(&call.scalars)
            && self.inputs.suits(&call.arrays)
    }
}

impl Member<'_> {
    /// Waits for the batch, and copies out the call's results. It also gives how many items the batch had.
    fn finish(self, call: &mut Call<'_>) -> (Result<()>, usize) {
        let outcome = &self.batch.as_ref().expect("it is taken only in the destructor").outcome;
        self.coalescer.signal.spin_until(|| outcome.get().is_some() || self.coalescer.are_cores_scarce());
        let BatchOutcome { outputs, items } = outcome.wait();
        match outputs {
            Ok(outputs) => {
                outputs.copy_to(&mut call.arrays, self.first_item);
                (Ok(()), *items)
            }
            Err(cause) => (Err(cause.clone()), *items),
        }
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        if self.is_follower {
            self.coalescer.followers.fetch_sub(1, SeqCst);
        }
        let Some(batch) = self.batch.take().and_then(Arc::into_inner) else { return };
        let mut slot = lock(&batch.slot).take();
        if let (Some(slot), Some(BatchOutcome { outputs: Ok(outputs), .. })) =
            (&mut slot, batch.outcome.into_inner().into_inner())
        {
            slot.put_back(outputs);
        }
        self.coalescer.state().free_slots.push(slot);
        self.coalescer.announce_change();
    }
}
