//! `xclhost emulate --mode hw`: the stand-in for the cards' driver, as hosts that are not ours see it.

mod failures;
mod kernels;
mod machine;
mod memory;
mod pace;
mod setup;
mod shared_cards;
