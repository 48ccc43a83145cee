//! The largest and the smallest element.

use super::runs::{self, Runs, SLICE_OPTIONS};
use crate::base::outcome::Attempt;
use crate::data::Array;
use crate::workloads::shapes::{UNIFORM, VECTOR, vector};
use crate::workloads::{
    About, Expect, Generator, Input, Instance, Probe, Problem, Shapes, Workload,
};

pub struct Extremum {
    about: About,
    /// 1 for the largest and -1 for the smallest.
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
    let about = About {
        name,
        aliases,
        definition,
        generators: &[NOT_EMPTY],
        options: SLICE_OPTIONS,
        check,
        takes_tolerance: false,
        ..About::USUAL
    };
    Extremum { about, direction }
}

fn not_empty(size: &[u64]) -> Result<Vec<u64>, String> {
    if size == [0] {
        Err("needs at least one element: an empty vector has no extreme".into())
    } else {
        vector(size)
    }
}

pub static FOLD_MAX: Extremum =
    extremum("fold-max", &["fold-maximum"], "The largest element of x", 1.0);
pub static FOLD_MIN: Extremum =
    extremum("fold-min", &["fold-minimum"], "The smallest element of x", -1.0);

impl Workload for Extremum {
    fn about(&self) -> &About {
        &self.about
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        runs::operand_bytes(problem, 1)
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let runs = Runs::of(problem);
        Ok(self
            .judged(&runs, runs.draw("x", self.spoiler(), |random, _| random.uniform(-1.0, 1.0))))
    }

    /// These catch a wrong identity, such as 0, and an element that is never looked at.
    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        let n = problem.elements();
        let places =
            indexmap::IndexSet::from([0, n - 1, problem.stream("winner").part(0).below(n)]);
        let probe = |place: usize| {
            Probe::new(format!("the probe whose extreme is element {place}"), move || {
                let runs = Runs::of(problem);
                let mut x = runs.draw("losers", self.spoiler(), |random, _| {
                    -self.direction * random.uniform(1.0, 2.0)
                });
                x.set(runs.slot(place), -self.direction * 0.75);
                self.judged(&runs, x)
            })
        };
        places.into_iter().map(probe).collect()
    }
}

impl Extremum {
    /// `fmax` and `fmin` ignore NaN, so a stray read must find the winning infinity.
    fn spoiler(&self) -> f64 {
        self.direction * f64::INFINITY
    }

    fn judged(&self, runs: &Runs, x: Array) -> Instance {
        let keep_larger = |best: &mut f64, other: f64| *best = best.max(other);
        let best = runs.fold(
            0,
            f64::NEG_INFINITY,
            |best, slot| keep_larger(best, self.direction * x.get(slot)),
            keep_larger,
        );
        let expect = Expect::equal_to(x.element(), 1, |_| self.direction * best);
        runs.instance(vec![Input::spoiled_by(x, self.spoiler())], expect, 1)
    }
}
