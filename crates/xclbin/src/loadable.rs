//! The gate in front of XRT, which follows an xclbin's offsets and indices unchecked.
//!
//! Reading is lenient, so that odd files can be inspected. Loading is strict.

use std::sync::OnceLock;

use sha2::{Digest, Sha256};
use xclhost_base::{About, Result, Target, bail};

use super::Xclbin;
use super::container::{Container, damaged};
use super::design::{self, Design};
use super::layout::{self, Connection, DebugIp, Header, IpData, Kind, MemData, SectionHeader};
use super::model::{ArgKind, MAX_BANKS};

/// The version of the images that `xclhost build` writes.
pub const FORMAT: u32 = 3;

/// XRT copies a launch's registers into one 4 KiB command, after a header and the masks.
pub const MAX_REGISTER_BYTES: u64 = 4096 - 32;
/// XRT keeps sets of compute units and of banks in bit sets of these sizes.
pub const MAX_COMPUTE_UNITS: usize = 128;
/// The driver takes files from this major version of the tools, and ones too old to give any.
const XRT_MAJOR: u8 = 2;

/// A private copy of an xclbin that is safe to hand to XRT. The OpenCL layer takes nothing else.
pub struct Loadable {
    bytes: Vec<u8>,
    pub xclbin: Xclbin,
    sha256: OnceLock<String>,
}

