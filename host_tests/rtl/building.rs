//! The forms in which RTL comes, and what the build says when it is wrong.

use std::io::{Cursor, Write};
use std::path::PathBuf;

use super::{build, edited, multiply, vector_mult, xclhost};
use crate::support::{Finish, Scratch, source};

/// A `.xo` of our kernel as Vivado lays one out, with a test bench that only Vivado could read.
fn package(scratch: &Scratch, without: &str, more_files: &str) -> PathBuf {
    let (mut archive, mut listed) = (zip::ZipWriter::new(Cursor::new(Vec::new())), more_files.to_owned());
    let mut add = |name: &str, bytes: &[u8]| {
        archive.start_file(name, zip::write::SimpleFileOptions::DEFAULT).unwrap();
        archive.write_all(bytes).unwrap();
    };
    for path in vector_mult().into_iter().filter(|path| !path.ends_with(without)) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let place = if name == "kernel.xml" { "krnl_VectorMult" } else { "ip_repo/ip_1_0/src" };
        add(&format!("{place}/{name}"), &std::fs::read(&path).unwrap());
        listed += &format!("<s:file><s:name>src/{name}</s:name></s:file>");
    }
    add("ip_repo/ip_1_0/src/bench.sv", b"import axi_vip_pkg::*;");
    let component = format!(
        "<s:component><s:name>krnl_VectorMult</s:name><s:fileSets>\
         <s:fileSet><s:name>xilinx_anylanguagesynthesis_view_fileset</s:name>{listed}</s:fileSet>\
         <s:fileSet><s:name>xilinx_testbench_view_fileset</s:name><s:file><s:name>src/bench.sv</s:name></s:file></s:fileSet>\
         </s:fileSets></s:component>"
    );
    add("ip_repo/ip_1_0/component.xml", component.as_bytes());
    scratch.write("k.xo", archive.finish().unwrap().into_inner())
}

#[test]
fn a_packaged_kernel_links_with_cpp_by_either_command() {
    needs!(XRT, VERILATOR);
    let scratch = Scratch::new();
    let files = [package(&scratch, "none", ""), source("hw/vec_scale.cpp")];
    let said = ["unsigned int size): cycle-accurate", "unsigned int n): functional"];
    build(&scratch, &files, "-t hw_emu -k VectorMul", "").finish().exits(0).prints(&said);
    xclhost(&scratch, "inspect k.xclbin").finish().exits(0).prints(&said);

    std::fs::remove_file(scratch.path("k.xclbin")).unwrap();
    let script = "v++ -c -t hw_emu -k VectorMul \"$0\" -o scale.xo && v++ -l -t hw_emu k.xo scale.xo -o k.xclbin";
    let linked = xclhost(&scratch, "emulate --mode hw_emu -- sh -c").arg(script).arg(&files[1]).finish();
    linked.exits(0).prints(&["krnl_VectorMult: cycle-accurate", "VectorMul: functional"]);
    multiply(&scratch, 100, "--mode hw_emu").exits(0).prints(&["pass"]);

    let core = "<s:file><s:name>src/vector_mult_lanes/vector_mult_lanes.xci</s:name></s:file>";
    let with_ip = [package(&scratch, "vector_mult_lanes.sv", core)];
    build(&scratch, &with_ip, "", "").finish().exits(2).says(&[
        "k.xo",
        "`vector_mult_lanes`, used at src/krnl_VectorMult.sv:",
        "AMD's IP",
    ]);
    let with_model = [with_ip[0].clone(), source("hw/rtl/vector_mult/vector_mult_lanes.sv")];
    build(&scratch, &with_model, "", "").finish().exits(0).prints(&["cycle-accurate"]);
}

#[test]
fn an_image_is_the_same_wherever_and_however_its_sources_were_saved() {
    needs!(COMPILER, VERILATOR);
    let scratch = Scratch::new();
    build(&scratch, &vector_mult(), "-t hw_emu", "").finish().exits(0);
    let image = std::fs::read(scratch.path("k.xclbin")).unwrap();
    for path in ["/usr/", "/tmp/", env!("CARGO_MANIFEST_DIR"), scratch.path("").to_str().unwrap()] {
        assert!(!image.windows(path.len()).any(|window| window == path.as_bytes()), "the image holds {path}");
    }
    let save = |path: PathBuf| {
        let text = format!("\u{feff}{}", std::fs::read_to_string(&path).unwrap().replace('\n', "\r\n"));
        scratch.write(&format!("my $HOME; é/{}", path.file_name().unwrap().display()), text)
    };
    build(&scratch, &Vec::from_iter(vector_mult().into_iter().map(save)), "-t hw_emu", "").finish().exits(0);
    assert!(std::fs::read(scratch.path("k.xclbin")).unwrap() == image);
}

