//! Runs Verilator, and compiles the C++ that it writes into a library.
//!
//! Verilator reaches every file by a relative path inside the work directory, so that the library holds no path of this
//! machine.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;
use xclhost_base::cache::Key;
use xclhost_base::debugging::CoverageReader;
use xclhost_base::{Cause, Error, OrCannot, Result, bail, files, text};
use xclhost_xclbin::blueprint::Pin;

use super::clocks_and_resets::Uses;
use super::error::{MissingModule, RtlError, Unsupported};
use super::hdl::{self, Hdl, Source};
use crate::compiler::{Compiler, LOG_LINES, Language, joined, work_directory};
use crate::parallel::in_parallel;

const VARIABLE: &str = "XCLHOST_VERILATOR";
const MODEL: &str = include_str!("model.cpp");
/// The directory for our models of AMD's XPM macros, inside the work directory.
const MACROS: &str = "xclhost-macros";
/// The directory for what Verilator writes, inside the work directory.
const GENERATED: &str = "made";

macro_rules! embedded {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../xpm/", $name)))),+] };
}
const MACRO_FILES: [(&str, &str); 14] = embedded![
    "xclhost_delay.sv",
    "xclhost_fifo.sv",
    "xclhost_memory.sv",
    "xclhost_xpm.svh",
    "xpm_cdc_array_single.sv",
    "xpm_cdc_single.sv",
    "xpm_cdc_sync_rst.sv",
    "xpm_fifo_async.sv",
    "xpm_fifo_axis.sv",
    "xpm_fifo_sync.sv",
    "xpm_memory_sdpram.sv",
    "xpm_memory_spram.sv",
    "xpm_memory_sprom.sv",
    "xpm_memory_tdpram.sv"
];

/// Verilator's options. Warnings are not fatal, because real RTL is rarely free of them. Delays are ignored, as they
/// are in synthesis.
const OPTIONS: &str = "--cc --prefix Vkernel -O3 --trace-fst --trace-structs --assert --no-timing --x-assign 0 \
    --x-initial 0 --timescale 1ns/1ps --timescale-override /1ps --output-split 20000 --output-split-cfuncs 2000 \
    --unroll-count 1024 --relative-includes -Wno-fatal -Wno-lint -Wno-style +libext+.v+.sv";
/// The C++ compiler's flags. The `VL_USER_` macros let `model.cpp` replace Verilator's handlers.
const FLAGS: &str = "-std=gnu++17 -w -fvisibility=hidden -ffunction-sections -DVL_USER_FINISH -DVL_USER_STOP \
    -DVL_USER_FATAL -DVL_USER_WARN -DVL_TIME_CONTEXT";
/// Verilator's runtime, and how each file is optimised. Most of a waveform's time goes in the FST writer's loops over
/// single bits.
const RUNTIME: [(&str, &str); 3] =
    [("verilated.cpp", "-O1"), ("verilated_fst_c.cpp", "-O2 -funroll-loops"), ("verilated_threads.cpp", "-O1")];
/// The code that finds a waveform's changes is optimised only up to this size, since most runs write no waveform.
const MAX_OPTIMISED_TRACE_BYTES: usize = 128 << 10;
/// Compiling any file takes a second for Verilator's headers alone, so small files are joined, up to this size.
const BATCH_BYTES: usize = 1 << 20;

/// One file to compile.
struct Job {
    source: PathBuf,
    /// A cache key that covers the file and its headers.
    key: Key,
    optimization: &'static str,
}

/// A kernel that Verilator has translated to C++.
pub(super) struct Model {
    pub pins: Vec<Pin>,
    /// The name of each pin in the C++ class.
    members: Vec<String>,
    /// The user's files and directories: what Verilator calls each, and what a report of coverage does.
    paths: Vec<(String, String)>,
    work: PathBuf,
    _scratch: TempDir,
}

/// Verilator's name and version. It is an error if Verilator is missing or older than version 5.
pub fn version() -> Result<String> {
    let printed = String::from_utf8_lossy(&run(Path::new("/"), ["--version"])?.stdout).into_owned();
    match printed.split_whitespace().collect::<Vec<_>>()[..] {
        ["Verilator", number, ..] if number.parse().is_ok_and(|number: f64| number >= 5.0) => {
            Ok(format!("Verilator {number}"))
        }
        _ => bail!(RtlError::OldVerilator { version: printed.trim().to_owned() }),
    }
}

