//! Why an RTL kernel cannot be built.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fmt, io};

use xclhost_base::{Cause, ErrorKind, text};
use xclhost_xclbin::loadable::MAX_REGISTER_BYTES;

use crate::known_names::KnownNames;

const NO_VHDL: &str =
    "Verilator cannot read VHDL; translate it to Verilog, as `ghdl synth --out=verilog` does, or build with Vitis";

#[derive(Debug, thiserror::Error)]
pub(super) enum RtlError {
    #[error("{path}: {NO_VHDL}")]
    Vhdl { path: PathBuf },
    #[error("{path}: RTL needs a kernel.xml, which gives the kernel's ports and arguments; add that to the files")]
    NoKernelXml { path: PathBuf },
    #[error("there is no <kernel> in this; give the kernel.xml that `package_xo -kernel_xml` would take")]
    NoKernelElement,
    #[error("line {line}: {source}")]
    KernelXml { line: u32, source: KernelXmlError },
    #[error(
        "no Verilog file that was given has the module `{top}`, which the kernel is named after; {}",
        .known.suggest(.top)
    )]
    NoTopModule { top: String, known: KnownNames },

    #[error("it has {count} files, and the limit is {limit}; is it the right one?")]
    TooManyFiles { count: usize, limit: usize },
    #[error("{path} unpacks past the limit of {}; is this the right file?", text::bytes(*.limit))]
    UnpacksTooLarge { path: PathBuf, limit: u64 },
    #[error(
        "it holds no RTL for `{kernel}`, as when Vitis compiles for sw_emu; give the kernel's C++ instead, \
         or a .xo for hw_emu or hw"
    )]
    PackageWithoutRtl { kernel: String },
    #[error("it holds no Verilog for `{kernel}`; {NO_VHDL}")]
    PackageWithoutVerilog { kernel: String },

    #[error(
        "RTL needs Verilator, and `{program}` cannot be run: {source}; install it (`sudo apt-get install verilator \
         zlib1g-dev` on Debian), or name yours in XCLHOST_VERILATOR"
    )]
    NoVerilator { program: PathBuf, source: io::Error },
    #[error(
        "RTL needs Verilator 5, and this one says `{version}`; install a newer one, or name it in XCLHOST_VERILATOR"
    )]
    OldVerilator { version: String },
    #[error(
        "`{top}` needs {} that no file has:{}\nAdd the Verilog of each to the build. For AMD's IP and primitives that \
         is a model of your own, which for an ILA can be empty.",
        text::count(.modules.len(), "module"),
        .modules.iter().map(|module| format!("\n  {module}")).collect::<String>()
    )]
    MissingModules { top: String, modules: Vec<MissingModule> },
    #[error("Verilator cannot translate `{top}`:\n{log}")]
    Translation { top: String, log: String },
}

impl Cause for RtlError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoVerilator { .. } | Self::OldVerilator { .. } => ErrorKind::Environment,
            _ => ErrorKind::Input,
        }
    }
}

/// A module that the design uses and no file defines.
#[derive(Debug)]
pub(super) struct MissingModule {
    pub name: String,
    /// The file and line that use it.
    pub used_at: String,
    pub reason: Option<Unsupported>,
}

/// Why a module cannot be simulated.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unsupported {
    AmdIp,
    Vhdl,
    XpmMacro,
}

impl fmt::Display for MissingModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.reason {
            Some(Unsupported::AmdIp) => ", is AMD's IP, whose model comes only with Vivado",
            Some(Unsupported::Vhdl) => ", is VHDL, which Verilator cannot read",
            Some(Unsupported::XpmMacro) => ", is a macro that xclhost has no model of",
            None => "",
        };
        write!(f, "`{}`, used at {}{reason}", self.name, self.used_at)
    }
}

