//! Times a batch in rounds.
//!
//! Samples from one process share its luck, so the unit of replication is a fresh worker. Each
//! round visits the problems in turn, and their rivals back to back in a shuffled order, so that
//! drift falls on all rivals alike.

use super::Journal;
use super::loaded_problem::{LoadedProblem, likely_bytes};
use super::pool::WorkerPool;
use super::progress::Progress;
use super::schedule::{ROUND_BUDGET_S, Schedule, Turn};
use crate::base::outcome::Attempt;
use crate::base::{interrupt, linux, stats};
use crate::plan::Case;
use crate::spec::Cache;
use crate::worker::{AfterVisit, Sample, SamplingPlan, Worker};

/// Workers keep their buffers from one rival to the next only if the host has room for this many
/// copies of the problem, since several then hold one at once.
const KEEPING_COPIES: f64 = 8.0;

/// Runs the loaded kernel a few times to plan its samples.
pub fn pilot(worker: &mut Worker, case: &Case) -> Attempt<Schedule> {
    let once = SamplingPlan { warmup: 0, samples: 1, repeats: 1, cold: false };
    let mut samples = worker.time(once)?;
    if samples[0].wall_s < ROUND_BUDGET_S {
        samples = worker.time(SamplingPlan { samples: 5, ..once })?;
    }
    let time_s = stats::median(samples.iter().map(|sample| sample.time_s));
    let wall_s = stats::median(samples.iter().map(|sample| sample.wall_s));
    Ok(Schedule::new(case.settings, case.cache == Cache::Cold, time_s, wall_s))
}

pub fn measure(batch: &mut [LoadedProblem], progress: &Progress, journal: &mut Journal) {
    let mut round = 0;
    while batch.iter().any(LoadedProblem::awaits_round) && !interrupt::requested() {
        let mut pool = WorkerPool::default();
        for loaded in batch.iter_mut() {
            let (group, cases) = (loaded.group, &loaded.group.cases);
            progress.show(&format!("round {}", round + 1), &cases[0].columns);
            let mut order: Vec<usize> = (0..cases.len()).collect();
            group.problem.stream(&cases[0].id).part(round).shuffle(&mut order);
            let turn =
                |index: usize| Some(loaded.records[index].due_in(round)?.turn(index, round as u32));
            let turns: Vec<_> = order.into_iter().filter_map(turn).collect();
            let has_room = KEEPING_COPIES * likely_bytes(group) <= linux::usable_memory() as f64;
            for (place, turn) in turns.iter().enumerate() {
                let device = |turn: &Turn| &cases[turn.index].columns.device_id;
                let next = turns[place + 1..].iter().find(|next| device(next) == device(turn));
                let afterwards = turn.hands_over_to(next.filter(|_| has_room));
                let result = take_turn(loaded, turn, afterwards, &mut pool);
                journal.save_round(&mut loaded.records[turn.index], result);
                progress.advance(1);
            }
        }
        round += 1;
    }
}

fn take_turn(
    LoadedProblem { group, records, timed }: &mut LoadedProblem,
    turn: &Turn,
    afterwards: AfterVisit,
    pool: &mut WorkerPool,
) -> Attempt<Vec<Sample>> {
    let case = &group.cases[turn.index];
    pool.visit(case, afterwards, |worker| {
        worker.load(timed.plan(case.runnable()?, &group.problem)?)?;
        let samples = worker.time(turn.sampling)?;
        if turn.is_checked {
            let (judgement, _) = timed.check(worker, case.settings.tolerance)?;
            records[turn.index].add_errors(judgement.errors);
            let preface = "right at first, but not after it was timed: ";
            judgement.verdict().map_err(|failure| failure.after(preface))?;
        }
        Ok(samples)
    })
}
