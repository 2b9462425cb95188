//! Results on standard output, and notes on standard error.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

use comfy_table::{Table, presets};
use serde_json::{Value, json};
use xclhost::{Device, Result};
use xclhost_base::OrCannot;
pub use xclhost_base::text::note;

const WRITE: &str = "write the output";

/// The real standard output, once [`reserve_stdout`] has pointed descriptor 1 elsewhere.
static RESERVED: OnceLock<File> = OnceLock::new();

/// Keeps standard output for this module's results. Whatever else writes to it, such as a kernel's
/// `printf`, a driver or a child process, goes to standard error.
pub fn reserve_stdout() -> Result<()> {
    let real = io::stdout().as_fd().try_clone_to_owned().or_cannot(WRITE)?;
    RESERVED.get_or_init(|| real.into());
    nix::unistd::dup2_stdout(io::stderr()).or_cannot(WRITE)
}

/// Undoes [`reserve_stdout`], before this command starts itself again to print the results.
pub fn release_stdout() -> Result<()> {
    RESERVED.get().map_or(Ok(()), nix::unistd::dup2_stdout).or_cannot(WRITE)
}

/// Prints a result. A reader that has gone away, as `head` does, is not an error.
pub fn print(text: &str) -> Result<()> {
    print_bytes(format!("{text}\n").as_bytes())
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let written = match RESERVED.get() {
        Some(mut real) => real.write_all(bytes),
        None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
    };
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.or_cannot(WRITE),
    }
}

pub fn print_json(value: &Value) -> Result<()> {
    print(&format!("{value:#}"))
}

/// Plain aligned columns. A cell may have several lines, and a header may be empty.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(header);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

pub fn device_json(device: &Device) -> Value {
    json!({
        "name": device.name(),
        "kind": device.kind(),
        "emulation": device.emulation(),
        "index": device.index(),
        "bdf": device.bdf(),
        "driver": device.driver(),
    })
}

/// Enough of a uuid to tell images apart.
pub fn short(uuid: Option<&str>) -> String {
    uuid.map_or_else(|| "nothing".to_owned(), |uuid| uuid.chars().take(8).collect())
}

/// An image's name, for a table. A copy in the store is named by its hash, which is long and tells a reader nothing.
pub fn image_name(name: &str) -> &str {
    let hash = name.rsplit_once("/images/").and_then(|(_, file)| file.strip_suffix(".xclbin"));
    let is_stored = hash.is_some_and(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
    if is_stored { "from the store" } else { name }
}

/// Three significant digits, or more to keep the whole part.
pub fn rounded(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}
