//! A buffer without its element type: its memory, which copy is newer, and the work that uses it.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard};

use super::arguments::Access;
use super::lane::Lane;
use super::parameter::{Element, Parameter};
use super::submission::{Outcome, Submission};
use super::unit::Unit;
use crate::error::{Error, Result, bail, error};
use crate::opencl::Memory;
use crate::support::{lock, text};

pub struct Storage {
    /// Dropped only once no work can be using it.
    memory: ManuallyDrop<Memory>,
    size: usize,
    element: Element,
    bank: Option<usize>,
    /// The slot that made the buffer.
    lane: Arc<Lane>,
    /// The index of the argument that `Slot::output` made it for.
    output_of: Option<usize>,
    /// Whether a launch that owns the buffer downloads it.
    pub(super) is_output: bool,
    state: Mutex<State>,
}

pub(super) struct State {
    pub host_is_newer: bool,
    device_is_newer: bool,
    /// The work that has not been seen to end well, oldest first.
    uses: VecDeque<Use>,
    /// Why the contents cannot be trusted.
    spoilt: Option<Error>,
}

struct Use {
    submission: Arc<Submission>,
    access: Access,
    uploads: bool,
}

impl Storage {
    pub(super) fn new(
        lane: &Arc<Lane>,
        name: &str,
        element: Element,
        size: Option<usize>,
        is_output: bool,
    ) -> Result<Self> {
        let unit = &lane.unit;
        let parameter = &unit.parameters[Parameter::find(&unit.parameters, name)?];
        parameter.check_element(element)?;
        let size = check_size(unit, parameter, size)?;
        let memory = Memory::new(&unit.device.context()?, &mut lock(&lane.kernel), parameter.index, size);
        let memory = memory.map_err(|e| e.about(format_args!("`{name}` ({})", text::bytes(size as u64))))?;
        let state =
            Mutex::new(State { host_is_newer: true, device_is_newer: false, uses: VecDeque::new(), spoilt: None });
        Ok(Self {
            bank: memory.bank(),
            memory: ManuallyDrop::new(memory),
            size,
            element,
            lane: lane.clone(),
            output_of: is_output.then_some(parameter.index),
            is_output,
            state,
        })
    }

