//! From HLS C++ to an xclbin: with the system's compiler for `sw_emu`, and with Vitis otherwise.

mod compiler;
mod emulation;
mod link;
mod link_config;
mod outline;
mod setup;
mod signature;
mod vpp;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use self::compiler::version as compiler_version;
pub use self::setup::install_headers;
use crate::Target;
use crate::error::{Result, bail};
use crate::support::{files, text};

/// What to build.
#[derive(Clone, Debug)]
pub struct Request {
    /// The C++ files.
    pub sources: Vec<PathBuf>,
    /// The functions that become kernels.
    pub kernels: Vec<String>,
    /// What to build for.
    pub target: Target,
    /// A card, a platform's name, or the path of its `.xpfm`.
    pub platform: String,
    /// Link configs, as `v++` reads them.
    pub configs: Vec<PathBuf>,
    /// Where else to look for headers.
    pub include_directories: Vec<PathBuf>,
    /// Macros, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
}

/// Builds an xclbin and writes it to `output`, whole or not at all.
pub fn build(request: &Request, output: &Path) -> Result<()> {
    let real = |path: &Path| std::fs::canonicalize(path).ok();
    if request.sources.iter().chain(&request.configs).any(|input| real(input).is_some() && real(input) == real(output))
    {
        bail!(Input, "{} is one of the inputs; give -o another name", output.display());
    }
    let bytes = match request.target {
        Target::SwEmu => build_for_emulation(request)?,
        _ => check(request).and_then(|()| vpp::build(request, output))?,
    };
    files::write_atomically(output, &bytes)
}

/// Builds a `sw_emu` xclbin in memory.
pub fn build_for_emulation(request: &Request) -> Result<Vec<u8>> {
    check(request)?;
    emulation::build(request)
}

fn check(request: &Request) -> Result<()> {
    let mut seen = HashSet::new();
    for kernel in &request.kernels {
        if !text::is_identifier(kernel) {
            bail!(
                Input,
                "`{kernel}` cannot be a kernel's name; give the plain name of a function, with one --kernel for each"
            );
        }
        if !seen.insert(kernel) {
            bail!(
                Input,
                "the kernel `{kernel}` is named twice; for several compute units, put `nk={kernel}:2` in a link config"
            );
        }
    }
    if let Some(define) =
        request.defines.iter().find(|define| !text::is_identifier(define.split(['=', '(']).next().unwrap_or_default()))
    {
        bail!(Input, "`-D {define}` does not define a macro; write -D NAME or -D NAME=VALUE");
    }
    for source in &request.sources {
        files::open_input(source)?;
        let what = match source
            .extension()
            .and_then(|extension| extension.to_str())
            .unwrap_or_default()
            .to_ascii_lowercase()
            .as_str()
        {
            "cl" if request.target == Target::SwEmu => "OpenCL C, which runs through a manifest's `fallback`",
            "v" | "sv" | "vhd" | "vhdl" => "RTL",
            "xo" | "xclbin" | "o" | "so" => "already compiled",
            "cfg" | "ini" => "a link config, which goes after --config",
            _ => continue,
        };
        bail!(Input, "{}: sources must be HLS C++, and this is {what}", source.display());
    }
    request.configs.iter().try_for_each(|config| files::open_input(config).map(drop))
}
