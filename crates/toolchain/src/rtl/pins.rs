//! Holds a kernel's `kernel.xml` against the pins of its top module.

use xclhost_base::{About, Result, bail, text};
use xclhost_xclbin::blueprint::{Description, Parameter, Pin, Port, PortKind, Role, Rtl};

use super::clocks_and_resets::{self, Uses};
use super::kernel_xml::Declared;

/// A channel's name, whether the master sends on it, and what it must carry besides its handshake.
type Channel = (&'static str, bool, &'static [&'static str]);

const WRITES: [Channel; 3] = [("aw", true, &["addr"]), ("w", true, &["data"]), ("b", false, &[])];
const READS: [Channel; 2] = [("ar", true, &["addr"]), ("r", false, &["data"])];
const STREAM: [Channel; 1] = [("t", true, &["data"])];
/// What a link between kernels has room for.
const SIDE_BITS: [(&str, u32); 3] = [("tuser", 32_768), ("tid", 32_768), ("tdest", 32_768)];

pub(super) fn describe(kernel: &Declared, top: &str, pins: Vec<Pin>, uses: &Uses) -> Result<Description> {
    let mut rtl = Rtl { pins, ..Rtl::default() };
    for port in &kernel.ports {
        let bits = width(&rtl, port).map_err(|e| e.about(format_args!("module `{top}`")))?;
        rtl.ports.push(Port { bits, ..port.clone() });
    }
    clocks_and_resets::assign(&mut rtl, top, &kernel.pins, uses)?;
    let mut description = kernel.description.clone();
    for port in rtl.ports.iter().filter(|port| matches!(port.kind, PortKind::StreamIn | PortKind::StreamOut)) {
        let role = Role::Stream { width: port.bits.div_ceil(8).into() };
        match description.parameters.iter_mut().find(|parameter| parameter.port == port.name) {
            Some(parameter) => parameter.role = role,
            // A link names an argument, so a stream that has none gets one.
            None => description.parameters.push(Parameter {
                name: port.name.clone(),
                type_name: "stream".to_owned(),
                role,
                port: port.name.clone(),
                offset: 0,
                size: 8,
                host_size: 8,
                data_type: None,
            }),
        }
    }
    Ok(Description { rtl: Some(rtl), ..description })
}

/// Checks that the port has the pins that it must, and gives the width of its data.
fn width(rtl: &Rtl, port: &Port) -> Result<u32> {
    let (name, has) = (&port.name, |signal| rtl.pin(&port.name, signal).is_some());
    let bits = |signal| rtl.pin(name, signal).map(|pin| rtl.pins[pin].bits);
    let channels = match port.kind {
        PortKind::StreamIn | PortKind::StreamOut => STREAM.to_vec(),
        PortKind::Memory if has("arvalid") && !has("awvalid") => READS.to_vec(),
        PortKind::Memory if has("awvalid") && !has("arvalid") => WRITES.to_vec(),
        _ => [&WRITES[..], &READS].concat(),
    };
    let is_master = matches!(port.kind, PortKind::Memory | PortKind::StreamOut);
    for (channel, master_sends, carried) in channels {
        for &signal in ["valid", "ready"].iter().chain(carried) {
            let is_input = (master_sends != is_master) != (signal == "ready");
            let signal = format!("{channel}{signal}");
            match rtl.pin(name, &signal).map(|pin| &rtl.pins[pin]) {
                Some(pin) if pin.is_input == is_input => {}
                Some(pin) => bail!(
                    Input,
                    "`{}` should be an {} by the mode of the port `{name}`; correct the one or the other",
                    pin.name,
                    if is_input { "input" } else { "output" }
                ),
                None => bail!(Input, "the port `{name}` needs a pin `{name}_{signal}`; {}", ports_found(rtl)),
            }
        }
    }
    let width = bits("tdata").or(bits("rdata")).or(bits("wdata")).unwrap_or(0);
    let is_even = bits("wdata").is_none_or(|bits| bits == width) && bits("wstrb").is_none_or(|bits| bits == width / 8);
    match port.kind {
        PortKind::Control(_) | PortKind::Memory if !is_even => {
            bail!(Input, "RDATA, WDATA and WSTRB of `{name}` do not agree in width; make them one bus")
        }
        PortKind::Control(_) if width != 32 => bail!(Input, "`{name}` has {width} bits of data; a control port has 32"),
        PortKind::Memory if !width.is_power_of_two() || !(8..=1024).contains(&width) => {
            bail!(Input, "`{name}` has {width} bits of data; AXI4 allows powers of two from 8 to 1,024")
        }
        _ => {}
    }
    if let Some((signal, most)) = SIDE_BITS.into_iter().find(|&(signal, most)| bits(signal) > Some(most)) {
        bail!(Input, "`{name}_{signal}` has over {most} bits, which is the most that a link carries; narrow it");
    }
    Ok(width)
}

fn ports_found(rtl: &Rtl) -> String {
    let port = |pin: &Pin| {
        let (port, signal) = pin.name.rsplit_once('_')?;
        ["arvalid", "awvalid", "tvalid"].contains(&&*signal.to_ascii_lowercase()).then(|| port.to_owned())
    };
    let ports: std::collections::BTreeSet<String> = rtl.pins.iter().filter_map(port).collect();
    format!("the module's AXI ports are {}", text::list(ports))
}
