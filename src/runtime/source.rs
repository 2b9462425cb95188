//! OpenCL C for the devices that build from source.

use std::path::{Path, PathBuf};

use xclhost_base::{Result, files};

use super::range::NdRange;

/// The limit on a source file, which is far above any handwritten or generated kernel.
pub(super) const MAX_BYTES: u64 = 64 << 20;

/// The OpenCL C that stands in for a kernel when no card has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) directory: Option<PathBuf>,
    pub(super) range: Option<NdRange>,
}

impl Source {
    /// Source that the program holds. `name` stands for it in the compiler's messages.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), directory: None, range: None }
    }

    /// Reads a file. Its `#include`s are looked for beside it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = files::read_text(path, MAX_BYTES)?;
        Ok(Self {
            directory: std::path::absolute(files::parent(path)).ok(),
            ..Self::new(&path.display().to_string(), &text)
        })
    }

    /// Sets the work-items of each launch. Without this the kernel runs once, as a task.
    #[must_use]
    pub fn range(self, range: NdRange) -> Self {
        Self { range: Some(range), ..self }
    }

    /// The text to compile. It starts with a `#line` directive, so that the compiler's messages name the file.
    pub(super) fn named_text(&self) -> String {
        let name: String =
            self.name.chars().map(|c| if c.is_control() || "\"\\?".contains(c) { '_' } else { c }).collect();
        format!("#line 1 \"{name}\"\n{}\n", self.text)
    }

    /// Calls `build` with the compiler's options. Drivers disagree on how to quote a path in
    /// them, so the include directory is opened and passed as `/proc/PID/fd/N`, which needs no quotes.
    pub(super) fn with_options<T>(&self, build: impl FnOnce(&str) -> T) -> T {
        use std::os::fd::AsRawFd;
        let directory = match &self.directory {
            Some(path) if self.text.contains("include") => std::fs::File::open(path).ok(),
            _ => None,
        };
        let option = directory.as_ref().map(|open| format!("-I /proc/{}/fd/{}", std::process::id(), open.as_raw_fd()));
        build(&option.unwrap_or_default())
    }
}
