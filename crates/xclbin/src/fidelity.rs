//! Says which kernels of an emulation image are simulated cycle by cycle, and which only compute the same results.

use xclhost_base::Target;

use super::{Kernel, Xclbin};

/// How exactly a kernel is emulated: `cycle-accurate` or `functional`. It is `None` unless xclhost built the image,
/// and the image is for `hw_emu` or has an RTL kernel.
pub fn fidelity(image: &Xclbin, kernel: &Kernel) -> Option<&'static str> {
    let is_rtl = |kernel: &Kernel| kernel.language == "ip";
    let may_be_simulated = image.target() == Target::HwEmu || image.kernels().iter().any(is_rtl);
    (image.is_built_by_xclhost() && may_be_simulated).then(|| name(is_rtl(kernel)))
}

/// The word that reports use for a kernel that is simulated as RTL, or for one that is not.
pub fn name(is_rtl: bool) -> &'static str {
    if is_rtl { "cycle-accurate" } else { "functional" }
}
