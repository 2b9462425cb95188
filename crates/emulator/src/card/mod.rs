//! The device process: one emulated card, serving one host over XRT's socket.

mod code;
mod deadlock;
mod design;
mod handover;
mod launch;
mod memory;
mod plan;
mod registers;
mod reporter;
mod simulated;
mod socket;
mod transfers;
mod unit;
mod watchdog;
mod whereabouts;
mod wire;
mod wording;

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use xclhost_base::fault::FaultLog;
use xclhost_base::{OrCannot, Result, Target, bail, fault, lock};
use xclhost_xclbin::blueprint::{REGISTER_WINDOW, SIMULATION_DIRECTORY, XML_COPY};

use self::design::Design;
use self::memory::Memory;
use self::plan::Plan;
use self::reporter::{Reporter, give_up};
use self::socket::Socket;
pub(super) use self::watchdog::patience;
use self::wire::{Call, Reply};
use super::run_dir::{self, Claim};
use super::simulation::{Records, UnitFigures};
use super::xrt_tree::SEPARATE_FILES_VARIABLE;
use super::{host_hook, sys};

pub(super) fn main(mode: Target) -> ExitCode {
    sys::close_inherited_files();
    match serve(mode) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => give_up(&cause),
    }
}

fn serve(mode: Target) -> Result<()> {
    let (Some(socket), Some(run)) = (Socket::from_env(), fault::run_directory()) else {
        bail!(Environment, "this process is for XRT to start, under `xclhost emulate`");
    };
    if mode == Target::SwEmu {
        handover::yield_to_vitis(&socket)?;
    }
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
    // Without SIGXFSZ, a buffer beyond `ulimit -f` is an error that can be reported.
    (SigSet::from_iter(group_signals) | Signal::SIGXFSZ).thread_block().or_cannot("block signals")?;
    // On XRT 2.13 a buffer can take a file descriptor.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));

    let claim =
        Claim::new(run_dir::cards_directory(&run).join(&socket.name)).or_cannot("write in the run directory")?;
    let log = FaultLog::open(&run).or_cannot("open the fault log")?;
    let reporter = Arc::new(Reporter::new(log, socket.host, socket.card));
    let memory = Memory::new().or_cannot("make the card's memory")?;
    let listener = fault::listen(&run, socket.host, socket.card).or_cannot("listen in the run directory")?;
    let mut card = Card {
        memory,
        design: None,
        shown: Arc::default(),
        reporter,
        claim,
        announcements: host_hook::Announcements::open(&run, socket.host),
        run,
        host: socket.host,
        mode,
        is_in_use: false,
        most_allocated: 0,
    };
    let shown = card.shown.clone();
    std::thread::Builder::new().spawn(move || whereabouts::serve(&listener, &shown)).or_cannot("start a thread")?;
    let served = card
        .prepare(&socket)
        .and_then(|()| socket.connect(""))
        .and_then(|stream| stream.map_or(Ok(()), |stream| card.serve(&stream).or_cannot("talk to XRT")));
    card.unload();
    if served.is_err() {
        // The claim that stays behind tells the supervisor that the card was lost.
        std::mem::forget(card.claim);
    }
    served
}

struct Card {
    memory: Memory,
    design: Option<Arc<Design>>,
    /// The same, for the thread that says where kernels are.
    shown: Arc<Mutex<Weak<Design>>>,
    reporter: Arc<Reporter>,
    claim: Claim,
    announcements: host_hook::Announcements,
    run: PathBuf,
    host: u32,
    mode: Target,
    /// Whether the host has got past loading the image.
    is_in_use: bool,
    /// The most bytes that buffers have had at one time.
    most_allocated: u64,
}

impl Card {
    /// In `hw_emu` XRT starts a device process for each load, in the unpacked bitstream.
    fn prepare(&mut self, socket: &Socket) -> Result<()> {
        if self.mode == Target::SwEmu {
            return Ok(());
        }
        host_hook::allow_haste(&self.run, self.host, false);
        self.warn_of_lost_buffers();
        // XRT has sent standard output to /dev/null, and kernels print there.
        nix::unistd::dup2_stdout(io::stderr()).or_cannot("redirect the kernels' output")?;
        let here = std::env::current_dir().or_cannot("find the unpacked xclbin")?;
        let top = here.ancestors().nth(Path::new(SIMULATION_DIRECTORY).iter().count()).unwrap_or(&here);
        // What a kernel reads and writes is in the host's directory, as in `sw_emu`.
        let _ = std::env::set_current_dir(format!("/proc/{}/cwd", self.host));
        self.load(&top.join(XML_COPY), &here)?;
        // XRT would wait for this socket at the end, and then spin if it were merely closed.
        let _ = socket.connect(run_dir::SECOND_SOCKET)?.map(|mut second| wire::send_close(&mut second));
        Ok(())
    }

