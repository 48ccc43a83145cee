//! Times a batch in rounds.
//!
//! Samples from one process share its luck, so the unit of replication is a fresh worker. Each
//! round visits the problems in turn, and their rivals back to back in a shuffled order, so that
//! drift falls on all rivals alike.

use super::Journal;
use super::held::Held;
use super::pool::Pool;
use super::progress::Progress;
use super::record::{Record, Schedule};
use crate::base::outcome::Attempt;
use crate::base::{interrupt, stats};
use crate::plan::Case;
use crate::spec::Cache;
use crate::worker::{Buffers, Pace, Sample, Worker};
use crate::workloads;

/// A hundred steps of a GPU's event timer. Shorter sequences are repeated within a sample.
const LEAST_SAMPLE_S: f64 = 50e-6;
const MOST_REPEATS: f64 = 256.0;

/// What `repetitions = "auto"` spends on a case in one round. More rounds, not more samples, are
/// what narrows the interval.
const ROUND_BUDGET_S: f64 = 0.005;

/// Workers keep their buffers from one rival to the next only if the host has room for this many
/// copies of the problem, since several then hold one at once.
const KEEPING_COPIES: f64 = 8.0;

/// Runs the loaded kernel a few times to plan its samples.
pub fn pilot(worker: &mut Worker, case: &Case) -> Attempt<Schedule> {
    let once = Pace { warmup: 0, samples: 1, repeats: 1, cold: false };
    let mut samples = worker.time(once)?;
    if samples[0].wall_s < ROUND_BUDGET_S {
        samples = worker.time(Pace { samples: 5, ..once })?;
    }
    let median = |of: fn(&Sample) -> f64| stats::median(samples.iter().map(of));
    Ok(schedule(case, median(|sample| sample.time_s), median(|sample| sample.wall_s)))
}

fn schedule(case: &Case, time_s: f64, wall_s: f64) -> Schedule {
    let (settings, cold) = (case.settings, case.cache == Cache::Cold);
    let repeats =
        if cold { 1.0 } else { (LEAST_SAMPLE_S / time_s).ceil().clamp(1.0, MOST_REPEATS) };
    let per_round = match wall_s * repeats {
        cost if cost > 0.2 => 1,
        _ if cold => 3,
        cost => (ROUND_BUDGET_S / cost).clamp(3.0, 25.0) as u32,
    };
    let samples = settings.repetitions.unwrap_or(per_round * settings.rounds);
    Schedule {
        rounds: settings.rounds.min(samples),
        pace: Pace { warmup: settings.warmup, samples, repeats: repeats as u32, cold },
    }
}

pub fn measure(batch: &mut [Held], progress: &Progress, journal: &mut Journal) {
    let mut round = 0;
    while batch.iter().any(|held| held.records.iter().any(Record::awaits_round))
        && !interrupt::requested()
    {
        let mut pool = Pool::default();
        for held in batch.iter_mut() {
            let mut order: Vec<usize> = (0..held.records.len()).collect();
            held.group.problem.stream(&held.group.cases[0].id).part(round).shuffle(&mut order);
            progress.show(&format!("round {}", round + 1), &held.group.cases[0].columns);
            let turn = |index: usize| {
                let record = &held.records[index];
                let is_due = record.awaits_round() && record.rounds.len() == round;
                Some(Turn {
                    index,
                    round: round as u32,
                    schedule: record.schedule.filter(|_| is_due)?,
                })
            };
            let turns: Vec<_> = order.into_iter().filter_map(turn).collect();
            let has_room =
                workloads::fit_host((KEEPING_COPIES * Held::likely_bytes(held.group)) as u64)
                    .is_ok();
            for (place, turn) in turns.iter().enumerate() {
                let device = |turn: &Turn| held.group.cases[turn.index].columns.device_id.clone();
                // Damage that no check follows must not be left for another's check to find.
                let afterwards =
                    match turns[place + 1..].iter().find(|next| device(next) == device(turn)) {
                        Some(next) if has_room && (turn.is_checked() || !next.is_checked()) => {
                            Buffers::Keep
                        }
                        _ => Buffers::Free,
                    };
                let result = visit(held, turn, afterwards, &mut pool);
                let record = &mut held.records[turn.index];
                match result {
                    Ok(samples) => {
                        record.rounds.push(samples);
                        journal.save_last_round(record);
                    }
                    Err(failure) => {
                        record.fail(failure);
                        journal.save(record);
                    }
                }
                progress.advance(1);
            }
        }
        round += 1;
    }
}

/// One case's part in a round.
struct Turn {
    index: usize,
    round: u32,
    schedule: Schedule,
}

impl Turn {
    fn is_checked(&self) -> bool {
        self.round == 0 || self.round + 1 == self.schedule.rounds
    }
}

fn visit(
    held: &mut Held,
    turn: &Turn,
    afterwards: Buffers,
    pool: &mut Pool,
) -> Attempt<Vec<Sample>> {
    let Turn { index, round, schedule } = *turn;
    let (case, problem, trial) = (&held.group.cases[index], &held.group.problem, &held.timed);
    let rival = case.runnable()?;
    let (operands, _) = held.layouts.get(rival.table.format, problem, &trial.instance)?;
    let errors = &mut held.records[index].errors;
    pool.visit(case, rival, afterwards, |worker| {
        worker.load(trial.plan(rival, problem, &operands)?)?;
        let samples = worker.time(schedule.pace_of(round))?;
        if turn.is_checked() {
            let (judgement, _) = trial.check(worker, case.settings.tolerance)?;
            *errors = Some(errors.unwrap_or_default().max(judgement.errors));
            judgement.verdict("right at first, but not after it was timed: ")?;
        }
        Ok(samples)
    })
}
