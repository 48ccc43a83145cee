//! A sequence treats kernel launches, copies and library calls alike, as commands.
#![allow(unsafe_code)]

use benchrun_api::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;

/// One step of a sequence. It owns whatever the device uses while it runs.
pub trait Command {
    /// Returns without waiting for the device. The event ends with the command's work.
    ///
    /// # Safety
    /// - The command stays alive until `queue` has finished, even if this call fails.
    /// - Until then, the host neither reads nor writes a host buffer that the command uses.
    unsafe fn enqueue(&self, queue: &CommandQueue) -> Result<Event>;

    /// Whether a driver might wait for the device in `enqueue` all the same.
    fn may_wait_for_device(&self) -> bool {
        false
    }

    /// Whether the event is only that of the last of several kernels, so that a span which began
    /// with it would miss the others.
    fn has_several_kernels(&self) -> bool {
        false
    }
}
