//! The settings for channels that a config or a Tcl script can give.
//!
//! ```text
//! syn.dataflow.fifo_depth=16
//! config_dataflow -default_channel fifo -fifo_depth 16
//! ```

use std::path::PathBuf;

use xclhost_base::Result;

use crate::config::Config;

/// What applies to all the channels of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Defaults {
    /// The depth of a stream that is given none.
    pub depth: Option<u32>,
    /// The depth of every stream, whatever it is given.
    pub overriding_depth: Option<u32>,
    /// Whether an array between stages is a FIFO, and not a ping-pong buffer.
    pub arrays_are_fifos: bool,
}

impl Defaults {
    /// Reads configs and scripts. A later setting overrides an earlier one.
    pub fn read(configs: &[PathBuf]) -> Result<Self> {
        Ok(Self::of(&Config::read(configs)?))
    }

    fn of(config: &Config) -> Self {
        let depth = |option| config.number("dataflow", option).filter(|&depth| depth > 0);
        let channel = config.text("dataflow", "default_channel");
        Self {
            depth: depth("fifo_depth"),
            overriding_depth: depth("override_user_fifo_depth"),
            arrays_are_fifos: channel.is_some_and(|channel| channel.eq_ignore_ascii_case("fifo")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Defaults {
        Defaults::of(&Config::parse(text))
    }

    #[test]
    fn both_notations_give_the_same_settings() {
        let wanted = Defaults { depth: Some(16), overriding_depth: None, arrays_are_fifos: true };
        assert_eq!(read("[hls]\r\nsyn.dataflow.default_channel=fifo\r\nsyn.dataflow.fifo_depth = 16\r\n"), wanted);
        assert_eq!(read("set_top k; config_dataflow -default_channel FIFO \\\n  -fifo_depth {16}"), wanted);
        assert_eq!(read("config_dataflow -override_user_fifo_depth 1024").overriding_depth, Some(1024));
    }

    #[test]
    fn other_settings_are_left_alone() {
        let text =
            "# config_dataflow -fifo_depth 9\nsyn.dataflow.start_fifo_depth=9\nconfig_dataflow -fifo_depth $depth";
        assert_eq!(read(text), Defaults::default());
    }
}
