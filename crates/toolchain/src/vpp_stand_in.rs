//! Does for emulation what `v++` does: compile, link and package.

use std::path::{Path, PathBuf};

use xclhost_base::installed::vitis::RELEASE;
use xclhost_base::platform::Platform;
use xclhost_base::{Result, Target, bail, files, platform};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::blueprint::Extras;
use xclhost_xclbin::fidelity::fidelity;

use super::describe::Interfaces;
use super::link_config::LinkConfig;
use super::sources::Sources;
use super::vpp_options::Options;
use super::{library, link, object_file};

/// Set to 1, it adds `--sanitize` to a build whose Makefile is not to be touched.
const SANITIZE_VARIABLE: &str = "XCLHOST_SANITIZE";
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const HELP: &str = "xclhost's stand-in for v++, which builds for TARGET sw_emu or hw_emu.

  v++ -c -t TARGET -k KERNEL [-I DIR] [-D NAME=VALUE] [--sanitize] [-o FILE.xo] SOURCE...
  v++ -l -t TARGET [-f PLATFORM] [--config LINK.cfg] [-o FILE.xclbin] FILE.xo...
  v++ -p -t TARGET [-o FILE.xclbin] FILE.xclbin

Options that guide only synthesis are accepted, and have no effect.";

/// Runs a `v++` command line, and gives what to print.
pub fn run(arguments: &[String]) -> Result<String> {
    let options = Options::parse(arguments)?;
    if options.has("help") {
        return Ok(HELP.to_owned());
    }
    if options.has("version") {
        return Ok(format!(
            "****** v++ v{RELEASE} (64-bit)\n  **** xclhost {}, standing in for Vitis",
            env!("CARGO_PKG_VERSION")
        ));
    }
    let steps: Vec<&str> = ["compile", "link", "package"].into_iter().filter(|step| options.has(step)).collect();
    let [step] = steps[..] else { bail!(Input, "give exactly one of --compile, --link and --package") };
    let target = match options.last("target").map(str::parse).transpose()? {
        Some(target @ (Target::SwEmu | Target::HwEmu)) => target,
        None if step == "package" || options.last("mode") == Some("hls") => Target::SwEmu,
        other => bail!(
            Environment,
            "the target {} needs AMD's Vitis, and this is xclhost's stand-in for v++; pass `-t sw_emu` (in most Makefiles, TARGET=sw_emu)",
            other.unwrap_or(Target::Hw)
        ),
    };
    let (default, bytes) = match step {
        "compile" => ("a.xo", compile(&options)?),
        "link" => ("a.xclbin", link(&options, target)?),
        _ => ("a.xclbin", package(&options)?),
    };
    let output = Path::new(options.last("output").or(options.last("hls.package.output.file")).unwrap_or(default));
    if step != "package" {
        super::check_output(&options.inputs, output)?;
    }
    files::write_atomically(output, &bytes)?;
    let mut said = format!("v++ (xclhost): wrote {}", output.display());
    if step == "link" {
        let built = Xclbin::open(output)?;
        for kernel in built.kernels() {
            said.extend(fidelity(&built, kernel).map(|fidelity| format!("\n  {}: {fidelity}", kernel.name)));
        }
    }
    Ok(said)
}

fn compile(options: &Options) -> Result<Vec<u8>> {
    let Some(kernel) = options.last("kernel").or(options.last("hls.syn.top")) else {
        bail!(Input, "name the kernel to compile, with `-k NAME`");
    };
    let is_header = |path: &PathBuf| {
        path.extension().is_some_and(|extension| ["h", "hpp", "hh"].iter().any(|known| extension == *known))
    };
    let paths = options.inputs.iter().cloned().chain(options.all("hls.syn.file").map(Into::into));
    let mut sources = Sources {
        // Makefiles pass all of a rule's prerequisites.
        paths: paths.filter(|path| !is_header(path)).collect(),
        kernels: vec![kernel.to_owned()],
        include_directories: options.all("include").map(Into::into).collect(),
        defines: options.all("define").map(Into::into).collect(),
        flags: Vec::new(),
        sanitize: options.has("sanitize") || std::env::var_os(SANITIZE_VARIABLE).is_some_and(|value| value == "1"),
        interfaces: interfaces(options)?,
    };
    if sources.paths.is_empty() {
        bail!(Input, "there is no source file to compile; name the one that defines `{kernel}`");
    }
    let property = format!("kernel.{kernel}.kernel_flags=");
    let properties =
        options.all("advanced.prop").chain(options.all("xp").filter_map(|value| value.strip_prefix("prop:")));
    for flags in properties.filter_map(|value| value.strip_prefix(&property)).chain(options.all("hls.syn.cflags")) {
        add_flags(&mut sources, flags);
    }
    library::compile(&sources)?.first().map_or(Ok(Vec::new()), object_file::to_bytes)
}

