//! This module sorts OpenCL's status codes into the kinds of error that the runner tells apart.

use benchrun_api::{Error, ErrorKind, Result};
use opencl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_INVALID_BUFFER_SIZE,
    CL_INVALID_COMMAND_QUEUE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    CL_OUT_OF_RESOURCES, ClError,
};

use crate::pocl;

/// NVIDIA's driver gives this code for an access to an illegal address.
const NVIDIA_ILLEGAL_ACCESS: i32 = -9999;

pub trait ResultExt<T> {
    /// Converts the error of a call that runs no kernel. `action` completes the sentence "OpenCL
    /// could not ...".
    fn or_cannot(self, action: &str) -> Result<T>;

    /// Converts the error of a call that waits for kernels. In such a call, `CL_OUT_OF_RESOURCES`
    /// means that a kernel faulted, and not that the device has no room.
    fn or_fault(self) -> Result<T>;
}

impl<T, E: Into<ClError>> ResultExt<T> for std::result::Result<T, E> {
    fn or_cannot(self, action: &str) -> Result<T> {
        self.map_err(|error| failed_call(error.into().0, action))
    }

    fn or_fault(self) -> Result<T> {
        self.map_err(|error| match error.into().0 {
            code if is_out_of_memory(code) => failed_call(code, "run the kernel"),
            code => fault(code),
        })
    }
}

fn is_out_of_memory(code: i32) -> bool {
    [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_INVALID_BUFFER_SIZE]
        .contains(&code)
}

fn failed_call(code: i32, action: &str) -> Error {
    let message = format!("OpenCL could not {action}: {} ({code})", ClError(code));
    match code {
        // Every queue here is valid until a fault kills it.
        CL_INVALID_COMMAND_QUEUE
        | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        | NVIDIA_ILLEGAL_ACCESS => fault(code),
        _ if code == CL_OUT_OF_RESOURCES || is_out_of_memory(code) => ErrorKind::Unsupported
            .because(format!("{message}; the device has no room, so try a smaller size")),
        // A library builds its kernels inside its own calls.
        CL_BUILD_PROGRAM_FAILURE => ErrorKind::Failed.because(pocl::with_cache_fault(&message)),
        _ => ErrorKind::Failed.because(message),
    }
}

fn fault(code: i32) -> Error {
    ErrorKind::Fault.because(format!(
        "the device faulted: {} ({code}); look for an access outside a buffer",
        ClError(code)
    ))
}
