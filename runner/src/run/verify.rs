//! Decides whether each rival of a problem is right, before any is timed.

use super::held::{Held, Layouts, Trial};
use super::pool::Pool;
use super::record::{Costs, Record};
use super::{Journal, Options, dump, measure};
use crate::base::outcome::{Attempt, Failure, Status};
use crate::base::{interrupt, text};
use crate::data::Array;
use crate::plan::Case;
use crate::spec::Tolerance;
use crate::worker::Buffers;
use crate::workloads::{Expect, Operands, Problem, validate};

pub fn verify(held: &mut Held, pool: &mut Pool, options: &Options, journal: &mut Journal) {
    let (problem, cases) = (&held.group.problem, &held.group.cases);
    let has_reference = ask_reference(held, pool);
    let probes = problem.workload.probes(problem, &held.timed.instance);
    let mut settle = |record: &mut Record, result: Attempt<()>, was_last: bool| {
        (record.verified, record.failure) = (was_last && result.is_ok(), result.err());
        journal.save(record);
    };
    for (case, record) in
        cases.iter().zip(&mut *held.records).filter(|(_, record)| !record.is_settled())
    {
        let mut check = Check { case, problem, trial: &held.timed, pool, options };
        match &has_reference {
            Err(failure) => record.fail(failure.excusing(case)),
            Ok(()) if record.awaits_verdict() => {
                let result = check.unless_hung(&mut held.layouts, record);
                settle(record, result, probes.is_empty());
            }
            Ok(()) => {}
        }
    }
    for (index, probe) in probes.iter().enumerate() {
        if !held.records.iter().any(Record::awaits_verdict) || interrupt::requested() {
            break;
        }
        let (trial, mut layouts) = (held.timed.probe((probe.make)()), Layouts::default());
        for (case, record) in
            cases.iter().zip(&mut *held.records).filter(|(_, record)| record.awaits_verdict())
        {
            let result = Check { case, problem, trial: &trial, pool, options }.probe(&mut layouts);
            let result = result
                .map_err(|failure| failure.status.because(format!("on {}: {failure}", probe.name)));
            settle(record, result, index + 1 == probes.len());
        }
    }
}

/// Why a reference kernel gave no outputs to match.
struct NoReference<'a> {
    case: Option<&'a Case>,
    failure: Failure,
}

impl NoReference<'_> {
    /// The reference's own row has its fault, and the others are not to blame.
    fn excusing(&self, case: &Case) -> Failure {
        let is_reference =
            self.case.is_some_and(|reference| reference.columns.rival() == case.columns.rival());
        match self.failure.status {
            status if is_reference || status == Status::Interrupted => self.failure.clone(),
            status => {
                let status = if status == Status::Skipped { status } else { Status::Error };
                status.because(format!(
                    "the reference kernel gave nothing to match: {}",
                    self.failure
                ))
            }
        }
    }
}

/// Runs a custom workload's reference kernel, and makes its outputs what is expected.
fn ask_reference<'a>(held: &mut Held<'a>, pool: &mut Pool) -> Result<(), NoReference<'a>> {
    let (trial, problem, case) =
        (&mut held.timed, &held.group.problem, held.group.reference.as_ref());
    if !trial.instance.outputs.iter().any(|output| matches!(output.expect, Expect::Reference)) {
        return Ok(());
    }
    let mut run = || {
        let case = case.ok_or_else(|| Status::Skipped.because("no device here can run it"))?;
        let rival = case.runnable()?;
        pool.visit(case, rival, Buffers::Free, |worker| {
            worker.load(trial.plan(rival, problem, &trial.instance.operands)?)?;
            trial.check(worker, case.settings.tolerance)?.0.verdict("")
        })
    };
    run().map_err(|failure| NoReference { case, failure })?;
    for (output, got) in trial
        .instance
        .outputs
        .iter_mut()
        .zip(&mut trial.got)
        .filter(|(output, _)| matches!(output.expect, Expect::Reference))
    {
        output.expect =
            Expect::like(std::mem::replace(got, Array::zeros(output.element, output.len())));
    }
    Ok(())
}

/// One case on one instance.
struct Check<'a> {
    case: &'a Case,
    problem: &'a Problem,
    trial: &'a Trial,
    pool: &'a mut Pool,
    options: &'a Options<'a>,
}

