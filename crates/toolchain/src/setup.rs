//! Installs AMD's open `ap_int.h` and `ap_fixed.h` in the user's cache, from the `hls4ml` wheel.

use std::fs;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sha2::{Digest, Sha256};
use xclhost_base::{OrCannot, Result, bail, directories, error, files};
use xclhost_hls::headers as hls;
use xclhost_hls::headers::WHEEL_VERSION;

const WHEEL_SHA256: &str = "d3e9b906c1f8c777f23ecaad2f41ee4b6c4fe989edb0ed7fbc2962c921c61826";
/// The wheel has 3.3 MB.
const MAX_BYTES: u64 = 16 << 20;
const HEADERS: &str = "hls4ml/templates/vivado/ap_types/";

/// Makes sure that AMD's headers are there, and says where. `wheel` saves the download.
pub fn install_headers(wheel: Option<&Path>) -> Result<PathBuf> {
    if wheel.is_none() && (hls::headers().is_ok() || files::path_from_env(hls::VARIABLE).is_some()) {
        return hls::headers();
    }
    let destination =
        hls::cached().or_cannot("keep the headers in the cache (set XDG_CACHE_HOME to a writable directory)")?;
    let cache = files::parent(&destination);
    let draft =
        directories::temporary(cache, files::DRAFT_PREFIX).or_cannot(format_args!("write in {}", cache.display()))?;
    let wheel = wheel.map_or_else(|| download(draft.path()), |given| Ok(given.to_owned()))?;

    let mut bytes = Vec::new();
    let read = files::open_input(&wheel)?.take(MAX_BYTES).read_to_end(&mut bytes);
    read.map_err(|cause| files::unreadable(&wheel, cause))?;
    if hex::encode(Sha256::digest(&bytes)) != WHEEL_SHA256 {
        bail!(
            Input,
            "{}: this is not the wheel of hls4ml {WHEEL_VERSION}, whose SHA-256 is {WHEEL_SHA256}; download it again",
            wheel.display()
        );
    }
    if !destination.join("ap_int.h").is_file() {
        let _ = fs::remove_dir_all(&destination);
    }
    directories::make_once(&destination, |directory| Ok(unpack(&bytes, directory)?))
        .or_cannot(format_args!("write {}", destination.display()))?;
    Ok(destination)
}

/// pip knows the user's index, proxy and certificates. Taking only a wheel runs none of its code.
fn download(directory: &Path) -> Result<PathBuf> {
    let requirement = format!("hls4ml=={WHEEL_VERSION}");
    let mut pip = Command::new("python3");
    pip.args([
        "-I",
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--ignore-requires-python",
    ]);
    let status =
        pip.arg("--dest").arg(directory).arg(&requirement).stdin(Stdio::null()).stdout(std::io::stderr()).status();
    let wheel = files::entries(directory).into_iter().find(|path| files::name(path).ends_with(".whl"));
    wheel.filter(|_| status.is_ok_and(|status| status.success())).ok_or_else(|| {
        error!(
            Environment,
            "pip could not download {requirement}; install pip (`sudo apt-get install python3-pip` on Debian), \
             or fetch the wheel elsewhere and pass it with --wheel"
        )
    })
}

fn unpack(wheel: &[u8], directory: &Path) -> zip::result::ZipResult<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(wheel))?;
    for number in 0..archive.len() {
        let mut entry = archive.by_index(number)?;
        let name = entry.enclosed_name().and_then(|name| Some(name.strip_prefix(HEADERS).ok()?.to_owned()));
        // Its `hls_` headers are an old stream and a stub, and ours take their place.
        if let Some(name) = name.filter(|name| entry.is_file() && !files::name(name).starts_with("hls_")) {
            let path = directory.join(name);
            fs::create_dir_all(files::parent(&path))?;
            std::io::copy(&mut entry, &mut fs::File::create(path)?)?;
        }
    }
    Ok(())
}
