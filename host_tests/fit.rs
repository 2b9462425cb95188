//! Whether an image fits a card is decided as the driver decides it, before any load.

use xclhost::{Devices, ErrorKind, Manifest, Xclbin};

use crate::library::offset;
use crate::support::fake_cards::{BLANK, FakeSysfs, INTERFACE, NEW_SHELL, driver, on_fake_cards, uuid};
use crate::support::{Finish, Scratch, assert_refused, cards, edit};

const BUILT_FOR: &str = "xilinx_u250_gen3x16_xdma_4_1_202210_1";
const OTHER_INTERFACE: &str = "0123456789abcdef0123456789abcdef";

#[test]
fn an_image_for_another_shell_names_both_before_any_load() {
    on_fake_cards(1, |scratch, sysfs| {
        let image = scratch.image("k.xclbin", "", "");
        edit::set_interface(&image, OTHER_INTERFACE);
        let words = [BUILT_FOR, NEW_SHELL, OTHER_INTERFACE, INTERFACE, "build it for the card's shell"];
        assert_refused(Devices::new().load(&cards()[0], &Xclbin::open(image).unwrap()), ErrorKind::Device, &words);
        scratch.manifest(&["xclbin: k.xclbin"]);
        scratch.xclhost("program m.yaml").finish().exits(3).says(&words).says(&["m.yaml:3:5"]);
        assert_eq!(sysfs.card(0).downloads(), 0);
    });
}

#[test]
fn an_old_shell_goes_by_its_rom_timestamp() {
    on_fake_cards(1, |scratch, sysfs| {
        let image = scratch.image("k.xclbin", "", "");
        let load = || Devices::new().load(&cards()[0], &Xclbin::open(&image).unwrap());
        sysfs.card(0).old_shell("xilinx_u250_xdma_201830_2", 1_561_656_294);
        edit::set_rom_timestamp(&image, 1_579_649_056);
        assert_refused(
            load(),
            ErrorKind::Device,
            &["201830_2", "ROM timestamp 1579649056 in the image, 1561656294 on the card"],
        );
        // The driver skips the timestamp on AWS.
        sysfs.card(0).shell("xilinx_aws-vu9p-f1_shell-v04261818_201920_3");
        load().unwrap();
        sysfs.card(0).shell("xilinx_u250_xdma_201830_2");
        edit::set_rom_timestamp(&image, 1_561_656_294);
        load().unwrap();
        edit::set_interface(&image, INTERFACE);
        assert_refused(load(), ErrorKind::Device, &[INTERFACE, "none on the card"]);
    });
}

#[test]
fn names_are_only_a_hint() {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    let (sysfs, image) = (FakeSysfs::new(&scratch, 2), scratch.image("k.xclbin", "--platform u50", ""));
    edit::set_interface(&image, INTERFACE);
    edit::set_rom_timestamp(&image, 99);
    scratch.manifest(&["xclbin: k.xclbin"]);
    sysfs.card(1).shell("xilinx_u50_gen3x16_xdma_base_5");
    sysfs.xclhost(&scratch, "program m.yaml").finish().exits(0);
    assert_eq!(sysfs.holding(), [BLANK, &uuid(&image)]);

    scratch.manifest(&["xclbin: k.xclbin, select: { index: 0 }"]);
    sysfs.xclhost(&scratch, "program m.yaml").finish().exits(0).says(&["going by their names"]);
    assert_eq!(sysfs.holding()[0], uuid(&image));
}

#[test]
fn of_two_cards_the_one_that_fits_is_used() {
    on_fake_cards(2, |scratch, sysfs| {
        edit::set_interface(&scratch.image("k.xclbin", "", ""), INTERFACE);
        sysfs.card(0).set("interface_uuids", OTHER_INTERFACE);
        let devices = Manifest::open(scratch.manifest(&["xclbin: k.xclbin"])).unwrap().apply().unwrap();
        let mut slot = devices.kernel("add").unwrap().slot().unwrap();
        assert_eq!((slot.device().index(), offset(&mut slot), sysfs.card(0).downloads()), (1, 0, 0));
    });
}

