//! A buffer is device or host memory. A kernel sees part of one through a sub-buffer.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;

use benchrun_api::{ErrorKind, Place, Result, cpu_cache};
use cl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use memmap2::{Advice, MmapMut};
use opencl3::event::Event;
use opencl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR,
    ClMem, set_mem_object_destructor_callback,
};
use opencl3::types::{CL_BLOCKING, cl_mem};

use crate::context::Context;
use crate::error::ResultExt;

const HUGE_PAGE: usize = 2 << 20;

type Memory = opencl3::memory::Buffer<u8>;

pub struct Buffer {
    /// Sub-buffers are kept by offset and length, because thousands of launches can share one.
    sub_buffers: RefCell<HashMap<(usize, usize), Memory>>,
    memory: Memory,
    bytes: usize,
    /// A [`Place::Host`] buffer stays mapped at this address for all its life.
    mapping: Option<*mut u8>,
    context: Rc<Context>,
}

impl Buffer {
    pub fn allocate(context: &Rc<Context>, bytes: usize, place: Place) -> Result<Self> {
        let limit = context.info.max_allocation_bytes;
        if bytes as u64 > limit {
            return Err(ErrorKind::Unsupported.because(format!(
                "a buffer needs {bytes} bytes and the device's largest is {limit} \
                 (CL_DEVICE_MAX_MEM_ALLOC_SIZE); try a smaller size"
            )));
        }
        let action = format!("allocate {bytes} bytes");
        let memory = if context.info.is_cpu && bytes >= HUGE_PAGE {
            on_huge_pages(context, bytes)
        } else {
            // OpenCL offers pinned memory only as a buffer that has this flag and is then mapped.
            let pinned = if place == Place::Host { CL_MEM_ALLOC_HOST_PTR } else { 0 };
            // SAFETY: no host pointer is passed.
            unsafe {
                Memory::create(&context.handle, CL_MEM_READ_WRITE | pinned, bytes, ptr::null_mut())
            }
        };
        let memory = memory.or_cannot(&action)?;
        let mut buffer = Self {
            sub_buffers: RefCell::default(),
            memory,
            bytes,
            mapping: None,
            context: Rc::clone(context),
        };
        if place == Place::Host {
            let (queue, access) = (&context.queue, CL_MAP_READ | CL_MAP_WRITE);
            let mut start = ptr::null_mut();
            // SAFETY: the range is the whole buffer.
            unsafe {
                queue.enqueue_map_buffer(
                    &buffer.memory,
                    CL_BLOCKING,
                    access,
                    0,
                    bytes,
                    &mut start,
                    &[],
                )
            }
            .or_cannot(&action)?;
            buffer.mapping = Some(start.cast());
        } else {
            // Drivers allocate at first use, so this write makes a lack of memory show now.
            buffer.store(0, &[0]).or_cannot(&action)?;
            buffer.mark_initialised()?;
        }
        Ok(buffer)
    }

    /// Returns the memory object of a whole [`Place::Device`] buffer.
    pub fn on_device(&self) -> Result<cl_mem> {
        match self.mapping {
            None => Ok(self.memory.get()),
            Some(_) => Err(ErrorKind::Failed
                .because("only `@upload` and `@download` can use a buffer in host memory")),
        }
    }

    /// Returns the host's address of a range of a [`Place::Host`] buffer. It panics if the range
    /// is not inside the buffer, because no driver checks a copy through this address.
    pub fn on_host(&self, offset: usize, bytes: usize) -> Result<*mut u8> {
        let start = self.mapping.ok_or_else(|| {
            ErrorKind::Failed.because(
                "the source of `@upload` and the destination of `@download` must be in host memory",
            )
        })?;
        let is_inside = offset.checked_add(bytes).is_some_and(|end| end <= self.bytes);
        assert!(is_inside, "a range reaches past its buffer");
        Ok(start.wrapping_add(offset))
    }

    /// Returns a memory object that starts at `offset`, and lives as long as this buffer.
    pub fn sub_buffer(&self, offset: usize, bytes: usize) -> Result<cl_mem> {
        let whole = self.on_device()?;
        if offset == 0 {
            return Ok(whole);
        }
        match self.sub_buffers.borrow_mut().entry((offset, bytes)) {
            Entry::Occupied(sub_buffer) => Ok(sub_buffer.get().get()),
            Entry::Vacant(slot) => {
                // SAFETY: the driver checks the range and its alignment. It allows no empty range.
                let sub_buffer = unsafe { self.memory.create_sub_buffer(0, offset, bytes.max(1)) };
                let action = format!("make a sub-buffer at byte {offset}");
                Ok(slot.insert(sub_buffer.or_cannot(&action)?).get())
            }
        }
    }

