//! A kernel object and its queue: the part of a slot that buffers and running work keep alive.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::NdRange;
use super::arguments::{Access, Value};
use super::parameter::Parameter;
use super::storage::Storage;
use super::submission::{Phase, Submission};
use super::unit::Unit;
use crate::error::{Result, bail, error};
use crate::opencl::{Event, Grid, KernelObject, Queue};
use crate::support::{lock, text};

pub(super) struct Lane {
    pub kernel: Mutex<KernelObject>,
    queue: Queue,
    pub timeout: Mutex<Option<Duration>>,
    /// Set when work timed out. Whatever is queued behind it may never run.
    pub stuck: AtomicBool,
    pub unit: Arc<Unit>,
}

/// A kernel whose arguments are set.
struct Start<'a> {
    kernel: &'a KernelObject,
    grid: Option<Grid>,
}

impl Lane {
    pub fn new(unit: &Arc<Unit>) -> Result<Arc<Self>> {
        let (kernel, queue) = (Mutex::new(unit.kernel_object()?), unit.device.context()?.queue()?);
        Ok(Arc::new(Self {
            kernel,
            queue,
            timeout: Mutex::default(),
            stuck: AtomicBool::new(false),
            unit: unit.clone(),
        }))
    }

    /// Checks the arguments, and enqueues the uploads, the kernel and the downloads.
    pub fn launch(self: &Arc<Self>, values: &[Value<'_>], range: Option<&NdRange>) -> Result<Arc<Submission>> {
        let mut kernel = lock(&self.kernel);
        let prepared =
            self.set_arguments(&mut kernel, values).and_then(|buffers| Ok((buffers, self.grid(values, range)?)));
        let (buffers, grid) = prepared.map_err(|e| e.about(&self.unit))?;
        // OpenCL 1.2 refuses an empty range.
        let is_empty = grid.as_ref().is_some_and(|grid| grid.global.contains(&0));
        self.submit(buffers, (!is_empty).then_some(Start { kernel: &kernel, grid }))
    }

    /// Enqueues a download alone.
    pub fn download(self: &Arc<Self>, storage: &Storage) -> Result<Arc<Submission>> {
        storage.check_device(&self.unit).map_err(|e| e.about(&self.unit))?;
        self.submit(vec![(storage, Access::WriteAndDownload)], None)
    }

    fn set_arguments<'a>(&self, kernel: &mut KernelObject, values: &[Value<'a>]) -> Result<Vec<(&'a Storage, Access)>> {
        let unit = &self.unit;
        if values.len() != unit.parameters.len() {
            let missing = unit
                .parameters
                .get(values.len())
                .map(|next| format!(", so `{}` is missing", next.name))
                .unwrap_or_default();
            bail!(
                Input,
                "{} takes {}, but was given {}{missing}",
                unit.signature(),
                text::count(unit.parameters.len(), "argument"),
                values.len()
            );
        }
        let mut buffers = Vec::new();
        for (parameter, value) in unit.parameters.iter().zip(values) {
            let set = match *value {
                Value::Scalar(scalar) => {
                    let bytes = parameter.encode(scalar)?;
                    // SAFETY: `encode` has checked that the parameter is a scalar.
                    unsafe { kernel.set_scalar(parameter.index, &bytes) }
                }
                Value::Buffer(storage, access) => {
                    storage.check_use(unit, parameter, access)?;
                    buffers.push((storage, access));
                    kernel.set_buffer(parameter.index, storage.memory())
                }
            };
            set.map_err(|e| e.about(format_args!("`{}` ({})", parameter.name, parameter.type_name)))?;
        }
        Ok(buffers)
    }

    /// `None` is a task.
    fn grid(&self, values: &[Value<'_>], range: Option<&NdRange>) -> Result<Option<Grid>> {
        let unit = &self.unit;
        let one_group = NdRange::new(unit.required_work_group.unwrap_or_default());
        let range = range.or(unit.range.as_ref()).or(unit.required_work_group.map(|_| &one_group));
        let count = |name: &str| {
            let position = Parameter::find(&unit.parameters, name).map_err(|e| e.about("`global`"))?;
            let count = match values[position] {
                Value::Scalar(scalar) => scalar.integer().and_then(|count| count.try_into().ok()),
                Value::Buffer(..) => None,
            };
            count.ok_or_else(|| {
                error!(Input, "`global` comes from `{name}`, which must be an integer that is not negative")
            })
        };
        range.filter(|_| unit.takes_range).map(|range| range.resolve(unit.required_work_group, count)).transpose()
    }

    fn submit(
        self: &Arc<Self>,
        mut buffers: Vec<(&Storage, Access)>,
        start: Option<Start<'_>>,
    ) -> Result<Arc<Submission>> {
        if self.stuck.load(Ordering::Relaxed) {
            bail!(
                Timeout,
                "{}: earlier work in this slot timed out and may still be running, so it takes no more",
                self.unit
            );
        }
        // Threads may share inputs, so every launch locks its buffers in the same order, each once.
        buffers.sort_by_key(|&(storage, _)| std::ptr::from_ref(storage));
        buffers.dedup_by_key(|&mut (storage, _)| std::ptr::from_ref(storage));
        let mut states: Vec<_> = buffers.iter().map(|(storage, _)| storage.state()).collect();
        let mut earlier = Vec::new();
        for (state, &(_, access)) in states.iter_mut().zip(&buffers) {
            earlier.extend(state.before(self, access)?);
        }
        let after: Vec<&Event> = earlier.iter().filter_map(|submission| submission.last_event()).collect();

        let mut submission = Submission::new(self)?;
        let mut uploaded = vec![false; buffers.len()];
        let mut enqueue = || {
            // SAFETY, for all three: the submission is recorded in each buffer below, while their
            // locks are still held, and a buffer waits for what it has recorded before the host
            // touches or frees it. A buffer to be downloaded was lent to us exclusively. A new
            // buffer counts as changed by the host, so it is uploaded before any download.
            for (position, (storage, _)) in
                buffers.iter().enumerate().filter(|&(position, _)| states[position].host_is_newer)
            {
                // SAFETY: see above.
                submission.add(Phase::Upload, unsafe { self.queue.upload(storage.memory(), &after) }?);
                uploaded[position] = true;
            }
            if let Some(start) = &start {
                // SAFETY: see above, and `set_arguments` has set them all.
                submission
                    .add(Phase::Compute, unsafe { self.queue.launch(start.kernel, start.grid.as_ref(), &after) }?);
            }
            for (storage, _) in buffers.iter().filter(|(_, access)| *access == Access::WriteAndDownload) {
                // SAFETY: see above.
                submission.add(Phase::Download, unsafe { self.queue.download(storage.memory(), &after) }?);
            }
            self.queue.submit()
        };
        // What was enqueued before a refusal still runs, so it is recorded all the same.
        let refusal = enqueue().err().map(|e| e.about(&self.unit));
        submission.refusal.clone_from(&refusal);
        let submission = Arc::new(submission);
        for ((state, (_, access)), uploaded) in states.iter_mut().zip(&buffers).zip(uploaded) {
            state.record(&submission, *access, uploaded);
        }
        refusal.map_or(Ok(submission), Err)
    }
}
