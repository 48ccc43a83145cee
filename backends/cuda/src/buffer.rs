//! This module allocates device and host memory, and gives the addresses of views into it.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;

use benchrun_api::{Device, ErrorKind, Launch, Place, Result, View};

use crate::context::Context;
use crate::driver::check;
use crate::sys;

/// A buffer is device memory, or pinned host memory that the GPU can address too.
pub struct Buffer {
    context: Rc<Context>,
    /// The GPU sees the memory at this address.
    address: sys::CUdeviceptr,
    /// The host sees the memory at this address, if it is host memory.
    host: Option<*mut u8>,
    bytes: usize,
}

impl Buffer {
    pub fn allocate(context: &Rc<Context>, bytes: usize, place: Place) -> Result<Self> {
        context.make_current()?;
        // The driver refuses a length of 0.
        let bytes = bytes.max(1);
        let mut buffer = Self { context: Rc::clone(context), address: 0, host: None, bytes };
        // SAFETY: each call writes one address, or is given the one just allocated.
        unsafe {
            if place == Place::Device {
                let status = sys::cuMemAlloc_v2(&mut buffer.address, bytes);
                let total = context.gpu.memory_bytes;
                check(&format!("allocating {bytes} of the GPU's {total} bytes"), status)?;
            } else {
                let mut host = ptr::null_mut();
                let status = sys::cuMemHostAlloc(&mut host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP);
                check(&format!("pinning {bytes} bytes of host memory"), status)?;
                buffer.host = Some(host.cast());
                let status = sys::cuMemHostGetDevicePointer_v2(&mut buffer.address, host, 0);
                check("cuMemHostGetDevicePointer", status)?;
            }
        }
        Ok(buffer)
    }

    pub fn address(&self) -> sys::CUdeviceptr {
        self.address
    }

    pub fn host(&self) -> Option<*mut u8> {
        self.host
    }

    fn assert_inside(&self, offset: usize, bytes: usize) {
        let is_inside = offset.checked_add(bytes).is_some_and(|end| end <= self.bytes);
        assert!(is_inside, "a range reaches past its buffer");
    }

    pub fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        self.assert_inside(offset, data.len());
        if let Some(host) = self.host {
            // SAFETY: the range is inside the buffer, and the stream is idle between calls.
            unsafe { host.add(offset).copy_from(data.as_ptr(), data.len()) };
            return Ok(());
        }
        self.context.make_current()?;
        let (to, stream) = (self.address + offset as u64, self.context.stream);
        // SAFETY: the range is inside the buffer, and the copy ends before `data` is given back.
        check("cuMemcpyHtoDAsync", unsafe {
            sys::cuMemcpyHtoDAsync_v2(to, data.as_ptr().cast(), data.len(), stream)
        })?;
        self.context.synchronize()
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        self.assert_inside(offset, into.len());
        if let Some(host) = self.host {
            // SAFETY: the range is inside the buffer, and the stream is idle between calls.
            unsafe { host.add(offset).copy_to(into.as_mut_ptr(), into.len()) };
            return Ok(());
        }
        self.context.make_current()?;
        let (from, stream) = (self.address + offset as u64, self.context.stream);
        // SAFETY: the range is inside the buffer, and the copy ends before `into` is given back.
        check("cuMemcpyDtoHAsync", unsafe {
            sys::cuMemcpyDtoHAsync_v2(into.as_mut_ptr().cast(), from, into.len(), stream)
        })?;
        self.context.synchronize()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // Errors are ignored, because these calls fail after a fault, and the process is then about
        // to be replaced.
        let _ = self.context.make_current();
        // SAFETY: the memory is this buffer's own, and the stream is idle between calls.
        unsafe {
            if let Some(host) = self.host {
                sys::cuMemFreeHost(host.cast());
            } else if self.address != 0 {
                sys::cuMemFree_v2(self.address);
            }
        }
    }
}

/// Returns the GPU's address of a view's first byte. It panics if the view is not inside its
/// buffer, which the public fields of a view do not rule out.
pub fn address(view: &View<Buffer>) -> sys::CUdeviceptr {
    view.buffer.assert_inside(view.offset, view.bytes);
    view.buffer.address + view.offset as u64
}

/// Returns [`address`] as the pointer type that vendor libraries take.
pub fn pointer(view: &View<Buffer>) -> *mut c_void {
    address(view) as *mut c_void
}

/// Returns the argument at `index`, which must be a buffer in `place`.
pub fn buffer_in(
    launch: &Launch<impl Device<Buffer = Buffer>>,
    index: usize,
    place: Place,
) -> Result<&View<Buffer>> {
    let view = launch.buffer(index)?;
    if view.buffer.host.is_some() == (place == Place::Host) {
        return Ok(view);
    }
    let place = if place == Place::Host { "host" } else { "device" };
    let message = format!("argument {} of `{}` must be in {place} memory", index + 1, launch.entry);
    Err(ErrorKind::Failed.because(message))
}
