//! `xclhost devices` and `xclhost doctor`, on generated sysfs trees.

use serde_json::{Value, json};

use crate::bare_machine::{XRT, without};
use crate::support::fake_cards::{FakeSysfs, NEW_SHELL, on_fake_cards};
use crate::support::{Finish, Scratch, XCLHOST, assert_has, cards};

const UUID: &str = "720d8cce-174b-4d51-899b-c628bdf81a9d";

/// An old shell with an XMC, a new one with Linux's sensors, and one that reports next to nothing.
fn three_cards(sysfs: &FakeSysfs) {
    let (old, new, mute) = (sysfs.card(0), sysfs.card(1), sysfs.card(2));
    old.old_shell("xilinx_u200_xdma_201830_2", 1)
        .set("xclbinuuid", UUID)
        .used_by(&[1, 4_000_000])
        .set("numa_node", "1");
    old.set("link_speed", "3").set("link_width", "8").set("link_speed_max", "3").set("link_width_max", "16");
    old.set("xmc.u.18874368/xmc_fpga_temp", "47").set("xmc.u.18874368/xmc_power", "23456000");
    new.set("xclbinuuid", &format!("0 {UUID}"))
        .set("numa_node", "-1")
        .set("sensors.7/name", "xmc")
        .set("sensors.7/xmc_power", "0");
    new.set("link_speed", "4").set("link_width", "8").set("link_speed_max", "4").set("link_width_max", "8");
    new.set("hwmon/hwmon3/temp4_input", "61000").set("hwmon/hwmon3/power1_input", "18000000");
    mute.shell("evil\x1b[2J").remove("kdsstat").remove("xclbinuuid").set("link_speed", "junk");
}

#[test]
fn cards_are_joined_with_what_the_driver_says() {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    let sysfs = FakeSysfs::new(&scratch, 3);
    three_cards(&sysfs);
    let listed = sysfs.xclhost(&scratch, "devices --json").finish().exits(0).json();
    let status = |card: usize| &listed["devices"][card]["status"];
    let init = std::fs::read_to_string("/proc/1/comm").unwrap();
    assert_eq!(
        *status(0),
        json!({
            "shell": "xilinx_u200_xdma_201830_2", "uuid": UUID, "numa_node": 1, "celsius": 47.0, "watts": 23.456,
            "holders": [{ "pid": 1, "command": init.trim() }, { "pid": 4_000_000, "command": null }],
            "link": { "generation": 3, "lanes": 8 }, "link_max": { "generation": 3, "lanes": 16 },
        })
    );
    let facts = |card| ["shell", "uuid", "numa_node", "celsius", "watts"].map(|key| status(card)[key].clone());
    assert_eq!(json!(facts(1)), json!([NEW_SHELL, UUID, null, 61.0, 18.0]));
    assert_eq!(json!(facts(2)), json!(["evil\\u{1b}[2J", null, null, null, null]));

    let text = sysfs.xclhost(&scratch, "devices").finish().exits(0);
    assert!(!text.prints(&["Gen3 x8 of Gen3 x16", "47 C", "23.5 W", "pid 4000000", UUID]).stdout.contains('\x1b'));
}

#[test]
fn the_library_reads_a_cards_state_afresh() {
    on_fake_cards(1, |_, sysfs| {
        assert_eq!(cards()[0].status().unwrap().celsius, None);
        sysfs.card(0).set("xmc.u.1/xmc_fpga_temp", "90");
        assert_eq!(cards()[0].status().unwrap().celsius, Some(90.0));
    });
}

#[test]
fn emulated_cards_never_meet_the_machines_own_sysfs() {
    needs!(XRT, NAMESPACES);
    let scratch = Scratch::new();
    let sysfs = FakeSysfs::new(&scratch, 1);
    sysfs.card(0).set("xclbinuuid", UUID).used_by(&[1]);
    scratch.image("k.xclbin", "", "");
    scratch.manifest(&["xclbin: k.xclbin"]);
    let mounted = |commands: &str| {
        let script = format!("mount --bind {:?} /sys/bus/pci && {commands}", sysfs.path("bus/pci"));
        scratch.command("unshare").args(["-rm", "sh", "-c", &script, XCLHOST]).finish().exits(0)
    };
    mounted("$0 devices").prints(&[UUID]);
    assert!(!mounted("$0 program m.yaml && $0 emulate -- $0 devices").stdout.contains(UUID));
    assert!(!scratch.path("home/.local").exists());
}

#[test]
fn a_batch_system_can_give_out_cards() {
    needs!(XRT);
    let scratch = Scratch::new();
    let listed = |cards: &str| {
        scratch.xclhost("emulate --cards 3 --").args([XCLHOST, "devices"]).env("XCLHOST_CARDS", cards).finish()
    };
    assert!(!listed("2, 00:01.0").exits(0).prints(&["card 1", "card 2"]).stdout.contains("card 0"));
    listed("first").exits(2).says(&["XCLHOST_CARDS has `first`"]);
}

/// The details of the checks with this status, a line each.
fn findings(report: &Value, status: &str) -> String {
    let found = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == status);
    found.map(|check| format!("{}: {}\n", check["name"], check["detail"])).collect()
}

#[test]
fn doctor_passes_a_sound_machine() {
    needs!(XRT, POCL, HEADERS);
    let scratch = Scratch::new();
    let report = FakeSysfs::new(&scratch, 1).bare(&scratch, "doctor --json").finish().exits(0).json();
    assert_has(
        &findings(&report, "ok"),
        &["XRT", "emulation", "cpu 0", "xocl has 1 card", "may open it", "compiler", "host headers"],
    );
    scratch.xclhost("doctor").finish().exits(0).prints(&["0 problems", "xclhost emulate"]);
}

#[test]
fn doctor_gives_the_command_that_mends_each_fault() {
    needs!(XRT, NAMESPACES, ROOT);
    let scratch = Scratch::new();
    let sysfs = FakeSysfs::new(&scratch, 4);
    three_cards(&sysfs);
    sysfs.card(1).set("ready", "0x0");
    sysfs.card(2).set("drm/renderD100/dev", "");
    sysfs.card(3).shell("xilinx_u250_gen3x16_base_3");
    sysfs.set("bus/pci/devices/0000:d8:00.1/vendor", "0x10ee");
    let variables =
        [("XCL_EMULATION_MODE", "yes"), ("XILINX_XRT", "/usr/x"), ("EMCONFIG_PATH", "/x"), ("CXX", "absent++")];
    let report = sysfs.bare(&scratch, "doctor --json").envs(variables).finish().exits(3).json();
    assert_has(
        &findings(&report, "problem"),
        &[
            "set it to sw_emu or hw_emu",
            "`unset XILINX_XRT`",
            "there is no /x/emconfig.json",
            "0000:d8:00.1; run `sudo modprobe",
            "`xbutil reset --device 0000:00:01.0`",
            "in a container, add `--device",
            "second stage",
            "apt-get install g++",
        ],
    );
    assert_has(&findings(&report, "note"), &["Gen3 x8 and could do Gen3 x16", "xclhost setup", "settings64.sh"]);
    without(&scratch, &XRT, "doctor").finish().exits(3).prints(&["PROBLEM", "apt-get install libxrt1"]);

    scratch.command("chmod").args(["-R", "a+rX,go-w", "."]).finish().exits(0);
    let mut nobody = scratch.as_nobody("doctor");
    nobody.env("XCLHOST_SYSFS", sysfs.path("")).finish().exits(3).prints(&["this user may not open", "usermod -aG"]);
}
