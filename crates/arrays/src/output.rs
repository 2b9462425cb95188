//! Writes arrays in the formats that their files' names ask for.

use xclhost_base::files::Draft;
use xclhost_base::{About, OrCannot, Result, files};

use super::{Format, Layout, Spec, gzip, npz, text};

/// An array to write.
pub struct Output<'a> {
    /// The file that it goes to.
    pub spec: &'a Spec,
    /// Its type and shape.
    pub layout: &'a Layout,
    /// Its elements.
    pub bytes: &'a [u8],
}

/// Writes the arrays to their files. No file is replaced until all have been written in full. Several outputs may
/// name the same file only if it is an `.npz`.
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
            // These formats are written straight from the array, without a second copy of it in memory.
            format @ (Format::Npy | Format::Raw) if !spec.is_gzip() => {
                Draft::new(path)?.append(&layout.header(format))?.append(bytes)?
            }
            _ => Draft::new(path)?.append(&encode(arrays).map_err(|e| e.about(path.display()))?)?,
        });
    }
    drafts.into_iter().try_for_each(Draft::publish)
}

/// The bytes of the file that these arrays go to.
fn encode(arrays: &[Output<'_>]) -> Result<Vec<u8>> {
    let Output { spec, layout, bytes } = arrays[0];
    let encoded = match spec.format().unwrap_or(Format::Raw) {
        Format::Npz => {
            let entries = arrays.iter().map(|array| npz::Entry {
                name: array.spec.member_name(),
                layout: array.layout,
                bytes: array.bytes,
            });
            npz::pack(entries).or_cannot("make the archive")?
        }
        Format::Text(separator) => text::format(bytes, &layout.dtype, &layout.shape, separator)?.into_bytes(),
        format => [&layout.header(format), bytes].concat(),
    };
    if spec.is_gzip() { gzip::compress(&encoded).or_cannot("compress it") } else { Ok(encoded) }
}
