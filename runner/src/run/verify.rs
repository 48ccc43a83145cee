//! Decides whether each rival of a problem is right, before any is timed.

use super::held::{Held, Layouts, Trial};
use super::pool::Pool;
use super::record::{Costs, Record};
use super::{Options, dump, measure};
use crate::cases::Case;
use crate::outcome::{Attempt, Failure, Status};
use crate::spec::Tolerance;
use crate::workloads::{Operands, Problem};
use crate::{text, validate};

pub fn verify(held: &mut Held, pool: &mut Pool, options: &Options) {
    let (problem, cases) = (&held.group.problem, &held.group.cases);
    for (case, record) in
        cases.iter().zip(&mut *held.records).filter(|(_, record)| record.awaits_verdict())
    {
        let mut check = Check { case, problem, trial: &held.timed, pool, options };
        if let Err(failure) = check.timed_inputs(&mut held.layouts, record) {
            record.fail(failure);
        }
    }
    for probe in problem.workload.probes(problem, &held.timed.instance) {
        if !held.records.iter().any(Record::awaits_verdict) {
            break;
        }
        let (trial, mut layouts) = (Trial::new((probe.make)()), Layouts::default());
        for (case, record) in
            cases.iter().zip(&mut *held.records).filter(|(_, record)| record.awaits_verdict())
        {
            let mut check = Check { case, problem, trial: &trial, pool, options };
            if let Err(failure) = check.probe(&mut layouts) {
                record
                    .fail(Failure { message: format!("on {}: {failure}", probe.name), ..failure });
            }
        }
    }
    held.records
        .iter_mut()
        .filter(|record| record.failure.is_none())
        .for_each(|record| record.verified = true);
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
    fn timed_inputs(&mut self, layouts: &mut Layouts, record: &mut Record) -> Attempt<()> {
        let (case, trial, tolerance) = (self.case, self.trial, self.case.settings.tolerance);
        let rival = case.rival.as_ref().map_err(Failure::clone)?;
        let (operands, conversion_s) =
            layouts.get(rival.table.format, self.problem, &trial.instance)?;
        record.rule = validate::rule(&trial.instance.outputs, tolerance);
        record.device_bytes = Some(trial.plan(rival, self.problem, &operands)?.bytes());
        record.notes.extend(trial.instance.warning.clone());

        let result = self.pool.visit(case, rival, |worker| {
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
        self.show_printed();
        if result.as_ref().err().is_none_or(|failure| failure.status == Status::Wrong) {
            self.dump(&operands);
        }
        result
    }

    /// A spec's tolerance is for its own inputs, and does not loosen a probe.
    fn probe(&mut self, layouts: &mut Layouts) -> Attempt<()> {
        let rival = self.case.rival.as_ref().map_err(Failure::clone)?;
        let (operands, _) = layouts.get(rival.table.format, self.problem, &self.trial.instance)?;
        let result = self.pool.visit(self.case, rival, |worker| {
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
