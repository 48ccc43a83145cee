//! Seeded machines with the faults of real ones, on which the stated error rates must hold.

use super::gate::Gate;
use super::{Changes, Conclusion, Overview, rivals, sort};
use crate::base::outcome::Status;
use crate::base::stats::{self, Sorted};
use crate::base::verdict::{Evidence, RoundTime, Series, Stopping, Verdict, findings};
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
fn identical_rivals_get_a_false_verdict_or_a_winner_in_under_one_problem_in_twenty() {
    let is_decided = |verdict| matches!(verdict, Verdict::Faster | Verdict::Slower);
    let rate = share(400, |random| {
        let rows = run(random, "a", 1, &[1.0; 3]);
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

/// Returns each recording's name, and the logarithms of its rivals' ratios.
fn recordings() -> impl Iterator<Item = (&'static str, Vec<f64>)> {
    let lines = include_str!("../../../tests/fixtures/recorded-rounds.txt").lines();
    lines.filter(|line| !line.starts_with('#')).map(|line| {
        let (name, logs) = line.split_once(' ').unwrap();
        (name, logs.split(' ').map(|log| log.parse::<f64>().unwrap() / 1e4).collect())
    })
}

/// Replays recorded rounds for rivals that truly take `costs`, and looks after each round at how
/// they stand against the one with the least median. It returns the first rival that is found
/// slower, if any is.
fn first_found_slower(
    logs: &[f64],
    costs: &[f64],
    rounds: u32,
    random: &mut Random,
) -> Option<usize> {
    let mut times = vec![Vec::new(); costs.len()];
    (1..=rounds).find_map(|number| {
        // A recorded ratio has the noise of both its rivals, so the first rival here gets none.
        for (rival, times) in times.iter_mut().enumerate() {
            let noise = if rival == 0 { 1.0 } else { logs[random.below(logs.len())].exp() };
            times.push(RoundTime { number, median_s: costs[rival] * noise, correction: 1.0 });
        }
        let stopping =
            if number < rounds { Stopping::Adaptive } else { Stopping::BudgetSpent(rounds) };
        let series: Vec<_> =
            times.iter().flat_map(|times| Series::new(times.clone(), stopping)).collect();
        let leader = series.iter().min_by(|a, b| a.median_s().total_cmp(&b.median_s()))?;
        let evidence = |other: &Series| {
            (!std::ptr::eq(leader, other)).then(|| Evidence::paired(leader, other, 0.0))
        };
        let found = findings(&Vec::from_iter(series.iter().map(evidence)));
        found.iter().position(|finding| finding.is_some_and(|it| it.verdict == Verdict::Slower))
    })
}

/// With no margin to help, this is the hardest case.
#[test]
fn on_recorded_rounds_looking_after_each_keeps_to_the_error_rate() {
    for (name, logs) in recordings() {
        let of_two =
            share(150, |random| first_found_slower(&logs, &[1.0; 2], 40, random).is_some());
        let of_six =
            share(40, |random| first_found_slower(&logs, &[1.0; 6], 30, random) == Some(0));
        assert!(of_two <= 0.05 && of_six <= 0.05, "{name}: {of_two} {of_six}");
    }
}

#[test]
fn on_recorded_rounds_twice_the_work_is_always_found() {
    for (name, logs) in recordings() {
        let found =
            share(200, |random| first_found_slower(&logs, &[1.0, 2.0], 30, random) == Some(1));
        assert_eq!(found, 1.0, "{name}");
    }
}
