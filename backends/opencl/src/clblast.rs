//! CLBlast computes dot products, absolute sums and matrix products, if it is installed.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;
use std::sync::LazyLock;

use benchrun_api::blas::{Call, Operation, Slice};
use benchrun_api::{ErrorKind, Result, Type};
use libloading::Library;
use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::{CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE};
use opencl3::event::Event;
use opencl3::types::{cl_command_queue, cl_event, cl_mem};

use crate::buffer::Buffer;
use crate::command::Command;
use crate::context::Context;
use crate::error::ResultExt;

pub const FEATURE: &str = "clblast";

const ROW_MAJOR: c_int = 101;
const NO_TRANSPOSE: c_int = 111;

/// Statuses from this one down are CLBlast's own, and those above it are OpenCL's.
const FIRST_OWN_STATUS: c_int = -1007;
const STATUS_NO_DOUBLE_PRECISION: c_int = -2044;
const STATUS_INVALID_LOCAL_MEMORY_USAGE: c_int = -2046;

type QueuePointer = *mut cl_command_queue;
type EventOut = *mut cl_event;

// In these signatures a buffer is followed by its offset, and an input also by its stride or row
// length.
#[rustfmt::skip]
type Dot = unsafe extern "C" fn(
    usize, cl_mem, usize, cl_mem, usize, usize, cl_mem, usize, usize, QueuePointer, EventOut,
) -> c_int;
#[rustfmt::skip]
type Asum = unsafe extern "C" fn(
    usize, cl_mem, usize, cl_mem, usize, usize, QueuePointer, EventOut,
) -> c_int;
#[rustfmt::skip]
type Gemm<T> = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize,
    T, cl_mem, usize, usize, cl_mem, usize, usize,
    T, cl_mem, usize, usize, QueuePointer, EventOut,
) -> c_int;

/// CLBlast has one set of these routines for each element type.
struct Routines<T> {
    dot: Dot,
    asum: Asum,
    gemm: Gemm<T>,
}

static API: LazyLock<Option<(Routines<f32>, Routines<f64>)>> = LazyLock::new(|| {
    // SAFETY: CLBlast has no preconditions on loading, and `S` and `D` stand for these types.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libclblast.so.1").ok()?));
        Routines::load(library, 'S').zip(Routines::load(library, 'D'))
    }
});

impl<T: From<u8>> Routines<T> {
    /// # Safety
    /// `library` is CLBlast, and `letter` is its name for `T`.
    unsafe fn load(library: &'static Library, letter: char) -> Option<Self> {
        let name = |routine| format!("CLBlast{letter}{routine}");
        // SAFETY: the types are those of clblast_c.h, and the library is never unloaded.
        unsafe {
            Some(Self {
                dot: *library.get(name("dot").as_str()).ok()?,
                asum: *library.get(name("asum").as_str()).ok()?,
                gemm: *library.get(name("gemm").as_str()).ok()?,
            })
        }
    }

    /// # Safety
    /// - `T` is the element type of `call`.
    /// - The buffers of `call` stay alive until `queue` has finished.
    unsafe fn enqueue(&self, call: &Call<Buffer>, queue: &CommandQueue) -> Result<Event> {
        let [x, y, z] =
            call.views.each_ref().map(|view| view.buffer.sub_buffer(view.offset, view.bytes));
        let (x, y, z) = (x?, y?, z?);
        let (mut queue, mut event) = (queue.get(), ptr::null_mut());
        let (queue, event_out) = (&raw mut queue, &raw mut event);
        // SAFETY: a `Call` has buffers that cover its operation, and the caller keeps them alive.
        let status = unsafe {
            match call.operation {
                Operation::Dot(Slice { n, offset, stride }) => {
                    (self.dot)(n, z, 0, x, offset, stride, y, offset, stride, queue, event_out)
                }
                Operation::Asum(Slice { n, offset, stride }) => {
                    (self.asum)(n, z, 0, x, offset, stride, queue, event_out)
                }
                Operation::Matmul { m, k, n } => {
                    let (plain, one, zero) = (NO_TRANSPOSE, T::from(1), T::from(0));
                    (self.gemm)(
                        ROW_MAJOR, plain, plain, m, n, k, one, x, 0, k, y, 0, n, zero, z, 0, n,
                        queue, event_out,
                    )
                }
            }
        };
        let kind = match status {
            0 => return Ok(Event::new(event)),
            STATUS_NO_DOUBLE_PRECISION | STATUS_INVALID_LOCAL_MEMORY_USAGE => {
                ErrorKind::Unsupported
            }
            CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE => {
                return Err(ErrorKind::Unsupported
                    .because("CLBlast needs larger groups than this device allows"));
            }
            ..=FIRST_OWN_STATUS => ErrorKind::Failed,
            _ => return Err(status).or_cannot("run CLBlast"),
        };
        Err(kind.because(format!("CLBlast gave status {status}; look it up in clblast_c.h")))
    }
}

pub fn is_present() -> bool {
    API.is_some()
}

pub struct Clblast {
    api: &'static (Routines<f32>, Routines<f64>),
    call: Call<Buffer>,
}

impl Clblast {
    /// Runs the call once, since that is when CLBlast and the driver compile its kernels.
    pub fn prepare(context: &Context, call: Call<Buffer>) -> Result<Self> {
        let is_offered = context.info.features.iter().any(|feature| feature == FEATURE);
        let api = API.as_ref().filter(|_| is_offered).ok_or_else(|| {
            ErrorKind::Unsupported.because(
                "CLBlast needs libclblast.so.1 (on Debian: apt install libclblast1) and a device \
                 that is not simulated",
            )
        })?;
        let command = Self { api, call };
        // SAFETY: the next line waits for the queue while the command is still alive.
        let queued = unsafe { command.enqueue(&context.queue) };
        context.queue.finish().or_fault()?;
        queued.map(|_| command)
    }
}

impl Command for Clblast {
    unsafe fn enqueue(&self, queue: &CommandQueue) -> Result<Event> {
        // SAFETY: a `Call` is for f32 or f64, and the caller keeps it alive with this command.
        unsafe {
            match self.call.views[2].ty {
                Type::F32 => self.api.0.enqueue(&self.call, queue),
                _ => self.api.1.enqueue(&self.call, queue),
            }
        }
    }

    fn is_library_call(&self) -> bool {
        true
    }
}
