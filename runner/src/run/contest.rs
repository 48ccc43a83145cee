//! Decides who takes part in the next round of a problem with `rounds = "auto"`. This is a pure
//! function of the rounds so far, and uses the same test as the report.

use std::time::Duration;

use crate::base::verdict::{self, Evidence, Finding, Series, Verdict};
use crate::plan::{CaseColumns, revisions};

/// Every rival gets this many rounds, however small the budget.
const LEAST_ROUNDS: usize = 3;
/// Each device's best gets this many, which are the fewest that give its median an interval.
const ROUNDS_FOR_INTERVAL: usize = 6;

/// With more rivals than this, the first rounds are brief, as they serve to find the contenders.
const FEW_RIVALS: usize = 4;

const DEFAULT_BUDGET_S: f64 = 2.5;
/// The default budget grows, so that a slow problem still gets about this many rounds.
const ROUNDS_OF_SLOW_PROBLEM: f64 = 8.0;

/// Returns how long a problem's rounds may take, given what its first round took.
pub fn budget_s(given: Option<Duration>, first_round_s: f64) -> f64 {
    given
        .map_or(DEFAULT_BUDGET_S.max(ROUNDS_OF_SLOW_PROBLEM * first_round_s), |it| it.as_secs_f64())
}

/// Rounds that scatter by more than this do so partly by the luck of their processes, which more
/// turns in a round cannot average out.
const LUCKY_SCATTER: f64 = 0.04;

/// What the next round of a problem is.
pub struct NextRound {
    /// These are the places of the rivals that take part. With none, the problem is done.
    pub contenders: Vec<usize>,
    /// Longer rounds would make some open comparison more precise.
    gains_by_length: bool,
}

impl NextRound {
    /// Returns how long the contenders take turns.
    pub fn sampling_s(&self, budget: Option<Duration>) -> f64 {
        (budget_s(budget, 0.0) / 40.0).min(0.25) / if self.gains_by_length { 1.0 } else { 3.0 }
    }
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
    pub fn next_round(&self) -> NextRound {
        let all = || 0..self.rivals.len();
        if self.rivals.iter().any(|rival| rival.rounds < LEAST_ROUNDS) {
            return NextRound {
                contenders: all().collect(),
                gains_by_length: self.rivals.len() <= FEW_RIVALS,
            };
        }
        let Some(leader) = self.fastest(all()).filter(|_| self.has_budget_left) else {
            return NextRound { contenders: Vec::new(), gains_by_length: false };
        };

        let is_open = |finding: &Finding| finding.verdict == Verdict::Inconclusive;
        let findings =
            verdict::findings(&Vec::from_iter(all().map(|it| self.evidence(leader, it))));
        let mut open: Vec<_> = findings.iter().flatten().copied().filter(is_open).collect();
        // One that is equivalent to the leader goes on too, as it may yet take the lead.
        let is_near =
            |&index: &usize| findings[index].is_some_and(|it| it.verdict != Verdict::Slower);
        let mut wanted: Vec<_> = all().filter(is_near).filter(|_| !open.is_empty()).collect();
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
            let finding =
                new.and_then(|new| self.evidence(old, new)).map(|it| it.finding(self.gate_claims));
            if let Some(finding) = finding.filter(is_open) {
                open.push(finding);
                wanted.extend(new.into_iter().chain([old]));
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        NextRound {
            contenders: wanted,
            gains_by_length: open.iter().any(|it| it.scatter < LUCKY_SCATTER),
        }
    }

    fn median_s(&self, index: usize) -> Option<f64> {
        self.rivals[index].series.as_ref().map(Series::median_s)
    }

    fn fastest(&self, among: impl Iterator<Item = usize>) -> Option<usize> {
        let timed = among.filter_map(|index| Some((index, self.median_s(index)?)));
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    fn evidence(&self, baseline: usize, other: usize) -> Option<Evidence> {
        let [before, after] = [baseline, other].map(|index| self.rivals[index].series.as_ref());
        (baseline != other).then(|| Some(Evidence::paired(before?, after?, self.margin)))?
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
        let mut times: [Vec<verdict::RoundTime>; COUNT] = [const { Vec::new() }; COUNT];
        for number in 1.. {
            let rival = |index: usize| Rival {
                columns: &columns[index],
                series: Series::new(times[index].clone(), verdict::Stopping::Adaptive),
                rounds: times[index].len(),
            };
            let (all, has_budget_left) =
                ((0..COUNT).map(rival).collect(), number as usize <= budget);
            let contenders = Contest { rivals: all, margin: 0.02, gate_claims: 1, has_budget_left }
                .next_round()
                .contenders;
            if contenders.is_empty() {
                break;
            }
            for index in contenders {
                let wobble = 0.01 * (f64::from(number) * (1.3 + index as f64)).sin();
                times[index].push(verdict::RoundTime {
                    number,
                    median_s: rivals[index].2 * (1.0 + wobble),
                    correction: 1.0,
                });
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
