//! The backend for a kernel that was compiled from C++ or OpenCL C. Each compute unit has a worker process of
//! its own, so units run side by side and keep their own statics.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;

use super::inbox::{Inbox, Received};
use super::interface::{Backend, Event, Waker};
use crate::card::launch::Launch;
use crate::card::memory::Memory;
use crate::card::plan::{Plan, UnitPlan};
use crate::card::registers::Registers;
use crate::card::reporter::{Reporter, WarningKey};
use crate::card::{fault_messages, host_mistakes, stream_messages};
use crate::fabric::Wait;
use crate::simulation::{StreamFigures, UnitFigures};
use crate::worker::{Kind, Report, Setup, StageState, StreamUse, Worker};
use crate::{debugger, source_lines};

/// The most threads that a report describes. A kernel may have hundreds of tasks.
const THREADS_SHOWN: usize = 16;

pub(super) struct CompiledKernel {
    plan: Arc<Plan>,
    unit: usize,
    reporter: Arc<Reporter>,
    waker: Waker,
    process: Option<Process>,
    /// How many threads were last asked where they are, and the answers that have come.
    threads_asked: usize,
    traces: Vec<Report>,
    traced_stages: Vec<StageState>,
}

struct Process {
    worker: Worker,
    inbox: Inbox<Report>,
    /// The launch that it is running.
    launch: Option<Launch>,
    /// The last report of why it is about to end. A crash sends a second one that adds the call stack.
    fatal: Option<Report>,
    /// What it has described since its last report.
    stages: Vec<StageState>,
    streams: Vec<StreamUse>,
}

impl CompiledKernel {
    pub fn new(plan: Arc<Plan>, unit: usize, reporter: Arc<Reporter>, waker: Waker) -> Self {
        Self {
            plan,
            unit,
            reporter,
            waker,
            process: None,
            threads_asked: 0,
            traces: Vec::new(),
            traced_stages: Vec::new(),
        }
    }

    fn unit_plan(&self) -> &UnitPlan {
        &self.plan.units[self.unit]
    }

    fn start_process(&self) -> io::Result<Process> {
        let unit = self.unit_plan();
        let setup = Setup {
            measures_streams: self.reporter.stream_figures.is_some(),
            figures: Some(UnitFigures::new(self.reporter.card, &unit.kernel, &unit.name)),
            has_debugger: debugger::claim(&unit.kernel.name, &unit.name, unit.is_free_running()),
            ..self.plan.worker_setup(self.unit)
        };
        let worker = Worker::start(&setup, self.plan.built_by_xclhost, unit.kernel.sanitized)?;
        let inbox = Inbox::new(worker.reports()?, self.waker.clone())?;
        Ok(Process { worker, inbox, launch: None, fatal: None, stages: Vec::new(), streams: Vec::new() })
    }
}

/// Adds a stream to the simulation report, if one was asked for.
fn record(reporter: &Reporter, plan: &UnitPlan, stream: &StreamUse) {
    let Some(files) = &reporter.stream_figures else { return };
    let StreamUse { name, declared_at, depth, peak, needed, .. } = stream.clone();
    let streams = vec![StreamFigures { name, declared_at, depth, peak, needed }];
    if let Err(cause) = files.add(&UnitFigures { streams, ..UnitFigures::new(reporter.card, &plan.kernel, &plan.name) })
    {
        reporter.fault(Some(&plan.name), format!("the figures of {plan} could not be written: {cause}"));
    }
}

/// The same streams are warned of again only if one needs about twice as much.
fn shallow_key(unit: usize, streams: &[StreamUse]) -> WarningKey {
    let mut hasher = DefaultHasher::new();
    for stream in streams {
        (&stream.name, &stream.declared_at, stream.peak.checked_ilog2()).hash(&mut hasher);
    }
    WarningKey { unit, place: hasher.finish(), arg: None }
}

impl Backend for CompiledKernel {
    fn required_buffers(&self, _: usize) -> Vec<usize> {
        self.unit_plan().buffer_arguments()
    }

    fn decode_launch(&self, _: usize, registers: &Registers, memory: &Memory) -> Result<Launch, String> {
        Launch::decode(self.unit_plan(), registers, memory)
    }

    fn start(&mut self, _: usize, launch: &Launch, is_restart: bool) -> Result<(), String> {
        let process = match self.process.take() {
            Some(process) => process,
            None => self.start_process().map_err(|cause| fault_messages::not_started(&cause))?,
        };
        host_mistakes::check_banks(&self.plan, self.unit_plan(), launch, &self.reporter);
        let process = self.process.insert(process);
        process.worker.run(&launch.begin(&self.plan.fabric, is_restart));
        process.launch = Some(launch.clone());
        // A kernel with tasks may be asleep on its ports.
        self.plan.units[self.unit].status.bell().ring(&self.plan.fabric);
        Ok(())
    }

