//! Times a batch in rounds.
//!
//! Samples from one process share its luck, so the unit of replication is a fresh worker. Each
//! round visits the problems in turn, and their rivals back to back in a shuffled order, so that
//! drift falls on all rivals alike.

use super::loaded_problem::{LoadedProblem, likely_bytes};
use super::pool::WorkerPool;
use super::progress::Progress;
use super::recheck::Recheck;
use super::schedule::{ROUND_BUDGET_S, Schedule, Turn};
use super::{Journal, Options};
use crate::base::outcome::{Attempt, Status};
use crate::base::{interrupt, linux, stats};
use crate::plan::Case;
use crate::spec::Cache;
use crate::worker::{AfterVisit, Launching, Sample, SamplingPlan, Scrutiny, Worker};

/// Workers keep their buffers from one rival to the next only if the host has room for this many
/// copies of the problem, since several then hold one at once.
const KEEPING_COPIES: f64 = 8.0;

/// Runs the loaded kernel a few times to plan its samples, and checks the device's clock on it.
pub fn pilot(worker: &mut Worker, case: &Case) -> Attempt<Schedule> {
    let mut samples = worker.time(SamplingPlan::ONCE)?;
    // One sample of a slower kernel is long enough to show a wrong clock.
    if samples[0].wall_s < ROUND_BUDGET_S {
        samples = worker.time(SamplingPlan { samples: 5, ..SamplingPlan::ONCE })?;
        worker.check_clock()?;
    }
    let time_s = stats::median(samples.iter().map(|sample| sample.time_s));
    let wall_s = stats::median(samples.iter().map(|sample| sample.wall_s));
    Ok(Schedule::new(case.settings, case.cache == Cache::Cold, time_s, wall_s))
}

pub fn measure(
    batch: &mut [LoadedProblem],
    options: &Options,
    progress: &Progress,
    journal: &mut Journal,
) {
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
                let result = take_turn(loaded, turn, afterwards, options, &mut pool);
                journal.save_round(&mut loaded.records[turn.index], result);
                progress.advance(1);
            }
            loaded.variations.release();
        }
        round += 1;
    }
}

/// Times a case, and then checks it as the timing left it.
fn take_turn(
    loaded: &mut LoadedProblem,
    &Turn { index, round, sampling, is_examined }: &Turn,
    afterwards: AfterVisit,
    options: &Options,
    pool: &mut WorkerPool,
) -> Attempt<Vec<Sample>> {
    let (case, problem) = (&loaded.group.cases[index], &loaded.group.problem);
    let plan = loaded.timed.plan(case.runnable()?, problem)?;
    let recheck = Recheck::new(loaded, index, &plan, round, pool)?;
    pool.visit(case, afterwards, |worker| {
        worker.load(plan.clone())?;
        let samples = worker.time(sampling)?;
        let examine = |worker: &mut Worker, scrutiny| {
            let examined = if is_examined { worker.examine(scrutiny) } else { Ok(()) };
            examined.map_err(|it| it.after("right at first, but not after it was timed: "))
        };
        examine(worker, Scrutiny::GuardZonesAndInputs)?;
        let Some(recheck) = &recheck else { return Ok(samples) };
        // A kernel that works only at every second launch would otherwise pass in all rounds or none.
        if round / 2 % 2 == 1 {
            worker.check(Launching::Plain, &mut [])?;
        }
        let checked_s = recheck.make(worker, &mut loaded.timed, "it was timed");
        if Status::of(&checked_s) == Status::Wrong {
            recheck.dump(options.dump, case, problem, &mut loaded.timed);
        }
        examine(worker, Scrutiny::GuardZones)?;
        // The first two rounds have both extents, and a kernel that reuses results always does so.
        let (checked_s, timed_s) = (checked_s?, stats::median(samples.iter().map(|it| it.time_s)));
        if round < 2 {
            recheck.rule_out_reuse(worker, checked_s, timed_s)?;
        }
        Ok(samples)
    })
}
