//! The timer times steps by the GPU's clock, and keeps the host's launch gaps out.
//!
//! A host queues launches more slowly than a GPU runs short ones, so two events around them would
//! time the host. Instead the events and the steps are queued behind a blocking kernel, as in
//! nvbench, which spins until the host has queued them all.
#![allow(unsafe_code)]

use std::ptr;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use benchrun_api::{ErrorKind, Place, Result, Span};

use crate::buffer::Buffer;
use crate::context::Context;
use crate::driver::check;
use crate::nvml::Clock;
use crate::program::{Geometry, Program};
use crate::step::Step;
use crate::sys::{self, CUevent, ElapsedTime};

/// At most this many steps wait behind one blocking kernel. The driver blocks the host once about a
/// thousand launches are pending, and one step of a vendor library can be several launches.
const BATCH_STEPS: usize = 200;

/// A blocking kernel times out after about a tenth of a second, which is a hundred times as long as
/// queueing a batch takes.
const TIMEOUT_CYCLES: u64 = 200_000_000;

/// A blocking kernel times out once when a library loads a kernel lazily. When this many do in a
/// row, launches are synchronous (under `CUDA_LAUNCH_BLOCKING` or a profiler), and blocking only
/// wastes time.
const MAX_TIMEOUTS: u32 = 3;

/// A timer never destroys its events, because its device lasts as long as the process.
pub struct Timer {
    context: Rc<Context>,
    start: CUevent,
    stop: CUevent,
    elapsed_time: ElapsedTime,
    blocking_kernel: Step,
    flags: Buffer,
    clock: Option<Clock>,
}

impl Timer {
    pub fn new(context: &Rc<Context>, support: &Rc<Program>) -> Result<Self> {
        let flags = Buffer::allocate(context, size_of::<[AtomicU32; 2]>(), Place::Host)?;
        let args = vec![flags.address(), TIMEOUT_CYCLES];
        let (mut start, mut stop) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: each call writes one handle.
        unsafe {
            check("cuEventCreate", sys::cuEventCreate(&mut start, 0))?;
            check("cuEventCreate", sys::cuEventCreate(&mut stop, 0))?;
        }
        let elapsed_time = sys::elapsed_time()
            .ok_or_else(|| ErrorKind::Failed.because("the driver has no cuEventElapsedTime"))?;
        // SAFETY: the address is that of `flags`, which the timer keeps as long as the step.
        let blocking_kernel =
            unsafe { support.step("blocking_kernel", Geometry::linear(1, 1), args) }?;
        Ok(Self {
            context: Rc::clone(context),
            start,
            stop,
            elapsed_time,
            blocking_kernel,
            flags,
            clock: Clock::open(context.gpu),
        })
    }

    /// Times `steps`. `timeouts` counts how many of this sequence's spans in a row have had a
    /// blocking kernel time out.
    pub fn time<'a>(
        &self,
        steps: impl Iterator<Item = &'a Step>,
        timeouts: &mut u32,
    ) -> Result<Span> {
        let mut span = Span::default();
        if *timeouts < MAX_TIMEOUTS {
            let (mut steps, mut any_timed_out) = (steps.peekable(), false);
            while steps.peek().is_some() {
                let (seconds, timed_out) = self.time_batch(steps.by_ref().take(BATCH_STEPS))?;
                span.seconds += seconds;
                any_timed_out |= timed_out;
            }
            *timeouts = if any_timed_out { *timeouts + 1 } else { 0 };
        } else {
            let begun = Instant::now();
            // SAFETY: the next line waits for the stream.
            let queued = unsafe { self.enqueue(steps) };
            self.context.synchronize().and(queued)?;
            span.wall_seconds = Some(begun.elapsed().as_secs_f64());
            span.seconds = self.seconds()?;
        }
        span.throttled = self.clock.as_ref().is_some_and(Clock::is_throttled);
        Ok(span)
    }

    /// Returns the seconds, and whether the blocking kernel timed out.
    fn time_batch<'a>(&self, steps: impl Iterator<Item = &'a Step>) -> Result<(f64, bool)> {
        let host = self.flags.host().expect("the flags are in host memory");
        // SAFETY: the buffer is page-aligned and this large, and the blocking kernel's accesses are
        // volatile.
        let [released, timed_out] = unsafe { &*host.cast::<[AtomicU32; 2]>() };
        released.store(0, SeqCst);
        timed_out.store(0, SeqCst);
        // SAFETY: the host touches only the flags, atomically, before it waits for the stream.
        let queued = unsafe { self.blocking_kernel.enqueue().and_then(|()| self.enqueue(steps)) };
        released.store(1, SeqCst);
        self.context.synchronize().and(queued)?;
        Ok((self.seconds()?, timed_out.load(SeqCst) != 0))
    }

    /// # Safety
    /// - The caller keeps the contract of [`Step::enqueue`] for each step.
    unsafe fn enqueue<'a>(&self, mut steps: impl Iterator<Item = &'a Step>) -> Result<()> {
        let record = |event| {
            // SAFETY: the events and the stream are never destroyed.
            check("cuEventRecord", unsafe { sys::cuEventRecord(event, self.context.stream) })
        };
        record(self.start)?;
        // SAFETY: the caller keeps this contract.
        steps.try_for_each(|step| unsafe { step.enqueue() })?;
        record(self.stop)
    }

    fn seconds(&self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: the events are never destroyed, and the call writes one float.
        let status = unsafe { (self.elapsed_time)(&mut milliseconds, self.start, self.stop) };
        check("cuEventElapsedTime", status).map(|()| f64::from(milliseconds) / 1e3)
    }
}
