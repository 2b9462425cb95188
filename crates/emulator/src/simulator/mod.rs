//! The process that simulates RTL, and the device process's handle on it.
//!
//! It plays the card's shell to Verilator's models: it drives their clocks and control ports, and
//! answers their memory and stream ports. RTL compute units that streams join share one process,
//! and so one time. The clock stops while there is nothing to do.

mod banks;
mod bench;
mod burst;
mod channel;
mod control_port;
mod memory_port;
mod model;
mod protocol;
mod reach;
mod stream_port;
mod unit;

use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::signal::{self, SigSet, Signal};
use nix::unistd::Pid;
use xclhost_base::files;

use self::bench::Bench;
pub(super) use self::protocol::{Command, Event, Region, Setup, StreamSetup, UnitSetup};
use super::run_dir::Claim;
use super::simulation::Records;
use super::worker::{self, Worker};

/// The name that a simulator is started under.
pub(super) const NAME: &str = "xclhost-simulator";
/// How long a simulator gets to finish its waveforms.
const END_LIMIT: Duration = Duration::from_secs(20);

/// A simulator ends when this is dropped, or when the thread that started it ends.
pub(super) struct Simulator(Worker);

impl Simulator {
    pub fn start(setup: &Setup) -> io::Result<Self> {
        let mut command = Worker::command(NAME, true);
        command.args(setup.units.iter().map(|unit| &unit.name));
        Worker::spawn(command, setup).map(Self)
    }

    pub fn send(&self, command: &Command) {
        self.0.send(command);
    }

    /// What it sends, until it ends.
    pub fn events(&self) -> io::Result<impl Iterator<Item = Event> + Send + use<>> {
        Ok(BufReader::new(self.0.socket()?).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }

    pub fn end(&mut self) -> io::Result<ExitStatus> {
        self.0.end()
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.send(&Command::End);
        self.0.await_end(END_LIMIT);
    }
}

/// Has every simulator of a run finish its waveforms and its figures, and waits for that.
pub(super) fn end_all(run: &Path) {
    let is_alive = |claim: &PathBuf| claim.exists() && !Claim::is_abandoned(claim);
    let (claims, started) = (files::entries(&claims_directory(run)), Instant::now());
    for process in claims.iter().filter(|claim| is_alive(claim)).filter_map(|claim| files::name(claim).parse().ok()) {
        let _ = signal::kill(Pid::from_raw(process), Signal::SIGTERM);
    }
    while claims.iter().any(is_alive) && started.elapsed() < END_LIMIT {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn claims_directory(run: &Path) -> PathBuf {
    run.join("simulators")
}

pub(super) fn main() -> ExitCode {
    let Ok(socket) = worker::take_socket() else { return ExitCode::FAILURE };
    worker::print_by_lines();
    let last = serve(&socket)
        .unwrap_or_else(|cause| Event::Fault { unit: None, what: format!("could not be simulated: {cause}") });
    last.send(&socket);
    ExitCode::SUCCESS
}

/// Gives the last thing to tell the card.
fn serve(socket: &UnixStream) -> io::Result<Event> {
    let run = xclhost_base::fault::run_directory().ok_or(io::ErrorKind::NotFound)?;
    let ending = SigSet::from(Signal::SIGTERM);
    ending.thread_block()?;
    std::fs::create_dir_all(claims_directory(&run))?;
    let _claim = Claim::new(claims_directory(&run).join(std::process::id().to_string()))?;

    let mut lines = BufReader::new(socket.try_clone()?).lines();
    let setup: Setup = serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
    let (from_card, commands) = mpsc::channel();
    let from_supervisor = from_card.clone();
    std::thread::Builder::new().spawn(move || ending.wait().map(|_| from_supervisor.send(Command::End)))?;
    std::thread::Builder::new().spawn(move || {
        let given = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        given.chain([Command::End]).try_for_each(|command| from_card.send(command))
    })?;

    let records = Records::of(&run);
    let mut bench = Bench::new(setup, records.settings()?, socket, &run)?;
    let last = bench.run(&commands);
    bench.close().iter().try_for_each(|figures| records.add(figures))?;
    Ok(last)
}
