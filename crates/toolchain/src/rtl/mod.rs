//! RTL kernels: from Verilog and a `kernel.xml`, or a `.xo` that holds both, to a library that
//! simulates the kernel.

mod clocks_and_resets;
mod hdl;
mod kernel_xml;
mod package;
mod pins;
#[cfg(test)]
mod tests;
mod verilator;
mod xml;

use std::fs::File;
use std::path::PathBuf;

use xclhost_base::{About, Result, bail, files};
use zip::ZipArchive;

use self::hdl::Hdl;
use self::kernel_xml::Declared;
pub(super) use self::package::damaged;
pub use self::verilator::version as verilator_version;
use super::Request;
use super::compiler::work_directory;
use super::library::Library;

/// The files of a build, by what they are.
#[derive(Default)]
pub(super) struct Inputs {
    /// Each is a `kernel.xml`.
    pub descriptions: Vec<PathBuf>,
    /// Verilog, its headers, and the contents of its memories.
    pub hdl: Vec<PathBuf>,
    pub packages: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
}

/// The Verilog that is given beside any `.xo`, with its options.
#[derive(Default)]
pub(super) struct Loose<'a> {
    files: &'a [PathBuf],
    include_directories: &'a [PathBuf],
    defines: &'a [String],
}

impl Inputs {
    pub fn loose<'a>(&'a self, request: &'a Request) -> Loose<'a> {
        Loose { files: &self.hdl, include_directories: &request.include_directories, defines: &request.defines }
    }

    pub fn sort(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            files::open_input(path)?;
            let kind = match hdl::extension(path).as_str() {
                "xml" => &mut inputs.descriptions,
                "xo" => &mut inputs.packages,
                "vhd" | "vhdl" => bail!(Input, "{}: {}", path.display(), hdl::NO_VHDL),
                _ if hdl::Kind::of(path).is_some() => &mut inputs.hdl,
                _ => &mut inputs.others,
            };
            if !kind.iter().any(|earlier| files::is_same_file(earlier, path)) {
                kind.push(path.clone());
            }
        }
        Ok(inputs)
    }
}

/// A library for each kernel that the `kernel.xml` files describe.
pub(super) fn compile(inputs: &Inputs, request: &Request) -> Result<Vec<Library>> {
    if let (Some(loose), [], []) = (inputs.hdl.first(), &inputs.descriptions[..], &inputs.packages[..]) {
        bail!(
            Input,
            "{}: RTL needs a kernel.xml, which gives the kernel's ports and arguments; add that to the files",
            loose.display()
        );
    }
    let hdl = Hdl::read(&inputs.hdl, &request.include_directories, &request.defines)?;
    let mut libraries = Vec::new();
    for path in &inputs.descriptions {
        let text = files::read_text(path, kernel_xml::MAX_BYTES)?;
        let built = kernel_xml::parse(&text).and_then(|kernels| {
            kernels.iter().map(|kernel| build(kernel, &kernel.description.name, &hdl)).collect::<Result<Vec<_>>>()
        });
        libraries.extend(built.map_err(|e| e.about(path.display()))?);
    }
    Ok(libraries)
}

/// A library for each kernel of a `.xo` from Vitis or Vivado. `more` may have modules that it lacks.
pub(super) fn compile_package(archive: ZipArchive<File>, more: &Loose<'_>) -> Result<Vec<Library>> {
    let build_packaged = |packaged: package::Packaged| {
        let (_scratch, directory) = work_directory()?;
        let mut hdl = Hdl::read(
            &[&packaged.write_into(&directory)?, more.files].concat(),
            more.include_directories,
            more.defines,
        )?;
        hdl.hide(&directory);
        hdl.cores = packaged.cores;
        build(&packaged.kernel, &packaged.top, &hdl)
    };
    package::read(archive)?.into_iter().map(build_packaged).collect()
}

fn build(kernel: &Declared, top: &str, hdl: &Hdl) -> Result<Library> {
    let model = verilator::translate(hdl, top)?;
    let description = pins::describe(kernel, top, model.pins.clone(), &model.uses()?)?;
    Ok(Library { code: model.compile(hdl)?, kernels: vec![description] })
}
