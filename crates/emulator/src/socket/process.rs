//! The start and end of a device process.

use std::process::ExitCode;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use xclhost_base::{OrCannot, Result, Target, bail, fault};

use super::connection::Socket;
use super::error::SocketError;
use super::handover;
use super::server::Server;
use crate::card::abort_card;
use crate::run_dir::{self, LockFile};
use crate::sys;

/// When a host crashes or is interrupted, its whole process group gets one of these. The device process blocks
/// them and ends when its socket closes, so that the supervisor can tell a lost card from a lost host.
const GROUP_SIGNALS: [Signal; 8] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGSEGV,
    Signal::SIGABRT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// Serves one card to the host that started this process, until the host closes it or ends.
pub(crate) fn main(mode: Target) -> ExitCode {
    sys::close_inherited_files();
    match run(mode) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => abort_card(&cause),
    }
}

fn run(mode: Target) -> Result<()> {
    let (Some(socket), Some(run)) = (Socket::from_env(), fault::run_directory()) else {
        bail!(SocketError::NotStartedByXrt);
    };
    if mode == Target::SwEmu {
        handover::exec_vitis_if_needed(&socket)?;
    }
    // With SIGXFSZ blocked, a buffer that exceeds `ulimit -f` gives an error that can be reported.
    (SigSet::from_iter(GROUP_SIGNALS) | Signal::SIGXFSZ).thread_block().or_cannot("block signals")?;
    // On XRT 2.13 each buffer can take a file descriptor.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));

    let lock_file =
        LockFile::new(run_dir::cards_directory(&run).join(&socket.name)).or_cannot("write in the run directory")?;
    let served = Server::new(mode, socket, run, &lock_file)?.run();
    if served.is_err() {
        // A lock file that is left behind tells the supervisor that the card was lost.
        std::mem::forget(lock_file);
    }
    served
}
