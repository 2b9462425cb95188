//! The exit statuses of the command.

use xclhost::ErrorKind;

/// The process's exit status.
pub type Status = u8;

pub const SUCCESS: Status = 0;
/// A wrong result, a kernel fault or a timeout.
pub const FAILED: Status = 1;

/// The status for an error: 2 for bad usage or a bad input file, and 3 if a device or the environment refused.
pub fn status_of(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::Fault | ErrorKind::Timeout => FAILED,
        ErrorKind::Input => 2,
        _ => 3,
    }
}
