//! Tries a kernel on one probe and its moves.

use std::path::Path;

use super::dataset::Dataset;
use super::dump;
use super::pool::WorkerPool;
use super::refill;
use crate::base::outcome::{Attempt, Status};
use crate::plan::{Case, Plan};
use crate::worker::{Change, Launching, Scrutiny, Worker};
use crate::workloads::{Move, Probe, Problem, Tolerance, validate};

/// A launch on a simulated or sanitized device is slow, so it gets only this many moves.
const MOVES_ON_SLOW_DEVICES: usize = 3;

/// Returns the words that come before a failure on a probe or move of this name.
pub fn preface(name: &str) -> String {
    format!("on {name}: ")
}

/// `dataset` holds the probe's instance.
pub fn probe(
    case: &Case,
    problem: &Problem,
    probe: &Probe,
    dataset: &mut Dataset,
    pool: &mut WorkerPool,
    dump_root: Option<&Path>,
) -> Attempt<()> {
    let (rival, mut last_move) = (case.runnable()?, None);
    let is_slow = rival.device.facts.simulated || !rival.device.sanitizers().is_empty();
    let moves = probe.moves.iter().take(if is_slow { MOVES_ON_SLOW_DEVICES } else { usize::MAX });
    let result = pool.visit(case, |worker| {
        let plan = dataset.plan(rival, problem)?;
        last_move = None;
        dataset.try_once(worker, plan.clone(), probe.tolerance(case.settings.tolerance))?;
        for next in moves.clone() {
            try_move(worker, &plan, dataset, last_move.replace(next), next)?;
        }
        worker.examine(Scrutiny::GuardZones)
    });
    if Status::of(&result) == Status::Wrong && dump_root.is_some() {
        let moved = last_move.map(|it| it.instance(&dataset.instance)).transpose()?;
        let shown = moved.map_or_else(|| dataset.instance.clone(), Into::into);
        dataset.with_other(shown, |shown| dump::write_run(dump_root, case, problem, shown));
    }
    result.map_err(|failure| failure.after(&preface(last_move.map_or(&probe.name, |it| &it.name))))
}

/// Takes the last move back, makes the next, and judges a launch.
fn try_move(
    worker: &mut Worker,
    plan: &Plan,
    dataset: &mut Dataset,
    last: Option<&Move>,
    next: &Move,
) -> Attempt<()> {
    let input = &dataset.instance.operands.inputs[0].array;
    let set =
        |index, value| Change::Element { buffer: 0, index, bytes: input.element().encode(value) };
    let mut changes = Vec::from_iter(last.map(|last| set(last.index, input.get(last.index))));
    changes.push(set(next.index, next.value));
    // `setup` may rightly have made a copy of the input, such as one in another layout.
    changes.extend(plan.buffers[0].is_prepared.then_some(Change::RunSetup));
    changes.extend(refill::outputs_with_poison(plan));
    worker.change(changes)?;
    worker.check(Launching::Plain, &mut dataset.got)?;
    validate::judge(&next.outputs(&dataset.instance)?, &dataset.got, Tolerance::DERIVED).verdict()
}
