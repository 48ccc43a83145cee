//! Runs and times a prepared sequence of commands.
#![allow(unsafe_code)]

use std::rc::Rc;
use std::time::Instant;

use benchrun_api::{Kernel, Result, Span};
use opencl3::command_queue::CommandQueue;
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};

use crate::command::Command;
use crate::context::Context;
use crate::error::Status;

/// The most commands that wait behind a [`Gate`]. A driver's queue is finite, and an enqueue that
/// waited for room in a held queue would wait for ever.
const MAX_HELD: usize = 256;

pub struct Sequence {
    commands: Vec<Box<dyn Command>>,
    /// Whether to queue commands before the first may start, so that a GPU never waits for the
    /// host inside a span. On a CPU the host's work is part of the cost either way.
    pub hold_queue: bool,
    context: Rc<Context>,
}

/// The events of the first command and, if there are more, of the last.
type Ends = (Option<Event>, Option<Event>);

impl Sequence {
    pub fn new(context: &Rc<Context>, commands: Vec<Box<dyn Command>>) -> Self {
        let is_gpu = !context.info.is_cpu && !context.info.simulated;
        let hold_queue = is_gpu && !commands.iter().any(|command| command.may_block());
        Self { commands, hold_queue, context: Rc::clone(context) }
    }

    /// # Safety
    /// - The caller waits for the queue before it does anything else, even if this call fails.
    unsafe fn enqueue(&self, repeats: u32, mut gate: Option<Gate>) -> Result<Ends> {
        let (mut first, mut last) = (None, None);
        if self.commands.first().is_some_and(|command| command.has_several_kernels()) {
            // SAFETY: the marker waits for no events.
            let marker = unsafe { self.context.queue.enqueue_marker_with_wait_list(&[]) };
            first = Some(marker.or_cannot("mark the start of a span")?);
        }
        for (index, command) in (0..repeats).flat_map(|_| &self.commands).enumerate() {
            if index == MAX_HELD {
                drop(gate.take());
            }
            let end = if first.is_none() { &mut first } else { &mut last };
            // SAFETY: `self` owns the command, and the caller waits for the queue next.
            *end = Some(unsafe { command.enqueue(&self.context.queue) }?);
        }
        Ok((first, last))
    }

    /// Also returns the host's seconds.
    fn complete(&self, repeats: u32, gate: Option<Gate>) -> Result<(Ends, f64)> {
        let start = Instant::now();
        // SAFETY: the next line waits for the queue, whether or not every command was accepted.
        let ends = unsafe { self.enqueue(repeats, gate) };
        self.context.queue.finish().or_fault()?;
        let seconds = start.elapsed().as_secs_f64();
        let (first, last) = ends?;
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
        Ok(self.complete(1, None)?.1)
    }

    fn time(&mut self, repeats: u32) -> Result<Span> {
        let gate = self.hold_queue.then(|| Gate::close(&self.context)).transpose()?;
        let ((first, last), wall_seconds) = self.complete(repeats, gate)?;
        let mut nanoseconds = 0;
        if let Some(first) = &first {
            let action = "read the device's clock";
            let start = first.profiling_command_start().or_cannot(action)?;
            let end = last.as_ref().unwrap_or(first).profiling_command_end().or_cannot(action)?;
            nanoseconds = end.saturating_sub(start);
        }
        Ok(Span {
            seconds: nanoseconds as f64 * 1e-9,
            wall_seconds: (!self.hold_queue).then_some(wall_seconds),
            throttled: false,
        })
    }
}

/// Holds back the commands queued after it until it is dropped.
struct Gate<'a> {
    event: Event,
    queue: &'a CommandQueue,
}

impl<'a> Gate<'a> {
    fn close(context: &'a Context) -> Result<Self> {
        let action = "hold the queue";
        let event = Event::new(create_user_event(context.handle.get()).or_cannot(action)?);
        let gate = Self { event, queue: &context.queue };
        // SAFETY: the event is of the queue's context, and dropping the gate completes it.
        unsafe { gate.queue.enqueue_barrier_with_wait_list(&[gate.event.get()]) }
            .or_cannot(action)?;
        Ok(gate)
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        // A driver may keep commands on the host until a flush. Whatever makes either call fail
        // also fails the wait that follows.
        let _ = self.queue.flush();
        let _ = set_user_event_status(self.event.get(), CL_COMPLETE);
    }
}
