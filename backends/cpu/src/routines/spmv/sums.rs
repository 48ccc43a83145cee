//! Every sparse layout keeps several sums side by side, so that they fill vector registers.

use crate::element::Float;
use crate::simd::Simd;

/// A slice has this many rows, and as many rows of ELL are summed at once.
pub const HEIGHT: usize = 32;

/// This many rows of ELL, or entries of a CSR row, are taken together.
pub const LANES: usize = 8;

/// Takes its arrays by value, because with references the compiler could not rule out that they
/// overlap `sums`.
#[inline(always)]
pub fn add_products<T: Float, const N: usize>(
    simd: Simd,
    values: [T; N],
    x: [T; N],
    sums: &mut [T; N],
) {
    for lane in 0..N {
        sums[lane] = simd.mul_add(values[lane], x[lane], sums[lane]);
    }
}
