//! What the card does for a kernel's code, through `hw/include/xclhost_runtime.h`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use xclhost_base::files;

use super::protocol::{Kind, Note};
use super::{notes, traps};
use crate::fabric::{Fabric, Ring, Side, Status, Wait};

/// How often a thread gives way before it sleeps on a port. The other end is usually about to act.
const YIELDS: u32 = 8;
/// How many tries in a row must fail before a thread counts as having nothing to do.
const PATIENCE: u64 = 256;
/// Such a thread runs this long between naps.
const SHIFT: Duration = Duration::from_micros(50);
/// With no launch in progress, it naps this many times as long as it ran.
const IDLE_RATIO: u32 = 1000;
const MAX_NAP: Duration = Duration::from_secs(1);

#[repr(C)]
pub(super) struct Services {
    read: unsafe extern "C" fn(&Port, *mut u8, usize, bool) -> bool,
    write: unsafe extern "C" fn(&Port, *const u8, usize, bool) -> bool,
    is_ready: extern "C" fn(&Port, bool) -> bool,
    held: extern "C" fn(&Port) -> usize,
    depth: extern "C" fn(&Port) -> usize,
    wait_begins: unsafe extern "C" fn(*const c_char, bool) -> usize,
    wait_ends: extern "C" fn(usize),
    task_begins: extern "C" fn(),
    task_tried: extern "C" fn(bool),
    fail: unsafe extern "C" fn(*const c_char) -> !,
    warn: unsafe extern "C" fn(*const c_char),
}

pub(super) static SERVICES: Services =
    Services { read, write, is_ready, held, depth, wait_begins, wait_ends, task_begins, task_tried, fail, warn };

/// A stream argument.
pub(super) struct Port {
    pub name: String,
    pub arg: usize,
    pub ring: Ring,
    pub side: Option<Side>,
}

static SHARED: OnceLock<(Fabric, Status)> = OnceLock::new();

/// A thread's place in the unit's status.
struct Place(Option<usize>);

#[derive(Clone, Copy)]
struct Pace {
    /// Whether the thread runs for ever, as a task or a free-running kernel does.
    is_endless: bool,
    failures: u64,
    awake_since: Option<Instant>,
    rings: u32,
}

thread_local! {
    static PLACE: Place = Place(shared().1.take_place(&shared().0, nix::unistd::gettid().as_raw().cast_unsigned()));
    static PACE: Cell<Pace> = const { Cell::new(Pace { is_endless: false, failures: 0, awake_since: None, rings: 0 }) };
    /// The start of the name of the inner stream that the thread last waited on.
    static AWAITED: Cell<[u8; 96]> = const { Cell::new([0; 96]) };
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.inspect(|&place| shared().1.leave_place(&shared().0, place));
    }
}

pub(super) fn start(fabric: Fabric, status: Status) -> &'static Fabric {
    &SHARED.get_or_init(|| (fabric, status)).0
}

fn shared() -> &'static (Fabric, Status) {
    SHARED.wait()
}

/// Calls a free-running kernel for ever.
pub(super) fn repeat(mut call: impl FnMut()) -> ! {
    PACE.set(Pace { is_endless: true, ..PACE.get() });
    loop {
        call();
        shared().1.count_round(&shared().0);
        task_tried(false);
    }
}

pub(super) fn with_awaited_stream(note: Note) -> Note {
    note.saying(AWAITED.get())
}

/// Shows what this thread waits for, and gives its place.
fn show(wait: Option<Wait>) -> Option<usize> {
    let place = PLACE.try_with(|place| place.0).ok().flatten();
    place.inspect(|&place| shared().1.show(&shared().0, place, wait))
}

impl Port {
    /// An `hls::stream` on this port. It lasts, since tasks go on using it after the kernel returns.
    pub fn into_stream(self) -> *mut c_void {
        Box::into_raw(Box::new([Box::into_raw(Box::new(self)), std::ptr::null_mut()])).cast()
    }

    fn attempt(&self, side: Side, wait: bool, mut attempt: impl FnMut(&Fabric) -> bool) -> bool {
        let fabric = &shared().0;
        if self.side.is_some_and(|wired| wired != side) {
            let (did, end) = if side == Side::Reader { ("read", "sending") } else { ("wrote", "receiving") };
            let what = format!(
                "{did} the stream `{}`, which is the {end} end of its link (`stream_connect` names the output first)",
                self.name
            );
            notes::end_with(Note::new(Kind::Fatal).saying(what));
        }
        for tries in 0.. {
            let achieved = attempt(fabric);
            if achieved || !wait {
                task_tried(achieved);
                return achieved;
            }
            if tries < YIELDS {
                std::thread::yield_now();
            } else {
                show(Some(Wait::Port(self.arg, side)));
                self.ring.wait(fabric, side);
                show(None);
            }
        }
        false
    }
}

