//! Everything that is particular to Linux: shared memory, process control and limits.

mod memory;
mod noise;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::PathBuf;
use std::process::Child;

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use super::outcome::{Attempt, Status};
use super::text;

pub use memory::{MemoryHandle, SharedMemory, lazy_pages};
pub use noise::{CpuTimes, Noise, cpus_allowed};

fn memory_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("benchrun", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?
        .into())
}

/// Makes a file in memory that can never pass `bytes`.
pub fn bounded_file(bytes: u64) -> io::Result<File> {
    let file = memory_file()?;
    file.set_len(bytes)?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::GROW | SealFlags::SHRINK)?;
    Ok(file)
}

/// Returns a path from which `library` can be loaded. Its file stays open for good: were the
/// descriptor reused, `dlopen` would know the path and return the earlier library.
pub fn path_of_library(library: &[u8]) -> io::Result<PathBuf> {
    let mut file = memory_file()?;
    file.write_all(library)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()).into())
}

/// This program, even if its file has since been rebuilt or removed.
pub fn own_program() -> PathBuf {
    format!("/proc/{}/exe", std::process::id()).into()
}

/// Makes this process die with its parent, and leave no core file when a kernel crashes it.
pub fn become_worker() -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // A scheduler signals every process of a job, and a worker that died first would be a crash.
    signal_hook::flag::register(signal_hook::consts::SIGTERM, std::sync::Arc::default())?;
    Ok(process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Kills a child that leads its own process group, and whatever it started.
pub fn kill_group(child: &Child) {
    // It may have ended by itself.
    let _ = process::kill_process_group(Pid::from_child(child), Signal::KILL);
}

/// Raises the limit on open files as far as is allowed, and returns it. Each array takes one.
pub fn raise_file_limit() -> u64 {
    let limit = process::getrlimit(Resource::Nofile);
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Skips what the host has no memory for.
pub fn require_memory(need: u64) -> Attempt<()> {
    if need <= usable_memory() {
        return Ok(());
    }
    let [need, limit] = [need, usable_memory()].map(text::bytes);
    Err(Status::Skipped.because(format!("needs about {need} of host memory; the limit is {limit}")))
}

/// Returns the memory that a run may use: the least of what was free at the first call, the limits
/// of its control groups, and the limit on its address space.
pub fn usable_memory() -> u64 {
    static BYTES: std::sync::OnceLock<u64> = std::sync::OnceLock::new();
    *BYTES.get_or_init(|| {
        let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
        let free = read("/proc/meminfo").lines().find_map(|line| {
            let kibibytes = line.strip_prefix("MemAvailable:")?.split_whitespace().next()?;
            Some(kibibytes.parse::<u64>().ok()? * 1024)
        });
        let groups = read("/proc/self/cgroup");
        let limits =
            groups.lines().filter_map(|line| line.splitn(3, ':').nth(2)).flat_map(|group| {
                std::path::Path::new(group).ancestors().flat_map(|group| {
                    let group = group.display();
                    [format!("{group}/memory.max"), format!("/memory{group}/memory.limit_in_bytes")]
                })
            });
        let limits =
            limits.filter_map(|file| read(&format!("/sys/fs/cgroup{file}")).trim().parse().ok());
        limits.chain(free).chain(process::getrlimit(Resource::As).current).min().unwrap_or(u64::MAX)
    })
}
