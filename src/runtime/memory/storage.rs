//! A buffer's memory: making it, handing it to the host, giving it up in a swap, and freeing it.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use bytemuck::Pod;
use xclhost_base::{About, Error, Result, lock, text};

use super::coherence::State;
use super::guard::{HostAccess, ReadGuard, WriteGuard};
use super::queue::KernelQueue;
use super::use_count::UseCount;
use super::wait::Submission;
use super::{lost_writes, submit};
use crate::device::{ImageUser, Obstacle, Registration};
use crate::opencl::KernelObject;
use crate::runtime::buffer_info::BufferInfo;
use crate::runtime::parameter::Element;
use crate::runtime::unit::Unit;

/// Saved results are aligned to a page, as a driver's memory is.
const PAGE: usize = 4096;

/// The only owner of a buffer (rule 1), whatever the type of its elements. Dropping it waits for the buffer's work.
pub(in crate::runtime) struct RawBuffer(pub(super) Arc<Storage>);

/// The buffer itself. Besides its owner, only a card's image refers to it, in order to take it back in a swap.
pub(super) struct Storage {
    /// No two buffers ever have the same.
    pub id: u64,
    /// Stands for the host copy, where that is a kernel's argument. It is no buffer's `id`.
    pub host_copy_id: u64,
    pub state: Mutex<State>,
    host_accesses: UseCount,
    /// The queue of the slot that made the buffer.
    queue: Arc<KernelQueue>,
    /// On a card, the other queues whose kernel objects have had it as an argument.
    other_queues: Mutex<Vec<Weak<KernelQueue>>>,
    pub info: BufferInfo,
    _registration: Option<Registration>,
}

