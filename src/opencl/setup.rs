//! Checks the environment before the first OpenCL call, which XRT can answer by aborting.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use xclhost_base::cache::Key;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::installed::{Variables, vendors, vitis, xrt};
use xclhost_base::target::{MODE_VARIABLE, Target};
use xclhost_base::{OrCannot, Result, bail, directories, files};

/// Makes it safe to list platforms, and makes XRT one of them if `has_cards` or in emulation.
pub(crate) fn prepare(has_cards: bool) -> Result<()> {
    let emulation = Target::emulation()?;
    let given = std::env::var_os(MODE_VARIABLE);
    let no_op = given.as_ref().is_some_and(|mode| mode == "noop");
    let mut changes = Variables::new();
    // XRT knows only the exact spellings, and takes any other value, even an empty one, badly.
    let exact = emulation.map(|mode| OsString::from(mode.name()));
    if given != exact && !no_op {
        changes.push((MODE_VARIABLE, exact));
    }
    match emulation {
        Some(_) if xclhost_base::fault::run_directory().is_some() => {}
        Some(mode) => {
            check_vitis(mode)?;
            changes.extend(reach_xrt(true)?);
        }
        None => changes.extend(reach_xrt(has_cards || no_op)?),
    }
    change_environment(&changes)?;
    if let Some(xrt) = Xrt::find().filter(|_| has_xrt_entry()) {
        super::xrt_log::capture(&xrt);
    }
    Ok(())
}

/// Whether the OpenCL loader would find XRT as things stand.
pub(crate) fn has_xrt_entry() -> bool {
    // Debian's entry names a link that only its development package installs.
    let loads = |library: &str| !Path::new(library).is_absolute() || Path::new(library).exists();
    vendors::registered().iter().any(|library| vendors::is_xrt(library) && loads(library))
}

fn check_vitis(mode: Target) -> Result<()> {
    let emulator = if mode == Target::SwEmu { vitis::software_emulator() } else { vitis::root() };
    if emulator.is_none() {
        let program = std::env::args_os().next().unwrap_or_default();
        bail!(
            Environment,
            "{MODE_VARIABLE} is {mode}, but no emulator is set up; run this program as `xclhost emulate --mode {mode} -- {}`, \
             or unset the variable to use real devices",
            program.display()
        );
    }
    Ok(())
}

/// What must change for the loader to find XRT if it is `wanted`, and for XRT not to abort.
fn reach_xrt(wanted: bool) -> Result<Variables> {
    let registered = has_xrt_entry();
    let Some(xrt) = Xrt::find() else {
        if wanted {
            bail!(Environment, "cards need XRT, which is not installed; {}", xrt::HOW_TO_INSTALL);
        }
        return Ok(Variables::new());
    };
    let mut changes = Variables::new();
    let given_root = files::path_from_env(xrt::ROOT_VARIABLE).and_then(|root| std::path::absolute(root).ok());
    if (wanted || registered) && xrt.needs_root() && (given_root.is_none() || given_root != xrt.root) {
        let root = match &xrt.root {
            Some(root) => root.clone(),
            None => cached("xrt", &format!("{xrt:?}"), |directory| xrt.link_into(directory))?,
        };
        changes.push((xrt::ROOT_VARIABLE, Some(root.into())));
    }
    if wanted && !registered {
        let libraries = vendors::with_xrt(Some(&xrt.opencl_library()));
        let directory = cached("vendors", &libraries.join("\n"), |directory| vendors::write(directory, &libraries))?;
        changes.push((vendors::VARIABLE, Some(directory.join("").into())));
    }
    Ok(changes)
}

/// A directory in the user's cache that depends only on `key`.
fn cached(kind: &str, key: &str, fill: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<PathBuf> {
    let make = || {
        let directory = directories::cache()?.join(format!("{kind}-{}", &Key::default().with(key).name()[..16]));
        directories::make_once(&directory, fill).map(|()| directory)
    };
    make().or_cannot("keep the links that this XRT needs (set XDG_CACHE_HOME to a writable directory of your own)")
}

/// Changing the environment is sound only while no other thread could be reading it.
pub(crate) fn change_environment(changes: &Variables) -> Result<()> {
    if !changes.is_empty() && files::entries("/proc/self/task".as_ref()).len() != 1 {
        let commands = changes.iter().map(|(name, value)| match value {
            Some(value) => format!("export {name}='{}'", value.to_string_lossy().replace('\'', r"'\''")),
            None => format!("unset {name}"),
        });
        bail!(
            Environment,
            "XRT needs its environment changed, which is not safe now that this program has several threads; \
             call `xclhost::Device::all()` before starting any, or run this first: {}",
            commands.collect::<Vec<_>>().join("; ")
        );
    }
    for (name, value) in changes {
        log::debug!("for XRT, {name} becomes {value:?}");
        // SAFETY: this is the process's only thread, and only it could start another.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
    Ok(())
}
