//! The checks of `xclhost doctor`: everything that xclhost depends on, and how to fix what is wrong.

use std::path::Path;

use serde::Serialize;
use xclhost::history::History;
use xclhost::{Device, DeviceKind, DriverCard, Target};
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::installed::{vendors, vitis, xrt};
use xclhost_base::target::MODE_VARIABLE;
use xclhost_base::{files, text};
use xclhost_emulator as emulator;
use xclhost_hls::{front, headers as hls};
use xclhost_toolchain as toolchain;

/// One finding.
#[derive(Debug, Serialize)]
pub struct Check {
    /// What was checked.
    pub name: &'static str,
    /// How it went.
    pub status: Verdict,
    /// What was found and, unless all is well, the command that fixes it.
    pub detail: String,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing needs doing.
    Ok,
    /// Only some uses are affected.
    Note,
    /// Cards, real or emulated, will not work as they should.
    Problem,
}

fn check(name: &'static str, status: Verdict, detail: impl ToString) -> Check {
    Check { name, status, detail: text::printable_lines(&detail.to_string()) }
}

/// Runs every check. It loads no image.
pub fn examine() -> Vec<Check> {
    let xrt = Xrt::find();
    // These look at the environment as the user has it, before `devices` changes it.
    let mut checks = variables(xrt.as_ref());
    checks.extend(runtime(xrt.as_ref()));
    checks.push(devices());
    checks.extend(cards());
    checks.extend(failures());
    checks.extend(tools(xrt.as_ref()));
    checks
}

fn variables(xrt: Option<&Xrt>) -> Vec<Check> {
    let mut found = Vec::new();
    let mut add = |status, detail: String| found.push(check("variables", status, detail));
    match Target::emulation() {
        Err(cause) => add(Verdict::Problem, cause.to_string()),
        Ok(Some(mode)) if !emulator::is_supervised() && !DriverCard::all().is_empty() => {
            add(
                Verdict::Note,
                format!(
                    "{MODE_VARIABLE} is {mode}, which hides the real cards; run `unset {MODE_VARIABLE}` to use them"
                ),
            );
        }
        Ok(_) => {}
    }
    let root = files::path_from_env(xrt::ROOT_VARIABLE).and_then(|root| std::path::absolute(root).ok());
    if let Some(root) = root.filter(|root| xrt.is_none_or(|xrt| xrt.root.as_ref() != Some(root))) {
        let name = xrt::ROOT_VARIABLE;
        add(
            Verdict::Problem,
            format!("{name} is {}, which has no XRT and makes other hosts abort; run `unset {name}`", root.display()),
        );
    }
    if let Err(cause) = emulator::check_emconfig() {
        add(Verdict::Problem, cause.to_string());
    }
    for name in [vitis::VARIABLE, "OCL_ICD_VENDORS", "XRT_INI_PATH"] {
        // The loader's variable may also be the bare name of an entry or a library.
        if let Some(path) = files::path_from_env(name).filter(|path| path.is_absolute() && !path.exists()) {
            add(Verdict::Problem, format!("{name} is {}, which does not exist; run `unset {name}`", path.display()));
        }
    }
    if found.is_empty() {
        found.push(check("variables", Verdict::Ok, "none is wrong"));
    }
    found
}

fn runtime(xrt: Option<&Xrt>) -> Vec<Check> {
    let Some(xrt) = xrt else {
        return vec![check("XRT", Verdict::Problem, format_args!("it is not installed; {}", xrt::HOW_TO_INSTALL))];
    };
    let version = format!("2.{} in {}", xrt.minor, xrt.libraries.display());
    let entry = if vendors::has_xrt_entry() {
        check("ICD entry", Verdict::Ok, "the OpenCL loader knows XRT")
    } else {
        let library = xrt.opencl_library();
        // Without that variable, the entry would make every OpenCL program on the machine abort.
        let first = if xrt.needs_root() {
            format!("set {} for every user, and then ", xrt::ROOT_VARIABLE)
        } else {
            String::new()
        };
        let remedy = format!("{first}run `echo {} | sudo tee /etc/OpenCL/vendors/xilinx.icd`", library.display());
        check(
            "ICD entry",
            Verdict::Note,
            format_args!("there is none, so xclhost supplies one; for other hosts on a real card, {remedy}"),
        )
    };
    let emulation = if !xrt.libraries.join("libxrt_swemu.so.2").is_file() {
        check(
            "emulation",
            Verdict::Problem,
            "this XRT has no libxrt_swemu.so.2; run `sudo apt-get install libxrt-alveo2`",
        )
    } else if emulator::has_known_heap_fault() {
        check(
            "emulation",
            Verdict::Ok,
            "this XRT's library has a known heap fault, so emulation uses a mended private copy",
        )
    } else {
        check("emulation", Verdict::Ok, "XRT has its emulation library")
    };
    vec![check("XRT", Verdict::Ok, version), entry, emulation]
}

