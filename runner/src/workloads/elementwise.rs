//! Workloads in which element i of the output depends on element i of the inputs.

use super::bounds::Terms;
use super::shapes::UNIFORM;
use super::{Expect, Instance, Output, Problem, Workload, WorkloadInfo};
use crate::base::outcome::Attempt;
use crate::data::{FileCache, Operands, Sum};

pub struct Elementwise {
    info: WorkloadInfo,
    /// The operands are some of `a`, `x` and `y`.
    operands: &'static [&'static str],
    flops: usize,
    formula: Formula,
}

/// A function of a, x and y.
#[derive(Clone, Copy)]
enum Formula {
    /// The formula is one operation, so there is one right answer. Rounding it to f64 first does
    /// not change it.
    Rounded(fn(f64, f64, f64) -> f64),
    /// The formula is a*x + y, fused or not.
    MultiplyAdd,
}

const fn rounded(
    name: &'static str,
    definition: &'static str,
    operands: &'static [&'static str],
    value: fn(f64, f64, f64) -> f64,
) -> Elementwise {
    let check = "Equal to the result rounded in the element type";
    let info = WorkloadInfo {
        name,
        definition,
        generators: &[UNIFORM],
        check,
        takes_tolerance: false,
        ..WorkloadInfo::USUAL
    };
    Elementwise { info, operands, flops: 1, formula: Formula::Rounded(value) }
}

pub const MAP_ABS: Elementwise = rounded("map-abs", "z = abs(x)", &["x"], |_, x, _| x.abs());
pub const MAP_PLUS: Elementwise = rounded("map-plus", "z = x + a", &["a", "x"], |a, x, _| x + a);
pub const MAP_SQUARE: Elementwise = rounded("map-square", "z = x * x", &["x"], |_, x, _| x * x);
pub const VEC_ADD: Elementwise = rounded("vec-add", "z = x + y", &["x", "y"], |_, x, y| x + y);
pub const VEC_MUL: Elementwise = rounded("vec-mul", "z = x * y", &["x", "y"], |_, x, y| x * y);
pub const COPY: Elementwise =
    Elementwise { flops: 0, ..rounded("copy", "z = x", &["x"], |_, x, _| x) };
pub const AXPY: Elementwise = Elementwise {
    info: WorkloadInfo {
        name: "axpy",
        aliases: &["saxpy"],
        definition: "z = a * x + y, out of place",
        generators: &[UNIFORM],
        check: "Within 3*u*S, fused or not",
        ..WorkloadInfo::USUAL
    },
    operands: &["a", "x", "y"],
    flops: 2,
    formula: Formula::MultiplyAdd,
};

/// `a` is away from 0, so that leaving it out always shows.
fn scalar(problem: &Problem) -> f64 {
    problem.element.round(problem.stream("a").part(0).uniform(0.25, 1.0))
}

impl Workload for Elementwise {
    fn info(&self) -> &WorkloadInfo {
        &self.info
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        problem.dense_bytes() * if self.operands.contains(&"y") { 3.0 } else { 2.0 }
    }

    fn operands(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Operands> {
        let n = problem.side(0);
        let mut operands = Operands::default().count("n", n);
        for &name in self.operands {
            operands = if name == "a" {
                operands.number(name, scalar(problem))
            } else {
                operands.input(name, problem.uniform(name, n)?)
            };
        }
        Ok(operands)
    }

    fn solve(&self, problem: &Problem, operands: Operands) -> Attempt<Instance> {
        let (n, element, a) = (problem.side(0), problem.element, scalar(problem));
        let x = operands.array("x").clone();
        let y = operands.inputs.get("y").map_or(&x, |y| &y.array).clone();
        let expect = match self.formula {
            Formula::Rounded(value) => {
                Expect::equal_to(element, n, |i| value(a, x.get(i), y.get(i)))?
            }
            Formula::MultiplyAdd => Expect::near(Terms::Any.rule(), Vec::new(), move |i| {
                let mut sum = Sum::default();
                sum.add_product(a, x.get(i));
                sum.add(y.get(i));
                Terms::Any.bound(sum, 2, element)
            }),
        };
        Ok(Instance::new(
            operands,
            [Output::new("z", element, &[n], expect)],
            Some(self.flops * n),
            n,
        ))
    }
}
