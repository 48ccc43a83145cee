//! These routines measure two of the device's peaks: the shortest launch and the highest rate of
//! arithmetic.

use benchrun_api::Result;

use super::checks::require;
use crate::element::Float;
use crate::simd::{Simd, vectorize};
use crate::team::Team;

/// This many independent chains of multiply-adds hide the latency of every arithmetic unit. With
/// `a` and `b` they still fit in sixteen registers.
const CHAINS: usize = 12;

pub fn empty_launch<T: Float>(_: &Team, result: &mut [T]) -> Result<()> {
    result.fill(T::one());
    Ok(())
}

pub fn fma_peak<T: Float>(
    team: &Team,
    steps: usize,
    a: T,
    b: T,
    x: &[T],
    z: &mut [T],
) -> Result<()> {
    require(x.len() == z.len(), "the vectors differ in length")?;
    // About four steps take as long as moving an element.
    team.even(z.len(), (2 + steps / 4) * size_of::<T>()).write(z, |range, z| {
        let x = &x[range];
        vectorize!(team.simd, |simd| match simd.vector_bytes() / size_of::<T>() {
            16 => iterate::<T, { 16 * CHAINS }>(simd, steps, a, b, x, z),
            8 => iterate::<T, { 8 * CHAINS }>(simd, steps, a, b, x, z),
            4 => iterate::<T, { 4 * CHAINS }>(simd, steps, a, b, x, z),
            _ => iterate::<T, { 2 * CHAINS }>(simd, steps, a, b, x, z),
        })
    });
    Ok(())
}

#[inline(always)]
fn iterate<T: Float, const BATCH: usize>(
    simd: Simd,
    steps: usize,
    a: T,
    b: T,
    x: &[T],
    z: &mut [T],
) {
    for (x, z) in x.chunks(BATCH).zip(z.chunks_mut(BATCH)) {
        let mut padded = [T::zero(); BATCH];
        padded[..x.len()].copy_from_slice(x);
        // A copy that is only ever indexed by constants can stay in registers.
        let mut values = padded;
        for _ in 0..steps {
            for value in &mut values {
                *value = simd.mul_add(a, *value, b);
            }
        }
        padded = values;
        z.copy_from_slice(&padded[..z.len()]);
    }
}
