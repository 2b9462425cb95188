//! Builds the directory that `XILINX_XRT` names during an emulation. It has `include` and `lib`, as AMD's packages
//! do.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use xclhost_base::cache::Key;
use xclhost_base::files;
use xclhost_base::installed::xrt::Xrt;

use super::repair;
use super::stable_dirs::{self, link_missing_entries};

pub(super) const SW_EMU_SHIM: &str = "libxrt_swemu.so.2";
pub(super) const HW_EMU_SHIM: &str = "libxrt_hwemu.so.2";
/// The tree is this subdirectory of the directory that is made, which leaves room for links beside it.
const INNER: &str = "xrt";

/// Whether the installed XRT's `sw_emu` library has the heap fault that xclhost patches in a private copy.
pub fn has_known_heap_fault() -> bool {
    Xrt::find().is_some_and(|xrt| matches!(patched(&xrt, SW_EMU_SHIM), Ok(Some(_))))
}

/// Returns the installation itself if it can be used as it is. Otherwise it returns a tree of links to it, with a
/// patched copy of each emulation library that needs one.
pub(super) fn root(xrt: &Xrt, run: &Path) -> io::Result<PathBuf> {
    let mut copies = Vec::new();
    for shim in [SW_EMU_SHIM, HW_EMU_SHIM].into_iter().filter(|shim| xrt.libraries.join(shim).is_file()) {
        if let Some(library) = patched(xrt, shim)? {
            log::info!("{} has a known heap fault; using a mended copy", xrt.libraries.join(shim).display());
            copies.push((shim, library));
        }
    }
    if copies.is_empty()
        && let Some(root) = &xrt.root
    {
        return Ok(root.clone());
    }
    let headers = xrt.root.as_ref().map_or_else(|| "/usr/include/xrt".into(), |root| root.join("include"));
    let key = Key::default()
        .with_file(&xrt.libraries.join(SW_EMU_SHIM))
        .with_file(&xrt.libraries.join(HW_EMU_SHIM))
        .with_file(&xrt.libraries.join("libxrt_coreutil.so"))
        .with_file(&headers);
    let made = stable_dirs::directory("xrt", key.with(INNER), run, |outer| {
        let tree = &outer.join(INNER);
        xrt.link_into(tree)?;
        // Later releases find their other libraries relative to the path by which the first was loaded. They go up
        // as many levels as the distribution's library directory is below `/usr`, and then down that path again.
        if let Ok(below_prefix) = xrt.libraries.strip_prefix("/usr") {
            for place in [outer, tree].map(|prefix| prefix.join(below_prefix)) {
                if !xrt.needs_root() && !place.exists() {
                    fs::create_dir_all(files::parent(&place))?;
                    symlink(&xrt.libraries, place)?;
                }
            }
        }
        for (shim, library) in &copies {
            // The link goes first, or the write would follow it to the installed library.
            fs::remove_file(tree.join("lib").join(shim))?;
            fs::write(tree.join("lib").join(shim), library)?;
        }
        if headers.join("xrt_bo.h").exists() {
            fs::remove_file(tree.join("include"))?;
            lay_out_headers(&headers, &tree.join("include"))?;
        }
        Ok(())
    });
    Ok(made?.join(INNER))
}

/// The patched contents of an emulation library, or `None` if it needs no patch.
fn patched(xrt: &Xrt, shim: &str) -> io::Result<Option<Vec<u8>>> {
    let mut library = if xrt.needs_root() { fs::read(xrt.libraries.join(shim))? } else { Vec::new() };
    Ok(repair::patch(&mut library).then_some(library))
}

/// Rebuilds AMD's layout of headers. Debian's newer packages have only the headers that AMD's have under `xrt/`,
/// and they put XRT's OpenCL extension where its `#include_next` finds nothing.
fn lay_out_headers(headers: &Path, include: &Path) -> io::Result<()> {
    fs::create_dir_all(include.join("CL"))?;
    symlink(headers, include.join("xrt"))?;
    let extension = "CL/cl_ext_xilinx.h";
    symlink(files::parent(headers).join(extension), include.join(extension))?;
    for (theirs, ours) in [("experimental", "experimental"), ("", "experimental"), ("deprecated", ""), ("detail", "")] {
        link_missing_entries(&headers.join(theirs), &include.join(ours))?;
    }
    Ok(())
}
