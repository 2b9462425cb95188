//! Reads a `kernel.xml`, which gives an RTL kernel's ports and its arguments' registers.

use xclhost_base::{Cause, Error, Result, bail, text};
use xclhost_xclbin::blueprint::{Control, Description, Parameter, Port, PortKind, REGISTER_WINDOW, Role};
use xclhost_xclbin::loadable::MAX_REGISTER_BYTES;
use xclhost_xclbin::write::CONTROL_PORT;

use super::clocks_and_resets::PinRole;
use super::error::{KernelXmlError, RtlError};
use super::xml::{self, Element};

/// The largest file that is read. Vitis HLS adds its reports to the file, and they can take megabytes.
pub(super) const MAX_BYTES: u64 = 32 << 20;
/// The most kernels in a file, and the most ports and the most arguments in a kernel.
pub(super) const MAX_ITEMS: usize = 1024;
/// The smallest range of registers that XRT works with.
const MIN_RANGE: u64 = 0x1000;

/// What the file says about one kernel. The ports' widths are left at 0, because they are taken from the RTL.
#[derive(Debug)]
pub(super) struct DeclaredKernel {
    pub description: Description,
    pub ports: Vec<Port>,
    /// The clocks, resets and other inputs whose role is stated, in the order that they are stated in.
    pub pins: Vec<(String, PinRole)>,
}

pub(super) fn parse(text: &str) -> Result<Vec<DeclaredKernel>> {
    let document = xml::parse(text)?;
    let kernels = limited(document.find_all("kernel"))?;
    if kernels.is_empty() {
        bail!(RtlError::NoKernelElement);
    }
    kernels.into_iter().map(kernel).collect()
}

fn kernel(element: &Element) -> Result<DeclaredKernel> {
    let name = identifier(element, "name")?;
    let mut ports: Vec<Port> = Vec::new();
    for found in limited(element.list_items("port"))? {
        let port = port(found)?;
        if ports.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&port.name)) {
            return Err(error_at(found, KernelXmlError::DuplicatePort { port: port.name }));
        }
        ports.push(port);
    }
    let control = match element.value("hwControlProtocol").unwrap_or("ap_ctrl_hs").to_ascii_lowercase().as_str() {
        "user_managed" => Control::FreeRunning,
        other => Control::from_protocol(other)
            .ok_or_else(|| error_at(element, KernelXmlError::UnknownProtocol { protocol: other.to_owned() }))?,
    };
    match ports.iter().filter(|port| matches!(port.kind, PortKind::Control(_))).count() {
        0 if control != Control::FreeRunning => {
            return Err(error_at(element, KernelXmlError::NoControlPort { kernel: name }));
        }
        0 | 1 => {}
        _ => return Err(error_at(element, KernelXmlError::SeveralControlPorts { kernel: name })),
    }

    let mut args = Vec::new();
    // Older tools added arguments for OpenCL's work-item ids, and gave them no `id`. Those are skipped.
    for found in
        limited(element.list_items("arg"))?.into_iter().filter(|arg| arg.value("id").is_some() || !is_work_item_id(arg))
    {
        args.push((number(found, "id")?, found, parameter(found, &ports)?));
    }
    args.sort_by_key(|(id, ..)| *id);
    let mut parameters: Vec<Parameter> = Vec::new();
    for (id, found, parameter) in args {
        if id != parameters.len() as u64 {
            return Err(error_at(
                found,
                KernelXmlError::WrongId { name: parameter.name, id, expected: parameters.len() },
            ));
        }
        check_conflicts(&parameter, control, &parameters).map_err(|mistake| error_at(found, mistake))?;
        parameters.push(parameter);
    }
    let pins = limited(element.list_items("pin"))?.into_iter().map(pin).collect::<Result<_>>()?;
    Ok(DeclaredKernel { description: Description { name, control, parameters, ..Description::default() }, ports, pins })
}

fn pin(element: &Element) -> Result<(String, PinRole)> {
    let (name, role) = (identifier(element, "name")?, required(element, "role")?);
    match PinRole::NAMED.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(role)) {
        Some((_, role)) => Ok((name, role)),
        None => Err(error_at(element, KernelXmlError::UnknownRole { pin: name, role: role.to_owned() })),
    }
}

fn is_work_item_id(arg: &Element) -> bool {
    let starts = ["work_dim", "global_", "local_", "num_groups", "group_id", "printf_buffer"];
    starts.iter().any(|start| arg.value("name").unwrap_or_default().starts_with(start))
}

fn port(element: &Element) -> Result<Port> {
    let name = identifier(element, "name")?;
    let is_stream = element.value("portType").is_some_and(|kind| kind.eq_ignore_ascii_case("stream"));
    let kind = match (required(element, "mode")?.to_ascii_lowercase().as_str(), is_stream) {
        ("read_only", _) | ("slave", true) => PortKind::StreamIn,
        ("write_only", _) | ("master", true) => PortKind::StreamOut,
        ("master", false) => PortKind::Memory,
        ("slave", false) => {
            let range = if element.value("range").is_some() { number(element, "range")? } else { 0 };
            PortKind::Control(range.clamp(MIN_RANGE, REGISTER_WINDOW))
        }
        (other, _) => {
            return Err(error_at(element, KernelXmlError::UnknownMode { port: name, mode: other.to_owned() }));
        }
    };
    Ok(Port { name, kind, bits: 0 })
}

