//! Buffers, programs and sequences share one context with their device.
#![allow(unsafe_code)]

use std::ptr;
use std::rc::Rc;

use benchrun_api::{ErrorKind, Result};

use crate::driver::{Gpu, check};
use crate::sys;

/// This holds the GPU's primary context, which vendor libraries also use, and the one stream that
/// all work goes through. Both last as long as the process.
pub struct Context {
    pub gpu: &'static Gpu,
    pub stream: sys::CUstream,
    handle: sys::CUcontext,
}

impl Context {
    pub fn open(gpu: &'static Gpu) -> Result<Rc<Self>> {
        let (mut handle, mut stream) = (ptr::null_mut(), ptr::null_mut());
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: each call writes one handle, or is given the one just made.
        unsafe {
            let retained = sys::cuDevicePrimaryCtxRetain(&mut handle, gpu.handle);
            check("cuDevicePrimaryCtxRetain", retained).map_err(|error| {
                ErrorKind::Unavailable.because(format!(
                    "{} cannot be opened ({error}); see in nvidia-smi whether it is in use",
                    gpu.name
                ))
            })?;
            check("cuCtxSetCurrent", sys::cuCtxSetCurrent(handle))?;
            check("cuStreamCreate", sys::cuStreamCreate(&mut stream, flags))?;
        }
        Ok(Rc::new(Self { gpu, stream, handle }))
    }

    /// Directs the driver calls that follow at this GPU, as a process may have opened several.
    pub fn make_current(&self) -> Result<()> {
        // SAFETY: the context is never released.
        check("cuCtxSetCurrent", unsafe { sys::cuCtxSetCurrent(self.handle) })
    }

    /// Waits for everything on the stream.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        check("cuStreamSynchronize", unsafe { sys::cuStreamSynchronize(self.stream) })
    }
}
