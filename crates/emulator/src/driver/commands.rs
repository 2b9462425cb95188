//! The scheduler. It takes commands from clients, runs them one at a time on each compute unit, and reports how they
//! end.

use std::fmt::Write as _;
use std::io::Write as _;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use xclhost_base::{OrCannot, strict};

use super::device::{Command, CommandPlan, Device, Unit};
use super::failure::Kind;
use super::ioctl::BufferCopy;
use super::memory::Buffer;
use super::protocol::{Request, Step};
use super::refusal::{Answer, Refusal};
use crate::control_bits::{IDLE, START};

/// The opcodes of commands.
mod opcode {
    pub const START: u32 = 0;
    pub const CONFIGURE: u32 = 2;
    pub const ABORT: u32 = 4;
    pub const WRITE_AND_START: u32 = 5;
    pub const STATISTICS: u32 = 6;
    pub const COPY: u32 = 7;
    pub const START_WITH_PAIRS: u32 = 15;
}

/// The state of a command, which is in the low four bits of its buffer.
#[derive(Clone, Copy)]
pub(super) enum State {
    New = 1,
    Completed = 4,
    Error = 5,
    Aborted = 6,
}

/// The offset of a unit's first argument. The scheduler leaves the registers before it alone.
const FIRST_ARGUMENT: usize = 0x10;
/// How long a launch may go on after its client has closed the unit.
const CLOSE_LIMIT: Duration = Duration::from_millis(500);

/// A command, as its buffer held it when it was submitted.
struct Packet {
    header: u32,
    payload: Vec<u32>,
}

impl Packet {
    fn read(buffer: &Buffer) -> Answer<Self> {
        let place = buffer.mappable().ok_or(Refusal::NotMappable)?;
        let read = |words: &mut [u32], offset: u64| {
            let read = place.file.read_exact_at(bytemuck::cast_slice_mut(words), place.offset + offset);
            read.or_cannot("read a command").map_err(Refusal::Emulator)
        };
        let mut header = [0];
        read(&mut header, 0)?;
        let mut packet = Self { header: header[0], payload: vec![0; (header[0] >> 12 & 0x7ff) as usize] };
        if packet.size() as u64 > buffer.room {
            return Err(packet.malformed());
        }
        read(&mut packet.payload, 4)?;
        Ok(packet)
    }

    fn size(&self) -> usize {
        4 + 4 * self.payload.len()
    }

    fn opcode(&self) -> u32 {
        self.header >> 23 & 0x1f
    }

    fn malformed(&self) -> Refusal {
        Refusal::BadCommand(self.opcode())
    }

    /// For a launch, the masks of the units that may run it, and the words that follow those.
    fn masks_and_rest(&self) -> Answer<(&[u32], &[u32])> {
        self.payload.split_at_checked(1 + (self.header >> 10 & 3) as usize).ok_or_else(|| self.malformed())
    }

    fn arguments(&self) -> Answer<Vec<(u64, Vec<u32>)>> {
        let (_, words) = self.masks_and_rest()?;
        let after = |skipped: usize| words.get(skipped..).unwrap_or_default();
        let pairs = |words: &[u32]| words.as_chunks().0.iter().map(|&[at, word]| (at.into(), vec![word])).collect();
        Ok(match self.opcode() {
            opcode::START_WITH_PAIRS => pairs(words),
            opcode::WRITE_AND_START => pairs(after(6)),
            _ => vec![(FIRST_ARGUMENT as u64, after(FIRST_ARGUMENT / 4).to_vec())],
        })
    }

    /// The handle has 64 bits, so a word of padding comes before it.
    fn command_to_abort(&self) -> Answer<u32> {
        self.payload.get(1).copied().ok_or_else(|| self.malformed())
    }

    fn copy(&self) -> Answer<BufferCopy> {
        let Some(&[from_low, from_high, from, to_low, to_high, to, size, ..]) = self.payload.get(8..) else {
            return Err(self.malformed());
        };
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        Ok(BufferCopy {
            to,
            from,
            size: size.into(),
            to_offset: wide(to_low, to_high),
            from_offset: wide(from_low, from_high),
        })
    }
}

fn set_state(packet: &Buffer, state: State) {
    let Some(place) = packet.mappable() else { return };
    let mut first = [0];
    let _ = place.file.read_exact_at(&mut first, place.offset);
    let _ = place.file.write_all_at(&[first[0] & 0xf0 | state as u8], place.offset);
}

