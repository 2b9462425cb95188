//! Parses the settings of a link config that matter in emulation: the `[connectivity]` section, and the clocks.

use std::fmt;

use xclhost_base::{About, Cause, Result, bail, text};
use xclhost_xclbin::Kernel;
use xclhost_xclbin::blueprint::MAX_LINK_DEPTH;
use xclhost_xclbin::loadable::MAX_COMPUTE_UNITS;

use super::error::LinkError;
use super::settings::Setting;

const KEYS: [&str; 5] = ["nk", "sp", "slr", "sc", "stream_connect"];

/// The settings that matter in emulation. Those that guide only synthesis are ignored.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct LinkConfig {
    pub(super) instances: Vec<Instances>,
    pub(super) bank_connections: Vec<BankConnection>,
    pub(super) streams: Vec<Stream>,
    /// The clock settings, not yet parsed. Only RTL needs them, so they are checked only if the design has RTL.
    pub(super) clocks: Vec<Setting>,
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
pub(super) struct BankConnection {
    pub place: String,
    pub port: Port,
    /// The banks' tags. A range such as `HBM[0:3]` has become one tag for each bank.
    pub banks: Vec<String>,
}

/// `stream_connect=unit.output:unit.input[:depth]`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stream {
    pub place: String,
    pub from: Port,
    pub to: Port,
    pub depth: Option<u32>,
}

/// `unit.name`, where the name is an argument's or an AXI port's.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Port {
    pub unit: String,
    pub name: String,
}

impl Port {
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('.').map(|(unit, name)| Self { unit: unit.trim().to_owned(), name: name.trim().to_owned() })
    }

    /// Whether this port's name refers to `argument`. Vitis adds `_r` to a name that is a keyword in Verilog or VHDL,
    /// and its older releases added `_V` to the names of streams.
    pub fn matches_argument(&self, argument: &str) -> bool {
        self.name.strip_prefix(argument).is_some_and(|added| ["", "_r", "_V", "_V_V"].contains(&added))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.unit, self.name)
    }
}

impl LinkConfig {
    pub fn new(settings: &[Setting]) -> Result<Self> {
        let mut config = Self::default();
        for setting in settings {
            config.add(setting).map_err(|e| e.about(&setting.place))?;
        }
        Ok(config)
    }

    fn add(&mut self, Setting { place, key, value }: &Setting) -> Result<()> {
        match key.split_once('.').unwrap_or(("", key)) {
            ("connectivity", "nk") => self.instances.push(instances(place, value)?),
            ("connectivity", "sp") => self.bank_connections.push(bank_connection(place, value)?),
            ("connectivity", "sc" | "stream_connect") => self.streams.push(stream(place, value)?),
            ("connectivity", "slr" | "connect" | "region" | "noc.connect" | "noc.read_bw" | "noc.write_bw") => {}
            ("connectivity", key) => {
                bail!(LinkError::UnknownKey { key: key.to_owned(), known: KEYS.into_iter().collect() })
            }
            ("" | "clock", "freqhz") | ("clock", "defaultfreqhz") | ("", "kernel_frequency") => {
                self.clocks.push(Setting { place: place.clone(), key: key.clone(), value: value.clone() })
            }
            (_, key) if KEYS.contains(&key) => bail!(LinkError::KeyOutsideSection { key: key.to_owned() }),
            _ => {}
        }
        Ok(())
    }
}

fn stream(place: &str, value: &str) -> Result<Stream> {
    let mut parts = value.splitn(3, ':');
    let (from, to) = (parts.next().and_then(Port::parse), parts.next().and_then(Port::parse));
    let depth = match parts.next() {
        Some(depth) => depth.trim().parse::<u32>().ok(),
        None => Some(0),
    };
    match (from, to, depth) {
        (Some(from), Some(to), Some(depth)) if depth <= MAX_LINK_DEPTH => {
            // A depth of 0 asks for the default, as no depth does.
            Ok(Stream { place: place.to_owned(), from, to, depth: (depth > 0).then_some(depth) })
        }
        _ => bail!(LinkError::BadStreamSetting { value: value.to_owned() }),
    }
}
fn instances(place: &str, value: &str) -> Result<Instances> {
    let mut parts = value.splitn(3, ':').map(str::trim);
    let kernel = parts.next().unwrap_or_default().to_owned();
    let Some(count) =
        parts.next().and_then(|count| count.parse().ok()).filter(|count| (1..=MAX_COMPUTE_UNITS).contains(count))
    else {
        bail!(LinkError::BadUnitsSetting { value: value.to_owned() });
    };
    let names: Vec<String> = match parts.next() {
        Some(names) => names.split(['.', ',']).map(|name| name.trim().to_owned()).collect(),
        None => (1..=count).map(|number| format!("{kernel}_{number}")).collect(),
    };
    if names.len() != count {
        bail!(LinkError::WrongNumberOfNames { value: value.to_owned(), count, named: names.len() });
    }
    if let Some(name) = names.iter().find(|name| !text::is_identifier(name)) {
        bail!(LinkError::BadUnitName { name: name.clone() });
    }
    Ok(Instances { place: place.to_owned(), kernel, names })
}

