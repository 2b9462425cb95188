//! The error type that every crate returns.
//!
//! Each area has an enum of its own, whose variants hold the facts of a failure and which implements
//! [`Cause`]. [`bail!`](crate::bail) returns one as an [`Error`]. The sentence is made only when that is
//! printed, and code that must know what happened asks [`cause_of`].

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::text;

/// The result of anything in xclhost that can fail.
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
/// [`source`](StdError::source) gives the error of the operating system or the parser behind it, if there is one.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    /// The files, cards or steps that it is about, the innermost first.
    subjects: Vec<String>,
    cause: Arc<dyn StdError + Send + Sync>,
}

impl Error {
    /// An error of the given kind. Control characters in the message are escaped, apart from
    /// line breaks and tabs, so that printing it cannot drive a terminal.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, subjects: Vec::new(), cause: Arc::new(Message(message.to_string())) }
    }

    /// The kind of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subjects: String = self.subjects.iter().rev().map(|subject| format!("{subject}: ")).collect();
        f.write_str(&text::printable_lines(&format!("{subjects}{}", self.cause)))
    }
}

/// `main` and `unwrap` print errors through `Debug`, so it reads as the message does.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause.source()
    }
}

// A cause is never changed once it is made, so a panic cannot leave one half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

/// An area's own error type.
pub trait Cause: StdError + Sized + Send + Sync + 'static {
    /// The kind that this failure has as an [`Error`], which decides the command's exit status.
    fn kind(&self) -> ErrorKind;

    /// Wraps it in an [`Error`]. This is not `From`, because any such impl would break users' closures whose
    /// error type is inferred from a `?`.
    fn into_error(self) -> Error {
        Error { kind: self.kind(), subjects: Vec::new(), cause: Arc::new(self) }
    }
}

// What follows is not made of methods, because those would become part of the public API of `xclhost`.

/// The area's own error that `error` was made from, if it is a `C`.
pub fn cause_of<C: Cause>(error: &Error) -> Option<&C> {
    error.cause.downcast_ref()
}

/// The same failure, as another kind.
pub fn with_kind(error: Error, kind: ErrorKind) -> Error {
    Error { kind, ..error }
}

/// Says what an error is about.
pub trait About {
    /// Puts the file, card or step in front of the error's message.
    fn about(self, subject: impl Display) -> Error;
}

impl About for Error {
    fn about(mut self, subject: impl Display) -> Error {
        self.subjects.push(subject.to_string());
        self
    }
}

/// The cause of an error that [`Error::new`] made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Message(String);

/// The operating system, or a library, failed to do something that xclhost needs.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {source}")]
pub struct SystemError {
    /// What was being done, such as `write out.npy`.
    pub action: String,
    /// Why it failed.
    pub source: Box<dyn StdError + Send + Sync>,
}

impl Cause for SystemError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Environment
    }
}

/// Turns another library's error into a [`SystemError`].
pub trait OrCannot<T> {
    /// `action` completes the sentence "cannot ...".
    fn or_cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: StdError + Send + Sync + 'static> OrCannot<T> for Result<T, E> {
    fn or_cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|source| SystemError { action: action.to_string(), source: source.into() }.into_error())
    }
}

/// Returns from the function with an [`Error`] made from a [`Cause`].
#[macro_export]
macro_rules! bail {
    ($cause:expr $(,)?) => {
        return Err($crate::Cause::into_error($cause))
    };
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn an_error_keeps_its_cause_and_source_under_any_subjects() {
        let failed: Result<(), io::Error> = Err(io::Error::other("no room\x1b"));
        let error = failed.or_cannot("write a").unwrap_err().about("card 0").about("m.yaml").clone();
        assert!(error.to_string().starts_with("m.yaml: card 0: cannot write a: no room"));
        assert!(!error.to_string().contains('\x1b'));
        assert_eq!(cause_of::<SystemError>(&error).unwrap().action, "write a");
        assert!(error.source().unwrap().is::<io::Error>());
    }
}
