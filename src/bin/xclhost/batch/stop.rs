//! Turns the first Ctrl-C or `SIGTERM` into a request. A second ends the process at once.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use xclhost_base::{OrCannot, Result};

static RECEIVED: AtomicU8 = AtomicU8::new(0);

extern "C" fn note(signal: i32) {
    RECEIVED.store(signal as u8, Ordering::Relaxed);
}

/// Catches the signals. Call it once the drivers are loaded, since it replaces their handlers.
///
/// `signal-hook` and the like do not serve: they also call the earlier handler, and the one that PoCL's LLVM sets
/// ends the process.
pub(super) fn listen() -> Result<()> {
    let action =
        SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART | SaFlags::SA_RESETHAND, SigSet::empty());
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        // SAFETY: the handler only stores to an atomic, and the one that it replaces is never called.
        unsafe { sigaction(signal, &action) }.or_cannot("catch Ctrl-C")?;
    }
    Ok(())
}

/// The signal that asked us to stop.
pub(super) fn asked() -> Option<u8> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
}
