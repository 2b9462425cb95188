//! Makes emulated cards look like real ones to xclhost. A generated sysfs tree describes them, and
//! `fixtures/driver.cpp` stands in for their kernel driver and keeps that tree up to date.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use xclhost::Xclbin;

use super::{Finish, Scratch, XCLHOST, in_child, source};

pub const NEW_SHELL: &str = "xilinx_u250_gen3x16_xdma_shell_4_1";
pub const INTERFACE: &str = "12c8fafb0632499db1c0c6676271b8a6";
pub const BLANK: &str = "00000000-0000-0000-0000-000000000000";
const SYSFS_VARIABLE: &str = "XCLHOST_SYSFS";

/// A generated sysfs tree. Dropping it fails the test if the stand-in driver saw a call that would harm a card.
pub struct FakeSysfs {
    root: PathBuf,
    cards: usize,
}

/// One card's directory in the tree.
pub struct Card(PathBuf);

impl FakeSysfs {
    /// A tree with new-style U250s at the addresses of that many emulated cards.
    pub fn new(scratch: &Scratch, cards: usize) -> Self {
        let sysfs = Self { root: scratch.path("sys"), cards };
        for card in 0..cards {
            sysfs.add(&format!("0000:00:{card:02x}.0"));
        }
        sysfs
    }

    pub fn add(&self, bdf: &str) -> Card {
        let (pci, render) =
            (self.root.join("bus/pci"), format!("renderD{}", 128 + bdf.bytes().map(u32::from).sum::<u32>()));
        let card = Card(pci.join("devices").join(bdf));
        card.set("vendor", "0x10ee").set("ready", "0x1").set("dev_offline", "0").set("xclbinuuid", BLANK);
        card.set("rom.u.4194304/VBNV", NEW_SHELL).set("rom.u.4194304/timestamp", "0");
        card.set("rom.u.4194304/uuid", "f8dac62e49d9b0aae9fc6f260d9d0dfb");
        card.set("interface_uuids", &format!("{}\n{INTERFACE}", "7".repeat(32)))
            .set(&format!("drm/{render}/dev"), "226:128");
        card.used_by(&[]);
        self.set(&format!("dev/dri/{render}"), "");
        self.set("bus/pci/drivers/xocl/uevent", "");
        std::os::unix::fs::symlink(&card.0, pci.join("drivers/xocl").join(bdf)).unwrap();
        std::os::unix::fs::symlink(pci.join("drivers/xocl"), card.0.join("driver")).unwrap();
        card
    }

    pub fn card(&self, index: usize) -> Card {
        Card(self.root.join(format!("bus/pci/devices/0000:00:{index:02x}.0")))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn set(&self, name: &str, text: &str) {
        Card(self.root.clone()).set(name, text);
    }

    /// The uuid of the image that each card holds.
    pub fn holding(&self) -> Vec<String> {
        (0..self.cards).map(|card| self.card(card).get("xclbinuuid")).collect()
    }

    /// The calls that the stand-in has logged since this was last asked.
    pub fn calls(&self) -> Vec<String> {
        let calls = Card(self.root.clone()).get("calls");
        let _ = fs::remove_file(self.path("calls"));
        calls.lines().map(str::to_owned).collect()
    }

    /// Where the host's pages of each buffer so far came from: `heap` or `driver`.
    pub fn buffers(&self) -> Vec<String> {
        Card(self.root.clone()).get("buffers").lines().map(str::to_owned).collect()
    }

    /// An `xclhost` command that sees the tree, but has no emulated cards behind it.
    pub fn bare(&self, scratch: &Scratch, arguments: &str) -> Command {
        let mut command = scratch.xclhost(arguments);
        command.env(SYSFS_VARIABLE, &self.root);
        command
    }

    /// An `xclhost` command that sees the tree, with emulated cards and the stand-in driver behind it.
    pub fn xclhost(&self, scratch: &Scratch, arguments: &str) -> Command {
        let mut command = self.bare(scratch, &format!("emulate --cards {} --", self.cards));
        command.arg(XCLHOST).args(arguments.split(' ')).env("OPENCL_DYLIB_PATH", driver());
        command
    }
}

impl Drop for FakeSysfs {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(Card(self.root.clone()).get("violations"), "");
        }
    }
}

impl Card {
    pub fn set(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.0.join(name).parent().unwrap()).unwrap();
        fs::write(self.0.join(name), format!("{text}\n")).unwrap();
        self
    }

    pub fn get(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap_or_default().trim().to_owned()
    }

    pub fn remove(&self, name: &str) -> &Self {
        fs::remove_file(self.0.join(name)).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn shell(&self, name: &str) -> &Self {
        self.set("rom.u.4194304/VBNV", name)
    }

    /// Makes it a shell from before device trees.
    pub fn old_shell(&self, name: &str, timestamp: u64) -> &Self {
        self.shell(name).set("rom.u.4194304/uuid", "").set("rom.u.4194304/timestamp", &timestamp.to_string());
        // Reading it fails, as on such a card.
        fs::create_dir(self.remove("interface_uuids").0.join("interface_uuids")).unwrap();
        self
    }

    pub fn used_by(&self, pids: &[u32]) -> &Self {
        let list: String = pids.iter().map(|pid| format!("\n\t\t\t{pid}")).collect();
        let counts = format!("outstanding execs:\t0\ntotal execs:\t\t71\ncontexts:\t\t{}", pids.len());
        self.set("kdsstat", &format!("xclbin:\t\t\t{BLANK}\n{counts}\nclient pid:{list}"))
    }

    pub fn downloads(&self) -> usize {
        self.get("downloads").lines().count()
    }
}

/// The stand-in driver. It is compiled once for each version of its source and of the operating system.
pub fn driver() -> PathBuf {
    let (text, mut hash) = (source("host_tests/fixtures/driver.cpp"), DefaultHasher::new());
    (fs::read(&text).unwrap(), fs::read("/etc/os-release").ok()).hash(&mut hash);
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("driver-{:x}.so", hash.finish()));
    if !library.exists() {
        let draft = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut compile = super::command("c++");
        compile.args(["-shared", "-fPIC", "-o"]).args([draft.path(), &text]).args([
            "-Wl,--no-as-needed",
            "-lOpenCL",
            "-ldl",
        ]);
        compile.finish().exits(0);
        draft.persist(&library).unwrap();
    }
    library
}

/// Runs `body` in a process of its own, which sees that many fake cards.
pub fn on_fake_cards(cards: usize, body: impl FnOnce(&Scratch, &FakeSysfs)) {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    let sysfs = std::env::var_os(SYSFS_VARIABLE)
        .map_or_else(|| FakeSysfs::new(&scratch, cards), |root| FakeSysfs { root: root.into(), cards });
    let (driver, count) = (driver(), cards.to_string());
    let variables = [(SYSFS_VARIABLE, sysfs.root.to_str().unwrap()), ("OPENCL_DYLIB_PATH", driver.to_str().unwrap())];
    let ran = in_child(&[XCLHOST, "emulate", "--cards", &count, "--"], &variables, |scratch| body(scratch, &sysfs));
    ran.map(|ran| ran.exits(0));
}

pub fn uuid(image: impl AsRef<Path>) -> String {
    Xclbin::open(image).unwrap().uuid().to_owned()
}