fn run(directory: &Path, arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Result<Output> {
    let program = files::path_from_env(VARIABLE).unwrap_or_else(|| "verilator".into());
    let program = files::anchored(program);
    let mut command = Command::new(&program);
    command.args(arguments).current_dir(directory).stdin(Stdio::null());
    log::debug!("{command:?}");
    command.output().map_err(|source| RtlError::NoVerilator { program: program.clone(), source }.into_error())
}

/// Translates the module `top`, and all that it uses, to C++.
pub(super) fn translate(hdl: &Hdl, top: &str) -> Result<Model> {
    let sources = hdl.sources_for(top)?;
    log::info!("translating {top} with {}", version()?);
    let (scratch, work) = work_directory()?;
    let mut arguments: Vec<String> = OPTIONS.split_whitespace().map(str::to_owned).collect();
    arguments.extend(["--top-module", top, "--Mdir", GENERATED].map(str::to_owned));
    arguments.extend(hdl.defines.iter().map(|define| format!("-D{define}")));
    arguments.extend(hdl.instrumentation.coverage.then(|| "--coverage-line".to_owned()));
    let lay_out = |arguments: &mut Vec<String>| -> std::io::Result<()> {
        // Each source is copied as decoded text. The files that it includes are found through symbolic links.
        for source in &sources {
            let path = source_copy(source);
            fs::create_dir_all(work.join(sources_directory(source.directory)))?;
            fs::write(work.join(&path), &source.text)?;
            arguments.push(path);
        }
        for (number, directory) in hdl.directories.iter().enumerate() {
            symlink(&directory.real, work.join(include_link(number)))?;
            arguments.push(format!("-I{}", include_link(number)));
        }
        fs::create_dir(work.join(MACROS))?;
        arguments.extend(["-y", MACROS].map(str::to_owned));
        MACRO_FILES.iter().try_for_each(|(name, text)| fs::write(work.join(MACROS).join(name), text))
    };
    lay_out(&mut arguments).or_cannot("write in the build directory")?;

    let output = run(&work, &arguments)?;
    let log = with_user_paths(&String::from_utf8_lossy(&output.stderr), hdl);
    log::debug!("Verilator says:\n{}", text::printable_lines(&log));
    if !output.status.success() {
        if !log.contains("syntax error") {
            return Err(explain(&log, hdl, top));
        }
        // Vivado reads `.v` files as plain Verilog, where `logic` and `bit` can be names. Try that too.
        let retry = run(&work, arguments.iter().map(String::as_str).chain(["+1364-2005ext+v"]))?;
        if !retry.status.success() {
            let retry_log = with_user_paths(&String::from_utf8_lossy(&retry.stderr), hdl);
            return Err(explain(if retry_log.contains("syntax error") { &log } else { &retry_log }, hdl, top));
        }
    }
    let header = fs::read_to_string(work.join(GENERATED).join("Vkernel.h")).or_cannot("read what Verilator made")?;
    let (members, pins) = header.lines().filter_map(pin).unzip();
    let reported = |directory: usize| &hdl.directories[directory].reported;
    let copies = sources.iter().map(|source| (source_copy(source), reported(source.directory).join(&source.name)));
    let links = (0..hdl.directories.len()).map(|number| (include_link(number), reported(number).clone()));
    let paths = copies.chain(links).map(|(known, path)| (known, path.display().to_string())).collect();
    Ok(Model { pins, members, paths, work, _scratch: scratch })
}

fn source_copy(source: &Source) -> String {
    format!("{}/{}", sources_directory(source.directory), safe_file_name(&source.name))
}

fn sources_directory(directory: usize) -> String {
    format!("xclhost-sources-{directory}")
}

fn include_link(directory: usize) -> String {
    format!("xclhost-includes-{directory}")
}

/// Replaces unusual characters, because Verilator expands `$` in a path and passes the path to a shell.
fn safe_file_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_")
}

