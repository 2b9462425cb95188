//! `xclhost devices` and `xclhost doctor`.

use std::fs;

use serde_json::{Value, json};
use xclhost::DriverCard;

use crate::bare_machine::{XRT, without};
use crate::support::pci_cards::{SHELL, bdf, card, device_file, generate_card, on_cards};
use crate::support::{Finish, Scratch, XCLHOST, assert_has, cards, is_child};

const UUID: &str = "720d8cce-174b-4d51-899b-c628bdf81a9d";

/// An old shell with an XMC, a new one with Linux's sensors, and one that reports next to nothing.
fn three_cards() {
    let (old, new, mute) = (card(0), card(1), card(2));
    old.old_shell("xilinx_u200_xdma_201830_2", 1)
        .set("xclbinuuid", UUID)
        .used_by(&[1, 4_000_000])
        .set("numa_node", "1");
    old.set("link_speed", "3").set("link_width", "8").set("link_speed_max", "3").set("link_width_max", "16");
    old.set("xmc.u.0/xmc_fpga_temp", "47").set("xmc.u.0/xmc_power", "23456000");
    for without_xmc in [&new, &mute] {
        fs::remove_dir_all(without_xmc.path().join("xmc.u.0")).unwrap();
    }
    new.set("xclbinuuid", &format!("0 {UUID}"))
        .set("numa_node", "-1")
        .set("sensors.7/name", "xmc")
        .set("sensors.7/xmc_power", "0");
    new.set("link_speed", "4").set("link_width", "8").set("link_speed_max", "4").set("link_width_max", "8");
    new.set("hwmon/hwmon3/temp4_label", "FPGA TEMP").set("hwmon/hwmon3/temp4_input", "61000");
    new.set("hwmon/hwmon3/power1_label", "POWER").set("hwmon/hwmon3/power1_input", "18000000");
    mute.shell("evil\x1b[2J").remove("kdsstat").remove("xclbinuuid").set("link_speed", "junk");
}

#[test]
fn cards_are_joined_with_what_the_driver_says() {
    on_cards("--cards 3", |scratch| {
        three_cards();
        let listed = scratch.xclhost("devices --json").finish().exits(0).json();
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
        assert_eq!(json!(facts(1)), json!([SHELL, UUID, null, 61.0, 18.0]));
        assert_eq!(json!(facts(2)), json!(["evil\\u{1b}[2J", null, null, null, null]));

        let text = scratch.xclhost("devices").finish().exits(0);
        assert!(!text.prints(&["Gen3 x8 of Gen3 x16", "47 C", "23.5 W", "pid 4000000", UUID]).stdout.contains('\x1b'));
    });
}

#[test]
fn the_library_reads_a_cards_sensors_afresh_and_a_versals_by_their_labels() {
    on_cards("", |_| {
        let readings = || cards()[0].status().map(|status| (status.celsius, status.watts)).unwrap();
        card(0).set("xmc.u.0/xmc_fpga_temp", "90").set("xmc.u.0/xmc_power", "0");
        assert_eq!(readings(), (Some(90.0), None));

        fs::remove_dir_all(card(0).path().join("xmc.u.0")).unwrap();
        let set =
            |sensor: &str, node: &str, text: &str| _ = card(0).set(&format!("hwmon/hwmon2/{sensor}_{node}"), text);
        for (sensor, label, value) in [
            ("temp1", "PCB", "33"),
            ("temp2", "device", "52"),
            ("temp4", "cage_temp_0", "28"),
            ("power1", "Total Power", "41"),
        ] {
            set(sensor, "label", label);
            set(sensor, "input", value);
        }
        assert_eq!(readings(), (Some(52.0), Some(41.0)));
        set("power1", "input", "41500");
        set("power1", "unitm", "-3");
        set("temp2", "label", "vccint");
        assert_eq!(readings(), (None, Some(41.5)));
    });
}

#[test]
fn a_generated_tree_can_take_the_place_of_sysfs() {
    needs!(XRT, ROOT);
    let scratch = Scratch::new();
    generate_card(&scratch.path("sys"), "0000:00:00.0").set("xclbinuuid", UUID);
    let with_tree = |mut command: std::process::Command| command.env("XCLHOST_SYSFS", scratch.path("sys")).finish();
    let alone = with_tree(scratch.xclhost("devices --json")).exits(0).json();
    assert_eq!(alone["unavailable"][0]["status"]["uuid"], UUID);
    with_tree(scratch.xclhost("doctor")).exits(0).prints(&["but XRT offers none"]);
    // An emulated card is joined with the tree's card at its address.
    let joined = with_tree(scratch.xclhost(&format!("emulate -- {XCLHOST} devices --json"))).exits(0).json();
    assert_eq!(joined["devices"][0]["status"]["uuid"], UUID);
    // A card that only the tree has is in no manifest's way.
    generate_card(&scratch.path("sys"), "0000:3b:00.1");
    scratch.image("k.xclbin", "", "");
    let manifest = scratch.manifest(&["xclbin: k.xclbin"]);
    let mut program = scratch.xclhost("program --dry-run");
    program.arg(manifest);
    with_tree(program).exits(0);

    scratch.command("chmod").args(["-R", "a+rX,go-w", "."]).finish().exits(0);
    with_tree(scratch.as_nobody("doctor")).exits(3).prints(&["this user may not open", "usermod -aG"]);
}

