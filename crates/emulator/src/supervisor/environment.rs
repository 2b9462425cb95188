//! The files and variables that lead XRT to our device process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use xclhost_base::fault::RUN_VARIABLE;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::installed::{Variables, vendors, vitis, xrt};
use xclhost_base::target::MODE_VARIABLE;
use xclhost_base::{OrCannot, Result, Target, bail, files, rehearsal};
use xclhost_xclbin::blueprint::HARDWARE_CARD;

use super::error::SupervisorError;
use super::options::Options;
use super::{emconfig, vitis_tree, xrt_tree};
use crate::driver::Driver;
use crate::run_dir::{RunDir, SEPARATE_FILES_VARIABLE, WORK_VARIABLE};
use crate::{card, host_hook, limits, opencl_guard};

/// Where AMD's packages install XRT.
const USUAL_XRT: &str = "/opt/xilinx/xrt";

/// Fills the run directory, and returns the variables for the command. The command may set `XCL_EMULATION_MODE`
/// itself, so everything is made ready for both modes.
pub(super) fn prepare(options: &Options, directory: &RunDir) -> Result<Variables> {
    let run = directory.path();
    let is_rehearsal = options.mode == Target::Hw;
    if !is_rehearsal && !options.failures.is_empty() {
        bail!(SupervisorError::FailureNeedsDriver);
    }
    if !is_rehearsal && options.pace.is_some() {
        bail!(SupervisorError::PaceNeedsDriver);
    }
    let library = if options.mode == Target::HwEmu { xrt_tree::HW_EMU_SHIM } else { xrt_tree::SW_EMU_SHIM };
    let named_config = files::path_from_env(emconfig::VARIABLE);
    let config = match &named_config {
        Some(path) if options.prefer_emconfig && !is_rehearsal => emconfig::read(path)?,
        _ => emconfig::generate(&options.cards)?,
    };
    let Some(xrt) = Xrt::find() else {
        bail!(SupervisorError::NoXrt);
    };
    if !is_rehearsal && !xrt.libraries.join(library).is_file() {
        bail!(SupervisorError::NoEmulationLibrary { directory: xrt.libraries, library });
    }
    let real_vitis = vitis::root();
    if options.mode == Target::HwEmu {
        check_unzip()?;
    }
    // The cards read this setting later. A bad value is better refused now.
    card::stream_patience()?;
    // Warn now, because under so low a limit XRT may fail to start a thread before any launch, and does not say
    // why.
    if let Err(cause) = limits::check_room_for_a_worker() {
        log::warn!("{cause}");
    }

    // A real `v++` would take hours to make a bitstream that no emulated card can run.
    let stand_ins = options.stand_ins || is_rehearsal || vitis::compiler().is_none();
    // Without a C compiler the loader opens XRT itself. `hook_variables` warns of that lack.
    let opencl_library = opencl_guard::build(run).unwrap_or_else(|_| xrt.opencl_library());
    let fill = || -> io::Result<(PathBuf, PathBuf)> {
        fs::write(run.join(emconfig::FILE), config.to_string())?;
        write_vendors(&run.join("vendors"), &opencl_library, options.has_other_devices)?;
        std::os::unix::fs::symlink(std::env::current_exe()?, run.join(HARDWARE_CARD))?;
        Ok((xrt_tree::root(&xrt, run)?, vitis_tree::root(real_vitis.as_deref(), stand_ins, run)?))
    };
    let (xrt_root, tree) = fill().or_cannot(format_args!("write the emulator's files in {}", run.display()))?;
    // In `hw_emu` `XILINX_VITIS` stays the user's real Vitis, if they have one. The host hook switches it if the
    // command changes the mode.
    let vitis_for_hw_emu = if options.stand_ins { None } else { real_vitis.clone() };
    let first_vitis = match &vitis_for_hw_emu {
        Some(real) if options.mode == Target::HwEmu => real,
        _ => &tree,
    };
    let mut variables = vec![
        (MODE_VARIABLE, (!is_rehearsal).then(|| options.mode.name().into())),
        (rehearsal::VARIABLE, is_rehearsal.then(|| "1".into())),
        (RUN_VARIABLE, Some(run.into())),
        (WORK_VARIABLE, Some(run.into())),
        (emconfig::VARIABLE, Some(run.into())),
        (vendors::VARIABLE, Some(run.join("vendors/").into())),
        (opencl_guard::XRT_VARIABLE, Some(xrt.opencl_library().into())),
        ("OCL_ICD_PLATFORM_SORT", Some("none".into())),
        (xrt::ROOT_VARIABLE, Some(xrt_root.clone().into())),
        (vitis::VARIABLE, Some(first_vitis.into())),
        (host_hook::VITIS_TREE_VARIABLE, vitis_for_hw_emu.is_some().then(|| tree.clone().into())),
        (host_hook::VITIS_MODE_VARIABLE, Some(options.mode.name().into())),
        (vitis::SAVED_VARIABLE, Some(real_vitis.clone().unwrap_or_default().into())),
        // With this, later releases of XRT share buffers as 2.13 does. Importing a buffer works only that way.
        (SEPARATE_FILES_VARIABLE, Some("1".into())),
        ("USER", Some(directory.user.clone().into())),
    ];
    if !Path::new(USUAL_XRT).exists() {
        // Many Makefiles name that directory, and not `XILINX_XRT`. The compiler looks in these when it finds nothing there.
        variables.push(appended("CPLUS_INCLUDE_PATH", xrt_root.join("include")));
        variables.push(appended("LIBRARY_PATH", xrt_root.join("lib")));
    }
    if xrt.root.is_some() {
        // As AMD's setup.sh does, for hosts that link to XRT.
        variables.push(prepended("LD_LIBRARY_PATH", &xrt.libraries));
    }
    let has_default_cards = options.prefer_emconfig && named_config.is_none();
    variables.extend(hook_variables(&xrt, run, has_default_cards));
    if stand_ins {
        variables.push(prepended("PATH", tree.join("bin")));
        let unset = ["XILINX_HLS", "XILINX_VIVADO"].into_iter().filter(|name| files::path_from_env(name).is_none());
        variables.extend(unset.map(|name| (name, Some(tree.clone().into()))));
        // Some builds only check that AMD's setup scripts have defined these. They go first, so that a value replaces them.
        let unset = ["LD_LIBRARY_PATH", "PYTHONPATH"].into_iter().filter(|name| std::env::var_os(name).is_none());
        variables.splice(..0, unset.map(|name| (name, Some("".into()))));
    }
    Ok(variables)
}

