//! Everything that is particular to Linux: shared memory, process control and limits.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::path::PathBuf;
use std::process::Child;

use memmap2::{Mmap, MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use serde::{Deserialize, Serialize};

fn memory_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("benchrun", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?
        .into())
}

/// A file in memory that can never pass `bytes`.
pub fn bounded_file(bytes: u64) -> io::Result<File> {
    let file = memory_file()?;
    file.set_len(bytes)?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::GROW | SealFlags::SHRINK)?;
    Ok(file)
}

/// A path from which `library` can be loaded. Its file stays open for good: were the descriptor
/// reused, `dlopen` would know the path and return the earlier library.
pub fn path_of_library(library: &[u8]) -> io::Result<PathBuf> {
    let mut file = memory_file()?;
    file.write_all(library)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()).into())
}

/// This program, even if its file has since been rebuilt or removed.
pub fn own_program() -> PathBuf {
    format!("/proc/{}/exe", std::process::id()).into()
}

/// Zeroed memory that workers can map.
pub struct SharedMemory {
    file: File,
    map: MmapMut,
}

impl SharedMemory {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let file = bounded_file(bytes as u64)?;
        // SAFETY: the seals fix the file's length, and a worker writes to it only while the runner
        // waits for that worker's reply and holds no slice of it.
        let map = unsafe { MmapMut::map_mut(&file)? };
        Ok(Self { file, map })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }

    pub fn handle(&self) -> MemoryHandle {
        MemoryHandle { process: std::process::id(), descriptor: self.file.as_raw_fd() }
    }
}

/// How a worker finds the runner's [`SharedMemory`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct MemoryHandle {
    process: u32,
    descriptor: i32,
}

impl MemoryHandle {
    fn open(self, write: bool) -> io::Result<File> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        File::options().read(true).write(write).open(path)
    }

    pub fn map(self) -> io::Result<Mmap> {
        // SAFETY: the length is sealed, and the runner never changes an input once it is shared.
        unsafe { MmapOptions::new().populate().map(&self.open(false)?) }
    }

    pub fn map_mut(self) -> io::Result<MmapMut> {
        // SAFETY: the length is sealed, and the runner waits while a worker fills an output.
        unsafe { MmapOptions::new().populate().map_mut(&self.open(true)?) }
    }
}

/// Makes this process die with its parent, and leave no core file when a kernel crashes it.
pub fn become_worker() -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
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

/// The memory that a run may use: the least of what was free at the first call, the limits of its
/// control groups, and the limit on its address space.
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
