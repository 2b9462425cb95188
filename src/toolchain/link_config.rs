//! Reads link configs, the INI-like files that `v++ --link --config` takes.

use std::path::Path;

use crate::error::{Result, bail, error};
use crate::support::{files, text};
use crate::xclbin::loadable::MAX_COMPUTE_UNITS;

/// Real files have a few KiB.
const MAX_BYTES: u64 = 1 << 20;
const KEYS: [&str; 5] = ["nk", "sp", "slr", "sc", "stream_connect"];

/// The lines that matter in emulation. Those that guide only synthesis are passed over.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct LinkConfig {
    pub instances: Vec<Instances>,
    pub wires: Vec<Wire>,
}

/// `nk=kernel:count[:name.name...]`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Instances {
    /// The file and line, for messages.
    pub place: String,
    pub kernel: String,
    pub names: Vec<String>,
}

/// `sp=unit.argument:bank`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wire {
    pub place: String,
    pub unit: String,
    /// An argument or an AXI port.
    pub port: String,
    /// Bank tags, with a range written out.
    pub banks: Vec<String>,
}

impl LinkConfig {
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut config = Self::default();
        for path in paths.iter().map(AsRef::as_ref) {
            config.add(&path.display().to_string(), &files::read_text(path, MAX_BYTES)?)?;
        }
        Ok(config)
    }

    pub fn add(&mut self, file: &str, contents: &str) -> Result<()> {
        let mut section = String::new();
        for (number, line) in (1..).zip(contents.lines()) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = name.trim().to_ascii_lowercase();
            } else if !line.is_empty() && !line.starts_with(';') {
                let place = format!("{file}:{number}");
                self.add_line(&place, &section, line).map_err(|e| e.about(&place))?;
            }
        }
        Ok(())
    }

    fn add_line(&mut self, place: &str, section: &str, line: &str) -> Result<()> {
        let Some((key, value)) = line.split_once('=') else {
            bail!(Input, "`{line}` is not `key=value`, a `[section]` or a `# comment`");
        };
        let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
        let key = match key.strip_prefix("connectivity.") {
            Some(key) => key,
            None if section == "connectivity" => &key,
            None if KEYS.contains(&key.as_str()) => {
                bail!(Input, "`{key}` belongs under a line that reads [connectivity]")
            }
            None => return Ok(()),
        };
        match key {
            "nk" => self.instances.push(instances(place, value)?),
            "sp" => self.wires.push(wire(place, value)?),
            "slr" | "connect" => {}
            "sc" | "stream_connect" => {
                bail!(Input, "the emulated card has no streams between kernels; pass the data through a buffer")
            }
            _ => bail!(Input, "[connectivity] has no key `{key}`; {}", text::alternatives(key, KEYS)),
        }
        Ok(())
    }
}

fn instances(place: &str, value: &str) -> Result<Instances> {
    let mut parts = value.splitn(3, ':').map(str::trim);
    let kernel = parts.next().unwrap_or_default().to_owned();
    let Some(count) =
        parts.next().and_then(|count| count.parse().ok()).filter(|count| (1..=MAX_COMPUTE_UNITS).contains(count))
    else {
        bail!(
            Input,
            "`nk={value}` should be `nk=kernel:count` or `nk=kernel:2:first.second`, with a count from 1 to {MAX_COMPUTE_UNITS}"
        );
    };
    let names: Vec<String> = match parts.next() {
        Some(names) => names.split(['.', ',']).map(|name| name.trim().to_owned()).collect(),
        None => (1..=count).map(|number| format!("{kernel}_{number}")).collect(),
    };
    if names.len() != count {
        bail!(Input, "`nk={value}` asks for {} but names {}", text::count(count, "compute unit"), names.len());
    }
    if let Some(name) = names.iter().find(|name| !text::is_identifier(name)) {
        bail!(Input, "`{name}` cannot be a compute unit's name; use letters, digits and `_`");
    }
    Ok(Instances { place: place.to_owned(), kernel, names })
}

fn wire(place: &str, value: &str) -> Result<Wire> {
    // A range has a colon of its own, so only the first one splits.
    let parsed = value.split_once(':').and_then(|(end, tag)| Some((end.split_once('.')?, bank_tags(tag)?)));
    let ((unit, port), banks) = parsed.ok_or_else(|| {
        error!(Input, "`sp={value}` should be `sp=unit.argument:bank`, with a bank such as DDR[0] or HBM[0:3]")
    })?;
    Ok(Wire { place: place.to_owned(), unit: unit.trim().to_owned(), port: port.trim().to_owned(), banks })
}

fn bank_tags(tag: &str) -> Option<Vec<String>> {
    let tag: String = tag.split_whitespace().collect::<String>().to_ascii_uppercase();
    if let Some(number) = tag.strip_prefix("BANK") {
        return Some(vec![format!("DDR[{}]", number.parse::<u8>().ok()?)]);
    }
    let Some((kind, rest)) = tag.split_once('[') else { return Some(vec![tag]) };
    // A suffix such as `.RAMA` chooses hardware, not banks.
    let (range, _) = rest.split_once(']').filter(|(_, suffix)| suffix.is_empty() || suffix.starts_with('.'))?;
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last): (u8, u8) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last).then(|| (first..=last).map(|number| format!("{kind}[{number}]")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(contents: &str) -> Result<LinkConfig> {
        let mut config = LinkConfig::default();
        config.add("link.cfg", contents).map(|()| config)
    }

    #[test]
    fn units_and_banks_are_read_as_people_write_them() {
        let config = parse("debug=1\n[Connectivity]\n SP = a.in : hbm[2:4].RAMA # fast\nsp=b.in:bank1\nslr=a:SLR0\nnk=k:2:a.b\n[vivado]\nprop=x=y:z\nconnectivity.nk=j:2").unwrap();
        assert_eq!(
            config.wires[0],
            Wire {
                place: "link.cfg:3".into(),
                unit: "a".into(),
                port: "in".into(),
                banks: vec!["HBM[2]".into(), "HBM[3]".into(), "HBM[4]".into()]
            }
        );
        assert_eq!(config.wires[1].banks, ["DDR[1]"]);
        assert_eq!(config.instances[0].names, ["a", "b"]);
        assert_eq!(config.instances[1].names, ["j_1", "j_2"]);
    }

    #[test]
    fn no_mistake_is_passed_over() {
        for (contents, words) in [
            ("[conectivity]\nnk=k:2", "link.cfg:2: `nk` belongs under"),
            ("[connectivity]\nnk k:2", "is not `key=value`"),
            ("[connectivity]\nnk=k:0", "from 1 to 128"),
            ("[connectivity]\nnk=k:3:a.b", "3 compute units but names 2"),
            ("[connectivity]\nnk=k:1:a<b", "cannot be a compute unit's name"),
            ("[connectivity]\nsp=k_1.a:HBM[3:1]", "should be `sp=unit.argument:bank`"),
            ("[connectivity]\nstream_conect=a.x:b.y", "did you mean `stream_connect`"),
        ] {
            let message = parse(contents).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
