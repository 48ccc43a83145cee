//! These routines compute prefix sums. Each thread first sums what its part carries into the next,
//! and then scans the part.

use std::ops::Range;

use benchrun_api::Result;

use super::checks::require;
use super::lanes;
use crate::element::Element;
use crate::simd::{Simd, prefetch_ahead, vectorize};
use crate::team::{Split, Team};

/// A sum takes this many elements at once, which hides the latency of an addition.
const BLOCK: usize = 32;

/// Starting a segment takes as long as moving this many bytes.
const SEGMENT_BYTES: usize = 64;

pub trait Summand: Element {
    /// Returns the sum, which wraps for integers.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }
}

impl Summand for f32 {}
impl Summand for f64 {}

impl Summand for u32 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
}

pub fn inclusive<T: Summand>(team: &Team, x: &[T], z: &mut [T]) -> Result<()> {
    require(x.len() == z.len(), "a scan's input and output must be of one length")?;
    let split = team.even(x.len(), 2 * size_of::<T>());
    let parts = split.cut(z).zip(carries(team.simd, &split, x, |_| 0));
    split.map_with(parts, |range, (z, carry)| {
        vectorize!(team.simd, |simd| scan(simd, &x[range], z, carry));
    });
    Ok(())
}

/// Computes the exclusive sums within each segment. A thread's part may begin and end anywhere in a
/// segment.
pub fn segmented<T: Summand>(team: &Team, offsets: &[u32], x: &[T], z: &mut [T]) -> Result<()> {
    let covered = offsets.first() == Some(&0) && offsets[offsets.len() - 1] as usize == x.len();
    require(covered && x.len() == z.len(), "the segments must cover the input and the output")?;
    let holding = |element: usize| offsets.partition_point(|at| *at as usize <= element) - 1;
    let split = team.weighted(x.len(), |i| 2 * size_of::<T>() * i + SEGMENT_BYTES * holding(i));
    let head_of = |element| offsets[holding(element)] as usize;
    let parts = split.cut(z).zip(carries(team.simd, &split, x, head_of));
    split.map_with(parts, |range, (z, mut carry)| {
        let (ends, x) = (&offsets[holding(range.start) + 1..], &x[range.clone()]);
        vectorize!(team.simd, |simd| {
            let mut at = 0;
            for end in ends {
                let end = x.len().min(*end as usize - range.start);
                if at < end {
                    z[at] = carry;
                    scan(simd, &x[at..end - 1], &mut z[at + 1..end], carry);
                    (at, carry) = (end, T::zero());
                } else if at == x.len() {
                    break;
                }
            }
        });
    });
    Ok(())
}

/// Returns each part's carry: the sum of the elements that come before the part in the segment
/// where it starts.
fn carries<T: Summand>(
    simd: Simd,
    split: &Split,
    x: &[T],
    head_of: impl Fn(usize) -> usize + Sync,
) -> Vec<T> {
    let handed_on = split.map(|Range { start, end }| {
        let head = if end == x.len() { end } else { head_of(end) };
        (head >= start, vectorize!(simd, |_| sum(&x[head.max(start)..end])))
    });
    let mut carry = T::zero();
    let step = |(is_new, sum): (bool, T)| {
        let next = if is_new { sum } else { carry.plus(sum) };
        std::mem::replace(&mut carry, next)
    };
    handed_on.into_iter().map(step).collect()
}

#[inline(always)]
fn sum<T: Summand>(x: &[T]) -> T {
    let (blocks, rest) = x.as_chunks::<BLOCK>();
    let mut sums = [T::zero(); BLOCK];
    for block in blocks {
        prefetch_ahead(block, lanes::PREFETCH_BYTES);
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum = sum.plus(*value);
        }
    }
    sums.iter().chain(rest).fold(T::zero(), |sum, value| sum.plus(*value))
}

/// Sets `z` to the inclusive sums of `x`, each added to `carry`.
#[inline(always)]
pub(super) fn scan<T: Summand>(simd: Simd, x: &[T], z: &mut [T], mut carry: T) {
    let done = lanes::scan(simd, x, z, &mut carry);
    for (value, sum) in x[done..].iter().zip(&mut z[done..]) {
        carry = carry.plus(*value);
        *sum = carry;
    }
}
