//! A compute unit's control registers, as Vitis HLS lays them out.

use xclhost_xclbin::blueprint::{Extras, REGISTER_WINDOW};

use crate::control_bits::{AUTO_RESTART, CONTINUE, DONE, IDLE, READY, START};

const CONTROL: usize = 0x00;
const GLOBAL_INTERRUPT_ENABLE: usize = 0x04;
const INTERRUPT_ENABLE: usize = 0x08;
const INTERRUPT_STATUS: usize = 0x0c;
const RESTART_COUNTER: usize = 0x10;
const INPUT_MAILBOX: usize = 0x14;
const OUTPUT_MAILBOX: usize = 0x18;

/// The value of the restart counter that makes a unit restart without end.
const FOREVER: u32 = u32::MAX;
/// The interrupt bits for done and ready.
const INTERRUPTS: u32 = 0b11;

/// Only the state machine. Its owner runs the kernel, and calls [`Self::finish`] when a round ends.
#[derive(Debug)]
pub(super) struct Registers {
    /// `ap_ctrl_chain`, where done stays set until the host acknowledges it.
    chained: bool,
    extras: Extras,
    words: Vec<u32>,
    /// Starts that have not finished: one that runs, and perhaps one that waits.
    starts: u8,
    /// The finished launches that the host has yet to acknowledge.
    ends: u8,
    /// Whether the host acknowledges each finished launch of a chained unit with `ap_continue`.
    pub expects_continue: bool,
    auto_restart: bool,
    /// Whether a launch was started before its start bit arrived. That bit is then ignored when it comes.
    started_early: bool,
}

/// What a write asks of the unit's owner.
#[derive(Debug, Default)]
pub(super) struct Effect {
    pub starts: bool,
    /// Whether the next round of a unit that restarts itself must read the arguments again.
    pub changes_inputs: bool,
    /// Whether the host asks for the outputs to be copied into the output mailbox.
    pub asks_outputs: bool,
}

