//! Helpers for the unit tests of the other crates. It is never published.

pub mod allocations;
pub mod mutation;
