//! Which of a buffer's two copies is newer, and the work that uses it.

use std::collections::VecDeque;
use std::sync::Arc;

use xclhost_base::{About, Error, Result};

use super::Few;
use super::lane::Lane;
use super::lost_writes::Readers;
use super::submission::{Outcome, Submission};
use super::value::{Access, Part};
use crate::opencl::{Event, Memory, Snapshots, Transfer};

#[derive(Default)]
pub(super) struct State {
    /// `None` once the image has been swapped. It may be dropped only when `settle` has succeeded.
    pub memory: Option<Memory>,
    /// Made at the first download that later work need not wait for.
    pub snapshots: Option<Snapshots>,
    /// Whether it has ever been uploaded.
    is_resident: bool,
    host_is_newer: bool,
    pub device_is_newer: bool,
    /// Whether the host's copy has results that nobody has looked at.
    pub is_unread: bool,
    /// Such results, rescued from a swap. Only an exclusive borrow of the buffer drops them.
    pub rescued: Option<Vec<u8>>,
    /// The work that has not been seen to end well, oldest first.
    uses: VecDeque<Use>,
    /// Why the contents cannot be trusted.
    pub spoilt: Option<Error>,
    /// Kept in emulation only.
    pub readers: Readers,
}

struct Use {
    submission: Arc<Submission>,
    access: Access,
    uploads: bool,
}

impl State {
    /// Adds to `after` the work in other slots that must end before `lane` may use the buffer.
    pub fn before(&mut self, lane: &Arc<Lane>, access: Access, is_aside: bool, after: &mut Few<Event>) -> Result<()> {
        while let Some(oldest) = self.uses.front().filter(|oldest| oldest.submission.is_over()) {
            match oldest.submission.outcome() {
                // It stays for `settle`, so that a failure in a chain of launches is never lost.
                Outcome::Failed(cause) if oldest.access != Access::Read => return Err(spoilt(cause)),
                _ => self.retire_oldest()?,
            }
        }
        if let (Some(cause), Access::Read) = (&self.spoilt, access) {
            return Err(cause.clone());
        }
        let writes = access != Access::Read || self.needs_upload(Part::Whole);
        let conflicts = |other: &&Use| writes || other.access != Access::Read || other.uploads;
        // The download of a snapshot is in another queue, and matters only to other downloads.
        let is_overtaken = |other: &Use| other.submission.is_aside && access == Access::WriteAndDownload && !is_aside;
        let elsewhere =
            self.uses.iter().filter(|other| !Arc::ptr_eq(&other.submission.lane, lane) || is_overtaken(other));
        after.extend(elsewhere.filter(conflicts).filter_map(|other| other.submission.last_event()));
        Ok(())
    }

    pub fn needs_upload(&self, part: Part) -> bool {
        self.host_is_newer || !self.is_resident || matches!(part, Part::Outside(window) if window.is_input)
    }

    /// On XRT only a whole upload makes a buffer resident, and until then a part of it moves nothing.
    pub fn transfer(&self, part: Part, is_upload: bool) -> Option<Transfer<'_>> {
        let memory = self.memory.as_ref()?;
        Some(match part {
            Part::Front(size) if self.is_resident || !is_upload => Transfer::front(memory, size),
            Part::Outside(window) if window.is_input || !is_upload => {
                Transfer::with_host(memory, window.start, window.size)
            }
            _ => Transfer::whole(memory),
        })
    }

    pub fn record(&mut self, submission: &Arc<Submission>, access: Access, uploads: bool) {
        let has_uploaded = uploads && submission.refusal.is_none();
        self.host_is_newer &= !has_uploaded;
        self.is_resident |= has_uploaded;
        if access != Access::Read {
            (self.device_is_newer, self.is_unread) = (access == Access::Write, access == Access::WriteAndDownload);
            self.rescued = None;
            self.readers = Readers::None;
            self.spoilt.take_if(|_| submission.computes);
        }
        self.uses.push_back(Use { submission: submission.clone(), access, uploads });
    }

    /// The host is about to change its copy.
    pub fn overwrite(&mut self) {
        (self.host_is_newer, self.device_is_newer, self.is_unread) = (true, false, false);
        (self.spoilt, self.rescued, self.readers) = (None, None, Readers::None);
    }

    /// Whether the two copies are equal, if kernels wrote only what they were given to write.
    pub fn should_be_in_step(&self) -> bool {
        !self.needs_upload(Part::Whole) && !self.device_is_newer && self.spoilt.is_none()
    }

    /// Whether `settle` would return at once.
    pub fn is_quiet(&self) -> bool {
        self.uses.iter().all(|used| used.submission.is_over())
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
            Outcome::Abandoned(cause) => return Err(cause.clone().about("the device may still be using this buffer")),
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

fn spoilt(cause: &Error) -> Error {
    cause.clone().about("the launch that wrote this buffer failed")
}
