//! Leaves an xclbin that Vitis built to the user's own Vitis, if it has a software emulator.

use std::os::unix::process::CommandExt;
use std::process::Command;

use xclhost_base::installed::vitis;
use xclhost_base::{OrCannot, Result, files};
use xclhost_xclbin::xml::Metadata;

use super::connection::Socket;
use crate::run_dir::WORK_VARIABLE;

/// Replaces this process with Vitis's device process, if Vitis built the card's first image. Otherwise it returns.
pub(super) fn exec_vitis_if_needed(socket: &Socket) -> Result<()> {
    let (Some(root), Some(emulator)) = (vitis::root(), vitis::software_emulator()) else {
        return Ok(());
    };
    if first_image(socket).is_none_or(|image| image.format.is_some()) {
        return Ok(());
    }
    let mut command = Command::new(&emulator);
    let failure = command.args(std::env::args_os().skip(1)).env(vitis::VARIABLE, root).exec();
    Err(failure).or_cannot(format_args!("start {}", emulator.display()))
}

/// XRT writes out the XML of the image that it is loading before it starts the device process.
fn first_image(socket: &Socket) -> Option<Metadata> {
    let binary =
        format!(".run/{}/sw_emu/device{}/binary_{}/xmltmp", socket.host, socket.card, socket.load.checked_sub(1)?);
    Metadata::parse(&std::fs::read(files::path_from_env(WORK_VARIABLE)?.join(binary)).ok()?).ok()
}
