//! `xclhost run`: a kernel on arrays in files, once or as a batch of events.

mod batch;
mod c_type;
mod call;
mod ledger;
mod numpy_type;
mod range;
mod records;
mod share;
mod source;
mod stop;
mod worker;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use xclhost::{Device, DeviceKind, Kernel, Slot, Timings, Trace};
pub use xclhost_arrays::{Mismatches, Tolerance};
use xclhost_base::Result;

use self::call::Call;
pub use self::range::Range;
pub use self::share::{MAX_SHARES, ShareOfBatch};
pub use self::source::Source;
use self::worker::Worker;

/// `NAME=TEXT` pairs, as they were typed.
type Pairs = Vec<(String, String)>;

/// What to run.
#[derive(Clone, Debug)]
pub struct Request {
    /// The kernel's name, perhaps with compute units.
    pub kernel: String,
    /// Where it is.
    pub source: Source,
    /// The only kind of device to use.
    pub device: Option<DeviceKind>,
    /// The work-items of an OpenCL C kernel, in place of the manifest's.
    pub range: Option<Range>,
    /// Scalars and input files.
    pub values: Pairs,
    /// Inputs that every event of a batch gets whole.
    pub constants: Pairs,
    /// The files to write.
    pub outputs: Pairs,
    /// The golden files.
    pub expected: Pairs,
    /// How near the results must be to those.
    pub tolerance: Tolerance,
    /// Whether an output may replace its argument's input.
    pub in_place: bool,
    /// The limit on each launch.
    pub timeout: Option<Duration>,
    /// How long to queue for a card.
    pub wait: Option<Duration>,
    /// Where to write a timeline.
    pub trace: Option<PathBuf>,
    /// Whether the first axis is events.
    pub batch: bool,
    /// This process's share of a batch, and how many there are, if not Slurm's.
    pub share: Option<(usize, usize)>,
    /// Whether to forget a batch's progress.
    pub restart: bool,
}

impl Request {
    /// Gives a slot the timeout and the range that were asked for.
    fn configure(&self, slot: &mut Slot) {
        slot.set_timeout(self.timeout);
        if let Some(range) = &self.range {
            slot.set_range(range.to_nd_range());
        }
    }

    /// Whether the kernel may be looked for on cards.
    pub fn wants_cards(&self) -> bool {
        self.device.is_none_or(|kind| kind == DeviceKind::Card)
    }
}

/// How a run went.
#[derive(Debug, Default)]
pub struct Report {
    /// Where it ran.
    pub devices: Vec<Device>,
    /// How many events of a batch this process ran.
    pub events: usize,
    /// Summed over the launches.
    pub timings: Timings,
    /// From the first buffer to the last file.
    pub elapsed: Duration,
    /// One for each array that was written or checked.
    pub results: Vec<Outcome>,
    /// This process's share, if the batch has several.
    pub share: Option<ShareOfBatch>,
    /// Whether every event has been run, and the outputs written.
    pub is_complete: bool,
    /// The signal that stopped a batch.
    pub stopped_by: Option<u8>,
    /// The cards that are left, if one has failed in a way that only a new process gets over.
    pub start_again_on: Option<Vec<Device>>,
}

/// What became of one array.
#[derive(Debug)]
pub struct Outcome {
    /// The argument.
    pub name: String,
    /// NumPy's name for its type.
    pub dtype: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// The file that it goes to.
    pub file: Option<PathBuf>,
    /// The golden file, and what differs from it.
    pub check: Option<(PathBuf, Mismatches)>,
}

/// Runs it. A result that differs from its golden file is in the report, and is not an error.
pub fn run(request: &Request) -> Result<Report> {
    let (kernel, hashes) = source::find(request)?;
    let call = Call::new(&kernel, request)?;
    range::warn_of_surprises(&kernel, request);
    let outcome = |array: &call::Array| Outcome {
        name: array.name.clone(),
        dtype: array.layout.dtype.to_string(),
        shape: array.layout.shape.clone(),
        file: array.file().map(|(path, _)| path.to_owned()),
        check: array.expected.as_ref().map(|file| (file.path.clone(), Mismatches::default())),
    };
    let results = call.arrays().filter(|array| array.is_result()).map(outcome).collect();
    let mut report = Report { devices: kernel.devices(), results, ..Report::default() };
    let (trace, started) = (request.trace.as_ref().map(|path| (Trace::start(), path)), Instant::now());
    let ran = if request.batch {
        batch::run(&kernel, &hashes, &call, request, &mut report)
    } else {
        once(&kernel, &call, request, &mut report)
    };
    report.elapsed = started.elapsed();
    // The timeline of a run that failed is the more useful.
    ran.and(trace.map_or(Ok(()), |(trace, path)| trace.save(path))).map(|()| report)
}

fn once(kernel: &Kernel, call: &Call, request: &Request, report: &mut Report) -> Result<()> {
    let mut slot = kernel.slot()?;
    request.configure(&mut slot);
    let results = Worker::new(&slot, call, 1)?.run(&mut slot, call, 0..1, 1, request.tolerance)?;
    let arrays = call.arrays().filter(|array| array.is_result()).zip(&results.bytes);
    let outputs = arrays.filter_map(|(array, bytes)| {
        Some(xclhost_arrays::Output { spec: array.output.as_ref()?, layout: &array.layout, bytes })
    });
    xclhost_arrays::write_all(outputs)?;
    (report.devices, report.timings, report.is_complete) = (vec![slot.device().clone()], results.timings, true);
    report.add_mismatches(results.mismatches);
    Ok(())
}

impl Report {
    fn add_mismatches(&mut self, found: Vec<Mismatches>) {
        for (outcome, found) in self.results.iter_mut().zip(found) {
            outcome.check.iter_mut().for_each(|(_, so_far)| so_far.add(found.clone()));
        }
    }
}
