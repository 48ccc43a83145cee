//! Reductions of a vector, or of each of its segments. Threads get equal shares of the elements,
//! and fold them pairwise, so the rounding error barely grows with the length.

use std::hint::black_box;
use std::ops::Range;

use benchrun_api::Result;

use super::require;
use crate::element::Float;
use crate::simd::{Simd, prefetch, prefetch_ahead, vectorize};
use crate::team::Team;

/// The accumulators for adjacent elements, and for strided ones.
const LANES: usize = 32;
const STRIDED_LANES: usize = 4;

/// The most terms that one accumulator takes.
const LANE_TERMS: usize = 512;

/// How far ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
const AHEAD_BYTES: usize = 2048;

/// A way to fold elements into one value.
trait Fold<T: Float> {
    const READS_Y: bool = false;

    #[inline(always)]
    fn identity() -> T {
        T::zero()
    }

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        a + b
    }

    #[inline(always)]
    fn step(_: Simd, total: T, x: T, _y: T) -> T {
        Self::combine(total, x)
    }
}

/// Defines folds that sum a term.
macro_rules! sums {
    ($($Name:ident, $reads_y:expr, |$simd:pat_param, $total:ident, $x:ident, $y:pat_param| $step:expr;)*) => {$(
        struct $Name;

        impl<T: Float> Fold<T> for $Name {
            const READS_Y: bool = $reads_y;

            #[inline(always)]
            fn step($simd: Simd, $total: T, $x: T, $y: T) -> T {
                $step
            }
        }
    )*};
}

sums! {
    Sum, false, |_, total, x, _| total + x;
    AbsoluteSum, false, |_, total, x, _| total + x.abs();
    Dot, true, |simd, total, x, y| simd.mul_add(x, y, total);
    DotSum, true, |simd, total, x, y| simd.mul_add(x + y, y, total);
}

/// Defines folds that combine the elements themselves.
macro_rules! combinations {
    ($($Name:ident, $identity:expr, |$a:ident, $b:ident| $combine:expr;)*) => {$(
        struct $Name;

        impl<T: Float> Fold<T> for $Name {
            #[inline(always)]
            fn identity() -> T {
                $identity
            }

            #[inline(always)]
            fn combine($a: T, $b: T) -> T {
                $combine
            }
        }
    )*};
}

combinations! {
    Product, T::one(), |a, b| a * b;
    Max, T::neg_infinity(), |a, b| if a > b { a } else { b };
    Min, T::infinity(), |a, b| if a < b { a } else { b };
}

/// Defines routines that reduce one or two strided vectors to a value, and then apply a function.
macro_rules! whole {
    ($($name:ident($($input:ident),+) = $Fold:ty, $finish:expr;)*) => {$(
        pub fn $name<T: Float>(
            team: &Team,
            n: usize,
            offset: usize,
            stride: usize,
            $($input: &[T],)+
            result: &mut [T],
        ) -> Result<()> {
            require(result.len() == 1, "the result is one element")?;
            Terms::strided(&[$($input),+], n, offset, stride)?.segments::<$Fold>(team, n, result)?;
            result[0] = $finish(result[0]);
            Ok(())
        }
    )*};
}

whole! {
    fold_sum(x) = Sum, T::into;
    asum(x) = AbsoluteSum, T::into;
    dot(x, y) = Dot, T::into;
    dot_plus_one(x, y) = Dot, |total| total + T::one();
    dot_sum(x, y) = DotSum, T::into;
    dot_exp(x, y) = Dot, T::exp;
    fold_product(x) = Product, T::into;
    fold_max(x) = Max, T::into;
    fold_min(x) = Min, T::into;
}

pub fn segment_sums<T: Float>(team: &Team, length: usize, x: &[T], z: &mut [T]) -> Result<()> {
    Terms::strided(&[x], x.len(), 0, 1)?.segments::<Sum>(team, length, z)
}

pub fn segment_products<T: Float>(team: &Team, length: usize, x: &[T], z: &mut [T]) -> Result<()> {
    Terms::strided(&[x], x.len(), 0, 1)?.segments::<Product>(team, length, z)
}

pub fn segment_dots<T: Float>(
    team: &Team,
    length: usize,
    x: &[T],
    y: &[T],
    z: &mut [T],
) -> Result<()> {
    Terms::strided(&[x, y], x.len(), 0, 1)?.segments::<Dot>(team, length, z)
}

/// `n` elements of x and y, `stride` apart. With one input, y is x.
#[derive(Clone, Copy)]
struct Terms<'a, T> {
    x: &'a [T],
    y: &'a [T],
    n: usize,
    stride: usize,
}

