//! Sums and dot products.

use super::segments::{self, BLOCK_OPTIONS, SLICE_OPTIONS, Segments};
use crate::base::outcome::Attempt;
use crate::data::{Array, FileCache, Sum};
use crate::workloads::bounds::{Terms, exact_factor_limit, exact_term_limit};
use crate::workloads::shapes::{POSITIVE, UNIFORM, UNIFORM_GRID};
use crate::workloads::{Bound, Instance, Probe, Problem, StoredBounds, Workload, WorkloadInfo};

pub struct Summation {
    info: WorkloadInfo,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Absolute,
    Dot,
    DotPlusOne,
    /// The result is x.y + y.y.
    DotSum,
    DotExp,
}

const SIGNED: &str = "Within min(k+1,16)*u*S for k terms of random sign; exact on small integers";
const ONE_SIGNED: &str = "Within min(k+1,16+k/8,2^14)*u*S for k terms; exact on windows of ones";

const fn whole(
    name: &'static str,
    aliases: &'static [&'static str],
    definition: &'static str,
    kind: Kind,
) -> Summation {
    let check = if matches!(kind, Kind::Absolute | Kind::DotSum) { ONE_SIGNED } else { SIGNED };
    let generators = &[UNIFORM, POSITIVE];
    Summation {
        info: WorkloadInfo {
            name,
            aliases,
            definition,
            generators,
            options: SLICE_OPTIONS,
            check,
            ..WorkloadInfo::USUAL
        },
        kind,
    }
}

const fn by_blocks(name: &'static str, definition: &'static str, kind: Kind) -> Summation {
    Summation {
        info: WorkloadInfo { options: BLOCK_OPTIONS, ..whole(name, &[], definition, kind).info },
        kind,
    }
}

pub const FOLD_SUM: Summation = whole("fold-sum", &[], "The sum of x", Kind::Plain);
pub const ASUM: Summation = whole("asum", &["sasum"], "The sum of abs(x)", Kind::Absolute);
pub const DOT: Summation = whole("dot", &["dotp"], "x.y", Kind::Dot);
pub const DOT_PLUS_ONE: Summation = whole("dot-plus-one", &[], "1 + x.y", Kind::DotPlusOne);
pub const DOT_SUM: Summation = whole("dot-sum", &[], "x.y + y.y", Kind::DotSum);
pub const DOT_EXP: Summation = Summation {
    info: WorkloadInfo {
        generators: &[UNIFORM],
        check: "Within (expm1(B) + 8u) times the result, where B bounds the dot; within 8u on small integers",
        ..whole("dot-exp", &[], "exp(x.y), with x and y scaled to keep it in range", Kind::DotExp)
            .info
    },
    kind: Kind::DotExp,
};
pub const FOLD_2D_SUM: Summation = Summation {
    info: WorkloadInfo {
        generators: &[UNIFORM_GRID],
        options: &[],
        ..whole("fold-2d-sum", &[], "The sum of each row of x", Kind::Plain).info
    },
    kind: Kind::Plain,
};
pub const BLOCK_SUM: Summation = by_blocks("block-sum", "The sum of each block of x", Kind::Plain);
pub const BLOCK_DOT: Summation =
    by_blocks("block-dot", "The dot product of each block of x and y", Kind::Dot);

impl Workload for Summation {
    fn info(&self) -> &WorkloadInfo {
        &self.info
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        segments::operand_bytes(problem, self.inputs().len())
    }

    fn instance(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Instance> {
        let (segments, is_positive) =
            (Segments::of(problem), problem.generator() == Some(POSITIVE.name));
        let high = match self.kind {
            Kind::DotExp => 0.5f64.powi(((segments.n.max(1) as f64).log2() / 4.0).round() as i32),
            _ => 1.0,
        };
        let low = if is_positive { 0.0 } else { -high };
        let inputs = self
            .inputs()
            .iter()
            .map(|name| segments.draw(name, f64::NAN, |random, _| random.uniform(low, high)));
        let terms =
            if is_positive || self.is_one_signed() { Terms::OneSign } else { Terms::RandomSigns };
        self.judged(&segments, inputs.collect::<Attempt<_>>()?, Some(terms))
    }

    fn probes<'a>(&'a self, problem: &'a Problem, _: &'a Instance) -> Vec<Probe<'a>> {
        if self.is_one_signed() {
            return self.window_probes(problem);
        }
        vec![Probe::new("the exact probe", move || {
            let segments = Segments::of(problem);
            let largest = if self.kind == Kind::Plain {
                exact_term_limit(segments.length, problem.element)
            } else {
                exact_factor_limit(segments.length, problem.element)
            };
            let scale = if self.kind == Kind::DotExp { 1.0 / 512.0 } else { 1.0 };
            let draw = |name| {
                segments.draw(&format!("exact {name}"), f64::NAN, |random, _| {
                    scale * random.nonzero(largest)
                })
            };
            self.judged(&segments, self.inputs().iter().map(draw).collect::<Attempt<_>>()?, None)
        })]
    }
}

