//! What is particular to `hw_emu`: XRT's route to a simulator, true addresses, and Vitis's images.

use std::io::{Cursor, Write};

use serde_json::Value;

use super::{build, edited, fixture, vector_mult, xclhost};
use crate::support::{Finish, Scratch, XCLHOST, files_in, source};

#[test]
fn the_five_workloads_pass_and_each_says_whether_it_was_cycle_accurate() {
    needs!(XRT, VERILATOR);
    let scratch = Scratch::new();
    let ran = xclhost(&scratch, "validate --json").env("XCL_EMULATION_MODE", "hw_emu").finish().exits(0);
    let results = ran.json()["results"].take();
    let found =
        |key: &str| Value::from_iter(results.as_array().unwrap().iter().map(|result| result.pointer(key).cloned()));
    assert_eq!(found("/status"), Value::from(["pass"; 5]));
    assert_eq!(found("/device/emulation"), Value::from(["hw_emu"; 5]));
    assert_eq!(
        found("/model"),
        Value::from(["cycle-accurate", "functional", "functional", "functional", "functional"])
    );
    ran.says(&["card 1, krnl_VectorMult_2: ", "functional models, not cycle-accurate: VectorMul_1, factorial_1"]);
    assert_eq!(files_in(scratch.path("")), [scratch.path("tmp")]);
}

/// Gives `k.xclbin` no mark of ours, and a script that stands for the one which starts Vivado's simulator.
fn make_it_vitis(scratch: &Scratch) {
    let script = "#!/bin/sh\necho \"simulated by $XILINX_VITIS\" >&2\n[ ! -e \"$XILINX_VITIS/real\" ] || kill $PPID\n";
    let zipped = |padding: usize| {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
        archive.start_file("behav_waveform/xsim/simulate.sh", stored).unwrap();
        write!(archive, "{script}{}", "#".repeat(padding)).unwrap();
        archive.finish().unwrap().into_inner()
    };
    let mut image = std::fs::read(scratch.path("k.xclbin")).unwrap();
    let bitstream = xclhost::Xclbin::open(scratch.path("k.xclbin")).unwrap().sections()[0].clone();
    let size = bitstream.size as usize;
    image[bitstream.offset as usize..][..size].copy_from_slice(&zipped(size - zipped(0).len()));
    let mark = image.windows(13).position(|window| window == b"xclhostFormat").unwrap();
    image[mark] = b'y';
    scratch.write("k.xclbin", image);
}

#[test]
fn any_host_is_held_to_the_wiring_and_an_image_from_vitis_is_left_to_vitis() {
    needs!(XRT, VERILATOR, HEADERS);
    let scratch = Scratch::new();
    crate::projects::compile_host(&scratch, &fixture("register_host.cpp"), "-lxrt_coreutil");
    let run =
        |arguments: &str| xclhost(&scratch, &format!("emulate --mode hw_emu -- ./host k.xclbin {arguments}")).finish();
    let wired = |bank: &str| {
        ["in1", "in2", "out"]
            .iter()
            .fold("[connectivity]".to_owned(), |lines, arg| format!("{lines}\nsp=krnl_VectorMult_1.{arg}:{bank}"))
    };
    let managed = edited(&scratch, "kernel.xml", "ap_ctrl_hs", "user_managed");
    for (files, words) in [
        (vector_mult(), ["read the wrong bank at cycle", "m_axi_gmem0_araddr"]),
        (managed, ["read the wrong bank at cycle", "after reset"]),
        (vec![source("hw/vector_mult.cpp")], ["was given the address", "for `in1`"]),
    ] {
        build(&scratch, &files, "-t hw_emu -k krnl_VectorMult", &wired("DDR[2]")).finish().exits(0);
        run("2").exits(0).prints(&["product 42 of 100"]);
        run("1").exits(1).says(&words).says(&["which is in DDR[1]", "is wired to DDR[2]", "sp=krnl_VectorMult_1."]);
        build(&scratch, &files, "-t hw_emu -k krnl_VectorMult", &wired("HOST[0]")).finish().exits(0);
        run("8 host-only").exits(0).prints(&["product 42 of 100"]);
    }

    make_it_vitis(&scratch);
    scratch.manifest(&["xclbin: k.xclbin"]);

    let why = ["Vitis built", "Vivado's simulator", "xclhost build --target hw_emu"];
    run("8").exits(3).says(&why);
    xclhost(&scratch, "program m.yaml").finish().exits(3).says(&why).says(&["k.xclbin"]);
    let vitis = scratch.script("Vitis/bin/v++", "exit 1").ancestors().nth(2).unwrap().to_owned();
    scratch.write("Vitis/real", "");
    let mut with_vitis = xclhost(&scratch, "emulate --mode hw_emu --");
    let ran = with_vitis.args([XCLHOST, "program", "m.yaml"]).env("XILINX_VITIS", &vitis).finish();
    ran.exits(128 + 15).says(&[&format!("simulated by {}\n", vitis.display())]);
}
