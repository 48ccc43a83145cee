//! Products of many factors.

use super::runs::{self, Runs, SLICE_OPTIONS};
use crate::base::outcome::Attempt;
use crate::data::Array;
use crate::workloads::shapes::{GRID, VECTOR};
use crate::workloads::{About, Bound, Generator, Instance, Probe, Problem, StoredBounds, Workload};

pub struct Product(About);

/// A product of values from U(-1,1) is 0 after a hundred factors, and returning 0 would pass.
const NEAR_ONE: Generator = Generator {
    name: "near-one",
    about: "Random signs, and magnitudes near 1 at up to 2^20 spread-out places and exactly 1 elsewhere",
    shapes: VECTOR,
};

const MOST_FACTORS: usize = 1 << 20;
const EXACT_PROBES: usize = 8;

/// With the first and last, 2^100: within the range of f32.
const DOUBLED: usize = 98;

const WHOLE: About = About {
    name: "fold-product",
    definition: "The product of x",
    generators: &[NEAR_ONE],
    options: SLICE_OPTIONS,
    check: "Within min(k,8*sqrt(k)+k/16)*u times the result, for k factors other than 1 or -1; exact on powers of two",
    ..About::USUAL
};

pub static FOLD_PRODUCT: Product = Product(WHOLE);
pub static FOLD_2D_PRODUCT: Product = Product(About {
    name: "fold-2d-product",
    definition: "The product of each row of x",
    generators: &[Generator { shapes: GRID, ..NEAR_ONE }],
    options: &[],
    ..WHOLE
});

impl Workload for Product {
    fn about(&self) -> &About {
        &self.0
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        runs::operand_bytes(problem, 1)
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let runs = Runs::of(problem);
        let (length, k) = (runs.length, runs.length.min(MOST_FACTORS));
        let spread = (8.0 / (k as f64).sqrt()).min(0.5);
        let x = runs.draw("x", f64::NAN, |random, i| {
            // True for k of every `length` consecutive elements, evenly spaced.
            let is_factor = k == length || i % length * k % length < k;
            random.sign() * if is_factor { libm::exp(random.uniform(-spread, spread)) } else { 1.0 }
        });
        // The linear term is needed, as tree products of factors near 1 round with a bias.
        let k = k as f64;
        Ok(judged(&runs, x, k.min(8.0 * k.sqrt() + k / 16.0) * problem.element.roundoff()))
    }

    /// A lost sign shows only half the time, so there are several.
    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        let probe = |number: usize| {
            Probe::new(format!("exact probe {number} of {EXACT_PROBES}"), move || {
                let (runs, mut random) =
                    (Runs::of(problem), problem.stream("doubled").part(number));
                let mut x =
                    runs.draw(&format!("signs {number}"), f64::NAN, |random, _| random.sign());
                for span in
                    (0..runs.count()).map(|run| runs.span(run)).filter(|span| !span.is_empty())
                {
                    let inner: Vec<_> = (0..DOUBLED.min(span.len() / 2))
                        .map(|_| span.start + random.below(span.len()))
                        .collect();
                    for i in inner.into_iter().chain([span.start, span.end - 1]) {
                        x.set(runs.slot(i), 2.0 * random.sign());
                    }
                }
                judged(&runs, x, 0.0)
            })
        };
        (1..=EXACT_PROBES).map(probe).collect()
    }
}

/// Multiplies two numbers that are each a value and its rounding error.
fn multiply(product: &mut (f64, f64), (high, low): (f64, f64)) {
    let rounded = product.0 * high;
    let error = if high.abs() == 1.0 { 0.0 } else { product.0.mul_add(high, -rounded) };
    *product = (rounded, error + product.1 * high + product.0 * low);
}

fn judged(runs: &Runs, x: Array, relative: f64) -> Instance {
    let bounds = StoredBounds::new(runs.count(), |run| {
        let factor = |product: &mut _, slot| multiply(product, (x.get(slot), 0.0));
        let (high, low) = runs.fold(run, (1.0, 0.0), factor, multiply);
        Bound { allowance: relative * high.abs(), ..Bound::exact(high + low) }
    });
    runs.instance(vec![x.into()], bounds.expect("min(k,8*sqrt(k)+k/16)*u*S"), 1)
}
