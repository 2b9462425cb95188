//! The limits that `ulimit` sets, which the emulator's processes inherit and buffers count against.

use std::io;

use nix::errno::Errno;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use xclhost_base::text;

/// The address space that a worker needs before it maps any buffer: the program, the kernel's stack,
/// and the unmapped space that catches an overflow of that stack.
const WORKER_ADDRESS_SPACE: u64 = 1600 << 20;

fn limit(resource: Resource) -> Option<u64> {
    getrlimit(resource).ok().map(|(soft, _)| soft).filter(|&soft| soft != RLIM_INFINITY)
}

/// How many bytes each process may map, if that is limited.
pub(crate) fn address_space() -> Option<u64> {
    limit(Resource::RLIMIT_AS)
}

/// How many bytes of buffers a worker can map, if that is limited and a worker can start at all.
pub(crate) fn room_in_a_worker() -> Option<u64> {
    address_space()?.checked_sub(WORKER_ADDRESS_SPACE)
}

#[derive(Debug, thiserror::Error)]
#[error("`ulimit -v` gives each process {} of memory, and an emulated kernel needs {} besides its buffers; raise the limit", text::bytes(*allowed), text::bytes(WORKER_ADDRESS_SPACE))]
pub(crate) struct AddressSpaceTooSmall {
    allowed: u64,
}

/// Fails if no compiled kernel could start, whatever its buffers.
pub(crate) fn check_room_for_a_worker() -> Result<(), AddressSpaceTooSmall> {
    match address_space() {
        Some(allowed) if allowed < WORKER_ADDRESS_SPACE => Err(AddressSpaceTooSmall { allowed }),
        _ => Ok(()),
    }
}

/// Says why the system refused to make, map or fill a buffer, and what to do about it.
pub(crate) fn explain(cause: &io::Error) -> String {
    let file_size = limit(Resource::RLIMIT_FSIZE);
    match (cause.raw_os_error().map(Errno::from_raw), address_space(), file_size) {
        (Some(Errno::ENOMEM), Some(allowed), _) => format!(
            "`ulimit -v` gives each process {} of memory, and too little is left; raise the limit, or use smaller buffers",
            text::bytes(allowed)
        ),
        (Some(Errno::ENOMEM | Errno::ENOSPC), ..) => {
            "this machine is out of memory; use fewer or smaller buffers".to_owned()
        }
        (Some(Errno::EFBIG), _, Some(allowed)) => format!(
            "the card's memory is kept in files, which `ulimit -f` limits to {}; raise the limit",
            text::bytes(allowed)
        ),
        (Some(Errno::EMFILE), ..) => {
            "each buffer takes an open file, and `ulimit -n` allows no more; raise the limit, or use fewer buffers"
                .to_owned()
        }
        _ => cause.to_string(),
    }
}
