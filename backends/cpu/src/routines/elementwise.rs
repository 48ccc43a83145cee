//! These routines compute z = f(x) and z = f(x, y), element by element.

use std::array;
use std::ops::Range;

use benchrun_api::Result;

use super::checks::require;
use crate::element::Float;
use crate::host;
use crate::simd::{Simd, prefetch_ahead, vectorize};
use crate::team::Team;

/// This many elements are computed together. They fill whole cache lines in either type.
const BLOCK: usize = 16;

/// Inputs are prefetched this far ahead, because the hardware's prefetcher stops at every 4 KiB.
const PREFETCH_BYTES: usize = 1024;

pub fn map_abs<T: Float>(team: &Team, x: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x], z, |_, [x]| x.abs())
}

pub fn map_plus<T: Float>(team: &Team, a: T, x: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x], z, move |_, [x]| x + a)
}

pub fn map_square<T: Float>(team: &Team, x: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x], z, |_, [x]| x * x)
}

pub fn copy<T: Float>(team: &Team, x: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x], z, |_, [x]| x)
}

pub fn vec_add<T: Float>(team: &Team, x: &[T], y: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x, y], z, |_, [x, y]| x + y)
}

pub fn vec_mul<T: Float>(team: &Team, x: &[T], y: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x, y], z, |_, [x, y]| x * y)
}

pub fn axpy<T: Float>(team: &Team, a: T, x: &[T], y: &[T], z: &mut [T]) -> Result<()> {
    map(team, [x, y], z, move |simd, [x, y]| simd.mul_add(a, x, y))
}

fn map<T: Float, const N: usize>(
    team: &Team,
    inputs: [&[T]; N],
    z: &mut [T],
    operation: impl Fn(Simd, [T; N]) -> T + Copy + Sync,
) -> Result<()> {
    in_parts(team, &inputs, z, &|range, z, non_temporal| {
        let inputs = inputs.map(|input| input[range.clone()].as_chunks::<BLOCK>());
        vectorize!(team.simd, |simd| map_part(simd, inputs, z, non_temporal, operation))
    })
}

/// This function fills a part of z, given its range and whether the vectors outgrow the cache.
type Part<'a, T> = dyn Fn(Range<usize>, &mut [T], bool) + Sync + 'a;

/// Takes `part` by reference so that the threading is compiled once for all operations.
fn in_parts<T: Float>(team: &Team, inputs: &[&[T]], z: &mut [T], part: &Part<T>) -> Result<()> {
    require(inputs.iter().all(|input| input.len() == z.len()), "the vectors differ in length")?;
    let item_bytes = (inputs.len() + 1) * size_of::<T>();
    let non_temporal = host::outgrows_cache(z.len() * item_bytes);
    team.even(z.len(), item_bytes).write(z, |range, z| part(range, z, non_temporal));
    Ok(())
}

#[inline(always)]
fn map_part<T: Float, const N: usize>(
    simd: Simd,
    inputs: [(&[[T; BLOCK]], &[T]); N],
    z: &mut [T],
    non_temporal: bool,
    operation: impl Fn(Simd, [T; N]) -> T,
) {
    let (blocks, rest) = z.as_chunks_mut::<BLOCK>();
    // With equal lengths, one bounds check in the loop serves all the vectors.
    let whole: [_; N] = array::from_fn(|input| &inputs[input].0[..blocks.len()]);
    simd.write_blocks(
        blocks,
        non_temporal,
        #[inline(always)]
        |block| {
            for input in &whole {
                prefetch_ahead(&input[block], PREFETCH_BYTES);
            }
            let mut mapped = [T::zero(); BLOCK];
            for (lane, value) in mapped.iter_mut().enumerate() {
                *value = operation(simd, array::from_fn(|input| whole[input][block][lane]));
            }
            mapped
        },
    );
    for (index, value) in rest.iter_mut().enumerate() {
        *value = operation(simd, array::from_fn(|input| inputs[input].1[index]));
    }
}
