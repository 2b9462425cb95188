//! The *host hook*: a small C library that is preloaded into the user's programs. `host_hook.c` says what it does.
//!
//! This file compiles it, and is the card's side of the files through which the hook and the cards talk.

use std::cmp::Ordering;
use std::fmt::Write;
use std::fs::{self, File, OpenOptions};
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bytemuck::{Pod, Zeroable};
use object::{Object, ObjectSymbol};
use xclhost_base::cache::Key;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::{Cause, ErrorKind, OrCannot, Result, bail, text};

/// If the user chose no cards, this is set to the same value as `EMCONFIG_PATH`. The hook then prefers an
/// `emconfig.json` that lies beside the host.
pub(crate) const DEFAULT_CARDS_VARIABLE: &str = "XCLHOST_DEFAULT_EMCONFIG";
/// With a real Vitis, holds the `XILINX_VITIS` that `sw_emu` needs.
pub(crate) const VITIS_TREE_VARIABLE: &str = "XCLHOST_VITIS_TREE";
/// The mode for which `XILINX_VITIS` was chosen.
pub(crate) const VITIS_MODE_VARIABLE: &str = "XCLHOST_VITIS_MODE";
const SOURCE: &str = include_str!("host_hook.c");
const HEADERS: [(&str, &str); 2] =
    [("host_buffers.h", include_str!("host_buffers.h")), ("host_metadata.h", include_str!("host_metadata.h"))];
/// The subdirectory of the run directory that has the files which the hook and the cards share.
const HOOK_FILES: &str = "hook";
/// How many of the latest buffers' mappings follow the announcement in its file. `host_buffers.h` has the same number.
const MAPPINGS_KEPT: u64 = 1024;

#[derive(Debug, thiserror::Error)]
#[error("the C compiler `cc` failed: {diagnostics}")]
struct CompileError {
    diagnostics: String,
}

impl Cause for CompileError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Environment
    }
}

/// Writes the library in the run's directory, and gives its path.
pub(crate) fn build(xrt: &Xrt, run: &Path) -> Result<PathBuf> {
    let core = xrt.libraries.join("libxrt_coreutil.so.2");
    let library = run.join("host_hook.so");
    let key = HEADERS.iter().fold(Key::default().with(SOURCE), |key, (_, header)| key.with(header));
    let code = key.with_file(&core).get_or_make(|| compile(&core, &library))?;
    fs::create_dir(run.join(HOOK_FILES))
        .and_then(|()| fs::write(&library, code))
        .or_cannot("write in the run directory")?;
    Ok(library)
}

/// What the hook knows of the buffer that its host is making. `host_buffers.h` has the same layout.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Announcement {
    size: u64,
    imported: u64,
    reached_card: u64,
    bank: u64,
    host_memory: u64,
    needs_syncs: u64,
    number: u64,
}

/// The file in which a host's hook announces buffers. A card keeps it open, so that it can still be
/// read when there are no descriptors left.
pub(crate) struct Announcements(Option<File>);

impl Announcements {
    pub fn open(run: &Path, host: u32) -> Self {
        let path = run.join(HOOK_FILES).join(host.to_string());
        // Without the hook there is no such directory.
        Self(OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path).ok())
    }

    /// Reads the announcement, which may be empty, and tells the hook that XRT has asked for the buffer.
    pub fn take(&self) -> Announcement {
        let mut announcement = Announcement::default();
        if let Some(file) = &self.0
            && file.read_exact_at(bytemuck::bytes_of_mut(&mut announcement), 0).is_ok()
        {
            let _ = file.write_all_at(&1u64.to_ne_bytes(), std::mem::offset_of!(Announcement, reached_card) as u64);
        }
        announcement
    }

    /// The address at which the host has mapped a buffer, or `None` if the hook has not published that yet. It is 0 if
    /// the hook never will.
    pub fn mapping(&self, announced: &Announcement) -> Option<u64> {
        let mut entry = [0u64; 2];
        let place = size_of::<Announcement>() as u64 + announced.number % MAPPINGS_KEPT * size_of_val(&entry) as u64;
        self.0.as_ref()?.read_exact_at(bytemuck::bytes_of_mut(&mut entry), place).ok()?;
        let [number, address] = entry;
        match number.cmp(&announced.number) {
            Ordering::Less => None,
            Ordering::Equal => Some(address),
            Ordering::Greater => Some(0),
        }
    }
}

impl Announcement {
    /// The size that the host gave.
    pub fn size(&self) -> Option<u64> {
        (self.size > 0).then_some(self.size)
    }

    /// The index of the bank that the host named.
    pub fn bank(&self) -> Option<usize> {
        self.bank.checked_sub(1)?.try_into().ok()
    }

    /// The address of the host's own memory, if it gave some for the buffer.
    pub fn host_memory(&self) -> Option<u64> {
        (self.host_memory > 0).then_some(self.host_memory)
    }

    /// Whether, on a card, the host and the card would each have a copy of the buffer.
    pub fn needs_syncs(&self) -> bool {
        self.needs_syncs != 0
    }

    /// In `hw_emu`, the host's descriptor for the buffer that it is importing.
    pub fn imported(&self) -> Option<RawFd> {
        self.imported.checked_sub(1)?.try_into().ok()
    }
}