impl Device {
    pub fn execute(&mut self, request: &Request, handle: u32) -> Answer<Option<Step>> {
        if self.client(request.client)?.contexts.is_empty() {
            return Err(Refusal::NoContext);
        }
        let buffer = self.buffer(request.client, handle)?;
        let packet = Packet::read(&buffer)?;
        let (state, step) = match packet.opcode() {
            opcode::START | opcode::WRITE_AND_START | opcode::START_WITH_PAIRS => {
                return self.launch(request, handle, &packet).map(|()| None);
            }
            opcode::CONFIGURE | opcode::STATISTICS => (State::Completed, None),
            opcode::ABORT => (self.abort(request.client, packet.command_to_abort()?), None),
            opcode::COPY => (State::Completed, self.copy(request, packet.copy()?)?),
            _ => return Err(packet.malformed()),
        };
        self.finish(request.client, &buffer, state);
        Ok(step)
    }

    fn launch(&mut self, request: &Request, handle: u32, packet: &Packet) -> Answer<()> {
        self.count_use()?;
        let [is_refused, fails, hangs] = [Kind::LaunchRefused, Kind::LaunchError, Kind::LaunchHang]
            .map(|kind| self.machine.failures.is_due(kind, self.index));
        if is_refused {
            return Err(Refusal::Injected(Errno::EDEADLK));
        }
        let slot = self.image.as_ref().map_or(0, |image| image.slot_size);
        if slot > 0 && packet.size() > slot as usize {
            return Err(Refusal::CommandTooLarge { size: packet.size(), slot });
        }
        let number = self.choose_unit(request.client, packet.masks_and_rest()?.0)?;
        let command = Command {
            client: request.client,
            process: request.process,
            packet: self.buffer(request.client, handle)?,
            handle,
            arguments: packet.arguments()?,
            plan: match (fails, hangs) {
                (true, _) => CommandPlan::Fail,
                (_, true) => CommandPlan::Hang,
                _ => CommandPlan::Run,
            },
            earliest_start: self.link.launch_start(),
        };
        set_state(&command.packet, State::New);
        self.units[number].usage += 1;
        self.units[number].waiting.push_back(command);
        self.start_next(number);
        self.show_units();
        Ok(())
    }

    /// Of the units in the masks that the client has open, the one that has been given the fewest commands.
    fn choose_unit(&mut self, client: u64, masks: &[u32]) -> Answer<usize> {
        let is_marked = |unit: &usize| masks.get(unit / 32).is_some_and(|mask| mask >> (unit % 32) & 1 == 1);
        let open = self.clients.get(&client).into_iter().flat_map(|client| &client.contexts);
        let candidates = open.filter_map(|context| context.unit).filter(is_marked);
        let number = candidates.min_by_key(|&unit| (self.units[unit].usage, unit)).ok_or(Refusal::NoContext)?;
        if self.units[number].is_free_running {
            return Err(Refusal::FreeRunning(self.units[number].name.clone()));
        }
        Ok(number)
    }

    fn start_next(&mut self, number: usize) {
        while self.units[number].running.is_none() {
            if self.units[number].next_start().is_some_and(|start| start > Instant::now()) {
                return;
            }
            let Some(command) = self.units[number].waiting.pop_front() else { return };
            let has_started = match command.plan {
                CommandPlan::Run => self.start(number, &command),
                CommandPlan::Fail => false,
                CommandPlan::Hang => true,
            };
            if has_started {
                self.units[number].running = Some(command);
            } else {
                self.finish(command.client, &command.packet, State::Error);
            }
        }
    }

    /// Starts the commands that `--pace` has held back for long enough, and gives the time until the next one is due.
    pub fn start_due_commands(&mut self) -> Option<Duration> {
        self.machine.pace?;
        for number in 0..self.units.len() {
            if self.units[number].next_start().is_some_and(|start| start <= Instant::now()) {
                self.start_next(number);
                self.show_units();
            }
        }
        let next = self.units.iter().filter_map(Unit::next_start).min()?;
        Some(next.saturating_duration_since(Instant::now()))
    }

    /// Returns whether the unit could be started. If not, the cause has been reported as a fault.
    fn start(&mut self, number: usize, command: &Command) -> bool {
        let start = (0, vec![START]);
        let mut writes = command.arguments.iter().chain([&start]);
        writes.all(|(offset, words)| self.write_unit(number, command.process, *offset, words))
    }

    /// Ends the commands whose launches have ended, and starts the next ones.
    pub fn collect_launches(&mut self) {
        for number in 0..self.units.len() {
            let unit = &mut self.units[number];
            let has_ended =
                |command: &mut Command| command.plan == CommandPlan::Run && self.card.take_end(unit.address);
            if let Some(command) = unit.running.take_if(has_ended) {
                self.finish(command.client, &command.packet, State::Completed);
                self.start_next(number);
                self.show_units();
            }
        }
    }

