//! Turns a kernel table and an instance into a plan: buffers, source and launches, with every
//! expression worked out, so that a worker needs to know nothing of either.

use serde::{Deserialize, Serialize};

use super::names::Names;
use super::{Rival, launches, program};
use crate::base::expr::Value;
use crate::base::linux::MemoryHandle;
use crate::base::outcome::{Attempt, Status};
use crate::base::text;
use crate::data::{Element, Poison};
use crate::spec::node::Parsed;
use crate::workloads::{Operands, Output, Problem};

/// On each side of every buffer. A page keeps sub-buffers aligned on any device.
const GUARD_BYTES: usize = 4096;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub element: Element,
    pub buffers: Vec<BufferPlan>,
    pub guard_bytes: usize,
    pub program: Option<ProgramPlan>,
    pub setup: Vec<LaunchPlan>,
    pub launches: Vec<LaunchPlan>,
    pub threads: Option<usize>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct BufferPlan {
    pub name: String,
    pub element: Element,
    pub len: usize,
    pub role: Role,
    /// The element that fills its guard zones and, unless it is an input, the buffer itself.
    pub poison: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Input(MemoryHandle),
    Output,
    Scratch,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProgramPlan {
    pub text: String,
    pub flags: Vec<String>,
    pub entries: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct LaunchPlan {
    pub entry: String,
    /// Each as the table writes it, and its value.
    pub args: Vec<(String, Value)>,
    pub groups: [u64; 3],
    pub group_size: [u64; 3],
    pub local_bytes: u64,
}

impl BufferPlan {
    pub fn bytes(&self) -> usize {
        self.len.saturating_mul(self.element.bytes())
    }
}

/// Whether the table's `when` is false whatever the inputs turn out to be.
pub fn is_ruled_out(rival: &Rival, problem: &Problem) -> bool {
    let Some(when) = &rival.table.when else { return false };
    let mut names = Names::before_inputs(rival, problem);
    for (name, formula) in &rival.table.lets {
        if let Ok(value) = formula.value(&names) {
            names.define(name, value);
        }
    }
    when.integer(&names).is_ok_and(|holds| holds == 0)
}

impl Plan {
    pub fn new(
        rival: &Rival,
        problem: &Problem,
        operands: &Operands,
        outputs: &[Output],
    ) -> Attempt<Self> {
        let plan = Self::work_out(rival, problem, operands, outputs)
            .map_err(|fault| Status::Error.because(fault.brief()))?;
        plan.ok_or_else(|| Status::Skipped.because("the kernel's `when` is false for this input"))
    }

    /// `None` if the table's `when` rules the case out.
    fn work_out(
        rival: &Rival,
        problem: &Problem,
        operands: &Operands,
        outputs: &[Output],
    ) -> Parsed<Option<Self>> {
        let table = &rival.table;
        let buffer = |name: &str, element: Element, len, role, poison| BufferPlan {
            name: name.into(),
            element,
            len,
            role,
            poison,
        };
        let inputs = operands.inputs.iter().map(|(name, input)| {
            buffer(
                name,
                input.array.element(),
                input.array.len(),
                Role::Input(input.array.handle()),
                input.spoiler.clone(),
            )
        });
        let outputs = outputs.iter().map(|output| {
            buffer(
                output.name,
                output.element,
                output.len(),
                Role::Output,
                output.element.poison(Poison::Output),
            )
        });
        let mut buffers: Vec<_> = inputs.chain(outputs).collect();

        let scratch_names = table.scratch.iter().map(|(name, _)| name.as_str());
        let mut names = Names::with_inputs(
            rival,
            problem,
            operands,
            buffers.iter().map(|buffer| buffer.name.as_str()).chain(scratch_names),
        );
        for (name, formula) in &table.lets {
            names.define(name, formula.value(&names)?);
        }
        if table.when.as_ref().map(|when| when.integer(&names)).transpose()? == Some(0) {
            return Ok(None);
        }
        for (name, (element, len)) in &table.scratch {
            let element = element.unwrap_or(problem.element);
            buffers.push(buffer(
                name,
                element,
                len.count(&names)? as usize,
                Role::Scratch,
                element.poison(Poison::Scratch),
            ));
        }
        let program = program::of(rival, problem, &names);
        let [setup, launches] = launches::of(table, &mut names)?;
        // A sanitizer knows only whole allocations, so guard zones would hide a stray read from it.
        let guard_bytes = if rival.device.sanitizers().is_empty() { GUARD_BYTES } else { 0 };
        Ok(Some(Self {
            element: problem.element,
            buffers,
            guard_bytes,
            program,
            setup,
            launches,
            threads: rival.threads,
        }))
    }

    /// The report's `device_bytes`.
    pub fn bytes(&self) -> u64 {
        self.buffers.iter().fold(0, |sum, buffer| sum.saturating_add(buffer.bytes() as u64))
    }

    /// Skips a plan that the device has no room for.
    pub fn fit(&self, device: &crate::device::DeviceFacts) -> Attempt<()> {
        let skip = |need: String, limit: &str, bytes| {
            Err(Status::Skipped
                .because(format!("{need}; the device's {limit} is {}", text::bytes(bytes))))
        };
        let guarded =
            |buffer: &BufferPlan| buffer.bytes().saturating_add(2 * self.guard_bytes) as u64;
        if let Some(buffer) =
            self.buffers.iter().find(|buffer| guarded(buffer) > device.max_allocation_bytes)
        {
            return skip(
                format!(
                    "{} needs {} with its guard zones",
                    buffer.name,
                    text::bytes(guarded(buffer))
                ),
                "largest allocation",
                device.max_allocation_bytes,
            );
        }
        if self.bytes() > device.memory_bytes {
            return skip(
                format!("the buffers need {}", text::bytes(self.bytes())),
                "memory",
                device.memory_bytes,
            );
        }
        if device.is_cpu {
            crate::workloads::fit_host(self.bytes() + crate::data::Array::live().1)
        } else {
            Ok(())
        }
    }
}
