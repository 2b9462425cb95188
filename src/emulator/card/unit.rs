//! A compute unit: registers in front, and behind them a thread that feeds a worker process.
//! Each unit has its own worker, so units run side by side and keep their own statics.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::Reporter;
use super::memory::{Buffer, Memory};
use super::registers::Registers;
use crate::emulator::worker::{Job, Stopper, Value, Worker};
use crate::support::lock;
use crate::xclbin::{Arg, ArgKind, ComputeUnit, Kernel};

/// XRT polls a running unit without pause. Holding each answer back this long, unless the kernel
/// ends first, leaves the CPU to the kernel and delays other traffic little.
const POLL_DELAY: Duration = Duration::from_micros(250);

pub(super) struct Unit {
    args: Vec<Arg>,
    shared: Arc<Shared>,
    thread: Option<(Sender<Start>, JoinHandle<()>)>,
}

/// A job and the buffers that it keeps open, or why the arguments make no job.
type Start = Result<(Job, Vec<Buffer>), String>;

struct Shared {
    registers: Mutex<Registers>,
    finished: Condvar,
    stopper: Stopper,
}

/// What a unit runs.
pub(super) struct Code {
    pub library: PathBuf,
    /// Whether `xclhost build` made it.
    pub ours: bool,
}

impl Unit {
    pub fn new(kernel: &Kernel, unit: &ComputeUnit, code: Arc<Code>, reporter: Arc<Reporter>) -> std::io::Result<Self> {
        let registers = Mutex::new(Registers::new(unit.control == "ap_ctrl_chain"));
        let shared = Arc::new(Shared { registers, finished: Condvar::new(), stopper: Stopper::default() });
        let (starts, queue) = channel();
        let runner =
            Runner { kernel: kernel.name.clone(), unit: unit.name.clone(), code, reporter, shared: shared.clone() };
        let thread = std::thread::Builder::new().spawn(move || runner.run(&queue))?;
        Ok(Self { args: kernel.args.clone(), shared, thread: Some((starts, thread)) })
    }

    pub fn write(&self, offset: usize, words: &[u32], memory: &Memory) {
        let mut registers = lock(&self.shared.registers);
        if let (true, Some((starts, _))) = (registers.write(offset, words), &self.thread) {
            // The thread ends only when the unit is dropped.
            let _ = starts.send(self.decode(&registers, memory));
        }
    }

    pub fn read(&self, offset: usize) -> u32 {
        let registers = lock(&self.shared.registers);
        let waited = self
            .shared
            .finished
            .wait_timeout_while(registers, POLL_DELAY, |registers| offset == 0 && registers.is_busy());
        waited.unwrap_or_else(std::sync::PoisonError::into_inner).0.read(offset)
    }

    fn decode(&self, registers: &Registers, memory: &Memory) -> Start {
        let (mut values, mut buffers) = (Vec::new(), Vec::new());
        for arg in &self.args {
            let bytes = registers
                .argument(arg.offset, arg.size)
                .ok_or_else(|| format!("has `{}` outside its registers", arg.name))?;
            values.push(match arg.kind {
                ArgKind::Scalar => Value::Bytes(bytes.to_vec()),
                ArgKind::Buffer => {
                    let address = bytes.iter().rev().fold(0, |address, &byte| address << 8 | u64::from(byte));
                    match memory.locate(address, 1) {
                        Some((buffer, start)) => {
                            buffers.push(buffer.clone());
                            Value::Pointer { buffer: buffer.id, path: buffer.path(), offset: buffer.offset, size: buffer.size, start }
                        }
                        None if address == 0 => Value::Bytes(vec![0; size_of::<usize>()]),
                        None => return Err(format!("was given the address {address:#x} for `{}`, which is in no buffer; was the buffer freed?", arg.name)),
                    }
                }
                _ => return Err(format!("has the stream or local argument `{}`, which the emulated card does not support", arg.name)),
            });
        }
        Ok((Job { values }, buffers))
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        self.shared.stopper.stop();
        if let Some((starts, thread)) = self.thread.take() {
            drop(starts);
            let _ = thread.join();
        }
    }
}

struct Runner {
    kernel: String,
    unit: String,
    code: Arc<Code>,
    reporter: Arc<Reporter>,
    shared: Arc<Shared>,
}

impl Runner {
    fn run(&self, queue: &Receiver<Start>) {
        let mut worker = None;
        for start in queue {
            let outcome = start.and_then(|(job, _buffers)| self.execute(&mut worker, &job));
            if self.shared.stopper.is_stopped() {
                return;
            }
            // The report comes before done, so a host that sees the one finds the other.
            if let Err(what) = outcome {
                self.reporter
                    .fault(Some(&self.unit), format!("kernel {} (compute unit {}) {what}", self.kernel, self.unit));
            }
            lock(&self.shared.registers).finish();
            self.shared.finished.notify_all();
        }
    }

    /// A worker that fails is dropped, and the next launch gets a fresh one.
    fn execute(&self, kept: &mut Option<Worker>, job: &Job) -> Result<(), String> {
        let mut worker = match kept.take() {
            Some(worker) => worker,
            None => Worker::start(&self.code.library, &self.kernel, self.code.ours, &self.shared.stopper)
                .map_err(|cause| format!("could not be started: {cause}"))?,
        };
        worker.run(job)?;
        *kept = Some(worker);
        Ok(())
    }
}
