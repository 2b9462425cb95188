//! Reads the INI-like files that `v++ --config` takes. Any of its options can be in one.

use std::path::Path;

use xclhost_base::{Result, bail, files};

/// Real files have a few KiB.
const MAX_BYTES: u64 = 1 << 20;

/// One line of a file, or one option of a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Setting {
    /// The file and line, or the option, for messages.
    pub place: String,
    /// In lower case and with its section, such as `connectivity.nk`.
    pub key: String,
    pub value: String,
}

pub(super) fn read(path: &Path) -> Result<Vec<Setting>> {
    parse(&path.display().to_string(), &files::read_text(path, MAX_BYTES)?)
}

pub(super) fn parse(file: &str, contents: &str) -> Result<Vec<Setting>> {
    let (mut section, mut settings) = (String::new(), Vec::new());
    for (number, line) in (1..).zip(contents.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name.trim().to_ascii_lowercase();
        } else if !line.is_empty() && !line.starts_with(';') {
            let place = format!("{file}:{number}");
            let Some((key, value)) = line.split_once('=') else {
                bail!(Input, "{place}: `{line}` is not `key=value`, a `[section]` or a `# comment`");
            };
            let key = key.trim().to_ascii_lowercase();
            let key =
                if section.is_empty() || key.starts_with("connectivity.") { key } else { format!("{section}.{key}") };
            settings.push(Setting { place, key, value: value.trim().to_owned() });
        }
    }
    Ok(settings)
}
