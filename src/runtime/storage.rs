//! A buffer without its element type: where it is, who may use it, and giving it up in a swap.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use xclhost_base::{About, Result, bail, error, lock, text};

use super::coherence::State;
use super::lane::Lane;
use super::parameter::{Element, Parameter};
use super::pass::Pass;
use super::unit::Unit;
use super::value::Access;
use crate::device::banks::Reservation;
use crate::device::{ImageUser, Obstacle, Registration};
use crate::opencl::KernelObject;

/// Rescued results are aligned as a driver's memory is.
const PAGE: usize = 4096;

pub struct Storage {
    /// No two buffers ever have the same.
    pub(super) id: u64,
    state: Mutex<State>,
    /// The passes to its memory. They are added only under the state's lock.
    pub(super) passes: AtomicUsize,
    size: usize,
    element: Element,
    element_size: usize,
    /// The slot that made the buffer, and the position of the parameter that it was made for.
    lane: Arc<Lane>,
    position: usize,
    /// Whether it is where that parameter's results go.
    is_output: bool,
    /// On a card, the other slots that have been given it.
    borrowers: Mutex<Vec<Weak<Lane>>>,
    room: Option<Reservation>,
    _lease: Option<Registration>,
}

impl Storage {
    pub(super) fn new(
        lane: &Arc<Lane>,
        name: &str,
        element: Element,
        element_size: usize,
        len: usize,
        is_output: bool,
    ) -> Result<Arc<Self>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let unit = &lane.unit;
        let position = Parameter::find(&unit.parameters, name)?;
        let parameter = &unit.parameters[position];
        parameter.check_element(element)?;
        let size = len.checked_mul(element_size).filter(|&size| isize::try_from(size).is_ok());
        let size = size.ok_or_else(|| error!(Input, "`{name}`: that many elements do not fit in memory"))?;
        if let Some(limit) = unit.device.info().largest_buffer.filter(|&limit| size as u64 > limit) {
            let (size, limit) = (text::bytes(size as u64), text::bytes(limit));
            bail!(Input, "`{name}` needs {size}, but the device's largest buffer is {limit}; work in smaller pieces");
        }
        unit.check_open()?;
        let room =
            unit.image.as_ref().map(|image| image.banks.reserve(name, &parameter.reach, size as u64)).transpose()?;

