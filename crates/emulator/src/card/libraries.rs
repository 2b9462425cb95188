//! The shared objects that hold an image's kernels.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};
use xclhost_base::{OrCannot, Result, bail, files};

use super::error::CardError;

/// The path of each shared object, with its name in the bitstream if that is a zip of several.
pub(super) struct KernelLibraries(Vec<(Option<String>, PathBuf)>);

impl KernelLibraries {
    /// `bitstream` is a shared object, a zip of them, or a directory into which such a zip has been unpacked.
    pub fn unpack(bitstream: &Path) -> Result<Self> {
        if bitstream.is_dir() {
            let named = |path: PathBuf| (Some(files::name(&path).to_owned()), path);
            return Ok(Self(files::entries(bitstream).into_iter().map(named).collect()));
        }
        let mut magic = [0; 4];
        let _ = File::open(bitstream).and_then(|mut file| file.read_exact(&mut magic));
        match &magic {
            b"\x7fELF" => Ok(Self(vec![(None, bitstream.to_owned())])),
            b"PK\x03\x04" => unzip(bitstream).map(Self).or_cannot("unpack the xclbin's kernels"),
            _ => Ok(Self(Vec::new())),
        }
    }

    /// The shared object with this name, or with `None`, the one that is the whole bitstream.
    pub fn library(&self, name: Option<&str>) -> Result<&Path> {
        match self.0.iter().find(|(known, _)| known.as_deref() == name) {
            Some((_, path)) => Ok(path),
            None => bail!(CardError::NoCode),
        }
    }

    /// Whether any of them can open a file, as a kernel may do to dump or load its data while it is being debugged.
    pub fn may_open_files(&self) -> bool {
        let opens_file = |function: &str| {
            let in_c = ["open", "open64", "openat", "openat64", "creat", "creat64", "fopen", "fopen64"];
            let in_cpp = ["basic_filebuf", "basic_fstream", "basic_ifstream", "basic_ofstream"];
            in_c.contains(&function) || in_cpp.iter().any(|class| function.contains(class))
        };
        self.0.iter().any(|(_, path)| {
            let bytes = fs::read(path).unwrap_or_default();
            let Ok(file) = object::File::parse(&*bytes) else { return false };
            file.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(opens_file))
        })
    }
}

/// Vitis compiles the kernels of an embedded platform for its Arm cores.
pub(super) fn check_processor(library: &Path) -> Result<()> {
    // Parsing this executable would read megabytes of symbols, so only the headers' `e_machine` fields are compared.
    let machine = |path: &Path| {
        let mut field = [0; 2];
        File::open(path).and_then(|file| file.read_exact_at(&mut field, 18)).ok().map(|()| field)
    };
    if machine("/proc/self/exe".as_ref()).is_some_and(|ours| machine(library) != Some(ours))
        && let Ok(found) = object::File::parse(&*fs::read(library).unwrap_or_default()).map(|file| file.architecture())
    {
        bail!(CardError::OtherProcessor { found });
    }
    Ok(())
}

fn unzip(bitstream: &Path) -> zip::result::ZipResult<Vec<(Option<String>, PathBuf)>> {
    let mut archive = zip::ZipArchive::new(File::open(bitstream)?)?;
    let mut libraries = Vec::new();
    for number in 0..archive.len() {
        let mut entry = archive.by_index(number)?;
        let name = entry.enclosed_name().map(|name| name.display().to_string());
        if name.as_ref().is_some_and(|name| name.ends_with(".so")) {
            let path = bitstream.with_extension(format!("{number}.so"));
            std::io::copy(&mut entry, &mut File::create(&path)?)?;
            libraries.push((name, path));
        }
    }
    Ok(libraries)
}
