//! Reads a `.xo` from Vitis HLS or Vivado: a zip with a `kernel.xml` for each kernel, and under
//! `ip_repo/` its IP, whose `component.xml` lists the sources.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use xclhost_base::{About, OrCannot, Result, bail, error, files, text};
use zip::ZipArchive;

use super::clocks_and_resets::PinRole;
use super::hdl::{self, Kind};
use super::kernel_xml::{self, Declared};
use super::xml;

pub(super) const MAX_ENTRIES: usize = 65_536;
/// For all that is unpacked.
pub(super) const MAX_BYTES: u64 = 512 << 20;
const MAX_COMPONENT_BYTES: u64 = 64 << 20;

pub(super) struct Packaged {
    pub kernel: Declared,
    pub top: String,
    /// Each has a path below the IP's directory.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The modules that are not Verilog, each with what it is.
    pub cores: Vec<(String, &'static str)>,
}

impl Packaged {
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
    /// Only those that stay inside the directory which they are unpacked in.
    entries: Vec<(PathBuf, usize)>,
    budget: u64,
}

pub(super) fn read<R: Read + Seek>(mut archive: ZipArchive<R>) -> Result<Vec<Packaged>> {
    if archive.len() > MAX_ENTRIES {
        bail!(Input, "it has {} files, and the limit is {MAX_ENTRIES}; is it the right one?", archive.len());
    }
    let mut entries = Vec::new();
    for number in 0..archive.len() {
        let entry = archive.by_index_raw(number).map_err(|cause| damaged(&cause))?;
        let is_plain = |path: &PathBuf| path.components().all(|part| matches!(part, std::path::Component::Normal(_)));
        entries.extend(entry.enclosed_name().filter(is_plain).filter(|_| !entry.is_dir()).map(|path| (path, number)));
    }
    let mut package = Package { archive, entries, budget: MAX_BYTES };
    let mut kernels = Vec::new();
    for path in package.named("kernel.xml").into_iter().filter(|path| !path.starts_with("ip_repo")) {
        let text = package.text(&path, kernel_xml::MAX_BYTES)?;
        kernels.extend(kernel_xml::parse(&text).map_err(|e| e.about(path.display()))?);
    }
    if kernels.is_empty() {
        return Err(damaged(&"it has no kernel.xml"));
    }
    kernels.into_iter().map(|kernel| package.sources(kernel)).collect()
}

impl<R: Read + Seek> Package<R> {
    fn sources(&mut self, mut kernel: Declared) -> Result<Packaged> {
        let (name, mut components) = (&kernel.description.name, Vec::new());
        for path in self.named("component.xml").into_iter().filter(|path| path.components().count() == 3) {
            let root = xml::parse(&self.text(&path, MAX_COMPONENT_BYTES)?).map_err(|e| e.about(path.display()))?;
            components.push((files::parent(&path).to_owned(), root));
        }
        let is_own = |root: &xml::Element| root.all("component").iter().any(|found| found.field("name") == name);
        let Some((directory, root)) = components.iter().find(|(_, root)| is_own(root)).or(components.first()) else {
            bail!(
                Input,
                "it holds no RTL for `{name}`, as when Vitis compiles for sw_emu; give the kernel's C++ instead, or a .xo for hw_emu or hw"
            );
        };
        // The simulation sets add test benches, which need Vivado's libraries.
        let mut sets = root.all("fileset");
        sets.retain(|set| set.field("name").to_ascii_lowercase().contains("synthesis"));
        let listed = sets.iter().flat_map(|set| set.all("file")).map(|file| Path::new(file.field("name")));
        let (mut files, mut cores): (Vec<(PathBuf, Vec<u8>)>, _) = (Vec::new(), Vec::new());
        for path in listed.map(|path| path.strip_prefix(".").unwrap_or(path)) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            match hdl::extension(path).as_str() {
                "xci" | "xcix" => cores.push((stem, "AMD's IP, whose model comes only with Vivado")),
                "vhd" | "vhdl" => cores.push((stem, "VHDL, which Verilator cannot read")),
                _ if path.is_absolute() || Kind::of(path).is_none() || files.iter().any(|(known, _)| known == path) => {
                }
                _ => files.push((path.to_owned(), self.bytes(&directory.join(path), MAX_BYTES)?)),
            }
        }
        if files.is_empty() {
            bail!(Input, "it holds no Verilog for `{name}`; {}", hdl::NO_VHDL);
        }
        let top = root.all("modelname").into_iter().map(|found| found.text.trim()).find(|top| text::is_identifier(top));
        let top = top.unwrap_or(name).to_owned();
        kernel.pins.extend(clocks_and_resets(root));
        Ok(Packaged { top, kernel, files, cores })
    }

    fn named(&self, name: &str) -> Vec<PathBuf> {
        self.entries.iter().filter(|(path, _)| files::name(path) == name).map(|(path, _)| path.clone()).collect()
    }

    fn text(&mut self, path: &Path, limit: u64) -> Result<String> {
        files::decode(&self.bytes(path, limit)?).map_err(|e| e.about(path.display()))
    }

    /// The sizes that a zip declares are not trusted.
    fn bytes(&mut self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let Some(&(_, number)) = self.entries.iter().find(|(known, _)| known == path) else {
            return Err(damaged(&format_args!("it lacks {}", path.display())));
        };
        let (mut bytes, most) = (Vec::new(), limit.min(self.budget));
        let entry = self.archive.by_index(number).map_err(|cause| damaged(&cause))?;
        entry.take(most + 1).read_to_end(&mut bytes).map_err(|cause| damaged(&cause))?;
        if bytes.len() as u64 > most {
            let limit = text::bytes(if most == limit { limit } else { MAX_BYTES });
            bail!(Input, "{} unpacks past the limit of {limit}; is this the right file?", path.display());
        }
        self.budget -= bytes.len() as u64;
        Ok(bytes)
    }
}

/// The input clocks that a `component.xml` declares, with those that have ports first, and the
/// resets whose polarity it gives.
fn clocks_and_resets(component: &xml::Element) -> Vec<(String, PinRole)> {
    let mut pins = Vec::new();
    for interface in component.all("businterface") {
        let parameters = interface.all("parameter");
        let parameter = |name: &str| {
            let found = parameters.iter().find(|parameter| parameter.field("name").eq_ignore_ascii_case(name));
            found.map_or("", |parameter| parameter.field("value"))
        };
        let kind = interface.all("bustype").first().and_then(|bus| bus.get("name"));
        let role = match (kind, parameter("POLARITY")) {
            (Some("clock"), _) => PinRole::Clock,
            (Some("reset"), "ACTIVE_LOW") => PinRole::ResetLow,
            (Some("reset"), "ACTIVE_HIGH") => PinRole::ResetHigh,
            _ => continue,
        };
        if let ([pin], []) = (&interface.all("physicalport")[..], &interface.all("master")[..]) {
            pins.push((parameter("ASSOCIATED_BUSIF").is_empty(), pin.field("name").to_owned(), role));
        }
    }
    pins.sort_by_key(|(has_no_ports, ..)| *has_no_ports);
    pins.into_iter().map(|(_, name, role)| (name, role)).collect()
}

pub(crate) fn damaged(cause: &dyn std::fmt::Display) -> xclhost_base::Error {
    error!(Input, "this is not a whole compiled kernel ({cause}); make it again with `v++ --compile` or `package_xo`")
}
