//! The supervisor, which runs a command with emulated cards and cleans up after it.
//!
//! `emulation` has the steps in order. `environment` writes the files and variables that lead XRT to our device
//! process, and `command` runs the command and watches it. The supervisor learns about the cards only through files
//! in the run directory. It never changes an installed XRT or Vitis.

mod command;
mod connections;
mod emconfig;
mod emulation;
mod environment;
mod error;
mod options;
mod placeholders;
mod repair;
mod stable_dirs;
mod terminal;
mod vitis_tree;
mod xrt_tree;

pub use self::command::Outcome;
pub use self::emconfig::{check_named as check_emconfig, generate as emconfig};
pub use self::emulation::{is_supervised, run};
pub use self::environment::check_unzip;
pub use self::options::Options;
pub use self::xrt_tree::has_known_heap_fault;
