//! Arrays in files: NumPy's `.npy`, raw binary, and text.

mod compare;
mod dtype;
mod npy;
pub(crate) mod number;
mod spec;
mod text;

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub use self::compare::{Mismatch, Mismatches, Tolerance};
pub(crate) use self::dtype::{Dtype, Plain, tuple};
pub(crate) use self::number::Number;
pub(crate) use self::spec::{Format, Spec};
use crate::error::{Result, bail, error};
use crate::support::files;

/// Text is read whole.
const MAX_TEXT: u64 = 1 << 30;
/// How much of a file is looked at to tell what it is.
const SAMPLE: usize = 4096;

/// An array's type and shape. In memory it is always in C order and this machine's byte order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
}

impl Layout {
    pub fn new(dtype: Dtype, shape: Vec<usize>) -> Result<Self> {
        let sides = shape.iter().try_fold(dtype.size().max(1), |size, &side| size.checked_mul(side.max(1)));
        if sides.is_none_or(|size| isize::try_from(size).is_err()) || shape.len() > 64 {
            bail!(Input, "the shape {} is too large", tuple(&shape));
        }
        Ok(Self { dtype, shape })
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn size(&self) -> usize {
        self.count() * self.dtype.size()
    }

    /// The length of the first axis.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The layout of one step along it.
    pub fn row(&self) -> Self {
        Self { dtype: self.dtype.clone(), shape: self.shape.get(1..).unwrap_or_default().to_vec() }
    }

    /// What a file of this array has before its data. A text file has no such simple form.
    pub fn header(&self, format: Format) -> Vec<u8> {
        if format == Format::Npy { npy::header(&self.dtype, &self.shape) } else { Vec::new() }
    }

    /// The whole of a file of this array.
    pub fn to_file(&self, format: Format, bytes: &[u8]) -> Result<Vec<u8>> {
        match format {
            Format::Text(separator) => text::format(bytes, &self.dtype, &self.shape, separator).map(String::into_bytes),
            _ => Ok([&self.header(format), bytes].concat()),
        }
    }
}

/// `float32 (16, 256)`.
impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.dtype, tuple(&self.shape))
    }
}

/// An array that can be read a few rows at a time, from any thread.
pub(crate) struct ArrayFile {
    pub path: PathBuf,
    pub layout: Layout,
    data: Data,
    /// The shape that the data were stored with, if that was in Fortran order.
    fortran: Option<Vec<usize>>,
    swapped_words: Vec<(usize, usize)>,
}

enum Data {
    /// From this offset on.
    File(File, u64),
    Memory(Vec<u8>),
}

impl ArrayFile {
    /// `usual` is the type of a raw or text file whose `spec` gives none.
    pub fn open(spec: &Spec, usual: Option<&Dtype>) -> Result<Self> {
        let file = files::open_input(&spec.path)?;
        Self::from_file(file, spec, usual).map_err(|e| e.about(spec.path.display()))
    }

    fn from_file(file: File, spec: &Spec, usual: Option<&Dtype>) -> Result<Self> {
        let size = file.metadata().map_err(|cause| files::unreadable(&spec.path, cause))?.len();
        let mut start = vec![0; SAMPLE.min(size as usize)];
        file.read_exact_at(&mut start, 0).map_err(|cause| files::unreadable(&spec.path, cause))?;
        let given = spec.dtype.as_ref().or(usual).cloned();
        let (dtype, shape, is_fortran, data) = match (format_of(spec, &start)?, given) {
            (Format::Npy, _) => {
                let header = npy::read(&file)?;
                let needed = Layout::new(header.dtype.clone(), header.shape.clone())?.size() as u64 + header.length;
                if size < needed {
                    bail!(
                        Input,
                        "the file is cut short: it has {size} bytes and needs {needed}; save or copy it again"
                    );
                }
                if let Some(wanted) = spec.dtype.as_ref().filter(|&wanted| *wanted != header.dtype.native()) {
                    bail!(Input, "it holds {}, not {wanted}; convert it with NumPy's `astype`", header.dtype);
                }
                (header.dtype, header.shape, header.is_fortran, Data::File(file, header.length))
            }
            (Format::Text(_), Some(Dtype::Plain(plain))) => {
                let (bytes, shape) = text::parse(&files::read_text(&spec.path, MAX_TEXT)?, &plain)?;
                (Dtype::Plain(plain), shape, false, Data::Memory(bytes))
            }
            (Format::Text(_), _) => bail!(
                Input,
                "the kernel does not say what type these numbers are; add it, as in {}:f32",
                spec.path.display()
            ),
            (Format::Raw, dtype) => {
                let dtype = dtype.unwrap_or(Dtype::Plain(Plain::new('u', 1)));
                if size == 0 {
                    bail!(Input, "the file is empty; is it the right one?");
                }
                if !size.is_multiple_of(dtype.size() as u64) {
                    bail!(Input, "its {size} bytes are not a whole number of {dtype}; is it text, or of another type?");
                }
                (dtype.clone(), vec![size as usize / dtype.size().max(1)], false, Data::File(file, 0))
            }
        };
        let stored = Layout::new(dtype.native(), shape)?;
        let layout = spec.shape.clone().map_or(Ok(stored.clone()), |shape| Layout::new(dtype.native(), shape))?;
        let fortran = (is_fortran && stored.shape.len() > 1).then(|| stored.shape.clone());
        if layout.count() != stored.count() || (fortran.is_some() && layout != stored) {
            bail!(
                Input,
                "it has the shape {}, which cannot be taken as {}",
                tuple(&stored.shape),
                tuple(&layout.shape)
            );
        }
        Ok(Self { path: spec.path.clone(), layout, data, fortran, swapped_words: dtype.swapped_words() })
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(self.layout.size())
            .map_err(|_| error!(Input, "{} does not fit in memory; try --batch", self.path.display()))?;
        bytes.resize(self.layout.size(), 0);
        self.read(0..self.layout.rows(), &mut bytes).map(|()| bytes)
    }