impl RawBuffer {
    /// A buffer of `len` zeros, in a bank that the parameter `name` of the queue's kernel reaches.
    pub fn new(queue: &Arc<KernelQueue>, name: &str, element: Element, len: usize, is_output: bool) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let unit = &queue.unit;
        let info = BufferInfo::new(unit, name, element, len, is_output).map_err(|e| e.about(unit))?;
        let (position, size) = (info.position, info.size);
        let storage = Arc::new_cyclic(|this: &Weak<Storage>| Storage {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            host_copy_id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            state: Mutex::default(),
            host_accesses: UseCount::default(),
            queue: queue.clone(),
            other_queues: Mutex::default(),
            info,
            _registration: unit.image.as_ref().map(|image| image.register(this.clone())),
        });
        let made = queue.allocate(storage.id, position, size, |memory| storage.state().memory = Some(memory));
        made.map_err(|e| e.about(format_args!("`{name}` ({})", text::bytes(size as u64))).about(unit))?;
        Ok(Self(storage))
    }

    pub fn info(&self) -> &BufferInfo {
        &self.0.info
    }

    /// Waits for the buffer's work, and gives the host's copy.
    pub fn read<T: Pod>(&self) -> Result<ReadGuard<'_, T>> {
        ReadGuard::new(self.read_access()?)
    }

    /// Waits for the buffer's work, and gives the host's copy to change. The next launch uploads it.
    pub fn write<T: Pod>(&mut self) -> Result<WriteGuard<'_, T>> {
        // SAFETY: the access is for writing, and `self` stays borrowed exclusively.
        unsafe { WriteGuard::new(self.write_access()?) }
    }

    /// Waits for the buffer's work, downloads these bytes if the device's are newer, and gives them.
    pub fn read_range<T: Pod>(&mut self, bytes: Range<usize>) -> Result<ReadGuard<'_, T>> {
        self.download_range(&bytes)?;
        ReadGuard::new(self.access_to_read(false)?.narrowed(bytes))
    }

    /// As [`Self::read_range`], to change them. The next launch uploads only what has been changed so.
    pub fn write_range<T: Pod>(&mut self, bytes: Range<usize>) -> Result<WriteGuard<'_, T>> {
        self.download_range(&bytes)?;
        // SAFETY: the access is for writing, and `self` stays borrowed exclusively.
        unsafe { WriteGuard::new(self.access_to_write(Some(bytes.clone()))?.narrowed(bytes)) }
    }

    fn download_range(&mut self, bytes: &Range<usize>) -> Result<()> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.info().size);
        // A failure must be found first, since what is left on the device after one is of no use.
        drop(self.0.wait_for_results()?);
        if bytes.is_empty() {
            return Ok(());
        }
        submit::download_if_newer(&self.0.queue, &self.0.state, Some(bytes.clone()))
    }

    /// Enqueues a download in `queue`, after the work that is queued so far.
    pub fn start_download(&mut self, queue: &Arc<KernelQueue>) -> Result<Arc<Submission>> {
        self.info().check_device(&queue.unit).map_err(|e| e.about(&queue.unit))?;
        submit::download(queue, &self.0.state)
    }

    /// Waits until the host's copy has all that kernels wrote. It is an error if that cannot be trusted.
    pub fn synchronize(&mut self) -> Result<()> {
        submit::download_if_newer(&self.0.queue, &self.0.state, None)?;
        self.0.wait_for_results().map(drop)
    }

    /// Waits for the buffer's work. If some of it failed, the buffer can then be an output again.
    pub fn wait_for_work(&self) {
        self.0.wait_for_work();
    }

    /// In emulation, warns if a kernel wrote to the buffer although it was given it only to read.
    pub fn look_for_lost_writes(&self) {
        self.0.look_for_lost_writes();
    }

    /// The `cl_mem`, the address of the host's copy, and the size of each. The device's copy is then as if every
    /// launch had made its transfers, and stays so.
    pub fn handles(&self) -> Result<(*mut c_void, *mut u8, usize)> {
        self.0.state().is_exposed = true;
        submit::upload_if_bypassed(&self.0.queue, &self.0.state)?;
        Ok(self.0.state().memory.as_ref().ok_or_else(|| self.info().unit.stale())?.handles())
    }

    pub(super) fn read_access(&self) -> Result<HostAccess<'_>> {
        self.access_to_read(true)
    }

    pub(super) fn write_access(&mut self) -> Result<HostAccess<'_>> {
        self.access_to_write(None)
    }

    /// Results count as read only if the caller `reads_all` of them.
    fn access_to_read(&self, reads_all: bool) -> Result<HostAccess<'_>> {
        let storage = &*self.0;
        let size = storage.info.size;
        let mut state = storage.wait_for_results()?;
        let is_open = state.memory.is_some() && storage.info.unit.check_open().is_ok();
        // A swap must not lose results, so unread ones can be read once even when the image is closed.
        let may_read = state.is_unread || state.device_is_newer || is_open;
        state.is_unread &= !reads_all;
        match (&state.saved_results, &state.memory) {
            (Some(saved), _) if !is_open => {
                Ok(HostAccess { bytes: NonNull::from(&saved[saved.len() - size..]), _counted: None })
            }
            (_, Some(memory)) if may_read => {
                // SAFETY: all recorded work has ended, and no download starts during this access (rules 1, 3 and 5).
                let host = unsafe { memory.host() };
                Ok(HostAccess { bytes: NonNull::from(&host[..size]), _counted: Some(storage.host_accesses.begin()) })
            }
            _ => Err(storage.stale()),
        }
    }

    /// The caller will change these `bytes`, or else any.
    fn access_to_write(&mut self, bytes: Option<Range<usize>>) -> Result<HostAccess<'_>> {
        let storage = &*self.0;
        let mut state = storage.state();
        state.wait_for_work()?;
        if storage.info.unit.check_open().is_err() || state.memory.is_none() {
            return Err(storage.stale());
        }
        lost_writes::look_for(&mut state, &storage.host_accesses);
        match (bytes, &state.failure) {
            (None, _) => state.note_host_write(),
            (Some(bytes), None) => state.note_host_write_to(bytes),
            (Some(_), Some(cause)) => return Err(cause.clone()),
        }
        // The borrow is exclusive, so any access that is still counted was leaked.
        storage.host_accesses.reset();
        let memory = state.memory.as_mut().ok_or_else(|| storage.stale())?;
        // SAFETY: all recorded work has ended, and no more starts during this borrow (rules 1 and 3).
        let host = unsafe { memory.host_mut() };
        let bytes = NonNull::from(&mut host[..storage.info.size]);
        Ok(HostAccess { bytes, _counted: Some(storage.host_accesses.begin()) })
    }
}

