//! Workloads that show a device's limits: its launch floor and its arithmetic peak.

use super::shapes::VECTOR;
use super::{
    Expect, Generator, Instance, OptionKind, OptionSpec, OptionValue, Output, Problem, Shapes,
    Workload, WorkloadInfo,
};
use crate::base::outcome::Attempt;
use crate::data::{FileCache, Operands};

pub struct EmptyLaunch;

static EMPTY_LAUNCH: WorkloadInfo = WorkloadInfo {
    name: "empty-launch",
    definition: "Write result = 1: the least that a launch costs",
    generators: &[Generator {
        name: "none",
        description: "There is no input, so every size is 1",
        shapes: Shapes { names: &[], of_size: |_| Ok(vec![1]), defaults: &[&[1]], awkward: &[] },
    }],
    check: "Equal",
    takes_tolerance: false,
    ..WorkloadInfo::USUAL
};

impl Workload for EmptyLaunch {
    fn info(&self) -> &WorkloadInfo {
        &EMPTY_LAUNCH
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        problem.dense_bytes()
    }

    fn instance(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Instance> {
        let result = Output::new(
            "result",
            problem.element,
            &[1],
            Expect::equal_to(problem.element, 1, |_| 1.0)?,
        );
        Ok(Instance::new(Operands::default(), [result], Some(0), 1))
    }
}

pub struct FmaPeak;

static FMA_PEAK: WorkloadInfo = WorkloadInfo {
    name: "fma-peak",
    definition: "Apply v = a * v + b to each x, `steps` times: the arithmetic peak",
    generators: &[Generator {
        name: "integers",
        description: "Small integers",
        shapes: Shapes { defaults: &[&[1 << 18]], ..VECTOR },
    }],
    options: &[OptionSpec::new(
        "steps",
        "Multiply-adds for each element",
        OptionKind::CountThat("an odd number below 2^31", |steps| {
            steps % 2 == 1 && steps < 1 << 31
        }),
        OptionValue::Count(255),
    )],
    check: "Equal to b - x, as a is -1",
    takes_tolerance: false,
    ..WorkloadInfo::USUAL
};

impl Workload for FmaPeak {
    fn info(&self) -> &WorkloadInfo {
        &FMA_PEAK
    }

    fn instance(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Instance> {
        let (n, steps) = (problem.side(0), problem.count("steps").unwrap_or(1));
        // b is odd and beyond x, so that no result is 0 or its own input.
        let (x, b) = (problem.integers("x", n, 8)?, 11.0);
        let z = Output::new(
            "z",
            problem.element,
            &[n],
            Expect::equal_to(problem.element, n, |i| b - x.get(i))?,
        );
        let scalars = Operands::default()
            .count("n", n)
            .count("steps", steps)
            .number("a", -1.0)
            .number("b", b);
        Ok(Instance::new(scalars.input("x", x), [z], Some(n.saturating_mul(2 * steps)), n))
    }
}