    /// Fills `into`, which has just the room, with these steps along the first axis.
    pub fn read(&self, rows: Range<usize>, into: &mut [u8]) -> Result<()> {
        let size = self.layout.dtype.size();
        match &self.fortran {
            _ if into.is_empty() => return Ok(()),
            None => self.read_at(rows.start * (into.len() / rows.len()), into)?,
            Some(shape) => self.read_columns(shape, &rows, into)?,
        }
        for element in into.chunks_exact_mut(size).filter(|_| !self.swapped_words.is_empty()) {
            self.swapped_words.iter().for_each(|&(at, width)| element[at..at + width].reverse());
        }
        Ok(())
    }

    /// In Fortran order the rows' values for one place lie together.
    fn read_columns(&self, shape: &[usize], rows: &Range<usize>, into: &mut [u8]) -> Result<()> {
        let (size, width) = (self.layout.dtype.size(), self.layout.count() / shape[0]);
        let mut columns = vec![0; into.len()];
        if rows.len() == shape[0] {
            self.read_at(0, &mut columns)?;
        } else {
            let mut each = columns.chunks_mut(rows.len() * size).enumerate();
            each.try_for_each(|(column, bytes)| self.read_at((column * shape[0] + rows.start) * size, bytes))?;
        }
        for (column, values) in columns.chunks(rows.len() * size).enumerate() {
            let (place, _) =
                shape[1..].iter().fold((0, column), |(place, rest), side| (place * side + rest % side, rest / side));
            for (row, value) in values.chunks(size).enumerate() {
                into[(row * width + place) * size..][..size].copy_from_slice(value);
            }
        }
        Ok(())
    }

    fn read_at(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        match &self.data {
            Data::File(file, start) => {
                file.read_exact_at(into, start + offset as u64).map_err(|cause| files::unreadable(&self.path, cause))?
            }
            Data::Memory(bytes) => into.copy_from_slice(&bytes[offset..][..into.len()]),
        }
        Ok(())
    }
}

/// The contents decide where they can, and the name's ending elsewhere.
fn format_of(spec: &Spec, start: &[u8]) -> Result<Format> {
    let has_mark = [&b"\xef\xbb\xbf"[..], b"\xff\xfe"].iter().any(|mark| start.starts_with(mark));
    let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
        && start.iter().any(u8::is_ascii_digit);
    let is_dat = spec.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("dat"));
    Ok(match spec.format() {
        _ if start.starts_with(npy::MAGIC) => Format::Npy,
        Some(Format::Raw) => Format::Raw,
        _ if start.starts_with(b"PK\x03\x04") => {
            bail!(Input, "this is a zip archive, such as an .npz; save one array with `numpy.save`")
        }
        Some(Format::Npy) => {
            bail!(Input, "this is not a NumPy file; if it is raw binary, name it .bin, and if text, .txt")
        }
        // Test benches use this ending for both.
        Some(_)
            if is_dat
                && !has_mark
                && start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) =>
        {
            Format::Raw
        }
        Some(text) => text,
        None if is_text => Format::Text(' '),
        None => Format::Raw,
    })
}
