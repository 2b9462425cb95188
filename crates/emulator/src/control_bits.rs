//! The bits of a compute unit's control register, as Vitis HLS lays them out.

pub(crate) const START: u32 = 1 << 0;
pub(crate) const DONE: u32 = 1 << 1;
pub(crate) const IDLE: u32 = 1 << 2;
pub(crate) const READY: u32 = 1 << 3;
pub(crate) const CONTINUE: u32 = 1 << 4;
pub(crate) const AUTO_RESTART: u32 = 1 << 7;
