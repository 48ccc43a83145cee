//! Decides whether each rival of a problem is right, before any is timed.

use std::rc::Rc;

use super::dataset::Dataset;
use super::loaded_problem::LoadedProblem;
use super::pool::WorkerPool;
use super::record::{Costs, Record};
use super::{Journal, Options, dump, measure};
use crate::base::note::Note;
use crate::base::outcome::{Attempt, Failure, Status};
use crate::base::{interrupt, text};
use crate::data::Array;
use crate::plan::Case;
use crate::worker::AfterVisit::FreeBuffers;
use crate::workloads::{Expect, Problem, Reference, Tolerance, validate};

pub fn verify(
    loaded: &mut LoadedProblem,
    pool: &mut WorkerPool,
    options: &Options,
    journal: &mut Journal,
) {
    let reference_run = run_reference(loaded, pool);
    let LoadedProblem { group, records, timed } = loaded;
    let (problem, cases, instance) = (&group.problem, &group.cases, timed.instance.clone());
    let probes = problem.workload.probes(problem, &instance);
    let mut checker = Checker { problem, pool, options };
    let mut settle = |record: &mut Record, result: Attempt<()>, was_last: bool| {
        (record.verified, record.failure) = (was_last && result.is_ok(), result.err());
        journal.save(record);
    };
    for (case, record) in cases.iter().zip(&mut **records).filter(|(_, it)| !it.is_settled()) {
        if let Err(failure) = &reference_run {
            record.failure = Some(blame_reference(failure, group.reference.as_ref(), case));
        } else if record.awaits_verdict() {
            let result = checker.unless_hung(case, timed, record);
            settle(record, result, probes.is_empty());
        }
    }
    for (index, probe) in probes.iter().enumerate() {
        if !records.iter().any(Record::awaits_verdict) || interrupt::requested() {
            break;
        }
        let mut dataset = (probe.make)().map(|instance| timed.lend_to(instance));
        for (case, record) in cases.iter().zip(&mut **records).filter(|(_, it)| it.awaits_verdict())
        {
            let dataset = dataset.as_mut().map_err(|failure| failure.clone());
            let result = dataset.and_then(|dataset| checker.probe(case, dataset));
            let result = result.map_err(|failure| failure.after(&format!("on {}: ", probe.name)));
            settle(record, result, index + 1 == probes.len());
        }
        timed.got.extend(dataset.into_iter().flat_map(|dataset| dataset.got));
    }
}

/// Runs a custom workload's reference kernel, and makes its outputs what is expected.
fn run_reference(loaded: &mut LoadedProblem, pool: &mut WorkerPool) -> Attempt<()> {
    let LoadedProblem { group, timed, .. } = loaded;
    if !timed.instance.outputs.iter().any(|output| matches!(output.expect, Expect::Reference)) {
        return Ok(());
    }
    let case = group.reference.as_ref();
    let case = case.ok_or_else(|| Status::Skipped.because("no device here can run it"))?;
    pool.visit(case, FreeBuffers, |worker| {
        worker.load(timed.plan(case.runnable()?, &group.problem)?)?;
        timed.check(worker, case.settings.tolerance)?.0.verdict()
    })?;
    let instance = Rc::get_mut(&mut timed.instance).expect("no probe shares it yet");
    for (output, got) in instance.outputs.iter_mut().zip(&mut timed.got) {
        if matches!(output.expect, Expect::Reference) {
            let fresh = Array::zeros(output.element, output.len())?;
            output.expect = Expect::like(std::mem::replace(got, fresh));
        }
    }
    Ok(())
}

/// The reference kernel's own row gets its failure, and the other rows say that it is to blame.
fn blame_reference(failure: &Failure, reference: Option<&Case>, case: &Case) -> Failure {
    let is_reference = reference.is_some_and(|it| it.columns.rival() == case.columns.rival());
    if is_reference || failure.status == Status::Interrupted {
        return failure.clone();
    }
    let status = if failure.status == Status::Skipped { Status::Skipped } else { Status::Error };
    status.because(format!("the reference kernel gave nothing to match: {failure}"))
}

/// Tries the cases of one problem.
struct Checker<'a> {
    problem: &'a Problem,
    pool: &'a mut WorkerPool,
    options: &'a Options<'a>,
}

