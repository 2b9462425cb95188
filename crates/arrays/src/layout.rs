//! The type and shape of an array.

use xclhost_base::{Cause, ErrorKind, Result, bail};

use super::dtype::{Dtype, tuple};
use super::{Format, npy};

/// NumPy's own limit.
const MAX_AXES: usize = 64;

/// An array's type and shape. In memory it is always in C order and this machine's byte order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The type of each element.
    pub dtype: Dtype,
    /// The length of each axis. It is empty for a single value.
    pub shape: Vec<usize>,
}

/// A shape with too many axes, or with more bytes than memory can address.
#[derive(Debug, thiserror::Error)]
#[error("the shape {} is too large", tuple(shape))]
struct ShapeTooLarge {
    shape: Vec<usize>,
}

impl Cause for ShapeTooLarge {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

impl Layout {
    /// Checks that an array of this shape is not too large to address.
    pub fn new(dtype: Dtype, shape: Vec<usize>) -> Result<Self> {
        let size = shape.iter().try_fold(dtype.size().max(1), |size, &side| size.checked_mul(side.max(1)));
        if size.is_none_or(|size| isize::try_from(size).is_err()) || shape.len() > MAX_AXES {
            bail!(ShapeTooLarge { shape });
        }
        Ok(Self { dtype, shape })
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.count() * self.dtype.size()
    }

    /// The length of the first axis.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The layout of one row, which is the array without its first axis.
    pub fn row(&self) -> Self {
        Self { dtype: self.dtype.clone(), shape: self.shape.get(1..).unwrap_or_default().to_vec() }
    }

    /// The bytes that come before the data in a `.npy` or raw file.
    pub fn header(&self, format: Format) -> Vec<u8> {
        if format == Format::Npy { npy::header(&self.dtype, &self.shape) } else { Vec::new() }
    }
}

/// `float32 (16, 256)`.
impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.dtype, tuple(&self.shape))
    }
}