fn devices() -> Check {
    match Device::ignore_emulation().and_then(|()| Device::all()) {
        Err(cause) => check("OpenCL", Verdict::Problem, cause),
        Ok(all) if all.iter().all(|device| device.kind() != DeviceKind::Card) && should_have_card() => check(
            "OpenCL",
            // XRT does not read a generated tree, so it cannot be expected to offer that tree's cards.
            if files::path_from_env("XCLHOST_SYSFS").is_some() { Verdict::Note } else { Verdict::Problem },
            "the driver has a card that is ready, but XRT offers none; check that XRT and its driver are of one release, \
             and that XILINX_XRT is unset or names a whole installation",
        ),
        Ok(all) if all.is_empty() => check(
            "OpenCL",
            Verdict::Note,
            "there is no GPU or CPU device to fall back on; run `sudo apt-get install pocl-opencl-icd`",
        ),
        Ok(all) => {
            check("OpenCL", Verdict::Ok, all.iter().map(|device| format!("{device:?}")).collect::<Vec<_>>().join("\n"))
        }
    }
}

/// Whether the driver has a usable card, and `XCLHOST_CARDS` cannot have hidden it.
fn should_have_card() -> bool {
    std::env::var_os(Device::CARDS_VARIABLE).is_none() && DriverCard::all().iter().any(|card| card.problem.is_none())
}

fn cards() -> Vec<Check> {
    let (cards, without_driver) = (DriverCard::all(), DriverCard::without_driver());
    let mut found = vec![match (&cards[..], &without_driver[..]) {
        ([], []) => {
            check("driver", Verdict::Note, "there is no card; `xclhost emulate -- COMMAND` gives emulated ones")
        }
        (_, []) if cards.iter().any(|card| card.problem.is_some()) => {
            check("driver", Verdict::Ok, format_args!("xocl and xclmgmt list {}", text::count(cards.len(), "card")))
        }
        (_, []) => check("driver", Verdict::Ok, format_args!("xocl has {}", text::count(cards.len(), "card"))),
        _ => check(
            "driver",
            Verdict::Problem,
            format_args!(
                "no driver has the card at {}; run `sudo modprobe xocl xclmgmt -a`, which AMD's XRT package builds",
                without_driver.join(", ")
            ),
        ),
    }];
    for card in &cards {
        let shell = card.status.shell.as_deref().unwrap_or("an unnamed shell");
        let name = match card.index {
            Some(index) => format!("card {index} at {} ({shell})", card.bdf),
            None => format!("{} ({shell})", card.bdf),
        };
        found.push(match (&card.problem, card.status.link.zip(card.status.link_max)) {
            (Some(problem), _) => check("card", Verdict::Problem, format_args!("{name}: {problem}")),
            (None, Some((link, best))) if link != best => check(
                "card",
                Verdict::Note,
                format_args!("{name} runs at {link} and could do {best}; move it to a better slot"),
            ),
            _ => check("card", Verdict::Ok, format_args!("{name} is ready, and this user may open it")),
        });
    }
    if !cards.is_empty() {
        found.push(match History::open() {
            Ok(history) => check("store", Verdict::Ok, history.directory().display()),
            Err(cause) => check("store", Verdict::Problem, cause),
        });
    }
    found
}

/// Gives `None` if XRT offers no real card.
fn failures() -> Option<Check> {
    let card =
        Device::all().ok()?.into_iter().find(|device| device.emulation().is_none() && device.status().is_some())?;
    Some(if card.reports_failures() {
        check("failures", Verdict::Ok, "xclhost sees the failed transfers and launches that XRT hides")
    } else {
        check(
            "failures",
            Verdict::Problem,
            "with this XRT, xclhost cannot see the driver's answers, so a failed transfer or launch may give wrong data \
             and no error; install XRT 2.13 or 2.25, which are known to work",
        )
    })
}

fn tools(xrt: Option<&Xrt>) -> [Check; 8] {
    let headers =
        xrt.and_then(|xrt| xrt.root.as_ref()).map_or_else(|| "/usr/include/xrt".into(), |root| root.join("include"));
    [
        match toolchain::compiler_version() {
            Ok(version) => check("compiler", Verdict::Ok, version),
            Err(cause) => check("compiler", Verdict::Problem, cause),
        },
        match toolchain::clang_version() {
            Ok(version) => check("clang", Verdict::Ok, version),
            Err(cause) => check("clang", Verdict::Note, cause),
        },
        match front::libclang() {
            Ok(library) => check("libclang", Verdict::Ok, library.display()),
            Err(cause) => check(
                "libclang",
                Verdict::Note,
                format_args!("without it, kernels are not checked and deadlocks are not found: {cause}"),
            ),
        },
        match emulator::check_unzip() {
            Ok(()) => check("unzip", Verdict::Ok, "it is on the path"),
            Err(cause) => check("unzip", Verdict::Note, cause),
        },
        match toolchain::verilator_version() {
            Ok(version) => check("simulator", Verdict::Ok, version),
            Err(cause) => check("simulator", Verdict::Note, cause),
        },
        match hls::headers() {
            Ok(directory) => check("HLS headers", Verdict::Ok, directory.display()),
            Err(cause) => check("HLS headers", Verdict::Note, cause),
        },
        if headers.is_dir() && Path::new("/usr/include/CL/cl.h").exists() {
            check("host headers", Verdict::Ok, headers.display())
        } else {
            check(
                "host headers",
                Verdict::Note,
                "C++ hosts need them; run `sudo apt-get install libxrt-dev ocl-icd-opencl-dev uuid-dev`",
            )
        },
        match vitis::compiler() {
            Some(compiler) => check("Vitis", Verdict::Ok, compiler.display()),
            None => check(
                "Vitis",
                Verdict::Note,
                "only builds for a real card need it; if you have it, run `source .../settings64.sh`",
            ),
        },
    ]
}
