//! A kernel object and its queue: the part of a slot that buffers and running work keep alive.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::Duration;

use xclhost_base::{About, Error, Result, bail, lock};

use super::binding::Binding;
use super::coherence::State;
use super::storage::Storage;
use super::submission::{Phase, Submission};
use super::unit::Unit;
use super::value::{Access, Part, Value};
use super::{Few, NdRange};
use crate::device::{ImageUser, Obstacle, Registration};
use crate::opencl::{Event, Grid, KernelObject, Memory, Queue, Snapshots, Transfer};

/// A submission that has ended, whose allocation the next can have.
pub(super) type Spare = Option<Arc<Submission>>;

pub(super) struct Lane {
    /// `None` once the image has been swapped.
    objects: Mutex<Option<Objects>>,
    /// On a card, the work whose events have not been released.
    pending: Mutex<VecDeque<Weak<Submission>>>,
    pub timeout: Mutex<Option<Duration>>,
    /// Set when work timed out. Whatever is queued behind it may never run.
    pub stuck: AtomicBool,
    /// Set when the driver would not say whether work had ended, which leaves the lane stuck too.
    pub lost: OnceLock<Error>,
    /// Whether its events carry timestamps.
    pub is_timed: bool,
    /// Tells it from others in a trace.
    pub number: u64,
    pub unit: Arc<Unit>,
    _lease: Option<Registration>,
}

struct Objects {
    binding: Binding,
    queue: Queue,
    /// For downloading snapshots.
    side: Option<Queue>,
}

/// What comes between a submission's uploads and its downloads.
#[derive(Clone, Copy)]
enum Middle<'a> {
    Nothing,
    Kernel(&'a KernelObject, Option<&'a Grid>),
    /// A snapshot of the one buffer, which this queue downloads.
    Snapshot(&'a Queue),
}

/// A buffer of a launch, locked.
struct Locked<'a> {
    state: MutexGuard<'a, State>,
    access: Access,
    part: Part,
    uploads: bool,
}

impl Lane {
    pub fn new(unit: &Arc<Unit>, is_timed: bool) -> Result<Arc<Self>> {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        let is_timed = is_timed || super::trace::is_on();
        let lane = Arc::new_cyclic(|this: &Weak<Self>| Self {
            objects: Mutex::default(),
            pending: Mutex::default(),
            timeout: Mutex::default(),
            stuck: AtomicBool::new(false),
            lost: OnceLock::new(),
            is_timed,
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            unit: unit.clone(),
            _lease: unit.image.as_ref().map(|image| image.register(this.clone())),
        });
        let mut objects = lock(&lane.objects);
        unit.check_open()?;
        *objects =
            Some(Objects { binding: Binding::new(unit)?, queue: unit.device.context()?.queue(is_timed)?, side: None });
        drop(objects);
        Ok(lane)
    }