/// Replaces the work directory's paths in Verilator's output with the paths that the user gave.
fn with_user_paths(log: &str, hdl: &Hdl) -> String {
    let mut log = log.to_owned();
    for (number, directory) in hdl.directories.iter().enumerate() {
        let shown = directory.shown.join("").display().to_string();
        log = log
            .replace(&format!("{}/", sources_directory(number)), &shown)
            .replace(&format!("{}/", include_link(number)), &shown);
    }
    log
}

/// Makes an error from the output of a Verilator run that failed.
fn explain(log: &str, hdl: &Hdl, top: &str) -> Error {
    let mut modules = Vec::new();
    let mut seen = BTreeSet::new();
    for (place, name) in log.lines().filter_map(|line| line.split_once(": Cannot find file containing module: '")) {
        let name = name.trim_end().trim_end_matches('\'');
        if !seen.insert(name) {
            continue;
        }
        let reason = match hdl.unsupported_modules.iter().find(|(module, _)| module == name) {
            Some(&(_, reason)) => Some(reason),
            None if name.starts_with("xpm_") => Some(Unsupported::XpmMacro),
            None => None,
        };
        let used_at = place.rsplit(": ").next().unwrap_or_default().to_owned();
        modules.push(MissingModule { name: name.to_owned(), used_at, reason });
    }
    if !modules.is_empty() {
        return RtlError::MissingModules { top: top.to_owned(), modules }.into_error();
    }
    // Each message starts with `%`, and goes on in the lines below.
    let messages = log.strip_prefix('%').unwrap_or(log).split("\n%").filter(|message| !message.starts_with("Warning"));
    let lines = messages.filter(|message| !message.contains("Exiting due to")).flat_map(str::lines);
    let lines: Vec<&str> = lines.take(LOG_LINES).collect();
    RtlError::Translation { top: top.to_owned(), log: lines.join("\n") }.into_error()
}

/// Parses a pin's declaration in Verilator's header, such as `VL_INW(&name,511,0,16);`. Returns its C++ name too.
fn pin(line: &str) -> Option<(String, Pin)> {
    let (kind, rest) = line.trim().strip_prefix("VL_")?.split_once("(&")?;
    let mut fields = rest.trim_end_matches([')', ';']).split(',');
    let member = fields.next().filter(|member| text::is_identifier(member))?;
    let mut bound = || fields.next()?.parse::<i32>().ok();
    let bits = bound()?.abs_diff(bound()?) + 1;
    let name = member.trim_start_matches("__SYM__").replace("___05F", "__");
    Some((member.to_owned(), Pin { name, bits, is_input: kind.starts_with("IN") && !kind.starts_with("INOUT") }))
}

impl Model {
    /// Finds how the design uses its pins, by searching the C++ that evaluates it.
    pub fn uses(&self) -> Result<Uses> {
        let pins: BTreeMap<&str, &String> =
            self.members.iter().zip(&self.pins).map(|(member, pin)| (member.as_str(), &pin.name)).collect();
        let mut uses = Uses::default();
        for path in files::entries(&self.work.join(GENERATED)) {
            let name = files::name(&path);
            if !name.starts_with("Vkernel_") || !name.ends_with(".cpp") || name.contains("__Trace") {
                continue;
            }
            let code = fs::read_to_string(&path).or_cannot("read what Verilator made")?;
            // Verilator checks the width of every input, used or not, so those checks are skipped.
            for line in code.lines().filter(|line| !line.contains("& 0xfeU") && !line.contains("overWidthError")) {
                let mut before = "";
                // Verilator's debug messages name each edge that is waited for, as in `@(posedge clk or negedge rst)`.
                for word in line.split([' ', '(', ')']) {
                    if before == "posedge" {
                        uses.rising.insert(word.to_owned());
                    } else if before == "negedge" {
                        uses.falling.insert(word.to_owned());
                    }
                    before = word;
                }
                if !name.contains("__Slow") {
                    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                    uses.read.extend(words.filter_map(|word| pins.get(word).map(|&name| name.clone())));
                }
            }
        }
        Ok(uses)
    }

