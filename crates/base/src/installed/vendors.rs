//! Reads and writes the list of drivers that the OpenCL loader uses: a directory of `.icd` files, each naming a
//! library.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::files;

/// The environment variable that gives the loader another list than the system's.
pub const VARIABLE: &str = "OCL_ICD_VENDORS";

/// The driver libraries that the loader would open now.
pub fn registered() -> Vec<String> {
    let directory = files::path_from_env("OPENCL_VENDOR_PATH").unwrap_or_else(|| PathBuf::from("/etc/OpenCL/vendors"));
    let is_entry = |path: &Path| path.extension().is_some_and(|extension| extension == "icd");
    // The variable may name a directory, one entry, or a library.
    let entries = match files::path_from_env(VARIABLE) {
        None => files::entries(&directory),
        Some(chosen) if chosen.is_dir() => files::entries(&chosen),
        Some(chosen) if is_entry(&chosen) => vec![if chosen.exists() { chosen } else { directory.join(chosen) }],
        Some(library) => return vec![library.to_string_lossy().into_owned()],
    };
    let texts = entries.iter().filter(|path| is_entry(path)).filter_map(|path| fs::read_to_string(path).ok());
    texts.map(|text| text.trim().to_owned()).collect()
}

/// Whether a driver library is XRT's.
pub fn is_xrt(library: &str) -> bool {
    library.contains("libxilinxopencl")
}

/// The registered drivers, with `xrt` in place of any entry for XRT.
pub fn with_xrt(xrt: Option<&Path>) -> Vec<String> {
    let others = registered().into_iter().filter(|library| !is_xrt(library));
    xrt.map(|library| library.to_string_lossy().into_owned()).into_iter().chain(others).collect()
}

/// Writes a list of these drivers into `directory`, which [`VARIABLE`] can then name.
pub fn write(directory: &Path, libraries: &[String]) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for (number, library) in libraries.iter().enumerate() {
        fs::write(directory.join(format!("{number}.icd")), format!("{library}\n"))?;
    }
    Ok(())
}

/// How to give a machine an OpenCL device.
pub const HOW_TO_INSTALL: &str = "install XRT for cards and emulated cards, your GPU's driver, or PoCL for the CPU; \
     on Debian: `sudo apt-get install ocl-icd-libopencl1 libxrt1 pocl-opencl-icd`";

/// Whether the OpenCL loader would find XRT with the environment as it is.
pub fn has_xrt_entry() -> bool {
    // Debian's entry names a link that only its development package installs.
    let loads = |library: &str| !Path::new(library).is_absolute() || Path::new(library).exists();
    registered().iter().any(|library| is_xrt(library) && loads(library))
}
