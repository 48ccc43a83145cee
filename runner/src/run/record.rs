//! What is known of one case so far.

use serde::{Deserialize, Serialize};

use super::RunStamp;
use super::schedule::Schedule;
use crate::base::interrupt;
use crate::base::note::Note;
use crate::base::outcome::{Failure, Status};
use crate::plan::Case;
use crate::worker::{LoadTimes, Sample};
use crate::workloads::Work;
use crate::workloads::validate::Errors;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The journal knows a case by this hash of everything that its result depends on.
    pub fingerprint: u64,
    /// This is the run that the record belongs to, where that may not be the journal's.
    pub stamp: Option<RunStamp>,
    pub failure: Option<Failure>,
    /// A verified case has passed the checked runs and every probe.
    pub verified: bool,
    /// The case failed in the few timed launches that plan its samples.
    pub failed_in_pilot: bool,
    pub notes: Vec<Note>,
    /// This is the report's `tolerance`.
    pub rule: String,
    /// These are the worst errors on the timed inputs, once those have been judged.
    pub errors: Option<Errors>,
    pub work: Option<Work>,
    pub device_bytes: Option<u64>,
    pub costs: Costs,
    /// A case that is not to be timed has no schedule.
    pub schedule: Option<Schedule>,
    pub rounds: Vec<Vec<Sample>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Costs {
    pub loading: LoadTimes,
    pub conversion_s: f64,
    pub download_s: f64,
}

impl Record {
    pub fn new(case: &Case) -> Self {
        Self { failure: case.rival.as_ref().err().cloned(), ..Self::default() }
    }

    pub fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn add_errors(&mut self, errors: Errors) {
        self.errors = Some(self.errors.unwrap_or_default().max(errors));
    }

    /// Returns the status of the failure, or `Ok` if there is none so far.
    pub fn status(&self) -> Status {
        self.failure.as_ref().map_or(Status::Ok, |failure| failure.status)
    }

    /// Returns whether the case has a time to report.
    pub fn is_timed(&self) -> bool {
        self.failure.is_none() && !self.rounds.is_empty()
    }

    pub fn awaits_verdict(&self) -> bool {
        self.failure.is_none() && !self.verified
    }

    /// Returns the case's schedule if `round` is the next one that it needs.
    pub fn due_in(&self, round: usize) -> Option<Schedule> {
        let is_next = self.failure.is_none() && self.verified && self.rounds.len() == round;
        self.schedule.filter(|schedule| is_next && round < schedule.rounds as usize)
    }

    pub fn awaits_round(&self) -> bool {
        self.due_in(self.rounds.len()).is_some()
    }

    /// Keeps the rounds that an interrupted case has, since each was followed by a check.
    pub fn cut_short(&mut self) {
        if self.status() == Status::Interrupted || !self.is_settled() {
            self.failure = self.rounds.is_empty().then(interrupt::failure);
            let planned = self.schedule.map_or(0, |schedule| schedule.rounds);
            self.note(Note::CutShort { rounds: self.rounds.len(), planned });
        }
    }

    pub fn is_settled(&self) -> bool {
        !self.awaits_verdict() && !self.awaits_round()
    }
}
