//! How a case is judged and timed.

use std::time::Duration;

use super::keys::SharedKeys;
use super::values::Single;
use crate::workloads::Tolerance;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// With `None`, the count follows from how long the kernel takes.
    pub repetitions: Option<u32>,
    pub rounds: Rounds,
    /// The margin is in percent.
    pub margin: f64,
    pub warmup: u32,
    pub timeout: Duration,
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounds {
    Count(u32),
    /// Rounds go on until the problem is settled or its budget is spent.
    Auto {
        budget: Option<Duration>,
    },
}

impl Settings {
    pub const USUAL: Self = Self {
        repetitions: None,
        rounds: Rounds::Auto { budget: None },
        margin: 2.0,
        warmup: 3,
        timeout: Duration::from_secs(60),
        tolerance: Tolerance::DERIVED,
    };

    /// A number of `repetitions` is spread over this many rounds, unless `rounds` is a number too.
    pub const USUAL_ROUNDS: u32 = 9;

    pub(super) fn new(keys: &SharedKeys, tolerance: Tolerance) -> Self {
        let repetitions = keys.repetitions.as_ref().and_then(|Single(count)| count.0);
        let count = keys.rounds.as_ref().and_then(|Single(count)| count.0);
        let budget = keys.budget.as_ref().map(|Single(time)| time.0);
        Self {
            repetitions,
            rounds: count
                .or(repetitions.map(|_| Self::USUAL_ROUNDS))
                .map_or(Rounds::Auto { budget }, Rounds::Count),
            margin: keys.margin.as_ref().map_or(Self::USUAL.margin, |Single(percent)| percent.0),
            warmup: keys.warmup.as_ref().map_or(Self::USUAL.warmup, |Single(count)| count.0 as u32),
            timeout: keys.timeout.as_ref().map_or(Self::USUAL.timeout, |Single(time)| time.0),
            tolerance,
        }
    }

    /// Returns how many rounds the case gets, unless that depends on what they find.
    pub fn fixed_rounds(&self) -> Option<u32> {
        let Rounds::Count(count) = self.rounds else { return None };
        Some(count.min(self.repetitions.unwrap_or(u32::MAX)))
    }

    /// Returns the number of rounds that a problem's cost is estimated from.
    pub fn nominal_rounds(&self) -> u32 {
        if let Rounds::Count(count) = self.rounds { count } else { Self::USUAL_ROUNDS }
    }
}
