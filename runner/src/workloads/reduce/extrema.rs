//! The largest and the smallest element.

use super::segments::{self, SLICE_OPTIONS, Segments};
use crate::base::outcome::Attempt;
use crate::data::{Array, FileCache, Input};
use crate::workloads::shapes::{UNIFORM, VECTOR, vector};
use crate::workloads::{
    Expect, Generator, Instance, Probe, Problem, Shapes, Workload, WorkloadInfo,
};

pub struct Extremum {
    info: WorkloadInfo,
    /// The direction is 1 for the largest element and -1 for the smallest.
    direction: f64,
}

const fn extremum(
    name: &'static str,
    aliases: &'static [&'static str],
    definition: &'static str,
    direction: f64,
) -> Extremum {
    const NOT_EMPTY: Generator =
        Generator { shapes: Shapes { of_size: not_empty, ..VECTOR }, ..UNIFORM };
    let check = "Equal; again with all values on the losing side of 0, and the winner first, last and between";
    let info = WorkloadInfo {
        name,
        aliases,
        definition,
        generators: &[NOT_EMPTY],
        options: SLICE_OPTIONS,
        check,
        takes_tolerance: false,
        ..WorkloadInfo::USUAL
    };
    Extremum { info, direction }
}

fn not_empty(size: &[u64]) -> Result<Vec<u64>, String> {
    if size == [0] {
        Err("needs at least one element: an empty vector has no extreme".into())
    } else {
        vector(size)
    }
}

pub const FOLD_MAX: Extremum =
    extremum("fold-max", &["fold-maximum"], "The largest element of x", 1.0);
pub const FOLD_MIN: Extremum =
    extremum("fold-min", &["fold-minimum"], "The smallest element of x", -1.0);

impl Workload for Extremum {
    fn info(&self) -> &WorkloadInfo {
        &self.info
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        segments::operand_bytes(problem, 1)
    }

    fn instance(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Instance> {
        let segments = Segments::of(problem);
        let x = segments.draw("x", self.guard_value(), |random, _| random.uniform(-1.0, 1.0))?;
        self.judged(&segments, x)
    }

    /// These catch a wrong identity, such as 0, and an element that is never looked at.
    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        let n = problem.elements();
        let places =
            indexmap::IndexSet::from([0, n - 1, problem.stream("winner").part(0).below(n)]);
        let probe = |place: usize| {
            Probe::new(format!("the probe whose extreme is element {place}"), move || {
                let segments = Segments::of(problem);
                let mut x = segments.draw("losers", self.guard_value(), |random, _| {
                    -self.direction * random.uniform(1.0, 2.0)
                })?;
                x.set(segments.slot(place), -self.direction * 0.75);
                self.judged(&segments, x)
            })
        };
        places.into_iter().map(probe).collect()
    }
}

impl Extremum {
    /// `fmax` and `fmin` ignore NaN, so a stray read must find the winning infinity.
    fn guard_value(&self) -> f64 {
        self.direction * f64::INFINITY
    }

    fn judged(&self, segments: &Segments, x: Array) -> Attempt<Instance> {
        let keep_larger = |best: &mut f64, other: f64| *best = best.max(other);
        let best = segments.fold(
            0,
            f64::NEG_INFINITY,
            |best, slot| keep_larger(best, self.direction * x.get(slot)),
            keep_larger,
        );
        let expect = Expect::equal_to(x.element(), 1, |_| self.direction * best)?;
        Ok(segments.instance(vec![Input::guarded_by(x, self.guard_value())], expect, 1))
    }
}
