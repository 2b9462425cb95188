//! Finds a kernel's clocks and resets among the inputs that belong to no port.
//!
//! A role that the `kernel.xml` or the package states is used first. Otherwise the pin's name decides, as it does in
//! Vivado's packager (UG1118), and then the edges that the design waits for. If a pin is named like a clock or a reset
//! and none of these settles its role, the build fails and asks the user to state it.

use std::collections::BTreeSet;

use xclhost_base::{About, Result, bail, text};
use xclhost_xclbin::blueprint::Rtl;

use super::error::{PinError, how_to_state};

/// Words in a reset's name that often, but not always, mean that it is active low.
const PERHAPS_LOW: [&str; 14] = ["b", "bi", "nb", "l", "x", "z", "al", "lo", "low", "bar", "neg", "inv", "not", "btn"];

/// Words that make a name such as `use_ext_clk` more likely a switch for a clock than the clock itself.
const SWITCHES: [&str; 13] =
    ["use", "sel", "select", "en", "enable", "disable", "is", "has", "bypass", "switch", "gate", "invert", "stop"];

/// What drives an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PinRole {
    Clock,
    ResetLow,
    ResetHigh,
    /// The input is held at 0.
    Zero,
}

impl PinRole {
    /// Each role, with its name in a `kernel.xml`.
    pub const NAMED: [(&str, Self); 4] =
        [("clock", Self::Clock), ("reset_low", Self::ResetLow), ("reset_high", Self::ResetHigh), ("zero", Self::Zero)];
}

/// The names of the signals that a design reads, and of those whose edges it waits for.
#[derive(Debug, Default)]
pub(super) struct Uses {
    pub read: BTreeSet<String>,
    pub rising: BTreeSet<String>,
    pub falling: BTreeSet<String>,
}

/// Fills in `rtl.clocks` and `rtl.resets`. `stated` has the roles that the `kernel.xml` or the package gives.
pub(super) fn assign(rtl: &mut Rtl, top: &str, stated: &[(String, PinRole)], uses: &Uses) -> Result<()> {
    let inputs = || rtl.pins.iter().filter(|pin| pin.is_input);
    for (name, role) in stated {
        if !inputs().any(|pin| pin.name == *name && (pin.bits == 1 || *role == PinRole::Zero)) {
            let known = inputs().filter(|pin| pin.bits == 1).map(|pin| &pin.name).collect();
            bail!(PinError::UnknownInput { top: top.to_owned(), pin: name.clone(), known });
        }
    }
    let position = |name: &str| stated.iter().position(|(known, _)| known == name);
    let (mut clocks, mut resets, mut unconnected) = (Vec::new(), Vec::new(), Vec::new());
    for pin in inputs() {
        let name = &pin.name;
        let signal = name.rsplit_once('_').filter(|(port, _)| rtl.port(port).is_some()).map(|(_, signal)| signal);
        let role = match position(name) {
            Some(position) => Some(stated[position].1),
            None if pin.bits != 1 => None,
            // For a pin of a port, only the signal's part of the name counts: `clock_data_tvalid` is no clock.
            None if signal.is_some_and(|signal| !is_clock_word(signal) && after_reset(signal).is_none()) => None,
            None => infer(name, uses).map_err(|e| e.about(format_args!("module `{top}`")))?,
        };
        match role {
            Some(PinRole::Clock) => clocks.push(name.clone()),
            Some(PinRole::ResetLow) => resets.push((name.clone(), false)),
            Some(PinRole::ResetHigh) => resets.push((name.clone(), true)),
            None if signal.is_none() => unconnected.push(name.as_str()),
            Some(PinRole::Zero) | None => {}
        }
    }
    // The ports run on the first clock. That is `ap_clk`, or else the first that is stated, or else one that is used.
    let rank = |name: &String| (name != "ap_clk", position(name).unwrap_or(usize::MAX), !uses.read.contains(name));
    clocks.sort_by_key(|name| (rank(name), name.clone()));
    match &clocks[..] {
        [] => {
            bail!(PinError::NoClock { top: top.to_owned() })
        }
        [first, second, ..] if rank(first) == rank(second) => log::warn!(
            "`{top}` has several clocks, and its ports are taken to be on `{first}`; to choose, {}",
            how_to_state(first, "clock")
        ),
        _ => {}
    }
    if !unconnected.is_empty() {
        log::warn!(
            "these inputs of `{top}` are in no port of its kernel.xml, and stay at 0: {}",
            text::list(unconnected)
        );
    }
    (rtl.clocks, rtl.resets) = (clocks, resets);
    Ok(())
}

