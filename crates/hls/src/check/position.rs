//! A place in a source, as a report shows it.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use xclhost_base::text::printable;

/// A place in a file, with the text of its line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Position {
    /// Relative to the working directory if it is below that, and otherwise absolute.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
    /// The line, if the file can be read.
    pub text: Option<String>,
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", printable(&self.file.to_string_lossy()), self.line, self.column)
    }
}