impl Check<'_> {
    /// `check` has eight sizes or more, and an endless loop would use up its time at each.
    fn unless_hung(&mut self, layouts: &mut Layouts, record: &mut Record) -> Attempt<()> {
        let columns = &self.case.columns;
        let kernel = format!("{} {} {}", columns.workload, columns.element, columns.rival_name());
        if let Some(size) = self.pool.hung.get(&kernel) {
            return Err(
                Status::Skipped.because(format!("not tried, as it timed out at size {size}"))
            );
        }
        let result = self.timed_inputs(layouts, record);
        let timed_out = result.as_ref().is_err_and(|failure| failure.status == Status::Timeout);
        if timed_out && !self.options.timed {
            self.pool.hung.insert(kernel, columns.size.to_string());
        }
        result
    }

    fn timed_inputs(&mut self, layouts: &mut Layouts, record: &mut Record) -> Attempt<()> {
        let (case, trial, tolerance) = (self.case, self.trial, self.case.settings.tolerance);
        let rival = case.runnable()?;
        let (operands, conversion_s) =
            layouts.get(rival.table.format, self.problem, &trial.instance)?;
        record.rule = validate::rule(&trial.instance.outputs, tolerance);
        record.device_bytes = Some(trial.plan(rival, self.problem, &operands)?.bytes());
        record.notes.extend(trial.instance.warning.clone());
        match self.problem.workload.custom() {
            Some(custom) if !custom.validates => {
                record.note("its outputs were not validated, as the spec says `validate = false`")
            }
            Some(custom)
                if custom
                    .reference
                    .as_ref()
                    .is_some_and(|name| name.eq_ignore_ascii_case(&rival.table.name)) =>
            {
                record.note(
                    "this kernel is the reference, so nothing independent says that it is right",
                );
            }
            _ => {}
        }

        let result = self.pool.visit(case, rival, Buffers::Free, |worker| {
            let loaded = worker.load(trial.plan(rival, self.problem, &operands)?)?;
            // The second run finds scratch as the first left it, as timed runs will.
            let prefaces = ["", "right at its first launch, but not at its second: "];
            // A sanitizer is slow, and sees no more in a second run.
            for preface in &prefaces[..if rival.device.sanitizers().is_empty() { 2 } else { 1 }] {
                let (judgement, download_s) = trial.check(worker, tolerance)?;
                record.errors = Some(record.errors.unwrap_or_default().max(judgement.errors));
                record.costs = Costs { loaded, conversion_s, download_s };
                if judgement.accepts_zeros && tolerance != Tolerance::DERIVED {
                    record.note("the tolerance is loose enough to accept all zeros");
                }
                judgement.verdict(preface)?;
            }
            if self.options.timed && rival.device.facts.simulated {
                record.note("the device is simulated, so nothing was timed");
            } else if self.options.timed {
                record.schedule = Some(measure::pilot(worker, case)?);
            }
            Ok(())
        });
        // The compiler prints too, and its words are already in the failure.
        if result.as_ref().err().is_none_or(|failure| failure.status != Status::BuildFailed) {
            self.show_printed();
        }
        if result.as_ref().err().is_none_or(|failure| failure.status == Status::Wrong) {
            self.dump(&operands);
        }
        result
    }

    /// A spec's tolerance is for its own inputs, and does not loosen a probe.
    fn probe(&mut self, layouts: &mut Layouts) -> Attempt<()> {
        let rival = self.case.runnable()?;
        let (operands, _) = layouts.get(rival.table.format, self.problem, &self.trial.instance)?;
        let result = self.pool.visit(self.case, rival, Buffers::Free, |worker| {
            worker.load(self.trial.plan(rival, self.problem, &operands)?)?;
            self.trial.check(worker, Tolerance::DERIVED)?.0.verdict("")
        });
        if result.as_ref().is_err_and(|failure| failure.status == Status::Wrong) {
            self.dump(&operands);
        }
        result
    }

    /// Passes on the start of what a kernel printed, for those who debug with `printf`.
    fn show_printed(&self) {
        let is_users = self.case.rival.as_ref().is_ok_and(|rival| rival.table.is_users);
        if is_users && !self.pool.printed.trim().is_empty() {
            let lines = self.pool.printed.lines().take(20).map(|line| format!("  {line:.200}"));
            let columns = &self.case.columns;
            text::notice(format!(
                "{} on {} printed:\n{}",
                columns.rival_name(),
                columns.problem_name(),
                text::join(lines, "\n")
            ));
        }
    }

    fn dump(&self, operands: &Operands) {
        if let Some(Err(error)) = self
            .options
            .dump
            .map(|folder| dump::write_arrays(folder, self.case, operands, self.trial))
        {
            text::notice(format!("warning: {error:#}"));
        }
    }
}