/// Starts the stand-in for the cards' driver, and adds the variables that lead the command to it.
pub(super) fn start_driver(options: &Options, directory: &RunDir, variables: &mut Variables) -> Result<Driver> {
    let Some(xrt) = Xrt::find() else {
        bail!(SupervisorError::NoXrt);
    };
    // By this name, a process that has lost its variables can still tell that it is in a rehearsal.
    nix::sys::prctl::set_name(rehearsal::SUPERVISOR_NAME).or_cannot("name this process")?;
    let driver = Driver::start(&xrt, directory.path(), &options.cards, &options.failures, options.pace, variables)?;
    // It goes after the host hook, which tells by a call's return address whether XRT made it.
    let preloaded = variables.iter().rfind(|(name, _)| *name == "LD_PRELOAD").and_then(|(_, list)| list.as_ref());
    let mut libraries: Vec<PathBuf> = preloaded.map(|list| std::env::split_paths(list).collect()).unwrap_or_default();
    libraries.insert(libraries.len().min(1), driver.library.clone());
    variables.push(("LD_PRELOAD", Some(std::env::join_paths(libraries).or_cannot("set LD_PRELOAD")?)));
    // The emulated cards' history must never get into that of the machine's cards.
    variables.push(("XCLHOST_STORE", Some(directory.path().join("store").into())));
    variables.push(("XCLHOST_SYSFS", None));
    Ok(driver)
}

/// Fails if there is no `unzip`, which XRT runs in `hw_emu`.
pub fn check_unzip() -> Result<()> {
    if let Err(cause) = Command::new("unzip").stdin(Stdio::null()).output() {
        bail!(SupervisorError::NoUnzip(cause));
    }
    Ok(())
}

/// Writes the OpenCL loader's list of drivers, with XRT first, since many hosts take the first platform. When the
/// loader is told not to sort platforms, it reads the files in directory order. That order cannot be chosen, so the
/// files are made first, and then filled in the order in which they are listed.
fn write_vendors(directory: &Path, xrt_library: &Path, has_other_devices: bool) -> io::Result<()> {
    let mut libraries = vendors::with_xrt(Some(xrt_library));
    if !has_other_devices {
        libraries.truncate(1);
    }
    vendors::write(directory, &libraries)?;
    let files = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    for (file, library) in files.iter().zip(&libraries) {
        fs::write(file.path(), format!("{library}\n"))?;
    }
    Ok(())
}

/// Builds the host hook, and returns the variables that load it. Hosts still run without it, so a failure is only
/// a warning.
fn hook_variables(xrt: &Xrt, run: &Path, has_default_cards: bool) -> Variables {
    match host_hook::build(xrt, run) {
        Ok(library) => vec![
            prepended("LD_PRELOAD", library),
            // A host that is built with AddressSanitizer would refuse to start after a preload.
            prepended("ASAN_OPTIONS", "verify_asan_link_order=0"),
            (host_hook::DEFAULT_CARDS_VARIABLE, has_default_cards.then(|| run.into())),
        ],
        Err(cause) => {
            log::warn!("{cause}; until one is installed, a write past a buffer is seen only beyond its last page");
            Vec::new()
        }
    }
}

/// The value of a colon-separated variable, with `entry` added at its start.
fn prepended(name: &'static str, entry: impl Into<OsString>) -> (&'static str, Option<OsString>) {
    let mut list = entry.into();
    if let Some(rest) = files::path_from_env(name) {
        list.extend([":".as_ref(), rest.as_os_str()]);
    }
    (name, Some(list))
}

/// The same, with `entry` at its end.
fn appended(name: &'static str, entry: PathBuf) -> (&'static str, Option<OsString>) {
    let mut list = files::path_from_env(name).map(|rest| rest.into_os_string()).unwrap_or_default();
    list.extend([if list.is_empty() { "" } else { ":" }.as_ref(), entry.as_os_str()]);
    (name, Some(list))
}
