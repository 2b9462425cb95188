//! Where a card's faults and warnings go.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Mutex;

use nix::sys::signal::{self, Signal};
use xclhost_base::fault::{Fault, FaultLog};
use xclhost_base::{error, lock, text};

/// A unit, a place in its code, and an argument.
type Subject = (usize, u64, u64);

pub(super) struct Reporter {
    log: FaultLog,
    host: u32,
    pub card: usize,
    warned: Mutex<HashSet<Subject>>,
}

impl Reporter {
    pub fn new(log: FaultLog, host: u32, card: usize) -> Self {
        Self { log, host, card, warned: Mutex::default() }
    }

    pub fn about(&self, unit: Option<&str>, message: String) -> Fault {
        Fault { host: self.host, card: self.card, unit: unit.map(str::to_owned), message }
    }

    pub fn fault(&self, unit: Option<&str>, message: String) {
        let fault = self.about(unit, message);
        if let Err(cause) = self.log.report(&fault) {
            // A fault that nobody can learn of must not pass for success.
            give_up(&error!(Environment, "{}, and the fault log cannot be written: {cause}", fault.message));
        }
    }

    pub fn warn(&self, message: &str) {
        let line = format!("xclhost: warning: emulated card {}: {}\n", self.card, text::printable(message));
        let _ = io::stderr().write_all(line.as_bytes());
    }

    /// A kernel that is launched a thousand times is warned of once.
    pub fn warn_once(&self, subject: Subject, message: impl FnOnce() -> String) {
        if lock(&self.warned).insert(subject) {
            self.warn(&message());
        }
    }

    /// Subjects mean something else in the next image.
    pub fn forget_warnings(&self) {
        lock(&self.warned).clear();
    }
}

/// XRT would wait for ever for a device process that merely exits, but ends a host whose child
/// dies by a signal.
pub(super) fn give_up(cause: &xclhost_base::Error) -> ! {
    let _ = io::stderr().write_all(format!("xclhost: error: emulated card: {cause}\n").as_bytes());
    let _ = signal::raise(Signal::SIGKILL);
    std::process::abort()
}
