//! The `XILINX_VITIS` of an emulation: our device process, and the user's Vitis or stand-ins for it.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::installed::{hls, vitis};
use crate::platform::Platform;
use crate::support::files;

/// Whatever the tree does not have of its own is a link into `real`, so the user's tools still work.
pub(super) fn make(root: &Path, real: Option<&Path>, stand_ins: bool) -> io::Result<()> {
    let this = std::env::current_exe()?;
    let tools = vitis::TOOLS.map(|tool| format!("bin/{tool}"));
    let programs = vitis::MODELS.into_iter().chain(tools.iter().map(String::as_str).filter(|_| stand_ins));
    for program in programs.clone().map(|program| root.join(program)) {
        fs::create_dir_all(files::parent(&program))?;
        symlink(&this, program)?;
    }
    fs::write(root.join(vitis::MARK), "")?;
    let Some(real) = real else { return if stand_ins { add_what_builds_look_for(root) } else { Ok(()) } };
    for directory in programs.flat_map(|program| Path::new(program).ancestors().skip(1)) {
        link_the_rest(&real.join(directory), &root.join(directory))?;
    }
    Ok(())
}

/// Hosts include HLS headers from here, and some Makefiles search for the platform's file.
fn add_what_builds_look_for(root: &Path) -> io::Result<()> {
    hls::write_ours(&root.join("include"))?;
    if let Ok(headers) = hls::headers() {
        link_the_rest(&headers, &root.join("include"))?;
    }
    for platform in Platform::all() {
        let directory = root.join("platforms").join(&platform.name);
        fs::create_dir_all(&directory)?;
        fs::write(directory.join(format!("{}.xpfm", platform.name)), "")?;
    }
    Ok(())
}

fn link_the_rest(theirs: &Path, ours: &Path) -> io::Result<()> {
    for entry in files::entries(theirs) {
        match symlink(&entry, ours.join(files::name(&entry))) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            _ => {}
        }
    }
    Ok(())
}
