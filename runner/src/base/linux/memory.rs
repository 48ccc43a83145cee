//! Memory that the runner shares with its workers.
//!
//! Faulting in 4 KiB pages costs more than filling them, and a worker maps each input anew in every
//! round. So large arrays are put on huge pages.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use memmap2::{Advice, MmapMut, MmapOptions};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const HUGE_PAGE: usize = 2 << 20;

/// This advice exists from Linux 6.1. Unlike `MADV_HUGEPAGE`, it applies to shared memory under the
/// usual settings.
const MADV_COLLAPSE: i32 = 25;

/// A file, mapped from a huge page's boundary.
pub struct Mapping {
    /// The file is laid over this address space. Dropping it unmaps both.
    space: MmapMut,
    start: usize,
    len: usize,
}

impl Mapping {
    /// # Safety
    /// - The file is sealed at `len` bytes or more.
    /// - No other process writes to it while a slice of the mapping is held.
    /// - Nothing is written through it without `PROT_WRITE`.
    unsafe fn new(file: &File, len: usize, protection: i32, flags: i32) -> io::Result<Self> {
        let slack = if len >= HUGE_PAGE / 2 { HUGE_PAGE } else { 0 };
        let mut space = MmapOptions::new().len(len + slack).no_reserve_swap().map_anon()?;
        let start = if slack > 0 { space.as_ptr().align_offset(HUGE_PAGE) } else { 0 };
        let (at, flags) = (space[start..].as_mut_ptr(), flags | libc::MAP_SHARED | libc::MAP_FIXED);
        if len > 0 {
            // SAFETY: the range lies inside `space`, which holds nothing yet.
            let mapped =
                unsafe { libc::mmap(at.cast(), len, protection, flags, file.as_raw_fd(), 0) };
            if mapped == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(Self { space, start, len })
    }
}

impl Deref for Mapping {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.space[self.start..][..self.len]
    }
}

impl DerefMut for Mapping {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.space[self.start..][..self.len]
    }
}

/// Zeroed memory that workers can map.
pub struct SharedMemory {
    file: File,
    map: Mapping,
    inode: u64,
    /// The footprint includes what rounding added and what truncation left.
    pub footprint: u64,
}

impl SharedMemory {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let rounded = (bytes + HUGE_PAGE / 2) / HUGE_PAGE * HUGE_PAGE;
        let footprint =
            if rounded as u64 <= super::file_size_limit() { bytes.max(rounded) } else { bytes };
        let file = super::bounded_file(footprint as u64)?;
        // SAFETY: the file is sealed. Others reach it only through `MemoryHandle::map_mut`, whose
        // caller promises that no slice of this mapping is held meanwhile.
        let mut map =
            unsafe { Mapping::new(&file, footprint, libc::PROT_READ | libc::PROT_WRITE, 0)? };
        if footprint >= HUGE_PAGE {
            map.par_chunks_exact_mut(HUGE_PAGE).for_each(|page| {
                // An empty range is left as it is.
                page[0] = 0;
                // SAFETY: the range is mapped, and keeps its contents. If refused, it still serves.
                unsafe { libc::madvise(page.as_mut_ptr().cast(), HUGE_PAGE, MADV_COLLAPSE) };
            });
        }
        map.len = bytes;
        Ok(Self { inode: file.metadata()?.ino(), file, map, footprint: footprint as u64 })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }

    pub fn truncate(&mut self, bytes: usize) {
        self.map.len = self.map.len.min(bytes);
    }

    pub fn handle(&self) -> MemoryHandle {
        MemoryHandle {
            process: std::process::id(),
            descriptor: self.file.as_raw_fd(),
            bytes: self.map.len,
            inode: self.inode,
        }
    }
}

/// How a worker finds the runner's [`SharedMemory`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryHandle {
    process: u32,
    descriptor: i32,
    pub bytes: usize,
    /// The inode tells this memory from earlier memory that had the same descriptor.
    inode: u64,
}

impl MemoryHandle {
    /// # Safety
    /// - The caller keeps the promises of [`Self::map`] or [`Self::map_mut`], as `protection` asks.
    unsafe fn open(self, protection: i32) -> io::Result<Mapping> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let file = File::options().read(true).write(protection != libc::PROT_READ).open(path)?;
        // A huge page that is mapped only in part is mapped as small ones.
        let whole = file.metadata()?.len() as usize;
        // SAFETY: the file of a `SharedMemory` is sealed, and the caller answers for the writers.
        let map = unsafe { Mapping::new(&file, whole, protection, libc::MAP_POPULATE)? };
        Ok(Mapping { len: self.bytes.min(whole), ..map })
    }

    /// # Safety
    /// - The handle is that of a [`SharedMemory`] which is still alive.
    /// - No process writes to that memory while the result is held.
    pub unsafe fn map(self) -> io::Result<impl Deref<Target = [u8]>> {
        // SAFETY: the caller's promises hold, and the result's type hides the means to write.
        unsafe { self.open(libc::PROT_READ) }
    }

    /// # Safety
    /// - The handle is that of a [`SharedMemory`] which is still alive.
    /// - No process holds another slice of that memory while the result is held.
    pub unsafe fn map_mut(self) -> io::Result<impl DerefMut<Target = [u8]>> {
        // SAFETY: the caller's promises hold.
        unsafe { self.open(libc::PROT_READ | libc::PROT_WRITE) }
    }
}

/// Makes zeroed memory of this process alone, which takes room only where it has been written.
pub fn lazy_pages(bytes: usize) -> io::Result<MmapMut> {
    let pages = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
    // A small use is spared the clearing of a huge page. If refused, the memory still serves.
    let _ =
        pages.advise_range(Advice::HugePage, HUGE_PAGE.min(bytes), bytes.saturating_sub(HUGE_PAGE));
    Ok(pages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_see_the_same_bytes_around_the_size_of_a_huge_page() {
        for bytes in [0, 1, HUGE_PAGE / 2 - 1, HUGE_PAGE / 2, HUGE_PAGE + 1, 2 * HUGE_PAGE - 1] {
            let mut memory = SharedMemory::new(bytes).unwrap();
            assert_eq!(memory.bytes(), vec![0; bytes]);
            // SAFETY: the memory is alive, and this is its only slice.
            unsafe { memory.handle().map_mut() }.unwrap().fill(7);
            memory.truncate(bytes / 2);
            // SAFETY: the memory is alive, and nothing writes to it any more.
            let mapped = unsafe { memory.handle().map() }.unwrap();
            assert_eq!(*mapped, vec![7; bytes / 2]);
        }
    }
}