impl Storage {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Makes the buffer the argument `index` of `kernel`, which belongs to `queue`.
    pub fn set_as_argument(&self, queue: &Arc<KernelQueue>, kernel: &mut KernelObject, index: usize) -> Result<()> {
        // A driver must never be given another context's memory.
        self.info.check_device(&queue.unit)?;
        if self.info.unit.is_on_card() && !Arc::ptr_eq(queue, &self.queue) {
            let mut others = lock(&self.other_queues);
            others.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(queue));
            others.push(Arc::downgrade(queue));
        }
        kernel.set_buffer(index, self.state().memory.as_ref().ok_or_else(|| self.info.unit.stale())?)
    }

    /// Makes the host copy the argument `index` of `kernel`, which belongs to `unit`. Kernels must be able to use it.
    pub fn set_host_copy_as_argument(&self, unit: &Unit, kernel: &mut KernelObject, index: usize) -> Result<()> {
        self.info.check_device(unit)?;
        kernel.set_host_copy(index, self.state().memory.as_ref().ok_or_else(|| self.info.unit.stale())?)
    }

    pub fn wait_for_work(&self) {
        let _ = self.state().wait_for_work();
    }

    pub fn look_for_lost_writes(&self) {
        if self.info.unit.is_emulated() {
            lost_writes::look_for(&mut self.state(), &self.host_accesses);
        }
    }

    /// Waits for all work. It is an error if the contents cannot be trusted.
    fn wait_for_results(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.wait_for_work()?;
        lost_writes::look_for(&mut state, &self.host_accesses);
        match state.failure.clone() {
            Some(cause) => Err(cause),
            None => Ok(state),
        }
    }

    fn stale(&self) -> Error {
        let unit = &self.info.unit;
        unit.stale().about(format_args!("the buffer `{}` of {unit}", self.info.parameter().name))
    }
}

impl ImageUser for Storage {
    fn obstacle(self: Arc<Self>) -> Option<Obstacle> {
        let (unit, name, size) = (&self.info.unit, &self.info.parameter().name, self.info.size);
        let running = || Some(Obstacle::Temporary(unit.describe_running_work()));
        let Ok(mut state) = self.state.try_lock() else { return running() };
        // A buffer that has been evicted already is no obstacle.
        state.memory.as_ref()?;
        if !self.host_accesses.is_zero() {
            return Some(Obstacle::Temporary(format!("a guard on the buffer `{name}` of {}", unit.short_name())));
        }
        if !state.is_idle() {
            return running();
        }
        if state.device_is_newer && state.failure.is_none() {
            drop(state);
            if let Err(cause) = submit::download_if_newer(&self.queue, &self.state, None) {
                self.state().failure = Some(cause);
            }
            return running();
        }
        if let Some(memory) = &state.memory
            && state.is_unread
            && state.saved_results.is_none()
        {
            let mut saved = Vec::<u8>::new();
            if saved.try_reserve_exact(PAGE + size).is_err() {
                return Some(Obstacle::Permanent(format!(
                    "the host has no memory to keep the unread results in `{name}` ({}); read them first",
                    text::bytes(size as u64)
                )));
            }
            saved.resize(saved.as_ptr().align_offset(PAGE), 0);
            // SAFETY: all recorded work has ended, and the state's lock keeps new work away (rule 2).
            saved.extend_from_slice(&unsafe { memory.host() }[..size]);
            state.saved_results = Some(saved);
        }
        None
    }

    fn evict(&self) {
        self.state().memory.take();
        if let Some(reservation) = &self.info.reservation {
            reservation.release();
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let mut state = std::mem::take(&mut *self.state());
        if state.wait_for_work().is_err() {
            // The device may write to it at any time from now on (rule 4).
            std::mem::forget((state, self.info.reservation.take()));
        } else if self.info.unit.is_on_card() {
            self.queue.release_buffer(self.id);
            for queue in lock(&self.other_queues).iter().filter_map(Weak::upgrade) {
                queue.release_buffer(self.id);
            }
        }
    }
}
