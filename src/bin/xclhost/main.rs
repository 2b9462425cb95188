//! The `xclhost` command. This file parses the command line, and `commands/` has the subcommands.

mod batch;
mod bench;
mod built_in;
mod checks;
mod choice;
mod commands;
mod debugging;
mod emulated_cards;
mod estimates;
mod job;
mod output;
mod reminder;
mod simulation;
mod stand_ins;
mod status;
mod steps;
mod strict;
mod workloads;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use log::{Level, LevelFilter};
use xclhost::{Manifest, Result, Target};

use self::commands::{
    build, check, completions, devices, doctor, emulate, history, init, inspect, manual, pin, program, rollback, run,
    setup, validate,
};
use self::status::{SUCCESS, Status, status_of};

/// Checks, builds and runs FPGA kernels for AMD/Xilinx Alveo cards: on a card, on an emulated card
/// that needs no Vitis, or on a GPU.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "To test a kernel with no card, use `check`, `build` and `run`. To run a host program or a Vitis \
    Makefile with no card, use `emulate`. To load real cards, use `init` and `program`. If something is missing, \
    `doctor` says what.\n\n\
    Exit status: 0 success; 1 a wrong result, a kernel fault, a timeout or an error that `check` found; \
    2 bad usage or a bad input file; 3 a device or the environment refused."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Say what is being done; twice for more detail
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// List the cards, GPUs and OpenCL CPU devices
    Devices(devices::Args),
    /// Show the kernels, memory banks and platform of an xclbin
    Inspect(inspect::Args),
    /// Find mistakes in a kernel's source that would show only in Vitis or on a card, and estimate its speed
    Check(check::Args),
    /// Compile HLS C++, OpenCL C and RTL kernels into an xclbin
    Build(build::Args),
    /// Load xclbins onto the cards, as a YAML manifest says
    Program(program::Args),
    /// List which xclbins were loaded on the cards, when and by whom
    History(history::Args),
    /// Give the cards back the xclbins that they held before a change
    Rollback(rollback::Args),
    /// Write a manifest for some xclbins and the cards present
    Init(init::Args),
    /// Write each xclbin's present SHA-256 into a manifest
    Pin(pin::Args),
    /// Print the manifest's JSON Schema, for editors
    Schema,
    /// Run a kernel on arrays in files, with no host code
    Run(run::Args),
    /// Test the cards or GPUs with five built-in workloads, and check every result
    Validate(validate::Args),
    /// Time xclhost against a plain OpenCL host program, and against bare transfers
    Bench(commands::bench::Args),
    /// Run any command, such as a host program or make, with emulated cards
    Emulate(emulate::Args),
    /// Run a host with the emulated cards that an image or a manifest needs
    #[command(hide = true)]
    EmulateFor(commands::emulate_for::Args),
    /// Check the installation, and say how to mend each problem
    Doctor(doctor::Args),
    /// Fetch AMD's ap_int.h and ap_fixed.h, unless they are installed
    Setup(setup::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page, for `man -l -`
    Manual,
}

fn main() -> ExitCode {
    if let Some(status) = xclhost_emulator::serve_if_asked() {
        return status;
    }
    let warnings = xclhost_base::strict::Watch::start();
    let outcome = if let Some(tool) = stand_ins::asked_for() {
        start_logging(0);
        stand_ins::run(tool)
    } else {
        let matches = Cli::command().get_matches();
        let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        start_logging(cli.verbose);
        if matches!(Target::emulation(), Ok(Some(Target::HwEmu))) {
            xclhost_emulator::discard_c_output();
        }
        let reserved = if wants_json(&matches) { output::reserve_stdout() } else { Ok(()) };
        reserved.and_then(|()| run(cli.command))
    };
    outcome
        .map(|status| strict::judge(&warnings, status))
        .unwrap_or_else(|error| {
            // Not through the log, which RUST_LOG can silence.
            let _ = writeln!(std::io::stderr(), "xclhost: error: {error}");
            status_of(error.kind())
        })
        .into()
}

/// Whether the subcommand has a `--json` option, and it was given.
fn wants_json(matches: &ArgMatches) -> bool {
    matches.subcommand().is_some_and(|(_, options)| matches!(options.try_get_one("json"), Ok(Some(&true))))
}

fn run(command: Command) -> Result<Status> {
    match command {
        Command::Devices(args) => args.run(),
        Command::Inspect(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Build(args) => args.run(),
        Command::Program(args) => args.run(),
        Command::History(args) => args.run(),
        Command::Rollback(args) => args.run(),
        Command::Init(args) => args.run(),
        Command::Pin(args) => args.run(),
        Command::Schema => output::print(Manifest::SCHEMA.trim_end()).map(|()| SUCCESS),
        Command::Run(args) => args.run(),
        Command::Validate(args) => args.run(),
        Command::Bench(args) => args.run(),
        Command::Emulate(args) => args.run(),
        Command::EmulateFor(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Setup(args) => args.run(),
        Command::Completions(args) => args.run(Cli::command()),
        Command::Manual => manual::run(Cli::command()),
    }
}

fn start_logging(verbose: u8) {
    let level = [LevelFilter::Warn, LevelFilter::Info].get(usize::from(verbose)).copied().unwrap_or(LevelFilter::Debug);
    let mut logger = env_logger::Builder::new();
    logger.filter_level(level).parse_default_env().format(|out, record| {
        let label = match record.level() {
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            _ => "",
        };
        writeln!(out, "xclhost: {label}{}", record.args())
    });
    logger.init();
}
