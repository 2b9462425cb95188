//! `xclhost init`.

use std::path::{Path, PathBuf};

use xclhost::{Device, DeviceKind, Error, ErrorKind, Result, Target, Xclbin, internal};
use xclhost_base::files;

use crate::{SUCCESS, Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// The images
    #[arg(required = true, value_name = "XCLBIN")]
    images: Vec<PathBuf>,
    /// The manifest to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        if let Some(path) = self.output.as_ref().filter(|path| path.exists()) {
            let is_input = self.images.iter().any(|image| files::is_same_file(image, path));
            if is_input || !self.force {
                let advice = if is_input {
                    "give -o another name"
                } else {
                    "`xclhost pin` refreshes it, and --force replaces it"
                };
                return Err(Error::new(ErrorKind::Input, format!("{} exists; {advice}", path.display())));
            }
        }
        let cards = self.cards()?;
        let text = internal::generate_manifest(&self.images, &cards, self.output.as_deref().unwrap_or(Path::new("-")))?;
        match &self.output {
            Some(path) => files::write_atomically(path, text.as_bytes())?,
            None => output::print(text.trim_end())?,
        }
        if cards.is_empty() {
            output::note("no card is here to select, so each image goes on the cards that it fits");
        }
        Ok(SUCCESS)
    }

    /// The cards that could take images of this target. Without any, XRT need not be installed.
    fn cards(&self) -> Result<Vec<Device>> {
        let are_there = match Xclbin::open(&self.images[0])?.target() {
            Target::Hw => internal::has_real_cards() && Target::emulation()?.is_none(),
            _ => xclhost_emulator::is_supervised(),
        };
        let devices = if are_there { Device::all()? } else { Vec::new() };
        Ok(devices.into_iter().filter(|device| device.kind() == DeviceKind::Card).collect())
    }
}
