//! The start and end of the driver process, from the supervisor's side and from its own.

use std::io::{self, BufRead, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use serde::{Deserialize, Serialize};
use xclhost_base::installed::Variables;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::platform::Platform;
use xclhost_base::{Cause, ErrorKind, OrCannot, Result, bail, fault};

use super::device::{Device, Machine};
use super::failure::{Failure, Failures, Kind};
use super::ioctl::{Interface, KNOWN_RELEASES};
use super::memory::{HostPages, Place};
use super::pace::Pace;
use super::sysfs::{self, CardFiles};
use super::{preload, server};
use crate::card::{Card, CardOptions, abort_card};
use crate::run_dir::{self, LockFile};
use crate::sys;

/// The name under which this executable is the driver process.
pub(crate) const NAME: &str = "xclhost-driver";
/// How long the cards get to unload their images at the end.
const STOP_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum DriverError {
    #[error(
        "--mode hw stands in for the driver of XRT 2.{} to 2.{}, and does not know the ioctls of {} in {}; \
         set XILINX_XRT to one of those releases, or use --mode sw_emu or hw_emu",
        KNOWN_RELEASES.start(),
        KNOWN_RELEASES.end(),
        if *minor == 0 { "the XRT".to_owned() } else { format!("XRT 2.{minor}") },
        directory.display()
    )]
    UnknownXrt { minor: u32, directory: PathBuf },
    #[error("the emulated cards' driver did not start; see any message above")]
    NotStarted,
}

impl Cause for DriverError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Environment
    }
}

/// What the supervisor tells the driver process.
#[derive(Serialize, Deserialize)]
struct Setup {
    run: PathBuf,
    xrt_minor: u32,
    interface: Interface,
    platforms: Vec<String>,
    failures: Vec<Failure>,
    pace: Option<Pace>,
}

fn directory_in(run: &Path) -> PathBuf {
    run.join("driver")
}

/// The supervisor's hold on the driver process, which ends with the supervisor at the latest.
pub(crate) struct Driver {
    socket: UnixStream,
    /// The library that the user's programs must preload.
    pub library: PathBuf,
}

impl Driver {
    /// Starts the process with these changes to its environment, and returns when the cards can be used.
    pub fn start(
        xrt: &Xrt,
        run: &Path,
        cards: &[Platform],
        failures: &[Failure],
        pace: Option<Pace>,
        variables: &Variables,
    ) -> Result<Self> {
        let Some(interface) = Interface::of_release(xrt.minor) else {
            bail!(DriverError::UnknownXrt { minor: xrt.minor, directory: xrt.libraries.clone() });
        };
        failures.iter().try_for_each(|failure| failure.check_card(cards.len()))?;
        std::fs::create_dir(directory_in(run)).or_cannot("write in the run directory")?;
        let library = preload::build(&directory_in(run))?;
        let platforms = cards.iter().map(|card| card.name.clone()).collect();
        let setup = Setup {
            run: run.to_owned(),
            xrt_minor: xrt.minor,
            interface,
            platforms,
            failures: failures.to_vec(),
            pace,
        };
        let mut socket = spawn(&setup, variables).or_cannot("start the emulated cards' driver")?;
        if socket.read_exact(&mut [0]).is_err() {
            bail!(DriverError::NotStarted);
        }
        Ok(Self { socket, library })
    }

    /// Has the cards unload their images, and waits for that. It gives the warnings that are due then.
    pub fn stop(mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        let _ = self.socket.set_read_timeout(Some(STOP_LIMIT));
        let _ = self.socket.read(&mut [0]);
    }
}

fn spawn(setup: &Setup, variables: &Variables) -> io::Result<UnixStream> {
    let (mut socket, theirs) = UnixStream::pair()?;
    let mut command = Command::new("/proc/self/exe");
    // What kernels print must not get in among the command's results.
    command.arg0(NAME).stdin(OwnedFd::from(theirs)).stdout(io::stderr());
    sys::set_variables(&mut command, variables);
    // The supervisor waits for all its children.
    drop(sys::isolate(&mut command).spawn()?);
    writeln!(socket, "{}", serde_json::to_string(setup)?)?;
    Ok(socket)
}

