//! How `validate` and `bench` choose their kernels and devices.

use std::path::{Path, PathBuf};

use xclhost::{Device, DeviceKind, Devices, DriverCard, ErrorKind, Manifest, PlanMode, Result, Target};
use xclhost_base::platform::{DEFAULT as DEFAULT_PLATFORM, Platform};
use xclhost_base::{Cause, bail, files};

use crate::commands::emulate;
use crate::status::Status;
use crate::workloads::Workload;
use crate::{built_in, output};

/// How many cards are emulated. The workload `migration` needs two.
const EMULATED_CARDS: usize = 2;

#[derive(clap::Args)]
pub struct Choice {
    /// Take the kernels from this manifest, and not the built-in ones
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Use only this kind of device. Without a manifest, `card` emulates two cards if the machine has none [default: the first kind that has the kernel]
    #[arg(long, value_enum, ignore_case = true)]
    device: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    Card,
    Gpu,
    Cpu,
}

impl From<Kind> for DeviceKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Card => Self::Card,
            Kind::Gpu => Self::Gpu,
            Kind::Cpu => Self::Cpu,
        }
    }
}

impl Choice {
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        self.manifest.as_ref().map(Manifest::open).transpose()
    }

    /// Refuses to write over the manifest.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        if self.manifest.as_ref().is_some_and(|manifest| files::is_same_file(manifest, path)) {
            bail!(OutputIsManifest { path: path.to_owned() });
        }
        Ok(())
    }

    fn wants_cards(&self) -> bool {
        self.device.is_none_or(|kind| kind == Kind::Card)
    }

    /// Runs this command again under the emulator, if it needs one and has none.
    pub fn run_emulated(&self, manifest: Option<&Manifest>) -> Result<Option<Status>> {
        let mode = Target::emulation()?;
        if !self.wants_cards() {
            Device::ignore_emulation()?;
            return Ok(None);
        }
        if let Some(manifest) = manifest {
            return emulate::run_again_for(manifest, EMULATED_CARDS);
        }
        let lacks_real_cards = mode.is_none() && self.device == Some(Kind::Card) && DriverCard::all().is_empty();
        let wanted = if lacks_real_cards { Some(Target::SwEmu) } else { mode };
        let Some(mode) = emulate::needed(wanted) else { return Ok(None) };
        if lacks_real_cards {
            output::note("this machine has no card, so two are emulated");
        }
        emulate::run_again(mode, vec![Platform::named(DEFAULT_PLATFORM)?; EMULATED_CARDS]).map(Some)
    }

    /// Loads the manifest, or else the built-in kernels. `image` is the Makefile's name for an image with the `chosen` kernels.
    pub fn devices(&self, manifest: Option<&Manifest>, chosen: &[&Workload], image: &str) -> Result<Devices> {
        let devices = match manifest {
            Some(manifest) if self.wants_cards() => {
                let plan = manifest.plan(PlanMode::Apply)?;
                if self.device == Some(Kind::Card) {
                    plan.require_cards()?;
                }
                let applied = plan.apply()?;
                for step in &applied.steps {
                    output::note(&format!("{} ({}) holds {}", step.card(), step.card().name(), step.xclbin().name()));
                }
                applied.devices
            }
            Some(manifest) => manifest.plan(PlanMode::FallbacksOnly)?.apply()?.devices,
            None => built_in::devices(chosen, image, self.device.map(DeviceKind::from))?,
        };
        if let Some(kind) = self.device {
            devices.use_only(kind.into());
        }
        Ok(devices)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{path} is the manifest; name another file")]
struct OutputIsManifest {
    path: PathBuf,
}

impl Cause for OutputIsManifest {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}
