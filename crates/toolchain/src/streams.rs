//! Joins kernels' streams as a link config says.

use xclhost_base::{About, Result, bail, text};
use xclhost_xclbin::blueprint::{Description, End, Link, PortKind, Role};
use xclhost_xclbin::{Bank, Kernel, MAX_BANKS, parts};

use super::link_config::{Port, Stream, find_unit};

/// For a link that names no depth. Hardware holds a few transfers then, but each change of
/// process costs as much as hundreds of them.
const DEFAULT_DEPTH: u32 = 64;
/// Between two RTL kernels that is a register slice, as it is on a card.
const RTL_DEPTH: u32 = 2;

/// `descriptions` are those of `kernels`, in the same order.
pub(super) fn connect(kernels: &[Kernel], descriptions: &[Description], streams: &[Stream]) -> Result<Vec<Link>> {
    let mut links: Vec<(Link, &str)> = Vec::new();
    for stream in streams {
        let link = link(kernels, descriptions, stream).map_err(|e| e.about(&stream.place))?;
        if links.iter().any(|(earlier, _)| *earlier == link) {
            continue;
        }
        for (end, port) in [(&link.from, &stream.from), (&link.to, &stream.to)] {
            if let Some((_, place)) = links.iter().find(|(earlier, _)| earlier.from == *end || earlier.to == *end) {
                bail!(
                    Input,
                    "{}: `{port}` is already connected, at {place}; a stream joins exactly two ports",
                    stream.place
                );
            }
        }
        links.push((link, &stream.place));
    }
    for (kernel, description) in kernels.iter().zip(descriptions) {
        for (unit, arg) in
            kernel.compute_units.iter().flat_map(|unit| ports(description).map(move |(arg, _)| (unit, arg)))
        {
            let end = End { unit: unit.name.clone(), arg };
            if !links.iter().any(|(link, _)| link.from == end || link.to == end) {
                let port = &description.parameters[arg].name;
                log::warn!(
                    "the stream {}.{port} is connected to nothing; add a `stream_connect` line for it",
                    unit.name
                );
            }
        }
    }
    Ok(links.into_iter().map(|(link, _)| link).collect())
}

/// Shows each link as Vitis does: as a bank that both its ends are wired to.
pub(super) fn add_to_topology(links: &[Link], kernels: &mut [Kernel], banks: &mut Vec<Bank>) {
    for (number, link) in links.iter().enumerate().take(MAX_BANKS.saturating_sub(banks.len())) {
        for unit in kernels.iter_mut().flat_map(|kernel| &mut kernel.compute_units) {
            for end in [&link.from, &link.to] {
                if end.unit == unit.name {
                    parts::wiring_mut(unit).insert(end.arg, vec![banks.len()]);
                }
            }
        }
        let mut bank = parts::bank(format!("dc_{number}"), "streaming_connection", 0);
        bank.used = true;
        banks.push(bank);
    }
}

fn link(kernels: &[Kernel], descriptions: &[Description], stream: &Stream) -> Result<Link> {
    let (from, sent, sender) = end(kernels, descriptions, &stream.from)?;
    let (to, taken, taker) = end(kernels, descriptions, &stream.to)?;
    for (port, kind, wrong, what) in
        [(&stream.from, sender, PortKind::StreamIn, "an input"), (&stream.to, taker, PortKind::StreamOut, "an output")]
    {
        if kind == Some(wrong) {
            bail!(Input, "`{port}` is {what}; name an output, and then an input");
        }
    }
    if from == to {
        bail!(Input, "`{}` is connected to itself; name an output, and then an input", stream.from);
    }
    if sent != taken {
        bail!(
            Input,
            "`{}` sends {} bits at a time and `{}` takes {}; give both ends the same width",
            stream.from,
            sent * 8,
            stream.to,
            taken * 8
        );
    }
    let usual = if sender.and(taker).is_some() { RTL_DEPTH } else { DEFAULT_DEPTH };
    Ok(Link { from, to, depth: stream.depth.unwrap_or(usual) })
}

/// With its width, and for RTL its direction.
fn end(kernels: &[Kernel], descriptions: &[Description], port: &Port) -> Result<(End, u64, Option<PortKind>)> {
    if port.unit.starts_with("ai_engine_") {
        bail!(Input, "`{}` is an AI Engine graph, which xclhost cannot emulate; that needs Vitis", port.unit);
    }
    let description = &descriptions[find_unit(kernels, &port.unit)?.0];
    let name = |arg: usize| description.parameters[arg].name.as_str();
    let wires = |arg: usize| description.rtl.as_ref()?.port(&description.parameters[arg].port);
    let is_named = |arg: usize| {
        port.names(name(arg)) || wires(arg).is_some_and(|found| found.name.eq_ignore_ascii_case(&port.name))
    };
    let Some((arg, width)) = ports(description).find(|&(arg, _)| is_named(arg)) else {
        let known = text::alternatives(&port.name, ports(description).map(|(arg, _)| name(arg)));
        bail!(Input, "`{}` has no stream `{}`; {known}", port.unit, port.name);
    };
    Ok((End { unit: port.unit.clone(), arg }, width, wires(arg).map(|found| found.kind)))
}

/// The position and the width of each stream argument.
fn ports(description: &Description) -> impl Iterator<Item = (usize, u64)> {
    description.parameters.iter().enumerate().filter_map(|(arg, parameter)| match parameter.role {
        Role::Stream { width } => Some((arg, width)),
        _ => None,
    })
}
