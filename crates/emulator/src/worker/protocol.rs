//! What a card and a worker say to each other over their socket.
//!
//! The card sends lines of JSON: a [`Setup`], and then a [`Job`] for each launch. The worker sends
//! [`Report`]s, which have a fixed size so that a signal handler can send one.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::fabric::{Ring, Side, Status};
use crate::kernel_library::KernelLibrary;
use crate::simulation::UnitFigures;

/// What a worker needs to know about its compute unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub library: KernelLibrary,
    pub kernel: String,
    pub fabric: String,
    pub status: Status,
    /// Where an OpenCL C kernel's ids are in the fabric.
    pub work_items: Option<usize>,
    pub arguments: Vec<Passing>,
    pub is_free_running: bool,
    /// Whether to find the depth that each stream inside the kernel needs, even if it has enough.
    pub measures_streams: bool,
    /// The entry that its estimated cycles are reported in, if it counts them.
    pub figures: Option<UnitFigures>,
    /// Whether to wait for a debugger before the kernel first runs.
    pub has_debugger: bool,
}

/// How the kernel gets an argument. A number is the place in the fabric that holds the value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Passing {
    Value(usize),
    Reference(usize),
    /// A buffer, which each [`Job`] names.
    Buffer,
    /// A port that is connected to nothing has no side.
    Stream {
        name: String,
        ring: Ring,
        side: Option<Side>,
    },
    /// A stream between kernels that Vitis built. `maker` is the function in their library that makes it.
    VitisStream {
        number: u16,
        maker: String,
    },
}

/// One launch: its buffer arguments. One that is left out is null.
pub(crate) type Job = Vec<Pointer>;

/// The address `start` bytes into a buffer, which is `size` bytes at `offset` in a file.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Pointer {
    pub arg: usize,
    /// The buffer's id. No two buffers have the same one, so a worker can use it to cache its mappings.
    pub buffer: u64,
    pub path: String,
    pub offset: u64,
    pub size: u64,
    pub start: u64,
    /// The bytes that the host has changed and not synced, in order. No range crosses a page.
    pub unsynced: Vec<std::ops::Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The launch has returned.
    Done,
    /// The text completes "the kernel ...", and the kernel goes on.
    Warning,
    /// The kernel read a little way outside a buffer, and goes on.
    ReadOutside,
    /// The kernel read bytes that the host had not synced, and goes on.
    ReadUnsynced,
    /// The call stack of a thread, as the card asked. The text names the stream inside the kernel that it last
    /// waited on.
    Trace,
    /// What one stage waits for. Several of these come before a `Trace`, a `ShallowStreams` or a `Deadlock`.
    Stage,
    /// The figures of one stream inside the kernel.
    Stream,
    /// The kernel has got past a deadlock by deepening the streams just described, and goes on.
    ShallowStreams,
    /// The worker is about to end, because its stages are deadlocked.
    Deadlock,
    /// The worker is about to end. The cause is the missed buffer if there is one, or else the text, or else the
    /// signal.
    Fatal,
}

/// A message from a worker to its card.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Report {
    kind: u32,
    pub thread: u32,
    pub signal: i32,
    pub is_write: u32,
    /// Which of the worker's compute units it is about, if there are several.
    pub unit: u64,
    /// One more than the position of the argument whose buffer was missed, or 0.
    arg: u64,
    /// The bad address: as an offset from the missed buffer's start, or if there is none, the address itself.
    pub offset: i64,
    /// The calls in progress, innermost first, as offsets from the library's start. Then zeros.
    pub frames: [u64; 32],
    /// For a stage or a stream. See `stage_reports`.
    pub(super) numbers: [u64; 6],
    text: [u8; 512],
}

impl Report {
    pub fn new(kind: Kind) -> Self {
        Self { kind: kind as u32, ..Zeroable::zeroed() }
    }

    pub fn kind(&self) -> Kind {
        let known = [
            Kind::Done,
            Kind::Warning,
            Kind::ReadOutside,
            Kind::ReadUnsynced,
            Kind::Trace,
            Kind::Stage,
            Kind::Stream,
            Kind::ShallowStreams,
            Kind::Deadlock,
        ];
        known.into_iter().find(|&kind| kind as u32 == self.kind).unwrap_or(Kind::Fatal)
    }

    /// The argument whose buffer the kernel accessed out of bounds, if that is what happened.
    pub fn missed_argument(&self) -> Option<usize> {
        (self.arg as usize).checked_sub(1)
    }

    pub fn with_missed_argument(self, arg: usize) -> Self {
        Self { arg: arg as u64 + 1, ..self }
    }

    /// Appends to the text, as much as there is room for.
    pub fn with_text(mut self, more: impl AsRef<[u8]>) -> Self {
        let room = self.text.iter_mut().skip_while(|byte| **byte != 0);
        for (byte, added) in room.zip(more.as_ref()) {
            *byte = *added;
        }
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.text.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }
}
