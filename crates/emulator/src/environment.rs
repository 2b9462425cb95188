//! The files and variables that lead XRT to our device process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use xclhost_base::fault::RUN_VARIABLE;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::installed::{Variables, vendors, vitis, xrt};
use xclhost_base::target::MODE_VARIABLE;
use xclhost_base::{OrCannot, Result, Target, bail, files};
use xclhost_xclbin::blueprint::HARDWARE_CARD;

use super::run_dir::{RunDir, WORK_VARIABLE};
use super::xrt_tree::SEPARATE_FILES_VARIABLE;
use super::{Options, card, emconfig, host_hook, limits, vitis_tree, xrt_tree};

/// The command may set `XCL_EMULATION_MODE` itself, so everything is made ready for both modes.
pub(super) fn prepare(options: &Options, directory: &RunDir) -> Result<Variables> {
    let run = directory.path();
    let shim = match options.mode {
        Target::SwEmu => xrt_tree::SW_EMU_SHIM,
        Target::HwEmu => xrt_tree::HW_EMU_SHIM,
        _ => bail!(Input, "hw is not an emulation mode: use sw_emu or hw_emu"),
    };
    let config = match files::path_from_env(emconfig::VARIABLE).filter(|_| options.prefer_emconfig) {
        Some(path) => emconfig::read(&path)?,
        None => emconfig::generate(&options.cards)?,
    };
    let Some(xrt) = Xrt::find() else {
        bail!(Environment, "emulated cards need XRT, which is not installed; {}", xrt::HOW_TO_INSTALL);
    };
    if !xrt.libraries.join(shim).is_file() {
        bail!(
            Environment,
            "the XRT in {} has no {shim}, which emulation needs; install libxrt-alveo2 on Debian, or AMD's XRT for Alveo cards",
            xrt.libraries.display()
        );
    }
    let real_vitis = vitis::root();
    if options.mode == Target::HwEmu {
        check_unzip()?;
    }
    card::patience()?;
    // XRT can fail first, when it starts a thread, and does not say why.
    if let Err(cause) = limits::check_room_for_a_worker() {
        log::warn!("{cause}");
    }

    let stand_ins = options.stand_ins || vitis::compiler().is_none();
    let fill = || -> io::Result<(PathBuf, PathBuf)> {
        fs::write(run.join(emconfig::FILE), config.to_string())?;
        write_vendors(&run.join("vendors"), &xrt)?;
        std::os::unix::fs::symlink(std::env::current_exe()?, run.join(HARDWARE_CARD))?;
        Ok((xrt_tree::root(&xrt, run)?, vitis_tree::root(real_vitis.as_deref(), stand_ins, run)?))
    };
    let (xrt_root, tree) = fill().or_cannot(format_args!("write the emulator's files in {}", run.display()))?;
    // In `hw_emu` a real Vitis is left as it is. The hook chooses again if the command changes the mode.
    let vitis_for_hw_emu = if options.stand_ins { None } else { real_vitis.clone() };
    let first_vitis = match &vitis_for_hw_emu {
        Some(real) if options.mode == Target::HwEmu => real,
        _ => &tree,
    };
    let mut variables = vec![
        (MODE_VARIABLE, Some(options.mode.name().into())),
        (RUN_VARIABLE, Some(run.into())),
        (WORK_VARIABLE, Some(run.into())),
        (emconfig::VARIABLE, Some(run.into())),
        (vendors::VARIABLE, Some(run.join("vendors/").into())),
        ("OCL_ICD_PLATFORM_SORT", Some("none".into())),
        (xrt::ROOT_VARIABLE, Some(xrt_root.into())),
        (vitis::VARIABLE, Some(first_vitis.into())),
        (host_hook::VITIS_TREE_VARIABLE, vitis_for_hw_emu.is_some().then(|| tree.clone().into())),
        (host_hook::VITIS_MODE_VARIABLE, Some(options.mode.name().into())),
        (vitis::SAVED_VARIABLE, Some(real_vitis.clone().unwrap_or_default().into())),
        // Later releases then share buffers as 2.13 does, which is the only way that imports work.
        (SEPARATE_FILES_VARIABLE, Some("1".into())),
        ("USER", Some(directory.user.clone().into())),
    ];
    if xrt.root.is_some() {
        // As AMD's setup.sh does, for hosts that link to XRT.
        variables.push(in_front("LD_LIBRARY_PATH", &xrt.libraries));
    }
    let is_default = options.prefer_emconfig && files::path_from_env(emconfig::VARIABLE).is_none();
    variables.extend(hook(&xrt, run, is_default));
    if stand_ins {
        variables.push(in_front("PATH", tree.join("bin")));
        let unset = ["XILINX_HLS", "XILINX_VIVADO"].into_iter().filter(|name| files::path_from_env(name).is_none());
        variables.extend(unset.map(|name| (name, Some(tree.clone().into()))));
    }
    Ok(variables)
}

pub(super) fn check_unzip() -> Result<()> {
    if Command::new("unzip").stdin(Stdio::null()).output().is_err() {
        bail!(
            Environment,
            "in hw_emu XRT runs `unzip`, which is not on PATH; install it (`sudo apt-get install unzip` on Debian)"
        );
    }
    Ok(())
}

/// Many hosts take the first platform. Told not to sort them, the loader goes by the directory's
/// own order, so XRT is written into whichever file that puts first.
fn write_vendors(directory: &Path, xrt: &Xrt) -> io::Result<()> {
    let libraries = vendors::with_xrt(Some(&xrt.opencl_library()));
    vendors::write(directory, &libraries)?;
    let files = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    files.iter().zip(&libraries).try_for_each(|(file, library)| fs::write(file.path(), format!("{library}\n")))
}

/// Without the hook everything still runs, so its absence is only a warning.
fn hook(xrt: &Xrt, run: &Path, has_default_cards: bool) -> Variables {
    match host_hook::build(xrt, run) {
        Ok(library) => vec![
            in_front("LD_PRELOAD", library),
            // A host that is built with AddressSanitizer would refuse to start after a preload.
            in_front("ASAN_OPTIONS", "verify_asan_link_order=0"),
            (host_hook::DEFAULT_CARDS_VARIABLE, has_default_cards.then(|| run.into())),
        ],
        Err(cause) => {
            log::warn!("{cause}; until one is installed, a write past a buffer is seen only beyond its last page");
            Vec::new()
        }
    }
}

/// A variable that is a list, with one more entry at its start.
fn in_front(name: &'static str, entry: impl Into<OsString>) -> (&'static str, Option<OsString>) {
    let mut list = entry.into();
    if let Some(rest) = files::path_from_env(name) {
        list.extend([":".as_ref(), rest.as_os_str()]);
    }
    (name, Some(list))
}
