//! Decides who takes part in the next round of a problem with `rounds = "auto"`. This is a pure
//! function of the rounds so far, and uses the same test as the report.

use std::time::Duration;

use crate::base::verdict::{MOST_ROUNDS, Series, Test, Verdict};
use crate::plan::{CaseColumns, revisions};

/// Every rival gets this many rounds, however small the budget.
const LEAST_ROUNDS: usize = 3;
/// Each device's best gets this many, which are the fewest that give its median an interval.
const ROUNDS_FOR_INTERVAL: usize = 6;

const DEFAULT_BUDGET_S: f64 = 3.0;
/// The default budget grows, so that a slow problem still gets about this many rounds.
const ROUNDS_OF_SLOW_PROBLEM: f64 = 10.0;

/// Returns how long a problem's rounds may take, given what its first round took.
pub fn budget_s(given: Option<Duration>, first_round_s: f64) -> f64 {
    given
        .map_or(DEFAULT_BUDGET_S.max(ROUNDS_OF_SLOW_PROBLEM * first_round_s), |it| it.as_secs_f64())
}

/// Returns how long the rivals take turns in one round. Longer rounds scatter less, but only more
/// of them average out the luck of a process.
pub fn sampling_s(given: Option<Duration>) -> f64 {
    (budget_s(given, 0.0) / 40.0).min(0.25)
}

pub struct Rival<'a> {
    pub columns: &'a CaseColumns,
    /// A rival has no series before its first round, or if its clock gave no time.
    pub series: Option<Series>,
    pub rounds: usize,
}

pub struct Contest<'a> {
    pub rivals: Vec<Rival<'a>>,
    pub margin: f64,
    /// The whole run has this many cases of an earlier revision.
    pub gate_claims: usize,
    pub has_budget_left: bool,
}

impl Contest<'_> {
    /// Returns the places of the rivals that the next round is for. With none, the problem is done.
    pub fn contenders(&self) -> Vec<usize> {
        let all = || 0..self.rivals.len();
        let rounds = || self.rivals.iter().map(|rival| rival.rounds);
        if rounds().any(|rounds| rounds < LEAST_ROUNDS) {
            return all().collect();
        }
        let may_go_on = self.has_budget_left && rounds().all(|rounds| rounds < MOST_ROUNDS);
        let Some(leader) = self.fastest(all()).filter(|_| may_go_on) else { return Vec::new() };

        let mut wanted = Vec::new();
        let verdict = |index| self.verdict(leader, index, self.rivals.len() - 1);
        let others: Vec<_> = all().filter(|&it| it != leader).map(|it| (it, verdict(it))).collect();
        // One that is equivalent to the leader goes on too, as it may yet take the lead.
        if others.iter().any(|(_, verdict)| *verdict == Some(Verdict::Inconclusive)) {
            wanted.extend(others.iter().filter(|it| it.1 != Some(Verdict::Slower)).map(|it| it.0));
        }
        for rival in &self.rivals {
            let is_beside =
                |&it: &usize| self.rivals[it].columns.device_id == rival.columns.device_id;
            if rival.rounds < ROUNDS_FOR_INTERVAL {
                let best = self.fastest(all().filter(is_beside));
                wanted.extend(best.filter(|&best| self.rivals[best].rounds < ROUNDS_FOR_INTERVAL));
            }
        }
        if !wanted.is_empty() {
            wanted.push(leader);
        }
        let timed: Vec<_> = all().map(|it| (self.rivals[it].columns, self.median_s(it))).collect();
        for (old, new) in revisions::pairs(&timed) {
            let is_open = |&new: &usize| {
                self.verdict(old, new, self.gate_claims) == Some(Verdict::Inconclusive)
            };
            wanted.extend(new.filter(is_open).into_iter().flat_map(|new| [old, new]));
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    fn median_s(&self, index: usize) -> Option<f64> {
        self.rivals[index].series.as_ref().map(Series::median_s)
    }

    fn fastest(&self, among: impl Iterator<Item = usize>) -> Option<usize> {
        let timed = among.filter_map(|index| Some((index, self.median_s(index)?)));
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    fn verdict(&self, baseline: usize, other: usize, claims: usize) -> Option<Verdict> {
        let [baseline, other] = [baseline, other].map(|index| self.rivals[index].series.as_ref());
        Some(Test { margin: self.margin, claims }.paired(baseline?, other?).verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a contest of rivals that each have a device, a revision and a true time, and returns
    /// how many rounds each got. Their times wobble by 1%, each in its own rhythm.
    fn rounds_of<const COUNT: usize>(
        rivals: [(&str, &str, f64); COUNT],
        budget: usize,
    ) -> [usize; COUNT] {
        let columns = rivals.map(|(device, revision, _)| CaseColumns {
            device_id: device.into(),
            revision: revision.into(),
            kernel: if device == "gated" { "mine" } else { "" }.into(),
            ..CaseColumns::default()
        });
        let mut times: [Vec<(u32, f64)>; COUNT] = [const { Vec::new() }; COUNT];
        for number in 1.. {
            let rival = |index: usize| Rival {
                columns: &columns[index],
                series: Series::new(times[index].clone(), true),
                rounds: times[index].len(),
            };
            let (all, has_budget_left) =
                ((0..COUNT).map(rival).collect(), number as usize <= budget);
            let contenders =
                Contest { rivals: all, margin: 0.02, gate_claims: 1, has_budget_left }.contenders();
            if contenders.is_empty() {
                break;
            }
            for index in contenders {
                let wobble = 0.01 * (f64::from(number) * (1.3 + index as f64)).sin();
                times[index].push((number, rivals[index].2 * (1.0 + wobble)));
            }
        }
        times.map(|times| times.len())
    }

    #[test]
    fn the_time_goes_to_the_contenders() {
        let [leader, close, far, other_device] =
            rounds_of([("a", "", 1.0), ("a", "", 1.035), ("a", "", 3.0), ("b", "", 9.0)], 99);
        assert!(leader == close && (8..40).contains(&close), "{close}");
        assert!(far <= 4 && other_device == ROUNDS_FOR_INTERVAL, "{far} {other_device}");
    }

    #[test]
    fn a_difference_at_the_margin_ends_with_the_budget() {
        assert_eq!(rounds_of([("a", "", 1.0), ("a", "", 1.02)], 30), [30, 30]);
        assert_eq!(rounds_of([("a", "", 1.0), ("a", "", 1.02)], 0), [LEAST_ROUNDS; 2]);
        assert_eq!(rounds_of([("a", "", 1.0)], 30), [ROUNDS_FOR_INTERVAL]);
    }

    #[test]
    fn two_revisions_are_settled_though_both_are_far_behind() {
        let [_, old, new] =
            rounds_of([("a", "", 1.0), ("gated", "v1", 5.0), ("gated", "", 5.1)], 30);
        assert_eq!([old, new], [30, 30]);
    }
}
