//! The one error type, and the helpers that build it.

use std::fmt::Display;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program that wants to react. The message is for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, an option or a kernel argument is wrong.
    Input,
    /// Software that is needed is missing or set up wrongly.
    Environment,
    /// A device or its driver refused.
    Device,
    /// No device has the kernel that was asked for.
    NoKernel,
    /// An emulated kernel crashed.
    Fault,
    /// Work did not end in the time allowed.
    Timeout,
    /// Another process, or something in this one, holds a card that would have to change.
    Busy,
    /// The card's image has been swapped. Look the kernel up again, and make new slots and buffers.
    Stale,
}

/// An error whose message gives the cause and, where there is one, the remedy.
///
/// ```
/// # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
/// let error = devices.kernel("vectormul").unwrap_err();
/// assert_eq!(error.kind(), xclhost::ErrorKind::NoKernel);
/// assert!(error.to_string().ends_with("did you mean `VectorMul`?"));
/// # Ok::<(), xclhost::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of the given kind. Control characters in the message are escaped, apart from
    /// line breaks and tabs, so that printing it cannot drive a terminal.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = crate::support::text::printable_lines(&message.to_string());
        Self { kind, message }
    }

    /// The kind of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the file, card or step that the error is about in front of its message.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        Self::new(self.kind, format_args!("{subject}: {}", self.message))
    }
}

/// `main` and `unwrap` print errors through `Debug`, so it reads as the message does.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({:?})", self.message, self.kind)
    }
}

/// `error!(Input, "...")` makes an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// `bail!(Input, "...")` returns an [`Error`].
macro_rules! bail {
    ($($all:tt)+) => {
        return Err($crate::error::error!($($all)+))
    };
}

pub(crate) use {bail, error};

/// Turns the operating system's refusal into an [`ErrorKind::Environment`] error.
pub(crate) trait Doing<T> {
    /// `action` completes the sentence "cannot ...".
    fn doing(self, action: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> Doing<T> for Result<T, E> {
    fn doing(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| error!(Environment, "cannot {action}: {cause}"))
    }
}
