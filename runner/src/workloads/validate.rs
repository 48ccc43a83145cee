//! Judges a kernel's outputs against an instance's expectations.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{BOUNDS_AT_ONCE, Bound, BoundsFn, Expect, Output};
use crate::base::outcome::{Attempt, Failure, Status};
use crate::data::{Array, Element, Poison};
use crate::spec::Tolerance;

/// How near the outputs came. Both figures are infinite if an element is not finite.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Errors {
    pub largest: f64,
    /// The worst error over its allowance.
    pub ratio: f64,
}

impl Errors {
    pub fn max(self, other: Self) -> Self {
        Self { largest: self.largest.max(other.largest), ratio: self.ratio.max(other.ratio) }
    }
}

#[derive(Default)]
pub struct Judgement {
    pub errors: Errors,
    pub failure: Option<Failure>,
    /// An output of all zeros would have passed, though it should not be zero.
    pub accepts_zeros: bool,
}

impl Judgement {
    /// The failure, if there is one, after some words on when it happened.
    pub fn verdict(self, preface: &str) -> Attempt<()> {
        self.failure
            .map_or(Ok(()), |failure| Err(failure.status.because(format!("{preface}{failure}"))))
    }
}

/// What a pass over some elements found.
#[derive(Clone, Copy, Default)]
struct Tally {
    errors: Errors,
    wrong: usize,
    first_wrong: Option<usize>,
    expects_nonzero: bool,
    rejects_zeros: bool,
}

impl Tally {
    #[inline]
    fn add(&mut self, index: usize, got: f64, expected: f64, allowance: f64) {
        let error = (got - expected).abs();
        // NaN fails every comparison, so it must be this way round.
        let passes = got.is_finite() && error <= allowance;
        if !passes {
            self.wrong += 1;
            self.first_wrong.get_or_insert(index);
        }
        let error = if error.is_nan() { f64::INFINITY } else { error };
        if error > self.errors.largest {
            self.errors.largest = error;
        }
        if error > self.errors.ratio * allowance {
            self.errors.ratio = error / allowance;
        }
        self.expects_nonzero |= expected != 0.0;
        self.rejects_zeros |= expected.abs() > allowance;
    }

    fn then(self, later: Self) -> Self {
        Self {
            errors: self.errors.max(later.errors),
            wrong: self.wrong + later.wrong,
            first_wrong: self.first_wrong.or(later.first_wrong),
            expects_nonzero: self.expects_nonzero || later.expects_nonzero,
            rejects_zeros: self.rejects_zeros || later.rejects_zeros,
        }
    }

    fn over(len: usize, add: impl Fn(&mut Self, usize) + Sync) -> Self {
        Self::by_blocks(len, |tally, block| block.for_each(|index| add(tally, index)))
    }

    fn by_blocks(len: usize, add: impl Fn(&mut Self, Range<usize>) + Sync) -> Self {
        let blocks = (0..len).into_par_iter().step_by(BOUNDS_AT_ONCE).map(|first| {
            let mut tally = Self::default();
            add(&mut tally, first..len.min(first + BOUNDS_AT_ONCE));
            tally
        });
        blocks.reduce(Self::default, Self::then)
    }
}

pub fn judge(outputs: &[Output], got: &[Array], tolerance: Tolerance) -> Judgement {
    let mut judgement = Judgement::default();
    for (output, got) in outputs.iter().zip(got) {
        if got.len() != output.len() {
            let message =
                format!("{} has {} elements, expected {}", output.name, got.len(), output.len());
            return Judgement { failure: Some(Status::Wrong.because(message)), ..judgement };
        }
        let (tally, failure) = match &output.expect {
            Expect::Anything => continue,
            Expect::Reference => as_reference(output, got),
            Expect::Equal(expected) => equal(output, got, expected),
            Expect::Near { bounds, .. } => near(output, got, tolerance, bounds),
        };
        judgement.errors = judgement.errors.max(tally.errors);
        judgement.accepts_zeros |= tally.expects_nonzero && !tally.rejects_zeros;
        judgement.failure = judgement.failure.or(failure);
    }
    judgement
}

fn is_untouched(got: &Array, index: usize, poison: &[u8]) -> bool {
    got.bytes()[index * poison.len()..].starts_with(poison)
}

/// All that can be asked of the kernel that decides what is right.
fn as_reference(output: &Output, got: &Array) -> (Tally, Option<Failure>) {
    let poison = output.element.poison(Poison::Output);
    let tally = Tally::over(got.len(), |tally, index| {
        let value = if is_untouched(got, index, &poison) { f64::NAN } else { got.get(index) };
        tally.add(index, value, value, 0.0);
    });
    (
        tally,
        tally.first_wrong.map(|index| mismatch(output, got, index, "a finite number", tally.wrong)),
    )
}