    /// The buffer already has its memory, so a failure here or in a read is that of the launch
    /// before it. NVIDIA's driver reports a kernel's fault only at the next call that waits.
    pub fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        if self.mapping.is_some() {
            let start = self.on_host(offset, data.len())?;
            // SAFETY: `on_host` has checked the range, and the queue is idle.
            unsafe { start.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
            return Ok(());
        }
        self.store(offset, data).or_fault()?;
        self.mark_initialised()
    }

    /// Rewrites the whole buffer on Oclgrind. It counts only the range of the host's latest write
    /// as initialised, and would report a kernel's reads of the rest.
    pub fn mark_initialised(&self) -> Result<()> {
        if !self.context.info.simulated || self.mapping.is_some() {
            return Ok(());
        }
        let mut whole = vec![0; self.bytes];
        self.read(0, &mut whole)?;
        self.store(0, &whole).or_fault()
    }

    fn store(&self, offset: usize, data: &[u8]) -> opencl3::Result<()> {
        let (queue, memory) = (self.context.queue.get(), self.memory.get());
        let (from, bytes) = (data.as_ptr(), data.len());
        // SAFETY: the driver checks the range, and the call blocks until it no longer needs `data`.
        let written = unsafe {
            enqueue_write_buffer(
                queue,
                memory,
                CL_BLOCKING,
                offset,
                bytes,
                from.cast(),
                0,
                ptr::null(),
            )
        };
        // A blocking write may return before the data has reached the device.
        Event::new(written?).wait()
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        let (queue, memory) = (self.context.queue.get(), self.memory.get());
        let (to, bytes) = (into.as_mut_ptr(), into.len());
        if self.mapping.is_some() {
            let start = self.on_host(offset, bytes)?;
            // SAFETY: `on_host` has checked the range, and the queue is idle.
            unsafe { start.copy_to_nonoverlapping(to, bytes) };
            return Ok(());
        }
        // SAFETY: the driver checks the range, and the call blocks until `into` is filled.
        let read = unsafe {
            enqueue_read_buffer(
                queue,
                memory,
                CL_BLOCKING,
                offset,
                bytes,
                to.cast(),
                0,
                ptr::null(),
            )
        };
        read.map(Event::new).map(drop).or_fault()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(start) = self.mapping {
            let queue = &self.context.queue;
            // SAFETY: this is the buffer's one mapping, and whatever used it held the buffer.
            let unmapped =
                unsafe { queue.enqueue_unmap_mem_object(self.memory.get(), start.cast(), &[]) };
            // This fails only after a fault, which has been reported.
            let _ = unmapped.and_then(|event| event.wait());
        }
    }
}

/// Makes a buffer on huge pages. A CPU driver takes its memory from `malloc`, which gets small
/// pages where transparent huge pages are on request only. Kernels would then pay for TLB misses
/// that native code avoids.
fn on_huge_pages(context: &Context, bytes: usize) -> opencl3::Result<Memory> {
    extern "C" fn unmap(_: cl_mem, pages: *mut c_void) {
        // SAFETY: the driver calls this once, with the box below, when it is done with the pages.
        drop(unsafe { Box::from_raw(pages.cast::<MmapMut>()) });
    }

    let stagger = cpu_cache::next_stagger();
    let mut pages = MmapMut::map_anon(bytes + HUGE_PAGE + stagger)
        .map_err(|_| opencl3::error_codes::CL_OUT_OF_HOST_MEMORY)?;
    // A refusal is ignored, since small pages are only slower.
    let _ = pages.advise(Advice::HugePage);
    let skipped = pages.as_ptr().align_offset(HUGE_PAGE) + stagger;
    let start = pages[skipped..].as_mut_ptr().cast();
    let flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
    // SAFETY: `bytes` bytes follow `start`, and stay mapped until the driver calls `unmap`.
    unsafe {
        let memory = Memory::create(&context.handle, flags, bytes, start)?;
        let pages = Box::into_raw(Box::new(pages));
        set_mem_object_destructor_callback(memory.get(), unmap, pages.cast())?;
        Ok(memory)
    }
}
