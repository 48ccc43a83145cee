//! The summed-area table.

use rayon::prelude::*;

use super::bounds::exact_term_limit;
use super::{About, Bound, Expect, Instance, Output, Probe, Problem, Workload, images};
use crate::base::outcome::Attempt;
use crate::data::input::FileKind;
use crate::data::{Array, Element, Native, Sum};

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

const BANDS: usize = 16;
const LEAST_BAND_ROWS: usize = 64;

impl Workload for IntegralImage {
    fn about(&self) -> &About {
        &ABOUT
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let (x, cols, element) = (images::pixels(problem)?, problem.side(1), problem.element);
        if element == Element::U32 {
            let sums = sums(&x, cols, |sum| sum as u64 as u32);
            return Ok(judged(problem, x, Expect::Equal(sums)));
        }
        let sums = sums(&x, cols, f64::from);
        let expect = Expect::near("(i+j+2)*u*S", move |at| {
            let (sum, roundings) = (sums.get(at), (at / cols + at % cols + 2).min(MOST_ROUNDINGS));
            Bound { allowance: roundings as f64 * element.roundoff() * sum, ..Bound::exact(sum) }
        });
        Ok(judged(problem, x, expect))
    }

    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        let probe = Probe::new("the exact probe", || {
            let x = problem.integers(
                "exact x",
                problem.elements(),
                exact_term_limit(problem.elements()),
            );
            let sums = match problem.element {
                Element::F32 => sums(&x, problem.side(1), |sum| sum as f32),
                _ => sums(&x, problem.side(1), f64::from),
            };
            judged(problem, x, Expect::Equal(sums))
        });
        if problem.element.is_float() { vec![probe] } else { Vec::new() }
    }
}

/// In bands of rows, each of which starts from the columns' totals above it.
fn sums<T: Native>(x: &Array, cols: usize, store: impl Fn(f64) -> T + Sync) -> Array {
    let band = cols * (x.len() / cols).div_ceil(BANDS).max(LEAST_BAND_ROWS);
    let rows_of = |first: usize| (first..x.len().min(first + band)).step_by(cols);
    let column_totals = |index: usize| {
        let mut totals = vec![Sum::default(); cols];
        for first in rows_of(index * band) {
            totals.iter_mut().zip(first..).for_each(|(total, at)| total.add(x.get(at)));
        }
        totals
    };
    let totals: Vec<_> =
        (0..x.len().div_ceil(band) - 1).into_par_iter().map(column_totals).collect();
    Array::build(x.len(), |into: &mut [T]| {
        into.par_chunks_mut(band).enumerate().for_each(|(index, into)| {
            let left_and_above = |sum: &mut Sum, col| {
                totals[..index].iter().for_each(|totals: &Vec<Sum>| sum.merge(totals[col]));
                Some(*sum)
            };
            let mut above: Vec<_> = (0..cols).scan(Sum::default(), left_and_above).collect();
            for (first, into) in rows_of(index * band).zip(into.chunks_mut(cols)) {
                let mut row = Sum::default();
                for ((at, total), slot) in (first..).zip(&mut above).zip(into) {
                    row.add(x.get(at));
                    total.merge(row);
                    *slot = store(total.value());
                }
            }
        });
    })
}

fn judged(problem: &Problem, x: Array, expect: Expect) -> Instance {
    let (n, x) = (x.len(), problem.shaped(x));
    let z = Output::new("z", problem.element, &x.shape, expect);
    Instance::new(problem.grid().input("x", x), [z], Some(2 * n), n)
}
