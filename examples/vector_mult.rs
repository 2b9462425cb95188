//! Multiplies two arrays: on a card, on an emulated card, or else from OpenCL C.
//!
//!     cargo run --example vector_mult xclbin/vector_mult.yaml

fn main() -> xclhost::Result<()> {
    let manifest = std::env::args_os().nth(1).unwrap_or_else(|| "xclbin/vector_mult.yaml".into());
    let devices = xclhost::Manifest::open(manifest)?.apply()?;
    let mut slot = devices.kernel("krnl_VectorMult")?.slot()?;

    let mut a = slot.input::<u32>("in1", 4096)?;
    let mut b = slot.input::<u32>("in2", 4096)?;
    let mut out = slot.output::<u32>("out", 4096)?;
    a.write()?.fill(6);
    b.write()?.fill(7);

    let timings = slot.run((&a, &b, &mut out, 4096))?;
    println!("6 x 7 = {} on {}, in {:.1?}", out.read()?[4095], slot.device(), timings.total);
    Ok(())
}
