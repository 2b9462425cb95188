//! The workloads' own kernels, for when there is no manifest.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use xclhost::internal::{self};
use xclhost::{Device, DeviceKind, Devices, Error, ErrorKind, Result, Target, Xclbin};
use xclhost_base::files;
use xclhost_base::platform::{DEFAULT as DEFAULT_PLATFORM, Platform};
use xclhost_toolchain::Request as BuildRequest;

use crate::output;
use crate::workloads::{HLS_HEADER, RTL, Workload};

/// The OpenCL C as fallbacks, and the HLS C++ or RTL on any emulated cards if `use_cards`.
/// `image` is what the Makefile calls them.
pub fn devices(workloads: &[&Workload], image: &str, use_cards: bool, needs_cards: bool) -> Result<Devices> {
    let mut devices = Devices::new();
    for workload in workloads {
        workload.add_fallbacks(&mut devices);
    }
    let cards: Vec<Device> =
        Device::all()?.into_iter().filter(|device| use_cards && device.kind() == DeviceKind::Card).collect();
    let Some(first) = cards.first() else {
        return if needs_cards { Err(internal::no_cards()) } else { Ok(devices) };
    };
    let target = first.emulation().unwrap_or(Target::Hw);
    if target == Target::Hw {
        let advice = format!(
            "the built-in kernels need Vitis to be built for {target}; in xclhost's source run `make xclbin IMAGES={image} TARGET={target} PLATFORM=...`, \
             and pass --manifest xclbin/{image}.yaml"
        );
        if needs_cards {
            return Err(Error::new(ErrorKind::Input, advice));
        }
        output::note(&advice);
        return Ok(devices);
    }

    // Every build comes before the first load: after it, XRT ends us if a child dies by a signal.
    let mut images = HashMap::new();
    for card in &cards {
        if let Entry::Vacant(vacant) = images.entry(card.name()) {
            vacant.insert(build(workloads, card.name(), target)?);
        }
    }
    for card in &cards {
        devices.load(card, &images[card.name()])?;
    }
    Ok(devices)
}

fn build(workloads: &[&Workload], card: &str, target: Target) -> Result<Xclbin> {
    let (_scratch, directory) = xclhost_toolchain::work_directory()?;
    let write = |name: String, text: &str| {
        let path = directory.join(name);
        files::write_atomically(&path, text.as_bytes()).map(|()| path)
    };
    write(HLS_HEADER.0.to_owned(), HLS_HEADER.1)?;
    let sources = |workload: &&Workload| match target == Target::HwEmu && workload.stem == RTL.0 {
        true => RTL.1.map(|(name, text)| write(name.to_owned(), text)).to_vec(),
        false => vec![write(format!("{}.cpp", workload.stem), workload.hls)],
    };
    let request = BuildRequest {
        sources: workloads.iter().flat_map(sources).collect::<Result<_>>()?,
        configs: workloads
            .iter()
            .map(|workload| write(format!("{}.cfg", workload.stem), workload.link_config))
            .collect::<Result<_>>()?,
        kernels: workloads.iter().flat_map(|workload| workload.kernels).map(|&kernel| kernel.to_owned()).collect(),
        target,
        platform: if Platform::named(card).is_ok() { card } else { DEFAULT_PLATFORM }.to_owned(),
        include_directories: Vec::new(),
        defines: Vec::new(),
        sanitize: false,
    };
    Xclbin::from_bytes("the built-in kernels", xclhost_toolchain::build_for_emulation(&request)?)
}
