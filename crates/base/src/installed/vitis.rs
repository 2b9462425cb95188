//! The user's own Vitis, if they have one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::files;

pub const VARIABLE: &str = "XILINX_VITIS";
/// Under `xclhost emulate`, [`VARIABLE`] leads to our emulator and this keeps the user's value.
pub const SAVED_VARIABLE: &str = "XCLHOST_VITIS";

/// Where XRT looks for the `sw_emu` device process. From 2.15 it prefers the first.
pub const MODELS: [&str; 2] = [
    "data/emulation/unified/sw_emu/generic_pcie/model/genericpciemodel",
    "data/emulation/unified/cpu_em/generic_pcie/model/genericpciemodel",
];

/// The tools that xclhost can stand in for.
pub const TOOLS: [&str; 3] = ["v++", "emconfigutil", "platforminfo"];
/// The release whose behaviour they follow.
pub const RELEASE: &str = "2022.1";
/// A file that marks the tree which `xclhost emulate` makes.
pub const MARK: &str = ".xclhost";

pub fn is_stand_in(root: &Path) -> bool {
    root.join(MARK).exists()
}

pub fn root() -> Option<PathBuf> {
    let variable = if std::env::var_os(SAVED_VARIABLE).is_some() { SAVED_VARIABLE } else { VARIABLE };
    files::path_from_env(variable).filter(|root| root.is_dir()).and_then(|root| std::path::absolute(root).ok())
}

/// Its software emulator, which Vitis lacks from 2025.1.
pub fn software_emulator() -> Option<PathBuf> {
    let root = root()?;
    MODELS.into_iter().map(|model| root.join(model)).find(|model| model.is_file())
}

/// For a `hw_emu` image that Vitis built, on a machine that has none.
pub fn no_simulator(image: &str) -> crate::Error {
    crate::error!(
        Environment,
        "Vitis built {image} for hw_emu, so it holds a design compiled for Vivado's simulator, and {VARIABLE} names no Vitis; \
         source Vitis's settings64.sh, or link the kernels' .xo files with `xclhost build --target hw_emu`"
    )
}

/// Its compiler, `v++`.
pub fn compiler() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = root().map(|root| root.join("bin")).into_iter().chain(std::env::split_paths(&path));
    directories
        .filter(|directory| !is_stand_in(files::parent(directory)))
        .map(|directory| directory.join("v++"))
        .find(|program| program.is_file())
        .and_then(|found| std::path::absolute(found).ok())
}

/// Where Vitis is set up, XRT adds its libraries to the path of the device process. They include
/// an old C++ library, with which kernels from the system's compiler would not load.
pub fn hide_libraries(command: &mut Command) {
    const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
    let roots: Vec<PathBuf> =
        [VARIABLE, "XILINX_HLS", "XILINX_VIVADO"].into_iter().filter_map(files::path_from_env).collect();
    if let Some(path) = std::env::var_os(LIBRARY_PATH) {
        let is_theirs = |directory: &Path| roots.iter().any(|root| directory.starts_with(root));
        let kept: OsString =
            std::env::join_paths(std::env::split_paths(&path).filter(|directory| !is_theirs(directory)))
                .unwrap_or(path);
        command.env(LIBRARY_PATH, kept);
    }
}
