//! Writing manifests: `init`, `pin`, the schema, and the manual's examples.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use xclhost::Xclbin;

use crate::program::on_two_cards;
use crate::support::needs::SYSTEM_PYTHON;
use crate::support::pci_cards::bdf;
use crate::support::{Finish, Scratch, edit, source};

fn sha256(scratch: &Scratch, name: &str) -> String {
    Xclbin::open(scratch.path(name)).unwrap().sha256().unwrap()
}

#[test]
fn init_writes_a_pinned_manifest_for_the_cards_present() {
    on_two_cards(3, "", |setup| {
        setup.put_unrecorded("a", 1);
        setup.run("init a.xclbin b.xclbin -o conf/m.yaml").exits(0);
        let text = setup.scratch.read("conf/m.yaml");
        crate::support::assert_has(
            &text,
            &[&format!("bdf: \"{}\"", bdf(1)), &sha256(setup.scratch, "b.xclbin"), "kernels: [\"add\", "],
        );
        setup.run("program conf/m.yaml").exits(0);
        assert_eq!(setup.state(), "ba");

        setup.run("init c.xclbin -o conf/m.yaml").exits(2).says(&["exists", "--force"]);
        setup.run("init c.xclbin -o c.xclbin --force").exits(2).says(&["another name"]);
        setup.run("init a.xclbin b.xclbin c.xclbin").exits(3).says(&["no card is left for c.xclbin"]);
        assert_eq!(setup.scratch.read("conf/m.yaml"), text);
    });
}

#[test]
fn any_path_stays_a_path() {
    needs!(XRT);
    let scratch = Scratch::new();
    let image = fs::read(scratch.image("k.xclbin", "", "")).unwrap();
    for name in ["my kernels/a: \"b\" #c.xclbin", "~/é\\.xclbin", "new\nline.xclbin"] {
        scratch.write(name, &image);
        scratch.xclhost("init -o m.yaml --force").arg(name).finish().exits(0);
        scratch.xclhost("program m.yaml").finish().exits(0);
    }
    scratch.write("home/at home.xclbin", &image);
    scratch.write("m.yaml", "\u{feff}version: 1\r\n\r\ncards:\r\n  - xclbin: ~/at home.xclbin\r\n");
    scratch.xclhost("program m.yaml").finish().exits(0).prints(&["home/at home.xclbin"]);
}

#[test]
fn pin_changes_hashes_and_nothing_else() {
    needs!(COMPILER);
    let scratch = Scratch::new();
    let image = fs::read(scratch.image("sw_emu/k.xclbin", "", "")).unwrap();
    edit::set_mode(&scratch.write("hw/k.xclbin", image), 0);
    let (emulated, real, old) = (sha256(&scratch, "sw_emu/k.xclbin"), sha256(&scratch, "hw/k.xclbin"), "1".repeat(64));
    let layout = |pins: [&str; 6]| {
        let [plain, shared, block, flow, by_target, added] = pins;
        format!(
            "\u{feff}# Né {old}\nversion: 1\nx-pin: &pin '{shared}'\ncards:\n\
             - xclbin: hw/k.xclbin # first\n  sha256: {plain} # was {old}\n\
             - {{ x-é: é, xclbin: hw/k.xclbin, sha256: *pin }}\n\
             -   xclbin: hw/k.xclbin   # bare{block}\n\n\
             - {{ {flow}xclbin: sw_emu/k.xclbin }}\n\
             - xclbin: \"{{target}}/k.xclbin\"\n  sha256:\n    sw_emu: \"{by_target}\"{added}\n"
        )
        .replace('\n', "\r\n")
    };
    let path = scratch.write("m.yaml", layout([&old, &old, "", "", &old, ""]));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    scratch.xclhost("pin m.yaml").finish().exits(0).prints(&["updated", "added"]);
    let (block, flow, added) =
        (format!("\n    sha256: \"{real}\""), format!("sha256: \"{emulated}\", "), format!("\n    hw: \"{real}\""));
    assert_eq!(scratch.read("m.yaml"), layout([&real, &real, &block, &flow, &emulated, &added]));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(!scratch.xclhost("pin m.yaml").finish().exits(0).prints(&["unchanged"]).stdout.contains("updated"));

    let clash = format!(
        "version: 1\ncards:\n- &a {{ xclbin: hw/k.xclbin, sha256: {old} }}\n- {{ <<: *a, xclbin: sw_emu/k.xclbin }}\n"
    );
    scratch.write("m.yaml", &clash);
    scratch.xclhost("pin m.yaml").finish().exits(2).says(&["m.yaml:4:3", "an anchor shares it", &emulated]);
    assert_eq!(scratch.read("m.yaml"), clash);
}

#[test]
fn huge_and_endless_files_are_refused() {
    let scratch = Scratch::new();
    fs::File::create(scratch.path("huge.yaml")).unwrap().set_len(1 << 40).unwrap();
    scratch.xclhost("program huge.yaml").finish().exits(2).says(&["huge.yaml", "over the limit of 1 MiB"]);
    scratch.xclhost("program /dev/zero").finish().exits(2).says(&["a pipe or a device"]);
}

/// The YAML examples in the manual's page on manifests.
fn examples() -> Vec<String> {
    let page = fs::read_to_string(source("docs/reference/manifest.md")).unwrap();
    let blocks: Vec<String> =
        page.split("```yaml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect();
    assert!(blocks.len() >= 5);
    blocks
}

#[test]
fn the_manuals_examples_run() {
    needs!(XRT, POCL);
    let scratch = Scratch::new();
    for (name, platform) in
        [("sw_emu/vector_mult", "u250"), ("sw_emu/vector_mult_u50", "u50"), ("home/images/vector_mult", "u250")]
    {
        let mut build =
            scratch.xclhost(&format!("build --kernel krnl_VectorMult --platform {platform} -o {name}.xclbin"));
        build.arg(source("hw/vector_mult.cpp")).finish().exits(0);
    }
    fs::copy(source("src/bin/xclhost/workloads/vector_mult.cl"), scratch.path("vector_mult.cl")).unwrap();
    for example in examples() {
        scratch.write("m.yaml", &example);
        if example.contains("sha256") {
            scratch.xclhost("pin m.yaml").finish().exits(0).prints(&["updated"]);
        }
        let mut validate = scratch.xclhost("validate vector-mult --manifest m.yaml --launches 2");
        validate.env("XCL_EMULATION_MODE", "sw_emu").finish().exits(0).prints(&["1 passed"]);
    }
}

mod without_xrt {
    use super::*;

    #[test]
    fn the_schema_takes_the_examples_and_refuses_mistakes() {
        needs!(PYTHON);
        let scratch = Scratch::new();
        scratch.write("schema.json", scratch.xclhost("schema").finish().exits(0).stdout);
        let check = |text: &str| {
            scratch.write("m.yaml", text);
            let script = "import json, jsonschema, yaml; jsonschema.validate(yaml.safe_load(open('m.yaml')), json.load(open('schema.json')))";
            scratch.command(SYSTEM_PYTHON).args(["-c", script]).finish()
        };
        for example in examples() {
            check(&example).exits(0);
        }
        for mistake in ["kernel: [k]", "sha256: abc", "select: { bdf: 3b }"] {
            check(&format!("version: 1\ncards: [{{ xclbin: a, {mistake} }}]")).exits(1).says(&["ValidationError"]);
        }
    }
}
