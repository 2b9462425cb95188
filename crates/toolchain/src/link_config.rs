//! The `[connectivity]` settings, which say what `v++ --link` makes of the kernels.

use std::fmt;

use xclhost_base::{About, Result, bail, error, text};
use xclhost_xclbin::Kernel;
use xclhost_xclbin::blueprint::MAX_LINK_DEPTH;
use xclhost_xclbin::loadable::MAX_COMPUTE_UNITS;

use super::settings::Setting;

const KEYS: [&str; 5] = ["nk", "sp", "slr", "sc", "stream_connect"];

/// The lines that matter in emulation. Those that guide only synthesis are passed over.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct LinkConfig {
    pub instances: Vec<Instances>,
    pub wires: Vec<Wire>,
    pub streams: Vec<Stream>,
    /// Only RTL needs these, so they are read when there is some.
    pub clocks: Vec<Setting>,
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
    pub port: Port,
    /// Bank tags, with a range written out.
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

    /// Vitis adds `_r` to a name that is a keyword in Verilog or VHDL, and once added `_V` to streams.
    pub fn names(&self, argument: &str) -> bool {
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
            ("connectivity", "sp") => self.wires.push(wire(place, value)?),
            ("connectivity", "sc" | "stream_connect") => self.streams.push(stream(place, value)?),
            ("connectivity", "slr" | "connect" | "region" | "noc.connect" | "noc.read_bw" | "noc.write_bw") => {}
            ("connectivity", key) => {
                bail!(Input, "[connectivity] has no key `{key}`; {}", text::alternatives(key, KEYS))
            }
            ("" | "clock", "freqhz") | ("clock", "defaultfreqhz") | ("", "kernel_frequency") => {
                self.clocks.push(Setting { place: place.clone(), key: key.clone(), value: value.clone() })
            }
            (_, key) if KEYS.contains(&key) => bail!(Input, "`{key}` belongs under a line that reads [connectivity]"),
            _ => {}
        }
        Ok(())
    }
}

fn stream(place: &str, value: &str) -> Result<Stream> {
    let mut parts = value.splitn(3, ':');
    let (from, to) = (parts.next().and_then(Port::parse), parts.next().and_then(Port::parse));
    let depth = parts.next().map(|depth| depth.trim().parse().ok().filter(|&depth| depth <= MAX_LINK_DEPTH));
    match (from, to, depth) {
        (Some(from), Some(to), None | Some(Some(_))) => {
            Ok(Stream { place: place.to_owned(), from, to, depth: depth.flatten().filter(|&depth| depth > 0) })
        }
        _ => bail!(
            Input,
            "`{value}` should be `unit.output:unit.input`, and then perhaps `:depth`, up to {MAX_LINK_DEPTH}"
        ),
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
    let parsed = value.split_once(':').and_then(|(end, tag)| Some((Port::parse(end)?, bank_tags(tag)?)));
    let (port, banks) = parsed.ok_or_else(|| {
        error!(Input, "`sp={value}` should be `sp=unit.argument:bank`, with a bank such as DDR[0] or HBM[0:3]")
    })?;
    Ok(Wire { place: place.to_owned(), port, banks })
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

/// The position of the unit's kernel, and its own among that kernel's units.
pub(super) fn find_unit(kernels: &[Kernel], name: &str) -> Result<(usize, usize)> {
    for (position, kernel) in kernels.iter().enumerate() {
        if let Some(unit) = kernel.compute_units.iter().position(|unit| unit.name == name) {
            return Ok((position, unit));
        }
    }
    let units = kernels.iter().flat_map(|kernel| &kernel.compute_units).map(|unit| unit.name.as_str());
    bail!(Input, "there is no compute unit `{name}`; {}", text::alternatives(name, units))
}

#[cfg(test)]
mod tests {
    use xclhost_base::files;
    use xclhost_testing::mutation;

    use super::*;

    fn parse(contents: &str) -> Result<LinkConfig> {
        LinkConfig::new(&super::super::settings::parse("link.cfg", contents)?)
    }

    #[test]
    fn units_and_banks_are_read_as_people_write_them() {
        let config = parse("debug=1\n[Connectivity]\n SP = a.in : hbm[2:4].RAMA # fast\nsp=b.in:bank1\nslr=a:SLR0\nnk=k:2:a.b\n[vivado]\nprop=x=y:z\nconnectivity.nk=j:2").unwrap();
        assert_eq!(
            config.wires[0],
            Wire {
                place: "link.cfg:3".into(),
                port: Port { unit: "a".into(), name: "in".into() },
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
