//! The start and end of a simulator process, both from outside it and from inside.

use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::signal::{self, SigSet, Signal};
use nix::unistd::Pid;
use xclhost_base::files;

use super::protocol::{Command, Event, Setup};
use super::testbench::Testbench;
use crate::run_dir::LockFile;
use crate::simulation::SimulationFiles;
use crate::worker::{self, Worker};

/// The name that a simulator is started under.
pub(crate) const NAME: &str = "xclhost-simulator";
/// How long a simulator gets to finish its waveforms.
const END_LIMIT: Duration = Duration::from_secs(20);

/// A simulator ends when this is dropped, or when the thread that started it ends.
pub(crate) struct Simulator(Worker);

impl Simulator {
    pub fn start(setup: &Setup) -> io::Result<Self> {
        let mut command = Worker::command(NAME, true);
        command.args(setup.units.iter().map(|unit| &unit.name));
        Worker::spawn(command, setup).map(Self)
    }

    pub fn send(&self, command: &Command) {
        self.0.send(command);
    }

    /// The events that it sends. The iterator blocks for each, and ends when the simulator does.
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
        self.0.wait_for_exit(END_LIMIT);
    }
}

/// Has every simulator of a run finish its waveforms and its figures, and waits for that.
pub(crate) fn end_all(run: &Path) {
    let is_alive = |lock_file: &PathBuf| lock_file.exists() && !LockFile::is_abandoned(lock_file);
    let (lock_files, started) = (files::entries(&lock_directory(run)), Instant::now());
    for process in lock_files
        .iter()
        .filter(|lock_file| is_alive(lock_file))
        .filter_map(|lock_file| files::name(lock_file).parse().ok())
    {
        let _ = signal::kill(Pid::from_raw(process), Signal::SIGTERM);
    }
    while lock_files.iter().any(is_alive) && started.elapsed() < END_LIMIT {
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn lock_directory(run: &Path) -> PathBuf {
    run.join("simulators")
}

pub(crate) fn main() -> ExitCode {
    let Ok(socket) = worker::take_socket() else { return ExitCode::FAILURE };
    worker::print_by_lines();
    let last = serve(&socket)
        .unwrap_or_else(|cause| Event::Fault { unit: None, what: format!("could not be simulated: {cause}") });
    last.send(&socket);
    ExitCode::SUCCESS
}

/// Simulates until a fault or a request to end, and returns the event that says which.
fn serve(socket: &UnixStream) -> io::Result<Event> {
    let run = xclhost_base::fault::run_directory().ok_or(io::ErrorKind::NotFound)?;
    let ending = SigSet::from(Signal::SIGTERM);
    ending.thread_block()?;
    std::fs::create_dir_all(lock_directory(&run))?;
    let _lock_file = LockFile::new(lock_directory(&run).join(std::process::id().to_string()))?;

    let mut lines = BufReader::new(socket.try_clone()?).lines();
    let setup: Setup = serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
    let (from_card, commands) = mpsc::channel();
    let from_supervisor = from_card.clone();
    std::thread::Builder::new().spawn(move || ending.wait().map(|_| from_supervisor.send(Command::End)))?;
    std::thread::Builder::new().spawn(move || {
        let given = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        given.chain([Command::End]).try_for_each(|command| from_card.send(command))
    })?;

    let files = SimulationFiles::of(&run);
    let mut testbench = Testbench::new(setup, files.settings()?, socket, &run)?;
    let last = testbench.run(&commands);
    for figures in testbench.close() {
        files.add(&figures)?;
    }
    Ok(last)
}
