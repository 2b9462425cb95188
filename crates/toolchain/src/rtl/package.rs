//! Reads a `.xo` from Vitis HLS or Vivado.
//!
//! It is a zip with a `kernel.xml` for each kernel. The kernel's IP is under `ip_repo/`, with a `component.xml` that
//! lists its sources.

use std::io::{Read, Seek};
use std::path::{Component, Path, PathBuf};

use xclhost_base::{About, OrCannot, Result, bail, files, text};
use zip::ZipArchive;

use super::clocks_and_resets::PinRole;
use super::error::{RtlError, Unsupported};
use super::hdl::{self, Kind};
use super::kernel_xml::{self, DeclaredKernel};
use super::xml::{self, Element};
use crate::archive::{Damage, damaged};

pub(super) const MAX_ENTRIES: usize = 65_536;
/// The limit on the total size of the files that are unpacked.
pub(super) const MAX_BYTES: u64 = 512 << 20;
const MAX_COMPONENT_BYTES: u64 = 64 << 20;

pub(super) struct PackagedKernel {
    pub kernel: DeclaredKernel,
    /// The name of its top module.
    pub top: String,
    /// Each source's path, relative to the IP's directory, and its contents.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The modules that the package holds in some form other than Verilog.
    pub unsupported_modules: Vec<(String, Unsupported)>,
}

impl PackagedKernel {
    pub fn write_into(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let write = |(name, bytes): &(PathBuf, Vec<u8>)| {
            let path = directory.join(name);
            std::fs::create_dir_all(files::parent(&path)).and_then(|()| std::fs::write(&path, bytes)).map(|()| path)
        };
        self.files.iter().map(write).collect::<std::io::Result<_>>().or_cannot("unpack the RTL in TMPDIR")
    }
}

struct Package<R> {
    archive: ZipArchive<R>,
    /// Each file's path and its number in the archive. A path that could lead out of the directory that it is unpacked
    /// in is left out.
    entries: Vec<(PathBuf, usize)>,
    /// How much more may be unpacked.
    bytes_left: u64,
}

pub(super) fn read<R: Read + Seek>(mut archive: ZipArchive<R>) -> Result<Vec<PackagedKernel>> {
    if archive.len() > MAX_ENTRIES {
        bail!(RtlError::TooManyFiles { count: archive.len(), limit: MAX_ENTRIES });
    }
    let mut entries = Vec::new();
    for number in 0..archive.len() {
        let entry = archive.by_index_raw(number).map_err(damaged)?;
        let Some(path) = entry.enclosed_name() else { continue };
        if !entry.is_dir() && path.components().all(|part| matches!(part, Component::Normal(_))) {
            entries.push((path, number));
        }
    }
    let mut package = Package { archive, entries, bytes_left: MAX_BYTES };
    let mut kernels = Vec::new();
    for path in package.named("kernel.xml").into_iter().filter(|path| !path.starts_with("ip_repo")) {
        let text = package.text(&path, kernel_xml::MAX_BYTES)?;
        kernels.extend(kernel_xml::parse(&text).map_err(|e| e.about(path.display()))?);
    }
    if kernels.is_empty() {
        return Err(damaged(Damage::NoKernelXml));
    }
    kernels.into_iter().map(|kernel| package.sources(kernel)).collect()
}

