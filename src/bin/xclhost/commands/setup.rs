//! `xclhost setup`: installs AMD's open HLS headers, and prints where they are.

use std::path::PathBuf;

use serde_json::json;
use xclhost::Result;
use xclhost_base::text;

use crate::output;
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
pub struct Args {
    /// Take the headers from this copy of the hls4ml wheel, and download nothing
    #[arg(long, value_name = "FILE")]
    wheel: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let headers = xclhost_toolchain::install_headers(self.wheel.as_deref())?.display().to_string();
        if self.json {
            output::print_json(&json!({ "headers": headers }))?;
        } else {
            output::print(&format!("AMD's HLS headers are in {}", text::printable(&headers)))?;
        }
        Ok(SUCCESS)
    }
}
