//! Runs Verilator, and compiles what it writes into a library. Everything is reached by a path
//! below the work directory, so that the library holds no path of this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;
use xclhost_base::cache::Key;
use xclhost_base::{OrCannot, Result, bail, error, files, text};
use xclhost_xclbin::blueprint::Pin;

use super::clocks_and_resets::Uses;
use super::hdl::{self, Hdl};
use crate::compiler::{Compiler, LOG_LINES, Language, joined, work_directory};
use crate::in_parallel;

const VARIABLE: &str = "XCLHOST_VERILATOR";
const MODEL: &str = include_str!("model.cpp");
/// Where our models of AMD's macros go, and what Verilator writes.
const MACROS: &str = "xclhost-macros";
const MADE: &str = "made";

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

/// Other people's RTL is rarely free of warnings. Delays are ignored, as synthesis ignores them.
const OPTIONS: &str = "--cc --prefix Vkernel -O3 --trace-fst --trace-structs --assert --no-timing --x-assign 0 \
    --x-initial 0 --timescale 1ns/1ps --timescale-override /1ps --output-split 20000 --output-split-cfuncs 2000 \
    --unroll-count 1024 --relative-includes -Wno-fatal -Wno-lint -Wno-style +libext+.v+.sv";
const FLAGS: &str = "-std=gnu++17 -w -fvisibility=hidden -ffunction-sections -DVL_USER_FINISH -DVL_USER_STOP \
    -DVL_USER_FATAL -DVL_USER_WARN -DVL_TIME_CONTEXT";
const RUNTIME: [&str; 3] = ["verilated.cpp", "verilated_fst_c.cpp", "verilated_threads.cpp"];
/// Each file takes a second for Verilator's headers alone, so small ones are compiled together.
const BATCH_BYTES: usize = 1 << 20;

/// A kernel as C++.
pub(super) struct Model {
    pub pins: Vec<Pin>,
    /// What C++ calls each pin.
    members: Vec<String>,
    work: PathBuf,
    _scratch: TempDir,
}

/// Verilator's name and version, if it is one that will do.
pub fn version() -> Result<String> {
    let said = String::from_utf8_lossy(&run(Path::new("/"), ["--version"])?.stdout).into_owned();
    match said.split_whitespace().collect::<Vec<_>>()[..] {
        ["Verilator", number, ..] if number.parse().is_ok_and(|number: f64| number >= 5.0) => {
            Ok(format!("Verilator {number}"))
        }
        _ => bail!(
            Environment,
            "RTL needs Verilator 5, and this one says `{}`; install a newer one, or name it in {VARIABLE}",
            said.trim()
        ),
    }
}

