//! Runs programs, and checks their statuses and output.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{Scratch, assert_has};

pub const XCLHOST: &str = env!("CARGO_BIN_EXE_xclhost");
/// How long a command may run. It is there only to turn a hang into a failure.
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// Set by `make soak`, whose tests take longer than that.
const SOAKING: &str = "XCLHOST_TEST_SOAK";
/// Set for a test that is being run again by itself.
const CHILD: &str = "XCLHOST_TEST_CHILD";

/// A command in a process group of its own, without the developer's settings for XRT and the compiler.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    if !is_child() {
        for name in ["XCL_EMULATION_MODE", "EMCONFIG_PATH", "XILINX_VITIS", "POCL_DEVICES", "RUST_LOG", "CXX"] {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null()).process_group(0);
    command
}

pub trait Finish {
    /// Runs the command until it ends, or is killed at the time limit.
    fn finish(&mut self) -> Finished;
}

impl Finish for Command {
    fn finish(&mut self) -> Finished {
        let mut files = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut child =
            self.stdout(files[0].try_clone().unwrap()).stderr(files[1].try_clone().unwrap()).spawn().unwrap();
        let started = Instant::now();
        let limit = if std::env::var_os(SOAKING).is_some() { 12 * TIME_LIMIT } else { TIME_LIMIT };
        while child.try_wait().unwrap().is_none() && started.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(5));
        }
        child.kill().unwrap();
        let status = child.wait().unwrap();
        let [stdout, stderr] = files.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let status = status.code().or(status.signal().map(|signal| -signal)).unwrap();
        Finished { command: format!("{self:?}"), status, stdout, stderr }
    }
}

/// The status and output of a command that has ended.
#[derive(Debug)]
pub struct Finished {
    command: String,
    /// The exit status, or minus the signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}\n{}", self.command, self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output has these words.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        assert_has(&self.stdout, words);
        self
    }

    /// Asserts that standard error has these words.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        assert_has(&self.stderr, words);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:#?}"))
    }
}

pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the calling test again in a child process, which the command `wrapper` starts, and calls `body`
/// there. XRT reads its environment once and can crash its process, so tests of the library cannot share one.
///
/// In the parent, this checks that `body` passed, and returns the child's status and output. In the
/// child, it returns `None`.
pub fn in_child(wrapper: &[&str], variables: &[(&str, &str)], body: impl FnOnce(&Scratch)) -> Option<Finished> {
    if is_child() {
        body(&Scratch::new());
        return None;
    }
    let scratch = Scratch::new();
    let mut child = scratch.command("env");
    child.args(wrapper).arg(std::env::current_exe().unwrap()).env(CHILD, "1").envs(variables.iter().copied());
    let ran =
        child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture", "--include-ignored"]).finish();
    assert!(ran.stdout.contains("test result: ok. 1 passed"), "{}\n{}", ran.stdout, ran.stderr);
    Some(ran)
}

/// Waits until another process has made `holds` true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < TIME_LIMIT / 5, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Signals a child. Its id cannot be reused until it has been waited for.
pub fn signal(child: u32, signal: Signal) {
    kill(Pid::from_raw(child.cast_signed()), signal).unwrap();
}

/// Whether a process exists and is not a zombie.
pub fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Waits until a command and all that it started have ended, and returns its status and standard error.
pub fn wait_with_stderr(mut child: Child) -> (ExitStatus, String) {
    let mut said = String::new();
    child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    (child.wait().unwrap(), said)
}
