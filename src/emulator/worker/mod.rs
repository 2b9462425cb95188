//! The process that runs one compute unit's code, and the device process's handle on it.
//!
//! They talk in lines of JSON over a socket: a [`Job`] one way, and `null` or a refusal back.

mod native;

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Mutex;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use self::native::LoadedKernel;
use super::{handover, sys};
use crate::support::lock;

/// The name that a worker is started under.
pub(super) const NAME: &str = "xclhost-worker";
/// HLS kernels keep whole on-chip memories in local arrays. Only the part that is touched costs.
const STACK: usize = 512 << 20;

/// One launch.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Job {
    pub values: Vec<Value>,
}

/// One argument of a launch.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Value {
    Bytes(Vec<u8>),
    /// The address `start` bytes into a buffer, which is `size` bytes at `offset` in a file.
    Pointer {
        buffer: u64,
        path: String,
        offset: u64,
        size: u64,
        start: u64,
    },
}

/// Lets another thread end a unit's work, even in a kernel that never returns.
#[derive(Default)]
pub(super) struct Stopper(Mutex<(bool, Option<UnixStream>)>);

impl Stopper {
    pub fn stop(&self) {
        let mut state = lock(&self.0);
        state.0 = true;
        if let Some(socket) = state.1.take() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.0).0
    }

    fn watch(&self, socket: UnixStream) -> io::Result<()> {
        let mut state = lock(&self.0);
        if state.0 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        state.1 = Some(socket);
        Ok(())
    }
}

pub(super) struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Worker {
    pub fn start(library: &Path, kernel: &str, ours: bool, stopper: &Stopper) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        stopper.watch(socket.try_clone()?)?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).arg(library).arg(kernel).stdin(OwnedFd::from(theirs));
        if ours {
            handover::without_vitis_libraries(&mut command);
        }
        Ok(Self { child: sys::isolate(&mut command).spawn()?, socket: BufReader::new(socket) })
    }

    /// The error completes the sentence "the kernel ...".
    pub fn run(&mut self, job: &Job) -> Result<(), String> {
        match send(self.socket.get_ref(), job).and_then(|()| receive::<Option<String>>(&mut self.socket)) {
            Ok(Some(None)) => Ok(()),
            Ok(Some(Some(refusal))) => Err(format!("could not be run: {refusal}")),
            // The socket closes only as the process ends, so this kill cannot hide the cause.
            Ok(None) | Err(_) => Err(self.end().map_or_else(|cause| format!("was lost: {cause}"), how_it_ended)),
        }
    }

    fn end(&mut self) -> io::Result<ExitStatus> {
        self.child.kill()?;
        self.child.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

fn how_it_ended(status: ExitStatus) -> String {
    let Some(signal) = status.signal().and_then(|number| Signal::try_from(number).ok()) else {
        return format!("ended its process ({status}) instead of returning");
    };
    let cause = match signal {
        Signal::SIGSEGV | Signal::SIGBUS => {
            "it touched memory outside its buffers, or overflowed its stack; check its indices and size arguments"
        }
        Signal::SIGFPE => "it divided an integer by zero",
        Signal::SIGABRT => "an assertion failed, or an exception was not caught",
        Signal::SIGKILL => "it was killed, perhaps for using too much memory",
        _ => "it did something undefined, or was sent that signal",
    };
    format!("crashed with {signal}: {cause}")
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

fn receive<T: for<'a> Deserialize<'a>>(socket: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = String::new();
    Ok(if socket.read_line(&mut line)? == 0 { None } else { Some(serde_json::from_str(&line)?) })
}

/// The worker's side.
pub(super) fn main() -> ExitCode {
    let served = std::thread::Builder::new().stack_size(STACK).spawn(serve).map(|thread| thread.join());
    if matches!(served, Ok(Ok(Ok(())))) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve() -> io::Result<()> {
    // Without Rust's handlers, a kernel that overflows its stack ends like any other crash.
    sys::restore_default_action(Signal::SIGSEGV)?;
    sys::restore_default_action(Signal::SIGBUS)?;
    // The socket moves off standard input, which a kernel might read.
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;

    let mut arguments = std::env::args_os().skip(1);
    let (library, name) = (PathBuf::from(arguments.next().unwrap_or_default()), arguments.next().unwrap_or_default());
    let mut kernel = LoadedKernel::open(&library, &name.to_string_lossy());
    let mut jobs = BufReader::new(&socket);
    while let Some(job) = receive::<Job>(&mut jobs)? {
        let refusal = match &mut kernel {
            Ok(kernel) => kernel.call(&job.values).err().map(|cause| cause.to_string()),
            Err(cause) => Some(cause.clone()),
        };
        send(&socket, &refusal)?;
    }
    Ok(())
}
