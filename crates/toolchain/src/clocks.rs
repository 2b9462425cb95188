//! The frequencies of RTL kernels' clocks, as a link config sets them.

use xclhost_base::{About, Result, bail, error, text};
use xclhost_xclbin::Kernel;
use xclhost_xclbin::blueprint::{Clock, Description};

use super::link_config::{Port, find_unit};
use super::settings::Setting;

/// Those of an Alveo shell's two kernel clocks.
const USUAL_HERTZ: [u64; 2] = [300_000_000, 500_000_000];

/// Every clock of every RTL compute unit. `descriptions` are those of `kernels`, in the same order.
pub(super) fn assign(kernels: &[Kernel], descriptions: &[Description], settings: &[Setting]) -> Result<Vec<Clock>> {
    if descriptions.iter().all(|description| description.rtl.is_none()) {
        return Ok(Vec::new());
    }
    let (mut usual, mut chosen) = (USUAL_HERTZ, Vec::new());
    for Setting { place, key, value } in settings {
        let read = match (key.as_str(), value.split_once(':')) {
            ("kernel_frequency", _) => by_number(value, &mut usual),
            (_, Some((frequency, pins))) => {
                by_name(frequency, pins, kernels, descriptions).map(|clocks| chosen.extend(clocks))
            }
            (_, None) => hertz(value, 1.0).map(|hertz| usual[0] = hertz),
        };
        read.map_err(|e| e.about(place))?;
    }
    let mut clocks = Vec::new();
    for (kernel, description) in kernels.iter().zip(descriptions) {
        for unit in &kernel.compute_units {
            for (number, pin) in description.rtl.iter().flat_map(|rtl| &rtl.clocks).enumerate() {
                let given = chosen.iter().rfind(|clock| clock.unit == unit.name && clock.pin == *pin);
                let hertz = given.map_or(usual[number.min(1)], |clock| clock.hertz);
                clocks.push(Clock { unit: unit.name.clone(), pin: pin.clone(), hertz });
            }
        }
    }
    Ok(clocks)
}

/// `250`, or `0:150|1:250`, in MHz.
fn by_number(value: &str, usual: &mut [u64; 2]) -> Result<()> {
    for part in value.trim_matches(['"', '\'']).split('|') {
        let (number, frequency) = part.split_once(':').unwrap_or(("0", part));
        let Some(clock) = number.trim().parse().ok().and_then(|number: usize| usual.get_mut(number)) else {
            bail!(Input, "`{value}` should be a frequency in MHz, or `0:MHz|1:MHz`");
        };
        *clock = hertz(frequency, 1e6)?;
    }
    Ok(())
}

/// `pins` is like `a.ap_clk,b`, where a bare compute unit means all its clocks.
fn by_name(frequency: &str, pins: &str, kernels: &[Kernel], descriptions: &[Description]) -> Result<Vec<Clock>> {
    let (hertz, mut clocks) = (hertz(frequency, 1.0)?, Vec::new());
    for named in pins.split(',').map(str::trim) {
        let Port { unit, name } = Port::parse(named).unwrap_or(Port { unit: named.to_owned(), name: String::new() });
        let Some(rtl) = &descriptions[find_unit(kernels, &unit)?.0].rtl else { continue };
        if !name.is_empty() && !rtl.clocks.contains(&name) {
            let known = text::alternatives(&name, rtl.clocks.iter().map(String::as_str));
            bail!(Input, "`{unit}` has no clock `{name}`; {known}");
        }
        let pins = rtl.clocks.iter().filter(|pin| name.is_empty() || **pin == name);
        clocks.extend(pins.map(|pin| Clock { unit: unit.clone(), pin: pin.clone(), hertz }));
    }
    Ok(clocks)
}

fn hertz(text: &str, unit: f64) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.strip_suffix("mhz").map_or((lower.trim_end_matches("hz"), unit), |number| (number, 1e6));
    let hertz =
        number.trim().parse::<f64>().ok().map(|number| number * unit).filter(|hertz| (1e6..=1e10).contains(hertz));
    let form = if unit == 1.0 { "300000000" } else { "300" };
    hertz
        .map(|hertz| hertz.round() as u64)
        .ok_or_else(|| error!(Input, "`{text}` is not a frequency from 1 MHz to 10 GHz; 300 MHz is `{form}` here"))
}