impl Summation {
    fn inputs(&self) -> &'static [&'static str] {
        if matches!(self.kind, Kind::Plain | Kind::Absolute) { &["x"] } else { &["x", "y"] }
    }

    fn is_one_signed(&self) -> bool {
        matches!(self.kind, Kind::Absolute | Kind::DotSum)
    }

    /// Terms of one sign add up too fast to stay exact, so only a window at a time is not zero.
    fn window_probes<'a>(&'a self, problem: &'a Problem) -> Vec<Probe<'a>> {
        let n = problem.elements();
        // Each element of `dot-sum` adds two terms.
        let width = problem.element.exact_limit() as usize >> u8::from(self.kind == Kind::DotSum);
        let mut windows: Vec<usize> = (0..n.div_ceil(width)).collect();
        if n > 1 << 26 && windows.len() > 4 {
            let last = windows.len() - 1;
            problem.stream("windows").part(0).shuffle(&mut windows[1..last]);
            windows.drain(3..last);
        }
        let probe = |index: usize| {
            let window = index * width..n.min((index + 1) * width);
            Probe::new(
                format!("the exact probe of elements {} to {}", window.start, window.end - 1),
                move || {
                    let segments = Segments::of(problem);
                    let x = segments.draw("exact x", f64::NAN, |random, i| {
                        if window.contains(&i) { random.sign() } else { 0.0 }
                    })?;
                    self.judged(&segments, vec![x; self.inputs().len()], None)
                },
            )
        };
        windows.into_iter().map(probe).collect()
    }

    /// Without `terms`, the sum must be exact.
    fn judged(
        &self,
        segments: &Segments,
        inputs: Vec<Array>,
        terms: Option<Terms>,
    ) -> Attempt<Instance> {
        let (kind, element, x, y) =
            (self.kind, segments.problem.element, &inputs[0], &inputs[inputs.len() - 1]);
        let add = |sum: &mut Sum, slot| match kind {
            Kind::Plain => sum.add(x.get(slot)),
            Kind::Absolute => sum.add(x.get(slot).abs()),
            Kind::DotSum => {
                [x, y].iter().for_each(|factor| sum.add_product(factor.get(slot), y.get(slot)))
            }
            _ => sum.add_product(x.get(slot), y.get(slot)),
        };
        let bounds = StoredBounds::new(segments.count(), |segment| {
            let (mut sum, mut k) = (
                segments.fold(segment, Sum::default(), add, Sum::merge),
                segments.span(segment).len(),
            );
            match kind {
                Kind::DotSum => k *= 2,
                Kind::DotPlusOne => {
                    sum.add(1.0);
                    k += 1;
                }
                _ => {}
            }
            let bound =
                terms.map_or(Bound::exact(sum.value()), |terms| terms.bound(sum, k, element));
            if kind != Kind::DotExp {
                return bound;
            }
            let expected = bound.expected.exp();
            Bound {
                expected,
                magnitude: expected,
                allowance: expected * (bound.allowance.exp_m1() + 8.0 * element.roundoff()),
            }
        })?;
        let (rule, flops) = match (kind, terms.map_or("exact", Terms::rule)) {
            (Kind::DotExp, _) => ("(expm1(B)+8*u)*S", 2),
            (Kind::Plain, rule) => (rule, 1),
            (Kind::DotSum, rule) => (rule, 4),
            (_, rule) => (rule, 2),
        };
        let expect = bounds.expect(rule);
        Ok(segments.instance(inputs.into_iter().map(Into::into).collect(), expect, flops))
    }
}