impl<'a, T: Float> Terms<'a, T> {
    fn strided(inputs: &[&'a [T]], n: usize, offset: usize, stride: usize) -> Result<Self> {
        let last = n.saturating_sub(1).saturating_mul(stride).saturating_add(offset);
        let fits = n == 0 || inputs.iter().all(|input| last < input.len());
        require(fits && stride > 0, "the slice must step forward, and stay within its vectors")?;
        let from_offset = |input: &'a [T]| input.get(offset..).unwrap_or_default();
        Ok(Self { x: from_offset(inputs[0]), y: from_offset(inputs[inputs.len() - 1]), n, stride })
    }

    /// Folds each run of `length` elements, of which the last may be short, into its place in `z`.
    fn segments<F: Fold<T>>(self, team: &Team, length: usize, z: &mut [T]) -> Result<()> {
        if self.n == 0 {
            z.fill(F::identity());
            return Ok(());
        }
        let agree = length > 0 && z.len() == self.n.div_ceil(length);
        require(agree, "each segment needs one output")?;
        let item_bytes = (1 + usize::from(F::READS_Y)) * size_of::<T>();
        let shares = team.even(self.n, item_bytes);
        // A thread writes the segments that start in its share, and returns what comes before them.
        let mut rest = &mut *z;
        let outputs = shares.ranges().map(|share| {
            let count = share.end.div_ceil(length) - share.start.div_ceil(length);
            rest.split_off_mut(..count).unwrap_or_default()
        });
        let heads = shares.map_with(outputs, |share, z| {
            let first = share.start.next_multiple_of(length).min(share.end);
            self.fill::<F>(team.simd, first..share.end, length, z);
            let head = share.start..first;
            (!head.is_empty()).then(|| (head.start / length, self.pairwise::<F>(team.simd, head)))
        });
        for (segment, head) in heads.into_iter().flatten() {
            z[segment] = F::combine(z[segment], head);
        }
        Ok(())
    }

    fn leaf_length(self) -> usize {
        LANE_TERMS * if self.stride == 1 { LANES } else { STRIDED_LANES }
    }

    /// Sets `z` to the folds of the runs of `length` that make up `range`.
    fn fill<F: Fold<T>>(self, simd: Simd, range: Range<usize>, length: usize, z: &mut [T]) {
        let runs = range.clone().step_by(length).map(|start| start..range.end.min(start + length));
        if self.stride > 1 || length > self.leaf_length() {
            runs.zip(z).for_each(|(run, z)| *z = self.pairwise::<F>(simd, run));
        } else {
            self.fill_short::<F>(simd, range, length, z);
        }
    }

    fn pairwise<F: Fold<T>>(self, simd: Simd, range: Range<usize>) -> T {
        if range.len() > self.leaf_length() {
            let middle = range.start + (range.len() / 2).next_multiple_of(LANES);
            let left = self.pairwise::<F>(simd, range.start..middle);
            return F::combine(left, self.pairwise::<F>(simd, middle..range.end));
        }
        if self.stride > 1 {
            return vectorize!(simd, |simd| self.fold_strided::<F>(simd, range));
        }
        let mut total = [F::identity()];
        self.fill_short::<F>(simd, range.clone(), range.len(), &mut total);
        total[0]
    }

    /// As [`Self::fill`], for adjacent elements and runs no longer than a leaf.
    #[inline(never)]
    fn fill_short<F: Fold<T>>(self, simd: Simd, range: Range<usize>, length: usize, z: &mut [T]) {
        let (x, y) = (&self.x[range.clone()], &self.y[range]);
        vectorize!(simd, |simd| {
            for ((x, y), z) in x.chunks(length).zip(y.chunks(length)).zip(z) {
                *z = fold_adjacent::<T, F>(simd, x, y);
            }
        })
    }

    #[inline(always)]
    fn fold_strided<F: Fold<T>>(self, simd: Simd, range: Range<usize>) -> T {
        let Self { x, y, stride, .. } = self;
        let y = if F::READS_Y { y } else { x };
        let mut lanes = [F::identity(); STRIDED_LANES];
        let mut at = range.start * stride;
        for _ in 0..range.len() / STRIDED_LANES {
            for input in &[x, y][..1 + usize::from(F::READS_Y)] {
                prefetch(input, at + AHEAD_BYTES / 2 / size_of::<T>() * stride);
            }
            for lane in &mut lanes {
                *lane = F::step(simd, *lane, x[at], y[at]);
                at += stride;
            }
        }
        let mut total = lanes.into_iter().fold(F::identity(), F::combine);
        for _ in 0..range.len() % STRIDED_LANES {
            total = F::step(simd, total, x[at], y[at]);
            at += stride;
        }
        total
    }
}

#[inline(always)]
fn fold_adjacent<T: Float, F: Fold<T>>(simd: Simd, x: &[T], y: &[T]) -> T {
    let (x_blocks, x_rest) = x.as_chunks::<LANES>();
    let (y_blocks, y_rest) = y[..x.len()].as_chunks::<LANES>();
    let mut total = F::identity();
    if !x_blocks.is_empty() {
        let mut lanes = [F::identity(); LANES];
        for (x, y) in x_blocks.iter().zip(y_blocks) {
            prefetch_ahead(x, AHEAD_BYTES);
            if F::READS_Y {
                prefetch_ahead(y, AHEAD_BYTES);
            }
            for lane in 0..LANES {
                lanes[lane] = F::step(simd, lanes[lane], x[lane], y[lane]);
            }
        }
        // Seeing the narrow end of the tree, the compiler would narrow the loop's vectors to match.
        let sixteen: [T; 16] = black_box(halve::<T, F, _>(&lanes));
        let four: [T; 4] = black_box(halve::<T, F, _>(&halve::<T, F, 8>(&sixteen)));
        total = F::combine(F::combine(four[0], four[2]), F::combine(four[1], four[3]));
    }
    for (x, y) in x_rest.iter().zip(y_rest) {
        total = F::step(simd, total, *x, *y);
    }
    total
}

#[inline(always)]
fn halve<T: Float, F: Fold<T>, const HALF: usize>(lanes: &[T]) -> [T; HALF] {
    let mut halved = [F::identity(); HALF];
    for (lane, value) in halved.iter_mut().enumerate() {
        *value = F::combine(lanes[lane], lanes[lane + HALF]);
    }
    halved
}