fn bank_connection(place: &str, value: &str) -> Result<BankConnection> {
    // Only the first colon separates the port from the bank, because a range of banks has a colon too.
    let parsed = value.split_once(':').and_then(|(end, tag)| Some((Port::parse(end)?, bank_tags(tag)?)));
    let (port, banks) = parsed.ok_or_else(|| LinkError::BadBankSetting { value: value.to_owned() }.into_error())?;
    Ok(BankConnection { place: place.to_owned(), port, banks })
}

/// The tags that `DDR[1]`, `HBM[0:3]` or the older `bank1` stands for.
fn bank_tags(tag: &str) -> Option<Vec<String>> {
    let tag: String = tag.split_whitespace().collect::<String>().to_ascii_uppercase();
    if let Some(number) = tag.strip_prefix("BANK") {
        return Some(vec![format!("DDR[{}]", number.parse::<u8>().ok()?)]);
    }
    let Some((kind, rest)) = tag.split_once('[') else { return Some(vec![tag]) };
    // A suffix such as `.RAMA` chooses how the hardware reaches the banks, so it is ignored.
    let (range, _) = rest.split_once(']').filter(|(_, suffix)| suffix.is_empty() || suffix.starts_with('.'))?;
    let (first, last) = range.split_once(':').unwrap_or((range, range));
    let (first, last): (u8, u8) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last).then(|| (first..=last).map(|number| format!("{kind}[{number}]")).collect())
}

/// Finds a compute unit by name. Returns the position of its kernel, and its position among that kernel's units.
pub(super) fn find_unit(kernels: &[Kernel], name: &str) -> Result<(usize, usize)> {
    for (position, kernel) in kernels.iter().enumerate() {
        if let Some(unit) = kernel.compute_units.iter().position(|unit| unit.name == name) {
            return Ok((position, unit));
        }
    }
    let units = kernels.iter().flat_map(|kernel| &kernel.compute_units).map(|unit| unit.name.as_str());
    bail!(LinkError::UnknownUnit { name: name.to_owned(), known: units.collect() })
}

#[cfg(test)]
mod tests {
    use xclhost_base::files;
    use xclhost_testing::mutation;

    use super::*;

    fn parse(contents: &str) -> Result<LinkConfig> {
        LinkConfig::new(&crate::link::settings::parse("link.cfg", contents)?)
    }

    #[test]
    fn units_and_banks_are_read_as_people_write_them() {
        let config = parse("debug=1\n[Connectivity]\n SP = a.in : hbm[2:4].RAMA # fast\nsp=b.in:bank1\nslr=a:SLR0\nnk=k:2:a.b\n[vivado]\nprop=x=y:z\nconnectivity.nk=j:2").unwrap();
        assert_eq!(
            config.bank_connections[0],
            BankConnection {
                place: "link.cfg:3".into(),
                port: Port { unit: "a".into(), name: "in".into() },
                banks: vec!["HBM[2]".into(), "HBM[3]".into(), "HBM[4]".into()]
            }
        );
        assert_eq!(config.bank_connections[1].banks, ["DDR[1]"]);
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
            ("[connectivity]\nsc=a.x:b.y:deep", "perhaps `:depth`"),
            ("[connectivity]\nsc=a.x", "should be `unit.output:unit.input`"),
            ("[connectivity]\nstream_conect=a.x:b.y", "did you mean `stream_connect`"),
        ] {
            let message = parse(contents).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }

    #[test]
    fn damaged_configs_are_read_or_refused() {
        let sample =
            "kernel_frequency=0:150\n[connectivity]\nnk=k:2:a.b # two\nnk=j:3\nsp=a.in:HBM[0:3]\nsc=a.out:b.in:64\n";
        let pieces = [":", ".", "=", "[", "]", "#", "[0:255]", "nk=k:128\n"];
        mutation::survive(sample.as_bytes(), &pieces, |bytes| parse(&files::decode(bytes)?));
    }
}
