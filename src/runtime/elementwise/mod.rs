//! Kernels whose work can be cut up and joined at will.

mod chunks;
mod coalesce;
mod crew;
mod memcpy;
mod operands;
mod signal;
mod station;
mod strides;

use std::sync::Mutex;
use std::time::Duration;

use xclhost_base::{About, ErrorKind, Result, bail, lock};

use self::chunks::Chunker;
use self::coalesce::{Coalescer, EXTRA_STATIONS};
use self::operands::Call;
pub use self::operands::{Operand, Operands, Out};
use self::station::Station;
use self::strides::Strides;
use super::parameter::Parameter;
use super::{Kernel, pipeline};

/// Large enough to hide the cost of a launch, and small enough that the first upload and the last
/// download, which overlap with nothing, are short.
const CHUNK: usize = 4 << 20;
/// A buffer takes a page of its bank at least.
const SMALLEST_CHUNK: usize = 4096;
/// Chunks under way for each compute unit: two each being filled, uploaded, downloaded and emptied.
const DEPTH: usize = 8;
/// The buffers take at most this part of a bank.
const BANK_SHARE: usize = 2;

/// Runs an elementwise kernel on ordinary slices of any length, from any number of threads.
///
/// - A large call is cut into chunks, whose uploads, launches and downloads overlap on every compute
///   unit and card. Several threads copy them through pinned buffers. On a GPU, the slices of a
///   [`Buffer`](crate::Buffer) need no such copy.
/// - Small calls that are waiting at the same time share one transfer and one launch, if their
///   scalars are equal. Each gets its own result or error, and none waits for company.
///
/// ```
/// # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
/// let scale = devices.kernel("VectorMul")?.elementwise()?;
/// let src = vec![4f32; 3_000_000];
/// let mut dst = vec![0f32; src.len()];
/// scale.run((&src[..], 10f32, xclhost::Out(&mut dst), src.len()))?;
/// assert!(dst.iter().all(|&value| value == 40.0));
/// # Ok::<(), xclhost::Error>(())
/// ```
pub struct Elementwise {
    settings: Settings,
    /// The size of each buffer.
    chunk: usize,
    /// For large calls, which take turns.
    chunker: Mutex<Chunker>,
    coalescer: Coalescer,
    strides: Strides,
}

#[derive(Debug)]
struct Settings {
    kernel: Kernel,
    /// The position of the parameter that counts the elements.
    count: usize,
    chunk: usize,
    depth: Option<usize>,
    timeout: Option<Duration>,
}

impl Elementwise {
    pub(super) fn new(kernel: &Kernel, count: &str) -> Result<Self> {
        let count = Parameter::find(&kernel.units()[0].parameters, count).map_err(|e| e.about(kernel.name()))?;
        Ok(Self::with(Settings { kernel: kernel.clone(), count, chunk: CHUNK, depth: None, timeout: None }))
    }

    fn with(settings: Settings) -> Self {
        let units = settings.kernel.units();
        let stations = settings.depth().saturating_add(units.len() + EXTRA_STATIONS);
        let buffers = stations.saturating_mul(units[0].parameters.len());
        let banks = units.iter().flat_map(|unit| {
            unit.parameters.iter().filter_map(|found| unit.image.as_ref()?.banks.capacity(&found.reach))
        });
        let chunk_in = |bank: u64| (bank as usize / BANK_SHARE / buffers).max(SMALLEST_CHUNK);
        let chunk = banks.map(chunk_in).fold(settings.chunk, usize::min);
        Self {
            chunk,
            chunker: Mutex::default(),
            coalescer: Coalescer::new(&settings, chunk),
            strides: Strides::default(),
            settings,
        }
    }

    /// Sets the most bytes of one array that a launch takes. The default is 4 MiB, or less if the
    /// banks are small.
    #[must_use]
    pub fn chunk(self, bytes: usize) -> Self {
        Self::with(Settings { chunk: bytes, ..self.settings })
    }

    /// Sets how many chunks of a large call may be under way at once. The default is 8 for each
    /// compute unit.
    #[must_use]
    pub fn depth(self, chunks: usize) -> Self {
        Self::with(Settings { depth: Some(chunks), ..self.settings })
    }

    /// Limits each wait for a launch. Every array is then copied, so that none can be left in use.
    #[must_use]
    pub fn timeout(self, limit: Duration) -> Self {
        Self::with(Settings { timeout: Some(limit), ..self.settings })
    }

    /// Runs the kernel on the [`Operands`], and returns when the results are in them.
    ///
    /// Each array's length must be the count, or a multiple of it. Where it is a multiple, the kernel
    /// may use several elements for each item, or only the start of the array, and the rest then stays
    /// as it was. A few trial launches on copies of the first items tell which.
    ///
    /// After an error, some of the results may have been written.
    pub fn run(&self, mut operands: impl Operands) -> Result<()> {
        let settings = &self.settings;
        let unit = &settings.kernel.units()[0];
        let call = Call::new(unit, settings.count, &mut operands).map_err(|e| e.about(settings.kernel.name()))?;
        if call.items == 0 {
            return Ok(());
        }
        let capacity = call.capacity(self.chunk);
        if capacity == 0 {
            bail!(Input, "{}: one element is larger than a chunk; raise `Elementwise::chunk`", settings.kernel.name());
        }
        let run_alone = |call: &Call| self.coalescer.run_alone(settings, call);
        let doubtful = self.strides.doubtful(&call, capacity, run_alone)?;
        match (call.items <= capacity, doubtful.is_empty()) {
            (true, true) => self.coalescer.run(settings, &call),
            (true, false) => run_alone(&call.uploading_all()),
            (false, true) => self.run_in_chunks(&call),
            (false, false) => self.run_uncut(&call, &doubtful),
        }
    }

    fn run_in_chunks(&self, call: &Call) -> Result<()> {
        pipeline::check_depth(self.settings.depth())?;
        lock(&self.chunker).run(&self.settings, call, self.chunk)
    }

    /// Runs a large call in one launch, since the arrays at the `doubtful` positions may be longer than the kernel uses.
    fn run_uncut(&self, call: &Call, doubtful: &[usize]) -> Result<()> {
        let largest = call.arrays().map(|(_, array)| call.items * array.stride).max().unwrap_or(0);
        if call.items <= call.count.largest() {
            match Station::new(&self.settings, largest) {
                Ok(mut station) => return station.run_whole(&call.uploading_all()),
                // The buffers do not fit.
                Err(cause) if matches!(cause.kind(), ErrorKind::Input | ErrorKind::Device) => log::debug!("{cause}"),
                Err(cause) => return Err(cause),
            }
        }
        let Some(&position) = doubtful.iter().find(|&&position| !strides::is_uniform_input(call, position)) else {
            return self.run_in_chunks(call);
        };
        let kernel = &self.settings.kernel;
        let name = |position: usize| &kernel.units()[0].parameters[position].name;
        bail!(
            Input,
            "{}: `{}` is longer than `{}`, which is {}, the kernel was not seen to use all of it, and the call is too large for \
             one launch; pass only the part that it uses, with one element for each item (`as_chunks` groups elements)",
            kernel.name(),
            name(position),
            name(self.settings.count),
            call.items
        )
    }
}

impl Settings {
    fn depth(&self) -> usize {
        self.depth.unwrap_or(DEPTH * self.kernel.units().len())
    }
}

impl std::fmt::Debug for Elementwise {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.fmt(f)
    }
}
