//! In emulation, warns of a kernel that writes to a buffer which it was given only to read.
//!
//! Such a buffer is never downloaded. So after some launches the device's copy is read back and
//! compared with the host's.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::coherence::State;
use super::storage::Storage;
use super::unit::Unit;
use super::value::Part;
use super::warning::warn_once;

/// An argument is compared after each of this many launches, and then ever more rarely.
const FIRST_LAUNCHES: u64 = 8;
/// Only this much of a buffer is compared, from its start.
const MAX_BYTES: usize = 256 << 20;

/// Who has been given a buffer to read since its two copies were last known to be equal.
#[derive(Default)]
pub(super) enum Readers {
    #[default]
    None,
    One {
        unit: Arc<Unit>,
        /// The position of the parameter.
        position: usize,
        /// The bytes that were uploaded for it.
        size: usize,
    },
    /// A difference could not be blamed on one argument.
    Several,
}

impl Storage {
    /// Notes that a launch is about to get the buffer as an input.
    pub(super) fn note_reader(&self, unit: &Arc<Unit>, position: usize, part: Part) {
        let size = match part {
            Part::Whole => self.size(),
            Part::Front(size) => size,
            Part::Outside(_) => return,
        };
        let readers = &mut self.state().readers;
        *readers = match readers {
            Readers::None => Readers::One { unit: unit.clone(), position, size },
            Readers::One { unit: other, position: at, .. } if other.kernel == unit.kernel && *at == position => return,
            _ => Readers::Several,
        };
    }

    /// Compares the two copies if they should be equal, and if nothing else is using the buffer.
    pub(super) fn look_for_lost_writes(&self, state: &mut State) {
        let Readers::One { unit, position, size } = &state.readers else { return };
        let (unit, position, size) = (unit.clone(), *position, *size);
        let is_idle = self.passes.load(Ordering::Acquire) == 0 && state.is_quiet() && state.settle().is_ok();
        if !is_idle || !state.should_be_in_step() || unit.check_open().is_err() {
            return;
        }
        let launches = unit.input_uses[position].fetch_add(1, Ordering::Relaxed) + 1;
        if launches > FIRST_LAUNCHES && !launches.is_power_of_two() {
            return;
        }
        let Some(memory) = &mut state.memory else { return };
        // SAFETY: no work uses the buffer, the host holds no access to it, and the state's lock keeps both away.
        match unsafe { memory.differs_on_device(size.min(MAX_BYTES)) } {
            Some(false) => state.readers = Readers::None,
            Some(true) => {
                state.readers = Readers::Several;
                warn_once(format!(
                    "the kernel `{}` wrote to `{}`, which it was given only to read, so the host never gets those writes; \
                     pass it as `&mut`, or give it an --out file in `xclhost run`",
                    unit.kernel, unit.parameters[position].name
                ));
            }
            None => {}
        }
    }
}
