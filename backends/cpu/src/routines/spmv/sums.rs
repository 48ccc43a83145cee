//! Every sparse layout keeps several sums side by side, so that they fill vector registers.

use crate::element::Float;
use crate::simd::Simd;

/// The rows of a slice, which is also how many rows of ELL are summed at once.
pub const HEIGHT: usize = 32;

/// The rows of ELL, or the entries of a CSR row, that are taken together.
pub const LANES: usize = 8;

/// Takes copies, since the compiler cannot tell that `sums` is apart from the originals.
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
