//! The `XILINX_VITIS` of an emulation: our device process, and the user's Vitis or stand-ins for it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use xclhost_base::cache::Key;
use xclhost_base::files;
use xclhost_base::installed::vitis;
use xclhost_base::platform::Platform;
use xclhost_hls::headers as hls;

use super::lasting::{self, link_the_rest};

/// Whatever the tree does not have of its own is a link into `real`, so the user's tools still work.
pub(super) fn root(real: Option<&Path>, stand_ins: bool, run: &Path) -> io::Result<PathBuf> {
    let (this, headers) = (std::env::current_exe()?, hls::headers().ok());
    let key = Key::default().with_file(&this).with([u8::from(stand_ins)]);
    let key = [real, headers.as_deref()].into_iter().flatten().fold(key, Key::with_file);
    // Build scripts read the release from the directory's name.
    let release = real.map(files::name).filter(|name| !name.is_empty()).unwrap_or(vitis::RELEASE);
    lasting::directory("vitis", key, run, |tree| make(&tree.join(release), &this, real, stand_ins))
        .map(|tree| tree.join(release))
}

fn make(root: &Path, this: &Path, real: Option<&Path>, stand_ins: bool) -> io::Result<()> {
    let tools = vitis::TOOLS.map(|tool| format!("bin/{tool}"));
    let programs = vitis::MODELS.into_iter().chain(tools.iter().map(String::as_str).filter(|_| stand_ins));
    for program in programs.clone().map(|program| root.join(program)) {
        fs::create_dir_all(files::parent(&program))?;
        symlink(this, program)?;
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
