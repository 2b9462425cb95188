//! The process that runs one compute unit's code, and the device process's handle on it.

mod mapping;
mod native;
mod notes;
mod protocol;
mod sanitizer;
mod services;
mod traps;

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use serde::Serialize;
use xclhost_base::files;
use xclhost_base::installed::vitis;

pub(super) use self::native::{main, open_library, take_socket};
pub(super) use self::notes::print_by_lines;
pub(super) use self::protocol::{Job, Kind, Note, Passing, Pointer, Setup};
use super::{limits, sys};

/// The name that a worker is started under.
pub(super) const NAME: &str = "xclhost-worker";

/// A worker ends when this is dropped, or when the thread that started it ends.
pub(super) struct Worker {
    child: Child,
    socket: UnixStream,
}

impl Worker {
    /// `ours` says whether `xclhost` built the library.
    pub fn start(setup: &Setup, ours: bool, sanitized: bool) -> io::Result<Self> {
        limits::check_room_for_a_worker()?;
        let mut command = Self::command(NAME, ours);
        command.arg(&setup.kernel);
        if sanitized {
            sanitizer::prepare(&mut command, &setup.library)?;
        }
        Self::spawn(command, setup)
    }

    /// This executable, in the role that `name` gives it.
    pub fn command(name: &str, ours: bool) -> Command {
        let mut command = Command::new("/proc/self/exe");
        command.arg0(name);
        if ours {
            vitis::hide_libraries(&mut command);
        }
        command
    }

    pub fn spawn(mut command: Command, setup: &impl Serialize) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let worker = Self { child: sys::isolate(command.stdin(OwnedFd::from(theirs))).spawn()?, socket };
        // Our copy of its end would keep the socket open after it has gone.
        drop(command);
        worker.send(setup);
        Ok(worker)
    }

    pub fn socket(&self) -> io::Result<UnixStream> {
        self.socket.try_clone()
    }

    /// Gives it this long to end by itself.
    pub fn await_end(&mut self, limit: Duration) {
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < limit {
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    pub fn run(&self, job: &Job) {
        self.send(job);
    }

    /// What it sends, until it ends.
    pub fn notes(&self) -> io::Result<impl Iterator<Item = Note> + Send + use<>> {
        let mut socket = self.socket()?;
        Ok(std::iter::from_fn(move || {
            let mut note = Note::zeroed();
            socket.read_exact(bytemuck::bytes_of_mut(&mut note)).ok().map(|()| note)
        }))
    }

    /// The ids of the threads that can run the kernel's code, which is all but the first.
    pub fn threads(&self) -> Vec<u32> {
        let tasks = files::entries(format!("/proc/{}/task", self.child.id()).as_ref());
        tasks.iter().filter_map(|task| files::name(task).parse().ok()).filter(|&id| id != self.child.id()).collect()
    }

    /// Has a thread send a [`Kind::Trace`].
    pub fn ask_where(&self, thread: u32) {
        sys::signal_thread(self.child.id(), thread, traps::WHERE);
    }

    /// Its socket closes only as it ends, so after that this kill cannot hide the cause.
    pub fn end(&mut self) -> io::Result<ExitStatus> {
        self.child.kill()?;
        self.child.wait()
    }

    /// If the worker has gone, the reader of its notes finds out why.
    pub fn send(&self, message: &impl Serialize) {
        let _ = serde_json::to_string(message).map(|line| (&self.socket).write_all((line + "\n").as_bytes()));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
