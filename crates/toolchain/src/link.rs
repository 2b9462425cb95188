//! What `v++ --link` decides: compute units, and which argument reaches which bank.

use std::collections::{BTreeMap, BTreeSet};

use xclhost_base::fault::RUN_VARIABLE;
use xclhost_base::platform::Platform;
use xclhost_base::{About, OrCannot, Result, Target, bail, text};
use xclhost_xclbin::blueprint::{
    Blueprint, Description, HARDWARE_CARD, LAUNCHER, REGISTER_WINDOW, SIMULATION_DIRECTORY, WiredBank, XML_COPY,
};
use xclhost_xclbin::loadable::MAX_COMPUTE_UNITS;
use xclhost_xclbin::write::Image;
use xclhost_xclbin::{Arg, ArgKind, Bank, ComputeUnit, Kernel, parts};

use super::library::Library;
use super::link_config::{LinkConfig, Wire, find_unit};
use super::{clocks, object_file, streams};

/// Makes an xclbin for our emulated card. Kernels that were compiled apart keep a library each,
/// since they may each have a helper of the same name.
pub(super) fn image(
    libraries: &[Library],
    target: Target,
    platform: &Platform,
    config: &LinkConfig,
) -> Result<Vec<u8>> {
    let is_bare = libraries.len() == 1 && target == Target::SwEmu;
    let mut described: Vec<Description> = Vec::new();
    let mut files = Vec::new();
    for (number, library) in libraries.iter().enumerate() {
        let name = format!("{number}.so");
        for kernel in &library.kernels {
            if described.iter().any(|earlier| earlier.name == kernel.name) {
                bail!(
                    Input,
                    "the kernel `{0}` is given twice; for several compute units, put `nk={0}:2` in a link config",
                    kernel.name
                );
            }
            described.push(Description { library: (!is_bare).then(|| name.clone()), ..kernel.clone() });
        }
        files.push((name, &library.code[..]));
    }

    let mut kernels: Vec<Kernel> = described.iter().map(with_one_unit).collect();
    let mut banks = parts::banks_of(&platform);
    connect(&mut kernels, &mut banks, config)?;
    let wired = if target == Target::HwEmu { wired_banks(&kernels, &banks) } else { Vec::new() };
    let links = streams::connect(&kernels, &described, &config.streams)?;
    streams::add_to_topology(&links, &mut kernels, &mut banks);
    let clocks = clocks::assign(&kernels, &described, &config.clocks)?;
    let blueprint = Blueprint { kernels: described, links, banks: wired, clocks };

    let image = Image { target, platform: &platform.name, banks: &banks, kernels: &kernels, bitstream: &[] };
    let bitstream = match target {
        _ if is_bare => libraries[0].code.clone(),
        Target::HwEmu => simulation(files, &image.xml(Some(&blueprint)).or_cannot("write the xclbin's XML")?)?,
        _ => object_file::zipped(files.iter().map(|(name, code)| (name.as_str(), *code)))?,
    };
    Image { bitstream: &bitstream, ..image }.to_bytes_with(&blueprint)
}

/// The zip that XRT unpacks and runs in `hw_emu`. The XML comes first, so that a directory which
/// has anything else without it is known not to be ours.
fn simulation(libraries: Vec<(String, &[u8])>, xml: &[u8]) -> Result<Vec<u8>> {
    let launcher = format!(
        "#!/bin/sh\n\
         [ -z \"${RUN_VARIABLE}\" ] || exec \"${RUN_VARIABLE}/{HARDWARE_CARD}\"\n\
         echo 'xclhost built this xclbin: run its host under `xclhost emulate --mode hw_emu --`' >&2\n\
         kill $PPID\n"
    );
    let files = libraries.into_iter().chain([(LAUNCHER.to_owned(), launcher.as_bytes())]);
    let files: Vec<_> = files.map(|(name, bytes)| (format!("{SIMULATION_DIRECTORY}/{name}"), bytes)).collect();
    object_file::zipped([(XML_COPY, xml)].into_iter().chain(files.iter().map(|(name, bytes)| (name.as_str(), *bytes))))
}

fn wired_banks(kernels: &[Kernel], banks: &[Bank]) -> Vec<WiredBank> {
    let addresses = |bank: &Bank| bank.base_address..bank.base_address + bank.size;
    let mut wired: Vec<WiredBank> = banks
        .iter()
        .map(|bank| WiredBank { tag: bank.tag.clone(), addresses: addresses(bank), ports: Vec::new() })
        .collect();
    for kernel in kernels {
        for unit in &kernel.compute_units {
            for (&arg, reached) in parts::wiring(unit) {
                reached
                    .iter()
                    .for_each(|&bank| wired[bank].ports.push((unit.name.clone(), kernel.args[arg].port.clone())));
            }
        }
    }
    wired
}

