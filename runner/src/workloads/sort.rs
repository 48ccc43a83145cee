//! Sorting integers.

use rayon::prelude::*;

use super::shapes::UNIFORM;
use super::{Expect, Generator, Instance, Output, Problem, Workload, WorkloadInfo};
use crate::base::outcome::Attempt;
use crate::data::{Array, Element, FileCache, Native, Operands};

pub struct RadixSort;

static INFO: WorkloadInfo = WorkloadInfo {
    name: "radix-sort",
    aliases: &["radixsort"],
    definition: "x in ascending order, out of place",
    types: &[Element::I64, Element::I32, Element::U32],
    generators: &[Generator {
        description: "Keys from the whole range, with its ends, -1, 0 and duplicates planted",
        ..UNIFORM
    }],
    check: "Equal to a reference sort",
    takes_tolerance: false,
    ..WorkloadInfo::USUAL
};

impl Workload for RadixSort {
    fn info(&self) -> &WorkloadInfo {
        &INFO
    }

    fn instance(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Instance> {
        problem.fit_32_bits()?;
        let (n, mut random) = (problem.side(0), problem.stream("planted").part(0));
        let mut x = problem.uniform("x", n)?;
        // Conversion saturates, so the infinities are the ends of the range. Each goes in twice.
        let planted = [f64::INFINITY, f64::NEG_INFINITY, -1.0, 0.0, 12345.0].repeat(2);
        planted.into_iter().take(n / 2).for_each(|key| x.set(random.below(n), key));
        let sorted = match problem.element {
            Element::I64 => sorted::<i64>(&x),
            Element::I32 => sorted::<i32>(&x),
            Element::U32 => sorted::<u32>(&x),
            other => unreachable!("{other} is not among the sort's types"),
        }?;
        let z = Output::new("z", problem.element, &[n], Expect::Equal(sorted));
        Ok(Instance::new(Operands::default().count("n", n).input("x", x), [z], None, n))
    }
}

fn sorted<T: Native + Ord>(x: &Array) -> Attempt<Array> {
    Array::build(x.len(), |keys: &mut [T]| {
        keys.copy_from_slice(x.slice());
        keys.par_sort_unstable();
    })
}
