//! Five workloads that prove a device, written on the public API alone.
//!
//! Each checks every element against the CPU, and poisons its outputs before a checked launch.

mod async_transfer;
mod check;
pub mod migration;
mod threads;
mod vec_add;
mod vec_add_tuned;
mod vec_scale;
mod vector_mult;

use std::time::Duration;

use xclhost::{Device, Devices, Error, ErrorKind, Kernel, NdRange, Result, Slot, Source, Target};

pub(crate) use self::async_transfer::factorials;
pub use self::check::Mismatch;
pub(crate) use self::check::{compare, fill_random};
pub(crate) use self::threads::in_threads;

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

/// How a workload's OpenCL C shares out its elements.
struct WorkItems {
    /// The argument that counts the elements.
    count: &'static str,
    per_item: usize,
    group: usize,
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

/// What is not set has a default, which is smaller in `hw_emu`.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Elements in each array, or for `migration` on each device.
    pub size: Option<u32>,
    /// Threads for each device, in `vector-mult`.
    pub threads: Option<u32>,
    /// Events for each thread in `vector-mult`, and launches in `async-transfer`.
    pub launches: Option<u32>,
    /// The divisor of `async-transfer`.
    pub divisor: Option<u32>,
    /// The index of the one device to use.
    pub index: Option<usize>,
    /// The limit on each wait.
    pub timeout: Option<Duration>,
}

impl Settings {
    fn devices(&self, kernel: &Kernel) -> Result<Vec<Device>> {
        let all = kernel.devices();
        let chosen: Vec<Device> =
            all.iter().filter(|device| self.index.is_none_or(|index| index == device.index())).cloned().collect();
        if chosen.is_empty() {
            let holders: Vec<String> = all.iter().map(Device::to_string).collect();
            return Err(Error::new(
                ErrorKind::NoKernel,
                format!(
                    "the kernel `{}` is on {}, and --index chooses another device",
                    kernel.name(),
                    holders.join(", ")
                ),
            ));
        }
        Ok(chosen)
    }

    fn slot(&self, kernel: &Kernel, device: &Device) -> Result<Slot> {
        let mut slot = kernel.slot_on(device)?;
        slot.set_timeout(self.timeout);
        Ok(slot)
    }

    fn size(&self, device: &Device, usual: u32) -> u32 {
        self.size.unwrap_or(if is_simulated(device) { 100 } else { usual })
    }

    /// Runs `check` on one device after another.
    fn on_each(&self, kernel: &Kernel, check: impl Fn(&Device) -> Result<Verdict>) -> Result<Outcome> {
        self.devices(kernel)?.iter().map(check).collect::<Result<_>>().map(Outcome::Ran)
    }
}

/// Whether the device simulates RTL, which under Vitis takes seconds a launch.
fn is_simulated(device: &Device) -> bool {
    device.emulation() == Some(Target::HwEmu)
}

/// How a workload went.
#[derive(Debug)]
pub enum Outcome {
    /// It ran, with a verdict for each device.
    Ran(Vec<Verdict>),
    /// It cannot run on the one device that there is.
    Skipped(Device, &'static str),
}

/// How a workload went on one device.
#[derive(Debug)]
pub struct Verdict {
    /// The device.
    pub device: Device,
    /// The elements in each checked array.
    pub size: u32,
    /// The first wrong element, if there was one.
    pub mismatch: Option<Mismatch>,
    /// What was measured.
    pub figures: Vec<Figure>,
}

/// One measurement.
#[derive(Debug, serde::Serialize)]
pub struct Figure {
    /// What was measured.
    pub name: &'static str,
    /// The amount.
    pub value: f64,
    /// Its unit.
    pub unit: &'static str,
}

impl Figure {
    fn milliseconds(name: &'static str, time: Duration) -> Self {
        Self { name, value: time.as_secs_f64() * 1e3, unit: "ms" }
    }

    fn rate(name: &'static str, amount: f64, unit: &'static str, time: Duration) -> Self {
        Self { name, value: amount / time.as_secs_f64().max(1e-9), unit }
    }
}
