//! A step queues work on the stream. All checking is done when the step is made.
#![allow(unsafe_code)]

use benchrun_api::Result;

use crate::context::Context;

/// A step owns everything that its work uses.
pub struct Step(Box<dyn Fn() -> Result<()>>);

impl Step {
    pub fn new(enqueue: impl Fn() -> Result<()> + 'static) -> Self {
        Self(Box::new(enqueue))
    }

    /// Makes the step keep `resource` alive.
    pub fn owning(self, resource: impl Sized + 'static) -> Self {
        Self::new(move || {
            let _owned = &resource;
            (self.0)()
        })
    }

    /// Queues the work and returns without waiting for it.
    ///
    /// # Safety
    /// - The step stays alive until the stream has finished, even if this call fails.
    /// - Until then, the host makes no plain access to a host buffer that the step uses.
    pub unsafe fn enqueue(&self) -> Result<()> {
        (self.0)()
    }
}

/// Queues steps that were made for `context`, and waits for them.
pub fn run(context: &Context, steps: &[Step]) -> Result<()> {
    // SAFETY: the next line waits for the stream, whether or not every step was accepted.
    let queued = steps.iter().try_for_each(|step| unsafe { step.enqueue() });
    context.synchronize().and(queued)
}