impl Checker<'_> {
    /// `check` has eight sizes or more, and an endless loop would use up its time at each.
    fn unless_hung(
        &mut self,
        case: &Case,
        timed: &mut Dataset,
        record: &mut Record,
    ) -> Attempt<()> {
        let columns = &case.columns;
        let kernel = format!("{} {} {}", columns.workload, columns.element, columns.rival_name());
        if let Some(size) = self.pool.hung.get(&kernel) {
            let reason = format!("not tried, as it timed out at size {size}");
            return Err(Status::Skipped.because(reason));
        }
        let result = self.timed_inputs(case, timed, record);
        if Status::of(&result) == Status::Timeout && !self.options.timed {
            self.pool.hung.insert(kernel, columns.size.to_string());
        }
        result
    }

    fn timed_inputs(
        &mut self,
        case: &Case,
        timed: &mut Dataset,
        record: &mut Record,
    ) -> Attempt<()> {
        let (rival, problem, tolerance) = (case.runnable()?, self.problem, case.settings.tolerance);
        let (_, conversion_s) = timed.layout(rival, problem)?;
        record.rule = validate::rule(&timed.instance.outputs, tolerance);
        record.device_bytes = Some(timed.plan(rival, problem)?.bytes());
        record.notes.extend(timed.instance.note.clone());
        record.notes.extend(match problem.workload.reference() {
            Reference::Nothing => Some(Note::NotValidated),
            Reference::Kernel(name) => {
                text::is_word(name, &rival.table.name).then_some(Note::IsReference)
            }
            Reference::Computed | Reference::Files => None,
        });

        let result = self.pool.visit(case, FreeBuffers, |worker| {
            let loading = worker.load(timed.plan(rival, problem)?)?;
            // The second run finds scratch as the first left it, as timed runs will.
            let prefaces = ["", "right at its first launch, but not at its second: "];
            // A sanitizer is slow, and sees no more in a second run.
            for preface in &prefaces[..if rival.device.sanitizers().is_empty() { 2 } else { 1 }] {
                let (judgement, download_s) = timed.check(worker, tolerance)?;
                record.add_errors(judgement.errors);
                record.costs = Costs { loading, conversion_s, download_s };
                if judgement.accepts_zeros && tolerance != Tolerance::DERIVED {
                    record.note(Note::AcceptsZeros);
                }
                judgement.verdict().map_err(|failure| failure.after(preface))?;
            }
            if self.options.timed && rival.device.facts.simulated {
                record.note(Note::Simulated);
            } else if self.options.timed {
                record.schedule = Some(measure::pilot(worker, case)?);
            }
            Ok(())
        });
        // The compiler prints too, and its words are already in the failure.
        if rival.table.is_users && Status::of(&result) != Status::BuildFailed {
            self.show_printed(case);
        }
        if matches!(Status::of(&result), Status::Ok | Status::Wrong) {
            self.dump(case, timed);
        }
        result
    }

    /// A spec's tolerance is for its own inputs, and does not loosen a probe.
    fn probe(&mut self, case: &Case, probe: &mut Dataset) -> Attempt<()> {
        let result = self.pool.visit(case, FreeBuffers, |worker| {
            worker.load(probe.plan(case.runnable()?, self.problem)?)?;
            probe.check(worker, Tolerance::DERIVED)?.0.verdict()
        });
        if Status::of(&result) == Status::Wrong {
            self.dump(case, probe);
        }
        result
    }

    /// Passes on the start of what a kernel printed, for those who debug with `printf`.
    fn show_printed(&self, Case { columns, .. }: &Case) {
        if !self.pool.printed.trim().is_empty() {
            let lines = self.pool.printed.lines().take(20).map(|line| format!("  {line:.200}"));
            text::notice(format!("{} printed:\n{}", columns.name(), text::join(lines, "\n")));
        }
    }

    fn dump(&self, case: &Case, dataset: &mut Dataset) {
        let write = |folder| dump::write_arrays(folder, case, self.problem, dataset);
        if let Some(Err(error)) = self.options.dump.map(write) {
            text::notice(format!("warning: {error:#}"));
        }
    }
}
