//! Integration tests. They drive the built command and the public API on the real XRT and PoCL.
//!
//! A test starts with `needs!(..)` to name what it needs from the machine, and is reported as ignored
//! where that is missing. It writes only in its own `Scratch` directory, apart from caches that the tests share.

// Replaces the built-in `#[test]`. See `support/runner.rs`.
#[macro_use]
extern crate xclhost_test_attribute;

#[macro_use]
mod support;

mod arguments;
mod bare_machine;
mod build;
mod build_warnings;
mod c_interface;
mod card_failures;
mod card_profiles;
mod cards;
mod check;
// The command's own workloads, of which the tests use a part.
#[allow(unused)]
#[path = "../src/bin/xclhost/workloads/mod.rs"]
mod command_workloads;
mod corpus;
mod dataflow;
mod debugging;
mod emulate;
mod estimates;
mod fallback;
mod fit;
mod front_end;
mod futures;
mod host_mistakes;
mod hosts;
mod imports;
mod inspect;
mod installed;
mod library;
mod manifest_files;
mod manual;
mod partial_transfers;
mod pipelines;
mod program;
mod projects;
mod registers;
mod rehearsal;
mod rehearsal_images;
mod rtl;
mod run;
mod settings;
mod sharing;
mod signatures;
mod soak;
mod speed;
mod staged_pipelines;
mod stored;
mod swap;
mod transfers;
mod traps;
mod trust;
mod unusable_cards;
mod workloads;
mod zero_copy;

fn main() -> std::process::ExitCode {
    // A test that is run again in a child keeps the signals as `xclhost emulate` set them.
    if !support::is_child() {
        support::signals::restore_defaults_for_children();
    }
    support::runner::run()
}
