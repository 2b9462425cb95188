//! Lets the tests signal their children, however the tests were started.
#![allow(unsafe_code)]

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// Makes every program that this process starts begin with the default action for the signals that end it.
///
/// A shell starts a background job with SIGINT and SIGQUIT ignored, `nohup` ignores SIGHUP, and
/// children inherit that. They do not inherit a handler. So an ignored signal gets a handler that
/// does nothing, which leaves this process as immune to it as its parent asked.
pub fn restore_defaults_for_children() {
    extern "C" fn do_nothing(_signal: i32) {}

    let handler = SigAction::new(SigHandler::Handler(do_nothing), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
        // SAFETY: the handler does nothing, which is safe at any moment.
        let inherited = unsafe { sigaction(signal, &handler) }.unwrap();
        if !matches!(inherited.handler(), SigHandler::SigIgn) {
            // SAFETY: this puts back the action that the process had a moment ago.
            unsafe { sigaction(signal, &inherited) }.unwrap();
        }
    }
    // Children inherit blocked signals too.
    SigSet::empty().thread_set_mask().unwrap();
}
