//! The card's answers to the calls that make buffers and move their data.

use std::path::PathBuf;
use std::{fs, io};

use xclhost_base::{Error, Result, Target, error, text};

use super::Card;
use super::wire::{self, Allocation, Reply, ToDevice, ToHost};
use crate::{host_hook, limits};

/// A name that XRT can neither open nor create.
const NO_FILE: &str = "/dev/null/buffer";

impl Card {
    /// The reply never refuses, since XRT would then hand the host a buffer at address 0, on top of
    /// another. A failure is a fault, and the host is given a file that it cannot map.
    pub(super) fn allocate(&mut self, request: &Allocation) -> Reply {
        let announced = self.announcements.take();
        let size = announced.size().unwrap_or(request.size);
        let made = match announced.imported() {
            Some(descriptor) if request.shared => {
                self.memory.import(request.address, &format!("/proc/{}/fd/{descriptor}", self.host), request.size)
            }
            _ => self.memory.allocate(request.address, request.size, announced.size(), request.shared),
        };
        let path = match made {
            Ok(buffer) => buffer.path(),
            Err(cause) => {
                let size = text::bytes(size);
                self.reporter.fault(None, format!("cannot make a buffer of {size}: {}", limits::explain(&cause)));
                NO_FILE.to_owned()
            }
        };
        if self.memory.total() > self.most_allocated {
            self.warn_if_no_worker_could_map_all(size);
            self.most_allocated = self.memory.total();
            self.claim.record_memory(self.most_allocated);
        }
        Reply { value: 1, data: request.shared.then(|| path.into_bytes()) }
    }

    /// A launch would fail only after the host has filled and uploaded its buffers, which can take long.
    fn warn_if_no_worker_could_map_all(&self, size: u64) {
        let has_workers =
            self.design.as_ref().is_some_and(|design| design.plan.units.iter().any(|unit| !unit.is_rtl()));
        let Some(room) = limits::room_in_a_worker() else { return };
        if has_workers && (self.most_allocated..self.memory.total()).contains(&room) {
            self.reporter.warn(&format!(
                "with this buffer of {}, the buffers exceed the {} that `ulimit -v` leaves to one launch; \
                 raise the limit, or use smaller buffers",
                text::bytes(size),
                text::bytes(room)
            ));
        }
    }

    pub(super) fn write_memory(&self, transfer: &ToDevice) -> Result<Reply> {
        let (address, size) = (wire::start(self.mode, transfer.address, transfer.offset), transfer.data.len() as u64);
        self.memory.write(address, &transfer.data).map_err(|cause| failed_copy(size, "to", &cause))?;
        self.show_memory();
        Ok(Reply { value: size, data: None })
    }

    pub(super) fn read_memory(&self, transfer: &ToHost) -> Result<Reply> {
        let (address, size) = (wire::start(self.mode, transfer.address, transfer.offset), transfer.size);
        let data = self.memory.read(address, size).map_err(|cause| failed_copy(size, "from", &cause))?;
        Ok(Reply { value: size, data: Some(data) })
    }

    /// In `hw_emu` each load has a device process of its own. This leaves word for the next one.
    pub(super) fn record_buffers_left(&self) {
        if self.mode == Target::HwEmu && !self.memory.buffers().is_empty() {
            let _ = fs::write(self.buffers_left_file(), "");
        }
    }

    /// In `hw_emu` XRT forgets at each load which addresses it has given out, and tells the new
    /// device process of no buffer. So an earlier one cannot be kept apart from later ones.
    pub(super) fn warn_of_lost_buffers(&self) {
        let had_buffers = fs::remove_file(self.buffers_left_file()).is_ok();
        if host_hook::take_early_buffers(&self.run, self.host) || had_buffers {
            self.reporter.warn(
                "buffers made before this load have lost their memory, and using one gives wrong data; \
                 free them before loading an image, and make new ones after it",
            );
        }
    }

    fn buffers_left_file(&self) -> PathBuf {
        self.run.join(format!("buffers-left-{}-{}", self.host, self.reporter.card))
    }
}

fn failed_copy(size: u64, direction: &str, cause: &io::Error) -> Error {
    error!(Environment, "cannot copy {} {direction} the card: {}", text::bytes(size), limits::explain(cause))
}