/// Serves the cards until the supervisor closes its end of standard input.
pub(crate) fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => abort_card(&cause),
    }
}

fn run() -> Result<()> {
    let (mut supervisor, setup) = read_setup().or_cannot("talk to `xclhost emulate`")?;
    // With SIGXFSZ blocked, a buffer that exceeds `ulimit -f` gives an error that can be reported. With SIGTTOU
    // blocked, warnings reach a terminal although this process is not in its foreground.
    (SigSet::from(Signal::SIGXFSZ) | Signal::SIGTTOU).thread_block().or_cannot("block signals")?;
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    // If this process dies, the file that it leaves tells the supervisor.
    let _lock_file =
        LockFile::new(run_dir::cards_directory(&setup.run).join(NAME)).or_cannot("write in the run directory")?;

    let directory = directory_in(&setup.run);
    let machine = Arc::new(Machine {
        interface: setup.interface,
        failures: Failures::new(setup.failures.clone()),
        pace: setup.pace,
        host_pages: HostPages::new(&directory).or_cannot("make the host's pages")?,
        exports: Mutex::default(),
        directory,
    });
    sysfs::create_tree(&machine.directory.join("root"), setup.xrt_minor).or_cannot("write in the run directory")?;
    let mut cards = Vec::new();
    for (index, name) in setup.platforms.iter().enumerate() {
        cards.extend(create_card(&machine, &setup.run, index, &Platform::for_image(name)?)?);
    }
    supervisor.write_all(&[1]).or_cannot("talk to `xclhost emulate`")?;

    std::thread::scope(|scope| {
        for (device, listener) in cards {
            let supervisor = &supervisor;
            scope.spawn(move || {
                // Programs would wait for ever for a card whose thread had ended alone.
                let served = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    server::serve(device, &listener, supervisor)
                }));
                if let Err(cause) = served.unwrap_or_else(|_| std::process::abort()).or_cannot("serve a card") {
                    abort_card(&cause);
                }
            });
        }
    });
    for warning in machine.failures.unused() {
        let _ = writeln!(io::stderr(), "xclhost: warning: {warning}");
    }
    Ok(())
}

fn read_setup() -> io::Result<(UnixStream, Setup)> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    Ok((io::stdin().as_fd().try_clone_to_owned()?.into(), serde_json::from_str(&line)?))
}

/// Makes a card and the socket for its calls. A card in its factory image has only files.
fn create_card(
    machine: &Arc<Machine>,
    run: &Path,
    index: usize,
    platform: &Platform,
) -> Result<Option<(Device, UnixListener)>> {
    let (directory, tree) = (&machine.directory, machine.directory.join("root"));
    let is_ready = !machine.failures.is_due(Kind::NotReady, index);
    if machine.failures.is_due(Kind::Factory, index) {
        return sysfs::create_factory_card(&tree, index, platform)
            .map(|()| None)
            .or_cannot("write in the run directory");
    }
    let card = Card::new(CardOptions {
        run_directory: run.to_owned(),
        host: fault::ANY_HOST,
        index,
        host_sends_continue: true,
        reports_every_image: false,
    })?;
    card.serve_unit_states()?;
    let create = || {
        let files = CardFiles::create(&tree, index, platform, is_ready)?;
        let memory = Place::publish(directory, index, card.memory_file())?;
        let listener = fault::with_short_path(directory, &format!("card-{index}"), UnixListener::bind)?;
        io::Result::Ok((files, memory, listener))
    };
    let (files, memory, listener) = create().or_cannot("write in the run directory")?;
    Ok(Some((Device::new(machine.clone(), index, card, files, memory), listener)))
}
