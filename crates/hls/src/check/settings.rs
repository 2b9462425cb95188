//! What a kernel is checked against.

use xclhost_base::platform::Platform;

use crate::estimate::Target;

/// What the top function is synthesised into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    /// A kernel that XRT calls.
    #[default]
    Vitis,
    /// An IP block for Vivado, which may have any interface.
    Vivado,
}

impl Flow {
    /// Its name in `--flow`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vitis => "vitis",
            Self::Vivado => "vivado",
        }
    }
}

/// An FPGA and the memory on it.
#[derive(Clone, Debug)]
pub struct Fpga {
    /// Its part number.
    pub part: String,
    /// The bits in all its block RAMs.
    pub block_ram_bits: u64,
    /// The bits in all its UltraRAMs.
    pub ultra_ram_bits: u64,
}

impl Fpga {
    /// The bits in all its RAMs.
    pub fn memory_bits(&self) -> u64 {
        self.block_ram_bits + self.ultra_ram_bits
    }

    /// The FPGA of a card.
    pub fn of(platform: &Platform) -> Self {
        Self {
            part: platform.part().0.to_owned(),
            block_ram_bits: platform.block_rams() * 36 * 1024,
            ultra_ram_bits: platform.ultra_rams() * 288 * 1024,
        }
    }

    /// The FPGA of the card or platform with this name, if it has a profile.
    pub fn of_platform(name: &str) -> Option<Self> {
        Platform::named(name).ok().map(|platform| Self::of(&platform))
    }

    /// The FPGA with this part number, in any package and speed grade, if a card that has a profile has it.
    pub fn with_part(part: &str) -> Option<Self> {
        let device = |part: &str| part.split('-').next().map(str::to_ascii_lowercase);
        Platform::all().find(|platform| device(platform.part().0) == device(part)).map(|platform| Self::of(&platform))
    }
}

/// The choices that change what counts as a mistake.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What the top function is synthesised into.
    pub flow: Flow,
    /// The FPGA. Without one, on-chip memory is added up but not compared.
    pub fpga: Option<Fpga>,
    /// Whether each pointer that names no bundle gets one of its own.
    pub has_bundle_per_port: bool,
    /// The part, the clock and the options that speed is estimated for.
    pub target: Target,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_known_in_any_speed_grade() {
        assert_eq!(Fpga::with_part("XCU250-figd2104-2-e").unwrap().block_ram_bits, 2688 * 36 * 1024);
        assert!(Fpga::with_part("xc7z020-clg400-1").is_none());
    }
}