fn equal(output: &Output, got: &Array, expected: &Array) -> (Tally, Option<Failure>) {
    let (found, wanted) = (got.bytes().par_chunks(1 << 20), expected.bytes().par_chunks(1 << 20));
    if expected.len() <= got.len()
        && found.zip(wanted).all(|(found, wanted)| found.starts_with(wanted))
    {
        return (Tally::default(), None);
    }
    let tally = Tally::over(expected.len(), |tally, index| {
        let (found, wanted) = (got.get(index), expected.get(index));
        // Two different i64 can be the same f64.
        let differ_unseen = found == wanted
            && got.element() == Element::I64
            && got.slice::<i64>()[index] != expected.slice::<i64>()[index];
        if differ_unseen {
            tally.add(index, 1.0, 0.0, 0.0)
        } else {
            tally.add(index, found, wanted, 0.0)
        }
    });
    let failure = tally.first_wrong.map(|index| {
        mismatch(output, got, index, &format!("exactly {}", expected.show(index)), tally.wrong)
    });
    (tally, failure)
}

fn near(
    output: &Output,
    got: &Array,
    tolerance: Tolerance,
    bounds: &BoundsFn,
) -> (Tally, Option<Failure>) {
    let tally = Tally::by_blocks(got.len(), |tally, block| {
        let (bounds, mut found) = (block_of(bounds, got, block.clone()), [0.0; BOUNDS_AT_ONCE]);
        got.read(block.start, &mut found);
        for ((index, found), bound) in block.zip(&found).zip(&bounds) {
            tally.add(index, *found, bound.expected, tolerance.allowance(*bound, output.element));
        }
    });
    let failure = tally.first_wrong.map(|index| {
        let within = index % BOUNDS_AT_ONCE;
        let bound = block_of(bounds, got, index - within..index + 1)[within];
        let expected = match output.element {
            Element::F32 => format!("{:?}", bound.expected as f32),
            _ => format!("{:?}", bound.expected),
        };
        let wanted = match tolerance.allowance(bound, output.element) {
            0.0 => format!("exactly {expected}"),
            allowance => format!("{expected} within {allowance:.2e}"),
        };
        mismatch(output, got, index, &wanted, tally.wrong)
    });
    (tally, failure)
}

/// The bounds on a block of elements. Those past its end mean nothing.
#[inline]
fn block_of(bounds: &BoundsFn, got: &Array, block: Range<usize>) -> [Bound; BOUNDS_AT_ONCE] {
    let mut into = [Bound::exact(0.0); BOUNDS_AT_ONCE];
    bounds(got, block.start, &mut into[..block.len()]);
    into
}

fn mismatch(output: &Output, got: &Array, index: usize, wanted: &str, wrong: usize) -> Failure {
    let untouched = is_untouched(got, index, &output.element.poison(Poison::Output));
    let (found, hint) = match got.get(index) {
        _ if untouched => ("was never written".into(), ""),
        value if value.is_nan() => (
            "is NaN".into(),
            "; outputs, scratch and the memory around inputs hold NaN until written, so look for a read of one",
        ),
        _ => (format!("is {}", got.show(index)), ""),
    };
    let position = match output.shape[..] {
        [_, cols] => format!(" (row {}, column {})", index / cols, index % cols),
        _ => String::new(),
    };
    let (name, len) = (output.name, output.len());
    Status::Wrong.because(format!(
        "{name}[{index}]{position} {found}, expected {wanted} ({wrong} of {len} wrong){hint}"
    ))
}

/// The report's `tolerance`.
pub fn rule(outputs: &[Output], tolerance: Tolerance) -> String {
    let derived = outputs.iter().find_map(|output| match output.expect {
        Expect::Near { rule, .. } => Some(rule),
        _ => None,
    });
    let is_checked = outputs.iter().any(|output| !matches!(output.expect, Expect::Anything));
    derived
        .map_or(if is_checked { "exact" } else { "" }.into(), |derived| tolerance.describe(derived))
}

/// What an output should hold, if anything says.
pub fn expected(output: &Output, got: &Array) -> Option<Array> {
    match &output.expect {
        Expect::Anything | Expect::Reference => None,
        Expect::Equal(expected) => Some(expected.clone()),
        Expect::Near { solution: Some(solve), .. } => Some(solve()),
        Expect::Near { bounds, .. } => {
            Some(Array::from_chunks(Element::F64, output.len(), &|first, chunk| {
                for (first, into) in
                    (first..).step_by(BOUNDS_AT_ONCE).zip(chunk.chunks_mut(BOUNDS_AT_ONCE))
                {
                    let bounds = block_of(bounds, got, first..first + into.len());
                    into.iter_mut().zip(&bounds).for_each(|(slot, bound)| *slot = bound.expected);
                }
            }))
        }
    }
}