/// A mistake in one element of a `kernel.xml`.
#[derive(Debug, thiserror::Error)]
pub(super) enum KernelXmlError {
    #[error("there are over {limit} <{element}> elements, which is the limit")]
    TooMany { element: String, limit: usize },
    #[error("this <{element}> has no `{attribute}`; add it")]
    MissingAttribute { element: String, attribute: &'static str },
    #[error("`{name}` cannot be a name; use letters, digits and `_`")]
    BadName { name: String },
    #[error(
        "{attribute}=\"{value}\" is not a plain number; write a decimal number with no leading 0, or one that \
         starts with 0x"
    )]
    BadNumber { attribute: &'static str, value: String },
    #[error(
        "`{protocol}` cannot be simulated; hwControlProtocol must be ap_ctrl_hs, ap_ctrl_chain, ap_ctrl_none \
         or user_managed"
    )]
    UnknownProtocol { protocol: String },
    #[error("a second port is named `{port}`; rename one")]
    DuplicatePort { port: String },
    #[error("the port `{port}` has the mode `{mode}`; make it master, slave, read_only or write_only")]
    UnknownMode { port: String, mode: String },
    #[error(
        "`{kernel}` has no port with mode=\"slave\" to start it by; add one, or set hwControlProtocol=\"ap_ctrl_none\""
    )]
    NoControlPort { kernel: String },
    #[error("`{kernel}` has several slave ports, and a kernel can have one")]
    SeveralControlPorts { kernel: String },
    #[error("the pin `{pin}` has the role `{role}`; make it clock, reset_low, reset_high or zero")]
    UnknownRole { pin: String, role: String },
    #[error("`{name}` has the id {id}, where {expected} is next; number the arguments from 0, each once")]
    WrongId { name: String, id: u64, expected: usize },
    #[error("`{name}` is on the port `{port}`, which is not declared; {}", .known.suggest(.port))]
    UnknownPort { name: String, port: String, known: KnownNames },
    #[error(
        "addressQualifier {qualifier} does not suit `{name}` on `{port}`; \
         it is 0 on the slave port, 1 on a master and 4 on a stream"
    )]
    WrongQualifier { name: String, port: String, qualifier: u64 },
    #[error("`{name}` ends at {end:#x}, and XRT's limit is {:#x}", MAX_REGISTER_BYTES)]
    PastLastRegister { name: String, end: u64 },
    #[error("the address `{name}` has the size {size}; make it 8")]
    WrongAddressSize { name: String, size: u64 },
    #[error("`{name}` has no bytes; give its size")]
    EmptyArgument { name: String },
    #[error("the offset of `{name}` is not a multiple of 4")]
    UnalignedOffset { name: String },
    #[error("a second argument is named `{name}`; rename one")]
    DuplicateArgument { name: String },
    #[error("`{name}` and `{other}` are one stream; keep one")]
    SharedStream { name: String, other: String },
    #[error("`{name}` is at {offset:#x}, among the control registers; arguments start at 0x10")]
    AmongControlRegisters { name: String, offset: u64 },
    #[error("the registers of `{name}` overlap those of `{other}`; correct an offset or a size")]
    OverlappingRegisters { name: String, other: String },
}

/// The pins of a top module do not fit its `kernel.xml`, or their purpose is unclear.
#[derive(Debug, thiserror::Error)]
pub(super) enum PinError {
    #[error(
        "`{pin}` should be an {} by the mode of the port `{port}`; correct the one or the other",
        if *.should_be_input { "input" } else { "output" }
    )]
    WrongDirection { pin: String, port: String, should_be_input: bool },
    #[error(
        "the port `{port}` needs a pin `{port}_{signal}`; the module's AXI ports are {}",
        text::list(.ports_found.iter().map(String::as_str))
    )]
    MissingPin { port: String, signal: String, ports_found: BTreeSet<String> },
    #[error("RDATA, WDATA and WSTRB of `{port}` do not agree in width; make them one bus")]
    UnequalWidths { port: String },
    #[error("`{port}` has {bits} bits of data; a control port has 32")]
    ControlWidth { port: String, bits: u32 },
    #[error("`{port}` has {bits} bits of data; AXI4 allows powers of two from 8 to 1,024")]
    MemoryWidth { port: String, bits: u32 },
    #[error("`{port}_{signal}` has over {limit} bits, which is the most that a link carries; narrow it")]
    SideChannelTooWide { port: String, signal: &'static str, limit: u32 },
    #[error("module `{top}` has no input `{pin}` of one bit; {}", .known.suggest(.pin))]
    UnknownInput { top: String, pin: String, known: KnownNames },
    #[error("module `{top}` has no clock; name that input `ap_clk`, or {}", how_to_state("NAME", "clock"))]
    NoClock { top: String },
    #[error(
        "neither its name nor its use says whether `{pin}` is a clock; {}, or role=\"zero\" to hold it at 0",
        how_to_state(.pin, "clock")
    )]
    UnclearClock { pin: String },
    #[error(
        "neither its name nor its use says whether the reset `{pin}` is active low; {}, or role=\"reset_high\", \
         or role=\"zero\" if it is no reset",
        how_to_state(.pin, "reset_low")
    )]
    UnclearPolarity { pin: String },
}

impl Cause for PinError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// Advice on how to state a pin's role, for errors and warnings.
pub(super) fn how_to_state(name: &str, role: &str) -> String {
    format!("put <pins><pin name=\"{name}\" role=\"{role}\"/></pins> in the <kernel> of its kernel.xml")
}