impl Loadable {
    /// Copies the file and checks the copy, so a build that rewrites the file changes nothing.
    pub fn new(xclbin: &Xclbin) -> Result<Self> {
        let bytes = xclbin.contents()?;
        let checked = Container::parse(&bytes).and_then(|file| {
            if Design::read(&file)? != xclbin.design {
                return Err(super::file::changed());
            }
            check(&file, &xclbin.design)
        });
        checked.map_err(|e| e.about(xclbin.name()))?;
        Ok(Self { bytes, xclbin: xclbin.clone(), sha256: OnceLock::new() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The hash of the very bytes that are loaded.
    pub fn sha256(&self) -> &str {
        self.sha256.get_or_init(|| hex::encode(Sha256::digest(&self.bytes)))
    }
}

/// Refuses an image from a later release, whose code this one might call wrongly.
pub fn check_format(format: Option<u32>) -> Result<()> {
    if let Some(format) = format.filter(|&format| format > FORMAT) {
        bail!(
            Input,
            "a newer xclhost built this (format {format}; this one reads up to {FORMAT}); upgrade, or build it again"
        );
    }
    Ok(())
}

fn check(file: &Container<'_>, design: &Design) -> Result<()> {
    check_format(design.format)?;
    // A Versal card takes its logic in a section of another kind.
    let is_versal = design.target == Target::Hw && file.section(Kind::BITSTREAM_PARTIAL_PDI).is_some();
    let logic = if is_versal { Kind::BITSTREAM_PARTIAL_PDI } else { Kind::BITSTREAM };
    for kind in [logic, Kind::EMBEDDED_METADATA, Kind::MEM_TOPOLOGY, Kind::IP_LAYOUT, Kind::CONNECTIVITY] {
        if file.section(kind).is_none_or(<[u8]>::is_empty) {
            bail!(
                Input,
                "the xclbin has no {kind} section, which running kernels needs; link it again with `v++ --link` or `xclhost build`"
            );
        }
    }
    if file.header.uuid == [0; 16] {
        bail!(Input, "the xclbin's uuid is all zeros, which the driver refuses; build it again with a newer Vitis");
    }
    let major = file.header.version_major;
    if major != 0 && major != XRT_MAJOR {
        bail!(
            Input,
            "the xclbin is for XRT {major}, and the driver is XRT {XRT_MAJOR}'s; build it with a matching Vitis"
        );
    }
    check_length(file)?;
    check_tables(file)?;
    check_kernels(file, design)
}

/// XRT copies as many bytes as the header says, and then reads the sections from its copy.
fn check_length(file: &Container<'_>) -> Result<()> {
    let table_end = (size_of::<Header>() + file.sections.len() * size_of::<SectionHeader>()) as u64;
    let end = file.sections.iter().map(|section| section.offset + section.size).fold(table_end, u64::max);
    if end > file.header.length {
        return damaged(format_args!(
            "its header gives its length as {} bytes, but its sections end at {end}",
            file.header.length
        ));
    }
    let signature = u64::try_from(file.header.signature_length).unwrap_or(0);
    if signature > file.header.length - end {
        return damaged(format_args!("its signature of {signature} bytes overlaps its sections"));
    }
    Ok(())
}

fn check_tables(file: &Container<'_>) -> Result<()> {
    let counted = [Kind::GROUP_TOPOLOGY, Kind::GROUP_CONNECTIVITY, Kind::CLOCK_FREQ_TOPOLOGY, Kind::DEBUG_IP_LAYOUT];
    if let Some(kind) = counted.into_iter().find(|&kind| file.section(kind).is_some_and(<[u8]>::is_empty)) {
        return damaged(format_args!("section {kind} has no bytes"));
    }
    file.table::<DebugIp>(Kind::DEBUG_IP_LAYOUT)?;

    let ips = file.table::<IpData>(Kind::IP_LAYOUT)?.unwrap_or_default();
    let units = ips.iter().filter(|ip| ip.kind == layout::IP_KERNEL && ip.base_address != layout::NO_ADDRESS).count();
    if units > MAX_COMPUTE_UNITS {
        bail!(Input, "the xclbin has {units} compute units, and XRT's limit is {MAX_COMPUTE_UNITS}");
    }
    let plain = file.table::<MemData>(Kind::MEM_TOPOLOGY)?.unwrap_or_default();
    let group = file.table::<MemData>(Kind::GROUP_TOPOLOGY)?.unwrap_or_else(|| plain.clone());
    if group.len().max(plain.len()) > MAX_BANKS {
        bail!(Input, "the xclbin has {} banks, and XRT's limit is {MAX_BANKS}", group.len().max(plain.len()));
    }
    if !ips.iter().all(|ip| ip.name.contains(&0)) {
        return damaged("the name of a compute unit has no end");
    }
    // Emulation reads the plain connections even where there are GROUP ones.
    for kind in [Kind::CONNECTIVITY, Kind::GROUP_CONNECTIVITY] {
        for connection in file.table::<Connection>(kind)?.unwrap_or_default() {
            if connection.mem_index as usize >= group.len() || u64::from(connection.arg_index) >= MAX_REGISTER_BYTES / 4
            {
                return damaged(format_args!(
                    "{kind} joins argument {} to bank {}",
                    connection.arg_index, connection.mem_index
                ));
            }
        }
    }
    Ok(())
}

fn check_kernels(file: &Container<'_>, design: &Design) -> Result<()> {
    let registers_end = design::metadata(file)?.registers_end;
    if registers_end > MAX_REGISTER_BYTES {
        bail!(
            Input,
            "a kernel's arguments end at register {registers_end:#x}, and XRT's limit is {MAX_REGISTER_BYTES:#x}"
        );
    }
    for kernel in &design.kernels {
        for (position, arg) in kernel.args.iter().enumerate() {
            if arg.index != position {
                return damaged(format_args!("kernel {} has no argument number {position}", kernel.name));
            }
            if arg.kind == ArgKind::Buffer && !matches!(arg.size, 4 | 8) {
                return damaged(format_args!(
                    "the address `{}` of kernel {} takes {} bytes",
                    arg.name, kernel.name, arg.size
                ));
            }
        }
        for unit in &kernel.compute_units {
            if let Some(arg) = unit.wiring.keys().find(|&&arg| arg >= kernel.args.len()) {
                return damaged(format_args!(
                    "a bank is wired to argument {arg} of {}, which has {}",
                    unit.name,
                    kernel.args.len()
                ));
            }
        }
    }
    Ok(())
}
