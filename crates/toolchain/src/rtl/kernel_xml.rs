//! Reads a `kernel.xml`, which gives an RTL kernel's ports and its arguments' registers.

use xclhost_base::{Error, Result, bail, error, text};
use xclhost_xclbin::blueprint::{Control, Description, Parameter, Port, PortKind, REGISTER_WINDOW, Role};
use xclhost_xclbin::loadable::MAX_REGISTER_BYTES;
use xclhost_xclbin::write::CONTROL_PORT;

use super::clocks_and_resets::PinRole;
use super::xml::{self, Element};

/// Vitis HLS adds its reports, which can take megabytes.
pub(super) const MAX_BYTES: u64 = 32 << 20;
/// The most kernels in a file, and the most ports and the most arguments in a kernel.
pub(super) const MAX_ITEMS: usize = 1024;
/// XRT's smallest range of registers.
const MIN_RANGE: u64 = 0x1000;

/// What the file says of one kernel. Widths are the RTL's to give.
#[derive(Debug)]
pub(super) struct Declared {
    pub description: Description,
    pub ports: Vec<Port>,
    /// The clocks, resets and other inputs that are stated, in order.
    pub pins: Vec<(String, PinRole)>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Declared>> {
    let root = xml::parse(text)?;
    let kernels = limited(root.all("kernel"))?;
    if kernels.is_empty() {
        bail!(Input, "there is no <kernel> in this; give the kernel.xml that `package_xo -kernel_xml` would take");
    }
    kernels.into_iter().map(kernel).collect()
}

fn kernel(element: &Element) -> Result<Declared> {
    let name = identifier(element, "name")?;
    let mut ports: Vec<Port> = Vec::new();
    for found in limited(element.listed("port"))? {
        let port = port(found)?;
        if ports.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&port.name)) {
            return Err(wrong(found, format!("a second port is named `{}`; rename one", port.name)));
        }
        ports.push(port);
    }
    let control = match element.get("hwControlProtocol").unwrap_or("ap_ctrl_hs").to_ascii_lowercase().as_str() {
        "user_managed" => Control::FreeRunning,
        other => Control::from_protocol(other).ok_or_else(|| {
            let known = "ap_ctrl_hs, ap_ctrl_chain, ap_ctrl_none or user_managed";
            wrong(element, format!("`{other}` cannot be simulated; hwControlProtocol must be {known}"))
        })?,
    };
    match ports.iter().filter(|port| matches!(port.kind, PortKind::Control(_))).count() {
        0 if control != Control::FreeRunning => {
            let remedy = "add one, or set hwControlProtocol=\"ap_ctrl_none\"";
            return Err(wrong(element, format!("`{name}` has no port with mode=\"slave\" to start it by; {remedy}")));
        }
        0 | 1 => {}
        _ => return Err(wrong(element, format!("`{name}` has several slave ports, and a kernel can have one"))),
    }

    let mut args = Vec::new();
    // An argument without an id is one of the work-item ids that old tools added.
    for found in limited(element.listed("arg"))?.into_iter().filter(|arg| arg.get("id").is_some() || !is_hidden(arg)) {
        args.push((number(found, "id")?, found, parameter(found, &ports)?));
    }
    args.sort_by_key(|arg| arg.0);
    let mut parameters: Vec<Parameter> = Vec::new();
    for (id, found, parameter) in args {
        if id != parameters.len() as u64 {
            let what = format!("`{}` has the id {id}, where {} is next", parameter.name, parameters.len());
            return Err(wrong(found, format!("{what}; number the arguments from 0, each once")));
        }
        check_place(&parameter, control, &parameters).map_err(|what| wrong(found, what))?;
        parameters.push(parameter);
    }
    let pins = limited(element.listed("pin"))?.into_iter().map(pin).collect::<Result<_>>()?;
    Ok(Declared { description: Description { name, control, parameters, ..Description::default() }, ports, pins })
}

fn pin(element: &Element) -> Result<(String, PinRole)> {
    let (name, role) = (identifier(element, "name")?, required(element, "role")?);
    match PinRole::NAMED.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(role)) {
        Some((_, role)) => Ok((name, role)),
        None => {
            let known = "clock, reset_low, reset_high or zero";
            Err(wrong(element, format!("the pin `{name}` has the role `{role}`; make it {known}")))
        }
    }
}

fn is_hidden(arg: &Element) -> bool {
    let starts = ["work_dim", "global_", "local_", "num_groups", "group_id", "printf_buffer"];
    starts.iter().any(|start| arg.get("name").unwrap_or_default().starts_with(start))
}

fn port(element: &Element) -> Result<Port> {
    let name = identifier(element, "name")?;
    let is_stream = element.get("portType").is_some_and(|kind| kind.eq_ignore_ascii_case("stream"));
    let kind = match (required(element, "mode")?.to_ascii_lowercase().as_str(), is_stream) {
        ("read_only", _) | ("slave", true) => PortKind::StreamIn,
        ("write_only", _) | ("master", true) => PortKind::StreamOut,
        ("master", false) => PortKind::Memory,
        ("slave", false) => {
            let range = element.get("range").map_or(Ok(0), |_| number(element, "range"))?;
            PortKind::Control(range.clamp(MIN_RANGE, REGISTER_WINDOW))
        }
        (other, _) => {
            let known = "master, slave, read_only or write_only";
            return Err(wrong(element, format!("the port `{name}` has the mode `{other}`; make it {known}")));
        }
    };
    Ok(Port { name, kind, bits: 0 })
}

