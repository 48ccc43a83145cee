//! Decides how many samples a case takes, and who has a turn in a round. These are pure functions
//! of what has been measured so far, so they are tested without a device or a clock.

use serde::{Deserialize, Serialize};

use crate::spec::Settings;
use crate::worker::{AfterVisit, SamplingPlan};

/// This is a hundred steps of a GPU's event timer. Shorter sequences are repeated within a sample.
const LEAST_SAMPLE_S: f64 = 50e-6;
const MOST_REPEATS: f64 = 256.0;

/// `repetitions = "auto"` spends this long on a case in one round. More rounds, not more samples,
/// are what narrows the interval.
pub const ROUND_BUDGET_S: f64 = 0.005;

/// How a case's samples are spread over its rounds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Schedule {
    pub rounds: u32,
    /// This plan has the samples of all the rounds together.
    total: SamplingPlan,
}

impl Schedule {
    /// Plans the samples of a kernel that took `time_s` on the device's clock and `wall_s` on the
    /// host's.
    pub fn new(settings: Settings, cold: bool, time_s: f64, wall_s: f64) -> Self {
        let most_repeats = if cold { 1.0 } else { MOST_REPEATS };
        let repeats = (LEAST_SAMPLE_S / time_s).ceil().clamp(1.0, most_repeats);
        let per_round = match wall_s * repeats {
            cost if cost > 0.2 => 1,
            _ if cold => 3,
            cost => (ROUND_BUDGET_S / cost).clamp(3.0, 25.0) as u32,
        };
        let samples = settings.repetitions.unwrap_or(per_round * settings.rounds);
        let total =
            SamplingPlan { warmup: settings.warmup, samples, repeats: repeats as u32, cold };
        Self { rounds: settings.rounds.min(samples), total }
    }

    /// Returns the turn of the case at `index` in a round.
    pub fn turn(self, index: usize, round: u32) -> Turn {
        let (each, spare) = (self.total.samples / self.rounds, self.total.samples % self.rounds);
        let sampling = SamplingPlan { samples: each + u32::from(round < spare), ..self.total };
        Turn { index, round, sampling, is_examined: round == 0 || round + 1 == self.rounds }
    }
}

/// One case's part in a round.
pub struct Turn {
    pub index: usize,
    pub round: u32,
    pub sampling: SamplingPlan,
    /// The first and last turns also look for writes to the guard zones and the inputs.
    pub is_examined: bool,
}

impl Turn {
    /// Decides whether the next turn on the same device takes over this one's buffers. An examined
    /// turn never follows an unexamined one in them, or it would be blamed for that one's overrun.
    pub fn hands_over_to(&self, next: Option<&Self>) -> AfterVisit {
        let keeps = next.is_some_and(|next| self.is_examined || !next.is_examined);
        if keeps { AfterVisit::KeepBuffers } else { AfterVisit::FreeBuffers }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::workloads::Tolerance;

    fn settings(repetitions: Option<u32>, rounds: u32) -> Settings {
        let (timeout, tolerance) = (std::time::Duration::MAX, Tolerance::DERIVED);
        Settings { repetitions, rounds, warmup: 3, timeout, tolerance }
    }

    fn turns(schedule: Schedule) -> Vec<Turn> {
        (0..schedule.rounds).map(|round| schedule.turn(0, round)).collect()
    }

    #[test]
    fn a_short_kernel_is_repeated_within_a_sample_unless_it_is_cold() {
        let repeats =
            |cold, time_s| Schedule::new(settings(None, 9), cold, time_s, 1e-5).total.repeats;
        assert_eq!([1e-3, 8e-6, 1e-9, 0.0].map(|time_s| repeats(false, time_s)), [1, 7, 256, 256]);
        assert_eq!(repeats(true, 8e-6), 1);
    }

    #[test]
    fn slower_kernels_get_fewer_samples_in_a_round() {
        let samples = |seconds| {
            Schedule::new(settings(None, 9), false, seconds, seconds).turn(0, 0).sampling.samples
        };
        assert_eq!([1e-4, 6e-4, 0.01, 1.0].map(samples), [25, 8, 3, 1]);
    }

    #[test]
    fn a_checked_turn_does_not_inherit_buffers_that_nobody_checked() {
        let [checked, unchecked, _] = &turns(Schedule::new(settings(None, 3), false, 1.0, 1.0))[..]
        else {
            panic!("there are three rounds")
        };
        let keeps = |turn: &Turn, next| turn.hands_over_to(next) == AfterVisit::KeepBuffers;
        assert!(keeps(checked, Some(checked)) && keeps(checked, Some(unchecked)));
        assert!(keeps(unchecked, Some(unchecked)));
        assert!(!keeps(unchecked, Some(checked)) && !keeps(checked, None));
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn repetitions_are_spread_evenly_and_both_ends_are_checked(count in 1..500u32, rounds in 1..40u32) {
            let turns = turns(Schedule::new(settings(Some(count), rounds), false, 1e-3, 1e-3));
            let samples: Vec<_> = turns.iter().map(|turn| turn.sampling.samples).collect();
            prop_assert_eq!(samples.iter().sum::<u32>(), count);
            prop_assert_eq!(samples.len() as u32, rounds.min(count));
            prop_assert!(samples.iter().all(|each| *each > 0 && samples[0] - each <= 1));
            prop_assert!(turns[0].is_examined && turns[turns.len() - 1].is_examined);
        }
    }
}
