//! Which of an emulation image's kernels are simulated cycle by cycle.

use xclhost_base::Target;

use super::{Kernel, Xclbin};

/// `cycle-accurate` or `functional`, in an image of ours that is for `hw_emu` or has RTL.
pub fn fidelity(image: &Xclbin, kernel: &Kernel) -> Option<&'static str> {
    let is_rtl = |kernel: &Kernel| kernel.language == "ip";
    let is_in_question = image.target() == Target::HwEmu || image.kernels().iter().any(is_rtl);
    (image.is_built_by_xclhost() && is_in_question).then(|| name(is_rtl(kernel)))
}

/// What reports call a kernel that is simulated, or one that is not.
pub fn name(is_rtl: bool) -> &'static str {
    if is_rtl { "cycle-accurate" } else { "functional" }
}
