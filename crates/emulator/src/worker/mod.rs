//! A *worker*: the process that runs the compiled kernel of one compute unit.
//!
//! `handle` is the card's side, and `protocol` is what the two say to each other. The other files run inside the
//! worker, starting from `native`, or from `joined` if it has several units. A worker touches only its socket, the fabric and the buffers of its launches.

mod arguments;
mod buffer_table;
mod handle;
mod joined;
mod kernel_thread;
mod mapping;
mod native;
mod one_core;
mod protocol;
mod reports;
mod sanitizer;
mod services;
mod stage_reports;
mod stages;
mod timing;
mod tools;
mod traps;
mod unsynced;

pub(crate) use self::handle::{NAME, Worker};
pub(crate) use self::joined::{NAME as JOINED_NAME, main as joined_main};
pub(crate) use self::native::{main, take_socket};
pub(crate) use self::protocol::{Job, Kind, Passing, Pointer, Report, Setup};
pub(crate) use self::reports::print_by_lines;
pub(crate) use self::stage_reports::{Family, StageState, StageWait, StreamUse};
