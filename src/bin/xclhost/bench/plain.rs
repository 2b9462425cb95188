//! The hosts that `xclhost bench` measures against: raw OpenCL calls, with no checks, no bookkeeping and no timestamps.
//!
//! The library makes its queue, kernel object and buffers, so that both sides have the same kind of memory.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};

use opencl3::command_queue as cl;
use opencl3::error_codes::{CL_INVALID_OPERATION, CL_SUCCESS};
use opencl3::event::{release_event, wait_for_events};
use opencl3::kernel::set_kernel_arg;
use opencl3::memory::CL_MIGRATE_MEM_OBJECT_HOST;
use opencl3::types::CL_NON_BLOCKING;
use xclhost::xclbin::ArgKind;
use xclhost::{Buffer, BufferHandles, DeviceKind, Result, Signature, Slot, SlotHandles};
use xclhost_base::{Cause, bail};

use super::error::BenchError;

/// One OpenCL call. Buffers are named by their position.
pub enum Command<'a> {
    /// From the buffers' pinned host copies.
    Upload(&'a [usize]),
    /// To a buffer's pinned host copy.
    Download(usize),
    /// These bytes, from a buffer's pinned host copy.
    UploadPart(usize, Range<usize>),
    /// These bytes, to a buffer's pinned host copy.
    DownloadPart(usize, Range<usize>),
    /// From any memory.
    Write(usize, &'a [u8]),
    /// To any memory.
    Read(usize, &'a mut [u8]),
    /// From one buffer to another, on the device.
    Copy { from: usize, to: usize },
    /// Makes a buffer the kernel's argument with this index.
    Bind { argument: usize, buffer: usize },
    /// With this many work-items in groups of this size. On a card it is a task.
    Launch(usize, usize),
    /// What follows goes to the queue with this position, and so runs beside what is in the others.
    Queue(usize),
}

/// The value of a scalar argument.
#[derive(Clone, Copy)]
pub enum Scalar {
    Count(usize),
    Float(f32),
}

pub struct PlainHost {
    queues: Vec<*mut c_void>,
    kernel: *mut c_void,
    buffers: Vec<BufferHandles>,
    is_card: bool,
    /// Whether every call asks for an event, as those of most wrappers do. That takes a GPU's driver a little time.
    pub takes_events: bool,
    /// The event of the download that [`Self::start`] ended with, until that has been waited for.
    started: Option<*mut c_void>,
    /// These own the objects above, and are not otherwise used.
    _buffers: Vec<Buffer<u8>>,
    slots: Vec<Slot>,
}

// SAFETY: OpenCL objects may be used from any thread, and setting an argument needs `&mut self`.
unsafe impl Send for PlainHost {}

impl PlainHost {
    /// A host on the slot's compute unit, with an uploaded buffer for each `(argument, bytes)`.
    pub fn new(
        mut slot: Slot,
        signature: &Signature,
        buffers: &[(&str, usize)],
        scalars: &[(&str, Scalar)],
    ) -> Result<Self> {
        slot.set_timed(false)?;
        let mut owned = buffers.iter().map(|&(name, size)| slot.input_bytes(name, size)).collect::<Result<Vec<_>>>()?;
        let SlotHandles { queue, kernel, .. } = slot.opencl_handles()?;
        let mut host = Self {
            queues: vec![queue],
            kernel,
            buffers: owned.iter_mut().map(Buffer::opencl_handles).collect::<Result<_>>()?,
            is_card: slot.device().kind() == DeviceKind::Card,
            takes_events: true,
            started: None,
            _buffers: owned,
            slots: vec![slot],
        };
        for &(name, value) in scalars {
            host.set_scalar(signature, name, value)?;
        }
        let all: Vec<usize> = (0..buffers.len()).collect();
        let mut commands = Vec::new();
        for (buffer, (name, _)) in buffers.iter().enumerate() {
            let argument = signature.parameters()[signature.position(name)?].index();
            commands.push(Command::Bind { argument, buffer });
        }
        commands.push(Command::Upload(&all));
        host.run(&mut commands)?;
        Ok(host)
    }

    /// Takes the queue of another slot on the same device, for [`Command::Queue`].
    pub fn add_queue(&mut self, mut slot: Slot) -> Result<()> {
        slot.set_timed(false)?;
        self.queues.push(slot.opencl_handles()?.queue);
        self.slots.push(slot);
        Ok(())
    }

    fn set_scalar(&mut self, signature: &Signature, name: &str, value: Scalar) -> Result<()> {
        let parameter = &signature.parameters()[signature.position(name)?];
        let (Some(number), ArgKind::Scalar) = (parameter.number(), parameter.kind()) else {
            bail!(BenchError::NotANumber { name: name.to_owned(), type_name: parameter.type_name().to_owned() });
        };
        let mut bytes = match value {
            Scalar::Count(count) => count.to_le_bytes().to_vec(),
            Scalar::Float(float) => float.to_le_bytes().to_vec(),
        };
        bytes.resize(parameter.size().unwrap_or(number.size), 0);
        // SAFETY: the argument is a scalar, and the driver copies the bytes before it returns.
        unsafe { set_kernel_arg(self.kernel, parameter.index() as u32, bytes.len(), bytes.as_ptr().cast()) }
            .map_err(refused)
    }

    /// The pinned host copies of the first `N` buffers.
    pub fn host<const N: usize, T: bytemuck::Pod>(&mut self) -> [&mut [T]; N] {
        assert!(self.started.is_none());
        std::array::from_fn(|buffer| {
            let BufferHandles { host, size, .. } = self.buffers[buffer];
            // SAFETY: each buffer has its own memory, which `self` keeps, and no transfer is running.
            bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(host, size) })
        })
    }

    /// Enqueues the commands, and waits for them all.
    pub fn run(&mut self, commands: &mut [Command<'_>]) -> Result<()> {
        let (mut current, mut last) = (0, 0);
        let enqueued = commands.iter_mut().try_for_each(|command| {
            if let Command::Queue(next) = *command {
                self.flush(self.queues[current])?;
                (current, last) = (next, last.max(next));
            }
            // SAFETY: the queues are finished below, while everything is still borrowed.
            unsafe { self.enqueue(self.queues[current], command, None, self.takes_events) }?.map_or(Ok(()), release)
        });
        let finished = self.queues[..=last].iter().rev().map(|&queue| cl::finish(queue)).fold(Ok(()), Result::and);
        enqueued.and(finished).map_err(refused)
    }

    /// Starts uploading the buffers `inputs`, a launch, and downloading the buffer `output`. With `shared`, the
    /// uploads go to that host's first queue and the rest to its second. [`Self::wait`] must come next.
    pub fn start(
        &mut self,
        inputs: &[usize],
        launch: Command<'static>,
        output: usize,
        shared: Option<&Self>,
    ) -> Result<()> {
        assert!(self.started.is_none());
        let [first, second] = shared.map_or([self.queues[0]; 2], |shared| [shared.queues[0], shared.queues[1]]);
        // SAFETY: the commands use only this host's buffers, which it neither gives out nor frees before they end.
        let enqueue =
            |queue, mut command, after, wants_event| unsafe { self.enqueue(queue, &mut command, after, wants_event) };
        let enqueued = enqueue(first, Command::Upload(inputs), None, first != second).and_then(|uploaded| {
            let flushed = if uploaded.is_some() { self.flush(first) } else { Ok(()) };
            let launched = flushed.and_then(|()| enqueue(second, launch, uploaded, false));
            uploaded.map_or(Ok(()), release).and(launched)?;
            let downloaded = enqueue(second, Command::Download(output), None, true)?;
            self.flush(second).map(|()| downloaded)
        });
        if enqueued.is_err() {
            let _ = (cl::finish(first), cl::finish(second));
        }
        self.started = enqueued.map_err(refused)?;
        Ok(())
    }

    /// Waits for what [`Self::start`] began, and says whether there was anything.
    pub fn wait(&mut self) -> Result<bool> {
        let Some(event) = self.started.take() else { return Ok(false) };
        wait_for_events(&[event]).and(release(event)).map(|()| true).map_err(refused)
    }

    fn flush(&self, queue: *mut c_void) -> Result<(), i32> {
        // XRT starts work without a flush, and its flush would wait for the work.
        if self.is_card { Ok(()) } else { cl::flush(queue) }
    }

    /// Enqueues a command that runs `after` an event, and gives its own if the caller `wants_event`. This calls the
    /// driver through `cl3`, because the functions of `opencl3` always ask for one.
    ///
    /// # Safety
    /// The buffers and the command's slices must be left alone until it has ended.
    unsafe fn enqueue(
        &self,
        queue: *mut c_void,
        command: &mut Command<'_>,
        after: Option<*mut c_void>,
        wants_event: bool,
    ) -> Result<Option<*mut c_void>, i32> {
        let driver = cl3::load_library().as_ref().map_err(|_| CL_INVALID_OPERATION)?;
        let (buffers, kernel, mut event) = (&self.buffers, self.kernel, null_mut());
        let (count, list) = after.as_ref().map_or((0, null()), |after| (1, std::ptr::from_ref(after)));
        let out = if wants_event { &raw mut event } else { null_mut() };
        let raw = |buffer: usize| buffers[buffer].memory;
        // The driver refuses bytes that are outside the buffer, and the host's copy has the buffer's size.
        let write = |to, bytes: Range<usize>, from: *const u8| {
            let (at, size) = (bytes.start, bytes.len());
            driver.clEnqueueWriteBuffer(queue, raw(to), CL_NON_BLOCKING, at, size, from.cast(), count, list, out)
        };
        let read = |from, bytes: Range<usize>, to: *mut u8| {
            let (at, size) = (bytes.start, bytes.len());
            driver.clEnqueueReadBuffer(queue, raw(from), CL_NON_BLOCKING, at, size, to.cast(), count, list, out)
        };
        let migrate = |buffers: &[*mut c_void], flags| {
            driver.clEnqueueMigrateMemObjects(queue, buffers.len() as u32, buffers.as_ptr(), flags, count, list, out)
        };
        let (host, size) = (|buffer: usize| buffers[buffer].host, |buffer: usize| buffers[buffer].size);
        let status = match command {
            Command::Upload(list) if self.is_card => {
                migrate(&list.iter().map(|&buffer| raw(buffer)).collect::<smallvec::SmallVec<[_; 4]>>(), 0)
            }
            Command::Upload(list) => {
                let Some((&last, others)) = list.split_last() else { return Ok(None) };
                for buffer in others.chunks(1) {
                    // SAFETY: the caller's promise covers these buffers.
                    unsafe { self.enqueue(queue, &mut Command::Upload(buffer), after, self.takes_events) }?
                        .map_or(Ok(()), release)?;
                }
                write(last, 0..size(last), host(last))
            }
            Command::Download(buffer) if self.is_card => migrate(&[raw(*buffer)], CL_MIGRATE_MEM_OBJECT_HOST),
            Command::Download(buffer) => read(*buffer, 0..size(*buffer), host(*buffer)),
            Command::UploadPart(buffer, bytes) => {
                write(*buffer, bytes.clone(), host(*buffer).wrapping_add(bytes.start))
            }
            Command::DownloadPart(buffer, bytes) => {
                read(*buffer, bytes.clone(), host(*buffer).wrapping_add(bytes.start))
            }
            Command::Write(buffer, bytes) => write(*buffer, 0..bytes.len(), bytes.as_ptr()),
            Command::Read(buffer, bytes) => read(*buffer, 0..bytes.len(), bytes.as_mut_ptr()),
            Command::Copy { from, to } => {
                driver.clEnqueueCopyBuffer(queue, raw(*from), raw(*to), 0, 0, size(*from), count, list, out)
            }
            Command::Bind { argument, buffer } => {
                let memory = raw(*buffer);
                // SAFETY: the value is a live buffer's handle, which the driver copies.
                unsafe { set_kernel_arg(kernel, *argument as u32, size_of_val(&memory), (&raw const memory).cast()) }?;
                return Ok(None);
            }
            Command::Launch(..) if self.is_card => driver.clEnqueueTask(queue, kernel, count, list, out),
            Command::Launch(items, group) => {
                let items = items.next_multiple_of(*group);
                driver.clEnqueueNDRangeKernel(queue, kernel, 1, null(), &items, group, count, list, out)
            }
            Command::Queue(_) => return Ok(None),
        };
        // `None` means that the library has no such function.
        match status.unwrap_or(CL_INVALID_OPERATION) {
            CL_SUCCESS => Ok(wants_event.then_some(event)),
            refusal => Err(refusal),
        }
    }
}

impl Drop for PlainHost {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

fn release(event: *mut c_void) -> Result<(), i32> {
    // SAFETY: this file releases each event that it was given once, and does not use it afterwards.
    unsafe { release_event(event) }
}

fn refused(code: i32) -> xclhost::Error {
    BenchError::PlainHost { code }.into_error()
}
