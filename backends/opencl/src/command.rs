//! A sequence treats kernel launches, copies and library calls alike, as commands.
#![allow(unsafe_code)]

use benchrun_api::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;

/// A command is one step of a sequence. It owns whatever the device uses while it runs.
pub trait Command {
    /// Queues the work without waiting for it, and returns an event that completes when it is done.
    ///
    /// # Safety
    /// - The command stays alive until `queue` has finished, even if this call fails.
    /// - Until then, the host neither reads nor writes a host buffer that the command uses.
    unsafe fn enqueue(&self, queue: &CommandQueue) -> Result<Event>;

    /// Returns whether the driver might wait for the device inside `enqueue`. Such a command would
    /// never return from a blocked queue.
    fn may_wait_for_device(&self) -> bool {
        false
    }

    /// Returns whether the command is a library's call. That can run several kernels, of which its
    /// event covers only the last.
    fn is_library_call(&self) -> bool {
        false
    }
}
