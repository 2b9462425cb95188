//! Notices a device process that never connects, for which XRT would wait 300 s.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use xclhost_base::installed::vitis;
use xclhost_base::{Result, bail, files};
use xclhost_xclbin::blueprint::XML_COPY;

use super::environment;
use super::error::SupervisorError;
use crate::run_dir::{self, RunDir};

/// How long a device process may take to connect. Ours takes milliseconds, and Vitis's a second or two.
const LIMIT: Duration = Duration::from_secs(8);

/// The sockets on which this run's hosts are waiting, and since when.
#[derive(Default)]
pub(super) struct PendingConnections(HashMap<PathBuf, Instant>);

impl PendingConnections {
    /// Fails if a host has waited too long for its device process, or has loaded an image that nothing can run.
    pub fn check(&mut self, directory: &RunDir) -> Result<()> {
        check_images(directory)?;
        let sockets = unanswered(directory);
        self.0.retain(|socket, _| sockets.contains(socket));
        for socket in sockets {
            if self.0.entry(socket).or_insert_with(Instant::now).elapsed() > LIMIT {
                bail!(SupervisorError::NeverConnected { limit: LIMIT, vitis_emulator: vitis::software_emulator() });
            }
        }
        Ok(())
    }
}

/// Looks for a cause in the emulator for the command's failure, and returns it as an error. XRT ends a host without
/// explanation if its device process exits before connecting.
pub(super) fn explain_failure(directory: &RunDir) -> Result<()> {
    if directory.has_hw_emu_host() {
        environment::check_unzip()?;
    }
    check_images(directory)?;
    if !unanswered(directory).is_empty() {
        bail!(SupervisorError::EndedBeforeConnecting { vitis_emulator: vitis::software_emulator() });
    }
    Ok(())
}

/// Fails if a host has loaded a `hw_emu` image that xclhost did not build, and there is no Vitis to simulate it.
fn check_images(directory: &RunDir) -> Result<()> {
    // XRT unpacks images in `.run/<host>/hw_em*/device*/binary_*/behav_*`.
    let mut simulations = vec![directory.path().join(".run")];
    for prefix in ["", "hw_em", "device", "binary_", "behav_"] {
        let entries = simulations.iter().flat_map(|directory| files::entries(directory));
        simulations = entries.filter(|path| files::name(path).starts_with(prefix)).collect();
    }
    // XRT may be removing the directory, so it must still exist after our file was found missing.
    if simulations.iter().any(|found| !found.with_file_name(XML_COPY).exists() && found.exists())
        && vitis::root().is_none()
    {
        return Err(vitis::no_simulator("the xclbin"));
    }
    Ok(())
}

/// This run's sockets that nothing has connected to, apart from those that one of our cards is about to connect to.
fn unanswered(directory: &RunDir) -> Vec<PathBuf> {
    let mut sockets = directory.sockets();
    // Vitis's simulator can take minutes to start.
    let is_slow = |socket: &PathBuf| vitis::root().is_some() && directory.is_hw_emu_socket(socket);
    sockets.retain(|socket| !is_slow(socket) && !files::name(socket).starts_with(run_dir::SECOND_SOCKET));
    sockets.retain(|socket| !run_dir::cards_directory(directory.path()).join(files::name(socket)).exists());
    if sockets.is_empty() {
        return sockets;
    }
    // Our cards remove a socket's file when they connect. Vitis's do not, so look for their connections in the
    // kernel's table, where state 03 means connected, and remove those files here.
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
