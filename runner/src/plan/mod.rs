//! Turns a kernel table and an instance into a plan: buffers, source and launches, with every
//! expression worked out, so that a worker needs to know nothing of either.

mod names;

use serde::{Deserialize, Serialize};

use crate::cases::Rival;
use crate::data::{Element, Poison};
use crate::expr::Value;
use crate::kernels::Step;
use crate::linux::MemoryHandle;
use crate::outcome::{Attempt, Status};
use crate::spec::Formula;
use crate::spec::node::Parsed;
use crate::text;
use crate::workloads::{Operands, Output, Problem};
use names::Names;
pub use names::check_names;

/// On each side of every buffer. A page keeps sub-buffers aligned on any device.
const GUARD_BYTES: usize = 4096;

/// Bounds the memory and time that a `repeat` can take.
const MAX_STEPS: usize = 200_000;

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
        let program = table.source.as_ref().map(|source| {
            let mut entries = Vec::new();
            list_entries(&table.setup, &mut entries);
            list_entries(&table.launch, &mut entries);
            ProgramPlan {
                text: prelude(rival, problem, &names) + source,
                flags: table.flags.clone(),
                entries,
            }
        });
        let [mut setup, mut launches] = [Vec::new(), Vec::new()];
        let mut steps_left = MAX_STEPS;
        unroll(&table.setup, &mut names, &mut setup, &mut steps_left)?;
        unroll(&table.launch, &mut names, &mut launches, &mut steps_left)?;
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
    pub fn fit(&self, device: &crate::plugin::DeviceFacts) -> Attempt<()> {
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

/// What goes before the source: the element type and the macros.
fn prelude(rival: &Rival, problem: &Problem, names: &Names) -> String {
    let element = problem.element;
    let workload = problem
        .workload
        .about()
        .name
        .to_uppercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let mut text = format!(
        "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\ntypedef {} T;\n\
         #define T_BYTES {}\n#define T_IS_FLOAT {}\n#define WORKLOAD_{workload} 1\n",
        element.c_name(),
        element.bytes(),
        u8::from(element.is_float()),
    );
    let tuned = rival.tuning.iter().map(|(name, value)| (name, value.to_string()));
    let defined = rival.table.defines.iter().map(|(name, (written, expr))| {
        let value = expr.as_ref().and_then(|expr| expr.integer(names).ok());
        (name, value.map_or_else(|| written.clone(), |value| value.to_string()))
    });
    text.extend(tuned.chain(defined).map(|(name, value)| format!("#define {name} {value}\n")));
    text
}

fn list_entries(steps: &[Step], entries: &mut Vec<String>) {
    for step in steps {
        match step {
            Step::Repeat(_, inner) => list_entries(inner, entries),
            Step::Launch(launch)
                if launch.entry.starts_with('@') || entries.contains(&launch.entry) => {}
            Step::Launch(launch) => entries.push(launch.entry.clone()),
        }
    }
}

fn unroll(
    steps: &[Step],
    names: &mut Names,
    into: &mut Vec<LaunchPlan>,
    steps_left: &mut usize,
) -> Parsed<()> {
    for step in steps {
        match step {
            Step::Repeat(count, inner) => {
                let (times, outer) = (count.count(names)?, names.step);
                let too_many = || {
                    count.node.fault(format!(
                        "this repeats {times} times; the limit is {MAX_STEPS} in all"
                    ))
                };
                *steps_left = steps_left
                    .checked_sub((times as usize).saturating_mul(inner.len()))
                    .ok_or_else(too_many)?;
                for index in 0..times {
                    names.step = Some(index as i64);
                    unroll(inner, names, into, steps_left)?;
                }
                names.step = outer;
            }
            Step::Launch(launch) => {
                let (groups, group_size) =
                    (sides(&launch.groups, names)?, sides(&launch.group_size, names)?);
                if groups.contains(&0) {
                    continue;
                }
                if let Some(empty) = group_size.iter().position(|&side| side == 0) {
                    return Err(launch.group_size[empty]
                        .node
                        .fault("this is 0, but a group needs a work-item"));
                }
                into.push(LaunchPlan {
                    entry: launch.entry.clone(),
                    args: launch
                        .args
                        .iter()
                        .map(|arg| Ok((arg.text(), arg.value(names)?)))
                        .collect::<Parsed<_>>()?,
                    groups,
                    group_size,
                    local_bytes: launch
                        .local_bytes
                        .as_ref()
                        .map_or(Ok(0), |bytes| bytes.count(names))?,
                });
            }
        }
    }
    Ok(())
}

fn sides(formulas: &[Formula], names: &Names) -> Parsed<[u64; 3]> {
    let mut sides = [1; 3];
    for (side, formula) in sides.iter_mut().zip(formulas) {
        *side = formula.count(names)?;
    }
    Ok(sides)
}
