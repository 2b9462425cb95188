//! An xclbin that is loaded on a card.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Device, Users, fit, sysfs};
use crate::error::{Result, bail};
use crate::opencl::{DeviceKind, Program};
use crate::support::lock;
use crate::xclbin::Xclbin;
use crate::xclbin::loadable::Loadable;

/// While one of these lives, the card is locked to its image.
pub(crate) struct Image {
    pub program: Arc<Program>,
    pub xclbin: Xclbin,
    pub card: Device,
    /// By compute unit.
    users: Mutex<HashMap<String, Users>>,
}

impl Image {
    pub fn users(&self, unit: &str) -> Users {
        lock(&self.users).entry(unit.to_owned()).or_default().clone()
    }
}

impl Device {
    /// The uuid of the image that the card holds, if that is known.
    pub(crate) fn holds(&self) -> Option<String> {
        let ours = lock(&self.0.image).upgrade().map(|image| image.xclbin.uuid().to_owned());
        ours.or_else(|| sysfs::loaded_uuid(self.bdf().filter(|_| self.emulation().is_none())?))
    }

    /// Whether the image could ever go on this device.
    pub(crate) fn check_fit(&self, xclbin: &Xclbin) -> Result<()> {
        if self.kind() != DeviceKind::Card {
            bail!(
                Input,
                "{self} is not a card, so it cannot take an xclbin; give it OpenCL C with `Devices::add_fallback`"
            );
        }
        fit::check_target(xclbin, self.emulation())?;
        fit::check(xclbin, self)
    }

    /// Everything that can be known to stop a load now, checked without touching the card.
    pub(crate) fn check_load(&self, xclbin: &Xclbin) -> Result<()> {
        self.check_fit(xclbin)?;
        if let Some(held) = lock(&self.0.image).upgrade().filter(|held| held.xclbin.uuid() != xclbin.uuid()) {
            bail!(
                Device,
                "{self} cannot take {} while this program still uses {}; drop the `Devices`, kernels, slots and buffers of that image first",
                xclbin.name(),
                held.xclbin.name()
            );
        }
        Ok(())
    }

    /// Programs the card. The driver skips the download if the card holds the image already.
    pub(crate) fn load(&self, loadable: &Loadable) -> Result<Arc<Image>> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = lock(&ONE_AT_A_TIME);
        let xclbin = &loadable.xclbin;
        self.check_load(xclbin)?;
        if let Some(image) = lock(&self.0.image).upgrade() {
            return Ok(image);
        }
        log::info!("loading {} on {self}", xclbin.name());
        let program =
            self.context()?.load(loadable).map_err(|e| e.about(format_args!("{} on {self}", xclbin.name())))?;
        let image = Arc::new(Image {
            program: Arc::new(program),
            xclbin: xclbin.clone(),
            card: self.clone(),
            users: Mutex::default(),
        });
        *lock(&self.0.image) = Arc::downgrade(&image);
        Ok(image)
    }
}