fn with_one_unit(described: &Description) -> Kernel {
    let mut kernel = described.kernel();
    kernel.compute_units = vec![parts::compute_unit(format!("{}_1", described.name), described.control.protocol())];
    kernel
}

/// Gives the kernels their compute units, wires them, and marks the banks that they use. Even a
/// free-running unit gets an address: in `sw_emu` XRT would take it to be at 0.
fn connect(kernels: &mut [Kernel], banks: &mut [Bank], config: &LinkConfig) -> Result<()> {
    instantiate(kernels, config)?;
    for wire in &config.wires {
        attach(kernels, banks, wire).map_err(|e| e.about(&wire.place))?;
    }
    let mut address = 0;
    for kernel in kernels {
        for unit in &mut kernel.compute_units {
            unit.base_address = Some(address);
            address += REGISTER_WINDOW;
            wire_the_rest(&kernel.args, unit);
            parts::wiring(unit).values().flatten().for_each(|&bank| banks[bank].used = true);
        }
    }
    Ok(())
}

fn instantiate(kernels: &mut [Kernel], config: &LinkConfig) -> Result<()> {
    let mut given = BTreeMap::new();
    for wanted in &config.instances {
        let Some(kernel) = kernels.iter_mut().find(|kernel| kernel.name == wanted.kernel) else {
            let known = text::alternatives(&wanted.kernel, kernels.iter().map(|kernel| kernel.name.as_str()));
            bail!(Input, "{}: `{}` is not one of the kernels being built; {known}", wanted.place, wanted.kernel);
        };
        if let Some(earlier) = given.insert(&wanted.kernel, wanted).filter(|earlier| earlier.names != wanted.names) {
            bail!(
                Input,
                "{}: `{}` already has its compute units from {}; keep one `nk` line",
                wanted.place,
                wanted.kernel,
                earlier.place
            );
        }
        let control = kernel.compute_units[0].control;
        kernel.compute_units = wanted.names.iter().map(|name| parts::compute_unit(name.clone(), control)).collect();
    }
    let mut names = BTreeSet::new();
    if let Some(unit) = kernels.iter().flat_map(|kernel| &kernel.compute_units).find(|unit| !names.insert(&unit.name)) {
        bail!(Input, "two compute units are named `{}`; rename one in the link config", unit.name);
    }
    if names.len() > MAX_COMPUTE_UNITS {
        bail!(Input, "the design has {} compute units, and XRT's limit is {MAX_COMPUTE_UNITS}", names.len());
    }
    Ok(())
}

fn attach(kernels: &mut [Kernel], banks: &[Bank], wire: &Wire) -> Result<()> {
    let port = &wire.port;
    let (kernel, unit) = find_unit(kernels, &port.unit)?;
    let Kernel { args, compute_units, .. } = &mut kernels[kernel];
    let unit = &mut compute_units[unit];
    let buffers = args.iter().filter(|arg| arg.kind == ArgKind::Buffer);
    let named: Vec<&Arg> =
        buffers.clone().filter(|arg| port.names(&arg.name) || arg.port.eq_ignore_ascii_case(&port.name)).collect();
    if named.is_empty() {
        let known = text::alternatives(&port.name, buffers.map(|arg| arg.name.as_str()));
        bail!(Input, "`{}` has no pointer argument or port `{}`; {known}", port.unit, port.name);
    }
    for tag in &wire.banks {
        // A bare `DDR` is the first of its kind.
        let Some(bank) = banks.iter().position(|bank| bank.tag == *tag || bank.tag == format!("{tag}[0]")) else {
            bail!(Input, "this card has no bank {tag}; it has {}", summary(banks));
        };
        for arg in &named {
            let reached = parts::wiring_mut(unit).entry(arg.index).or_default();
            if let Err(position) = reached.binary_search(&bank) {
                reached.insert(position, bank);
            }
        }
    }
    Ok(())
}

/// An argument that no line names follows another on its port, or else goes to the first bank.
fn wire_the_rest(args: &[Arg], unit: &mut ComputeUnit) {
    for arg in args.iter().filter(|arg| arg.kind == ArgKind::Buffer) {
        let same_port = parts::wiring(unit).iter().find(|&(&other, _)| args[other].port == arg.port);
        let banks = same_port.map_or_else(|| vec![0], |(_, banks)| banks.clone());
        parts::wiring_mut(unit).entry(arg.index).or_insert(banks);
    }
}

/// `DDR[0:3], PLRAM[0:3]`.
fn summary(banks: &[Bank]) -> String {
    let kind = |bank: &Bank| bank.tag.split('[').next().unwrap_or_default().to_owned();
    text::list(banks.chunk_by(|a, b| kind(a) == kind(b)).map(|run| match run {
        [only] => only.tag.clone(),
        _ => format!("{}[0:{}]", kind(&run[0]), run.len() - 1),
    }))
}