    /// Stores a command's final state, and only then wakes its client.
    fn finish(&self, client: u64, packet: &Buffer, state: State) {
        set_state(packet, state);
        if let Some(client) = self.clients.get(&client) {
            // If the socket is full, the client has hundreds of wake-ups waiting, and needs no other.
            let _ = (&client.socket).write(&[1]);
        }
    }

    /// Aborts one of a client's commands, and returns the state of the command that asked for that.
    fn abort(&mut self, client: u64, handle: u32) -> State {
        let is_it = |command: &Command| (command.client, command.handle) == (client, handle);
        for number in 0..self.units.len() {
            if self.abort_waiting(number, is_it) {
                return State::Completed;
            }
            if self.units[number].running.as_ref().is_some_and(is_it) {
                self.stop_running(number);
                return State::Aborted;
            }
        }
        if self.buffer(client, handle).is_err() {
            self.warn(
                "an abort names no command, so the launch goes on, as on a card; from XRT 2.16 `xrt::run::abort` sends \
                 an address in place of the handle, and then waits for the launch, so end the program instead"
                    .to_owned(),
            );
        }
        State::Error
    }

    /// Ends a client's commands on a unit that it is closing. One that is running gets some time to end by itself.
    pub fn withdraw_commands(&mut self, client: u64, number: usize) {
        self.abort_waiting(number, |command| command.client == client);
        let started = Instant::now();
        while let Some(command) = self.units[number].running.as_ref().filter(|command| command.client == client) {
            if command.plan == CommandPlan::Hang || started.elapsed() > CLOSE_LIMIT {
                return self.stop_running(number);
            }
            std::thread::sleep(Duration::from_millis(1));
            self.collect_launches();
        }
    }

    /// Aborts the waiting commands for which `test` holds, and says whether there were any.
    fn abort_waiting(&mut self, number: usize, test: impl Fn(&Command) -> bool) -> bool {
        let (aborted, kept) = std::mem::take(&mut self.units[number].waiting).into_iter().partition(test);
        self.units[number].waiting = kept;
        for command in &aborted {
            self.finish(command.client, &command.packet, State::Aborted);
        }
        !aborted.is_empty()
    }

    /// Aborts a unit's running command, and those of the units that streams join to it.
    fn stop_running(&mut self, number: usize) {
        let mut stopped = vec![self.units[number].address];
        if self.units[number].running.as_ref().is_some_and(|command| command.plan == CommandPlan::Run) {
            stopped.extend(self.card.stop_unit(stopped[0]));
            strict::note_warning();
            self.warn(format!(
                "a launch on {} was abandoned while it ran, and has been stopped; a card cannot stop a kernel, \
                 and needs `xbutil reset` if it never ends",
                self.units[number].name
            ));
        }
        let stopped: Vec<usize> = (0..self.units.len()).filter(|&n| stopped.contains(&self.units[n].address)).collect();
        for &number in &stopped {
            if let Some(command) = self.units[number].running.take() {
                self.card.take_end(self.units[number].address);
                self.finish(command.client, &command.packet, State::Aborted);
            }
        }
        for number in stopped {
            self.start_next(number);
        }
        self.show_units();
    }

    /// Counts a load, a transfer or a launch as an occasion for the card to drop off the bus, and fails if it does.
    pub fn count_use(&mut self) -> Answer<()> {
        if !self.machine.failures.is_due(Kind::Gone, self.index) {
            return Ok(());
        }
        self.is_gone = true;
        self.files.remove();
        self.card.unload();
        self.interrupts.clear();
        for number in 0..self.units.len() {
            let unit = &mut self.units[number];
            for command in unit.running.take().into_iter().chain(std::mem::take(&mut unit.waiting)) {
                self.finish(command.client, &command.packet, State::Aborted);
            }
        }
        Err(Refusal::Injected(Errno::ENODEV))
    }

    /// Rewrites `kds_custat_raw`.
    pub fn show_units(&self) {
        let mut lines = String::new();
        for (number, unit) in self.units.iter().enumerate() {
            let status = if unit.running.is_some() { START } else { IDLE };
            let _ = writeln!(
                lines,
                "0,{number},{}:{},{:#x},{status:#x},{}",
                unit.kernel, unit.name, unit.address, unit.usage
            );
        }
        self.files.show_units(&lines);
    }
}
