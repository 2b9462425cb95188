//! Builds the small library that is preloaded into hosts. `host_hook.c` says what it is for.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSymbol};

use crate::cache::Key;
use crate::error::{Doing, Result, bail};
use crate::installed::xrt::Xrt;
use crate::support::text;

/// Holds the same as `EMCONFIG_PATH` if that names only the cards that nobody chose.
pub(super) const DEFAULT_CARDS_VARIABLE: &str = "XCLHOST_DEFAULT_EMCONFIG";
const SOURCE: &str = include_str!("host_hook.c");
const SIZES: &str = "sizes";

/// Writes the library in the run's directory, and gives its path.
pub(super) fn build(xrt: &Xrt, run: &Path) -> Result<PathBuf> {
    let core = xrt.libraries.join("libxrt_coreutil.so.2");
    let library = run.join("host_hook.so");
    let code = Key::default().with(SOURCE).with_file(&core).get_or_make(|| compile(xrt, &core, &library))?;
    fs::create_dir(run.join(SIZES)).and_then(|()| fs::write(&library, code)).doing("write in the run directory")?;
    Ok(library)
}

/// The size of the buffer that this host is making now.
pub(super) fn announced_size(run: &Path, host: u32) -> Option<u64> {
    let bytes = fs::read(run.join(SIZES).join(host.to_string())).ok()?;
    Some(u64::from_ne_bytes(bytes.try_into().ok()?)).filter(|&size| size > 0)
}

/// Lets the hook cut short XRT's sleeps in this host: the one that waits for a simulator to start,
/// and once the load is over, the rest. Vitis's simulator may need them.
pub(super) fn allow_haste(run: &Path, host: u32, is_loaded: bool) {
    // Without the hook there is no such directory.
    let _ = fs::write(run.join(SIZES).join(format!("{host}.{}", if is_loaded { "loaded" } else { "started" })), "");
}

fn compile(xrt: &Xrt, core: &Path, library: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(core).doing(format_args!("read {}", core.display()))?;
    let file = object::File::parse(&*bytes).doing(format_args!("read {}", core.display()))?;
    let mut source = SOURCE.to_owned();
    for symbol in file.dynamic_symbols().filter(ObjectSymbol::is_definition).filter_map(|symbol| symbol.name().ok()) {
        if let Some(position) = size_position(symbol).filter(|_| text::is_identifier(symbol)) {
            let has_flags = symbol.starts_with("xrtBO") || symbol.contains("5flagsE");
            let _ = writeln!(source, "WRAP({symbol}, {position}, {})", u8::from(has_flags));
        }
    }
    let path = library.with_extension("c");
    fs::write(&path, source).doing("write in the run directory")?;
    let mut command = Command::new("cc");
    command.args(xrt.leaks_launches().then_some("-DXRT_LEAKS_LAUNCHES"));
    command.args(["-shared", "-fPIC", "-fexceptions", "-pipe", "-pthread", "-o"]).args([library, &path]).arg("-ldl");
    let output = command.stdin(Stdio::null()).output().doing("run the C compiler `cc`")?;
    if !output.status.success() {
        bail!(Environment, "the C compiler `cc` failed: {}", String::from_utf8_lossy(&output.stderr));
    }
    fs::read(library).doing("read what the compiler made")
}

/// Which argument is the size, if this function makes a buffer. A constructor's first is `this`.
fn size_position(symbol: &str) -> Option<usize> {
    let without =
        |text: &'_ str, starts: &[&str]| starts.iter().find_map(|start| text.strip_prefix(start)).map(str::to_owned);
    match symbol {
        "xrtBOAlloc" => return Some(1),
        "xrtBOAllocUserPtr" => return Some(2),
        _ => {}
    }
    let parameters = without(symbol, &["_ZN3xrt2boC1E", "_ZN3xrt2boC2E", "_ZN3xrt3ext2boC1E", "_ZN3xrt3ext2boC2E"])?;
    let after_device = without(&parameters, &["Pv", "RKNS_6deviceE", "RKNS_10hw_contextE"])?;
    without(&after_device, &["m"]).map(|_| 2).or_else(|| without(&after_device, &["Pvm", "S1_m"]).map(|_| 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constructors_that_allocate_are_wrapped() {
        assert_eq!(size_position("_ZN3xrt2boC1EPvmNS0_5flagsEj"), Some(2));
        assert_eq!(size_position("_ZN3xrt2boC2EPvS1_mNS0_5flagsEj"), Some(3));
        assert_eq!(size_position("_ZN3xrt2boC1ERKNS_10hw_contextEPvmj"), Some(3));
        // A sub-buffer, and an import.
        assert_eq!([size_position("_ZN3xrt2boC1ERKS0_mm"), size_position("_ZN3xrt2boC1EPvi")], [None; 2]);
    }
}
