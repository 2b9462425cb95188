//! `xclhost devices`.

use serde_json::json;
use xclhost::internal::{self, DEFAULT_PLATFORM, Platform};
use xclhost::{Device, DeviceKind, Result, Target};

use crate::{SUCCESS, Status, emulate, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        if let Some(mode) = emulate::needed(Target::emulation()?) {
            return emulate::run_again(mode, vec![Platform::named(DEFAULT_PLATFORM)?]);
        }
        let devices = Device::all()?;
        if devices.is_empty() {
            return Err(internal::no_devices());
        }
        if self.json {
            output::print_json(&json!({ "devices": devices.iter().map(output::device_json).collect::<Vec<_>>() }))?;
            return Ok(SUCCESS);
        }
        let row = |device: &Device| {
            [
                device.to_string(),
                device.name().to_owned(),
                device.bdf().unwrap_or("-").to_owned(),
                device.driver().to_owned(),
            ]
        };
        output::print(&output::table(["DEVICE", "NAME", "BDF", "DRIVER"], devices.iter().map(row)))?;
        if devices.iter().all(|device| device.kind() != DeviceKind::Card) {
            output::note(&internal::no_cards().to_string());
        }
        Ok(SUCCESS)
    }
}
