//! `xclhost run`.

mod array_files;
mod arrays;
mod batch;
mod fixed_point;
mod mistakes;
mod printing;
mod ranges;
mod records;
mod registers;
mod slurm;
mod trace;

use crate::support::needs::SYSTEM_PYTHON;
use crate::support::{Finish, Scratch, words};

/// Runs Python that has NumPy as `np`.
#[track_caller]
fn numpy(scratch: &Scratch, code: &str) {
    scratch.command(SYSTEM_PYTHON).args(["-c", &format!("import numpy as np\n{code}")]).finish().exits(0);
}

/// Builds `k.xclbin` from C++ whose kernels have these names.
fn build(scratch: &Scratch, kernels: &str, text: &str) {
    scratch.write("k.cpp", text);
    scratch.xclhost(&format!("build k.cpp -o k.xclbin -k {}", kernels.replace(' ', " -k "))).finish().exits(0);
}
