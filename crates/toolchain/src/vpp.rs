//! Builds by running Vitis's `v++`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use xclhost_base::installed::vitis;
use xclhost_base::platform::Platform;
use xclhost_base::{OrCannot, Result, Target, bail, files};
use xclhost_xclbin::Xclbin;

use super::Request;

/// Vitis's logs and reports are worth hours, so they stay, in `<output>.build`.
pub(super) fn build(request: &Request, packaged: &[PathBuf], output: &Path) -> Result<Vec<u8>> {
    let is_chosen = request.target != Target::Hw;
    let Some(compiler) = vitis::compiler() else {
        bail!(
            Environment,
            "{} needs AMD's Vitis, and there is no v++ on PATH or under XILINX_VITIS; install Vitis and the card's \
             development platform, and source its settings64.sh; or {}",
            if is_chosen { "--vitis" } else { "--target hw" },
            if is_chosen { "leave out --vitis" } else { "use --target sw_emu or hw_emu, which need neither" }
        );
    };
    let work = absolute(&output.with_extension("build"))?;
    fs::create_dir_all(&work).or_cannot(format_args!("make {}", work.display()))?;
    // Vitis may know platforms that we have no profile for, so only a card's short name is expanded.
    let platform = match Platform::named(&request.platform) {
        Ok(known) if !request.platform.contains(['_', '/']) => known.name,
        _ => request.platform.clone(),
    };
    // It runs in the user's directory, since a link config may hold relative paths.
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

fn run(command: &mut Command, product: &Path, action: &str) -> Result<()> {
    log::info!("running {command:?}");
    // What an earlier build left must not pass for this one's.
    let _ = fs::remove_file(product);
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status().or_cannot("run v++")?;
    if !status.success() || !product.is_file() {
        bail!(
            Input,
            "v++ could not {action} ({status}); its messages are above, and its logs in {}",
            files::parent(product).display()
        );
    }
    Ok(())
}
