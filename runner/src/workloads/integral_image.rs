//! The summed-area table.

use super::bounds::exact_term_limit;
use super::images;
use super::{About, Bound, Expect, Instance, Output, Probe, Problem, Workload};
use crate::data::{Array, Element, Sum};
use crate::input::FileKind;
use crate::outcome::Attempt;

pub struct IntegralImage;

static ABOUT: About = About {
    name: "integral-image",
    definition: "z[i][j] = the sum of x[p][q] over p <= i and q <= j; u32 takes raw pixels and wraps",
    types: &[Element::F32, Element::F64, Element::U32],
    generators: &[images::DISCS],
    files: Some(FileKind::Image),
    check: "Within (i+j+2)*u*z, which holds for rows then columns or the reverse; exact on small integers",
    ..About::USUAL
};

/// Keeps the allowance under a quarter of the result in f32, however long a side is.
const MOST_ROUNDINGS: usize = 1 << 22;

impl Workload for IntegralImage {
    fn about(&self) -> &About {
        &ABOUT
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        2.0 * problem.dense_bytes()
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let (x, cols, element) = (images::pixels(problem)?, problem.side(1), problem.element);
        let sums = sums(&x, cols);
        let expect = match element {
            Element::U32 => {
                Expect::equal_to(element, sums.len(), |at| f64::from(sums[at] as u64 as u32))
            }
            _ => Expect::near("(i+j+2)*u*S", move |at| {
                let roundings = (at / cols + at % cols + 2).min(MOST_ROUNDINGS) as f64;
                Bound {
                    allowance: roundings * element.roundoff() * sums[at],
                    ..Bound::exact(sums[at])
                }
            }),
        };
        Ok(judged(problem, x, expect))
    }

    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        let probe = Probe::new("the exact probe", || {
            let x = problem.integers(
                "exact x",
                problem.elements(),
                exact_term_limit(problem.elements()),
            );
            let sums = sums(&x, problem.side(1));
            judged(problem, x, Expect::equal_to(problem.element, sums.len(), |at| sums[at]))
        });
        if problem.element.is_float() { vec![probe] } else { Vec::new() }
    }
}

fn sums(x: &Array, cols: usize) -> Vec<f64> {
    let (mut sums, mut above) = (Vec::with_capacity(x.len()), vec![Sum::default(); cols]);
    for first in (0..x.len()).step_by(cols) {
        let mut row = Sum::default();
        for (at, total) in (first..).zip(&mut above) {
            row.add(x.get(at));
            total.merge(row);
            sums.push(total.value());
        }
    }
    sums
}

fn judged(problem: &Problem, x: Array, expect: Expect) -> Instance {
    let (n, x) = (x.len(), problem.shaped(x));
    let z = Output::new("z", problem.element, &x.shape, expect);
    Instance::new(problem.grid().input("x", x), [z], Some(2 * n), n)
}