unsafe extern "C" fn read(port: &Port, beat: *mut u8, size: usize, wait: bool) -> bool {
    // SAFETY: the header passes a beat of its own and its size, and zeros make the bytes valid.
    let beat = unsafe {
        beat.write_bytes(0, size);
        std::slice::from_raw_parts_mut(beat, size)
    };
    port.attempt(Side::Reader, wait, |fabric| port.ring.try_read(fabric, beat))
}

unsafe extern "C" fn write(port: &Port, beat: *const u8, size: usize, wait: bool) -> bool {
    // SAFETY: the header passes a filled beat of its own and its size.
    let beat = unsafe { std::slice::from_raw_parts(beat, size) };
    if size > port.ring.max_beat() {
        let what = format!(
            "wrote the stream `{}`, whose side channels are wider than the 32,768 bits that a link carries; narrow them",
            port.name
        );
        notes::end_with(Note::new(Kind::Fatal).saying(what));
    }
    port.attempt(Side::Writer, wait, |fabric| port.ring.try_write(fabric, beat))
}

extern "C" fn is_ready(port: &Port, to_write: bool) -> bool {
    let ready = port.ring.is_ready(&shared().0, side(to_write));
    if !ready {
        task_tried(false);
    }
    ready
}

extern "C" fn held(port: &Port) -> usize {
    port.ring.held(&shared().0) as usize
}

extern "C" fn depth(port: &Port) -> usize {
    port.ring.limit(&shared().0) as usize
}

fn side(to_write: bool) -> Side {
    if to_write { Side::Writer } else { Side::Reader }
}

/// Gives one more than the thread's place, or 0.
unsafe extern "C" fn wait_begins(stream: *const c_char, to_write: bool) -> usize {
    static HAS_TASKS: OnceLock<()> = OnceLock::new();
    // SAFETY: the header passes a C string.
    let stream = unsafe { CStr::from_ptr(stream) }.to_bytes();
    // With only this thread and the worker's first, nothing can ever write the stream.
    if HAS_TASKS.get().is_none() && files::entries("/proc/self/task".as_ref()).len() == 2 {
        notes::flush_output();
        notes::end_with(
            Note::new(Kind::Fatal)
                .saying("read ")
                .saying(stream)
                .saying(" while it was empty, which in hardware waits for ever"),
        );
    }
    if PACE.get().is_endless {
        let _ = HAS_TASKS.set(());
    }
    AWAITED.set(std::array::from_fn(|at| stream.get(at).copied().unwrap_or(0)));
    show(Some(Wait::Inner(side(to_write)))).map_or(0, |place| place + 1)
}

extern "C" fn wait_ends(place: usize) {
    shared().1.show(&shared().0, place - 1, None);
}

extern "C" fn task_begins() {
    traps::prepare_thread();
    PACE.set(Pace { is_endless: true, ..PACE.get() });
}

/// A thread that keeps failing gives way, and if it is endless, naps.
extern "C" fn task_tried(achieved: bool) {
    let mut pace = PACE.get();
    if achieved {
        if pace.is_endless && pace.failures >= PATIENCE {
            show(None);
        }
        return PACE.set(Pace { failures: 0, awake_since: None, ..pace });
    }
    pace.failures += 1;
    if pace.is_endless && pace.failures >= PATIENCE && pace.failures.is_multiple_of(16) {
        if pace.awake_since.is_none() {
            show(Some(Wait::Polling));
        }
        let ran = pace.awake_since.get_or_insert_with(Instant::now).elapsed();
        if ran >= SHIFT {
            let fabric = &shared().0;
            fabric.nap(&mut pace.rings, if fabric.is_awake() { SHIFT } else { (ran * IDLE_RATIO).min(MAX_NAP) });
            pace.awake_since = Some(Instant::now());
        }
    } else if pace.failures.is_multiple_of(if pace.is_endless { 32 } else { 1024 }) {
        std::thread::yield_now();
    }
    PACE.set(pace);
}

unsafe extern "C" fn fail(what: *const c_char) -> ! {
    notes::flush_output();
    // SAFETY: the header passes a C string.
    notes::end_with(Note::new(Kind::Fatal).saying(unsafe { CStr::from_ptr(what) }.to_bytes()))
}

unsafe extern "C" fn warn(what: *const c_char) {
    // SAFETY: the header passes a C string.
    notes::send_with_frames(Note::new(Kind::Warning).saying(unsafe { CStr::from_ptr(what) }.to_bytes()));
}
