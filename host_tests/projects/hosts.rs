//! What C++ hosts do with buffers, banks, registers and several cards.

use super::{build, compile_host, fixture, opencl_c, xclhost};
use crate::support::{Finish, Finished, Scratch};

fn run(scratch: &Scratch, arguments: &str) -> Finished {
    xclhost(scratch, &format!("emulate --cards 2 -- ./host {arguments}")).finish()
}

const THREE_BANKS: &str = "sp=add_1.a:DDR[1]\nsp=add_1.b:DDR[2]\nsp=add_1.sum:DDR[3]";

#[test]
fn a_native_host_has_every_kind_of_buffer_and_register() {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    compile_host(&scratch, &fixture("native_host.cpp"), "-lxrt_coreutil");
    scratch.image("banks.xclbin", "", THREE_BANKS);
    let buffers = [
        "sub-buffer 11026\n",
        "device-only 20006\n",
        "from device-only 10022\n",
        "host-only 10506\n",
        "copy 11\n",
        "peer-to-peer 10009\n",
    ];
    run(&scratch, "buffers banks.xclbin").exits(0).prints(&buffers);
    run(&scratch, "overrun banks.xclbin").exits(1).says(&["`out[10]` is at byte offset 40", "reported success"]);
    scratch.image("other.xclbin", "", "");
    run(&scratch, "reload banks.xclbin").exits(0).prints(&["reloaded 1\nkept 42\n"]);

    let kernels = fixture("registers.cpp");
    scratch.write("counted.cfg", "[hls]\npre_tcl=counted.tcl\n");
    scratch.write("counted.tcl", "config_interface -s_axilite_auto_restart_counter 1\n");
    let script = "for k in halves follows; do v++ -c -t sw_emu -k $k \"$0\" -o $k.xo; done
        v++ -c -t sw_emu -k rounds \"$0\" --config counted.cfg -o rounds.xo
        v++ -l -t sw_emu halves.xo follows.xo rounds.xo -o registers.xclbin
        v++ -c -t sw_emu -k rounds \"$0\" --config counted.cfg --hls.syn.interface.s_axilite_mailbox both
        v++ -l -t sw_emu a.xo -o mailbox.xclbin";
    xclhost(&scratch, "emulate --stand-ins -- sh -ec").arg(script).arg(kernels).finish().exits(0);
    let registers =
        "low 2 valid 1\ntotal 1 10002\nbuffer 65538\ndoubled 8\ndoubled 42\nstarted by hand 6\nrestarting 9\n";
    run(&scratch, "registers registers.xclbin").exits(0).prints(&[registers]);
    run(&scratch, "mailbox mailbox.xclbin").exits(0).prints(&["five rounds 15\nposted 11\n"]);
}

#[test]
fn an_opencl_host_may_name_banks_by_index_and_map_first() {
    needs!(XRT, HEADERS, CLANG);
    let scratch = Scratch::new();
    compile_host(&scratch, &fixture("opencl_host.cpp"), "-lOpenCL");
    let image = xclhost::Xclbin::open(scratch.image("banks.xclbin", "", THREE_BANKS)).unwrap();
    run(&scratch, "add banks.xclbin").exits(0).prints(&["210 212 224\n"]);
    let add = &image.kernel("add").unwrap().compute_units[0];
    assert_eq!([0, 1, 2].map(|arg| add.banks(arg)), [[1], [2], [3]]);

    build(&scratch, &fixture("groups.cl"), opencl_c::KERNELS, "").finish().exits(0);
    run(&scratch, "sums k.xclbin").exits(0).prints(&["10 26 7\n"]);
}

/// The host hook then shows XRT one kernel's part of the XML at a time.
#[test]
fn each_of_many_kernels_keeps_its_own_arguments() {
    needs!(XRT);
    let scratch = Scratch::new();
    // The kernel `kN` has N scalars before its buffer, and gives the last of them.
    let kernel = |count: usize| {
        let scalars: String = (1..=count).map(|number| format!("int a{number}, ")).collect();
        format!("extern \"C\" void k{count}({scalars}int *out) {{ *out = a{count}; }}\n")
    };
    let source = scratch.write("k.cpp", (1..=20).rev().map(kernel).collect::<String>());
    let names: Vec<String> = (1..=20).rev().map(|count| format!("k{count}")).collect();
    for target in ["sw_emu", "hw_emu"] {
        build(&scratch, &source, &names.join(" "), "").args(["--target", target]).finish().exits(0);
        for count in [1, 12, 20] {
            let scalars: String = (1..=count).map(|number| format!(" a{number}={}", 100 + number)).collect();
            let run = format!("run k{count} --xclbin k.xclbin{scalars} --out out=out.txt:i32:1");
            xclhost(&scratch, &run).finish().exits(0);
            assert_eq!(scratch.read("out.txt").trim(), (100 + count).to_string(), "{target}");
        }
    }
}