        let storage = Arc::new_cyclic(|this: &Weak<Self>| Self {
            id: COUNT.fetch_add(1, Ordering::Relaxed),
            state: Mutex::default(),
            passes: AtomicUsize::new(0),
            size,
            element,
            element_size,
            lane: lane.clone(),
            position,
            is_output,
            borrowers: Mutex::default(),
            room,
            _lease: unit.image.as_ref().map(|image| image.register(this.clone())),
        });
        let made = lane.allocate(storage.id, position, size, |memory| storage.state().memory = Some(memory));
        made.map_err(|e| e.about(format_args!("`{name}` ({})", text::bytes(size as u64))))?;
        Ok(storage)
    }

    pub(super) fn unit(&self) -> &Unit {
        &self.lane.unit
    }

    /// In bytes.
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn element_size(&self) -> usize {
        self.element_size
    }

    fn parameter(&self) -> &Parameter {
        &self.unit().parameters[self.position]
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Whether it is on the unit's device, under the same image.
    pub(super) fn check_place(&self, unit: &Unit) -> Result<()> {
        let own = self.unit();
        if own.device != unit.device {
            bail!(
                Input,
                "the buffer is on {}; bring it over with `Buffer::move_to`, or take slots with `Kernel::slot_on`",
                own.device
            );
        }
        if own.image.as_ref().map(Arc::as_ptr) != unit.image.as_ref().map(Arc::as_ptr) {
            return Err(own.stale());
        }
        Ok(())
    }

    /// Whether the buffer can be passed for `parameter`. XRT must never be left to find out.
    pub(super) fn check_use(&self, unit: &Unit, parameter: &Parameter, access: Access) -> Result<()> {
        let name = &parameter.name;
        parameter.check_element(self.element)?;
        self.check_place(unit).map_err(|e| e.about(format_args!("`{name}`")))?;
        if let (Some(room), Some(image)) = (&self.room, &unit.image)
            && !parameter.reach.contains(&room.place)
        {
            let (reached, actual) = (image.banks.names(&parameter.reach), image.banks.names([&room.place]));
            bail!(
                Input,
                "`{name}` reaches {reached}, but the buffer is in {actual}; bring it over with `Buffer::move_to`"
            );
        }
        if access == Access::Read
            && self.is_output
            && self.unit().kernel == unit.kernel
            && self.parameter().index == parameter.index
        {
            bail!(
                Input,
                "`{name}` is an output, so pass it as `&mut`; with `&` the results would never reach the host"
            );
        }
        Ok(())
    }

    /// Makes it an argument of a kernel object of `lane`'s.
    pub(super) fn bind(&self, lane: &Arc<Lane>, kernel: &mut KernelObject, index: usize) -> Result<()> {
        if self.room.is_some() && !Arc::ptr_eq(lane, &self.lane) {
            let mut borrowers = lock(&self.borrowers);
            borrowers.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(lane));
            borrowers.push(Arc::downgrade(lane));
        }
        kernel.set_buffer(index, self.state().memory.as_ref().ok_or_else(|| self.unit().stale())?)
    }

    /// Waits until the host's copy has all that was written, and says whether that can be trusted.
    pub(super) fn fetch(&self) -> Result<()> {
        self.lane.fetch(self)?;
        self.settled().map(drop)
    }

    fn settled(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.settle()?;
        self.look_for_lost_writes(&mut state);
        state.spoilt.clone().map_or(Ok(state), Err)
    }

    fn stale(&self) -> crate::Error {
        self.unit().stale().about(format_args!("the buffer `{}` of {}", self.parameter().name, self.unit()))
    }

    /// Nothing writes or frees the bytes while the pass lives and the buffer stays borrowed.
    pub(super) fn read(&self) -> Result<Pass<'_>> {
        let mut state = self.settled()?;
        let is_open = state.memory.is_some() && self.unit().check_open().is_ok();
        // A swap must not lose results, so they can be read once even then.
        let may_read = std::mem::take(&mut state.is_unread) || is_open;
        match (&state.rescued, &state.memory) {
            (Some(copy), _) if !is_open => Ok(Pass::uncounted(NonNull::from(&copy[copy.len() - self.size..]))),
            (_, Some(memory)) if may_read => {
                // SAFETY: all recorded work has ended, and only an exclusive borrow can start a download.
                let host = unsafe { memory.host() };
                Ok(Pass::counted(NonNull::from(&host[..self.size]), self))
            }
            _ => Err(self.stale()),
        }
    }

    /// As `read`. The bytes may be written if the buffer is borrowed exclusively.
    ///
    /// # Safety
    /// The buffer must be so borrowed.
    pub(super) unsafe fn write(&self) -> Result<Pass<'_>> {
        let mut state = self.state();
        state.settle()?;
        if self.unit().check_open().is_err() || state.memory.is_none() {
            return Err(self.stale());
        }
        self.look_for_lost_writes(&mut state);
        state.overwrite();
        // Any that are still counted were forgotten.
        self.passes.store(0, Ordering::Relaxed);
        let memory = state.memory.as_mut().ok_or_else(|| self.stale())?;
        // SAFETY: all recorded work has ended.
        let host = unsafe { memory.host_mut() };
        Ok(Pass::counted(NonNull::from(&mut host[..self.size]), self))
    }
}

impl ImageUser for Storage {
    fn obstacle(self: Arc<Self>) -> Option<Obstacle> {
        let running = || Some(Obstacle::Temporary(self.unit().running()));
        let Ok(mut state) = self.state.try_lock() else { return running() };
        // One that has been evicted already is in nobody's way.
        state.memory.as_ref()?;
        if self.passes.load(Ordering::Acquire) > 0 {
            let (name, unit) = (&self.parameter().name, self.unit().short_name());
            return Some(Obstacle::Temporary(format!("a guard on the buffer `{name}` of {unit}")));
        }
        if !state.is_quiet() || state.settle().is_err() {
            return running();
        }
        if state.device_is_newer && state.spoilt.is_none() {
            drop(state);
            if let Err(cause) = self.lane.fetch(&self) {
                self.state().spoilt = Some(cause);
            }
            return running();
        }
        if let (Some(memory), true, None) = (&state.memory, state.is_unread, &state.rescued) {
            let mut copy = Vec::<u8>::new();
            if copy.try_reserve_exact(PAGE + self.size).is_err() {
                let (name, size) = (&self.parameter().name, text::bytes(self.size as u64));
                return Some(Obstacle::Permanent(format!(
                    "the host has no memory to keep the unread results in `{name}` ({size}); read them first"
                )));
            }
            copy.resize(copy.as_ptr().align_offset(PAGE), 0);
            // SAFETY: all recorded work has ended, and the image is closed to more.
            copy.extend_from_slice(&unsafe { memory.host() }[..self.size]);
            state.rescued = Some(copy);
        }
        None
    }

    fn evict(&self) {
        self.state().memory.take();
        self.room.iter().for_each(Reservation::release);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let mut state = std::mem::take(&mut *self.state());
        if state.settle().is_err() {
            // The device may write to it at any time from now on.
            std::mem::forget((state, self.room.take()));
        } else if self.room.is_some() {
            self.lane.forget(self.id);
            lock(&self.borrowers).iter().filter_map(Weak::upgrade).for_each(|lane| lane.forget(self.id));
        }
    }
}
