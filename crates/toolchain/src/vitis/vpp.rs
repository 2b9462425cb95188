//! Builds an xclbin by running Vitis's own `v++`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use xclhost_base::installed::vitis;
use xclhost_base::platform::Platform;
use xclhost_base::{OrCannot, Result, Target, bail, files};
use xclhost_xclbin::Xclbin;

use super::error::VitisError;
use crate::request::Request;

/// Compiles each kernel of `request`, links them with the `.xo` files in `packaged`, and returns the xclbin. Vitis's
/// logs and reports take hours to make again, so they are kept, in `<output>.build`.
pub(crate) fn build(request: &Request, packaged: &[PathBuf], output: &Path) -> Result<Vec<u8>> {
    let Some(compiler) = vitis::compiler() else {
        bail!(if request.target == Target::Hw {
            VitisError::MissingForHardware
        } else {
            VitisError::MissingForEmulation
        });
    };
    let work = absolute(&output.with_extension("build"))?;
    fs::create_dir_all(&work).or_cannot(format_args!("make {}", work.display()))?;
    // Vitis may know platforms that we have no profile for, so only a card's short name is expanded.
    let platform = match Platform::named(&request.platform) {
        Ok(known) if !request.platform.contains(['_', '/']) => known.name,
        _ => request.platform.clone(),
    };
    // `v++` runs in the user's own directory, because a link config may hold relative paths.
    let step = |mode: &str, name: &str, product: &Path| {
        let mut command = Command::new(&compiler);
        command.args([mode, "--target", request.target.name(), "--platform", &platform]).arg("--output").arg(product);
        for option in ["--temp_dir", "--log_dir", "--report_dir"] {
            command.arg(option).arg(work.join(name));
        }
        command
    };

    let linked = work.join("linked.xclbin");
    let mut link = step("--link", "link.d", &linked);
    for kernel in &request.kernels {
        let object = work.join(format!("{kernel}.xo"));
        let mut compile = step("--compile", kernel, &object);
        compile.args(["--kernel", kernel]);
        for directory in &request.include_directories {
            compile.arg("--include").arg(absolute(directory)?);
        }
        compile.args(request.defines.iter().flat_map(|define| ["--define", define]));
        compile.args(request.sources.iter().map(|source| absolute(source)).collect::<Result<Vec<_>>>()?);
        run(&mut compile, &object, &format!("compile {kernel}"))?;
        link.arg(object);
    }
    link.args(packaged.iter().map(|object| absolute(object)).collect::<Result<Vec<_>>>()?);
    for config in &request.configs {
        link.arg("--config").arg(absolute(config)?);
    }
    run(&mut link, &linked, "link the kernels")?;
    Xclbin::open(&linked)?;
    fs::read(&linked).map_err(|cause| files::unreadable(&linked, cause))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).or_cannot(format_args!("find {}", path.display()))
}

/// Runs one step, which must make the file `product`. `action` completes the sentence "v++ could not ...".
fn run(command: &mut Command, product: &Path, action: &str) -> Result<()> {
    log::info!("running {command:?}");
    // A file from an earlier build must not be mistaken for this one's product.
    let _ = fs::remove_file(product);
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status().or_cannot("run v++")?;
    if !status.success() || !product.is_file() {
        bail!(VitisError::Failed { action: action.to_owned(), status, logs: files::parent(product).to_owned() });
    }
    Ok(())
}