/// Takes those of HLS's compiler options that change what the source means.
fn add_flags(sources: &mut Sources, flags: &str) {
    let mut words = shlex::split(flags.trim_matches(['"', '{', '}'])).unwrap_or_default().into_iter();
    while let Some(word) = words.next() {
        let mut value =
            |joined: &str| if joined.is_empty() { words.next().unwrap_or_default() } else { joined.to_owned() };
        match word.split_at_checked(2) {
            Some(("-I", joined)) => sources.include_directories.push(value(joined).into()),
            Some(("-D", joined)) => sources.defines.push(value(joined)),
            // Our headers need C++14, which takes all that C++11 does.
            _ if ["-std=c++1", "-std=c++2", "-std=gnu++1", "-std=gnu++2"]
                .iter()
                .any(|start| word.starts_with(start))
                && !word.ends_with("11") =>
            {
                sources.flags.push(word)
            }
            _ => log::debug!("passing over the kernel flag {word}"),
        }
    }
}

/// These are asked for in a config, or in a Tcl script that it names.
fn interfaces(options: &Options) -> Result<Interfaces> {
    let mut words = Vec::new();
    for script in options.all("hls.pre_tcl") {
        let text = files::read_text(Path::new(script), MAX_SCRIPT_BYTES)?;
        let lines = text.lines().filter(|line| line.trim_start().starts_with("config_interface"));
        words.extend(
            lines.flat_map(|line| line.split([' ', '\t', '='])).filter(|word| !word.is_empty()).map(str::to_owned),
        );
    }
    let asked = |name: &str| {
        let at = words.iter().rposition(|word| word.strip_prefix('-') == Some(name));
        // An option with no value is a switch.
        let scripted = at.map(|at| {
            words
                .get(at + 1)
                .filter(|next| !next.starts_with('-') && *next != "config_interface")
                .map_or("1", String::as_str)
                .to_owned()
        });
        scripted.or_else(|| options.last(&format!("hls.syn.interface.{name}")).map(str::to_owned)).unwrap_or_default()
    };
    let mailbox = asked("s_axilite_mailbox");
    let extras = Extras {
        restart_counter: asked("s_axilite_auto_restart_counter") == "1",
        input_mailbox: mailbox == "in" || mailbox == "both",
        output_mailbox: mailbox == "out" || mailbox == "both",
    };
    let port_for_each = matches!(asked("m_axi_auto_max_ports").as_str(), "1" | "true")
        || options.last("max_memory_ports").or(options.last("hls.max_memory_ports")).is_some();
    Ok(Interfaces { extras, port_for_each })
}

fn link(options: &Options, target: Target) -> Result<Vec<u8>> {
    if options.inputs.is_empty() {
        bail!(Input, "there is nothing to link; name the .xo files that `v++ --compile` made");
    }
    let libraries =
        options.inputs.iter().map(|input| object_file::read(input, &Default::default())).collect::<Result<Vec<_>>>()?;
    let libraries: Vec<_> = libraries.into_iter().flatten().collect();
    let platform = Platform::named_or_like_default(options.last("platform").unwrap_or(platform::DEFAULT))?;
    link::image(&libraries, target, &platform, &LinkConfig::new(&options.settings)?)
}

/// For a card in a PC, packaging changes nothing.
fn package(options: &Options) -> Result<Vec<u8>> {
    let [input] = &options.inputs[..] else {
        bail!(Input, "give --package the one xclbin that `v++ --link` made; AI Engine graphs need Vitis");
    };
    Xclbin::open(input)?;
    std::fs::read(input).map_err(|cause| files::unreadable(input, cause))
}
