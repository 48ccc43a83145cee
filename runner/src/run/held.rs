//! A problem whose inputs and references are in memory.

use std::collections::HashMap;
use std::time::Instant;

use super::Record;
use crate::base::outcome::Attempt;
use crate::data::Array;
use crate::plan::{Group, Plan, Rival};
use crate::spec::Tolerance;
use crate::worker::Worker;
use crate::workloads::validate::{self, Judgement};
use crate::workloads::{self, Instance, Operands, Problem};

pub struct Held<'a> {
    pub group: &'a Group,
    pub records: &'a mut [Record],
    pub timed: Trial,
    pub layouts: Layouts,
}

/// An instance that kernels are tried on.
pub struct Trial {
    pub instance: Instance,
    /// Where workers download the outputs to.
    pub got: Vec<Array>,
}

/// An instance's operands in each format that has been asked for, and the seconds that took.
#[derive(Default)]
pub struct Layouts(HashMap<&'static str, Attempt<(Operands, f64)>>);

impl<'a> Held<'a> {
    /// About what holding a group takes.
    pub fn likely_bytes(group: &Group) -> f64 {
        let mut formats: Vec<_> = group
            .cases
            .iter()
            .filter_map(|case| Some(case.rival.as_ref().ok()?.table.format))
            .collect();
        formats.sort_unstable();
        formats.dedup();
        group.problem.operand_bytes() * formats.len() as f64
    }

    /// `None` if no case is left to run, or the problem cannot be made; the records then say why.
    pub fn make(group: &'a Group, records: &'a mut [Record]) -> Option<Self> {
        if records.iter().all(Record::is_settled) {
            return None;
        }
        let unsettled = records.iter_mut().filter(|record| !record.is_settled());
        match Trial::of(&group.problem) {
            Ok(timed) => {
                unsettled.for_each(|record| record.work = Some(timed.instance.work));
                Some(Self { group, records, timed, layouts: Layouts::default() })
            }
            Err(failure) => {
                unsettled.for_each(|record| record.fail(failure.clone()));
                None
            }
        }
    }
}

impl Layouts {
    pub fn get(
        &mut self,
        format: &'static str,
        problem: &Problem,
        instance: &Instance,
    ) -> Attempt<(Operands, f64)> {
        let convert = || {
            let start = Instant::now();
            workloads::in_format(problem.workload, format, &instance.operands)
                .map(|operands| (operands, start.elapsed().as_secs_f64()))
        };
        self.0.entry(format).or_insert_with(convert).clone()
    }
}

impl Trial {
    /// The instance that is timed, if the host has room for it.
    pub fn of(problem: &Problem) -> Attempt<Self> {
        workloads::fit_host(problem.workload.host_bytes(problem) as u64)?;
        let instance = problem.workload.instance(problem)?;
        let got = instance
            .outputs
            .iter()
            .map(|output| Array::zeros(output.element, output.len()))
            .collect();
        Ok(Self { instance, got })
    }

    /// Another instance with the same shapes, which shares this one's memory for outputs.
    pub fn probe(&self, instance: Instance) -> Self {
        Self { instance, got: self.got.clone() }
    }

    pub fn plan(&self, rival: &Rival, problem: &Problem, operands: &Operands) -> Attempt<Plan> {
        let plan = Plan::new(rival, problem, operands, &self.instance.outputs)?;
        plan.fit(&rival.device.facts).map(|()| plan)
    }

    /// A checked run of the plan that the worker has loaded, and the seconds of its download.
    pub fn check(&self, worker: &mut Worker, tolerance: Tolerance) -> Attempt<(Judgement, f64)> {
        let download_s = worker.check(&self.got)?;
        Ok((validate::judge(&self.instance.outputs, &self.got, tolerance), download_s))
    }
}
