//! The files and variables that lead XRT to our device process.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::run_dir::RunDir;
use super::{Options, emconfig, repair};
use crate::Target;
use crate::error::{Doing, Result, bail};
use crate::fault::RUN_VARIABLE;
use crate::installed::xrt::{self, Xrt};
use crate::installed::{Variables, vendors, vitis};
use crate::support::files;
use crate::target::MODE_VARIABLE;

/// Where XRT puts what it unpacks from an xclbin.
pub(super) const WORK_VARIABLE: &str = "SDACCEL_EM_RUN_DIR";
const SW_EMU_SHIM: &str = "libxrt_swemu.so.2";

pub(super) fn prepare(options: &Options, directory: &RunDir) -> Result<Variables> {
    let run = directory.path();
    let shim = match options.mode {
        Target::SwEmu => SW_EMU_SHIM,
        Target::HwEmu => "libxrt_hwemu.so.2",
        Target::Hw => bail!(Input, "hw is not an emulation mode: use sw_emu or hw_emu"),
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
    if options.mode == Target::HwEmu && real_vitis.is_none() {
        bail!(
            Environment,
            "hw_emu needs the simulator in Vitis, and XILINX_VITIS is not set; source Vitis's settings64.sh, or use sw_emu, which needs no Vitis"
        );
    }

    let fill = || -> io::Result<(Option<PathBuf>, Option<PathBuf>)> {
        fs::write(run.join(emconfig::FILE), config.to_string())?;
        vendors::write(&run.join("vendors"), &vendors::with_xrt(Some(&xrt.opencl_library())))?;
        let vitis_root = match options.mode {
            Target::SwEmu => Some(stand_in_vitis(&run.join("vitis"), real_vitis.as_deref())?),
            _ => real_vitis.clone(),
        };
        Ok((xrt_root(&xrt, shim, &run.join("xrt"))?, vitis_root))
    };
    let (xrt_root, vitis_root) = fill().doing(format_args!("write the emulator's files in {}", run.display()))?;
    Ok(vec![
        (MODE_VARIABLE, Some(options.mode.name().into())),
        (RUN_VARIABLE, Some(run.into())),
        (WORK_VARIABLE, Some(run.into())),
        (emconfig::VARIABLE, Some(run.into())),
        (vendors::VARIABLE, Some(run.join("vendors/").into())),
        (xrt::ROOT_VARIABLE, xrt_root.map(Into::into)),
        (vitis::VARIABLE, vitis_root.map(Into::into)),
        (vitis::SAVED_VARIABLE, Some(real_vitis.unwrap_or_default().into())),
        ("USER", Some(directory.user.clone().into())),
    ])
}

/// Whether the installed XRT's software emulation runs only from a mended copy.
pub fn has_known_heap_fault() -> bool {
    let library = Xrt::find().filter(Xrt::needs_root).and_then(|xrt| fs::read(xrt.libraries.join(SW_EMU_SHIM)).ok());
    library.is_some_and(|mut library| repair::mend(&mut library))
}

/// The installation itself if it will do, or else links to it with a mended emulation library.
fn xrt_root(xrt: &Xrt, shim: &str, private: &Path) -> io::Result<Option<PathBuf>> {
    if !xrt.needs_root() {
        return Ok(xrt.root.clone());
    }
    let mut library = fs::read(xrt.libraries.join(shim))?;
    let mended = repair::mend(&mut library);
    if !mended && xrt.root.is_some() {
        return Ok(xrt.root.clone());
    }
    xrt.link_into(private)?;
    if mended {
        log::info!("{} has a known heap fault; using a mended copy", xrt.libraries.join(shim).display());
        let copy = private.join("lib").join(shim);
        // The link goes first, or the write would follow it to the installed library.
        fs::remove_file(&copy)?;
        fs::write(copy, library)?;
    }
    Ok(Some(private.to_owned()))
}

/// Makes a `XILINX_VITIS` whose device process is this executable. Everything else in it is a
/// link into the user's own Vitis, so their tools still work.
fn stand_in_vitis(root: &Path, real: Option<&Path>) -> io::Result<PathBuf> {
    let this = std::env::current_exe()?;
    for model in vitis::MODELS.map(|model| root.join(model)) {
        fs::create_dir_all(files::parent(&model))?;
        symlink(&this, model)?;
    }
    let Some(real) = real else { return Ok(root.to_owned()) };
    for directory in vitis::MODELS.iter().flat_map(|model| Path::new(model).ancestors().skip(1)) {
        for theirs in files::entries(&real.join(directory)) {
            match symlink(&theirs, root.join(directory).join(files::name(&theirs))) {
                Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
                _ => {}
            }
        }
    }
    Ok(root.to_owned())
}