fn run(directory: &Path, arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Result<Output> {
    let program = files::path_from_env(VARIABLE).unwrap_or_else(|| "verilator".into());
    let program = files::anchored(program);
    let mut command = Command::new(&program);
    command.args(arguments).current_dir(directory).stdin(Stdio::null());
    log::debug!("{command:?}");
    command.output().map_err(|cause| {
        error!(
            Environment,
            "RTL needs Verilator, and `{}` cannot be run: {cause}; install it (`sudo apt-get install verilator zlib1g-dev` on Debian), or name yours in {VARIABLE}",
            program.display()
        )
    })
}

pub(super) fn translate(hdl: &Hdl, top: &str) -> Result<Model> {
    let sources = hdl.sources_for(top)?;
    log::info!("translating {top} with {}", version()?);
    let (scratch, work) = work_directory()?;
    let mut arguments: Vec<String> = OPTIONS.split_whitespace().map(str::to_owned).collect();
    arguments.extend(["--top-module", top, "--Mdir", MADE].map(str::to_owned));
    arguments.extend(hdl.defines.iter().map(|define| format!("-D{define}")));
    let lay_out = |arguments: &mut Vec<String>| -> std::io::Result<()> {
        // A source is copied as it was decoded, and what it includes is found through a link.
        for source in &sources {
            let path = format!("{}/{}", copies(source.directory), plain(&source.name));
            fs::create_dir_all(work.join(copies(source.directory)))?;
            fs::write(work.join(&path), &source.text)?;
            arguments.push(path);
        }
        for (number, (real, _)) in hdl.directories.iter().enumerate() {
            symlink(real, work.join(link(number)))?;
            arguments.push(format!("-I{}", link(number)));
        }
        fs::create_dir(work.join(MACROS))?;
        arguments.extend(["-y", MACROS].map(str::to_owned));
        MACRO_FILES.iter().try_for_each(|(name, text)| fs::write(work.join(MACROS).join(name), text))
    };
    lay_out(&mut arguments).or_cannot("write in the build directory")?;

    let output = run(&work, &arguments)?;
    let log = in_users_terms(&String::from_utf8_lossy(&output.stderr), hdl);
    log::debug!("Verilator says:\n{}", text::printable_lines(&log));
    if !output.status.success() {
        // Vivado reads `.v` as plain Verilog, where `logic` and `bit` can be names.
        let retried = log
            .contains("syntax error")
            .then(|| run(&work, arguments.iter().map(String::as_str).chain(["+1364-2005ext+v"])));
        match retried
            .transpose()?
            .map(|again| (again.status.success(), String::from_utf8_lossy(&again.stderr).into_owned()))
        {
            Some((true, _)) => {}
            Some((false, again)) if !again.contains("syntax error") => {
                return Err(explain(&in_users_terms(&again, hdl), hdl, top));
            }
            _ => return Err(explain(&log, hdl, top)),
        }
    }
    let header = fs::read_to_string(work.join(MADE).join("Vkernel.h")).or_cannot("read what Verilator made")?;
    let (members, pins) = header.lines().filter_map(pin).unzip();
    Ok(Model { pins, members, work, _scratch: scratch })
}

fn copies(directory: usize) -> String {
    format!("xclhost-sources-{directory}")
}

fn link(directory: usize) -> String {
    format!("xclhost-includes-{directory}")
}

/// Verilator expands `$` in a path, and passes the path to a shell.
fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_")
}

fn in_users_terms(log: &str, hdl: &Hdl) -> String {
    hdl.directories.iter().enumerate().fold(log.to_owned(), |log, (number, (_, shown))| {
        let shown = shown.join("").display().to_string();
        log.replace(&format!("{}/", copies(number)), &shown).replace(&format!("{}/", link(number)), &shown)
    })
}

fn explain(log: &str, hdl: &Hdl, top: &str) -> xclhost_base::Error {
    let mut missing = BTreeSet::new();
    let named = log.lines().filter_map(|line| line.split_once(": Cannot find file containing module: '"));
    let lines: Vec<String> = named
        .map(|(place, name)| (place.rsplit(": ").next().unwrap_or_default(), name.trim_end().trim_end_matches('\'')))
        .filter(|(_, name)| missing.insert(*name))
        .map(|(place, name)| match hdl.cores.iter().find(|(core, _)| core == name) {
            Some((_, what)) => format!("\n  `{name}`, used at {place}, is {what}"),
            None if name.starts_with("xpm_") => {
                format!("\n  `{name}`, used at {place}, is a macro that xclhost has no model of")
            }
            None => format!("\n  `{name}`, used at {place}"),
        })
        .collect();
    if !lines.is_empty() {
        return error!(
            Input,
            "`{top}` needs {} that no file has:{}\nAdd the Verilog of each to the build. For AMD's IP and primitives that is a model of your own, which for an ILA can be empty.",
            text::count(lines.len(), "module"),
            lines.concat()
        );
    }
    // Each message starts with `%`, and goes on in the lines below.
    let messages = log.strip_prefix('%').unwrap_or(log).split("\n%").filter(|message| !message.starts_with("Warning"));
    let lines = messages.filter(|message| !message.contains("Exiting due to")).flat_map(str::lines);
    let lines: Vec<&str> = lines.take(LOG_LINES).collect();
    error!(Input, "Verilator cannot translate `{top}`:\n{}", lines.join("\n"))
}

