//! `xclhost inspect`.

mod json;
mod text;

use std::io::IsTerminal;
use std::path::PathBuf;

use xclhost::{Error, ErrorKind, Result, Xclbin};
use xclhost_base::files;
use xclhost_base::text::printable_lines;

use crate::{SUCCESS, Status, output};

/// Hashing a file of this size takes no time that anyone would notice.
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

impl Args {
    pub fn run(self) -> Result<Status> {
        let xclbin = Xclbin::open(&self.file)?;
        if let Some(kind) = &self.dump {
            self.write_out(&xclbin.read_section(kind)?)?;
            return Ok(SUCCESS);
        }
        let wants_hash = !self.no_sha256 && (self.sha256 || self.json || xclbin.size() <= ALWAYS_HASHED);
        let sha256 = wants_hash.then(|| xclbin.sha256()).transpose()?;
        if self.json {
            output::print_json(&json::describe(&xclbin, sha256.as_deref()))?;
        } else {
            output::print(&text::describe(&xclbin, sha256.as_deref()))?;
        }
        Ok(SUCCESS)
    }

    fn write_out(&self, section: &[u8]) -> Result<()> {
        let refusal = |message: &str| Err(Error::new(ErrorKind::Input, message));
        match (&self.output, std::str::from_utf8(section)) {
            (Some(path), _) if files::is_same_file(path, &self.file) => {
                refusal("the output is the xclbin itself; give -o another name")
            }
            (Some(path), _) => files::write_atomically(path, section),
            _ if !std::io::stdout().is_terminal() => output::print_bytes(section),
            (None, Ok(text)) if !text.trim_end_matches('\0').contains('\0') => {
                output::print(&printable_lines(text.trim_end_matches('\0')))
            }
            _ => refusal("this section is not text; give -o FILE, or pipe it to a program such as `od`"),
        }
    }
}
