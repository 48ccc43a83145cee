//! A step queues work on the stream. All checking is done when the step is made.

use benchrun_api::Result;

/// Queues its work and does not wait. It holds everything that the work uses.
pub type Step = Box<dyn Fn() -> Result<()>>;

/// Makes `step` keep `resource` alive.
pub fn holding(step: Step, resource: impl Sized + 'static) -> Step {
    Box::new(move || {
        let _held = &resource;
        step()
    })
}