/// Works out a pin's role from its name and its use. Gives `None` if it is neither a clock nor a reset.
fn infer(name: &str, uses: &Uses) -> Result<Option<PinRole>> {
    let lower = name.to_ascii_lowercase();
    // This is an enable, such as `clk_en`.
    if lower.ends_with("en") {
        return Ok(None);
    }
    // Numbers and words for a direction are ignored, as in `ap_clk_2`, `clk_200mhz` and `rst_i`.
    let words = lower.split('_').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    let is_plain = |word: &&str| !matches!(*word, "" | "i" | "in") && !word.starts_with(|c: char| c.is_ascii_digit());
    let words: Vec<&str> = words.filter(is_plain).collect();
    if let Some((position, ending)) = words.iter().enumerate().find_map(|(at, word)| Some((at, after_reset(word)?))) {
        let is_low = matches!(ending, "n" | "ni")
            || words[position].starts_with('n')
            || words.iter().any(|word| matches!(*word, "n" | "ni"));
        return if is_low {
            Ok(Some(PinRole::ResetLow))
        } else {
            polarity(name, ending, &words[position + 1..], uses).map(Some)
        };
    }
    if !words.iter().any(|word| is_clock_word(word)) {
        return Ok(None);
    }
    let is_named_so = matches!(words.last(), Some(&("clk" | "aclk" | "clock" | "clkin" | "aclkin")))
        && !words.iter().any(|word| SWITCHES.contains(word));
    if is_named_so || uses.rising.contains(name) || uses.falling.contains(name) || !uses.read.contains(name) {
        return Ok(Some(PinRole::Clock));
    }
    bail!(PinError::UnclearClock { pin: name.to_owned() })
}

/// Decides the polarity of a reset whose name has no `n` to mark it as active low. `ending` follows `rst` or `reset` in
/// the same word, and `rest` has the words after that one.
fn polarity(name: &str, ending: &str, rest: &[&str], uses: &Uses) -> Result<PinRole> {
    let has_plain_ending = matches!(ending, "" | "in");
    match (uses.rising.contains(name), uses.falling.contains(name)) {
        (false, true) => return Ok(PinRole::ResetLow),
        (true, false) => return Ok(PinRole::ResetHigh),
        _ if (has_plain_ending && rest.is_empty()) || !uses.read.contains(name) => return Ok(PinRole::ResetHigh),
        _ => {}
    }
    if !has_plain_ending || rest.iter().any(|word| PERHAPS_LOW.contains(word)) {
        bail!(PinError::UnclearPolarity { pin: name.to_owned() });
    }
    log::warn!(
        "`{name}` is taken for a reset that is active high; to say what it is, {}",
        how_to_state(name, "reset_high")
    );
    Ok(PinRole::ResetHigh)
}

fn is_clock_word(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    ["clk", "clock"].iter().any(|start| word.trim_start_matches('a').starts_with(start))
}

/// What follows `rst` or `reset` in a word such as `aresetn` or `nrst`.
fn after_reset(word: &str) -> Option<&str> {
    let word = word.trim_start_matches(['a', 'A']);
    let word = word.strip_prefix(['n', 'N']).unwrap_or(word);
    let after = |start: &str| word.split_at_checked(start.len()).filter(|(found, _)| found.eq_ignore_ascii_case(start));
    after("rst").or(after("reset")).map(|(_, ending)| ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_is_known_by_its_name_or_its_edges_or_else_asked_about() {
        let names = |text: &str| text.split(' ').map(str::to_owned).collect::<BTreeSet<_>>();
        let cases = [
            ("ap_clk ap_clk_2 ap_clk2 S_AXI_ACLK clk_i clkin clock clk_200mhz clk_fast", Ok(Some(PinRole::Clock))),
            ("ap_rst_n ap_rst_n_2 ARESETN rstn rst_ni rst_n_i n_rst nreset reset_l", Ok(Some(PinRole::ResetLow))),
            ("ap_rst rst reset_in areset rst_i sys_rst rst_core rst_x", Ok(Some(PinRole::ResetHigh))),
            ("clk_en aclken first preset run", Ok(None)),
            ("rst_b rstb RESET_B rst_btn clk_sel clock_select use_ext_clk sel_clk", Err(())),
        ];
        let read = cases.iter().flat_map(|(text, _)| names(text)).collect();
        let uses = Uses { read, rising: names("clk_fast rst_x"), falling: names("reset_l") };
        for (text, role) in cases {
            for name in names(text) {
                assert_eq!(infer(&name, &uses).map_err(drop), role, "{name}");
            }
        }
        assert_eq!(infer("clk_unused", &uses).unwrap(), Some(PinRole::Clock));
    }
}
