//! A machine without XRT, or without any OpenCL. A mount namespace hides them.

use std::process::Command;

use crate::support::needs::library_directories;
use crate::support::{Finish, Scratch, XCLHOST, files_in};

pub const XRT: [&str; 2] = ["libxrt", "libxilinx"];
const ALL: [&str; 4] = ["libxrt", "libxilinx", "libOpenCL", "libpocl"];

/// `xclhost`, where no library's name starts with one of `hidden`.
pub fn without(scratch: &Scratch, hidden: &[&str], arguments: &str) -> Command {
    let is_hidden = |name: &str| hidden.iter().any(|start| name.starts_with(start));
    let libraries = library_directories().into_iter().flat_map(files_in);
    let masked = libraries.filter(|path| !path.is_symlink() && is_hidden(&path.file_name().unwrap().to_string_lossy()));
    let mounts: String = masked.map(|path| format!("mount --bind /dev/null {path:?} && ")).collect();
    let mut command = scratch.command("unshare");
    command.args(["-rm", "sh", "-c", &format!("{mounts}exec \"$@\""), "sh", XCLHOST]).args(arguments.split(' '));
    command
}

#[test]
fn with_nothing_installed_build_and_inspect_work_and_the_rest_say_what_to_install() {
    needs!(NAMESPACES, COMPILER);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "void k(float *out) {}");
    scratch.write("m.yaml", "version: 1\ncards:\n  - xclbin: k.xclbin\n");
    without(&scratch, &ALL, "build k.cpp --kernel k -o k.xclbin").finish().exits(0);
    without(&scratch, &ALL, "inspect k.xclbin").finish().exits(0).prints(&["k(float* out)"]);
    for rest in
        ["devices", "validate", "validate --device card", "validate --device gpu", "program m.yaml", "emulate -- true"]
    {
        without(&scratch, &ALL, rest).finish().exits(3).says(&["not installed", "apt-get install", "libxrt1"]);
    }
}

#[test]
fn with_opencl_but_no_xrt_the_cpu_serves() {
    needs!(NAMESPACES, POCL);
    let scratch = Scratch::new();
    without(&scratch, &XRT, "devices").finish().exits(0).prints(&["cpu 0"]).says(&["need XRT"]);
    without(&scratch, &XRT, "validate vec-scale --size 100").finish().exits(0).says(&["falling back"]);
}