fn parameter(element: &Element, ports: &[Port]) -> Result<Parameter> {
    let (name, named) = (identifier(element, "name")?, required(element, "port")?);
    let Some(port) = ports.iter().find(|port| port.name.eq_ignore_ascii_case(named)) else {
        let known = text::alternatives(named, ports.iter().map(|port| port.name.as_str()));
        return Err(wrong(element, format!("`{name}` is on the port `{named}`, which is not declared; {known}")));
    };
    let (role, usual_type) = match (number(element, "addressQualifier")?, port.kind) {
        (0, PortKind::Control(_)) => (Role::Value, "unsigned int"),
        (1 | 2, PortKind::Memory) => (Role::Buffer { element: 0 }, "void*"),
        (4, PortKind::StreamIn | PortKind::StreamOut) => (Role::Stream { width: 0 }, "stream"),
        (other, _) => {
            let remedy = "it is 0 on the slave port, 1 on a master and 4 on a stream";
            return Err(wrong(
                element,
                format!("addressQualifier {other} does not suit `{name}` on `{named}`; {remedy}"),
            ));
        }
    };
    let has_registers = !matches!(role, Role::Stream { .. });
    let given = |attribute: &str, usual: Option<u64>| match (element.get(attribute), usual) {
        (None, Some(usual)) => Ok(usual),
        _ => number(element, attribute),
    };
    let size = given("size", (!has_registers).then_some(8))?;
    let parameter = Parameter {
        type_name: text::printable(element.get("type").unwrap_or(usual_type)),
        role,
        port: if role == Role::Value { CONTROL_PORT } else { &port.name }.to_owned(),
        offset: given("offset", (!has_registers).then_some(0))?,
        size,
        host_size: given("hostSize", Some(size))?,
        data_type: None,
        name,
    };
    let end = parameter.offset.saturating_add(size.max(parameter.host_size));
    let name = &parameter.name;
    match role {
        _ if end > MAX_REGISTER_BYTES => {
            Err(format!("`{name}` ends at {end:#x}, and XRT's limit is {MAX_REGISTER_BYTES:#x}"))
        }
        Role::Buffer { .. } if !matches!(size, 4 | 8) => {
            Err(format!("the address `{name}` has the size {size}; make it 8"))
        }
        Role::Value if size == 0 || parameter.host_size == 0 => Err(format!("`{name}` has no bytes; give its size")),
        _ if has_registers && !parameter.offset.is_multiple_of(4) => {
            Err(format!("the offset of `{name}` is not a multiple of 4"))
        }
        _ => Ok(parameter),
    }
    .map_err(|what| wrong(element, what))
}

fn check_place(parameter: &Parameter, control: Control, earlier: &[Parameter]) -> Result<(), String> {
    let name = &parameter.name;
    let registers = |parameter: &Parameter| match parameter.role {
        Role::Stream { .. } => None,
        _ => Some(parameter.offset..parameter.offset + parameter.size),
    };
    if earlier.iter().any(|other| other.name == *name) {
        return Err(format!("a second argument is named `{name}`; rename one"));
    }
    let Some(own) = registers(parameter) else {
        let twin = earlier.iter().find(|other| other.port == parameter.port);
        return twin.map_or(Ok(()), |twin| Err(format!("`{name}` and `{}` are one stream; keep one", twin.name)));
    };
    if own.start < 0x10 && control != Control::FreeRunning {
        return Err(format!("`{name}` is at {:#x}, among the control registers; arguments start at 0x10", own.start));
    }
    match earlier
        .iter()
        .find(|other| registers(other).is_some_and(|other| other.start < own.end && own.start < other.end))
    {
        Some(other) => {
            Err(format!("the registers of `{name}` overlap those of `{}`; correct an offset or a size", other.name))
        }
        None => Ok(()),
    }
}

fn limited(found: Vec<&Element>) -> Result<Vec<&Element>> {
    match found.get(MAX_ITEMS) {
        Some(extra) => {
            Err(wrong(extra, format!("there are over {MAX_ITEMS} <{}> elements, which is the limit", extra.name)))
        }
        None => Ok(found),
    }
}

fn required<'a>(element: &'a Element, attribute: &str) -> Result<&'a str> {
    element
        .get(attribute)
        .ok_or_else(|| wrong(element, format!("this <{}> has no `{attribute}`; add it", element.name)))
}

fn identifier(element: &Element, attribute: &str) -> Result<String> {
    match required(element, attribute)? {
        name if text::is_identifier(name) => Ok(name.to_owned()),
        name => Err(wrong(element, format!("`{name}` cannot be a name; use letters, digits and `_`"))),
    }
}

fn number(element: &Element, attribute: &str) -> Result<u64> {
    let value = required(element, attribute)?;
    let parsed = match value.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&value[2..], 16).ok(),
        // XRT would read this as octal, and its author may mean hexadecimal.
        [b'0', _, ..] => value.parse().ok().filter(|&number| number < 8),
        _ => value.parse().ok(),
    };
    let remedy = "write a decimal number with no leading 0, or one that starts with 0x";
    parsed.ok_or_else(|| wrong(element, format!("{attribute}=\"{value}\" is not a plain number; {remedy}")))
}

fn wrong(element: &Element, what: String) -> Error {
    error!(Input, "line {}: {what}", element.line)
}
