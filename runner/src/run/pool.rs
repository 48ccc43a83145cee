//! Keeps one worker for each device, and replaces it after any failure that may have harmed it.

use std::collections::HashMap;

use crate::base::outcome::{Attempt, Status};
use crate::device::{Device, Sanitizer};
use crate::plan::Case;
use crate::worker::{Worker, sanitizer};

/// A kernel under a sanitizer may take this many times the spec's `timeout`.
const SANITIZER_SLOWDOWN: u32 = 10;

/// Dropping the pool ends its workers.
#[derive(Default)]
pub struct WorkerPool {
    workers: HashMap<(String, Option<Sanitizer>), Worker>,
    /// The worker printed this during the last visit.
    pub printed: String,
    /// `check` has given up on these kernels, each at the size where it timed out.
    pub hung: HashMap<String, String>,
    /// Under a sanitizer that reports at exit, each visit gets a worker of its own. That is slow,
    /// but it shows whose the findings are.
    shares_no_watched_worker: bool,
    /// A sanitizer said this as it ended, of one of the several cases that it had watched.
    late_finding: Option<String>,
}

impl WorkerPool {
    pub fn new(shares_no_watched_worker: bool) -> Self {
        Self { shares_no_watched_worker, ..Self::default() }
    }

    /// Ends the workers, and returns any finding that could not be tied to its case.
    pub fn finish(mut self) -> Option<String> {
        for ((_, sanitizer), worker) in std::mem::take(&mut self.workers) {
            if sanitizer.as_ref().is_some_and(Sanitizer::reports_at_exit) {
                self.note_last_words(&worker.finish());
            }
        }
        self.late_finding
    }

    /// Lets `visit` load a plan on the case's device and use it, once under each sanitizer.
    pub fn visit<T>(
        &mut self,
        case: &Case,
        mut visit: impl FnMut(&mut Worker) -> Attempt<T>,
    ) -> Attempt<T> {
        let device = &case.runnable()?.device;
        let mut sanitizers = device.sanitizers().iter();
        let slowdown = if sanitizers.len() > 0 { SANITIZER_SLOWDOWN } else { 1 };
        let mut visit = |worker: &mut Worker| {
            worker.timeout = case.settings.timeout * slowdown;
            // Freeing is part of the visit, as that is when a damaged heap shows.
            visit(worker).and_then(|value| worker.unload().map(|()| value))
        };
        let first = self.visit_under(device, sanitizers.next(), &mut visit)?;
        sanitizers.try_fold(first, |_, next| self.visit_under(device, Some(next), &mut visit))
    }

    /// Lets `visit` use the workers of several devices at once, in the order of `devices`. None of
    /// them outlives a failure. Nothing is tried again, as the failure may be any kernel's.
    pub fn visit_together<T>(
        &mut self,
        devices: &[&Device],
        visit: impl FnOnce(&mut [&mut Worker]) -> Attempt<T>,
    ) -> Attempt<T> {
        let key = |device: &Device| (device.id.clone(), None);
        let take = |device: &&Device| {
            self.workers.remove(&key(device)).map_or_else(|| Worker::open(device, None), Ok)
        };
        let mut workers = devices.iter().map(take).collect::<Attempt<Vec<_>>>()?;
        let value = visit(&mut Vec::from_iter(&mut workers))?;
        for (device, mut worker) in devices.iter().zip(workers) {
            worker.unload()?;
            self.workers.insert(key(device), worker);
        }
        Ok(value)
    }

    /// Takes in a worker that was started in advance.
    pub fn adopt(&mut self, device: &Device, worker: Worker) {
        self.workers.insert((device.id.clone(), None), worker);
    }

    /// Ends the worker of a device on which a kernel has gone wrong.
    pub fn retire(&mut self, device: &Device) {
        self.workers.remove(&(device.id.clone(), None));
    }

    /// Returns how long the living workers have spent on starting and on builds.
    pub fn overhead_s(&self) -> f64 {
        self.workers.values().map(|worker| worker.overhead_s).sum()
    }

    /// A fault can damage a process, or surface only in a later case. So no worker outlives a
    /// failure, and a case is blamed for a crash only if it crashes alone in a fresh worker.
    fn visit_under<T>(
        &mut self,
        device: &Device,
        sanitizer: Option<&Sanitizer>,
        visit: &mut dyn FnMut(&mut Worker) -> Attempt<T>,
    ) -> Attempt<T> {
        let key = (device.id.clone(), sanitizer.cloned());
        let is_watched = sanitizer.is_some() || device.facts.simulated;
        let reports_late = sanitizer.is_some_and(Sanitizer::reports_at_exit);
        loop {
            let used = self.workers.remove(&key);
            let is_fresh = used.is_none();
            let mut worker = used.map_or_else(|| Worker::open(device, sanitizer), Ok)?;
            let result = visit(&mut worker);
            self.printed = worker.take_log();
            let status = Status::of(&result);
            let is_sound = !(is_watched && sanitizer::finding(&self.printed).is_some())
                && match status {
                    Status::Ok => true,
                    // A case that was refused ran no kernel, so the process is as sound as it was.
                    // It may have left buffers behind, which the next case must not share.
                    Status::Skipped | Status::BuildFailed => worker.unload().is_ok(),
                    _ => false,
                };
            let must_end = reports_late
                && (self.shares_no_watched_worker || sanitizer::trouble(&self.printed).is_some());
            if is_sound && !must_end {
                self.workers.insert(key, worker);
                return result;
            }
            if reports_late && status != Status::Timeout {
                let last_words = worker.finish();
                match is_fresh {
                    true => self.printed += &last_words,
                    false => self.note_last_words(&last_words),
                }
            }
            if is_watched && let Some(finding) = sanitizer::finding(&self.printed) {
                self.printed.clear();
                return Err(Status::Wrong.because(finding));
            }
            let trouble = sanitizer::trouble(&self.printed).filter(|_| reports_late);
            match (status, trouble) {
                // A worker that ran out of memory is skipped, and earlier cases had their part in it.
                (Status::Crashed | Status::Skipped, _) if !is_fresh => {}
                (Status::Ok, Some(trouble)) => return Err(Status::Error.because(trouble)),
                _ => return result,
            }
        }
    }

    fn note_last_words(&mut self, log: &str) {
        let said = || sanitizer::finding(log).or_else(|| sanitizer::trouble(log));
        self.late_finding = self.late_finding.take().or_else(said);
    }
}
