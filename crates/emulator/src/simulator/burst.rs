//! An AXI4 burst: the rules for its request, and the bytes that each of its beats covers.

use std::ops::Range;

use super::channel::{Checked, FromKernel, broke_protocol};
use super::model::{Model, Signal};

const PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Fixed,
    Increment,
    Wrap,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Burst {
    pub id: u64,
    pub address: u64,
    pub beats: u64,
    /// The bytes in a beat, which in a narrow burst are fewer than the bus has.
    size: u64,
    kind: Kind,
}

/// AR or AW.
pub(super) struct AddressChannel {
    pub channel: FromKernel,
    pub address: Signal,
    pub len: Signal,
    size: Signal,
    kind: Signal,
    id: Signal,
}

impl AddressChannel {
    pub fn new(model: &Model, port: &str, channel: &str) -> Self {
        let names = ["addr", "len", "size", "burst", "id"];
        let [address, len, size, kind, id] = names.map(|signal| model.signal(port, &format!("{channel}{signal}")));
        Self { channel: FromKernel::new(model, port, channel, &names), address, len, size, kind, id }
    }

    /// The burst that is being asked for, on a bus of `width` bytes.
    pub fn burst(&self, width: u64) -> Checked<Burst> {
        let kind = match self.kind.get().map(|kind| kind & 3) {
            Some(0) => Kind::Fixed,
            Some(1) | None => Kind::Increment,
            Some(2) => Kind::Wrap,
            Some(_) => {
                return broke_protocol(format!("{} is 3, which is reserved; 1 is the usual INCR", self.kind.name));
            }
        };
        let burst = Burst {
            id: self.id.get().unwrap_or(0),
            address: self.address.get().unwrap_or(0),
            beats: (self.len.get().unwrap_or(0) & 0xff) + 1,
            size: self.size.get().map_or(width, |size| 1 << (size & 7)),
            kind,
        };
        let (Burst { address, beats, size, .. }, len) = (burst, self.len.name);
        broke_protocol(match kind {
            _ if size > width => format!("{} asks for beats of {size} bytes, and the bus has {width}", self.size.name),
            Kind::Fixed if beats > 16 => format!("{len} asks for {beats} beats, and a FIXED burst has at most 16"),
            Kind::Wrap if ![2, 4, 8, 16].contains(&beats) => {
                format!("{len} asks for {beats} beats, and a WRAP burst has 2, 4, 8 or 16")
            }
            Kind::Wrap if !address.is_multiple_of(size) => {
                format!(
                    "{} is {address:#x}, and a WRAP burst starts at a multiple of its {size} bytes",
                    self.address.name
                )
            }
            Kind::Increment if address % PAGE / size * size + beats * size > PAGE => format!(
                "{} is {address:#x} and {len} asks for {beats} beats of {size} bytes, which cross a 4 KiB boundary; split the burst at {:#x}",
                self.address.name,
                (address / PAGE + 1).wrapping_mul(PAGE)
            ),
            _ => return Ok(burst),
        })
    }
}

impl Burst {
    /// The addresses of one beat's bytes. The burst must lie in a buffer, so that they do not wrap.
    pub fn beat(&self, number: u64) -> Range<u64> {
        let (aligned, span) = (self.address & !(self.size - 1), self.beats * self.size);
        let start = match self.kind {
            Kind::Increment if number > 0 => aligned + number * self.size,
            Kind::Wrap => (aligned & !(span - 1)) | ((aligned + number * self.size) & (span - 1)),
            _ => self.address,
        };
        start..(start | (self.size - 1)) + 1
    }

    /// The addresses of all its bytes.
    pub fn extent(&self) -> Range<u64> {
        let span = self.beats * self.size;
        match self.kind {
            Kind::Wrap => self.address & !(span - 1)..(self.address | (span - 1)) + 1,
            _ => self.address..self.beat(self.beats - 1).end,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beats_follow_the_kind_of_burst() {
        let beats = |kind, address| {
            let burst = Burst { id: 0, address, beats: 4, size: 4, kind };
            ([0, 1, 2, 3].map(|number| burst.beat(number)), burst.extent())
        };
        assert_eq!(beats(Kind::Increment, 7), ([7..8, 8..12, 12..16, 16..20], 7..20));
        assert_eq!(beats(Kind::Wrap, 24), ([24..28, 28..32, 16..20, 20..24], 16..32));
        assert_eq!(beats(Kind::Fixed, 6), ([6..8, 6..8, 6..8, 6..8], 6..8));
    }
}
