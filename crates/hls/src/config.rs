//! The options of synthesis that a config or a Tcl script gives. These two lines say the same:
//!
//! ```text
//! syn.dataflow.fifo_depth=16
//! config_dataflow -fifo_depth 16
//! ```

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use xclhost_base::{Result, files};

/// The largest config or script that is read.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The value of each option, by its group and its name. The options of the clock are in the group `clock`, as `period`
/// and `uncertainty`.
#[derive(Debug, Default)]
pub struct Config(HashMap<(String, String), String>);

impl Config {
    /// Reads configs and scripts. A later setting overrides an earlier one.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut found = Self::default();
        for path in paths {
            found.0.extend(Self::parse(&files::read_text(path, MAX_FILE_BYTES)?).0);
        }
        Ok(found)
    }

    pub fn parse(text: &str) -> Self {
        let mut found = Self::default();
        let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
        for command in text.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split(';')) {
            let mut words = command.split([' ', '\t', '=', '"', '{', '}']).filter(|word| !word.is_empty());
            let Some(first) = words.next().map(str::to_ascii_lowercase) else { continue };
            found.add(first.strip_prefix("hls.").unwrap_or(&first), &words.collect::<Vec<_>>());
        }
        found
    }

    fn add(&mut self, key: &str, values: &[&str]) {
        let mut set = |group: &str, option: &str, value: &str| {
            self.0.insert((group.to_owned(), option.to_ascii_lowercase()), value.to_owned());
        };
        if let Some(group) = key.strip_prefix("config_").or(key.strip_prefix("create_")) {
            for (position, word) in values.iter().enumerate() {
                let Some(option) = word.strip_prefix('-') else { continue };
                // An option with no value is a switch, and is on.
                set(group, option, values.get(position + 1).filter(|next| !next.starts_with('-')).unwrap_or(&"1"));
            }
        } else if let Some(value) = values.first() {
            match (key, key.strip_prefix("syn.").and_then(|rest| rest.split_once('.'))) {
                (_, Some((group, option))) => set(group, option, value),
                ("clock" | "freqhz", _) => set("clock", "period", value),
                ("kernel_frequency", _) => set("clock", "period", &format!("{}MHz", value.trim_start_matches("0:"))),
                ("clock_uncertainty" | "set_clock_uncertainty", _) => set("clock", "uncertainty", value),
                ("flow_target", _) => set("solution", "flow_target", value),
                ("set_part" | "part", _) => set("device", "part", value),
                _ => {}
            }
        }
    }

    pub fn text(&self, group: &str, option: &str) -> Option<&str> {
        self.0.get(&(group.to_owned(), option.to_owned())).map(String::as_str)
    }

    pub fn number<T: FromStr>(&self, group: &str, option: &str) -> Option<T> {
        self.text(group, option)?.parse().ok()
    }

    pub fn is_on(&self, group: &str, option: &str) -> bool {
        self.text(group, option).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }
}
