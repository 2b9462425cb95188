//! What a test needs from the machine.

use std::io::Write;
use std::path::Path;
use std::process::Command;

/// The one that the distribution's packages are for.
pub const SYSTEM_PYTHON: &str = "/usr/bin/python3";

pub struct Need(&'static str, fn() -> bool);

pub const COMPILER: Need = Need("a C++ compiler", || runs("c++", &["--version"]));
pub const CLANG: Need = Need("clang", || runs("clang", &["--version"]));
pub const VERILATOR: Need = Need("Verilator and unzip", || runs("verilator", &["--version"]) && runs("unzip", &[]));
pub const FST2VCD: Need = Need("GTKWave's fst2vcd", || Command::new("fst2vcd").arg("--help").output().is_ok());
pub const AP_INT: Need = Need("AMD's ap_int.h, from `xclhost setup`", || xclhost_hls::headers::headers().is_ok());
pub const XRT: Need = Need("XRT with its emulation library", || has(COMPILER) && has_library("libxrt_swemu.so.2"));
pub const HEADERS: Need = Need("the headers of XRT and OpenCL", || {
    xrt_root().is_some() || ["/usr/include/xrt", "/usr/include/CL/cl.h"].iter().all(|path| Path::new(path).exists())
});
pub const POCL: Need = Need("PoCL", || has_library("libpocl.so.2"));
pub const XCLBINUTIL: Need = Need("a working xclbinutil", || runs("xclbinutil", &["--version"]));
pub const NO_OP: Need = Need("XRT's no-op driver, which 2.24 dropped", || has_library("libxrt_noop.so.2"));
pub const PYTHON: Need =
    Need("Python with PyYAML, jsonschema and NumPy", || runs(SYSTEM_PYTHON, &["-c", "import yaml, jsonschema, numpy"]));
pub const SLURM: Need = Need("Slurm and MUNGE", || {
    ["slurmctld", "slurmd", "munged"].iter().all(|name| Path::new("/usr/sbin").join(name).exists())
});
pub const X86_64: Need = Need("an x86-64 processor", || cfg!(target_arch = "x86_64"));
pub const ROOT: Need = Need("root, to act as another user", || runs("setpriv", &["--reuid=65534", "true"]));
pub const NAMESPACES: Need = Need("mount namespaces", || runs("unshare", &["-rm", "true"]));
pub const CORPUS: Need = Need("the corpus of real files, in XCLHOST_CORPUS", || super::corpus().is_dir());

/// Ends the test, saying so, unless the machine has all of these.
macro_rules! needs {
    ($($need:ident),+) => {
        if !($($crate::support::needs::has($crate::support::needs::$need))&&+) {
            return;
        }
    };
}

/// In CI, nothing may be missing.
pub fn has(Need(what, is_there): Need) -> bool {
    if is_there() {
        return true;
    }
    assert!(std::env::var_os("CI").is_none(), "this test needs {what}");
    // Not `eprintln`, which the test runner hides.
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: it needs {what}", std::thread::current().name().unwrap());
    false
}

fn runs(program: &str, arguments: &[&str]) -> bool {
    Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success())
}

fn xrt_root() -> Option<String> {
    std::env::var("XILINX_XRT").ok().into_iter().chain(["/opt/xilinx/xrt".into()]).find(|root| Path::new(root).is_dir())
}

/// The directories that may hold XRT and OpenCL.
pub fn library_directories() -> Vec<String> {
    let system = [format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib64".into()];
    xrt_root()
        .map(|root| format!("{root}/lib"))
        .into_iter()
        .chain(system)
        .filter(|dir| Path::new(dir).is_dir())
        .collect()
}

fn has_library(name: &str) -> bool {
    library_directories().iter().any(|directory| Path::new(directory).join(name).exists())
}
