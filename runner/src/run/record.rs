//! What is known of one case so far.

use serde::{Deserialize, Serialize};

use super::Stamp;
use crate::base::interrupt;
use crate::base::outcome::{Failure, Status};
use crate::plan::Case;
use crate::worker::{Loaded, Pace, Sample};
use crate::workloads::Work;
use crate::workloads::validate::Errors;

/// Starts the note on a case that has only some of its rounds.
pub const CUT_SHORT: &str = "interrupted after";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// Of everything that the result depends on, for the journal.
    pub fingerprint: u64,
    /// The run that it belongs to, where that may not be the journal's.
    pub stamp: Option<Stamp>,
    pub failure: Option<Failure>,
    /// It has passed the checked runs and every probe.
    pub verified: bool,
    /// For the `message` of a case that did not fail.
    pub notes: Vec<String>,
    /// The report's `tolerance`.
    pub rule: String,
    /// On the timed inputs, once they have been judged.
    pub errors: Option<Errors>,
    pub work: Option<Work>,
    pub device_bytes: Option<u64>,
    pub costs: Costs,
    /// `None` for a case that is not to be timed.
    pub schedule: Option<Schedule>,
    pub rounds: Vec<Vec<Sample>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Costs {
    pub loaded: Loaded,
    pub conversion_s: f64,
    pub download_s: f64,
}

/// How a case's samples are spread over its rounds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Schedule {
    pub rounds: u32,
    /// With the samples of all rounds.
    pub pace: Pace,
}

impl Schedule {
    pub fn pace_of(self, round: u32) -> Pace {
        let (each, spare) = (self.pace.samples / self.rounds, self.pace.samples % self.rounds);
        Pace { samples: each + u32::from(round < spare), ..self.pace }
    }
}

impl Record {
    pub fn new(case: &Case) -> Self {
        Self { failure: case.rival.as_ref().err().cloned(), ..Self::default() }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.failure = Some(failure);
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// It has a time to report.
    pub fn is_timed(&self) -> bool {
        self.failure.is_none() && !self.rounds.is_empty()
    }

    pub fn awaits_verdict(&self) -> bool {
        self.failure.is_none() && !self.verified
    }

    pub fn awaits_round(&self) -> bool {
        self.failure.is_none()
            && self.verified
            && self.schedule.is_some_and(|schedule| self.rounds.len() < schedule.rounds as usize)
    }

    /// Keeps the rounds that an interrupted case has. The first was followed by a check.
    pub fn cut_short(&mut self) {
        if self.failure.as_ref().is_some_and(|failure| failure.status == Status::Interrupted)
            || !self.is_settled()
        {
            self.failure = self.rounds.is_empty().then(interrupt::failure);
            let planned = self.schedule.map_or(0, |schedule| schedule.rounds);
            self.note(format!("{CUT_SHORT} {} of {planned} rounds", self.rounds.len()));
        }
    }

    pub fn is_settled(&self) -> bool {
        !self.awaits_verdict() && !self.awaits_round()
    }
}
