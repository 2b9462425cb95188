//! Leaves an xclbin that Vitis built to the user's own Vitis, if it has a software emulator.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::card::Socket;
use super::environment::WORK_VARIABLE;
use crate::error::{Doing, Result};
use crate::installed::vitis;
use crate::support::files;
use crate::xclbin::xml::Metadata;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// Becomes Vitis's device process if this card is for it to serve, and otherwise returns.
pub(super) fn yield_to_vitis(socket: &Socket) -> Result<()> {
    let (Some(root), Some(emulator)) = (vitis::root(), vitis::software_emulator()) else {
        return Ok(());
    };
    if first_image(socket).is_none_or(|image| image.format.is_some()) {
        return Ok(());
    }
    let mut command = Command::new(&emulator);
    let failure = command.args(std::env::args_os().skip(1)).env(vitis::VARIABLE, root).exec();
    Err(failure).doing(format_args!("start {}", emulator.display()))
}

/// XRT writes out the XML of the image that it is loading before it starts the device process.
fn first_image(socket: &Socket) -> Option<Metadata> {
    let binary =
        format!(".run/{}/sw_emu/device{}/binary_{}/xmltmp", socket.host, socket.card, socket.load.checked_sub(1)?);
    Metadata::parse(&std::fs::read(files::path_from_env(WORK_VARIABLE)?.join(binary)).ok()?).ok()
}

/// Where Vitis is set up, XRT adds its libraries to the path of the device process. They include
/// an old C++ library, with which kernels from the system's compiler would not load.
pub(super) fn without_vitis_libraries(command: &mut Command) {
    let roots: Vec<PathBuf> =
        [vitis::VARIABLE, "XILINX_HLS", "XILINX_VIVADO"].into_iter().filter_map(files::path_from_env).collect();
    if let Some(path) = std::env::var_os(LIBRARY_PATH) {
        let is_theirs = |directory: &Path| roots.iter().any(|root| directory.starts_with(root));
        let kept: OsString =
            std::env::join_paths(std::env::split_paths(&path).filter(|directory| !is_theirs(directory)))
                .unwrap_or(path);
        command.env(LIBRARY_PATH, kept);
    }
}