#[test]
fn emulated_cards_fit_by_their_model() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.image("k.xclbin", "", "");
    scratch.manifest(&["xclbin: k.xclbin"]);
    let devices = r#"[{ "Name": "xilinx_u50_gen3x16_xdma_201920_3" }, { "Name": "xilinx_u250_xdma_201830_2" }]"#;
    let config = format!(
        r#"{{ "Version": {{ "FileVersion": "2.0" }}, "Platform": {{ "Boards": [{{ "Devices": {devices} }}] }} }}"#
    );
    scratch.write("emconfig.json", config);
    let done = scratch.xclhost("program m.yaml --json").env("EMCONFIG_PATH", ".").finish().exits(0).json();
    assert_eq!((done["cards"].as_array().unwrap().len(), &done["cards"][0]["device"]["index"]), (1, &1.into()));
    let mut refused = scratch.xclhost("emulate --platform u55c --");
    refused.args([crate::support::XCLHOST, "program", "m.yaml"]).finish().exits(3).says(&[BUILT_FOR, "xilinx_u55c_"]);
}

#[test]
fn a_base_shell_is_told_that_its_second_stage_is_missing() {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    let sysfs = FakeSysfs::new(&scratch, 1);
    sysfs.card(0).shell("xilinx_u250_gen3x16_base_3").set("interface_uuids", OTHER_INTERFACE);
    let image = scratch.image("k.xclbin", "", "");
    edit::set_interface(&image, INTERFACE);
    scratch.manifest(&["xclbin: k.xclbin"]);
    let words = ["only the base shell", "second stage is not loaded", "xbmgmt program --device 0000:00:00.0 --shell"];
    sysfs.xclhost(&scratch, "program m.yaml").finish().exits(3).says(&words).says(&["xilinx_u250_gen3x16_base_3"]);
    // The same holds if XRT does not offer the card at all.
    edit::set_mode(&image, 0);
    sysfs.bare(&scratch, "program m.yaml").finish().exits(3).says(&words);
}

#[test]
fn cards_that_a_container_may_not_open_are_left_out() {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    let sysfs = FakeSysfs::new(&scratch, 3);
    sysfs.card(0).set("forbidden", "");
    let ran = sysfs.xclhost(&scratch, "validate migration --json").finish().exits(0).says(&["may not open"]);
    let verdicts = ran.json()["results"][0]["verdicts"].take();
    assert_eq!([&verdicts[0]["device"]["bdf"], &verdicts[1]["device"]["bdf"]], ["0000:00:01.0", "0000:00:02.0"]);
    let listed = sysfs.xclhost(&scratch, "devices --json").finish().exits(0).json();
    assert_eq!(listed["unavailable"][0]["bdf"], "0000:00:00.0");
}

/// XRT's no-op driver is the only way, without a card, to take the path that real cards take.
#[test]
fn a_hardware_image_goes_through_the_path_of_real_cards_on_old_xrt() {
    needs!(NO_OP, HEADERS, COMPILER);
    let scratch = Scratch::new();
    let sysfs = FakeSysfs::new(&scratch, 0);
    let (card, image) = (sysfs.add("0000:3b:00.1"), scratch.image("hw/k.xclbin", "", ""));
    edit::set_mode(&image, 0);
    edit::set_interface(&image, INTERFACE);
    scratch.manifest(&["select: { bdf: 3B:00.1 }, xclbin: '{target}/k.xclbin'"]);
    for action in ["program", "keep"] {
        let mut program = sysfs.bare(&scratch, "program m.yaml --json");
        let done =
            program.env("XCL_EMULATION_MODE", "noop").env("OPENCL_DYLIB_PATH", driver()).finish().exits(0).json();
        let done = &done["cards"][0];
        assert_eq!([&done["card"], &done["action"]], ["0000:3b:00.1", action]);
        assert!(done["device"]["emulation"].is_null());
    }
    assert_eq!((card.get("xclbinuuid"), card.downloads()), (uuid(image), 1));
}