impl<R: Read + Seek> Package<R> {
    /// Unpacks the sources of one kernel.
    fn sources(&mut self, mut kernel: DeclaredKernel) -> Result<PackagedKernel> {
        let name = &kernel.description.name;
        let Some((path, root)) = self.component_of(name)? else {
            bail!(RtlError::PackageWithoutRtl { kernel: name.clone() });
        };
        let directory = files::parent(&path);
        // Only the file sets for synthesis are used. Those for simulation add test benches, which need Vivado's
        // libraries.
        let mut sets = root.find_all("fileset");
        sets.retain(|set| set.child_text("name").to_ascii_lowercase().contains("synthesis"));
        let listed = sets.iter().flat_map(|set| set.find_all("file")).map(|file| Path::new(file.child_text("name")));
        let (mut files, mut unsupported_modules): (Vec<(PathBuf, Vec<u8>)>, _) = (Vec::new(), Vec::new());
        for path in listed.map(|path| path.strip_prefix(".").unwrap_or(path)) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            match hdl::extension(path).as_str() {
                "xci" | "xcix" => unsupported_modules.push((stem, Unsupported::AmdIp)),
                "vhd" | "vhdl" => unsupported_modules.push((stem, Unsupported::Vhdl)),
                _ if path.is_absolute() || Kind::of(path).is_none() || files.iter().any(|(known, _)| known == path) => {
                }
                _ => files.push((path.to_owned(), self.bytes(&directory.join(path), MAX_BYTES)?)),
            }
        }
        if files.is_empty() {
            bail!(RtlError::PackageWithoutVerilog { kernel: name.clone() });
        }
        let top = root
            .find_all("modelname")
            .into_iter()
            .map(|found| found.text.as_str())
            .find(|top| text::is_identifier(top));
        let top = top.unwrap_or(name).to_owned();
        kernel.pins.extend(clocks_and_resets(&root));
        Ok(PackagedKernel { top, kernel, files, unsupported_modules })
    }

    /// The path and the contents of the `component.xml` that has the kernel's name, or else of the first one.
    fn component_of(&mut self, kernel: &str) -> Result<Option<(PathBuf, Element)>> {
        let (mut own, mut first) = (None, None);
        for path in self.named("component.xml").into_iter().filter(|path| path.components().count() == 3) {
            let document = xml::parse(&self.text(&path, MAX_COMPONENT_BYTES)?).map_err(|e| e.about(path.display()))?;
            if document.find_all("component").iter().any(|found| found.child_text("name") == kernel) {
                own.get_or_insert((path, document));
            } else {
                first.get_or_insert((path, document));
            }
        }
        Ok(own.or(first))
    }

    /// The paths of the entries that have this file name.
    fn named(&self, name: &str) -> Vec<PathBuf> {
        self.entries.iter().filter(|(path, _)| files::name(path) == name).map(|(path, _)| path.clone()).collect()
    }

    fn text(&mut self, path: &Path, limit: u64) -> Result<String> {
        files::decode(&self.bytes(path, limit)?).map_err(|e| e.about(path.display()))
    }

    /// Unpacks one file. The limits apply to the bytes that come out, because the size that a zip declares may be
    /// false.
    fn bytes(&mut self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let Some(&(_, number)) = self.entries.iter().find(|(known, _)| known == path) else {
            return Err(damaged(Damage::MissingFile { path: path.to_owned() }));
        };
        let (mut bytes, most) = (Vec::new(), limit.min(self.bytes_left));
        let entry = self.archive.by_index(number).map_err(damaged)?;
        entry.take(most + 1).read_to_end(&mut bytes).map_err(damaged)?;
        if bytes.len() as u64 > most {
            let limit = if most == limit { limit } else { MAX_BYTES };
            bail!(RtlError::UnpacksTooLarge { path: path.to_owned(), limit });
        }
        self.bytes_left -= bytes.len() as u64;
        Ok(bytes)
    }
}

/// The input clocks that a `component.xml` declares, and the resets whose polarity it gives. Clocks that are associated
/// with an AXI port come first.
fn clocks_and_resets(component: &Element) -> Vec<(String, PinRole)> {
    let mut pins = Vec::new();
    for interface in component.find_all("businterface") {
        let parameters = interface.find_all("parameter");
        let parameter = |name: &str| {
            let found = parameters.iter().find(|parameter| parameter.child_text("name").eq_ignore_ascii_case(name));
            found.map_or("", |parameter| parameter.child_text("value"))
        };
        let kind = interface.find_all("bustype").first().and_then(|bus| bus.value("name"));
        let role = match (kind, parameter("POLARITY")) {
            (Some("clock"), _) => PinRole::Clock,
            (Some("reset"), "ACTIVE_LOW") => PinRole::ResetLow,
            (Some("reset"), "ACTIVE_HIGH") => PinRole::ResetHigh,
            _ => continue,
        };
        if let ([pin], []) = (&interface.find_all("physicalport")[..], &interface.find_all("master")[..]) {
            pins.push((parameter("ASSOCIATED_BUSIF").is_empty(), pin.child_text("name").to_owned(), role));
        }
    }
    pins.sort_by_key(|(has_no_ports, ..)| *has_no_ports);
    pins.into_iter().map(|(_, name, role)| (name, role)).collect()
}
