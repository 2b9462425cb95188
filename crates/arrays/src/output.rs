//! Writes arrays in the formats that their files' names ask for.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use xclhost_base::files::Draft;
use xclhost_base::{About, OrCannot, Result, files};

use super::{Format, Layout, Spec, npz, text};

/// An array to write.
pub struct Output<'a> {
    pub spec: &'a Spec,
    pub layout: &'a Layout,
    pub bytes: &'a [u8],
}

/// Writes every file in full before any takes its name. Only an `.npz` may be named by several outputs.
pub fn write_all<'a>(outputs: impl IntoIterator<Item = Output<'a>>) -> Result<()> {
    let mut by_file: Vec<Vec<Output<'a>>> = Vec::new();
    for output in outputs {
        match by_file.iter_mut().find(|arrays| files::is_same_place(&arrays[0].spec.path, &output.spec.path)) {
            Some(arrays) => arrays.push(output),
            None => by_file.push(vec![output]),
        }
    }
    let mut drafts = Vec::new();
    for arrays in &by_file {
        let path = &arrays[0].spec.path;
        let Output { spec, layout, bytes } = arrays[0];
        drafts.push(match spec.format().unwrap_or(Format::Raw) {
            // These need no second copy of the array in memory.
            format @ (Format::Npy | Format::Raw) if !spec.is_gzip() => {
                Draft::new(path)?.holding(&layout.header(format))?.holding(bytes)?
            }
            _ => Draft::new(path)?.holding(&encode(arrays).map_err(|e| e.about(path.display()))?)?,
        });
    }
    drafts.into_iter().try_for_each(Draft::publish)
}

/// The bytes of the file that these arrays go to.
fn encode(arrays: &[Output<'_>]) -> Result<Vec<u8>> {
    let Output { spec, layout, bytes } = arrays[0];
    let encoded = match spec.format().unwrap_or(Format::Raw) {
        Format::Npz => npz::pack(arrays).or_cannot("make the archive")?,
        Format::Text(separator) => text::format(bytes, &layout.dtype, &layout.shape, separator)?.into_bytes(),
        format => [&layout.header(format), bytes].concat(),
    };
    if spec.is_gzip() { gzip(&encoded).or_cannot("compress it") } else { Ok(encoded) }
}

pub(super) fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
