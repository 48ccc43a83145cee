//! The trait that the workloads of the catalogue and those of specs implement alike.

use super::{Generator, Instance, Problem, WorkloadInfo};
use crate::base::outcome::Attempt;
use crate::data::{FileCache, Operands};

/// Where a workload's expected values come from.
#[derive(Debug, PartialEq)]
pub enum Reference {
    /// The workload computes them, in higher precision.
    Computed,
    /// The spec names a file for every output.
    Files,
    /// The kernel of this name writes the outputs that have no file.
    Kernel(String),
    /// The spec says `validate = false`.
    Nothing,
}

impl Reference {
    pub fn kernel(&self) -> Option<&str> {
        if let Self::Kernel(name) = self { Some(name) } else { None }
    }
}

pub trait Workload: Send + Sync {
    fn info(&self) -> &WorkloadInfo;

    /// Returns the report's `workload`.
    fn label(&self) -> &str {
        self.info().name
    }

    /// Returns the report's `input` for one of its generators.
    fn input_label(&self, generator: &Generator) -> &str {
        generator.name
    }

    fn reference(&self) -> &Reference {
        &Reference::Computed
    }

    /// Returns a hash of whatever a spec declared about the workload itself.
    fn fingerprint(&self) -> u64 {
        0
    }

    /// Estimates the operands' bytes without making them. The estimate is a float so that no shape
    /// can overflow it. By default there are two operands, of the problem's shape.
    fn operand_bytes(&self, problem: &Problem) -> f64 {
        2.0 * problem.dense_bytes()
    }

    /// Estimates how long a kernel takes, as the number of bytes that take as long to move.
    fn effort(&self, problem: &Problem) -> f64 {
        self.operand_bytes(problem)
    }

    /// Estimates how much host memory it takes to make and check the operands.
    fn host_bytes(&self, problem: &Problem) -> f64 {
        // A sparse matrix passes through lists of entries in f64.
        let copies = if self.info().formats.is_empty() { 3.0 } else { 6.0 };
        copies * self.operand_bytes(problem)
    }

    /// Makes the inputs that are timed, and what to expect from them.
    fn instance(&self, problem: &Problem, files: &mut FileCache) -> Attempt<Instance>;

    /// Lists untimed instances of the same shapes, whose values show what rounding would hide.
    fn probes<'a>(&'a self, _problem: &'a Problem, _timed: &'a Instance) -> Vec<Probe<'a>> {
        Vec::new()
    }

    /// Converts an instance's operands, which are in the first of the workload's formats.
    fn in_format(&self, _format: &str, operands: &Operands) -> Attempt<Operands> {
        Ok(operands.clone())
    }

    /// Returns the scalars and buffers that a kernel for this format can name. By default they are
    /// read off an instance of `example`, so that they cannot fall out of step.
    fn operand_names(&self, example: &Problem, format: &str) -> Attempt<Vec<String>> {
        let Instance { operands, outputs, .. } = example.instance(&mut FileCache::default())?;
        let Operands { scalars, inputs } = self.in_format(format, &operands)?;
        let outputs = outputs.into_iter().map(|output| output.name);
        Ok(scalars.into_keys().chain(inputs.into_keys()).chain(outputs).collect())
    }
}

/// A probe is made only when its turn comes, so that one at a time is in memory.
pub struct Probe<'a> {
    /// The name follows "on" in a failure's message, as in "on the exact probe".
    pub name: String,
    pub make: Box<dyn Fn() -> Attempt<Instance> + 'a>,
}

impl<'a> Probe<'a> {
    pub fn new(name: impl Into<String>, make: impl Fn() -> Attempt<Instance> + 'a) -> Self {
        Self { name: name.into(), make: Box::new(make) }
    }
}
