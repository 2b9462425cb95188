//! Notices a device process that never connects, for which XRT would wait 300 s.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use xclhost_base::installed::vitis;
use xclhost_base::{Error, Result, error, files};
use xclhost_xclbin::blueprint::XML_COPY;

use super::environment;
use super::run_dir::{self, RunDir};

/// Ours connects within milliseconds, and Vitis's within a second or two.
const LIMIT: Duration = Duration::from_secs(8);

/// The sockets on which this run's hosts are waiting, and since when.
#[derive(Default)]
pub(super) struct Awaited(HashMap<PathBuf, Instant>);

impl Awaited {
    pub fn check(&mut self, directory: &RunDir) -> Result<()> {
        check_images(directory)?;
        let sockets = unanswered(directory);
        self.0.retain(|socket, _| sockets.contains(socket));
        for socket in sockets {
            if self.0.entry(socket).or_insert_with(Instant::now).elapsed() > LIMIT {
                return Err(failure(&format!("did not connect to XRT within {LIMIT:?}")));
            }
        }
        Ok(())
    }
}

/// For a command that has failed: XRT ends a host whose device process exits while it waits.
pub(super) fn explain_failure(directory: &RunDir) -> Result<()> {
    if directory.has_hw_emu_host() {
        environment::check_unzip()?;
    }
    check_images(directory)?;
    if unanswered(directory).is_empty() { Ok(()) } else { Err(failure("ended before it connected to XRT")) }
}

/// Without Vitis, nothing will come of a `hw_emu` image that is not ours.
fn check_images(directory: &RunDir) -> Result<()> {
    let below = |directories: Vec<PathBuf>, start: &str| {
        let entries = directories.iter().flat_map(|directory| files::entries(directory));
        entries.filter(|path| files::name(path).starts_with(start)).collect::<Vec<_>>()
    };
    let simulations =
        ["", "hw_em", "device", "binary_", "behav_"].into_iter().fold(vec![directory.path().join(".run")], below);
    if simulations.iter().any(|found| !found.with_file_name(XML_COPY).exists() && found.exists())
        && vitis::root().is_none()
    {
        return Err(vitis::no_simulator("the xclbin"));
    }
    Ok(())
}

/// The sockets of this run that nothing has connected to and none of our cards is about to.
fn unanswered(directory: &RunDir) -> Vec<PathBuf> {
    let mut sockets = directory.sockets();
    // Vitis's simulator can take minutes to start.
    let is_slow = |socket: &PathBuf| vitis::root().is_some() && directory.is_hw_emu_socket(socket);
    sockets.retain(|socket| !is_slow(socket) && !files::name(socket).starts_with(run_dir::SECOND_SOCKET));
    sockets.retain(|socket| !run_dir::cards_directory(directory.path()).join(files::name(socket)).exists());
    if sockets.is_empty() {
        return sockets;
    }
    // Our cards remove a socket's file when they connect, and we do it for Vitis's.
    let table = String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    sockets.retain(|socket| {
        let is_connected = |line: &str| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            matches!(fields[..], [_, _, _, _, _, "03", _, path] if socket.as_os_str() == path)
        };
        !(table.lines().any(is_connected) && fs::remove_file(socket).is_ok()) && socket.exists()
    });
    sockets
}

fn failure(what: &str) -> Error {
    match vitis::software_emulator() {
        Some(theirs) => error!(
            Environment,
            "the device process {what}; an image that Vitis built goes to {}, so mend that Vitis, or unset {} to use xclhost's emulator",
            theirs.display(),
            vitis::VARIABLE
        ),
        None => error!(
            Environment,
            "the device process {what}; see any message above, and check that the command keeps the {} that `xclhost emulate` sets",
            vitis::VARIABLE
        ),
    }
}
