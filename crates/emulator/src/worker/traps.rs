//! Signal handlers, which tell the card where a kernel crashed, or where it is.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::io;

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::protocol::{Kind, Note};
use super::{mapping, notes, sanitizer, services};

/// Asks a thread where it is. Until the handler is there, it is ignored.
pub(super) const WHERE: Signal = Signal::SIGURG;
/// A frame with large arrays would step over a small one.
pub(super) const STACK_GUARD: usize = 1 << 30;
const CRASHES: [Signal; 6] =
    [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGABRT, Signal::SIGTRAP];
/// A card lets a kernel read past a buffer, and burst readers often do. This far, so do we.
const TOLERATED_READ: usize = 64 << 10;
const HANDLER_STACK: usize = 256 << 10;

thread_local! {
    /// The lowest address of this thread's stack.
    static STACK_END: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn install() -> io::Result<()> {
    prepare_thread();
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESTART;
    let handlers = CRASHES
        .map(|signal| (signal, SigHandler::SigAction(crashed)))
        .into_iter()
        .chain([(WHERE, SigHandler::Handler(asked))]);
    for (signal, handler) in handlers {
        // SAFETY: the handlers allocate nothing, and take no lock that our own code holds.
        unsafe { sigaction(signal, &SigAction::new(handler, flags, SigSet::empty())) }?;
    }
    Ok(())
}

/// Gives the handlers a stack of their own, so that they can report an overflow of this thread's.
pub(super) fn prepare_thread() {
    let room = Box::leak(Box::<[u8]>::new_uninit_slice(HANDLER_STACK));
    let stack = libc::stack_t { ss_sp: room.as_mut_ptr().cast(), ss_flags: 0, ss_size: HANDLER_STACK };
    let (mut attributes, mut end, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the stack is never freed, and the attributes are read only once they are filled in.
    unsafe {
        libc::sigaltstack(&stack, std::ptr::null_mut());
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut end, &mut size);
        }
    }
    STACK_END.set(end.addr());
}

extern "C" fn asked(_: i32) {
    let interrupted = nix::errno::Errno::last_raw();
    notes::send_with_frames(services::with_awaited_stream(Note::new(Kind::Trace)));
    nix::errno::Errno::set_raw(interrupted);
}

extern "C" fn crashed(signal: i32, details: *mut libc::siginfo_t, context: *mut c_void) {
    let mut note = Note::new(Kind::Fatal);
    if signal == libc::SIGSEGV {
        // SAFETY: the system passes valid details, which for this signal hold an address.
        let address = unsafe { (*details).si_addr() };
        let (near, is_write) = (mapping::near(address.addr()), is_write(context));
        if let Some(near) =
            near.as_ref().filter(|near| !is_write && near.distance < TOLERATED_READ && !sanitizer::is_attached())
        {
            // SAFETY: the page is in one of our guards, and becomes readable zeros.
            if unsafe { libc::mprotect(address.map_addr(|address| address & !4095), 4096, libc::PROT_READ) } == 0 {
                return notes::send_with_frames(outside(Kind::ReadOutside, near, false));
            }
        }
        let end = STACK_END.get();
        match near {
            Some(near) => note = outside(Kind::Fatal, &near, is_write),
            None if (end.saturating_sub(STACK_GUARD)..end).contains(&address.addr()) => {
                note =
                    note.saying("overflowed its stack; make its largest local arrays `static`, or end its recursion");
            }
            None => (note.offset, note.is_write) = (address.addr() as i64, is_write.into()),
        }
    }
    note.signal = signal;
    notes::end_with(note)
}

pub(super) fn outside(kind: Kind, near: &mapping::Near, is_write: bool) -> Note {
    let mut note = Note::new(kind);
    (note.arg, note.offset, note.is_write) = (near.arg as u64 + 1, near.offset as i64, is_write.into());
    note
}

#[cfg(target_arch = "x86_64")]
fn is_write(context: *mut c_void) -> bool {
    // SAFETY: the system passes a handler the context that it interrupted.
    unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_ERR as usize] & 2 != 0 }
}

#[cfg(not(target_arch = "x86_64"))]
fn is_write(_: *mut c_void) -> bool {
    true
}
