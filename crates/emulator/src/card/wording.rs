//! Puts what went wrong into words. Each result completes the sentence "the kernel ...".

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use xclhost_xclbin::blueprint::Role;

use super::code;
use super::launch::Launch;
use super::plan::UnitPlan;
use crate::worker::Note;

/// Addresses below this come from a null pointer.
const NULL_PAGES: i64 = 64 << 10;

pub(super) fn noted(plan: &UnitPlan, launch: Option<&Launch>, note: &Note) -> String {
    let line = code::lines(&plan.setup.library, &[&note.frames]).remove(0);
    let at = line.map_or_else(String::new, |line| format!(" at {line}"));
    let missed = (note.arg as usize).checked_sub(1).zip(launch);
    let missed = missed.and_then(|(arg, launch)| outside(plan, launch, arg, note.offset, note.is_write != 0, &at));
    let text = note.text();
    match (missed, Signal::try_from(note.signal)) {
        (Some(missed), Ok(signal)) => format!("crashed with {signal}: it {missed}"),
        (Some(missed), _) => missed,
        (None, Ok(signal)) if text.is_empty() => format!("crashed with {signal}{at}: {}", cause(signal, Some(note))),
        _ => match text.split_once("; ").filter(|_| note.signal != 0) {
            Some((what, remedy)) => format!("{what}{at}; {remedy}"),
            None if at.is_empty() => text,
            None => format!("{text},{at}"),
        },
    }
}

/// `offset` is in bytes from the buffer's start.
pub(super) fn outside(
    plan: &UnitPlan,
    launch: &Launch,
    arg: usize,
    offset: i64,
    is_write: bool,
    at: &str,
) -> Option<String> {
    let (size, start) = launch.extent(arg)?;
    let parameter = &plan.kernel.parameters[arg];
    let (name, did) = (&parameter.name, if is_write { "wrote" } else { "read" });
    // A wide access that straddles the end is reported from its start.
    let offset = if offset < 0 { offset } else { offset.max(size as i64) };
    let (way, byte, size) = (
        if offset < 0 { "before the start" } else { "past the end" },
        offset - start as i64,
        size.saturating_sub(start),
    );
    let place = match parameter.role {
        Role::Buffer { element: element @ 1.. } => {
            let index = byte.div_euclid(element as i64);
            // The first byte of an element may have been written with the value that it had.
            let byte = if byte < 0 { byte } else { (index * element as i64).max(size as i64) };
            format!("`{name}[{index}]` is at byte offset {byte}")
        }
        _ => format!("it touched byte offset {byte}"),
    };
    Some(format!(
        "{did} {way} of `{name}`{at}: {place}, and the buffer has {size} bytes; check the kernel's indices and the buffer's size"
    ))
}

/// For a kernel that wrote no further than the end of the element in which the buffer ends. Kernels
/// with wide words mostly do, and the rest of that word is no other buffer's, even on a card.
pub(super) fn rounded_up(plan: &UnitPlan, launch: &Launch, arg: usize, last: u64) -> Option<String> {
    let (parameter, (size, start)) = (&plan.kernel.parameters[arg], launch.extent(arg)?);
    let Role::Buffer { element } = parameter.role else { return None };
    let (name, size) = (&parameter.name, size.checked_sub(start)?);
    let whole = size.checked_next_multiple_of(element).filter(|whole| last < start + whole)?;
    Some(format!(
        "wrote the whole of `{name}[{}]`, inside which the buffer's {size} bytes end; make the buffer {whole} bytes",
        size / element
    ))
}

/// For a worker that ended with no note.
pub(super) fn ended(status: ExitStatus) -> String {
    match status.signal().and_then(|number| Signal::try_from(number).ok()) {
        Some(signal) => format!("crashed with {signal}: {}", cause(signal, None)),
        None => format!("ended its process ({status}) instead of returning"),
    }
}

fn cause(signal: Signal, note: Option<&Note>) -> String {
    let did = if note.is_some_and(|note| note.is_write != 0) { "wrote" } else { "read" };
    match (signal, note) {
        (Signal::SIGSEGV, Some(note)) if (0..NULL_PAGES).contains(&note.offset) => {
            format!("it {did} through a null or wild pointer")
        }
        (Signal::SIGSEGV, Some(note)) => format!(
            "it {did} the address {:#x}, which is in none of its buffers; --sanitize may find the cause",
            note.offset
        ),
        (Signal::SIGSEGV | Signal::SIGBUS, _) => {
            "it touched memory outside its buffers, or overflowed its stack".to_owned()
        }
        (Signal::SIGFPE, _) => "it divided an integer by zero".to_owned(),
        (Signal::SIGABRT, _) => "it aborted, as a failed assertion or an uncaught exception does".to_owned(),
        (Signal::SIGKILL, _) => "it was killed, perhaps for using too much memory".to_owned(),
        _ => "it did something undefined, such as using a null pointer or leaving out a `return`".to_owned(),
    }
}