impl Registers {
    pub fn new(chained: bool, extras: Extras) -> Self {
        Self {
            chained,
            extras,
            words: vec![0; REGISTER_WINDOW as usize / 4],
            starts: 0,
            ends: 0,
            expects_continue: false,
            auto_restart: false,
            started_early: false,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.starts > 0
    }

    /// Whether another round follows the present one.
    pub fn restarts(&self) -> bool {
        self.auto_restart || self.counter() > 1
    }

    /// Whether a launch is in progress that a host can expect to end.
    pub fn will_end(&self) -> bool {
        self.is_busy() && !self.auto_restart && self.counter() != FOREVER
    }

    pub fn cancel_restarts(&mut self) {
        self.auto_restart = false;
        if self.extras.restart_counter {
            self.words[RESTART_COUNTER / 4] = 0;
        }
    }

    fn counter(&self) -> u32 {
        if self.extras.restart_counter { self.words[RESTART_COUNTER / 4] } else { 0 }
    }

    /// Writes consecutive words. The control word takes effect last, since a host may send it in one block with the
    /// arguments. A mailbox never reads as busy: the owner delays its answer to the write instead.
    pub fn write(&mut self, offset: usize, words: &[u32]) -> Effect {
        let (mut control, mut effect) = (0, Effect::default());
        for (at, &word) in (offset..REGISTER_WINDOW as usize).step_by(4).zip(words) {
            match at {
                CONTROL => (control, self.auto_restart) = (word, word & AUTO_RESTART != 0),
                GLOBAL_INTERRUPT_ENABLE => self.words[at / 4] = word & 1,
                INTERRUPT_ENABLE => self.words[at / 4] = word & INTERRUPTS,
                INTERRUPT_STATUS => self.words[at / 4] ^= word & INTERRUPTS,
                INPUT_MAILBOX if self.extras.input_mailbox => effect.changes_inputs |= word & 1 != 0,
                OUTPUT_MAILBOX if self.extras.output_mailbox => effect.asks_outputs = word & 1 != 0,
                _ => {
                    self.words[at / 4] = word;
                    effect.changes_inputs |= !self.extras.input_mailbox;
                }
            }
        }
        // XRT writes the restart counter at once, but leaves the start to another thread. On a card that start
        // comes long before the host can ask for outputs. Here the request can come first, and then it starts the
        // unit.
        let outputs_asked_before_start = effect.asks_outputs && !self.is_busy() && self.counter() > 0;
        let start_requested = control & START != 0 && !std::mem::take(&mut self.started_early);
        self.started_early |= outputs_asked_before_start;
        effect.starts = (start_requested || outputs_asked_before_start) && self.starts < 2;
        // For a host that never sends `ap_continue`, a new start is the acknowledgement.
        if self.chained && self.expects_continue {
            self.ends = self.ends.saturating_sub((control & CONTINUE != 0).into());
        } else if effect.starts || control & CONTINUE != 0 {
            self.ends = 0;
        }
        self.starts += u8::from(effect.starts);
        effect
    }

    /// Writes to a unit that has no control word.
    pub fn store(&mut self, offset: usize, words: &[u32]) {
        for (register, word) in self.words.iter_mut().skip(offset / 4).zip(words) {
            *register = *word;
        }
    }

    /// Reads one word. Reading the control word clears its done bit, unless the unit is chained.
    pub fn read(&mut self, offset: usize) -> u32 {
        if offset != CONTROL {
            return self.words.get(offset / 4).copied().unwrap_or(0);
        }
        let done = self.ends > 0;
        if !self.chained {
            self.ends = 0;
        }
        // Start stays set until the unit can take another, which for ap_ctrl_hs is when it ends.
        let start = self.starts > u8::from(self.chained);
        let bits =
            [(start, START), (done, DONE), (done, READY), (!self.is_busy(), IDLE), (self.auto_restart, AUTO_RESTART)];
        bits.into_iter().filter(|&(is_set, _)| is_set).map(|(_, bit)| bit).sum()
    }

    /// The bytes of an argument, or none if it is outside the window.
    pub fn bytes(&self, offset: u64, size: u64) -> &[u8] {
        bytemuck::cast_slice(&self.words).get(offset as usize..offset.saturating_add(size) as usize).unwrap_or_default()
    }

    /// Stores the value of an output, and sets the valid flag in the word that follows it.
    pub fn set_output(&mut self, offset: u64, bytes: &[u8]) {
        let registers = bytemuck::cast_slice_mut::<u32, u8>(&mut self.words).iter_mut().skip(offset as usize);
        for (register, byte) in registers.zip(bytes.iter().chain(&[1])) {
            *register = *byte;
        }
    }

    /// Ends a round, and says whether the unit starts another by itself.
    pub fn finish(&mut self) -> bool {
        let restarts = self.restarts();
        if !matches!(self.counter(), 0 | FOREVER) {
            self.words[RESTART_COUNTER / 4] -= 1;
        }
        if !restarts {
            self.starts = self.starts.saturating_sub(1);
        }
        // With a restart counter, done is set only after the last round. With auto-restart, it is set after each.
        if !restarts || self.auto_restart {
            self.ends = if self.auto_restart { 1 } else { self.ends.saturating_add(1) };
            self.words[INTERRUPT_STATUS / 4] |= self.words[INTERRUPT_ENABLE / 4];
        }
        restarts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handshake_unit_clears_done_when_it_is_read() {
        let mut unit = Registers::new(false, Extras::default());
        assert_eq!(unit.read(CONTROL), IDLE);
        assert!(!unit.write(0, &[0, 0, 0, 0, 7]).starts);
        assert!(unit.write(0, &[START, 0, 0, 0, 42]).starts);
        assert_eq!(unit.bytes(0x10, 4), 42u32.to_le_bytes());
        assert_eq!(unit.read(CONTROL), START);
        unit.finish();
        assert_eq!(unit.read(CONTROL), DONE | READY | IDLE);
        assert_eq!(unit.read(CONTROL), IDLE);
    }

    #[test]
    fn a_chained_unit_queues_one_start_and_keeps_done_until_continue() {
        let mut unit = Registers::new(true, Extras::default());
        assert!(unit.write(0, &[START]).starts);
        assert_eq!(unit.read(CONTROL), 0);
        assert!(unit.write(0, &[START]).starts);
        assert_eq!(unit.read(CONTROL), START);
        assert!(!unit.write(0, &[START]).starts);
        unit.finish();
        assert_eq!([unit.read(CONTROL), unit.read(CONTROL)], [DONE | READY; 2]);
        unit.write(0, &[CONTINUE]);
        assert_eq!(unit.read(CONTROL), 0);
    }

    #[test]
    fn a_host_that_sends_continue_sees_each_end_of_a_chained_unit() {
        let mut unit = Registers::new(true, Extras::default());
        unit.expects_continue = true;
        for _ in 0..2 {
            unit.write(0, &[START]);
            unit.finish();
        }
        let seen = [(); 3].map(|()| (unit.read(CONTROL) & DONE, unit.write(0, &[CONTINUE])).0);
        assert_eq!(seen, [DONE, DONE, 0]);
    }

    #[test]
    fn interrupt_status_follows_its_enable_and_toggles() {
        let mut unit = Registers::new(false, Extras::default());
        unit.write(0, &[START, 1, 1]);
        unit.finish();
        assert_eq!(unit.read(INTERRUPT_STATUS), 1);
        unit.write(INTERRUPT_STATUS, &[1]);
        assert_eq!(unit.read(INTERRUPT_STATUS), 0);
    }

    #[test]
    fn nothing_lies_past_the_window() {
        let mut unit = Registers::new(false, Extras::default());
        unit.write(REGISTER_WINDOW as usize - 4, &[1, 2]);
        assert_eq!([unit.read(REGISTER_WINDOW as usize - 4), unit.read(REGISTER_WINDOW as usize)], [1, 0]);
        assert_eq!(unit.bytes(REGISTER_WINDOW - 4, 8), b"");
    }

    #[test]
    fn a_counted_unit_is_done_after_its_last_round() {
        let mut unit = Registers::new(false, Extras { restart_counter: true, ..Extras::default() });
        unit.write(0, &[START, 0, 0, 0, 3]);
        let rounds = [(); 3].map(|()| (unit.finish(), unit.read(CONTROL) & DONE));
        assert_eq!(rounds, [(true, 0), (true, 0), (false, DONE)]);

        unit.write(0, &[START, 0, 0, 0, FOREVER]);
        assert!(unit.finish() && !unit.will_end());
        unit.write(RESTART_COUNTER, &[0]);
        assert!(unit.will_end() && !unit.finish());
    }

    #[test]
    fn a_request_for_outputs_that_overtakes_the_start_starts_the_unit_once() {
        let mut unit =
            Registers::new(false, Extras { restart_counter: true, input_mailbox: true, output_mailbox: true });
        assert!(!unit.write(OUTPUT_MAILBOX, &[1]).starts);
        unit.write(RESTART_COUNTER, &[1]);
        assert!(unit.write(OUTPUT_MAILBOX, &[1]).starts);
        assert!(!unit.finish() && !unit.write(CONTROL, &[START]).starts);
        assert_eq!(unit.read(CONTROL) & DONE, DONE);
        assert!(unit.write(CONTROL, &[START]).starts);
    }
}
