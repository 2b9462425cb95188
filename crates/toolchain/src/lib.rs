//! From HLS C++, OpenCL C and RTL to an xclbin: with the system's compiler and Verilator for
//! emulation, and with Vitis for a card.

mod clocks;
mod compiler;
mod describe;
mod header_warnings;
mod layout;
mod library;
mod link;
mod link_config;
mod object_file;
mod opencl_c;
mod outline;
mod rtl;
mod settings;
mod setup;
mod signature;
mod sources;
mod streams;
mod tokens;
mod types;
mod vpp;
mod vpp_options;
mod vpp_stand_in;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use xclhost_base::platform::Platform;
use xclhost_base::{Result, Target, bail, files, text};

pub use self::compiler::{clang_version, version as compiler_version, work_directory};
use self::link_config::LinkConfig;
pub use self::rtl::verilator_version;
pub use self::setup::install_headers;
use self::sources::Sources;
pub use self::vpp_stand_in::run as run_as_vpp;

/// What to build.
#[derive(Clone, Debug)]
pub struct Request {
    /// The files: C++, OpenCL C, RTL with its `kernel.xml`, and `.xo`.
    pub sources: Vec<PathBuf>,
    /// The functions that become kernels. RTL kernels need not be named.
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
    /// Whether to check every access to memory by C++ and OpenCL C, in emulation.
    pub sanitize: bool,
}

impl Request {
    fn to_compile(&self) -> Sources {
        Sources {
            paths: self.sources.clone(),
            kernels: self.kernels.clone(),
            include_directories: self.include_directories.clone(),
            defines: self.defines.clone(),
            sanitize: self.sanitize,
            ..Sources::default()
        }
    }
}

/// Builds an xclbin and writes it to `output`, whole or not at all.
pub fn build(request: &Request, output: &Path) -> Result<()> {
    if request.target == Target::Hw {
        return build_with_vitis(request, output);
    }
    check_output(request.sources.iter().chain(&request.configs), output)?;
    files::write_atomically(output, &build_for_emulation(request)?)
}

/// As [`build`], but by the user's Vitis, whatever the target.
pub fn build_with_vitis(request: &Request, output: &Path) -> Result<()> {
    check_output(request.sources.iter().chain(&request.configs), output)?;
    if request.sanitize {
        bail!(
            Input,
            "--sanitize is for sw_emu and hw_emu without Vitis, and Vitis is to build for {}; leave out one",
            request.target
        );
    }
    let inputs = rtl::Inputs::sort(&request.sources)?;
    if let Some(loose) = inputs.hdl.iter().chain(&inputs.descriptions).next() {
        bail!(
            Input,
            "{}: Vitis takes RTL only as a .xo; make one with Vivado's `package_xo`, and give that",
            loose.display()
        );
    }
    let compiled = Request { sources: inputs.others, ..request.clone() };
    compiled.to_compile().check()?;
    request.configs.iter().try_for_each(|config| files::open_input(config).map(drop))?;
    files::write_atomically(output, &vpp::build(&compiled, &inputs.packages, output)?)
}

/// Builds a `sw_emu` or `hw_emu` xclbin in memory.
pub fn build_for_emulation(request: &Request) -> Result<Vec<u8>> {
    let platform = Platform::named(&request.platform)?;
    let settings = request.configs.iter().map(|path| settings::read(path)).collect::<Result<Vec<_>>>()?;
    let config = LinkConfig::new(&settings.concat())?;
    let inputs = rtl::Inputs::sort(&request.sources)?;
    let mut rest = Sources { paths: inputs.others.clone(), ..request.to_compile() };
    if rest.kernels.is_empty() {
        rest.check()?;
    }
    let mut libraries = rtl::compile(&inputs, request)?;
    for package in &inputs.packages {
        libraries.extend(object_file::read(package, &inputs.loose(request))?);
    }
    let built = || libraries.iter().flat_map(|library| &library.kernels).map(|kernel| kernel.name.as_str());
    rest.kernels.retain(|name| !built().any(|known| known == name));
    match (rest.paths.first(), rest.kernels.first()) {
        (None, Some(name)) => {
            bail!(Input, "the files describe no kernel `{name}`; {}", text::alternatives(name, built()))
        }
        (None, None) => {}
        (Some(_), _) => libraries.extend(library::compile(&rest)?),
    }
    link::image(&libraries, request.target, &platform, &config)
}

fn check_output<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>, output: &Path) -> Result<()> {
    if inputs.into_iter().any(|input| files::is_same_file(input, output)) {
        bail!(Input, "{} is one of the inputs; give -o another name", output.display());
    }
    Ok(())
}

/// Runs `job` for each number below `count`, on a thread for each core, and keeps the order.
fn in_parallel<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let numbers =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&number| number < count);
        numbers.map(|number| (number, job(number))).collect::<Vec<_>>()
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut done: Vec<(usize, T)> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..cores.min(count)).map(|_| scope.spawn(work)).collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    done.sort_by_key(|(number, _)| *number);
    done.into_iter().map(|(_, result)| result).collect()
}
