//! The plugins that run on the host's processor share what they know of its caches.

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Returns the total size of the last-level caches that these CPUs use. There can be several: AMD's
/// Zen has one for each core complex.
pub fn last_level_bytes(cpus: impl Iterator<Item = usize>) -> Option<usize> {
    let last_level = |cpu: usize| {
        (0..8).rev().find_map(|index| {
            let folder = format!("/sys/devices/system/cpu/cpu{cpu}/cache/index{index}");
            let read = |name| fs::read_to_string(format!("{folder}/{name}")).ok();
            let kibibytes: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
            Some((read("shared_cpu_list")?, kibibytes << 10))
        })
    };
    let caches: HashMap<_, _> = cpus.filter_map(last_level).collect();
    Some(caches.values().sum()).filter(|bytes| *bytes > 0)
}

/// Returns how far into its mapping the next buffer should start. Buffers that start at the same
/// offset in a page compete for cache sets, and a load from one waits on stores to another.
pub fn next_stagger() -> usize {
    // Multiples of this step visit all sixteen 256-byte offsets in a page.
    const STEP: usize = 4096 + 3 * 256;
    static BUFFERS: AtomicUsize = AtomicUsize::new(0);
    BUFFERS.fetch_add(1, Ordering::Relaxed) % 16 * STEP
}
