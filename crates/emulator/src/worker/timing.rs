//! The worker's half of the interface to a kernel that counts estimated cycles. The other half is
//! `native/timing/figures.hpp` in the toolchain, and the layouts here match it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::io;
use std::path::PathBuf;

use libloading::Library;

use super::protocol::Setup;
use crate::estimate::{self, Estimate, LAUNCHES_LISTED, Span, StageEstimate, StreamStall};
use crate::simulation::{SimulationFiles, UnitFigures};

#[repr(C)]
struct StageFigures {
    name: *const c_char,
    busy: u64,
    waiting_to_read: u64,
    waiting_to_write: u64,
}

#[repr(C)]
struct StallFigures {
    name: *const c_char,
    declared_at: *const c_char,
    depth: u64,
    stalled: u64,
    depth_without_stalls: u64,
}

#[repr(C)]
struct RawSpan {
    stage: i64,
    start: u64,
    end: u64,
}

#[repr(C)]
struct Array<T> {
    first: *const T,
    count: usize,
}

#[repr(C)]
struct LaunchFigures {
    cycles: u64,
    cycles_without_stalls: u64,
    megahertz: f64,
    stages: Array<StageFigures>,
    streams: Array<StallFigures>,
    spans: Array<RawSpan>,
    unknown_because: *const c_char,
}

#[repr(C)]
struct Controls {
    prepare: unsafe extern "C" fn(*const c_char, u32) -> *const c_char,
    begin_launch: extern "C" fn(),
    end_launch: extern "C" fn() -> &'static LaunchFigures,
}

impl<T> Array<T> {
    fn items(&self) -> &[T] {
        // SAFETY: only the library makes these. Each has this many items, and is null only if it is empty.
        if self.count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.first, self.count) } }
    }
}

/// # Safety
/// `pointer` must be a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller has promised it.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// Counts the estimated cycles of one compute unit's launches.
pub(super) struct Timer {
    controls: &'static Controls,
    run: PathBuf,
    /// The name of the file that its figures are kept in.
    file: String,
    unit: UnitFigures,
}

impl Timer {
    /// It is `None` if the kernel was not built to count cycles, or has no estimate.
    pub fn attach(library: &Library, setup: &Setup) -> io::Result<Option<Self>> {
        // SAFETY: only our toolchain makes this symbol, with this type, and the library is never unloaded.
        let controls = unsafe { library.get::<extern "C" fn() -> &'static Controls>(b"xclhost_timing_1") };
        let (Ok(controls), Some(unit), Some(run)) = (controls, &setup.figures, xclhost_base::fault::run_directory())
        else {
            return Ok(None);
        };
        let (controls, files, kernel) = (controls(), SimulationFiles::of(&run), CString::new(&*setup.kernel)?);
        let unknown_because = if setup.is_free_running {
            Some("it runs for ever, and has no launches".to_owned())
        } else {
            // SAFETY: it is given a C string, and returns one or null.
            unsafe {
                let cause = (controls.prepare)(kernel.as_ptr(), files.settings()?.memory_latency);
                (!cause.is_null()).then(|| text(cause))
            }
        };
        let (is_known, file) = (unknown_because.is_none(), files.new_estimate()?);
        let unit = UnitFigures { estimate: Some(Estimate { unknown_because, ..Estimate::default() }), ..unit.clone() };
        if !is_known {
            files.replace_estimate(&file, &unit)?;
        }
        Ok(is_known.then_some(Self { controls, run, file, unit }))
    }

    pub fn begin_launch(&self) {
        (self.controls.begin_launch)();
    }

    pub fn end_launch(&mut self) -> io::Result<()> {
        let (launch, name) = ((self.controls.end_launch)(), format!("card {}, {}", self.unit.card, self.unit.unit));
        if !launch.unknown_because.is_null() {
            // SAFETY: it is a C string.
            let unknown_because = Some(unsafe { text(launch.unknown_because) });
            self.unit.estimate = Some(Estimate { unknown_because, ..Estimate::default() });
            return SimulationFiles::of(&self.run).replace_estimate(&self.file, &self.unit);
        }
        let total = self.unit.estimate.get_or_insert_default();
        total.clock_mhz = launch.megahertz;
        total.launches += 1;
        total.cycles = total.cycles.saturating_add(launch.cycles);
        total.cycles_without_stalls = total.cycles_without_stalls.saturating_add(launch.cycles_without_stalls);
        total.launch_cycles.extend((total.launch_cycles.len() < LAUNCHES_LISTED).then_some(launch.cycles));
        total.stages = Vec::from_iter(launch.stages.items().iter().map(|stage| StageEstimate {
            // SAFETY: the library's names are C strings.
            name: unsafe { text(stage.name) },
            busy_cycles: stage.busy,
            waiting_to_read_cycles: stage.waiting_to_read,
            waiting_to_write_cycles: stage.waiting_to_write,
        }));
        total.stalls = Vec::from_iter(launch.streams.items().iter().map(|stream| {
            // SAFETY: the library's names are C strings.
            let [name, declared_at] = [stream.name, stream.declared_at].map(|name| unsafe { text(name) });
            let depth_without_stalls = Some(stream.depth_without_stalls).filter(|&depth| depth > 0);
            StreamStall { name, declared_at, depth: stream.depth, stalled_cycles: stream.stalled, depth_without_stalls }
        }));
        if launch.spans.count > 0 {
            let span = |raw: &RawSpan| {
                let stage = usize::try_from(raw.stage).ok().and_then(|stage| total.stages.get(stage));
                let cycles = raw.end.saturating_sub(raw.start);
                Span {
                    unit: name.clone(),
                    track: (raw.stage + 1) as usize,
                    name: stage.map_or("launch", |stage| &stage.name).to_owned(),
                    start_us: raw.start as f64 / launch.megahertz,
                    length_us: cycles as f64 / launch.megahertz,
                    cycles,
                }
            };
            // The launch ends last, and is shown first.
            let spans = launch.spans.items();
            estimate::add_spans(&self.run, spans.last().into_iter().chain(&spans[..spans.len() - 1]).map(span))?;
        }
        SimulationFiles::of(&self.run).replace_estimate(&self.file, &self.unit)
    }
}
