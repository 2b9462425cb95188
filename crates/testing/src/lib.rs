//! Helpers for the unit tests of the other crates. It depends on none of them, and is never published.

pub mod allocations;
pub mod mutation;
