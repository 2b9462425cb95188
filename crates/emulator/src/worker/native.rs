//! The worker's side: loads a kernel's shared object, and calls it for each job.
//!
//! The object is native code that we must trust. It runs in a process that holds nothing else, so
//! whatever it does wrong ends only the worker.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use libloading::Library;
use nix::sys::signal::{SigSet, Signal};
use xclhost_xclbin::STUB_PREFIX;

use super::arguments::Arguments;
use super::buffer_table::MAX_BUFFERS;
use super::mapping::Mappings;
use super::protocol::{Job, Kind, Passing, Report, Setup};
use super::services::{self, Services};
use super::stages::{self, Controls, Stub};
use super::timing::Timer;
use super::{kernel_thread, one_core, reports, sanitizer, tools, traps};
use crate::fabric::Fabric;
use crate::kernel_library::explain;
use crate::orderly_end;

type Attach = unsafe extern "C" fn(&'static Services);

/// The worker's `main`.
pub(crate) fn main() -> ExitCode {
    let Ok(socket) = take_socket() else { return ExitCode::FAILURE };
    reports::connect(socket);
    let _ = nix::sys::prctl::set_name(c"xclhost-worker");
    let run = xclhost_base::fault::run_directory().filter(|_| tools::are_in_use());
    let registered = run.map(|run| orderly_end::register(&run).unwrap_or_else(|cause| reports::fail_to_run(&cause)));

    kernel_thread::spawn(|| {
        serve()?;
        tools::write_last_counts();
        reports::exit(0)
    });
    // Ctrl-C in a debugger then stops the kernel's thread, and not this one.
    let _ = SigSet::from(Signal::SIGINT).thread_block();
    while registered.is_none() {
        std::thread::park();
    }
    orderly_end::wait_for_request();
    tools::write_last_counts();
    reports::exit(0)
}

/// Moves the socket to the card off standard input, which a kernel might read.
pub(crate) fn take_socket() -> io::Result<UnixStream> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let _ = std::fs::File::open("/dev/null").map(nix::unistd::dup2_stdin);
    Ok(socket.into())
}

fn serve() -> io::Result<()> {
    let mut lines = BufReader::new(reports::socket()?).lines();
    let setup: Setup = serde_json::from_str(&lines.next().unwrap_or(Ok(String::new()))?)?;
    let fabric = services::start(Fabric::open(&setup.fabric)?, setup.status);
    traps::install()?;
    if setup.arguments.iter().any(|passing| matches!(passing, Passing::Stream { .. })) {
        one_core::prepare_thread();
    }
    sanitizer::attach();
    reports::print_by_lines();
    let (stub, scheduler, mut timer) = load(&setup)?;

    let mut arguments = Arguments::new(&setup, fabric, Mappings::new(0..MAX_BUFFERS), |_| std::ptr::null_mut());
    for line in lines {
        let job: Job = serde_json::from_str(&line?)?;
        let mut table = arguments.table(&job)?;
        // SAFETY: the table has an entry for each argument that the xclbin declares, each pointing
        // to at least the declared size, and all of them outlive the call.
        let call = || unsafe {
            match scheduler {
                Some(scheduler) => (scheduler.launch)(stub, table.as_mut_ptr()),
                None => stub(table.as_mut_ptr()),
            }
        };
        if setup.is_free_running {
            services::repeat(call, scheduler.is_some());
        }
        timer.iter().for_each(Timer::begin_launch);
        tools::count_launch(call);
        timer.iter_mut().try_for_each(Timer::end_launch)?;
        reports::flush_output();
        reports::send(&Report::new(Kind::Done));
        if let Some(scheduler) = scheduler {
            stages::IS_BETWEEN_LAUNCHES.set(true);
            (scheduler.await_launch)();
            stages::IS_BETWEEN_LAUNCHES.set(false);
        }
    }
    Ok(())
}

/// The kernel's entry point. It also tells the reports where the library is.
pub(super) fn find_stub(library: &Library, kernel: &str) -> io::Result<Stub> {
    // SAFETY: both Vitis and our toolchain give this symbol this type, and it is never unloaded.
    let stub = *unsafe { library.get::<Stub>(format!("{STUB_PREFIX}{kernel}").as_bytes()) }.map_err(explain)?;
    reports::locate_library(stub as *const c_void);
    Ok(stub)
}

/// Returns the kernel's entry point, and its scheduler of stages and its timer if it has them.
fn load(setup: &Setup) -> io::Result<(Stub, Option<&'static Controls>, Option<Timer>)> {
    let library = setup.library.open()?;
    let stub = find_stub(library, &setup.kernel)?;
    let scheduler = stages::attach(library, setup);
    // SAFETY: only our toolchain makes this symbol, with this type.
    unsafe {
        if let Ok(attach) = library.get::<Attach>(b"xclhost_attach") {
            attach(if scheduler.is_some() { &services::STAGED_SERVICES } else { &services::SERVICES });
        }
    }
    tools::attach(library, setup, stub as usize)?;
    Ok((stub, scheduler, Timer::attach(library, setup)?))
}