fn parameter(element: &Element, ports: &[Port]) -> Result<Parameter> {
    let (name, named) = (identifier(element, "name")?, required(element, "port")?);
    let Some(port) = ports.iter().find(|port| port.name.eq_ignore_ascii_case(named)) else {
        let known = ports.iter().map(|port| &port.name).collect();
        return Err(error_at(element, KernelXmlError::UnknownPort { name, port: named.to_owned(), known }));
    };
    let (role, default_type) = match (number(element, "addressQualifier")?, port.kind) {
        (0, PortKind::Control(_)) => (Role::Value, "unsigned int"),
        (1 | 2, PortKind::Memory) => (Role::Buffer { element: 0 }, "void*"),
        (4, PortKind::StreamIn | PortKind::StreamOut) => (Role::Stream { width: 0 }, "stream"),
        (qualifier, _) => {
            return Err(error_at(element, KernelXmlError::WrongQualifier { name, port: named.to_owned(), qualifier }));
        }
    };
    let has_registers = !matches!(role, Role::Stream { .. });
    let number_or = |attribute: &'static str, default: Option<u64>| match (element.value(attribute), default) {
        (None, Some(default)) => Ok(default),
        _ => number(element, attribute),
    };
    let size = number_or("size", (!has_registers).then_some(8))?;
    let parameter = Parameter {
        type_name: text::printable(element.value("type").unwrap_or(default_type)),
        role,
        port: if role == Role::Value { CONTROL_PORT } else { &port.name }.to_owned(),
        offset: number_or("offset", (!has_registers).then_some(0))?,
        size,
        host_size: number_or("hostSize", Some(size))?,
        data_type: None,
        is_const: false,
        name,
    };
    let end = parameter.offset.saturating_add(size.max(parameter.host_size));
    let name = parameter.name.clone();
    let mistake = match role {
        _ if end > MAX_REGISTER_BYTES => KernelXmlError::PastLastRegister { name, end },
        Role::Buffer { .. } if !matches!(size, 4 | 8) => KernelXmlError::WrongAddressSize { name, size },
        Role::Value if size == 0 || parameter.host_size == 0 => KernelXmlError::EmptyArgument { name },
        _ if has_registers && !parameter.offset.is_multiple_of(4) => KernelXmlError::UnalignedOffset { name },
        _ => return Ok(parameter),
    };
    Err(error_at(element, mistake))
}

/// Checks that an argument shares no name, stream or register with the earlier ones, or with the control registers.
fn check_conflicts(parameter: &Parameter, control: Control, earlier: &[Parameter]) -> Result<(), KernelXmlError> {
    let name = parameter.name.clone();
    let registers = |parameter: &Parameter| match parameter.role {
        Role::Stream { .. } => None,
        _ => Some(parameter.offset..parameter.offset + parameter.size),
    };
    if earlier.iter().any(|other| other.name == name) {
        return Err(KernelXmlError::DuplicateArgument { name });
    }
    let Some(own) = registers(parameter) else {
        return match earlier.iter().find(|other| other.port == parameter.port) {
            Some(other) => Err(KernelXmlError::SharedStream { name, other: other.name.clone() }),
            None => Ok(()),
        };
    };
    if own.start < 0x10 && control != Control::FreeRunning {
        return Err(KernelXmlError::AmongControlRegisters { name, offset: own.start });
    }
    let overlaps =
        |other: &&Parameter| registers(other).is_some_and(|other| other.start < own.end && own.start < other.end);
    match earlier.iter().find(overlaps) {
        Some(other) => Err(KernelXmlError::OverlappingRegisters { name, other: other.name.clone() }),
        None => Ok(()),
    }
}

/// Refuses a list of more than [`MAX_ITEMS`] elements.
fn limited(found: Vec<&Element>) -> Result<Vec<&Element>> {
    match found.get(MAX_ITEMS) {
        Some(extra) => Err(error_at(extra, KernelXmlError::TooMany { element: extra.name.clone(), limit: MAX_ITEMS })),
        None => Ok(found),
    }
}

fn required<'a>(element: &'a Element, attribute: &'static str) -> Result<&'a str> {
    element
        .value(attribute)
        .ok_or_else(|| error_at(element, KernelXmlError::MissingAttribute { element: element.name.clone(), attribute }))
}

fn identifier(element: &Element, attribute: &'static str) -> Result<String> {
    match required(element, attribute)? {
        name if text::is_identifier(name) => Ok(name.to_owned()),
        name => Err(error_at(element, KernelXmlError::BadName { name: name.to_owned() })),
    }
}

fn number(element: &Element, attribute: &'static str) -> Result<u64> {
    let value = required(element, attribute)?;
    let parsed = match value.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&value[2..], 16).ok(),
        // XRT reads a number with a leading 0 as octal, but its author may mean hexadecimal. The two agree below 8.
        [b'0', _, ..] => value.parse().ok().filter(|&number| number < 8),
        _ => value.parse().ok(),
    };
    parsed.ok_or_else(|| error_at(element, KernelXmlError::BadNumber { attribute, value: value.to_owned() }))
}

fn error_at(element: &Element, source: KernelXmlError) -> Error {
    RtlError::KernelXml { line: element.line, source }.into_error()
}
