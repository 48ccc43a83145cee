//! The limits that Linux puts on a run, and what to say when one is reached.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use rustix::process::{self, Resource, Rlimit};
use signal_hook::consts::{SIGKILL, SIGXFSZ};

use crate::base::outcome::{Attempt, Failure, Status};
use crate::base::text;

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// Returns the number after `name` in a file of Linux's counts.
fn count_in(path: &str, name: &str) -> Option<u64> {
    read(path).lines().find_map(|it| it.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// Makes this process live within its limits. Call it before any thread is started.
pub fn adapt_to_limits() {
    // A write past the limit on file sizes then fails with a reason, and does not kill.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    // The allocator would otherwise reserve 64 MiB of address space for each thread.
    #[cfg(target_env = "gnu")]
    if address_space_limit().is_some() {
        // SAFETY: the call takes two integers, and no other thread is allocating.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

pub fn address_space_limit() -> Option<u64> {
    process::getrlimit(Resource::As).current
}

pub fn file_size_limit() -> u64 {
    process::getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Raises the limit on open files as far as is allowed, and returns it. Each array takes one.
pub fn raise_file_limit() -> u64 {
    let limit = process::getrlimit(Resource::Nofile);
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Skips what needs a larger file than is allowed. Memory that processes share is such a file.
pub fn require_file_size(need: u64) -> Attempt<()> {
    if need <= file_size_limit() {
        return Ok(());
    }
    let [need, limit] = text::bytes_apart(need, file_size_limit());
    Err(Status::Skipped.because(format!(
        "needs {need} of shared memory, which counts as a file; the limit is {limit} (ulimit -f)"
    )))
}

/// Skips what the host has no memory for.
pub fn require_memory(need: u64) -> Attempt<()> {
    let (limit, source) = memory_limit();
    if need <= limit {
        return Ok(());
    }
    let [need, limit] = text::bytes_apart(need, limit);
    let message = format!("needs about {need} of host memory; the limit is {limit} ({source})");
    Err(Status::Skipped.because(message))
}

/// Explains why `bytes` of shared memory could not be made or mapped.
pub fn no_room(bytes: usize, error: io::Error) -> Failure {
    error.downcast().unwrap_or_else(|error: io::Error| {
        let cause = match error.kind() {
            io::ErrorKind::OutOfMemory => memory_limit_in_words(),
            _ => error.to_string(),
        };
        let need = text::bytes(bytes as u64);
        Status::Skipped
            .because(format!("needs {need} more of host memory than it could get; {cause}"))
    })
}

/// Adds the limits that `ulimit` has set to a message about a driver. One that reaches them can
/// crash, hang or hide its devices, and does not say why.
pub fn with_ulimits(message: String) -> String {
    let limits = [("-v", Resource::As), ("-f", Resource::Fsize)];
    limits.into_iter().fold(message, |message, (flag, resource)| {
        let Some(limit) = process::getrlimit(resource).current else { return message };
        format!(
            "{message}; the driver may need more than the {} of ulimit {flag}",
            text::bytes(limit)
        )
    })
}

/// Returns the memory that a run may use.
pub fn usable_memory() -> u64 {
    memory_limit().0
}

/// Returns words such as "the limit is 2.0 GiB (ulimit -v)".
pub fn memory_limit_in_words() -> String {
    let (limit, source) = memory_limit();
    format!("the limit is {} ({source})", text::bytes(limit))
}

/// Returns the least of what was free at the first call, the limits of the process's control
/// groups, and its own limits, with the name of that one.
fn memory_limit() -> (u64, &'static str) {
    static LIMIT: OnceLock<(u64, &str)> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let groups = read("/proc/self/cgroup");
        let groups = groups.lines().filter_map(|line| line.splitn(3, ':').nth(2));
        let files = groups.flat_map(|group| Path::new(group).ancestors()).flat_map(|group| {
            let group = group.display();
            [format!("{group}/memory.max"), format!("/memory{group}/memory.limit_in_bytes")]
        });
        let of_groups =
            files.filter_map(|file| read(&format!("/sys/fs/cgroup{file}")).trim().parse().ok());
        let free = count_in("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes * 1024);
        let limits = [
            (free.or(Some(u64::MAX)), "the free memory"),
            (of_groups.min(), "the control group's"),
            (address_space_limit(), "ulimit -v"),
        ];
        let limits = limits.into_iter().filter_map(|(bytes, source)| Some((bytes?, source)));
        limits.min().expect("the first is always there")
    })
}

/// The number of processes that Linux has killed for want of memory, at some moment.
#[derive(Clone, Copy, PartialEq)]
pub struct MemoryKills(Option<u64>);

impl MemoryKills {
    pub fn now() -> Self {
        Self(count_in("/proc/vmstat", "oom_kill "))
    }

    /// Returns whether a process that was alive at that moment has been killed for want of memory.
    pub fn explain(self, end: ExitStatus) -> bool {
        end.signal() == Some(SIGKILL) && Self::now() != self
    }
}
