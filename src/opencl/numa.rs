//! Puts host buffers in the memory nearest to their device.

use nix::libc::{self, MPOL_DEFAULT, MPOL_PREFERRED, SYS_get_mempolicy, SYS_set_mempolicy};

/// While this lives, the pages that this thread faults in or has pinned come from one node.
pub(super) struct Preference(());

impl Preference {
    /// Gives `None` if the system refuses, or if the user has set a policy already, as with `numactl`.
    pub fn for_node(node: u32) -> Option<Self> {
        let mut nodes = [0u64; 16];
        *nodes.get_mut(node as usize / 64)? = 1 << (node % 64);
        if policy()? == MPOL_DEFAULT && set_policy(MPOL_PREFERRED, &nodes) { Some(Self(())) } else { None }
    }
}

impl Drop for Preference {
    fn drop(&mut self) {
        set_policy(MPOL_DEFAULT, &[0]);
    }
}

fn policy() -> Option<i32> {
    let mut mode = 0;
    // SAFETY: the call writes one int, and with no mask or address, nothing else.
    let status = unsafe { libc::syscall(SYS_get_mempolicy, &raw mut mode, 0usize, 0usize, 0usize, 0usize) };
    if status == 0 { Some(mode) } else { None }
}

fn set_policy(mode: i32, nodes: &[u64]) -> bool {
    // SAFETY: the call reads no more bits than the mask has.
    unsafe { libc::syscall(SYS_set_mempolicy, mode, nodes.as_ptr(), nodes.len() * 64) == 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_preference_lasts_only_while_it_is_held() {
        let before = policy();
        let preference = Preference::for_node(0);
        // A container may forbid these calls, and then nothing must change.
        assert_eq!(policy(), if preference.is_some() { Some(MPOL_PREFERRED) } else { before });
        assert!(Preference::for_node(0).is_none());
        drop(preference);
        assert_eq!(policy(), before);
    }
}
