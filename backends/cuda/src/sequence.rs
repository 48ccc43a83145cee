//! A sequence runs and times the steps that were prepared from a list of launches.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Instant;

use benchrun_api::{Kernel, Result, Span};

use crate::context::Context;
use crate::once::get_or_try_init;
use crate::step::{self, Step};
use crate::support::SupportKernels;
use crate::timer::Timer;

pub struct Sequence {
    steps: Vec<Step>,
    context: Rc<Context>,
    support: Rc<SupportKernels>,
    /// A device's sequences share one timer, which the first of them to be timed makes.
    timer: Rc<OnceCell<Timer>>,
    blocking_timeouts: u32,
}

impl Sequence {
    pub(crate) fn new(
        steps: Vec<Step>,
        context: Rc<Context>,
        support: Rc<SupportKernels>,
        timer: Rc<OnceCell<Timer>>,
    ) -> Self {
        Self { steps, context, support, timer, blocking_timeouts: 0 }
    }
}

impl Kernel for Sequence {
    fn run(&mut self) -> Result<f64> {
        self.context.make_current()?;
        let start = Instant::now();
        step::run(&self.context, &self.steps)?;
        Ok(start.elapsed().as_secs_f64())
    }

    fn time(&mut self, repeats: u32) -> Result<Span> {
        self.context.make_current()?;
        let timer =
            get_or_try_init(&self.timer, || Timer::new(&self.context, self.support.program()?))?;
        timer.time((0..repeats).flat_map(|_| &self.steps), &mut self.blocking_timeouts)
    }

    fn had_launch_gaps(&self) -> bool {
        self.blocking_timeouts > 0
    }
}
