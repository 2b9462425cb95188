//! Integration tests. They drive the built command and the public API on the real XRT and PoCL.

#[macro_use]
mod support;

mod arguments;
mod bare_machine;
mod build;
mod cards;
mod corpus;
mod emulate;
mod fallback;
mod fit;
mod hosts;
mod inspect;
mod installed;
mod library;
mod manifest_files;
mod pipelines;
mod program;
mod projects;
mod rtl;
mod run;
mod settings;
mod sharing;
mod soak;
mod speed;
mod stored;
mod swap;
mod transfers;
mod traps;
mod trust;
mod workloads;