#[test]
fn emulated_cards_never_meet_the_machines_own_sysfs() {
    needs!(XRT, NAMESPACES);
    let scratch = Scratch::new();
    generate_card(&scratch.path("sys"), "0000:00:00.0").set("xclbinuuid", UUID).used_by(&[1]);
    scratch.image("k.xclbin", "", "");
    scratch.manifest(&["xclbin: k.xclbin"]);
    let mounted = |commands: &str| {
        let script = format!("mount --bind {:?} /sys/bus/pci && {commands}", scratch.path("sys/bus/pci"));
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
    if !is_child() {
        Scratch::new().xclhost("doctor").finish().exits(0).prints(&["0 problems", "xclhost emulate"]);
    }
    on_cards("", |scratch| {
        assert_has(
            &findings(&scratch.xclhost("doctor --json").finish().exits(0).json(), "ok"),
            &[
                "XRT",
                "emulation",
                "cpu 0",
                "xocl has 1 card",
                "may open it",
                "that XRT hides",
                "compiler",
                "host headers",
            ],
        );
    });
}

#[test]
fn doctor_gives_the_command_that_mends_each_fault_of_the_software() {
    needs!(XRT, NAMESPACES);
    let scratch = Scratch::new();
    let variables =
        [("XCL_EMULATION_MODE", "yes"), ("XILINX_XRT", "/usr/x"), ("EMCONFIG_PATH", "/x"), ("CXX", "absent++")];
    let report = scratch.xclhost("doctor --json").envs(variables).finish().exits(3).json();
    assert_has(
        &findings(&report, "problem"),
        &["set it to sw_emu or hw_emu", "`unset XILINX_XRT`", "there is no /x/emconfig.json", "apt-get install g++"],
    );
    assert_has(&findings(&report, "note"), &["xclhost setup", "settings64.sh"]);
    let no_tools = [("PATH", "/absent"), ("XCLHOST_LIBCLANG", "missing.so")];
    let report = scratch.xclhost("doctor --json").envs(no_tools).finish().exits(3).json();
    assert_has(&findings(&report, "note"), &["deadlocks are not found", "apt-get install unzip"]);
    without(&scratch, &XRT, "doctor").finish().exits(3).prints(&["PROBLEM", "apt-get install libxrt1"]);
}

#[test]
fn doctor_gives_the_command_that_mends_each_fault_of_a_card() {
    on_cards("--cards 6 --fail not-ready:card=1", |scratch| {
        three_cards();
        fs::remove_file(device_file(2)).unwrap();
        card(3).shell("xilinx_u250_gen3x16_base_3");
        card(4).set("nodma", "1").set("host_mem_size", "0");
        card(5).remove("driver");
        fs::remove_file(format!("/sys/bus/pci/drivers/xocl/{}", bdf(5))).unwrap();
        // The second is one of AWS's cards, and the third its network adapter.
        for (address, vendor, device) in
            [("d8", "0x10ee", "0x5005"), ("d9", "0x1d0f", "0x1042"), ("da", "0x1d0f", "0xec20")]
        {
            let directory = format!("/sys/bus/pci/devices/0000:{address}:00.1");
            fs::create_dir(&directory).unwrap();
            fs::write(format!("{directory}/vendor"), vendor).unwrap();
            fs::write(format!("{directory}/device"), device).unwrap();
        }
        assert_eq!(DriverCard::without_driver(), [&bdf(5), "0000:d8:00.1", "0000:d9:00.1"]);
        let report = scratch.xclhost("doctor --json").finish().exits(3).json();
        assert_has(
            &findings(&report, "problem"),
            &[
                "0000:d9:00.1; run `sudo modprobe",
                &format!("`xbutil reset --device {}`", bdf(1)),
                "in a container, add `--device",
                "second stage",
                &format!("--host-mem --device {}", bdf(4)),
                "its user function has gone",
            ],
        );
        assert_has(&findings(&report, "note"), &["Gen3 x8 and could do Gen3 x16"]);
    });
}
