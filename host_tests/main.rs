//! Integration tests. They drive the built command and the public API on the real XRT and PoCL.

#[macro_use]
mod support;

mod bare_machine;
mod build;
mod corpus;
mod emulate;
mod fallback;
mod hosts;
mod library;
mod workloads;
