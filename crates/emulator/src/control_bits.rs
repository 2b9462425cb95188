//! The bits of a compute unit's control register, as Vitis HLS lays them out.

pub(super) const START: u32 = 1 << 0;
pub(super) const DONE: u32 = 1 << 1;
pub(super) const IDLE: u32 = 1 << 2;
pub(super) const READY: u32 = 1 << 3;
pub(super) const CONTINUE: u32 = 1 << 4;
pub(super) const AUTO_RESTART: u32 = 1 << 7;
