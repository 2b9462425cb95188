//! Rewrites a kernel's sources so that they count estimated cycles as they run.
//!
//! The [estimate] is a tree of calls and loops, each with its schedule. `table` writes that tree as C++
//! data. `sites` puts a marker on each of those functions and loops in the source, by which the running kernel finds its
//! place in the tree. So the schedules are static, and the trip counts and the stalls are the real ones. The code that
//! the markers call is `native/timing/` in the toolchain.

mod sites;
mod table;

use self::sites::Sites;
use crate::estimate::{self, Target};
use crate::front::Program;
use crate::rewrite::Edits;

/// Adds the markers to each source's edits, and gives the C++ of the table. `texts` are the preprocessed sources.
pub fn add_markers(program: &Program, texts: &[&[u8]], target: &Target, edits: &mut [Edits]) -> String {
    let estimates: Vec<_> = program.kernels.iter().map(|&kernel| estimate::estimate(program, kernel, target)).collect();
    let mut sites = Sites::new(program, texts);
    let table = table::write(program, &estimates, target, &mut sites);
    sites.add_markers(edits);
    table
}
