//! The device process: one emulated card, serving one host over XRT's socket.

mod memory;
mod registers;
mod unit;
mod wire;

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{self, SigSet, Signal};

use self::memory::Memory;
use self::unit::{Code, Unit};
use self::wire::{Call, Reply};
use super::run_dir::{self, Claim};
use super::{handover, sys};
use crate::error::{Doing, Result, bail, error};
use crate::fault::{self, Fault, FaultLog};
use crate::xclbin::loadable::check_format;
use crate::xclbin::xml::Metadata;

/// XRT listens within milliseconds of starting us.
const CONNECT_LIMIT: Duration = Duration::from_secs(20);

/// XRT's socket, whose name is `device<card>_<load>_<host>`.
pub(super) struct Socket {
    name: String,
    pub card: usize,
    /// How many loads the host has begun on this card.
    pub load: u32,
    pub host: u32,
}

impl Socket {
    fn from_env() -> Option<Self> {
        let name = std::env::var("EMULATION_SOCKETID").ok()?;
        let mut parts = name.strip_prefix("device")?.split('_');
        let mut number = || parts.next()?.parse::<u32>().ok();
        let (card, load, host) = (number()? as usize, number()?, number()?);
        Some(Self { name, card, load, host })
    }

    /// Connects, or gives `None` if the host ends first. Either way the socket's file goes.
    fn connect(&self) -> Result<Option<UnixStream>> {
        let path = run_dir::sockets_of(std::env::var_os("USER").unwrap_or_default()).join(&self.name);
        let started = Instant::now();
        let connected = loop {
            match UnixStream::connect(&path) {
                Err(_) if std::os::unix::process::parent_id() != self.host => break Ok(None),
                Err(_) if started.elapsed() < CONNECT_LIMIT => std::thread::sleep(Duration::from_millis(1)),
                other => break other.map(Some),
            }
        };
        let _ = std::fs::remove_file(&path);
        connected.doing(format_args!("reach XRT at {}", path.display()))
    }
}

/// Writes this card's entries in the fault log.
struct Reporter {
    log: FaultLog,
    host: u32,
    card: usize,
}

impl Reporter {
    fn fault(&self, unit: Option<&str>, message: String) {
        let fault = Fault { host: self.host, card: self.card, unit: unit.map(str::to_owned), message };
        if let Err(cause) = self.log.report(&fault) {
            // A fault that nobody can learn of must not pass for success.
            give_up(&error!(Environment, "{}, and the fault log cannot be written: {cause}", fault.message));
        }
    }
}

pub(super) fn main() -> ExitCode {
    sys::close_inherited_files();
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => give_up(&cause),
    }
}

/// XRT would wait for ever for a device process that merely exits, but ends a host whose child
/// dies by a signal.
fn give_up(cause: &crate::Error) -> ! {
    let _ = io::Write::write_all(&mut io::stderr(), format!("xclhost: error: emulated card: {cause}\n").as_bytes());
    let _ = signal::raise(Signal::SIGKILL);
    std::process::abort()
}

fn serve() -> Result<()> {
    let (Some(socket), Some(run)) = (Socket::from_env(), fault::run_directory()) else {
        bail!(Environment, "this process is for XRT to start, under `xclhost emulate`");
    };
    handover::yield_to_vitis(&socket)?;
    // When a host crashes or is interrupted, its whole group is signalled. We outlive that and end
    // with the socket, so that the supervisor can tell a lost card from a lost host.
    let group_signals = [
        Signal::SIGINT,
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGQUIT,
        Signal::SIGSEGV,
        Signal::SIGABRT,
        Signal::SIGUSR1,
        Signal::SIGUSR2,
    ];
    SigSet::from_iter(group_signals).thread_block().doing("block signals")?;
    // On XRT 2.13 a buffer can take a file descriptor.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));

    let claim = Claim::new(run_dir::cards_directory(&run).join(&socket.name)).doing("write in the run directory")?;
    let log = FaultLog::open(&run).doing("open the fault log")?;
    let reporter = Arc::new(Reporter { log, host: socket.host, card: socket.card });
    let mut card = Card { memory: Memory::new().doing("make the card's memory")?, units: BTreeMap::new(), reporter };
    let served =
        socket.connect().and_then(|stream| stream.map_or(Ok(()), |stream| card.serve(&stream).doing("talk to XRT")));
    if served.is_err() {
        // The claim that stays behind tells the supervisor that the card was lost.
        std::mem::forget(claim);
    }
    served
}

