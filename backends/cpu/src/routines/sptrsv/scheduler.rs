//! The scheduler takes threads through a series of steps, each of which needs the one before to be
//! finished.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{hint, thread};

const SPINS_PER_YIELD: usize = 1 << 10;

/// A thread first takes its own part of a step, whose x its cache holds, and then any part that is
/// still unclaimed. A barrier would instead make every thread wait for one that has yet to get a
/// core.
pub struct StepScheduler {
    /// Each part has a count of the steps in which it has been claimed.
    claimed: Vec<Counter>,
    /// This counts the finished parts of all steps.
    finished: Counter,
}

#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// A claim counts its part as finished when it is dropped, so a thread that panics also releases
/// those that wait for it.
struct Claim<'a>(&'a Counter);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Ordering::Release);
    }
}

impl StepScheduler {
    pub fn new(parts: usize) -> Self {
        let claimed = (0..parts).map(|_| Counter::default()).collect();
        Self { claimed, finished: Counter::default() }
    }

    /// Returns once some thread has done `work` on each part.
    pub fn step(&self, step: usize, thread: usize, work: impl Fn(usize)) {
        let (parts, mut turn) = (self.claimed.len(), 0);
        while self.finished.0.load(Ordering::Acquire) < (step + 1) * parts {
            if turn < parts {
                let part = (thread + turn) % parts;
                let claim = |claims| (claims == step).then_some(step + 1);
                let claimed = &self.claimed[part].0;
                if claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_ok() {
                    let _claim = Claim(&self.finished);
                    work(part);
                }
            } else if turn % SPINS_PER_YIELD == 0 {
                thread::yield_now();
            } else {
                hint::spin_loop();
            }
            turn += 1;
        }
    }
}
