//! One thread's way to run a kernel.

use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use xclhost_base::{About, Error, Result, lock};

use super::lane::{Lane, Spare};
use super::submission::Submission;
use super::unit::Unit;
use super::value::Value;
use super::{Arguments, Buffer, InFlight, Launch, NdRange, QueuedArguments, Timings, launch};
use crate::device::{Device, User};

/// A kernel object and an in-order queue of its own, on one compute unit. Use one for each thread.
///
/// Arguments are checked against the kernel's signature: their number, kinds, types, devices and
/// banks. A count is checked against the buffers if the kernel is declared elementwise, or if its
/// OpenCL C plainly indexes them by its id. Beyond that, **the kernel's own code is trusted.** Nothing
/// stops it from writing outside its buffers, and on a CPU device that is this process's memory.
pub struct Slot {
    pub(super) lane: Arc<Lane>,
    range: Option<NdRange>,
    /// If the kernel is elementwise, the argument that counts its elements.
    count: Option<String>,
    spare: Spare,
    _user: User,
}

impl Slot {
    pub(super) fn new(unit: &Arc<Unit>, user: User, count: Option<String>, is_timed: bool) -> Result<Self> {
        Ok(Self {
            lane: Lane::new(unit, is_timed).map_err(|e| e.about(unit))?,
            range: None,
            count,
            spare: None,
            _user: user,
        })
    }

    /// The device that the slot is on.
    pub fn device(&self) -> &Device {
        &self.lane.unit.device
    }

    /// The name of its compute unit, on a card.
    pub fn compute_unit(&self) -> Option<&str> {
        self.lane.unit.name.as_deref()
    }

    /// A buffer of `len` zeros for the kernel to read, in a bank that `argument` reaches.
    pub fn input<T: Pod>(&self, argument: &str, len: usize) -> Result<Buffer<T>> {
        Buffer::new(&self.lane, argument, len, false)
    }

    /// A buffer of `len` zeros for the kernel to write. It may read it too: what the host puts
    /// there is uploaded first.
    pub fn output<T: Pod>(&self, argument: &str, len: usize) -> Result<Buffer<T>> {
        Buffer::new(&self.lane, argument, len, true)
    }

    /// Limits each wait for this slot's work. At first there is no limit.
    ///
    /// A kernel cannot be cancelled. After a timeout the slot and the buffers that the work used
    /// give errors, and their memory is never freed.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        *lock(&self.lane.timeout) = timeout;
    }

    /// Says whether later launches give [`Timings`], or only zeros. At first they do, which on an
    /// NVIDIA GPU costs some 20 µs a launch. It is best called before making buffers.
    pub fn set_timed(&mut self, is_timed: bool) -> Result<()> {
        if is_timed != self.lane.is_timed {
            let lane = Lane::new(&self.lane.unit, is_timed).map_err(|e| e.about(&self.lane.unit))?;
            *lock(&lane.timeout) = *lock(&self.lane.timeout);
            self.lane = lane;
        }
        Ok(())
    }

    /// Sets the work-items of later launches, in place of the fallback's range.
    pub fn set_range(&mut self, range: NdRange) {
        self.range = Some(range);
    }

    /// Uploads what the host has changed, runs the kernel, downloads what it wrote, and waits.
    /// [`Argument`](crate::Argument) says what can be passed.
    pub fn run(&mut self, arguments: impl Arguments) -> Result<Timings> {
        let values = arguments.values();
        self.check_count(&values)?;
        self.run_values(&values)
    }

    fn check_count(&self, values: &[Value<'_>]) -> Result<()> {
        let unit = &self.lane.unit;
        match &self.count {
            // Any other number of arguments is refused with a better message.
            Some(count) if values.len() == unit.parameters.len() => {
                unit.check_elementwise(values, count).map_err(|e| e.about(unit))
            }
            _ => Ok(()),
        }
    }

    fn submit(&self, values: &[Value<'_>]) -> Result<Arc<Submission>> {
        self.check_count(values)?;
        self.lane.launch(values, self.range.as_ref(), &mut None)
    }

    pub(super) fn run_values(&mut self, values: &[Value<'_>]) -> Result<Timings> {
        let submission = self.lane.launch(values, self.range.as_ref(), &mut self.spare);
        let outcome = submission.and_then(|submission| submission.wait());
        launch::conclude(values, &outcome);
        outcome
    }

    /// As [`Self::run`], but returns at once. The launch owns its buffers until it is done:
    ///
    /// ```
    /// # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
    /// let mut slot = devices.kernel("VectorMul")?.slot()?;
    /// let (mut src, dst) = (slot.input::<f32>("src", 16)?, slot.output::<f32>("dst", 16)?);
    /// src.write()?.fill(4.0);
    /// let launch = slot.start((src, 10f32, dst, 16))?;
    /// // The host is free here.
    /// let ((_, _, dst, _), timings) = launch.wait()?;
    /// assert_eq!(dst.read()?[15], 40.0);
    /// println!("it took {:?}", timings.total);
    /// # Ok::<(), xclhost::Error>(())
    /// ```
    ///
    /// So a buffer in flight cannot be touched:
    ///
    /// ```compile_fail,E0382
    /// # fn f(mut slot: xclhost::Slot) -> xclhost::Result<()> {
    /// let (mut input, output) = (slot.input::<u32>("in", 16)?, slot.output::<u32>("out", 16)?);
    /// let launch = slot.start((input, output, 16))?;
    /// input.write()?.fill(1);
    /// # Ok(()) }
    /// ```
    ///
    /// Nor can it be only borrowed, since forgetting the launch would end the borrow:
    ///
    /// ```compile_fail,E0597
    /// # fn f(mut slot: xclhost::Slot) -> xclhost::Result<()> {
    /// let (input, mut output) = (slot.input::<u32>("in", 16)?, slot.output::<u32>("out", 16)?);
    /// std::mem::forget(slot.start((input, &mut output, 16))?);
    /// # Ok(()) }
    /// ```
    pub fn start<A: Arguments + 'static>(&mut self, arguments: A) -> Result<Launch<A>> {
        self.try_start(arguments).map_err(|(_, cause)| cause)
    }

    /// As [`Self::start`], but gives back the arguments if the launch is refused.
    pub fn try_start<A: Arguments + 'static>(&mut self, arguments: A) -> Result<Launch<A>, (A, Error)> {
        let submission = self.submit(&arguments.values());
        match submission {
            Ok(submission) => Ok(Launch::new(arguments, submission)),
            Err(cause) => {
                launch::conclude(&arguments.values(), &Err(cause.clone()));
                Err((arguments, cause))
            }
        }
    }

    /// Queues a launch on [`InFlight`] buffers and returns at once, so that many can follow one
    /// another with no download between them. Launches in other slots that use the same buffers
    /// run in the order in which they were queued.
    ///
    /// The result can be dropped: [`InFlight::wait`] reports a failure too.
    pub fn enqueue(&mut self, arguments: impl QueuedArguments) -> Result<Launch<()>> {
        Ok(Launch::new((), self.submit(&arguments.values())?))
    }

    /// Queues a copy of the buffer to its host memory, after the work queued so far, and returns
    /// at once. On a GPU, later launches go on while it runs, which triples the buffer's room there.
    pub fn download<T: Pod>(&mut self, buffer: &mut InFlight<T>) -> Result<Launch<()>> {
        Ok(Launch::new((), self.lane.download(&buffer.0.storage)?))
    }
}

impl std::fmt::Debug for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "slot for {}", self.lane.unit)
    }
}