    fn serve(&mut self, mut stream: &UnixStream) -> io::Result<()> {
        let mut calls = BufReader::new(stream);
        while let Some(call) = wire::receive(&mut calls)? {
            let last = matches!(call, Call::Close(wire::Close { all }) if all || self.mode == Target::HwEmu);
            if self.mode == Target::HwEmu
                && !matches!(call, Call::SetUp)
                && !std::mem::replace(&mut self.is_in_use, true)
            {
                host_hook::allow_haste(&self.run, self.host, true);
            }
            // A bad call is a report, and the card stays usable. XRT reads as many bytes from a
            // reply as it asked for, whatever the reply says, so a refusal must carry them too.
            let refusal = match &call {
                Call::ToHost(transfer) => transfer.size.min(wire::MAX_BODY),
                Call::ReadRegisters(registers) => u64::from(registers.size).min(REGISTER_WINDOW),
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
        if let (Some(design), false) = (&self.design, matches!(call, Call::ReadRegisters(_) | Call::Messages)) {
            design.lock().last_call = Instant::now();
        }
        match call {
            Call::Close(_) => {
                self.unload();
                self.record_buffers_left();
            }
            // XRT sends an empty load when a host makes a buffer before programming the card.
            Call::Load(load) if load.xml.is_empty() => self.unload(),
            Call::Load(load) => self.load(load.xml.as_ref(), load.library.as_ref())?,
            Call::Allocate(request) => return Ok(self.allocate(&request)),
            Call::Free(request) => {
                self.memory.free(request.address).or_cannot("free a buffer")?;
                self.show_memory();
            }
            Call::ToDevice(transfer) => return self.write_memory(&transfer),
            Call::ToHost(transfer) => return self.read_memory(&transfer),
            Call::WriteRegisters(access) => {
                let words: Vec<u32> = access.data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
                self.design()?.write(access.address, &words, &self.memory)?;
            }
            Call::ReadRegisters(access) => {
                let size = u64::from(access.size).min(REGISTER_WINDOW) as usize;
                return Ok(Reply { value: 1, data: Some(self.design()?.read(access.address, size)?) });
            }
            Call::Import(import) => {
                self.memory.import(import.address, &import.path, import.size).or_cannot("import a buffer")?;
            }
            Call::ToPeer(copy) => {
                let address = copy.address.saturating_add(copy.source_offset);
                self.memory
                    .exchange(address, &copy.path, copy.destination_offset, copy.size, true)
                    .or_cannot("copy to another card")?;
            }
            Call::FromPeer(copy) => {
                let address = copy.address.saturating_add(copy.destination_offset);
                self.memory
                    .exchange(address, &copy.path, copy.source_offset, copy.size, false)
                    .or_cannot("copy from another card")?;
            }
            Call::SetUp => {}
            Call::Messages | Call::Counters => return Ok(Reply::flag(false)),
            Call::DriverVersion => {
                self.memory.file_for_each_shared_buffer = std::env::var_os(SEPARATE_FILES_VARIABLE).is_some()
            }
            Call::Unsupported(number) => bail!(
                Device,
                "the host made XRT's call {number}, which the emulated card does not support; it has no AI Engines or host streams"
            ),
        }
        Ok(Reply::flag(true))
    }

    /// RTL that is running may find a buffer's address in memory.
    fn show_memory(&self) {
        self.design.iter().for_each(|design| design.show_memory(&mut design.lock(), &self.memory));
    }

    fn load(&mut self, xml: &Path, bitstream: &Path) -> Result<()> {
        self.unload();
        let (plan, patience) = (Plan::new(xml, bitstream)?, patience()?);
        if self.mode == Target::HwEmu || plan.units.iter().any(|unit| unit.is_rtl()) {
            let mut figures =
                plan.units.iter().map(|unit| UnitFigures::new(self.reporter.card, &unit.kernel, &unit.name));
            figures
                .try_for_each(|figures| Records::of(&self.run).add(&figures))
                .or_cannot("write in the run directory")?;
        }
        let design = self.design.insert(Design::new(plan, self.reporter.clone(), &self.memory, self.mode)).clone();
        *lock(&self.shown) = Arc::downgrade(&design);
        std::thread::Builder::new()
            .spawn(move || watchdog::watch(&design, patience))
            .map(drop)
            .or_cannot("start a thread")
    }

    fn unload(&mut self) {
        if let Some(design) = self.design.take() {
            design.close();
            self.reporter.forget_warnings();
        }
    }

    fn design(&self) -> Result<&Arc<Design>> {
        let Some(design) = &self.design else { bail!(Input, "the host used a register, and the card holds no image") };
        Ok(design)
    }
}
