//! The choices that the user makes for one emulation.

use std::time::Duration;

use xclhost_base::Target;
use xclhost_base::platform::Platform;

use crate::simulation::Settings;

/// What to emulate.
#[derive(Clone, Debug)]
pub struct Options {
    /// `sw_emu` or `hw_emu`. The command starts in this mode, and may set the other.
    pub mode: Target,
    /// One platform for each card.
    pub cards: Vec<Platform>,
    /// Whether an `emconfig.json` under `EMCONFIG_PATH` takes the place of `cards`.
    pub prefer_emconfig: bool,
    /// How long the command may run.
    pub timeout: Option<Duration>,
    /// Whether to log kernel faults. xclhost's own subcommands turn this off, since they report faults themselves.
    pub log_faults: bool,
    /// Whether our stand-ins for `v++` and Vitis's other tools go on `PATH` even if the user has the real ones.
    pub stand_ins: bool,
    /// How RTL is simulated.
    pub simulation: Settings,
}
