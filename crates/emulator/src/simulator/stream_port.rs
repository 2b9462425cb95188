//! Joins one of a kernel's AXI4-Stream ports to its link.

use std::ops::Range;

use super::channel::{Beat, Checked, Cycle, FromKernel, ToKernel};
use super::model::{Model, Signal};
use super::protocol::StreamSetup;
use crate::fabric::{BeatLayout, Fabric, Side};
use crate::simulation::PortFigures;

const SIGNALS: [&str; 7] = ["data", "keep", "strb", "last", "user", "id", "dest"];

enum End {
    In(ToKernel),
    Out(FromKernel),
}

/// One signal of a port, and where its bytes are in a beat.
struct Field {
    signal: Signal,
    /// The lowest bytes first.
    places: Vec<Range<usize>>,
    /// The bytes of all those places, side by side.
    value: Vec<u8>,
}

impl Field {
    /// `default` fills each byte that the signal lacks.
    fn new(signal: Signal, places: Vec<Range<usize>>, default: u8) -> Self {
        Self { signal, value: vec![default; places.iter().map(Range::len).sum()], places }
    }

    fn copy_to(&mut self, beat: &mut [u8]) {
        self.signal.read(&mut self.value);
        for (place, part) in self.places.iter().zip(self.value.chunks(self.places[0].len())) {
            beat[place.clone()].copy_from_slice(part);
        }
    }

    fn copy_from(&mut self, beat: &[u8]) {
        for (place, part) in self.places.iter().zip(self.value.chunks_mut(self.places[0].len())) {
            part.copy_from_slice(&beat[place.clone()]);
        }
        self.signal.write(&self.value);
    }
}

pub(super) struct StreamPort {
    pub link: StreamSetup,
    pub figures: PortFigures,
    end: End,
    /// In the order of [`SIGNALS`].
    fields: [Field; 7],
    beat: Vec<u8>,
    /// The cycles for which an input has been ready and has had no data. They are added to the figures only if data
    /// then comes.
    pub starving: u64,
    /// What [`Self::is_blocked`] was when the kernel's inputs were last set.
    was_blocked: bool,
}

impl StreamPort {
    pub fn new(model: &Model, link: StreamSetup, side: Side) -> Self {
        let [data, keep, strb, last, user, id, dest] =
            SIGNALS.map(|signal| model.signal(&link.port, &format!("t{signal}")));
        let layout = BeatLayout { data_bytes: data.len() };
        let blocks = layout.blocks_for([user.len(), id.len(), dest.len()]);
        let spread = |channel: usize| (0..blocks).map(|block| layout.side_channels(block)[channel].clone()).collect();
        // AXI's defaults: a sender with no TKEEP means every byte, and one with no TSTRB means TKEEP.
        let strb = if side == Side::Writer && strb.len() == 0 { keep } else { strb };
        let fields = [
            Field::new(data, vec![layout.data()], 0),
            Field::new(keep, vec![layout.keep()], 0xff),
            Field::new(strb, vec![layout.strb()], 0xff),
            Field::new(last, vec![layout.last()], 0),
            Field::new(user, spread(0), 0),
            Field::new(id, spread(1), 0),
            Field::new(dest, spread(2), 0),
        ];
        let beat = vec![0; layout.size(blocks)];
        let (end, kind) = match side {
            Side::Reader => (End::In(ToKernel::new(model, &link.port, "t")), "stream in"),
            Side::Writer => (End::Out(FromKernel::new(model, &link.port, "t", &SIGNALS)), "stream out"),
        };
        Self { figures: PortFigures::new(&link.port, kind), link, end, fields, beat, starving: 0, was_blocked: false }
    }

    /// Says whether anything moved.
    pub fn sample(&mut self, fabric: &Fabric) -> Checked<bool> {
        let (data, keep) = (self.fields[0].signal, self.fields[1].signal);
        let bytes = || (0..data.len()).filter(|&byte| keep.bit(byte)).count() as u64;
        let beat = match &mut self.end {
            End::In(channel) => channel.sample(),
            End::Out(channel) => channel.sample()?,
        };
        match (&self.end, beat) {
            (End::In(channel), Beat::None) => self.starving += u64::from(channel.is_ready()),
            (End::In(_), Beat::Waiting) => self.figures.refused_cycles += 1,
            (End::In(_), Beat::Taken) => {
                self.link.ring.try_read(fabric, &mut []);
                self.figures.bytes_read += bytes();
                self.figures.starved_cycles += std::mem::take(&mut self.starving);
            }
            (End::Out(_), Beat::None) => {}
            (End::Out(_), Beat::Waiting) => self.figures.stalled_cycles += 1,
            (End::Out(_), Beat::Taken) => {
                for field in &mut self.fields {
                    field.copy_to(&mut self.beat);
                }
                self.link.ring.try_write(fabric, &self.beat);
                self.figures.bytes_written += bytes();
            }
        }
        Ok(beat == Beat::Taken)
    }

    pub fn drive(&mut self, fabric: &Fabric, now: &Cycle) {
        self.was_blocked = self.is_blocked(fabric);
        let is_ready = !self.was_blocked;
        match &mut self.end {
            End::Out(channel) => channel.drive(is_ready, now),
            End::In(channel) => {
                if channel.drive(is_ready, now) {
                    self.link.ring.peek(fabric, &mut self.beat);
                    for field in &mut self.fields {
                        field.copy_from(&self.beat);
                    }
                }
            }
        }
    }

    /// Whether the link is empty if this reads it, or full if this writes it.
    pub fn is_blocked(&self, fabric: &Fabric) -> bool {
        !self.link.ring.is_ready(fabric, if matches!(self.end, End::In(_)) { Side::Reader } else { Side::Writer })
    }

    /// Whether the other end has done something that the kernel has yet to see.
    pub fn has_become_ready(&self, fabric: &Fabric) -> bool {
        self.was_blocked && !self.is_blocked(fabric)
    }

    /// A phrase for what the port is waiting for, if anything, for a report of a stall.
    pub fn wait(&self, fabric: &Fabric) -> Option<String> {
        let (port, peer) = (&self.link.port, self.link.peer.as_ref().map_or("nothing", |(_, peer)| peer));
        match (&self.end, self.is_blocked(fabric)) {
            (End::In(_), true) => Some(format!("the stream `{port}` from {peer} is empty")),
            (End::In(channel), false) => Some(format!("{} is low while data from {peer} waits", channel.awaited()?)),
            (End::Out(channel), true) if channel.is_valid() => {
                Some(format!("{} is high, and the stream to {peer} is full", channel.valid_name()))
            }
            (End::Out(_), _) => None,
        }
    }
}
