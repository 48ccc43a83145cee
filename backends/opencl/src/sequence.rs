//! A sequence runs and times the commands that were prepared from a list of launches.
#![allow(unsafe_code)]

use std::rc::Rc;
use std::time::Instant;

use benchrun_api::{Kernel, Result, Span};
use opencl3::command_queue::CommandQueue;
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};

use crate::command::Command;
use crate::context::Context;
use crate::error::ResultExt;

/// At most this many commands wait behind a [`BlockingEvent`]. A driver's queue is finite, and an
/// enqueue that waited for room in a blocked queue would wait for ever.
const MAX_BLOCKED_COMMANDS: usize = 256;

pub struct Sequence {
    commands: Vec<Box<dyn Command>>,
    /// If this is set, commands are queued before the first may start, so that a GPU never waits
    /// for the host inside a span. On a CPU the host's work is part of the cost either way.
    pub block_queue: bool,
    context: Rc<Context>,
}

/// A span is read from the event of the first command and, if there are more, that of the last.
type SpanEvents = (Option<Event>, Option<Event>);

impl Sequence {
    pub fn new(context: &Rc<Context>, commands: Vec<Box<dyn Command>>) -> Self {
        let is_gpu = !context.info.is_cpu && !context.info.simulated;
        let block_queue = is_gpu && !commands.iter().any(|command| command.may_wait_for_device());
        Self { commands, block_queue, context: Rc::clone(context) }
    }

    /// # Safety
    /// - The caller waits for the queue before it does anything else, even if this call fails.
    unsafe fn enqueue(
        &self,
        repeats: u32,
        mut blocking_event: Option<BlockingEvent>,
    ) -> Result<SpanEvents> {
        let (mut first, mut last) = (None, None);
        if self.commands.first().is_some_and(|command| command.has_several_kernels()) {
            // SAFETY: the marker waits for no events.
            let marker = unsafe { self.context.queue.enqueue_marker_with_wait_list(&[]) };
            first = Some(marker.or_cannot("mark the start of a span")?);
        }
        for (index, command) in (0..repeats).flat_map(|_| &self.commands).enumerate() {
            if index == MAX_BLOCKED_COMMANDS {
                drop(blocking_event.take());
            }
            let end = if first.is_none() { &mut first } else { &mut last };
            // SAFETY: `self` owns the command, and the caller waits for the queue next.
            *end = Some(unsafe { command.enqueue(&self.context.queue) }?);
        }
        Ok((first, last))
    }

    /// Runs the commands `repeats` times, and returns the span's events and the host's seconds.
    fn run_and_wait(
        &self,
        repeats: u32,
        blocking_event: Option<BlockingEvent>,
    ) -> Result<(SpanEvents, f64)> {
        let start = Instant::now();
        // SAFETY: the next line waits for the queue, whether or not every command was accepted.
        let events = unsafe { self.enqueue(repeats, blocking_event) };
        self.context.queue.finish().or_fault()?;
        let seconds = start.elapsed().as_secs_f64();
        let (first, last) = events?;
        // `clFinish` need not report a command that failed.
        for event in first.iter().chain(&last) {
            let status = event.command_execution_status().or_fault()?.0;
            if status < 0 { Err(status) } else { Ok(()) }.or_fault()?;
        }
        Ok(((first, last), seconds))
    }
}

impl Kernel for Sequence {
    fn run(&mut self) -> Result<f64> {
        Ok(self.run_and_wait(1, None)?.1)
    }

    fn time(&mut self, repeats: u32) -> Result<Span> {
        let blocking_event =
            self.block_queue.then(|| BlockingEvent::new(&self.context)).transpose()?;
        let ((first, last), wall_seconds) = self.run_and_wait(repeats, blocking_event)?;
        let mut nanoseconds = 0;
        if let Some(first) = &first {
            let action = "read the device's clock";
            let start = first.profiling_command_start().or_cannot(action)?;
            let end = last.as_ref().unwrap_or(first).profiling_command_end().or_cannot(action)?;
            nanoseconds = end.saturating_sub(start);
        }
        Ok(Span {
            seconds: nanoseconds as f64 * 1e-9,
            wall_seconds: (!self.block_queue).then_some(wall_seconds),
            throttled: false,
        })
    }
}

/// This user event holds the queue: the commands queued after it cannot start until it is dropped.
struct BlockingEvent<'a> {
    event: Event,
    queue: &'a CommandQueue,
}

impl<'a> BlockingEvent<'a> {
    fn new(context: &'a Context) -> Result<Self> {
        let action = "hold the queue";
        let event = Event::new(create_user_event(context.handle.get()).or_cannot(action)?);
        let blocking_event = Self { event, queue: &context.queue };
        // SAFETY: the event belongs to the queue's context, and dropping `blocking_event` completes
        // it.
        unsafe {
            blocking_event.queue.enqueue_barrier_with_wait_list(&[blocking_event.event.get()])
        }
        .or_cannot(action)?;
        Ok(blocking_event)
    }
}

impl Drop for BlockingEvent<'_> {
    fn drop(&mut self) {
        // A driver may keep commands on the host until a flush. Errors are ignored here, because
        // whatever makes either call fail also fails the wait that follows.
        let _ = self.queue.flush();
        let _ = set_user_event_status(self.event.get(), CL_COMPLETE);
    }
}
