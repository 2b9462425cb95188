//! The five workloads of `xclhost validate`, which test a device. They use the library only through its public API.
//!
//! Each checks every element against the CPU, and fills its outputs with wrong values ("poison") before
//! a checked launch, so that an element which the kernel leaves unwritten cannot pass.

mod async_transfer;
mod check;
mod error;
pub mod migration;
mod outcome;
mod settings;
mod threads;
mod vec_add;
mod vec_add_tuned;
mod vec_scale;
mod vector_mult;

use xclhost::{Devices, NdRange, Result, Source};

pub use self::async_transfer::factorials;
pub use self::check::{Mismatch, compare, fill_random};
pub use self::outcome::{Figure, Outcome, Verdict};
pub use self::settings::Settings;
use self::settings::WorkItems;
pub use self::threads::in_threads;

/// One workload, with all that is needed to build it.
pub struct Workload {
    /// Its name on the command line.
    pub name: &'static str,
    /// The stem of its files: `hw/<stem>.cpp` and `xclbin/<stem>.cfg`.
    pub stem: &'static str,
    /// The kernels that it runs.
    pub kernels: &'static [&'static str],
    /// Their HLS C++.
    pub hls: &'static str,
    /// Their link config.
    pub link_config: &'static str,
    opencl: &'static str,
    work_items: WorkItems,
    run: fn(&Devices, &Settings) -> Result<Outcome>,
}

macro_rules! workload {
    ($name:literal, $module:ident) => {
        Workload {
            name: $name,
            stem: stringify!($module),
            kernels: &$module::KERNELS,
            hls: include_str!(concat!("../../../../hw/", stringify!($module), ".cpp")),
            link_config: include_str!(concat!("../../../../xclbin/", stringify!($module), ".cfg")),
            opencl: include_str!(concat!(stringify!($module), ".cl")),
            work_items: $module::WORK_ITEMS,
            run: $module::run,
        }
    };
}

/// The five, in the order in which they run.
pub static ALL: [Workload; 5] = [
    workload!("vector-mult", vector_mult),
    workload!("vec-add", vec_add),
    workload!("vec-scale", vec_scale),
    workload!("async-transfer", async_transfer),
    workload!("migration", migration),
];

/// `vec-add` by the tuned kernel, which is not one of the five.
pub static TUNED_ADD: Workload = workload!("vec-add-tuned", vec_add_tuned);

/// The name and text of the header that the tuned HLS kernels include.
pub const HLS_HEADER: (&str, &str) = ("beats.h", include_str!("../../../../hw/beats.h"));

macro_rules! rtl {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../../../hw/rtl/vector_mult/", $name)))),+] };
}

/// The stem of the workload that is also RTL, and the name and text of each of those files.
pub const RTL: (&str, [(&str, &str); 9]) = (
    "vector_mult",
    rtl![
        "kernel.xml",
        "krnl_VectorMult.sv",
        "vector_mult_bursts.sv",
        "vector_mult_control.sv",
        "vector_mult_lanes.sv",
        "vector_mult_pkg.sv",
        "vector_mult_queue.sv",
        "vector_mult_reader.sv",
        "vector_mult_writer.sv"
    ],
);

impl Workload {
    /// Makes the workload's OpenCL C the fallback for its kernels.
    pub fn add_fallbacks(&self, devices: &mut Devices) {
        let WorkItems { count, per_item, group } = self.work_items;
        let source = Source::new(&format!("{}.cl", self.stem), self.opencl)
            .range(NdRange::from_argument(count, per_item).local([group]));
        for kernel in self.kernels {
            devices.add_fallback(kernel, source.clone());
        }
    }

    /// Runs on every device that has the kernels. A wrong result is a verdict, not an error.
    pub fn run(&self, devices: &Devices, settings: &Settings) -> Result<Outcome> {
        (self.run)(devices, settings)
    }
}
