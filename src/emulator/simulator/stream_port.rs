//! Joins one of a kernel's AXI4-Stream ports to its link.

use super::channel::{Beat, Checked, FromKernel, Moment, ToKernel};
use super::model::{Model, Signal};
use super::protocol::StreamSetup;
use crate::emulator::fabric::{Fabric, Side};
use crate::emulator::simulation::PortFigures;

const SIGNALS: [&str; 7] = ["data", "keep", "strb", "last", "user", "id", "dest"];

enum End {
    In(ToKernel),
    Out(FromKernel),
}

pub(super) struct StreamPort {
    pub link: StreamSetup,
    pub figures: PortFigures,
    end: End,
    /// Each signal, with its place in a beat as `xclhost_beat.h` lays that out.
    fields: [(Signal, usize); 7],
    beat: Vec<u8>,
    /// The cycles for which an input has been ready and empty. They count once data comes.
    pub starving: u64,
    /// What [`Self::is_blocked`] was when the kernel's inputs were last set.
    was_blocked: bool,
}

impl StreamPort {
    pub fn new(model: &Model, link: StreamSetup, side: Side) -> Self {
        let signals = SIGNALS.map(|signal| model.signal(&link.port, &format!("t{signal}")));
        let (width, mut length) = (signals[0].len(), 0);
        let sizes = [width, width.div_ceil(8), width.div_ceil(8), 1, 8, 4, 4];
        let fields = std::array::from_fn(|number| {
            length += sizes[number];
            (signals[number], length - sizes[number])
        });
        // A sender with no TKEEP or TSTRB means every byte.
        let mut beat = vec![0; length];
        beat[width..width + sizes[1] + sizes[2]].fill(0xff);
        let (end, kind) = match side {
            Side::Reader => (End::In(ToKernel::new(model, &link.port, "t")), "stream in"),
            Side::Writer => (End::Out(FromKernel::new(model, &link.port, "t", &SIGNALS)), "stream out"),
        };
        Self { figures: PortFigures::new(&link.port, kind), link, end, fields, beat, starving: 0, was_blocked: false }
    }

    /// Says whether anything moved.
    pub fn sample(&mut self, fabric: &Fabric) -> Checked<bool> {
        let [(data, _), (keep, _), ..] = self.fields;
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
                self.fields.iter().for_each(|&(signal, at)| signal.read(&mut self.beat[at..]));
                self.link.ring.try_write(fabric, &self.beat);
                self.figures.bytes_written += bytes();
            }
        }
        Ok(beat == Beat::Taken)
    }

    pub fn drive(&mut self, fabric: &Fabric, now: &Moment) {
        self.was_blocked = self.is_blocked(fabric);
        let is_ready = !self.was_blocked;
        match &mut self.end {
            End::Out(channel) => channel.drive(is_ready, now),
            End::In(channel) => {
                if channel.drive(is_ready, now) {
                    self.link.ring.peek(fabric, &mut self.beat);
                    self.fields.iter().for_each(|&(signal, at)| signal.write(&self.beat[at..]));
                }
            }
        }
    }

    /// Whether the link is empty if this reads it, or full if this writes it.
    pub fn is_blocked(&self, fabric: &Fabric) -> bool {
        !self.link.ring.is_ready(fabric, if matches!(self.end, End::In(_)) { Side::Reader } else { Side::Writer })
    }

    /// Whether the other end has done something that the kernel has yet to see.
    pub fn has_news(&self, fabric: &Fabric) -> bool {
        self.was_blocked && !self.is_blocked(fabric)
    }

    /// What is unfinished on the port.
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
