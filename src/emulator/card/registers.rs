//! A compute unit's control registers, as Vitis HLS lays them out.

/// The size of a unit's register window.
pub(super) const WINDOW: u64 = 0x1_0000;

const CONTROL: usize = 0x00;
const GLOBAL_INTERRUPT_ENABLE: usize = 0x04;
const INTERRUPT_ENABLE: usize = 0x08;
const INTERRUPT_STATUS: usize = 0x0c;

const START: u32 = 1 << 0;
const DONE: u32 = 1 << 1;
const IDLE: u32 = 1 << 2;
const READY: u32 = 1 << 3;
const CONTINUE: u32 = 1 << 4;
/// The interrupt bits for done and ready.
const INTERRUPTS: u32 = 0b11;

/// The state machine alone: its owner runs the kernel, and calls [`Self::finish`].
#[derive(Debug)]
pub(super) struct Registers {
    /// `ap_ctrl_chain`, where done stays set until the host acknowledges it.
    chained: bool,
    words: Vec<u32>,
    /// Starts that have not finished: one that runs, and perhaps one that waits.
    starts: u8,
    done: bool,
}

impl Registers {
    pub fn new(chained: bool) -> Self {
        Self { chained, words: vec![0; WINDOW as usize / 4], starts: 0, done: false }
    }

    pub fn is_busy(&self) -> bool {
        self.starts > 0
    }

    /// Writes whole words, and says whether that started the kernel.
    ///
    /// The control word takes effect last, since XRT sends it in one block with the arguments.
    pub fn write(&mut self, offset: usize, words: &[u32]) -> bool {
        let mut control = 0;
        for (at, &word) in (offset..WINDOW as usize).step_by(4).zip(words) {
            match at {
                CONTROL => control = word,
                GLOBAL_INTERRUPT_ENABLE => self.words[at / 4] = word & 1,
                INTERRUPT_ENABLE => self.words[at / 4] = word & INTERRUPTS,
                INTERRUPT_STATUS => self.words[at / 4] ^= word & INTERRUPTS,
                _ => self.words[at / 4] = word,
            }
        }
        let starts = control & START != 0 && self.starts < 2;
        // In sw_emu XRT never sends continue, so a new start acknowledges too.
        if starts || control & CONTINUE != 0 {
            self.done = false;
        }
        self.starts += u8::from(starts);
        starts
    }

    pub fn read(&mut self, offset: usize) -> u32 {
        if offset != CONTROL {
            return self.words.get(offset / 4).copied().unwrap_or(0);
        }
        let done = self.done;
        self.done &= self.chained;
        // Start stays set until the unit can take another, which for ap_ctrl_hs is when it ends.
        let start = self.starts > u8::from(self.chained);
        let bits = [(start, START), (done, DONE), (done, READY), (!self.is_busy(), IDLE)];
        bits.into_iter().filter(|bit| bit.0).map(|bit| bit.1).sum()
    }

    /// The bytes of an argument.
    pub fn argument(&self, offset: u64, size: u64) -> Option<&[u8]> {
        bytemuck::cast_slice(&self.words).get(offset as usize..offset.checked_add(size)? as usize)
    }

    pub fn finish(&mut self) {
        self.starts = self.starts.saturating_sub(1);
        self.done = true;
        self.words[INTERRUPT_STATUS / 4] |= self.words[INTERRUPT_ENABLE / 4];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handshake_unit_clears_done_when_it_is_read() {
        let mut unit = Registers::new(false);
        assert_eq!(unit.read(CONTROL), IDLE);
        assert!(!unit.write(0, &[0, 0, 0, 0, 7]));
        assert!(unit.write(0, &[START, 0, 0, 0, 42]));
        assert_eq!(unit.argument(0x10, 4).unwrap(), 42u32.to_le_bytes());
        assert_eq!(unit.read(CONTROL), START);
        unit.finish();
        assert_eq!(unit.read(CONTROL), DONE | READY | IDLE);
        assert_eq!(unit.read(CONTROL), IDLE);
    }

    #[test]
    fn a_chained_unit_queues_one_start_and_keeps_done_until_continue() {
        let mut unit = Registers::new(true);
        assert!(unit.write(0, &[START]));
        assert_eq!(unit.read(CONTROL), 0);
        assert!(unit.write(0, &[START]));
        assert_eq!(unit.read(CONTROL), START);
        assert!(!unit.write(0, &[START]));
        unit.finish();
        assert_eq!([unit.read(CONTROL), unit.read(CONTROL)], [DONE | READY; 2]);
        unit.write(0, &[CONTINUE]);
        assert_eq!(unit.read(CONTROL), 0);
    }

    #[test]
    fn interrupt_status_follows_its_enable_and_toggles() {
        let mut unit = Registers::new(false);
        unit.write(0, &[START, 1, 1]);
        unit.finish();
        assert_eq!(unit.read(INTERRUPT_STATUS), 1);
        unit.write(INTERRUPT_STATUS, &[1]);
        assert_eq!(unit.read(INTERRUPT_STATUS), 0);
    }

    #[test]
    fn nothing_lies_past_the_window() {
        let mut unit = Registers::new(false);
        unit.write(WINDOW as usize - 4, &[1, 2]);
        assert_eq!([unit.read(WINDOW as usize - 4), unit.read(WINDOW as usize)], [1, 0]);
        assert_eq!(unit.argument(WINDOW - 4, 8), None);
    }
}