    pub(super) fn unit(&self) -> &Unit {
        &self.lane.unit
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn check_device(&self, unit: &Unit) -> Result<()> {
        if self.unit().device != unit.device {
            bail!(
                Input,
                "the buffer is on {}; bring it over with `Buffer::move_to`, or take slots with `Kernel::slot_on`",
                self.unit().device
            );
        }
        Ok(())
    }

    /// Whether the buffer can be passed for `parameter`. XRT must never be left to find out.
    pub(super) fn check_use(&self, unit: &Unit, parameter: &Parameter, access: Access) -> Result<()> {
        let name = &parameter.name;
        parameter.check_element(self.element)?;
        self.check_device(unit).map_err(|e| e.about(format_args!("`{name}`")))?;
        if let Some(bank) = self.bank.filter(|&bank| parameter.banks.iter().all(|&(reached, _)| reached != bank)) {
            let tag = unit
                .image
                .as_ref()
                .and_then(|image| image.xclbin.banks().get(bank))
                .map_or("another bank", |bank| &bank.tag);
            bail!(
                Input,
                "`{name}` reaches {}, but the buffer is in {tag}; bring it over with `Buffer::move_to`",
                parameter.bank_names()
            );
        }
        if self.unit().kernel == unit.kernel && self.output_of == Some(parameter.index) && access == Access::Read {
            bail!(
                Input,
                "`{name}` is an output, so pass it as `&mut`; with `&` the results would never reach the host"
            );
        }
        Ok(())
    }

    /// Starts a download if the device's copy is the newer.
    pub(super) fn fetch(&self) -> Result<()> {
        let is_stale = self.state().device_is_newer;
        if is_stale { self.lane.download(self).map(drop) } else { Ok(()) }
    }

    pub(super) fn read(&self) -> Result<&[u8]> {
        let mut state = self.state();
        state.settle()?;
        state.spoilt.clone().map_or(Ok(()), Err)?;
        // SAFETY: all recorded work has ended, and only an exclusive borrow can start a download.
        Ok(&unsafe { self.memory.host() }[..self.size])
    }

    pub(super) fn write(&mut self) -> Result<&mut [u8]> {
        let mut state = lock(&self.state);
        state.settle()?;
        (state.host_is_newer, state.device_is_newer, state.spoilt) = (true, false, None);
        // SAFETY: all recorded work has ended.
        Ok(&mut unsafe { self.memory.host_mut() }[..self.size])
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.state().settle().is_ok() {
            // SAFETY: all recorded work has ended, and the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.memory) };
        }
    }
}

/// XRT's `sw_emu` would allow what a card's bank cannot hold, so the xclbin's word counts.
fn check_size(unit: &Unit, parameter: &Parameter, size: Option<usize>) -> Result<usize> {
    let name = &parameter.name;
    let size = size
        .filter(|&size| isize::try_from(size).is_ok())
        .ok_or_else(|| error!(Input, "`{name}`: that many elements do not fit in memory"))?;
    // XRT takes the highest bank that the argument reaches, which is their group if they have one.
    let (limit, place) = match (parameter.banks.last(), unit.device.found().largest_buffer) {
        (Some((_, bank)), _) => (bank.size, format!("its bank {} holds", bank.tag)),
        (None, Some(largest)) => (largest, "the device's largest buffer is".to_owned()),
        (None, None) => {
            bail!(Input, "`{name}` is wired to no memory bank; link the xclbin again with an `sp` line for it")
        }
    };
    if size as u64 > limit {
        bail!(
            Input,
            "`{name}` needs {}, but {place} {}; work in smaller pieces",
            text::bytes(size as u64),
            text::bytes(limit)
        );
    }
    Ok(size)
}

impl State {
    /// The work in other slots that must end before `lane` may use the buffer.
    pub fn before(&mut self, lane: &Arc<Lane>, access: Access) -> Result<Vec<Arc<Submission>>> {
        while let Some(oldest) = self.uses.front().filter(|oldest| oldest.submission.is_over()) {
            match oldest.submission.outcome() {
                Outcome::Done(_) => drop(self.uses.pop_front()),
                Outcome::Abandoned(cause) => return Err(poisoned(cause)),
                // It stays for `settle`, so that a failure in a chain of launches is never lost.
                Outcome::Failed(cause) if oldest.access != Access::Read => return Err(spoilt(cause)),
                Outcome::Failed(_) => self.retire_oldest()?,
            }
        }
        if let (Some(cause), Access::Read) = (&self.spoilt, access) {
            return Err(cause.clone());
        }
        let conflicts = |other: &&Use| {
            access != Access::Read || self.host_is_newer || other.access != Access::Read || other.uploads
        };
        let elsewhere = self.uses.iter().filter(|other| !Arc::ptr_eq(&other.submission.lane, lane));
        Ok(elsewhere.filter(conflicts).map(|other| other.submission.clone()).collect())
    }

    pub fn record(&mut self, submission: &Arc<Submission>, access: Access, uploads: bool) {
        self.host_is_newer &= !uploads;
        if access != Access::Read {
            self.device_is_newer = access == Access::Write;
            self.spoilt.take_if(|_| submission.computes());
        }
        self.uses.push_back(Use { submission: submission.clone(), access, uploads });
    }

    /// Waits for all work. An error means that some may still be running.
    pub fn settle(&mut self) -> Result<()> {
        while !self.uses.is_empty() {
            self.retire_oldest()?;
        }
        Ok(())
    }

    fn retire_oldest(&mut self) -> Result<()> {
        let Some(oldest) = self.uses.front() else { return Ok(()) };
        match oldest.submission.outcome() {
            Outcome::Done(_) => {}
            Outcome::Abandoned(cause) => return Err(poisoned(cause)),
            Outcome::Failed(cause) => {
                // The upload may be what failed.
                self.host_is_newer |= oldest.uploads;
                if oldest.access != Access::Read {
                    self.spoilt.get_or_insert_with(|| spoilt(cause));
                }
            }
        }
        self.uses.pop_front();
        Ok(())
    }
}

fn poisoned(cause: &Error) -> Error {
    cause.clone().about("the device may still be using this buffer")
}

fn spoilt(cause: &Error) -> Error {
    cause.clone().about("the launch that wrote this buffer failed")
}
