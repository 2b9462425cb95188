//! `xclhost pin`.

use std::path::PathBuf;

use serde_json::{Value, json};
use xclhost::{Manifest, Pinned, Result};
use xclhost_base::text;

use crate::output;
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
#[command(after_help = "A manifest refuses an xclbin whose hash is not the pinned one. Run this after a new build.")]
pub struct Args {
    /// The YAML manifest, which is changed in place
    manifest: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let pins = Manifest::pin(&self.manifest)?;
        let action = |pin: &Pinned| match &pin.before {
            None => "added",
            Some(before) if *before == pin.sha256 => "unchanged",
            Some(_) => "updated",
        };
        let name = |pin: &Pinned| text::printable(&pin.xclbin.to_string_lossy());
        if self.json {
            let pin = |pin: &Pinned| json!({ "xclbin": name(pin), "action": action(pin), "sha256": pin.sha256, "before": pin.before });
            output::print_json(&json!({ "pins": pins.iter().map(pin).collect::<Value>() }))?;
        } else {
            let row = |pin: &Pinned| [name(pin), action(pin).to_owned(), pin.sha256.clone()];
            output::print(&output::table(["XCLBIN", "PIN", "SHA256"], pins.iter().map(row)))?;
        }
        Ok(SUCCESS)
    }
}
