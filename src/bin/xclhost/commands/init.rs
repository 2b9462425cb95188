//! `xclhost init`.

use std::path::{Path, PathBuf};

use xclhost::{Device, DeviceKind, DriverCard, ErrorKind, Manifest, Result, Target, Xclbin};
use xclhost_base::{Cause, bail, files};

use crate::output;
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
#[command(
    after_help = "A manifest is a YAML file that says which xclbin each card shall hold. `xclhost program` applies it."
)]
pub struct Args {
    /// The xclbins that the cards shall hold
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
            if self.images.iter().any(|image| files::is_same_file(image, path)) {
                bail!(InitError::OutputIsImage { path: path.clone() });
            }
            if !self.force {
                bail!(InitError::OutputExists { path: path.clone() });
            }
        }
        let cards = self.cards()?;
        let text = Manifest::generate(&self.images, &cards, self.output.as_deref().unwrap_or(Path::new("-")))?;
        match &self.output {
            Some(path) => files::write_atomically(path, text.as_bytes())?,
            None => output::print(text.trim_end())?,
        }
        if cards.is_empty() {
            output::note("no card is here to select, so each image goes on the cards that it fits");
        }
        Ok(SUCCESS)
    }

    /// The cards that could take the first image, given its target. XRT is started only if there are some, so it need
    /// not be installed otherwise.
    fn cards(&self) -> Result<Vec<Device>> {
        let has_cards = match Xclbin::open(&self.images[0])?.target() {
            Target::Hw => !DriverCard::all().is_empty() && Target::emulation()?.is_none(),
            _ => xclhost_emulator::is_supervised(),
        };
        if has_cards && Target::emulation()?.is_none() {
            for card in DriverCard::all().iter().filter(|card| card.index.is_some()) {
                card.problem.iter().for_each(|problem| output::note(&format!("{}: {problem}", card.bdf)));
            }
        }
        let devices = if has_cards { Device::all()? } else { Vec::new() };
        Ok(devices.into_iter().filter(|device| device.kind() == DeviceKind::Card).collect())
    }
}

#[derive(Debug, thiserror::Error)]
enum InitError {
    #[error("{path} exists; give -o another name")]
    OutputIsImage { path: PathBuf },
    #[error("{path} exists; `xclhost pin` refreshes it, and --force replaces it")]
    OutputExists { path: PathBuf },
}

impl Cause for InitError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}