/// Reads a line such as `VL_INW(&name,511,0,16);`.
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
    /// How the design uses its pins, from the code that evaluates it.
    pub fn uses(&self) -> Result<Uses> {
        let pins: BTreeMap<&str, &String> =
            self.members.iter().zip(&self.pins).map(|(member, pin)| (member.as_str(), &pin.name)).collect();
        let mut uses = Uses::default();
        for path in files::entries(&self.work.join(MADE)) {
            let name = files::name(&path);
            if !name.starts_with("Vkernel_") || !name.ends_with(".cpp") || name.contains("__Trace") {
                continue;
            }
            let code = fs::read_to_string(&path).or_cannot("read what Verilator made")?;
            // Every input has a check of its width, whether or not it is used.
            for line in code.lines().filter(|line| !line.contains("& 0xfeU") && !line.contains("overWidthError")) {
                let mut before = "";
                // A trigger is described in a message, as in `@(posedge clk or negedge rst)`.
                for word in line.split([' ', '(', ')']) {
                    match before {
                        "posedge" => drop(uses.rising.insert(word.to_owned())),
                        "negedge" => drop(uses.falling.insert(word.to_owned())),
                        _ => {}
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

    pub fn compile(&self, hdl: &Hdl) -> Result<Vec<u8>> {
        let root = run(&self.work, ["--getenv", "VERILATOR_ROOT"])?.stdout;
        let include = Path::new(String::from_utf8_lossy(&root).trim()).join("include");
        let mut flags: Vec<OsString> = FLAGS.split_whitespace().map(Into::into).collect();
        flags.extend([joined("-I", &include, ""), joined("-I", &include, "/vltstd")]);
        flags.push(joined("-ffile-prefix-map=", &include, "=verilator"));
        let installed = Key::default().with(version()?).with_file(&include.join(RUNTIME[0]));

        let compiler = Compiler::new(Language::Cpp, &self.work)?;
        compiler.write(&format!("{MADE}/xclhost_kernel.h"), self.own_header(hdl).as_bytes())?;
        compiler.write(&format!("{MADE}/xclhost_model.cpp"), MODEL.as_bytes())?;
        // Each is a file, its key, and how hard to optimise it. Only the model's cycles need speed.
        let mut jobs: Vec<_> =
            RUNTIME.iter().map(|name| (include.join(name), installed.clone().with(name), "-O1")).collect();
        let (mut headers, mut batches) = (installed, [("-O2", Vec::new()), ("-O0", Vec::new())]);
        for path in files::entries(&self.work.join(MADE)) {
            let text = fs::read(&path).or_cannot("read what Verilator made")?;
            let is_slow = ["__Slow", "__Syms", "__Trace"].iter().any(|part| files::name(&path).contains(part));
            let batches: &mut Vec<Vec<u8>> = &mut batches[usize::from(is_slow)].1;
            match (hdl::extension(&path).as_str(), batches.last_mut()) {
                ("h", _) => headers = headers.with(&text),
                ("cpp", Some(last)) if last.len() + text.len() < BATCH_BYTES => last.extend(text),
                ("cpp", _) => batches.push(text),
                _ => {}
            }
        }
        for (level, batch) in
            batches.iter().flat_map(|(level, batches)| batches.iter().map(move |batch| (*level, batch)))
        {
            let path = format!("{MADE}/batch{}.cpp", jobs.len());
            compiler.write(&path, batch)?;
            jobs.push((path.into(), headers.clone().with(batch), level));
        }
        let objects = in_parallel(jobs.len(), |number| {
            let ((source, key, level), object) = (&jobs[number], format!("{number}.o"));
            compiler.object(source, &[&flags[..], &[level.into()]].concat(), key.clone(), &object).map(|()| object)
        });
        let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        compiler.link_objects(
            &objects,
            &["-shared", "-pthread", "-s", "-Wl,--no-undefined,--gc-sections,--build-id=none", "-lz"],
        )
    }

    /// What `model.cpp` needs of this kernel. Every byte of the user's is written as an escape.
    fn own_header(&self, hdl: &Hdl) -> String {
        let quoted = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:o}")).collect::<String>();
        let mut code = "const data_file files[] = {\n".to_owned();
        for (name, text) in &hdl.data {
            let _ = writeln!(code, "{{\"{}\", \"{}\"}},", quoted(name.as_bytes()), quoted(text));
        }
        code += "{nullptr, nullptr}};\nvoid find_pins(Vkernel &top, void **pins) {\n";
        self.members.iter().for_each(|member| code += &format!("*pins++ = &top.{member};\n"));
        code + "}\n"
    }
}
