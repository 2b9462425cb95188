//! Whether the host has room for a buffer.
//!
//! Linux grants more memory than it has, and then kills the process that uses it, with no message.
//! So a large buffer is compared with the limits first.

use std::fs::read_to_string;
use std::path::Path;

use memmap2::MmapMut;
use xclhost_base::{Result, bail};

use super::error::OpenClError;

/// The check reads several files, which is too slow for a smaller buffer.
const SMALLEST_CHECKED: usize = 16 << 20;
const CONTROL_GROUPS: &str = "/sys/fs/cgroup";

/// An error if `size` more bytes certainly do not fit. Caches count as free.
pub(super) fn check_room(size: usize) -> Result<()> {
    if size < SMALLEST_CHECKED {
        return Ok(());
    }
    let needed_mib = size.div_ceil(1 << 20);
    let machine = read_to_string("/proc/meminfo").unwrap_or_default();
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    if let Some((free, limit)) = least_room(&machine, &groups, Path::new(CONTROL_GROUPS))
        && free < size as u64
    {
        bail!(OpenClError::HostMemoryFull { needed_mib, free_mib: free >> 20, limit });
    }
    if let Err(source) = MmapMut::map_anon(size) {
        bail!(OpenClError::HostMemoryDenied { needed_mib, source });
    }
    Ok(())
}

/// The bytes that are left under the tightest limit, and whose limit that is. `machine` and `groups`
/// are the texts of `/proc/meminfo` and `/proc/self/cgroup`, and `mount` is where the cgroup file system is.
fn least_room(machine: &str, groups: &str, mount: &Path) -> Option<(u64, &'static str)> {
    let of_machine = |name| Some(field(machine, name)? * 1024);
    let swap = of_machine("SwapFree:")?;
    let free = of_machine("MemTotal:")?.saturating_sub(of_machine("AnonPages:")? + of_machine("Shmem:")?);
    let own_group = groups.lines().find_map(|line| line.strip_prefix("0::/"));
    let in_groups = own_group.into_iter().flat_map(|group| Path::new(group).ancestors()).filter_map(|group| {
        let read = |name| read_to_string(mount.join(group).join(name)).ok();
        let (limit, usage) = (read("memory.max")?.trim().parse::<u64>().ok()?, read("memory.stat")?);
        let free = limit.saturating_sub(field(&usage, "anon")? + field(&usage, "shmem")?);
        Some((free, "this job's or container's limit"))
    });
    in_groups.chain([(free, "this machine")]).min().map(|(free, limit)| (free + swap, limit))
}

/// The number that follows `name` on a line.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        if words.next() == Some(name) { words.next()?.parse().ok() } else { None }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_counts_and_caches_are_free() {
        let machine = "MemTotal: 1000 kB\nCached: 600 kB\nSwapFree: 1 kB\nAnonPages: 200 kB\nShmem: 100 kB\n";
        let mount = tempfile::tempdir().unwrap();
        assert_eq!(least_room(machine, "0::/job/step\n", mount.path()), Some((701 * 1024, "this machine")));
        std::fs::create_dir_all(mount.path().join("job/step")).unwrap();
        for (group, limit) in [("job", "5000\n"), ("job/step", "max\n")] {
            std::fs::write(mount.path().join(group).join("memory.max"), limit).unwrap();
            std::fs::write(mount.path().join(group).join("memory.stat"), "anon 900\nfile 3000\nshmem 100\n").unwrap();
        }
        assert_eq!(least_room(machine, "0::/job/step\n", mount.path()).unwrap().0, 4000 + 1024);
    }
}
