//! The shell as the master of a kernel's AXI4-Lite port, with one access in progress at a time.

use std::collections::VecDeque;

use super::channel::{Beat, Checked, Cycle, FromKernel, ToKernel, broke_protocol, violation};
use super::model::{Model, Signal};

/// A port that is silent for this long has hung.
const ANSWER_CYCLES: u64 = 65_536;
/// A poll that is unanswered for this long keeps the clock running. It is less than any stall limit, so that a
/// silent port is reported as silent, and not as a stalled kernel.
const SLOW_CYCLES: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// An offset and a value.
    Write(u32, u32),
    /// A read on behalf of the host.
    Read(u32),
    /// The shell's own read of the control register, to see whether a launch is done.
    Poll,
}

pub(super) struct Answer {
    pub access: Access,
    pub value: u32,
    /// The response signal, if it showed an error.
    pub error_signal: Option<&'static str>,
}

pub(super) struct ControlPort {
    /// AW, W and AR, each with whether the present access has yet to use it.
    requests: [(ToKernel, bool); 3],
    /// B and R, each with its response signal.
    answers: [(FromKernel, Signal); 2],
    awaddr: Signal,
    wdata: Signal,
    araddr: Signal,
    rdata: Signal,
    pub queue: VecDeque<Access>,
    /// The access in progress, and the cycle in which it began.
    current: Option<(Access, u64)>,
}

impl ControlPort {
    pub fn new(model: &Model, port: &str) -> Self {
        let [awaddr, wdata, wstrb, araddr, rdata] =
            ["awaddr", "wdata", "wstrb", "araddr", "rdata"].map(|signal| model.signal(port, signal));
        wstrb.set(0xf);
        let answer = |channel: &str| {
            (FromKernel::new(model, port, channel, &["data", "resp"]), model.signal(port, &format!("{channel}resp")))
        };
        Self {
            requests: ["aw", "w", "ar"].map(|channel| (ToKernel::new(model, port, channel), false)),
            answers: ["b", "r"].map(answer),
            awaddr,
            wdata,
            araddr,
            rdata,
            queue: VecDeque::new(),
            current: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.current.is_none() && self.queue.is_empty()
    }

    /// Whether it has more to do than the shell's own polling, or a poll is going unanswered.
    pub fn has_work(&self, now: &Cycle) -> bool {
        !self.queue.is_empty()
            || self.current.is_some_and(|(access, since)| access != Access::Poll || now.cycle - since > SLOW_CYCLES)
    }

    pub fn sample(&mut self, now: &Cycle) -> Checked<Option<Answer>> {
        for (channel, is_due) in &mut self.requests {
            *is_due &= channel.sample() != Beat::Taken;
        }
        let is_asked = self.requests.iter().all(|(_, is_due)| !is_due);
        let awaited = self.current.map(|(access, _)| usize::from(!matches!(access, Access::Write(..))));
        let mut answer = None;
        for (number, (channel, response)) in self.answers.iter_mut().enumerate() {
            let due_here = if is_asked && awaited == Some(number) { self.current } else { None };
            match (channel.sample()?, due_here) {
                (Beat::None, _) | (Beat::Waiting, Some(_)) => {}
                (Beat::Taken, Some((access, _))) => {
                    let error_signal = (response.get() >= Some(2)).then_some(response.name);
                    answer = Some(Answer { access, value: self.rdata.get().unwrap_or(0) as u32, error_signal });
                }
                (_, None) => {
                    let valid = channel.valid_name();
                    return broke_protocol(format!(
                        "{valid} is high with no request to answer; raise it only after the request is taken"
                    ));
                }
            }
        }
        match self.current {
            Some(_) if answer.is_some() => self.current = None,
            Some((access, since)) if now.cycle - since > ANSWER_CYCLES => {
                let missing = self.requests.iter().find_map(|(channel, _)| channel.awaited());
                let missing = missing.unwrap_or(self.answers[awaited.unwrap_or(0)].0.valid_name());
                let detail = format!(
                    "{missing} has been low for {ANSWER_CYCLES} cycles of {access}; on a card that trips the firewall"
                );
                return violation("stopped answering on its control port", detail);
            }
            _ => {}
        }
        Ok(answer)
    }

    /// Sets the port's inputs for the next cycle. If `polls` is set, it reads the control register whenever it has
    /// nothing else to do.
    pub fn drive(&mut self, polls: bool, now: &Cycle) {
        if self.current.is_none()
            && let Some(access) = self.queue.pop_front().or(polls.then_some(Access::Poll))
        {
            self.current = Some((access, now.cycle));
            match access {
                Access::Write(offset, value) => {
                    self.awaddr.set(offset.into());
                    self.wdata.set(value.into());
                }
                Access::Read(offset) => self.araddr.set(offset.into()),
                Access::Poll => self.araddr.set(0),
            }
            let is_write = matches!(access, Access::Write(..));
            [self.requests[0].1, self.requests[1].1, self.requests[2].1] = [is_write, is_write, !is_write];
        }
        for (channel, is_due) in &mut self.requests {
            channel.drive(*is_due, now);
        }
        for (channel, _) in &self.answers {
            channel.drive(true, now);
        }
    }
}

impl std::fmt::Display for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Write(offset, _) => write!(f, "a write to register {offset:#04x}"),
            Self::Read(offset) => write!(f, "a read of register {offset:#04x}"),
            Self::Poll => Self::Read(0).fmt(f),
        }
    }
}
