//! What the toolchain tells the emulated card and the host that an xclbin has no place for. It travels as JSON
//! in the image's XML, and its version is the image's format.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::data_type::{DataType, Form};
use super::model::{Arg, ArgKind, Kernel};

/// The addresses that each compute unit has for its registers.
pub const REGISTER_WINDOW: u64 = 0x1_0000;
/// The most items that a link holds. Vitis allows 32,768.
pub const MAX_LINK_DEPTH: u32 = 1 << 20;

/// The names under which XRT passes an NDRange to an OpenCL C kernel, each with its number of
/// 8-byte registers.
pub const WORK_ITEM_REGISTERS: [(&str, u64); 6] =
    [("work_dim", 1), ("global_offset", 3), ("global_size", 3), ("local_size", 3), ("num_groups", 3), ("group_id", 3)];
pub const WORK_ITEM_BYTES: u64 = 16 * 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Blueprint {
    pub kernels: Vec<Description>,
    pub links: Vec<Link>,
    /// Only for `hw_emu`, since in `sw_emu` a buffer's address says nothing of its bank.
    #[serde(default)]
    pub banks: Vec<WiredBank>,
    #[serde(default)]
    pub clocks: Vec<Clock>,
}

/// The files of a `hw_emu` bitstream, which is a zip. XRT unpacks it and runs [`LAUNCHER`] there.
pub const SIMULATION_DIRECTORY: &str = "behav_waveform/xsim";
pub const LAUNCHER: &str = "simulate.sh";
/// A copy of the image's XML, which in `hw_emu` XRT does not pass on.
pub const XML_COPY: &str = "xclhost.xml";
/// What the launcher starts, in the emulation's directory.
pub const HARDWARE_CARD: &str = "xclhost-card";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WiredBank {
    pub tag: String,
    pub addresses: Range<u64>,
    /// Each is a compute unit and one of its ports.
    pub ports: Vec<(String, String)>,
}

/// The frequency of one clock input of an RTL compute unit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    pub unit: String,
    pub pin: String,
    pub hertz: u64,
}

/// The top module of a kernel that is simulated.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rtl {
    /// In the order in which the model gives their addresses.
    pub pins: Vec<Pin>,
    pub ports: Vec<Port>,
    /// The ports are on the first.
    pub clocks: Vec<String>,
    /// Each with whether it is active when high.
    pub resets: Vec<(String, bool)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub name: String,
    pub bits: u32,
    pub is_input: bool,
}

/// An AXI interface. Its pins are named `<name>_<signal>`, in any letter case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub kind: PortKind,
    /// The width of its data.
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PortKind {
    /// AXI4-Lite, with this many bytes of registers.
    Control(u64),
    Memory,
    StreamIn,
    StreamOut,
}

/// Why a port cannot reach an address, if it cannot.
pub fn wrong_bank(banks: &[WiredBank], unit: &str, port: &str, address: u64) -> Option<String> {
    let is_wired = |bank: &&WiredBank| bank.ports.iter().any(|wired| wired.0 == unit && wired.1 == port);
    let found = &banks.iter().find(|bank| bank.addresses.contains(&address)).filter(|bank| !is_wired(bank))?.tag;
    let wired: Vec<&str> = banks.iter().filter(is_wired).map(|bank| bank.tag.as_str()).collect();
    // A port that no argument is on has no wiring to break.
    (!wired.is_empty()).then(|| {
        format!(
            "which is in {found}, and the port {port} is wired to {}; make the buffer there, or link with `sp={unit}.{port}:{found}`",
            wired.join(", ")
        )
    })
}

impl Rtl {
    /// The position of a port's signal among the pins.
    pub fn pin(&self, port: &str, signal: &str) -> Option<usize> {
        let name = format!("{port}_{signal}");
        self.pins.iter().position(|pin| pin.name.eq_ignore_ascii_case(&name))
    }

    pub fn port(&self, name: &str) -> Option<&Port> {
        self.ports.iter().find(|port| port.name.eq_ignore_ascii_case(name))
    }
}

/// A compiled kernel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub control: Control,
    pub parameters: Vec<Parameter>,
    /// Where the bitstream is a zip of several shared objects, the one with this kernel.
    pub library: Option<String>,
    pub sanitized: bool,
    /// Whether it has stages that run side by side in hardware, and one after another here.
    pub dataflow: bool,
    pub extras: Extras,
    /// For OpenCL C, where the [`WORK_ITEM_REGISTERS`] start.
    pub work_items: Option<u64>,
    pub work_group: Option<[usize; 3]>,
    /// For OpenCL C, whether it uses its work-item's id. Images from xclhost 0.1 do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs_range: Option<bool>,
    /// Set if the code is a simulation of RTL, and not a function to call.
    #[serde(default)]
    pub rtl: Option<Rtl>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    #[default]
    Handshake,
    Chain,
    FreeRunning,
}

