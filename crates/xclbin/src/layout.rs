//! The structures of an xclbin as they are stored in the file, in little-endian order. The comment on each gives its
//! name in XRT's `xclbin.h`.

use bytemuck::{Pod, Zeroable};

#[cfg(target_endian = "big")]
compile_error!("xclbin records are read in place, which needs a little-endian machine");

pub(super) const MAGIC: [u8; 8] = *b"xclbin2\0";

/// `axlf`, up to the section table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    pub magic: [u8; 8],
    pub signature_length: i32,
    pub reserved: [u8; 28],
    pub key_block: [u8; 256],
    pub unique_id: u64,
    pub length: u64,
    pub timestamp: u64,
    pub feature_rom_timestamp: u64,
    pub version_patch: u16,
    pub version_major: u8,
    pub version_minor: u8,
    pub mode: u16,
    pub action_mask: u16,
    pub interface_uuid: [u8; 16],
    pub platform_vbnv: [u8; 64],
    pub uuid: [u8; 16],
    pub debug_bin: [u8; 16],
    pub num_sections: u32,
    pub padding: u32,
}

pub(super) const MODE_HW_EMU: u16 = 4;
pub(super) const MODE_SW_EMU: u16 = 5;
pub(super) const MODE_HW_EMU_PR: u16 = 6;

/// `axlf_section_header`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SectionHeader {
    pub kind: u32,
    pub name: [u8; 16],
    pub padding: u32,
    pub offset: u64,
    pub size: u64,
}

/// A section that is a count followed by that many records.
pub(super) trait Record: Pod {
    /// The size of the count in bytes.
    const COUNT_BYTES: usize;
    /// Where the first record starts.
    const START: usize;
}

/// `mem_data`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MemData {
    pub kind: u8,
    pub used: u8,
    pub padding: [u8; 6],
    pub size_kb: u64,
    pub base_address: u64,
    pub tag: [u8; 16],
}

impl Record for MemData {
    const COUNT_BYTES: usize = 4;
    const START: usize = 8;
}

/// The names of `MEM_TYPE`'s values, in numerical order.
pub(super) const MEMORY_KINDS: [&str; 12] = [
    "ddr3",
    "ddr4",
    "dram",
    "streaming",
    "preallocated",
    "aurora",
    "hbm",
    "bram",
    "uram",
    "streaming_connection",
    "host",
    "ps_kernel",
];

/// `connection`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Connection {
    pub arg_index: u32,
    pub ip_index: u32,
    pub mem_index: u32,
}

impl Record for Connection {
    const COUNT_BYTES: usize = 4;
    const START: usize = 4;
}

/// `ip_data`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct IpData {
    pub kind: u32,
    pub properties: u32,
    pub base_address: u64,
    pub name: [u8; 64],
}

impl Record for IpData {
    const COUNT_BYTES: usize = 4;
    const START: usize = 8;
}

pub(super) const IP_KERNEL: u32 = 1;
pub(super) const IP_PS_KERNEL: u32 = 7;
/// The base address of a unit that has no control registers.
pub(super) const NO_ADDRESS: u64 = u64::MAX;
/// The names of `IP_CONTROL`'s values, in numerical order. The value is in bits 8 to 15 of a kernel's properties.
pub(super) const CONTROL_PROTOCOLS: [&str; 6] =
    ["ap_ctrl_hs", "ap_ctrl_chain", "ap_ctrl_none", "ap_ctrl_me", "accel_adapter", "fast_adapter"];

/// `clock_freq`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ClockFreq {
    pub mhz: u16,
    pub kind: u8,
    pub unused: [u8; 5],
    pub name: [u8; 128],
}

impl Record for ClockFreq {
    const COUNT_BYTES: usize = 2;
    const START: usize = 2;
}

/// `debug_ip_data`, whose fields we never read.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DebugIp([u8; 144]);

impl Record for DebugIp {
    const COUNT_BYTES: usize = 2;
    const START: usize = 8;
}

/// `axlf_section_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kind(pub u32);

impl Kind {
    pub const BITSTREAM: Self = Self(0);
    pub const EMBEDDED_METADATA: Self = Self(2);
    pub const MEM_TOPOLOGY: Self = Self(6);
    pub const CONNECTIVITY: Self = Self(7);
    pub const IP_LAYOUT: Self = Self(8);
    pub const DEBUG_IP_LAYOUT: Self = Self(9);
    pub const CLOCK_FREQ_TOPOLOGY: Self = Self(11);
    pub const BUILD_METADATA: Self = Self(14);
    pub const BITSTREAM_PARTIAL_PDI: Self = Self(19);
    pub const PARTITION_METADATA: Self = Self(20);
    pub const GROUP_TOPOLOGY: Self = Self(26);
    pub const GROUP_CONNECTIVITY: Self = Self(27);
}

const SECTION_NAMES: [&str; 33] = [
    "BITSTREAM",
    "CLEARING_BITSTREAM",
    "EMBEDDED_METADATA",
    "FIRMWARE",
    "DEBUG_DATA",
    "SCHED_FIRMWARE",
    "MEM_TOPOLOGY",
    "CONNECTIVITY",
    "IP_LAYOUT",
    "DEBUG_IP_LAYOUT",
    "DESIGN_CHECK_POINT",
    "CLOCK_FREQ_TOPOLOGY",
    "MCS",
    "BMC",
    "BUILD_METADATA",
    "KEYVALUE_METADATA",
    "USER_METADATA",
    "DNA_CERTIFICATE",
    "PDI",
    "BITSTREAM_PARTIAL_PDI",
    "PARTITION_METADATA",
    "EMULATION_DATA",
    "SYSTEM_METADATA",
    "SOFT_KERNEL",
    "FLASH",
    "AIE_METADATA",
    "GROUP_TOPOLOGY",
    "GROUP_CONNECTIVITY",
    "SMARTNIC",
    "AIE_RESOURCES",
    "OVERLAY",
    "VENDER_METADATA",
    "AIE_PARTITION",
];

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match SECTION_NAMES.get(self.0 as usize) {
            Some(name) => f.write_str(name),
            None => write!(f, "KIND_{}", self.0),
        }
    }
}

const _: () = assert!(size_of::<Header>() == 456 && size_of::<SectionHeader>() == 40);
const _: () = assert!(size_of::<MemData>() == 40 && size_of::<IpData>() == 80 && size_of::<ClockFreq>() == 136);
