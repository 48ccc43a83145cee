//! One worker for each device, replaced after any failure that may have harmed it.

use std::collections::HashMap;

use crate::base::interrupt;
use crate::base::outcome::{Attempt, Status};
use crate::device::Device;
use crate::plan::{Case, Rival};
use crate::worker::sanitizer::{self, Sanitizer};
use crate::worker::{Buffers, Worker};

/// How much longer than the spec's `timeout` a kernel may take under a sanitizer.
const SANITIZER_PATIENCE: u32 = 10;

/// Dropping it ends the workers.
#[derive(Default)]
pub struct Pool {
    workers: HashMap<(String, Option<Sanitizer>), Worker>,
    /// What the worker printed during the last visit.
    pub printed: String,
    /// Kernels that `check` has given up on, and the size at which each timed out.
    pub hung: HashMap<String, String>,
}

impl Pool {
    /// Lets `visit` load a plan on the rival's device and use it, once under each sanitizer.
    pub fn visit<T>(
        &mut self,
        case: &Case,
        rival: &Rival,
        afterwards: Buffers,
        mut visit: impl FnMut(&mut Worker) -> Attempt<T>,
    ) -> Attempt<T> {
        let (device, mut sanitizers) = (&rival.device, rival.device.sanitizers().iter());
        let timeout =
            case.settings.timeout * if sanitizers.len() > 0 { SANITIZER_PATIENCE } else { 1 };
        let mut visit = |worker: &mut Worker| {
            worker.timeout = timeout;
            // Freeing is part of the visit, as that is when a damaged heap shows.
            visit(worker).and_then(|value| worker.unload(afterwards).map(|()| value))
        };
        let first = self.visit_under(device, sanitizers.next(), &mut visit)?;
        sanitizers.try_fold(first, |_, next| self.visit_under(device, Some(next), &mut visit))
    }

    /// A fault can poison a process, or surface only in a later case. So no worker outlives a
    /// failure, and a case is blamed for a crash only if it crashes alone in a fresh worker.
    fn visit_under<T>(
        &mut self,
        device: &Device,
        sanitizer: Option<&Sanitizer>,
        visit: &mut dyn FnMut(&mut Worker) -> Attempt<T>,
    ) -> Attempt<T> {
        let key = (device.id.clone(), sanitizer.cloned());
        loop {
            if interrupt::requested() {
                return Err(interrupt::failure());
            }
            let used = self.workers.remove(&key);
            let is_fresh = used.is_none();
            let mut worker = used.map_or_else(|| Worker::open(device, sanitizer), Ok)?;
            let result = visit(&mut worker);
            self.printed = worker.take_log();
            if let Some(finding) = sanitizer::finding(&self.printed)
                .filter(|_| sanitizer.is_some() || device.facts.simulated)
            {
                self.printed.clear();
                return Err(Status::Wrong.because(finding));
            }
            match result.as_ref().map_err(|failure| failure.status) {
                // A case that was refused ran no kernel, so the process is as sound as it was.
                Ok(_) | Err(Status::Skipped | Status::BuildFailed) => {
                    _ = self.workers.insert(key, worker)
                }
                Err(Status::Crashed) if !is_fresh => continue,
                Err(_) => {}
            }
            return result;
        }
    }
}
