//! Runs the integration tests, and reports one that lacks something as ignored, with the reason.
//!
//! Rust's built-in runner cannot ignore a test once it has started, so this one uses
//! `libtest-mimic`. It takes the same options, but does not capture what a test prints.

use std::process::ExitCode;

use clap::{ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// A function that is marked `#[test]`.
pub struct Test {
    /// Its full path, which starts with the name of this crate.
    pub path: &'static str,
    pub function: fn(),
    /// The reason in its `#[ignore]` attribute, if it has one.
    pub ignore: &'static [&'static str],
}

inventory::collect!(Test);

/// What `#[test]` expands to. `#[ignore = "why"]` is the only other attribute that it accepts.
macro_rules! register_test {
    ($(#[doc = $doc:literal])* $(#[ignore = $why:literal])? fn $name:ident() $body:block) => {
        $(#[doc = $doc])*
        fn $name() $body

        inventory::submit!($crate::support::runner::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            function: $name,
            ignore: &[$($why)?],
        });
    };
}

/// What a skipped test unwinds with. It holds the reason.
struct Skipped(String);

/// Ends the calling test, which is then reported as ignored. Call it on the test's own thread.
pub fn skip(reason: String) -> ! {
    // Unlike `panic!`, this prints nothing.
    std::panic::resume_unwind(Box::new(Skipped(reason)))
}

/// Runs the tests that the command line selects.
pub fn run() -> ExitCode {
    let matches = Arguments::command()
        .mut_arg("filter", |filter| filter.action(ArgAction::Append))
        .mut_arg("nocapture", |flag| flag.alias("no-capture"))
        .mut_arg("test_threads", |threads| threads.env("RUST_TEST_THREADS"))
        .get_matches();
    let mut arguments = Arguments::from_arg_matches(&matches).unwrap();
    let mut trials: Vec<Trial> = inventory::iter::<Test>().map(trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));

    // `libtest-mimic` takes one filter, and the built-in runner takes any number.
    let filters: Vec<&String> = matches.get_many("filter").unwrap_or_default().collect();
    if filters.len() > 1 {
        let with_filter = |filter: &String| Arguments { filter: Some(filter.clone()), ..arguments.clone() };
        trials.retain(|trial| filters.iter().any(|filter| !with_filter(filter).is_filtered_out(trial)));
        arguments.filter = None;
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(test: &'static Test) -> Trial {
    let (_crate, name) = test.path.split_once("::").unwrap();
    Trial::ignorable_test(name, || run_on_named_thread(name, test.function)).with_ignored_flag(!test.ignore.is_empty())
}

/// A panic's message shows the thread's name, and `in_child` finds the test by it.
fn run_on_named_thread(name: &str, function: fn()) -> Result<Completion, Failed> {
    match std::thread::Builder::new().name(name.to_owned()).spawn(function)?.join() {
        Ok(()) => Ok(Completion::Completed),
        Err(payload) => match payload.downcast::<Skipped>() {
            Ok(skipped) => Ok(Completion::ignored_with(skipped.0)),
            Err(panic) => std::panic::resume_unwind(panic),
        },
    }
}
