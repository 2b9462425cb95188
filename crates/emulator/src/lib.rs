//! An emulated Alveo card behind the real XRT, for the `xclhost` command.
//!
//! Five kinds of process take part. All are this executable, started under different names:
//! - The *supervisor* ([`run`], in `supervisor`) sets up an environment, runs the user's command in it, and cleans up.
//! - XRT starts a *device process* for each card. It holds the model of the card (`card`) behind a front end that
//!   speaks XRT's emulation protocol (`socket`).
//! - For `--mode hw` the supervisor starts a *driver process*. It holds the models of all the cards behind a front
//!   end that stands in for the kernel's driver (`driver`).
//! - The model starts a *worker* (`worker`) for each compute unit whose kernel is compiled code.
//! - It starts a *simulator* (`simulator`) for compute units that are RTL.
//!
//! The model, its workers and its simulators share memory (`fabric`). The supervisor also preloads a small C
//! library into the user's programs (`host_hook`), which works round faults in XRT's emulation.
//!
//! This crate uses the base, xclbin and HLS crates. It uses neither the host library nor the toolchain. Its `unsafe`
//! is in `sys`, `fabric`, `kernel_library`, `worker` and `simulator::model`.

mod card;
mod control_bits;
mod coverage;
mod debugger;
mod driver;
mod estimate;
mod fabric;
mod host_hook;
mod kernel_library;
mod limits;
mod opencl_guard;
mod orderly_end;
mod run_dir;
mod simulation;
mod simulator;
mod socket;
mod source_lines;
mod supervisor;
mod sys;
mod worker;

use std::path::Path;
use std::process::ExitCode;

use xclhost_base::installed::vitis;
use xclhost_base::{Target, files};

pub use self::debugger::{Debugger, Kind as DebuggerKind};
pub use self::driver::{Failure, Pace};
pub use self::estimate::{Estimate, StageEstimate, StreamStall, add_stages_to_trace};
pub use self::simulation::{PortFigures, Settings as Simulation, StreamFigures, UnitFigures};
pub use self::supervisor::{
    Options, Outcome, check_emconfig, check_unzip, emconfig, has_known_heap_fault, is_supervised, run,
};
pub use self::sys::discard_c_output;

/// If this executable was started as a device process, the driver, a worker or a simulator, does that job and
/// returns the exit status. Call it first in `main`.
pub fn serve_if_asked() -> Option<ExitCode> {
    let started_as = std::env::args_os().next()?;
    match files::name(Path::new(&started_as)) {
        name if name == files::name(Path::new(vitis::MODELS[0])) => Some(socket::main(Target::SwEmu)),
        xclhost_xclbin::blueprint::HARDWARE_CARD => Some(socket::main(Target::HwEmu)),
        driver::NAME => Some(driver::main()),
        simulator::NAME => Some(simulator::main()),
        worker::NAME => Some(worker::main()),
        worker::JOINED_NAME => Some(worker::joined_main()),
        _ => None,
    }
}
