//! The C++ and OpenCL C of a build, and the mistakes that show before any of it is compiled.

use std::collections::HashSet;
use std::path::PathBuf;

use xclhost_base::{Result, bail, files, text};

use super::describe::Interfaces;

/// What to compile.
#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    pub paths: Vec<PathBuf>,
    pub kernels: Vec<String>,
    pub include_directories: Vec<PathBuf>,
    pub defines: Vec<String>,
    /// More options for the compiler.
    pub flags: Vec<String>,
    pub sanitize: bool,
    pub interfaces: Interfaces,
}

impl Sources {
    pub fn check(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for kernel in &self.kernels {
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
            self.defines.iter().find(|define| !text::is_identifier(define.split(['=', '(']).next().unwrap_or_default()))
        {
            bail!(Input, "`-D {define}` does not define a macro; write -D NAME or -D NAME=VALUE");
        }
        for source in &self.paths {
            files::open_input(source)?;
            let what = match source
                .extension()
                .and_then(|extension| extension.to_str())
                .unwrap_or_default()
                .to_ascii_lowercase()
                .as_str()
            {
                "v" | "sv" => "RTL, which `xclhost build` takes with its kernel.xml",
                "xo" | "xclbin" | "o" | "so" => "already compiled",
                "cfg" | "ini" => "a link config, which goes after --config",
                _ => continue,
            };
            bail!(Input, "{}: sources must be HLS C++ or OpenCL C, and this is {what}", source.display());
        }
        if let (Some(source), []) = (self.paths.first(), &self.kernels[..]) {
            bail!(Input, "{}: name each function that is to be a kernel, with --kernel NAME", source.display());
        }
        Ok(())
    }
}