/// Whether this `hw_emu` host has made a buffer that no card heard of, since the last call.
pub(crate) fn take_early_buffers(run: &Path, host: u32) -> bool {
    fs::remove_file(run.join(HOOK_FILES).join(format!("{host}.early"))).is_ok()
}

/// How far one of our cards has got with a load in `hw_emu`.
pub(crate) enum Stage {
    Started,
    Loaded,
}

/// Tells a host's hook that its card is ours, and has reached a stage. The hook then shortens XRT's sleeps, which
/// only Vitis's simulator may need: once started, the sleep that waits for a simulator, and once loaded, the rest.
pub(crate) fn record_stage(run: &Path, host: u32, stage: Stage) {
    let stage = match stage {
        Stage::Started => "started",
        Stage::Loaded => "loaded",
    };
    // Without the hook there is no such directory.
    let _ = fs::write(run.join(HOOK_FILES).join(format!("{host}.{stage}")), "");
}

/// Compiles the hook, with a wrapper for each function in XRT's `core` library that makes a buffer.
fn compile(core: &Path, library: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(core).or_cannot(format_args!("read {}", core.display()))?;
    let file = object::File::parse(&*bytes).or_cannot(format_args!("read {}", core.display()))?;
    let mut source = SOURCE.to_owned();
    for symbol in file.dynamic_symbols().filter(ObjectSymbol::is_definition).filter_map(|symbol| symbol.name().ok()) {
        if let Some(signature) = signature(symbol)
            && text::is_identifier(symbol)
        {
            let _ = writeln!(source, "WRAP({symbol}, {signature})");
        }
    }
    for (name, header) in HEADERS {
        fs::write(library.with_file_name(name), header).or_cannot("write in the run directory")?;
    }
    compile_library(&source, library, &[])
}

/// Compiles C into the shared object `library`, and returns its bytes. The source is written beside it.
pub(crate) fn compile_library(source: &str, library: &Path, options: &[&str]) -> Result<Vec<u8>> {
    let path = library.with_extension("c");
    fs::write(&path, source).or_cannot("write in the run directory")?;
    let mut command = Command::new("cc");
    command.args(["-shared", "-fPIC", "-fexceptions", "-pipe", "-pthread"]).args(options);
    command.arg("-o").args([library, &path]).arg("-ldl");
    let output = command.stdin(Stdio::null()).output().or_cannot("run the C compiler `cc`")?;
    if !output.status.success() {
        bail!(CompileError { diagnostics: String::from_utf8_lossy(&output.stderr).into_owned() });
    }
    fs::read(library).or_cannot("read what the compiler made")
}

/// If this function makes a buffer, the fields of its `struct signature` in `host_buffers.h`.
fn signature(symbol: &str) -> Option<&'static str> {
    fn without<'a>(text: &'a str, starts: &[&str]) -> Option<&'a str> {
        starts.iter().find_map(|start| text.strip_prefix(start))
    }
    match symbol {
        "xrtBOAlloc" => return Some(".size = 1, .flags = 2, .bank = 3, .returns_handle = 1"),
        "xrtBOAllocUserPtr" => return Some(".host_memory = 1, .size = 2, .flags = 3, .bank = 4, .returns_handle = 1"),
        "xrtBOImport" => return Some(".descriptor = 1, .returns_handle = 1"),
        _ => {}
    }
    // The rest are mangled constructors of `xrt::bo`. Their first argument is `this`, and their second the device.
    let parameters = without(symbol, &["_ZN3xrt2boC1E", "_ZN3xrt2boC2E", "_ZN3xrt3ext2boC1E", "_ZN3xrt3ext2boC2E"])?;
    let after_device = without(parameters, &["Pv", "RKNS_6deviceE", "RKNS_10hw_contextE"])?;
    if after_device == "i" {
        return Some(".descriptor = 2");
    }
    let has_host_memory = without(after_device, &["Pvm", "S1_m"]).is_some();
    if !has_host_memory && !after_device.starts_with('m') {
        return None;
    }
    // The bank is an `unsigned`, and comes last.
    Some(match (has_host_memory, symbol.contains("5flagsE"), symbol.ends_with('j')) {
        (false, true, _) => ".size = 2, .flags = 3, .bank = 4",
        (false, false, true) => ".size = 2, .bank = 3",
        (false, false, false) => ".size = 2",
        (true, true, _) => ".host_memory = 2, .size = 3, .flags = 4, .bank = 5",
        (true, false, true) => ".host_memory = 2, .size = 3, .bank = 4",
        (true, false, false) => ".host_memory = 2, .size = 3",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constructors_that_allocate_are_wrapped() {
        assert_eq!(signature("_ZN3xrt2boC1EPvmNS0_5flagsEj"), Some(".size = 2, .flags = 3, .bank = 4"));
        assert_eq!(
            signature("_ZN3xrt2boC2EPvS1_mNS0_5flagsEj"),
            Some(".host_memory = 2, .size = 3, .flags = 4, .bank = 5")
        );
        assert_eq!(signature("_ZN3xrt2boC1ERKNS_10hw_contextEPvmj"), Some(".host_memory = 2, .size = 3, .bank = 4"));
        assert_eq!(signature("_ZN3xrt2boC1EPvi"), Some(".descriptor = 2"));
        // A sub-buffer, and an import from another process, which emulation lacks.
        assert_eq!([signature("_ZN3xrt2boC1ERKS0_mm"), signature("_ZN3xrt2boC1EPvNS_8pid_typeEi")], [None; 2]);
    }
}