    fn open<'a>(&self, objects: &'a mut Option<Objects>) -> Result<&'a mut Objects> {
        self.unit.check_open()?;
        objects.as_mut().ok_or_else(|| self.unit.stale())
    }

    /// The `cl_command_queue` and the `cl_kernel`.
    pub fn handles(&self) -> Result<(*mut std::ffi::c_void, *mut std::ffi::c_void)> {
        let mut objects = lock(&self.objects);
        let Objects { binding, queue, .. } = self.open(&mut objects)?;
        Ok((queue.raw(), binding.kernel(&self.unit)?.raw()))
    }

    /// Makes the memory of buffer `id`, and gives it to `keep` before any swap can miss it.
    pub fn allocate(&self, id: u64, position: usize, size: usize, keep: impl FnOnce(Memory)) -> Result<()> {
        let mut objects = lock(&self.objects);
        let (binding, timeout) = (&mut self.open(&mut objects)?.binding, *lock(&self.timeout));
        let (context, request) =
            (self.unit.device.context()?, self.unit.request(&self.unit.parameters[position], size));
        // Making it sets the argument on a card, and elsewhere leaves that to the first launch.
        let set = self.unit.is_on_card().then_some(id);
        binding.replace(&self.unit, position, set, |kernel| Memory::new(&context, kernel, request, timeout)).map(keep)
    }

    /// XRT's kernel objects keep their arguments, so one that has this buffer must go with it.
    pub fn forget(&self, buffer: u64) {
        lock(&self.objects).iter_mut().for_each(|objects| objects.binding.forget(buffer));
    }

    /// Checks the arguments, and enqueues the uploads, the kernel and the downloads.
    pub fn launch(
        self: &Arc<Self>,
        values: &[Value<'_>],
        range: Option<&NdRange>,
        spare: &mut Spare,
    ) -> Result<Arc<Submission>> {
        let unit = &self.unit;
        let mut objects = lock(&self.objects);
        let Objects { binding, queue, .. } = self.open(&mut objects).map_err(|e| e.about(unit))?;
        let about = |cause: Error| cause.about(unit);
        self.set_arguments(binding, values).map_err(about)?;
        let grid = unit.grid(values, range).map_err(about)?;
        let kernel = binding.kernel(unit).map_err(about)?;
        if unit.device.emulation().is_some() {
            for (position, value) in values.iter().enumerate() {
                if let Value::Buffer(storage, Access::Read, part) = *value {
                    storage.note_reader(unit, position, part);
                }
            }
        }

        // Threads may share inputs, so every launch locks its buffers in the same order, each once.
        let mut buffers: Few<_> = values.iter().filter_map(Value::buffer).collect();
        buffers.sort_unstable_by_key(|(storage, ..)| storage.id);
        buffers.dedup_by_key(|(storage, ..)| storage.id);
        let locked = buffers.into_iter().map(|(storage, access, part)| Locked::new(storage, access, part));
        // OpenCL 1.2 refuses an empty range.
        let is_empty = grid.as_ref().is_some_and(|grid| grid.global.contains(&0));
        let middle = if is_empty { Middle::Nothing } else { Middle::Kernel(kernel, grid.as_ref()) };
        self.submit(queue, locked.collect(), middle, spare)
    }

    fn set_arguments(self: &Arc<Self>, binding: &mut Binding, values: &[Value<'_>]) -> Result<()> {
        let unit = &self.unit;
        unit.check_count(values.len())?;
        for (position, (parameter, value)) in unit.parameters.iter().zip(values).enumerate() {
            let set = match *value {
                Value::Scalar(scalar) => binding.set_scalar(unit, position, &parameter.encode(scalar)?),
                Value::Bytes(bytes, name) => binding.set_scalar(unit, position, &parameter.encode_bytes(bytes, name)?),
                Value::Buffer(storage, access, _) => {
                    storage.check_use(unit, parameter, access)?;
                    binding.set_buffer(unit, position, storage.id, |kernel| storage.bind(self, kernel, parameter.index))
                }
            };
            set.map_err(|e| e.about(format_args!("`{}` ({})", parameter.name, parameter.type_name)))?;
        }
        Ok(())
    }

    /// Enqueues a download alone, which later launches need not wait for if that can be arranged.
    pub fn download(self: &Arc<Self>, storage: &Storage) -> Result<Arc<Submission>> {
        let mut objects = lock(&self.objects);
        let Objects { queue, side, .. } =
            storage.check_place(&self.unit).and_then(|()| self.open(&mut objects)).map_err(|e| e.about(&self.unit))?;
        let mut buffer = Locked::new(storage, Access::WriteAndDownload, Part::Whole);
        let state = &mut *buffer.state;
        state.snapshots = state.snapshots.take().or_else(|| Snapshots::new(state.memory.as_ref()?));
        if state.snapshots.is_some() && side.is_none() {
            *side = Some(self.unit.device.context()?.queue(self.is_timed)?);
        }
        let middle = side.as_ref().filter(|_| state.snapshots.is_some()).map_or(Middle::Nothing, Middle::Snapshot);
        self.submit(queue, [buffer].into_iter().collect(), middle, &mut None)
    }

    /// Starts a download if the device's copy is the newer. That may be done even during a swap.
    pub fn fetch(self: &Arc<Self>, storage: &Storage) -> Result<()> {
        let objects = lock(&self.objects);
        let buffer = Locked::new(storage, Access::WriteAndDownload, Part::Whole);
        match &*objects {
            Some(objects) if buffer.state.device_is_newer => {
                self.submit(&objects.queue, [buffer].into_iter().collect(), Middle::Nothing, &mut None).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn submit(
        self: &Arc<Self>,
        queue: &Queue,
        mut locked: Few<Locked<'_>>,
        middle: Middle<'_>,
        spare: &mut Spare,
    ) -> Result<Arc<Submission>> {
        if let Some(cause) = self.lost.get() {
            return Err(cause.clone().about("earlier work in this slot may still be running, so it takes no more"));
        }
        if self.stuck.load(Ordering::Relaxed) {
            bail!(
                Timeout,
                "{}: earlier work in this slot timed out and may still be running, so it takes no more",
                self.unit
            );
        }
        let (mut after, is_aside) = (Few::new(), matches!(middle, Middle::Snapshot(_)));
        for buffer in &mut locked {
            buffer.state.before(self, buffer.access, is_aside, &mut after)?;
            buffer.uploads = buffer.state.needs_upload(buffer.part);
        }
        let mut submission = Submission::new(self)?;
        submission.is_aside = is_aside;
        // What was enqueued before a refusal still runs, so it is recorded all the same.
        submission.refusal =
            self.enqueue(queue, &mut locked, middle, &after, &mut submission).err().map(|e| e.about(&self.unit));

        let submission = match spare.as_mut().and_then(Arc::get_mut) {
            Some(old) => {
                *old = submission;
                spare.clone().expect("it was just filled")
            }
            None => spare.insert(Arc::new(submission)).clone(),
        };
        if self.unit.is_on_card() {
            lock(&self.pending).push_back(Arc::downgrade(&submission));
        }
        for Locked { state, access, uploads, .. } in &mut locked {
            state.record(&submission, *access, *uploads);
        }
        if submission.refusal.is_some() {
            // A wait with a limit only polls, which need not start what is in the queue.
            let _ = queue.submit();
            submission.wait()?;
        }
        Ok(submission)
    }

    /// The caller must record `submission` in each buffer before it unlocks them. A buffer waits
    /// for what it has recorded before the host touches or frees it, and that makes this safe.
    fn enqueue(
        &self,
        queue: &Queue,
        locked: &mut [Locked<'_>],
        middle: Middle<'_>,
        after: &[Event],
        submission: &mut Submission,
    ) -> Result<()> {
        let transfers = |wanted: fn(&Locked<'_>) -> bool, is_upload: bool| {
            let chosen = locked.iter().filter(|buffer| wanted(buffer));
            let transfers = chosen.map(|buffer| buffer.state.transfer(buffer.part, is_upload));
            transfers.collect::<Option<Few<Transfer<'_>>>>().ok_or_else(|| self.unit.stale())
        };
        let uploads = transfers(|buffer| buffer.uploads, true)?;
        let downloads = transfers(|buffer| buffer.access == Access::WriteAndDownload, false)?;
        if let Middle::Kernel(kernel, Some(grid)) = middle
            && after.is_empty()
            && !downloads.is_empty()
            && queue.needs_only_last_event()
        {
            submission.computes = true;
            // SAFETY: see above. The downloads' events stand for all, and after a refusal we wait here.
            let started = unsafe {
                queue
                    .start_unobserved(&uploads, kernel, grid)
                    .and_then(|()| queue.download(&downloads, after, |event| submission.add(Phase::Download, event)))
            };
            if started.is_err()
                && let Err(cause) = queue.finish()
            {
                submission.lose(cause.about(&self.unit));
            }
            return started.and_then(|()| queue.submit());
        }
        // SAFETY: see above.
        unsafe { queue.upload(&uploads, after, |event| submission.add(Phase::Upload, event)) }?;
        if let Middle::Snapshot(side) = middle {
            drop((uploads, downloads));
            let State { memory: Some(memory), snapshots: Some(snapshots), .. } = &mut *locked[0].state else {
                return Ok(());
            };
            // SAFETY: as for any download, below.
            return unsafe {
                snapshots.download(memory, [queue, side], after, |event| submission.add(Phase::Download, event))
            };
        }
        if let Middle::Kernel(kernel, grid) = middle {
            // SAFETY: see above, and `launch` has set every argument.
            submission.add(Phase::Compute, unsafe { queue.launch(kernel, grid, after) }?);
        }
        // SAFETY: see above. These buffers were lent to us exclusively, and a new one is uploaded first.
        unsafe { queue.download(&downloads, after, |event| submission.add(Phase::Download, event)) }?;
        queue.submit()
    }

    /// Notes that a submission has released its events.
    pub fn retire(&self, submission: &Submission) {
        let mut pending = lock(&self.pending);
        if let Some(position) = pending.iter().position(|other| std::ptr::eq(other.as_ptr(), submission)) {
            pending.remove(position);
        }
    }
}

impl<'a> Locked<'a> {
    fn new(storage: &'a Storage, access: Access, part: Part) -> Self {
        Self { state: storage.state(), access, part, uploads: false }
    }
}

impl ImageUser for Lane {
    fn obstacle(self: Arc<Self>) -> Option<Obstacle> {
        let running = || Some(Obstacle::Temporary(self.unit.running()));
        if self.objects.try_lock().is_err() {
            return running();
        }
        while !self.stuck.load(Ordering::Relaxed) {
            let oldest = lock(&self.pending).front()?.upgrade();
            match oldest.filter(|oldest| oldest.is_over()) {
                Some(oldest) => drop(oldest.wait()),
                None => return running(),
            }
        }
        let how = if self.lost.get().is_some() { "was lost by the driver" } else { "timed out" };
        Some(Obstacle::Permanent(format!(
            "work in {} {how} and may still be running, which only ending this program stops",
            self.unit.short_name()
        )))
    }

    fn evict(&self) {
        lock(&self.objects).take();
    }
}
