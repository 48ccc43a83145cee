//! One worker for each device, replaced after any failure.

use std::collections::HashMap;

use crate::cases::{Case, Rival};
use crate::interrupt;
use crate::outcome::{Attempt, Status};
use crate::worker::Worker;

/// Dropping it ends the workers.
#[derive(Default)]
pub struct Pool {
    workers: HashMap<String, Worker>,
    /// What the worker printed during the last visit.
    pub printed: String,
}

impl Pool {
    /// Lets `visit` load a plan on the rival's device and use it.
    ///
    /// A fault can poison a process, or surface only in a later case. So no worker outlives a
    /// failure, and a case is blamed for a crash only if it crashes alone in a fresh worker.
    pub fn visit<T>(
        &mut self,
        case: &Case,
        rival: &Rival,
        mut visit: impl FnMut(&mut Worker) -> Attempt<T>,
    ) -> Attempt<T> {
        loop {
            if interrupt::requested() {
                return Err(interrupt::failure());
            }
            let used = self.workers.remove(&rival.device.id);
            let is_fresh = used.is_none();
            let mut worker = used.map_or_else(|| Worker::open(&rival.device), Ok)?;
            worker.timeout = case.settings.timeout;
            // Freeing is part of the visit, as that is when a damaged heap shows.
            let result = visit(&mut worker).and_then(|value| worker.unload().map(|()| value));
            self.printed = worker.take_log();
            match result.as_ref().map_err(|failure| failure.status) {
                Ok(_) | Err(Status::Skipped) => {
                    _ = self.workers.insert(rival.device.id.clone(), worker)
                }
                Err(Status::Crashed) if !is_fresh => continue,
                Err(_) => {}
            }
            return result;
        }
    }
}
