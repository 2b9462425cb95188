//! Writes the JSON of the BUILD_METADATA section. XRT does not read it, but `xclbinutil --info` takes its list of
//! kernels only from there.

use serde_json::{Value, json};

use super::model::{Arg, Kernel};

pub(super) fn to_json(platform: &str, kernels: &[Kernel]) -> Vec<u8> {
    let argument = |arg: &Arg| json!({ "name": arg.name, "type": arg.type_name, "port": arg.port, "offset": format!("{:#X}", arg.offset) });
    let kernel = |kernel: &Kernel| {
        json!({
            "name": kernel.name,
            "arguments": kernel.args.iter().map(argument).collect::<Value>(),
            "instances": kernel.compute_units.iter().map(|unit| json!({ "name": unit.name })).collect::<Value>(),
        })
    };
    let metadata = json!({
        "dsa": { "name": platform },
        "xclbin": {
            "generated_by": { "name": "xclhost" },
            "user_regions": [{ "name": "OCL_REGION_0", "kernels": kernels.iter().map(kernel).collect::<Value>() }],
        },
    });
    json!({ "build_metadata": metadata }).to_string().into_bytes()
}
