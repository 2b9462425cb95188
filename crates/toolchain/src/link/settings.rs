//! Reads the INI-like files that `v++ --config` takes. Any option of `v++` can be set in such a file.

use std::path::Path;

use xclhost_base::{About, Cause, Result, files};

use super::error::LinkError;

/// The largest file that is read. Real ones have a few KiB.
const MAX_BYTES: u64 = 1 << 20;

/// One line of a file, or one option of a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    /// The file and line, or the option, for messages.
    pub place: String,
    /// The key in lower case, after its section's name, such as `connectivity.nk`.
    pub key: String,
    pub value: String,
}

pub(crate) fn read(path: &Path) -> Result<Vec<Setting>> {
    parse(&path.display().to_string(), &files::read_text(path, MAX_BYTES)?)
}

pub(crate) fn parse(file: &str, contents: &str) -> Result<Vec<Setting>> {
    let (mut section, mut settings) = (String::new(), Vec::new());
    for (number, line) in (1..).zip(contents.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name.trim().to_ascii_lowercase();
        } else if !line.is_empty() && !line.starts_with(';') {
            let place = format!("{file}:{number}");
            let Some((key, value)) = line.split_once('=') else {
                return Err(LinkError::BadLine { line: line.to_owned() }.into_error().about(place));
            };
            let key = key.trim().to_ascii_lowercase();
            let key =
                if section.is_empty() || key.starts_with("connectivity.") { key } else { format!("{section}.{key}") };
            settings.push(Setting { place, key, value: value.trim().to_owned() });
        }
    }
    Ok(settings)
}
