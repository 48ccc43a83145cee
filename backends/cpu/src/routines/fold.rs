//! The ways to fold elements into a value, and one thread's loops over them.

use std::hint::black_box;

use crate::element::Float;
use crate::simd::{Simd, prefetch, prefetch_ahead, vectorize};

/// The accumulators for each half of a run of adjacent elements, and for strided ones.
pub const LANES: usize = 16;
pub const STRIDED_LANES: usize = 4;

/// How far ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
const AHEAD_BYTES: usize = 2048;

/// A way to fold elements into one value.
pub trait Fold<T: Float> {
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
    ($(
        $Name:ident, $reads_y:expr,
        |$simd:pat_param, $total:ident, $x:ident, $y:pat_param| $step:expr;
    )*) => {$(
        pub struct $Name;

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
        pub struct $Name;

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

/// Sets `z` to the folds of consecutive runs of `length` elements. The last may be short.
pub fn runs<T: Float, F: Fold<T>>(simd: Simd, x: &[T], y: &[T], length: usize, z: &mut [T]) {
    vectorize!(simd, |simd| {
        for ((x, y), z) in x.chunks(length).zip(y.chunks(length)).zip(z) {
            *z = adjacent::<T, F>(simd, x, y);
        }
    })
}

/// The two halves are read side by side, since two streams keep more loads in flight than one.
#[inline(always)]
fn adjacent<T: Float, F: Fold<T>>(simd: Simd, x: &[T], y: &[T]) -> T {
    let steps = x.len() / (2 * LANES);
    let (x, x_rest) = x.split_at(2 * LANES * steps);
    let (y, y_rest) = y.split_at(x.len());
    let mut total = F::identity();
    if steps > 0 {
        let (x_low, x_high) = x.as_chunks::<LANES>().0.split_at(steps);
        let (y_low, y_high) = y.as_chunks::<LANES>().0.split_at(steps);
        let (mut low, mut high) = ([F::identity(); LANES], [F::identity(); LANES]);
        for step in 0..steps {
            accumulate::<T, F>(simd, &mut low, &x_low[step], &y_low[step]);
            accumulate::<T, F>(simd, &mut high, &x_high[step], &y_high[step]);
        }
        // Seeing the narrow end of the tree, the compiler would narrow the loop's vectors to match.
        let all: [T; LANES] = black_box(combine_each::<T, F, _>(&low, &high));
        let eight: [T; 8] = combine_each::<T, F, _>(&all, &all[8..]);
        let four: [T; 4] = black_box(combine_each::<T, F, _>(&eight, &eight[4..]));
        total = F::combine(F::combine(four[0], four[2]), F::combine(four[1], four[3]));
    }
    for (x, y) in x_rest.iter().zip(y_rest) {
        total = F::step(simd, total, *x, *y);
    }
    total
}

#[inline(always)]
fn accumulate<T: Float, F: Fold<T>>(
    simd: Simd,
    lanes: &mut [T; LANES],
    x: &[T; LANES],
    y: &[T; LANES],
) {
    prefetch_ahead(x, AHEAD_BYTES);
    if F::READS_Y {
        prefetch_ahead(y, AHEAD_BYTES);
    }
    for lane in 0..LANES {
        lanes[lane] = F::step(simd, lanes[lane], x[lane], y[lane]);
    }
}

#[inline(always)]
fn combine_each<T: Float, F: Fold<T>, const N: usize>(a: &[T], b: &[T]) -> [T; N] {
    let mut combined = [F::identity(); N];
    for (lane, value) in combined.iter_mut().enumerate() {
        *value = F::combine(a[lane], b[lane]);
    }
    combined
}

/// Folds every `stride`th element, up to the end of `x`. Wider vectors would not help.
pub fn strided<T: Float, F: Fold<T>>(x: &[T], y: &[T], stride: usize) -> T {
    let y = if F::READS_Y { &y[..x.len()] } else { x };
    let (mut lanes, mut at) = ([F::identity(); STRIDED_LANES], 0);
    let (count, ahead) = (x.len().div_ceil(stride), AHEAD_BYTES / 2 / size_of::<T>());
    for _ in 0..count / STRIDED_LANES {
        prefetch(x, ahead.wrapping_mul(stride).wrapping_add(at));
        if F::READS_Y {
            prefetch(y, ahead.wrapping_mul(stride).wrapping_add(at));
        }
        for lane in &mut lanes {
            *lane = F::step(Simd::PORTABLE, *lane, x[at], y[at]);
            at += stride;
        }
    }
    let mut total = lanes.into_iter().fold(F::identity(), F::combine);
    for _ in 0..count % STRIDED_LANES {
        total = F::step(Simd::PORTABLE, total, x[at], y[at]);
        at += stride;
    }
    total
}
