//! What `v++ --link` decides: registers, compute units, and which argument reaches which bank.

use std::collections::{BTreeMap, BTreeSet};

use super::link_config::{LinkConfig, Wire};
use super::outline::Interface;
use super::signature::Signature;
use crate::error::{Result, bail};
use crate::support::text;
use crate::xclbin::loadable::{MAX_COMPUTE_UNITS, MAX_REGISTER_BYTES};
use crate::xclbin::write::CONTROL_PORT;
use crate::xclbin::{Arg, ArgKind, Bank, ComputeUnit, Kernel};

/// The registers below this are for control and interrupts.
const FIRST_ARGUMENT: u64 = 0x10;
const UNIT_SPACING: u64 = 0x1_0000;

/// Lays out a kernel's registers as Vitis HLS does, so hosts that know the offsets work: each
/// argument takes whole words, and then one spare. The kernel gets one compute unit, unwired.
pub(super) fn kernel(name: &str, signature: &Signature, interfaces: &[Interface]) -> Result<Kernel> {
    if let Some(found) = interfaces.iter().find(|found| matches!(found.mode.as_str(), "axis" | "ap_ctrl_none")) {
        bail!(
            Input,
            "kernel `{name}` asks for the interface {}, and the emulated card has no streams or free-running kernels",
            found.mode
        );
    }
    let mut offset = FIRST_ARGUMENT;
    let mut args = Vec::new();
    for (index, parameter) in signature.parameters.iter().enumerate() {
        let master = interfaces.iter().find(|found| found.mode == "m_axi" && found.port == parameter.name);
        let bundle = master.and_then(|found| found.bundle.as_deref()).unwrap_or("gmem");
        let (kind, host_size, port) = match parameter.scalar_size {
            Some(size) => (ArgKind::Scalar, size, CONTROL_PORT.to_owned()),
            None => (ArgKind::Buffer, 8, format!("M_AXI_{}", bundle.to_ascii_uppercase())),
        };
        let size = host_size.next_multiple_of(4);
        args.push(Arg {
            name: parameter.name.clone(),
            index,
            kind,
            type_name: parameter.type_name.clone(),
            offset,
            size,
            port,
            host_size,
        });
        offset += size + 4;
    }
    if offset > MAX_REGISTER_BYTES {
        bail!(
            Input,
            "the arguments of `{name}` need {offset} bytes of registers, and XRT's limit is {MAX_REGISTER_BYTES}; pass some in a buffer"
        );
    }
    let control =
        if interfaces.iter().any(|found| found.mode == "ap_ctrl_chain") { "ap_ctrl_chain" } else { "ap_ctrl_hs" };
    let unit = ComputeUnit { name: format!("{name}_1"), base_address: None, control, wiring: BTreeMap::new() };
    Ok(Kernel {
        name: name.to_owned(),
        language: "c".to_owned(),
        args,
        compute_units: vec![unit],
        work_group: Some([1, 1, 1]),
    })
}

/// Gives the kernels their compute units, wires them, and marks the banks that they use.
pub(super) fn connect(kernels: &mut [Kernel], banks: &mut [Bank], config: &LinkConfig) -> Result<()> {
    instantiate(kernels, config)?;
    for wire in &config.wires {
        attach(kernels, banks, wire).map_err(|e| e.about(&wire.place))?;
    }
    let mut address = 0;
    for kernel in kernels {
        for unit in &mut kernel.compute_units {
            unit.base_address = Some(address);
            address += UNIT_SPACING;
            wire_the_rest(&kernel.args, unit);
            unit.wiring.values().flatten().for_each(|&bank| banks[bank].used = true);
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
        let pattern = &kernel.compute_units[0];
        kernel.compute_units =
            wanted.names.iter().map(|name| ComputeUnit { name: name.clone(), ..pattern.clone() }).collect();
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
    let units: Vec<String> =
        kernels.iter().flat_map(|kernel| &kernel.compute_units).map(|unit| unit.name.clone()).collect();
    let found = kernels
        .iter_mut()
        .find_map(|kernel| Some((&kernel.args, kernel.compute_units.iter_mut().find(|unit| unit.name == wire.unit)?)));
    let Some((args, unit)) = found else {
        bail!(
            Input,
            "there is no compute unit `{}`; {}",
            wire.unit,
            text::alternatives(&wire.unit, units.iter().map(String::as_str))
        );
    };
    let buffers = args.iter().filter(|arg| arg.kind == ArgKind::Buffer);
    // Vitis adds `_r` to a name that is a keyword in Verilog or VHDL.
    let names_it = |arg: &&Arg| {
        arg.name == wire.port || format!("{}_r", arg.name) == wire.port || arg.port.eq_ignore_ascii_case(&wire.port)
    };
    let named: Vec<&Arg> = buffers.clone().filter(names_it).collect();
    if named.is_empty() {
        let known = text::alternatives(&wire.port, buffers.map(|arg| arg.name.as_str()));
        bail!(Input, "`{}` has no pointer argument or port `{}`; {known}", wire.unit, wire.port);
    }
    for tag in &wire.banks {
        let Some(bank) = banks.iter().position(|bank| bank.tag == *tag) else {
            bail!(Input, "this card has no bank {tag}; it has {}", summary(banks));
        };
        for arg in &named {
            let reached = unit.wiring.entry(arg.index).or_default();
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
        let same_port = unit.wiring.iter().find(|&(&other, _)| args[other].port == arg.port);
        let banks = same_port.map_or_else(|| vec![0], |(_, banks)| banks.clone());
        unit.wiring.entry(arg.index).or_insert(banks);
    }
}

/// `DDR[0:3], PLRAM[0:3]`.
fn summary(banks: &[Bank]) -> String {
    let kind = |bank: &Bank| bank.tag.split('[').next().unwrap_or_default().to_owned();
    text::list(banks.chunk_by(|a, b| kind(a) == kind(b)).map(|run| format!("{}[0:{}]", kind(&run[0]), run.len() - 1)))
}
