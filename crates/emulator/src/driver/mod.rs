//! The front end for `--mode hw`: a stand-in for the kernel's `xocl` driver, under XRT's real PCIe library.
//!
//! A small C library (`preload`) is loaded into the user's programs. It leads their paths into a generated `sysfs`
//! tree, and passes their calls on a card's device file to the *driver process* (`process`). That process lasts as
//! long as the emulation, and has a thread for each card (`server`), so all the programs share the same cards.
//!
//! A call travels as `protocol` describes. `calls` tells by `ioctl` which one it is, and passes it to the part of the
//! `device` that deals with it: `loading`, `contexts`, `buffers`, `transfers`, `commands`, `mappings` or
//! `interrupts`. Whatever the real driver refuses is a `refusal`, and `failure` has what the user asks to go wrong.
//! `pace` makes transfers and launches take as long as a card's.
//!
//! It uses the card's model, and nothing of `socket` or `supervisor`.

mod buffers;
mod calls;
mod commands;
mod contexts;
mod device;
mod failure;
mod interrupts;
mod ioctl;
mod loading;
mod mappings;
mod memory;
mod pace;
mod preload;
mod process;
mod protocol;
mod refusal;
mod server;
mod sysfs;
mod transfers;

pub use self::failure::Failure;
pub use self::pace::Pace;
pub(crate) use self::process::{Driver, NAME, main};
