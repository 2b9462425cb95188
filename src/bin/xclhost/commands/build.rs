//! `xclhost build`: compiles and links kernels into an xclbin, and prints what it holds.

use std::path::PathBuf;

use serde_json::json;
use xclhost::{Result, Target, Xclbin};
use xclhost_base::platform::DEFAULT as DEFAULT_PLATFORM;
use xclhost_toolchain::{Instrumentation, Request as BuildRequest};
use xclhost_xclbin::fidelity;

use crate::reminder::Reminder;
use crate::status::{SUCCESS, Status};
use crate::{output, strict};

#[derive(clap::Args)]
#[command(after_help = "Example: xclhost build fir.cpp --kernel fir -o fir.xclbin")]
pub struct Args {
    /// HLS C++, OpenCL C, Verilog and SystemVerilog files, each RTL kernel's kernel.xml, and .xo files
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// The top function of a kernel; may be repeated. RTL kernels need not be named
    #[arg(short, long = "kernel", value_name = "NAME")]
    kernels: Vec<String>,
    /// The xclbin to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// sw_emu or hw_emu for an emulated card, or hw for a real one, which needs Vitis except under `emulate --mode hw` [default: the mode of the emulation that this runs in, else sw_emu]
    #[arg(short, long)]
    target: Option<Target>,
    /// The card to build for: u50, u55c, u200, u250, u280, or a full platform name
    #[arg(short = 'f', long, value_name = "NAME", default_value = DEFAULT_PLATFORM)]
    platform: String,
    /// A v++ config with compute units (`nk`), banks (`sp`) and streams (`stream_connect`), or a config or Tcl script with HLS directives; may be repeated
    #[arg(long = "config", value_name = "LINK.cfg")]
    configs: Vec<PathBuf>,
    /// Look for headers in this directory too
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    include_directories: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE")]
    defines: Vec<String>,
    /// Make the kernel report accesses outside an array, bad shifts and uninitialised reads, with their lines; slower
    #[arg(long)]
    sanitize: bool,
    /// Keep every variable and line, for --gdb; slower
    #[arg(long)]
    debug: bool,
    /// Count how often each line runs, for the --coverage of `run` and `emulate`; slower
    #[arg(long)]
    coverage: bool,
    /// Build an emulation image with the installed Vitis, for Vitis's own simulator
    #[arg(long)]
    vitis: bool,
    #[command(flatten)]
    strict: strict::Args,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let Self {
            sources,
            kernels,
            output: path,
            target,
            platform,
            configs,
            include_directories,
            defines,
            sanitize,
            debug,
            coverage,
            vitis,
            strict,
            json,
        } = self;
        strict.apply()?;
        let target = match target {
            Some(target) => target,
            None if xclhost_base::rehearsal::is_active() => Target::from_env()?.unwrap_or(Target::Hw),
            None => Target::from_env()?.unwrap_or(Target::SwEmu),
        };
        let build = if vitis { xclhost_toolchain::build_with_vitis } else { xclhost_toolchain::build };
        let instrumentation = Instrumentation { sanitize, debug, coverage };
        let doing = format!("building {}", path.display());
        let reminder = Reminder::start(move || doing.clone());
        build(
            &BuildRequest {
                sources,
                kernels,
                target,
                platform,
                configs,
                include_directories,
                defines,
                instrumentation,
            },
            &path,
        )?;
        drop(reminder);

        let built = Xclbin::open(&path)?;
        if json {
            let kernels: Vec<_> = built
                .kernels()
                .iter()
                .map(|kernel| json!({ "name": kernel.name, "model": fidelity::fidelity(&built, kernel) }))
                .collect();
            let (uuid, sha256) = (built.uuid(), built.sha256()?);
            output::print_json(
                &json!({ "file": built.name(), "target": built.target(), "rehearsal": built.is_rehearsal(), "platform": built.platform(), "uuid": uuid, "sha256": sha256, "kernels": kernels }),
            )?;
        } else {
            let kernels = built.kernels().iter().map(|kernel| {
                let count = kernel.compute_units.len();
                let units = if count > 1 { format!(" x {count}") } else { String::new() };
                let model = fidelity::fidelity(&built, kernel).map(|model| format!(": {model}")).unwrap_or_default();
                format!("\n  {kernel}{units}{model}")
            });
            output::print(&format!(
                "{}: {} image for {}{}",
                built.name(),
                if built.is_rehearsal() { "hw rehearsal" } else { built.target().name() },
                built.platform(),
                kernels.collect::<String>()
            ))?;
        }
        Ok(SUCCESS)
    }
}
