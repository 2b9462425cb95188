//! What XRT's PCIe library calls in place of `ioctl`, `mmap` and `poll`. Each passes the call on. They change a
//! result only for a card that xclhost has loaded.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong, c_void};
use std::os::fd::RawFd;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use nix::errno::Errno;
use nix::libc::{self, nfds_t, off_t, pollfd};

use super::buffers::{self, BufferId};
use super::failures::{DriverLog, Failure};

/// The bits of a command's first word that hold its state, and two of the states. They are from `ert.h`.
const STATE_BITS: u32 = 0xf;
const STATE_COMPLETED: u32 = 4;
const STATE_ERROR: u32 = 5;
/// The bits of that word that hold the opcode, and their value in a command that copies between buffers.
const OPCODE_BITS: u32 = 0x1f << 23;
const OPCODE_COPY: u32 = 7 << 23;
/// The flag of a buffer that holds a command.
const FOR_COMMAND: u32 = 1 << 31;
/// The operation of `CTX` that gives a context back.
const FREE_CONTEXT: u32 = 1;
/// The milliseconds for which XRT's thread that monitors commands polls, again and again until one ends.
const MONITOR_TIMEOUT: c_int = 1000;

/// The next handle to make up for a card that has gone. The driver's own count up from 1.
static MADE_UP_HANDLE: AtomicU32 = AtomicU32::new(1 << 30);

thread_local! {
    /// The device file of this thread's latest request to the driver.
    pub(super) static LATEST_FILE: Cell<Option<RawFd>> = const { Cell::new(None) };
    /// Why the driver last refused this thread a request such as a load.
    pub(super) static LATEST_REFUSAL: Cell<Option<Errno>> = const { Cell::new(None) };
    /// The buffer for which this thread has just got an offset. XRT maps it next.
    static ABOUT_TO_MAP: Cell<Option<BufferId>> = const { Cell::new(None) };
}

/// The requests of `xocl_ioctl.h` that matter here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Request {
    CloseBuffer,
    CreateBuffer,
    MapBuffer,
    Sync,
    DescribeBuffer,
    Copy,
    Launch,
    /// It opens or closes a context, as its first word says.
    ChangeContext,
    CloseContext,
    /// Any other that is xocl's own.
    Other,
}

impl Request {
    /// Releases have inserted requests after number 8. So a later one is known by the size of its argument too.
    fn decode(request: c_ulong) -> Option<Self> {
        const DRM: u8 = b'd';
        const GEM_CLOSE: u8 = 0x09;
        const FIRST_OF_XOCL: u8 = 0x40;
        let (kind, number, size) = ((request >> 8) as u8, request as u8, (request >> 16) & 0x1fff);
        if kind != DRM {
            return None;
        }
        if (number, size) == (GEM_CLOSE, 8) {
            return Some(Self::CloseBuffer);
        }
        Some(match (number.checked_sub(FIRST_OF_XOCL)?, size) {
            (0, 16..) => Self::CreateBuffer,
            (2, 16) => Self::MapBuffer,
            (3, 28..) => Self::Sync,
            (4, 24) => Self::DescribeBuffer,
            (8, 32) => Self::ChangeContext,
            (10, 4) | (12, 8) => Self::CloseContext,
            (13.., 40) => Self::Launch,
            (20.., 32) => Self::Copy,
            _ => Self::Other,
        })
    }
}

pub(super) unsafe extern "C" fn ioctl(file: RawFd, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: this is the call that XRT meant to make.
    let pass_on = || unsafe { libc::ioctl(file, request, argument) };
    let Some(known) = Request::decode(request) else { return pass_on() };
    // SAFETY: each use below is within the size that `decode` has checked for that request.
    let word = |index: usize| unsafe { argument.cast::<u32>().add(index).read_unaligned() };
    if known == Request::CloseBuffer {
        buffers::remove((file, word(0)));
        return pass_on();
    }
    LATEST_FILE.set(Some(file));
    let log = DriverLog::of(file);
    let has_gone = log.is_some_and(|log| log.has_gone.load(SeqCst));
    let (result, errno) = if has_gone { (-1, Errno::ENODEV) } else { (pass_on(), Errno::last()) };
    match known {
        Request::CreateBuffer if result == 0 => {
            // SAFETY: the request starts with the size.
            buffers::add((file, word(2)), unsafe { argument.cast::<u64>().read_unaligned() });
        }
        Request::MapBuffer => ABOUT_TO_MAP.set((result == 0 || errno == Errno::ENODEV).then(|| (file, word(0)))),
        Request::Other if result != 0 => LATEST_REFUSAL.set(Some(errno)),
        _ => {}
    }
    let Some(log) = log.filter(|_| result != 0) else { return result };
    match known {
        // XRT closes contexts in destructors, where a failure aborts the process. They all end when the file is closed.
        Request::CloseContext => {}
        Request::ChangeContext if word(0) == FREE_CONTEXT => {}
        // XRT uses a null pointer if it cannot map a buffer, and aborts if it cannot learn the size of one to unmap.
        Request::DescribeBuffer | Request::MapBuffer if errno == Errno::ENODEV => {
            let Some(buffer) = buffers::get((file, word(0))) else {
                errno.set();
                return result;
            };
            log.has_gone.store(true, SeqCst);
            if known == Request::DescribeBuffer {
                // SAFETY: the size is the second of the request's three 64-bit words.
                unsafe { argument.cast::<u64>().add(1).write_unaligned(buffer.size) };
            }
        }
        // XRT makes a command's buffer on one of its own threads, where a failure crashes the process.
        Request::CreateBuffer if errno == Errno::ENODEV && word(3) & FOR_COMMAND != 0 && log.is_watched() => {
            log.has_gone.store(true, SeqCst);
            let handle = MADE_UP_HANDLE.fetch_add(1, SeqCst);
            // SAFETY: the request starts with the size, and the handle follows that.
            unsafe {
                buffers::add((file, handle), argument.cast::<u64>().read_unaligned());
                argument.cast::<u32>().add(2).write_unaligned(handle);
            }
        }
        // With no watch, a transfer or a launch is from the program's own OpenCL calls.
        Request::Sync if log.is_watched() && word(6) == 0 => log.note(Failure::Upload(errno)),
        Request::Sync if log.is_watched() => log.note(Failure::Download(errno)),
        Request::Copy if log.is_watched() => log.note(Failure::Copy(errno)),
        Request::Launch if log.is_watched() && end_refused_command(log, (file, word(1)), errno) => {}
        _ => {
            errno.set();
            return result;
        }
    }
    0
}