/// The optional registers from 0x10 to 0x1c.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras {
    pub restart_counter: bool,
    pub input_mailbox: bool,
    pub output_mailbox: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
    pub role: Role,
    pub port: String,
    /// Its registers.
    pub offset: u64,
    pub size: u64,
    /// The size of the value in C++.
    pub host_size: u64,
    /// The type of a value or of a buffer's elements. An image need not have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_type: Option<DataType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Value,
    /// A register that the kernel can write too.
    Reference,
    /// `element` is in bytes, or 0 if it is not known.
    Buffer {
        element: u64,
    },
    /// `width` is the bytes of data in a transfer.
    Stream {
        width: u64,
    },
    /// OpenCL C's `__local` memory.
    Local,
}

/// A `stream_connect`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub from: End,
    pub to: End,
    pub depth: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub unit: String,
    pub arg: usize,
}

impl Control {
    pub fn protocol(self) -> &'static str {
        match self {
            Self::Handshake => "ap_ctrl_hs",
            Self::Chain => "ap_ctrl_chain",
            Self::FreeRunning => "ap_ctrl_none",
        }
    }

    pub fn from_protocol(name: &str) -> Option<Self> {
        [Self::Handshake, Self::Chain, Self::FreeRunning].into_iter().find(|control| control.protocol() == name)
    }
}

impl Description {
    /// All that the XML alone says, for an image that has no blueprint.
    pub fn of(kernel: &Kernel) -> Self {
        let parameter = |arg: &Arg| Parameter {
            name: arg.name.clone(),
            type_name: arg.type_name.clone(),
            role: match arg.kind {
                ArgKind::Scalar if arg.type_name.ends_with(['&', '*']) => Role::Reference,
                ArgKind::Scalar => Role::Value,
                ArgKind::Buffer => Role::Buffer { element: 0 },
                ArgKind::Stream => Role::Stream { width: 0 },
                ArgKind::Local => Role::Local,
            },
            port: arg.port.clone(),
            offset: arg.offset,
            size: arg.size,
            host_size: arg.host_size,
            data_type: None,
        };
        Self {
            name: kernel.name.clone(),
            control: (kernel.compute_units.first().and_then(|unit| Control::from_protocol(unit.control)))
                .unwrap_or_default(),
            parameters: kernel.args.iter().map(parameter).collect(),
            ..Self::default()
        }
    }

    /// Tells a compiled kernel's arguments their types, or else the sizes of those.
    pub fn add_data_types(self, kernel: &mut Kernel) {
        if self.rtl.is_some() {
            return;
        }
        for (parameter, arg) in self.parameters.into_iter().zip(&mut kernel.args) {
            let size = match parameter.role {
                Role::Value | Role::Reference => parameter.host_size,
                Role::Buffer { element } => element,
                Role::Stream { .. } | Role::Local => 0,
            };
            let name = arg.type_name.trim_end_matches(['*', '&']).to_owned();
            let data_type = parameter.data_type.unwrap_or(DataType { name, size: size as usize, form: Form::Unknown });
            arg.data_type = (data_type.size > 0).then(|| Arc::new(data_type));
        }
    }

    /// The kernel as an xclbin has it, with no compute unit yet.
    pub fn kernel(&self) -> Kernel {
        let arg = |(index, parameter): (usize, &Parameter)| Arg {
            name: parameter.name.clone(),
            index,
            kind: match parameter.role {
                Role::Value | Role::Reference => ArgKind::Scalar,
                Role::Buffer { .. } => ArgKind::Buffer,
                Role::Stream { .. } => ArgKind::Stream,
                Role::Local => ArgKind::Local,
            },
            type_name: parameter.type_name.clone(),
            offset: parameter.offset,
            size: parameter.size,
            port: parameter.port.clone(),
            host_size: parameter.host_size,
            data_type: None,
        };
        Kernel {
            name: self.name.clone(),
            language: match (&self.rtl, self.work_items) {
                (Some(_), _) => "ip",
                (None, Some(_)) => "clc",
                (None, None) => "c",
            }
            .to_owned(),
            args: self.parameters.iter().enumerate().map(arg).collect(),
            work_group: self.work_group,
            ..Kernel::empty()
        }
    }
}
