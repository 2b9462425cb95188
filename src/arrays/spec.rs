//! `FILE[:TYPE[:COUNT]]`, as it is typed on the command line.

use std::path::PathBuf;

use super::dtype::{Dtype, Plain};
use crate::error::{Result, bail};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Spec {
    pub path: PathBuf,
    pub dtype: Option<Dtype>,
    pub shape: Option<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Npy,
    /// With this between the values of a line.
    Text(char),
    Raw,
}

impl Spec {
    /// A name may have colons of its own, so only what reads as a type or a count is taken for one.
    pub fn parse(text: &str) -> Result<Self> {
        let shape = |count: &str| count.split(['x', 'X']).map(|side| side.parse().ok()).collect::<Option<Vec<usize>>>();
        let plain = |path: &str| Self { path: path.into(), dtype: None, shape: None };
        let dtype = |name: &str| Plain::named(name).map(Dtype::Plain);
        let Some((front, last)) = text.rsplit_once(':').filter(|_| !std::path::Path::new(text).exists()) else {
            return Ok(plain(text));
        };
        match (front.rsplit_once(':'), shape(last)) {
            (Some((path, name)), Some(shape)) if name.is_empty() || dtype(name).is_some() => {
                Ok(Self { dtype: dtype(name), shape: Some(shape), ..plain(path) })
            }
            _ if dtype(last).is_some() => Ok(Self { dtype: dtype(last), ..plain(front) }),
            _ if last.contains(['.', '/']) => Ok(plain(text)),
            _ => bail!(
                Input,
                "`{text}` should be FILE, FILE:TYPE or FILE:TYPE:COUNT, with a type such as u32 or f64, and a count such as 4096 or 16x256"
            ),
        }
    }

    /// What the name's ending says, if anything.
    pub fn format(&self) -> Option<Format> {
        match self.path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "npy" => Some(Format::Npy),
            "csv" => Some(Format::Text(',')),
            "tsv" => Some(Format::Text('\t')),
            "txt" | "dat" => Some(Format::Text(' ')),
            "bin" | "raw" => Some(Format::Raw),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_in_a_name_is_not_a_type() {
        let parts = |text| {
            Spec::parse(text).map(|spec| (spec.path, spec.dtype.map(|dtype| dtype.to_string()), spec.shape)).ok()
        };
        assert_eq!(parts("12:30:05.npy"), Some(("12:30:05.npy".into(), None, None)));
        assert_eq!(parts("a:b.bin:F32:2x3"), Some(("a:b.bin".into(), Some("float32".into()), Some(vec![2, 3]))));
        assert_eq!(parts("c.npy::7"), Some(("c.npy".into(), None, Some(vec![7]))));
        assert_eq!([parts("c.npy:f33:7"), parts("c.npy:7"), parts("c.npy:u8:-1")], [None, None, None]);
    }
}
