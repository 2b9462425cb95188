//! How `validate` and `bench` choose their kernels and devices.

use std::path::{Path, PathBuf};

use xclhost::internal::{self, Mode, Plan};
use xclhost::{DeviceKind, Devices, Error, ErrorKind, Manifest, Result, Target};
use xclhost_base::files;
use xclhost_base::platform::{DEFAULT as DEFAULT_PLATFORM, Platform};

use crate::commands::emulate;
use crate::workloads::Workload;
use crate::{Status, built_in, output};

/// `migration` needs two.
const EMULATED_CARDS: usize = 2;

#[derive(clap::Args)]
pub struct Choice {
    /// Take the kernels from this manifest, and not the built-in ones
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Use only this kind of device; `card` with no card and no manifest emulates two [default: the first kind that has the kernel]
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
            return Err(Error::new(ErrorKind::Input, format!("{} is the manifest; name another file", path.display())));
        }
        Ok(())
    }

    fn wants_cards(&self) -> bool {
        self.device.is_none_or(|kind| kind == Kind::Card)
    }

    /// Runs this command again under the emulator, if it needs one and has none.
    pub fn run_emulated(&self, manifest: Option<&Manifest>) -> Result<Option<Status>> {
        let mode = Target::emulation()?;
        if let Some(manifest) = manifest.filter(|_| self.wants_cards()) {
            return emulate::run_again_for(manifest, EMULATED_CARDS);
        }
        if !self.wants_cards() {
            internal::ignore_emulation()?;
            return Ok(None);
        }
        let for_want_of_cards = mode.is_none() && self.device == Some(Kind::Card) && !internal::has_real_cards();
        let Some(mode) = emulate::needed(mode.or(for_want_of_cards.then_some(Target::SwEmu))) else { return Ok(None) };
        if for_want_of_cards {
            output::note("this machine has no card, so two are emulated");
        }
        emulate::run_again(mode, vec![Platform::named(DEFAULT_PLATFORM)?; EMULATED_CARDS]).map(Some)
    }

    /// `image` is the Makefile's name for an image with the `chosen` kernels.
    pub fn devices(&self, manifest: Option<&Manifest>, chosen: &[&Workload], image: &str) -> Result<Devices> {
        let devices = match manifest {
            Some(manifest) if self.wants_cards() => {
                let plan = Plan::new(manifest, Mode::Apply)?;
                if self.device == Some(Kind::Card) {
                    plan.require_cards()?;
                }
                let (devices, steps) = plan.apply(None)?;
                for step in steps {
                    output::note(&format!("{} ({}) holds {}", step.card, step.card.name(), step.xclbin().name()));
                }
                devices
            }
            Some(manifest) => Plan::new(manifest, Mode::FallbacksOnly)?.apply(None)?.0,
            None => built_in::devices(chosen, image, self.wants_cards(), self.device == Some(Kind::Card))?,
        };
        if let Some(kind) = self.device {
            devices.use_only(kind.into());
        }
        Ok(devices)
    }
}