    fn next_event(&mut self) -> Option<Event> {
        let (unit, plan, process) = (self.unit, &self.plan.units[self.unit], self.process.as_mut()?);
        while let Received::Message(report) = process.inbox.take()? {
            match report.kind() {
                Kind::Done => {
                    process.launch = None;
                    return Some(Event::Done { unit });
                }
                Kind::Fatal => process.fatal = Some(report),
                Kind::ReadUnsynced => {
                    if let Some(launch) = &process.launch {
                        host_mistakes::read_unsynced(&self.plan, unit, launch, report, &self.reporter);
                    }
                }
                Kind::Trace => {
                    self.traces.push(report);
                    self.traced_stages.append(&mut process.stages);
                }
                Kind::Stage => process.stages.push(StageState::read(&report)),
                Kind::Stream => {
                    let stream = StreamUse::read(&report);
                    record(&self.reporter, plan, &stream);
                    if stream.is_too_shallow {
                        process.streams.push(stream);
                    }
                }
                Kind::ShallowStreams => {
                    let (stages, streams) = (std::mem::take(&mut process.stages), std::mem::take(&mut process.streams));
                    let what = || stream_messages::shallow_streams(&self.plan, plan, &stages, &streams);
                    if self.reporter.refuses_shallow_streams {
                        return Some(Event::Fault { unit, what: what() });
                    }
                    self.reporter.warn_once(shallow_key(unit, &streams), || format!("{plan} {}", what()));
                }
                Kind::Deadlock => {
                    return Some(Event::Fault {
                        unit,
                        what: stream_messages::deadlock(&self.plan, plan, &process.stages),
                    });
                }
                Kind::Warning | Kind::ReadOutside => {
                    let key = WarningKey { unit, place: report.frames[0], arg: report.missed_argument() };
                    self.reporter.warn_once(key, || {
                        format!("{plan} {}", fault_messages::from_report(plan, process.launch.as_ref(), &report))
                    });
                }
            }
        }
        let ending = process.worker.end();
        let what = match &process.fatal {
            Some(report) => fault_messages::from_report(plan, process.launch.as_ref(), report),
            None => fault_messages::process_ended(ending),
        };
        Some(Event::Fault { unit, what })
    }

    fn stop(&mut self) {
        self.process = None;
    }

    fn request_state(&mut self, _: usize) {
        self.traces.clear();
        self.traced_stages.clear();
        self.threads_asked = 0;
        if let Some(Process { worker, .. }) = &self.process {
            for thread in worker.threads().into_iter().take(THREADS_SHOWN) {
                worker.request_trace(thread);
                self.threads_asked += 1;
            }
        }
    }

    fn has_state(&self, _: usize) -> bool {
        self.traces.len() >= self.threads_asked
    }

    fn state(&self, _: usize) -> Vec<String> {
        let unit = self.unit_plan();
        let waits = unit.status.waits(&self.plan.fabric);
        let stacks: Vec<&[u64]> = self.traces.iter().map(|trace| &trace.frames[..]).collect();
        let mut phrases = stream_messages::stage_states(&self.plan, unit, &self.traced_stages);
        for (trace, line) in self.traces.iter().zip(source_lines::of_stacks(&unit.library.path, &stacks)) {
            let wait = waits.iter().find(|(thread, _)| *thread == trace.thread).map(|(_, wait)| *wait);
            // A scheduler of stages has described every wait.
            let is_told = if unit.kernel.has_stages {
                let is_idle = self.process.as_ref().is_some_and(|process| process.launch.is_none());
                waits.is_empty() && line.is_some() && !is_idle
            } else {
                wait.is_some() || line.is_some()
            };
            if is_told {
                phrases.push(fault_messages::thread_state(&self.plan, unit, trace, wait, line));
            }
        }
        if phrases.is_empty() {
            // On a busy machine no trace may come in time. The status still has these waits, though not their lines.
            let known = waits.iter().filter(|(_, wait)| !matches!(wait, Wait::Inner(_)));
            let no_trace = Report::new(Kind::Trace);
            phrases.extend(
                known.map(|&(_, wait)| fault_messages::thread_state(&self.plan, unit, &no_trace, Some(wait), None)),
            );
        }
        if self.process.as_ref().is_some_and(|process| process.launch.is_none()) {
            phrases.push("has finished, and has not been launched again".to_owned());
        }
        phrases
    }

    fn thread_count(&self) -> usize {
        self.process.as_ref().map_or(0, |process| process.worker.threads().len())
    }
}
