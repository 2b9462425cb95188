//! The work-items that `--global` and `--local` ask for.

use std::fmt;

use xclhost::{Kernel, NdRange};
use xclhost_base::{Result, bail};

use super::error::ArgumentError;

/// The sizes of the range and of a work-group, in each dimension.
#[derive(Clone, Debug)]
pub struct Range {
    global: Vec<usize>,
    local: Option<Vec<usize>>,
}

impl Range {
    /// Both must have the same number of dimensions.
    pub fn new(global: Vec<usize>, local: Option<Vec<usize>>) -> Result<Self> {
        if let Some(local) = local.as_ref().filter(|local| local.len() != global.len()) {
            bail!(ArgumentError::RangeDimensions { global: sides(&global), local: sides(local) });
        }
        Ok(Self { global, local })
    }

    /// Warns where the kernel will not run as the work-items that were typed.
    pub fn warn_of_surprises(&self, kernel: &Kernel, is_from_manifest: bool) {
        let (name, signature, global) = (kernel.name(), kernel.signature(), sides(&self.global));
        if !signature.takes_range() {
            // With a manifest, one command line serves both the card's kernel and its fallback.
            if !is_from_manifest {
                log::warn!("`{name}` is not OpenCL C, so it runs once and --global {global} is ignored");
            }
        } else if let Some(local) = self.local.clone().or(signature.required_work_group().map(Vec::from))
            && self.global.iter().zip(&local).any(|(global, local)| !global.is_multiple_of(*local))
        {
            log::warn!(
                "--global {global} is rounded up to whole work-groups of {}, so `{name}` must check its index",
                sides(&local[..self.global.len()])
            );
        }
    }

    pub fn to_nd_range(&self) -> NdRange {
        let range = NdRange::new(self.global.clone());
        match &self.local {
            Some(local) => range.local(local.clone()),
            None => range,
        }
    }
}

/// A batch's progress stores this text.
impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--global {}", sides(&self.global))?;
        self.local.iter().try_for_each(|local| write!(f, " --local {}", sides(local)))
    }
}

fn sides(sizes: &[usize]) -> String {
    sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}
