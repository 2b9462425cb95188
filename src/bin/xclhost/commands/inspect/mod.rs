//! `xclhost inspect`: describes an xclbin, or writes out one of its sections. It uses no device, and does not need
//! XRT.

mod json;
mod text;

use std::io::IsTerminal;
use std::path::PathBuf;

use xclhost::{ErrorKind, Result, Xclbin};
use xclhost_base::text::printable_lines;
use xclhost_base::{Cause, bail, files};

use crate::output;
use crate::status::{SUCCESS, Status};

/// A file up to this size is hashed by default, because that takes no noticeable time.
const ALWAYS_HASHED: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The xclbin
    file: PathBuf,
    /// Write out one section, such as EMBEDDED_METADATA, in place of the description
    #[arg(long, value_name = "SECTION", conflicts_with = "json")]
    dump: Option<String>,
    /// Where the section goes [default: standard output]
    #[arg(short, long, value_name = "FILE", requires = "dump")]
    output: Option<PathBuf>,
    /// Read the whole file for its hash [default: with --json, or up to 16 MiB]
    #[arg(long, overrides_with = "no_sha256")]
    sha256: bool,
    /// Read only the metadata
    #[arg(long)]
    no_sha256: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Why `--dump` will not write a section where it was asked to.
#[derive(Debug, thiserror::Error)]
enum DumpError {
    #[error("the output is the xclbin itself; give -o another name")]
    OutputIsInput,
    #[error("this section is not text; give -o FILE, or pipe it to a program such as `od`")]
    BinaryToTerminal,
}

impl Cause for DumpError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let xclbin = Xclbin::open(&self.file)?;
        if let Some(kind) = &self.dump {
            self.dump_section(&xclbin.read_section(kind)?)?;
            return Ok(SUCCESS);
        }
        let wants_hash = !self.no_sha256 && (self.sha256 || self.json || xclbin.size() <= ALWAYS_HASHED);
        let sha256 = if wants_hash { Some(xclbin.sha256()?) } else { None };
        if self.json {
            output::print_json(&json::describe(&xclbin, sha256.as_deref()))?;
        } else {
            output::print(&text::describe(&xclbin, sha256.as_deref()))?;
        }
        Ok(SUCCESS)
    }

    fn dump_section(&self, section: &[u8]) -> Result<()> {
        match (&self.output, std::str::from_utf8(section)) {
            (Some(path), _) if files::is_same_file(path, &self.file) => {
                bail!(DumpError::OutputIsInput)
            }
            (Some(path), _) => files::write_atomically(path, section),
            _ if !std::io::stdout().is_terminal() => output::print_bytes(section),
            (None, Ok(text)) if !text.trim_end_matches('\0').contains('\0') => {
                output::print(&printable_lines(text.trim_end_matches('\0')))
            }
            _ => bail!(DumpError::BinaryToTerminal),
        }
    }
}