/// Notes that the driver has refused a command, and ends it in the driver's place. False if there is no such command.
fn end_refused_command(log: &DriverLog, buffer: BufferId, errno: Errno) -> bool {
    let Some(address) = buffers::get(buffer).and_then(|command| command.address) else { return false };
    let header = std::ptr::with_exposed_provenance_mut::<u32>(address);
    // SAFETY: XRT keeps a command mapped until it has ended. The driver has refused this one, so nothing else writes it.
    let first_word = unsafe { header.read_volatile() };
    let (failure, state) = match errno {
        // On a shell without DMA, XRT sends a transfer as a command if sysfs shows no copy engine, as when the card has
        // gone. It crashes if that command fails.
        _ if first_word & OPCODE_BITS == OPCODE_COPY => (Failure::Copy(errno), STATE_COMPLETED),
        Errno::EDEADLK => (Failure::BadState, STATE_ERROR),
        _ => (Failure::Refused(errno), STATE_ERROR),
    };
    log.note(failure);
    // SAFETY: as above.
    unsafe { header.write_volatile(first_word & !STATE_BITS | state) };
    log.owes_wakeup.store(true, SeqCst);
    true
}

/// A buffer on a card that has gone gets ordinary memory, and every transfer and launch on that card then fails.
pub(super) unsafe extern "C" fn mmap(
    start: *mut c_void,
    size: usize,
    protection: c_int,
    flags: c_int,
    file: RawFd,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: this is the call that XRT meant to make, or one for new memory of the same size.
    let map = |flags, file, offset| unsafe { libc::mmap(start, size, protection, flags, file, offset) };
    let Some(buffer) = ABOUT_TO_MAP.take().filter(|buffer| buffer.0 == file) else { return map(flags, file, offset) };
    let log = DriverLog::of(file);
    let has_gone = log.is_some_and(|log| log.has_gone.load(SeqCst));
    let mut mapped = if has_gone { libc::MAP_FAILED } else { map(flags, file, offset) };
    if let Some(log) = log
        && mapped == libc::MAP_FAILED
        && (has_gone || Errno::last() == Errno::ENODEV)
    {
        log.has_gone.store(true, SeqCst);
        mapped = map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
    }
    if mapped != libc::MAP_FAILED {
        buffers::set_address(buffer, mapped.expose_provenance());
    }
    mapped
}

/// XRT polls one device file. It takes any result but 0 as a reason to look at its commands, and at whether to stop.
pub(super) unsafe extern "C" fn poll(files: *mut pollfd, count: nfds_t, timeout: c_int) -> c_int {
    // SAFETY: there is one entry.
    let file = (count == 1).then(|| unsafe { (*files).fd });
    let log = file.and_then(DriverLog::of);
    if log.is_some_and(|log| log.owes_wakeup.swap(false, SeqCst)) {
        return 1;
    }
    // SAFETY: this is the call that XRT meant to make.
    match unsafe { libc::poll(files, count, timeout) } {
        // Otherwise the thread never stops while a command hangs, and XRT's destructors wait for it at exit.
        0 if log.is_some() && timeout == MONITOR_TIMEOUT => 1,
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_known_in_old_and_new_releases() {
        for (request, expected) in [
            (0x4008_6409, Some(Request::CloseBuffer)),
            (0xc018_6440, Some(Request::CreateBuffer)),
            (0xc010_6442, Some(Request::MapBuffer)),
            (0xc018_6444, Some(Request::DescribeBuffer)),
            (0xc020_6443, Some(Request::Sync)),
            // `EXECBUF` of 2.13 and of 2.25, and `HW_CTX_EXECBUF`.
            (0xc028_644d, Some(Request::Launch)),
            (0xc028_6451, Some(Request::Launch)),
            (0xc028_6452, Some(Request::Launch)),
            (0xc020_6454, Some(Request::Copy)),
            (0xc020_6459, Some(Request::Copy)),
            (0xc020_6448, Some(Request::ChangeContext)),
            // `DESTROY_HW_CTX` and `CLOSE_CU_CTX`, and the request that has the former's number in 2.13.
            (0xc004_644a, Some(Request::CloseContext)),
            (0xc008_644c, Some(Request::CloseContext)),
            (0xc020_644a, Some(Request::Other)),
            // `PWRITE_UNMGD` of 2.25, DRM's `VERSION`, and a terminal's request.
            (0xc020_644f, Some(Request::Other)),
            (0xc040_6400, None),
            (0x5401, None),
        ] {
            assert_eq!(Request::decode(request), expected, "{request:#x}");
        }
    }
}
