//! Seeded machines with the faults of real ones, on which the stated error rates must hold.

use super::gate::Gate;
use super::{Changes, Conclusion, Overview, rivals, sort};
use crate::base::outcome::Status;
use crate::base::stats::{self, Sorted};
use crate::base::verdict::Verdict;
use crate::data::{Random, Stream};
use crate::report::Row;

const ROUNDS: usize = 9;

fn normal(random: &mut Random) -> f64 {
    (0..12).map(|_| random.uniform(-0.5, 0.5)).sum()
}

/// One run of `problems`, each with rivals that truly take `costs`. The machine drifts from round
/// to round by 5%, each process is off by its own 3%, and one sample in 25 is disturbed.
fn run(random: &mut Random, name: &str, problems: usize, costs: &[f64]) -> Vec<Row> {
    let drift: Vec<f64> = (0..ROUNDS).map(|_| 0.05 * normal(random)).collect();
    let mut row = |problem: usize, rival: usize| {
        let medians = drift.iter().map(|drift| {
            let level = costs[rival] * (drift + 0.03 * normal(random)).exp();
            stats::median((0..5).map(|_| {
                level
                    * (0.01 * normal(random)).exp()
                    * if random.below(25) == 0 { 3.0 } else { 1.0 }
            }))
        });
        let (mut row, medians): (_, Vec<f64>) = (Row::default(), medians.collect());
        (row.case.size, row.case.kernel) = (problem.to_string().into(), rival.to_string().into());
        (row.outcome.status, row.origin.run_id, row.origin.case_id) =
            (Status::Ok, name.into(), row.case.id());
        (row.time.round_medians_s, row.time.median_s) =
            (crate::base::text::join(&medians, " "), Some(stats::median(medians.clone())));
        row
    };
    (0..problems * costs.len()).map(|index| row(index / costs.len(), index % costs.len())).collect()
}

/// The share of `trials` in which something happens.
fn share(trials: usize, mut happens: impl FnMut(&mut Random) -> bool) -> f64 {
    (0..trials).filter(|&trial| happens(&mut Stream::new(1, "simulation").part(trial))).count()
        as f64
        / trials as f64
}

#[test]
fn identical_rivals_get_a_false_verdict_or_a_winner_in_under_one_report_in_twenty() {
    let is_decided = |verdict| matches!(verdict, Verdict::Faster | Verdict::Slower);
    let rate = share(400, |random| {
        let rows = run(random, "a", 10, &[1.0; 3]);
        let sorted = sort(&rows);
        rivals(&sorted, &[], None)
            .iter()
            .filter_map(|rival| rival.finding)
            .any(|finding| is_decided(finding.verdict))
            || Overview::of(&sorted, None)
                .standings
                .iter()
                .any(|standing| standing.conclusion == Conclusion::Winner)
    });
    assert!(rate < 0.05, "{rate}");
}

#[test]
fn intervals_cover_the_truth() {
    let (mut medians, mut speedups) = (0, 0);
    let found = share(2000, |random| {
        let rows = run(random, "a", 1, &[1.0, 2.0]);
        let finding = rivals(&sort(&rows), &[], None)[1].finding.unwrap();
        speedups +=
            usize::from(finding.interval.is_some_and(|(low, high)| (low..=high).contains(&0.5)));
        medians += usize::from(
            Sorted::new(rows[0].round_medians())
                .median_interval()
                .is_some_and(|(low, high)| (low..=high).contains(&1.0)),
        );
        finding.verdict == Verdict::Slower
    });
    assert!(found > 0.95 && medians >= 1890 && speedups >= 1880, "{found} {medians} {speedups}");
}

#[test]
fn the_regression_check_bears_drift_between_runs_and_always_finds_a_case_three_times_slower() {
    let trips = |slowdown: f64| {
        share(400, |random| {
            let shift = (0.05 * normal(random)).exp();
            let (old, new) = (
                run(random, "old", 1, &[1.0; 20]),
                run(random, "new", 1, &[&[shift; 19][..], &[shift * slowdown]].concat()),
            );
            let changes = Changes::between(&sort(&old), &sort(&new), None);
            !Gate { fail_on_regression: true, fail_on_inconclusive: false }
                .between(&changes)
                .is_empty()
        })
    };
    assert!(trips(1.0) < 0.05, "{}", trips(1.0));
    assert_eq!(trips(3.0), 1.0);
}