    /// Compiles the model and Verilator's runtime into a shared object.
    pub fn compile(&self, hdl: &Hdl) -> Result<Vec<u8>> {
        let root = run(&self.work, ["--getenv", "VERILATOR_ROOT"])?.stdout;
        let include = Path::new(String::from_utf8_lossy(&root).trim()).join("include");
        let mut flags: Vec<OsString> = FLAGS.split_whitespace().map(Into::into).collect();
        flags.extend([joined("-I", &include, ""), joined("-I", &include, "/vltstd")]);
        flags.push(joined("-ffile-prefix-map=", &include, "=verilator"));
        let installed = Key::default().with(version()?).with_file(&include.join(RUNTIME[0].0));

        let compiler = Compiler::new(Language::Cpp, &self.work)?;
        compiler.write(&format!("{GENERATED}/xclhost_kernel.h"), self.kernel_header(hdl).as_bytes())?;
        compiler.write(&format!("{GENERATED}/xclhost_model.cpp"), MODEL.as_bytes())?;
        let runtime_job = |&(name, optimization): &(&str, _)| Job {
            source: include.join(name),
            key: installed.clone().with(name),
            optimization,
        };
        let counts_lines = hdl.instrumentation.coverage;
        let runtime = RUNTIME.iter().chain(counts_lines.then_some(&("verilated_cov.cpp", "-O1")));
        let mut jobs: Vec<Job> = runtime.map(runtime_job).collect();
        // Only the code that runs in every cycle is worth optimising. The rest is batched separately.
        let (mut headers, mut fast_batches, mut slow_batches) = (installed, Vec::new(), Vec::new());
        for path in files::entries(&self.work.join(GENERATED)) {
            let text = fs::read(&path).or_cannot("read what Verilator made")?;
            let is_named = |part: &str| files::name(&path).contains(part);
            let is_slow = is_named("__Slow")
                || is_named("__Syms")
                || (is_named("__Trace") && text.len() > MAX_OPTIMISED_TRACE_BYTES);
            let batches: &mut Vec<Vec<u8>> = if is_slow { &mut slow_batches } else { &mut fast_batches };
            match (hdl::extension(&path).as_str(), batches.last_mut()) {
                ("h", _) => headers = headers.with(&text),
                ("cpp", Some(last)) if last.len() + text.len() < BATCH_BYTES => last.extend(text),
                ("cpp", _) => batches.push(text),
                _ => {}
            }
        }
        for (optimization, batches) in [("-O2", fast_batches), ("-O0", slow_batches)] {
            for batch in batches {
                let path = format!("{GENERATED}/batch{}.cpp", jobs.len());
                compiler.write(&path, &batch)?;
                jobs.push(Job { source: path.into(), key: headers.clone().with(batch), optimization });
            }
        }
        let objects = in_parallel(jobs.len(), |number| {
            let (Job { source, key, optimization }, object) = (&jobs[number], format!("{number}.o"));
            let flags: Vec<OsString> = flags.iter().cloned().chain(optimization.split(' ').map(Into::into)).collect();
            compiler.object(source, &flags, key.clone(), &object).map(|()| object)
        });
        let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        let mut link_flags = vec!["-shared", "-pthread", "-Wl,--no-undefined,--gc-sections,--build-id=none", "-lz"];
        link_flags.extend((!hdl.instrumentation.debug).then_some("-s"));
        let library = compiler.link_objects(&objects, &link_flags)?;
        if !counts_lines {
            return Ok(library);
        }
        compiler.add_coverage_files(&library, CoverageReader::VerilatorCoverage, self.paths.clone(), Vec::new())
    }

    /// The header that gives `model.cpp` this kernel's data files and pins. Each byte of a file's name and contents is
    /// written as an escape, so that none of it can become code.
    fn kernel_header(&self, hdl: &Hdl) -> String {
        let quoted = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:o}")).collect::<String>();
        let mut code = "const data_file files[] = {\n".to_owned();
        for (name, text) in &hdl.data {
            let _ = writeln!(code, "{{\"{}\", \"{}\"}},", quoted(name.as_bytes()), quoted(text));
        }
        code += "{nullptr, nullptr}};\nvoid find_pins(Vkernel &top, void **pins) {\n";
        for member in &self.members {
            let _ = writeln!(code, "*pins++ = &top.{member};");
        }
        code + if hdl.instrumentation.coverage { "}\n#define XCLHOST_COUNTS_LINES\n" } else { "}\n" }
    }
}