struct Card {
    memory: Memory,
    /// By base address.
    units: BTreeMap<u64, Unit>,
    reporter: Arc<Reporter>,
}

impl Card {
    fn serve(&mut self, mut stream: &UnixStream) -> io::Result<()> {
        let mut calls = BufReader::new(stream);
        while let Some(call) = wire::receive(&mut calls)? {
            let last = matches!(call, Call::Close(wire::Close { all: true }));
            // A bad call is a report, and the card stays usable. XRT reads as many bytes from a
            // reply as it asked for, whatever the reply says, so a refusal must carry them too.
            let refusal = match &call {
                Call::ToHost(transfer) => transfer.size.min(wire::MAX_BODY),
                Call::ReadRegisters(registers) => u64::from(registers.size).min(registers::WINDOW),
                _ => 0,
            };
            let reply = self.answer(call).unwrap_or_else(|cause| {
                self.reporter.fault(None, cause.to_string());
                Reply { value: 0, data: Some(vec![0; refusal as usize]) }
            });
            if !wire::send(&mut stream, &reply)? || last {
                break;
            }
        }
        Ok(())
    }

    fn answer(&mut self, call: Call) -> Result<Reply> {
        match call {
            Call::Close(_) => self.units.clear(),
            Call::Load(load) => self.load(&load)?,
            Call::Allocate(request) => {
                let buffer = self.memory.allocate(request.address, request.size, request.shared);
                let buffer = buffer.doing(format_args!("allocate {} bytes", request.size))?;
                return Ok(Reply { value: 1, data: request.shared.then(|| buffer.path().into_bytes()) });
            }
            Call::Free(request) => self.memory.free(request.address).doing("free a buffer")?,
            Call::ToDevice(transfer) => {
                self.memory.write(transfer.address, &transfer.data).doing("copy to the card")?;
                return Ok(Reply { value: transfer.data.len() as u64, data: None });
            }
            Call::ToHost(transfer) => {
                let data = self.memory.read(transfer.address, transfer.size).doing("copy from the card")?;
                return Ok(Reply { value: transfer.size, data: Some(data) });
            }
            Call::WriteRegisters(access) => {
                let words: Vec<u32> = access.data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
                let (unit, offset) = self.unit_at(access.address)?;
                unit.write(offset, &words, &self.memory);
            }
            Call::ReadRegisters(access) => {
                let (unit, offset) = self.unit_at(access.address)?;
                let size = u64::from(access.size).min(registers::WINDOW) as usize;
                let data = (offset..offset + size).step_by(4).flat_map(|at| unit.read(at).to_le_bytes()).collect();
                return Ok(Reply { value: 1, data: Some(data) });
            }
            Call::SetUpInstance => {}
            Call::DriverVersion => self.memory.file_for_each_shared_buffer = false,
            Call::Unsupported(number) => bail!(
                Device,
                "the host made XRT's call {number}, which the emulated card does not support; \
                 it has no peer-to-peer buffers, `xrt::ip` register access or AI Engines"
            ),
        }
        Ok(Reply::flag(true))
    }

    fn load(&mut self, load: &wire::Load) -> Result<()> {
        self.units.clear();
        // XRT sends an empty load when a host makes a buffer before programming the card.
        if load.xml.is_empty() {
            return Ok(());
        }
        let metadata = Metadata::parse(&std::fs::read(&load.xml).doing("read the xclbin's XML")?)?;
        check_format(metadata.format)?;
        let mut magic = [0; 4];
        if std::fs::File::open(&load.library).and_then(|mut file| file.read_exact(&mut magic)).is_err()
            || magic != *b"\x7fELF"
        {
            bail!(Input, "the xclbin has no code for this machine to run; build it with --target sw_emu");
        }
        let code = Arc::new(Code { library: PathBuf::from(&load.library), ours: metadata.format.is_some() });
        for kernel in &metadata.kernels {
            for (unit, base) in kernel.compute_units.iter().filter_map(|unit| Some((unit, unit.base_address?))) {
                self.units.insert(
                    base,
                    Unit::new(kernel, unit, code.clone(), self.reporter.clone()).doing("start a compute unit")?,
                );
            }
        }
        Ok(())
    }

    fn unit_at(&self, address: u64) -> Result<(&Unit, usize)> {
        match self.units.range(..=address).next_back() {
            Some((base, unit)) if address - base < registers::WINDOW && address.is_multiple_of(4) => {
                Ok((unit, (address - base) as usize))
            }
            _ => bail!(Input, "the host used the register at {address:#x}, where there is no compute unit"),
        }
    }
}
