//! The optimised paths give right results. Their speed is measured by `xclhost bench`, not here.

use xclhost::{Devices, NdRange, Source};

use crate::library::operands;
use crate::support::{Finish, Scratch, emulated, files_in, in_child, loaded, source};

#[test]
fn the_tuned_kernels_are_right_at_every_length_of_tail() {
    needs!(POCL);
    emulated(&[], |scratch| {
        let names = ["vec_add_tuned", "vec_scale_tuned", "vector_mult_tuned"];
        let mut build = scratch.xclhost(&format!("build -o k.xclbin --kernel {}", names.join(" --kernel ")));
        build.args(names.map(|name| source(&format!("hw/{name}.cpp")))).finish().exits(0);
        let (cards, mut cpu) = (loaded(scratch.path("k.xclbin")), Devices::new());
        crate::command_workloads::TUNED_ADD.add_fallbacks(&mut cpu);
        let [add, mut scale, mut multiply] = names.map(|name| cards.kernel(name).unwrap().slot().unwrap());
        let mut adds = [add, cpu.kernel(names[0]).unwrap().slot().unwrap()];
        for n in (1..=33).chain([4099]) {
            let floats = |slot: &xclhost::Slot, name| {
                let mut buffer = slot.input::<f32>(name, n).unwrap();
                buffer.write().unwrap().iter_mut().zip(1u16..).for_each(|(value, i)| *value = i.into());
                buffer
            };
            let is_times = |values: &[f32], factor: f32| {
                values.iter().zip(1u16..).all(|(&value, i)| value == factor * f32::from(i))
            };
            for add in &mut adds {
                let mut c = add.output::<f32>("C", n).unwrap();
                add.run((&floats(add, "A"), &floats(add, "B"), &mut c, n)).unwrap();
                assert!(is_times(&c.read().unwrap(), 2.0), "{n} on {add:?}");
            }
            let mut dst = scale.output::<f32>("dst", n).unwrap();
            scale.run((&floats(&scale, "src"), 3f32, &mut dst, n)).unwrap();
            assert!(is_times(&dst.read().unwrap(), 3.0), "{n}");
            let (mut factors, mut out) =
                (multiply.input::<u32>("in1", n).unwrap(), multiply.output::<u32>("out", n).unwrap());
            factors.write().unwrap().iter_mut().zip(1..).for_each(|(value, i)| *value = i);
            multiply.run((&factors, &factors, &mut out, n)).unwrap();
            assert!(out.read().unwrap().iter().zip(1..).all(|(&value, i)| value == i * i), "{n}");
        }
    });
}

#[test]
fn a_download_never_overtakes_or_loses_later_work() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        let mut devices = Devices::new();
        devices.add_fallback("add", crate::fallback::add());
        let (mut slot, n) = (devices.kernel("add").unwrap().slot().unwrap(), 1 << 19);
        let (a, b, sum) = operands(&slot, n);
        let (mut a, b, mut sum) = (a.lend(), b.lend(), sum.lend());
        for _ in 0..5 {
            slot.enqueue((&a, &b, &mut sum, n)).unwrap();
            slot.download(&mut sum).unwrap();
            slot.download(&mut a).unwrap();
            slot.enqueue((&sum, &b, &mut a, n)).unwrap();
        }
        // `sum` is read from its last download. A launch has written `a` since its last download.
        for (buffer, launches) in [(sum, 9), (a, 10)] {
            assert!(
                buffer.wait().unwrap().read().unwrap().iter().zip(0..).all(|(&value, i)| value == i + 109 * launches)
            );
        }
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn a_source_build_is_cached_until_anything_in_it_changes() {
    needs!(POCL);
    let ran = in_child(&[], &[], |scratch| {
        let entries =
            || files_in(std::path::Path::new(&std::env::var("HOME").unwrap()).join(".cache/xclhost/compiled-1"));
        let run = |expected: u32| {
            let mut devices = Devices::new();
            devices.add_fallback("k", Source::open(scratch.path("k.cl")).unwrap().range(NdRange::new([4])));
            let mut slot = devices.kernel("k").unwrap().slot().unwrap();
            let mut out = slot.output::<u32>("out", 4).unwrap();
            slot.run((&mut out,)).unwrap();
            assert_eq!(*out.read().unwrap(), [expected; 4]);
            entries()
                .iter()
                .map(|entry| std::os::unix::fs::MetadataExt::ino(&entry.metadata().unwrap()))
                .collect::<Vec<_>>()
        };
        let kernel = "__attribute__((reqd_work_group_size(2, 1, 1))) kernel void k(global uint *out) { out[get_global_id(0)] = VALUE + get_local_size(0); }";
        scratch.write("k.cl", format!("#include \"deep/a.h\"\n{kernel}"));
        scratch.write("deep/a.h", "# include \"b.h\"");
        scratch.write("deep/b.h", "#define VALUE 10");
        let first = run(12);
        assert_eq!((first.len(), &run(12)), (1, &first));
        scratch.write("deep/b.h", "#define VALUE 20");
        assert_eq!(run(22).len(), 2);
        for entry in entries() {
            std::fs::write(entry, [0; 500]).unwrap();
        }
        assert_eq!(run(22).len(), 2);
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn bench_gives_every_figure_on_cards_and_from_source() {
    needs!(XRT, POCL);
    for device in ["card", "cpu"] {
        let report =
            Scratch::new().xclhost(&format!("bench --device {device} --rounds 1 --json")).finish().exits(0).json();
        let results = report["results"].as_array().unwrap();
        assert_eq!((results.len(), &report["device"]["kind"]), (8, &device.into()));
        assert!(results.iter().all(|row| row["value"].as_f64() > Some(0.0)
            && row["plain"].as_f64() > Some(0.0)
            && row["unit"].is_string()));
        let [limit, transfers, host, expert] =
            ["limit", "transfer_limit", "host_limit", "expert"].map(|key| results[0][key].as_f64().unwrap());
        assert!(limit == transfers.min(host) && limit > 0.0 && expert > 0.0);
    }
}

#[test]
fn bench_fails_on_a_wrong_result() {
    needs!(POCL);
    let scratch = Scratch::new();
    let right = std::fs::read_to_string(source("src/bin/xclhost/workloads/vector_mult.cl")).unwrap();
    scratch.write("k.cl", right.replace("in2[i];", "in2[i] + (i == 77);"));
    scratch.write("m.yaml", "version: 1\nfallback: { krnl_VectorMult: { source: k.cl, global: size, local: 256 } }");
    scratch.xclhost("bench vector-mult-1-thread --manifest m.yaml").finish().exits(1).says(&["out[77] is"]);
}