#[test]
fn a_clock_or_a_reset_with_an_unclear_name_must_be_stated() {
    needs!(XRT, VERILATOR);
    let scratch = Scratch::new();
    let files = edited(&scratch, "krnl_VectorMult.sv", "ap_rst_n", "rst_b");
    let (top, description) = (scratch.read("rtl/krnl_VectorMult.sv"), scratch.read("rtl/kernel.xml"));
    // The kernel leaves its reset only while `clk_sel` stays at 0. `clk_main` is known by its edges.
    let (ports, body) = top.split_once(");\n").unwrap();
    let top = format!(
        "{ports}, input logic clk_sel);\nwire running = rst_b && !clk_sel;\n{}",
        body.replace("rst_b", "running")
    );
    scratch.write("rtl/krnl_VectorMult.sv", top.replace("ap_clk", "clk_main"));
    let build_with = |pins: &str| {
        scratch.write("rtl/kernel.xml", description.replace("</args>", &format!("</args><pins>{pins}</pins>")));
        build(&scratch, &files, "", "").finish()
    };
    let (reset, select) = (r#"<pin name="rst_b" role="reset_low"/>"#, r#"<pin name="clk_sel" role="zero"/>"#);
    build_with(select).exits(2).says(&["whether the reset `rst_b` is active low", reset]);
    build_with(reset).exits(2).says(&["whether `clk_sel` is a clock", "role=\"zero\""]);
    build_with(&reset.replace("rst_b", "rst_c")).exits(2).says(&["no input `rst_c`", "`rst_b`"]);
    build_with(&[reset, select].concat()).exits(0);
    multiply(&scratch, 100, "").exits(0).prints(&["pass"]);
}

#[test]
fn each_mistake_is_named_with_its_place() {
    needs!(COMPILER, VERILATOR);
    let scratch = Scratch::new();
    for (file, from, to, words) in [
        (
            "krnl_VectorMult.sv",
            "vector_mult_lanes lanes",
            "xpm_multiplier lanes",
            ["`xpm_multiplier`, used at", "no model"],
        ),
        ("vector_mult_queue.sv", "wire fetch =", "wire fetch ==", ["rtl/vector_mult_queue.sv:", "syntax error"]),
        ("krnl_VectorMult.sv", "ap_clk", "tick", ["has no clock", "`ap_clk`"]),
        (
            "kernel.xml",
            "name=\"krnl_VectorMult\"",
            "name=\"krnl_VectorMul\"",
            ["kernel.xml", "did you mean `krnl_VectorMult`"],
        ),
        ("kernel.xml", "m_axi_gmem1", "m_axi_other", ["needs a pin `m_axi_other_awvalid`", "m_axi_gmem0, m_axi_gmem1"]),
        ("kernel.xml", "offset=\"0x1C\"", "offset=\"0x14\"", ["kernel.xml: line 12", "`in2` overlap those of `in1`"]),
    ] {
        build(&scratch, &edited(&scratch, file, from, to), "", "").finish().exits(2).says(&words);
    }
    let (all, vhdl) = (vector_mult(), scratch.write("a.vhd", ""));
    for (files, options, config, words) in [
        (&all[1..], "", "", "RTL needs a kernel.xml"),
        (&[vhdl], "", "", "cannot read VHDL"),
        (&all, "-t hw", "", "package_xo"),
        (&all, "-k other", "", "the files describe no kernel `other`"),
        (&all, "", "[clock]\nfreqHz=300:krnl_VectorMult_1", "link.cfg:2: `300` is not a frequency"),
        (&all, "", "[clock]\nfreqHz=3e8:krnl_VectorMult_1.ap_clk_2", "has no clock `ap_clk_2`"),
        (&[source("hw/vec_scale.cpp")], "", "", "--kernel NAME"),
    ] {
        build(&scratch, files, options, config).finish().exits(2).says(&[words]);
    }
    build(&scratch, &all, "", "")
        .env("XCLHOST_VERILATOR", "/none")
        .finish()
        .exits(3)
        .says(&["apt-get install verilator"]);
    assert!(!scratch.path("k.xclbin").exists());
}
