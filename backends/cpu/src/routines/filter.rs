//! This routine keeps the elements that pass a test, in order. Each thread counts what its part
//! keeps, and then packs it into place.

use std::mem;

use benchrun_api::Result;

use super::checks::require;
use super::lanes;
use crate::element::Float;
use crate::simd::{Simd, prefetch_ahead, vectorize};
use crate::team::Team;

/// Keeps what is under `threshold` if `below` is not 0, and otherwise what is over it.
pub fn compact<T: Float>(
    team: &Team,
    threshold: T,
    below: usize,
    x: &[T],
    count: &mut [u32],
    z: &mut [T],
) -> Result<()> {
    require(count.len() == 1 && z.len() >= x.len(), "a filter needs a count, and room for all")?;
    require(u32::try_from(x.len()).is_ok(), "a filter's count must fit 32 bits")?;
    let compact = if below == 0 { compact_by::<T, false> } else { compact_by::<T, true> };
    count[0] = compact(team, threshold, x, z) as u32;
    Ok(())
}

fn compact_by<T: Float, const BELOW: bool>(
    team: &Team,
    threshold: T,
    x: &[T],
    mut z: &mut [T],
) -> usize {
    let split = team.even(x.len(), 2 * size_of::<T>());
    // The last part is not counted, because no part follows it and it can take all the rest of `z`.
    let counts = split.map(|range| {
        (range.end < x.len())
            .then(|| vectorize!(team.simd, |_| count::<T, BELOW>(threshold, &x[range])))
    });
    let outputs = counts.into_iter().map(|count| {
        let (len, output) = (count.unwrap_or(z.len()), mem::take(&mut z));
        let (output, rest) = output.split_at_mut(len);
        z = rest;
        output
    });
    let kept = split.map_with(outputs, |range, output| {
        vectorize!(team.simd, |simd| pack::<T, BELOW>(simd, threshold, &x[range], output))
    });
    kept.into_iter().sum()
}

#[inline(always)]
fn keeps<T: Float, const BELOW: bool>(threshold: T, value: T) -> bool {
    if BELOW { value < threshold } else { value > threshold }
}

#[inline(always)]
fn count<T: Float, const BELOW: bool>(threshold: T, x: &[T]) -> usize {
    let (blocks, rest) = x.as_chunks::<16>();
    let mut counts = [0_u32; 16];
    for block in blocks {
        prefetch_ahead(block, lanes::PREFETCH_BYTES);
        for (count, value) in counts.iter_mut().zip(block) {
            *count += u32::from(keeps::<T, BELOW>(threshold, *value));
        }
    }
    let in_rest = rest.iter().filter(|value| keeps::<T, BELOW>(threshold, **value)).count();
    counts.iter().sum::<u32>() as usize + in_rest
}

/// Packs the kept elements into `z`, which has room for them all, and returns how many there are.
#[inline(always)]
fn pack<T: Float, const BELOW: bool>(simd: Simd, threshold: T, x: &[T], z: &mut [T]) -> usize {
    let (done, mut kept) = lanes::pack::<T, BELOW>(simd, threshold, x, z);
    // Writing every element and stepping past those kept leaves no branch to mispredict.
    for value in &x[done..] {
        let Some(place) = z.get_mut(kept) else { break };
        *place = *value;
        kept += usize::from(keeps::<T, BELOW>(threshold, *value));
    }
    kept
}
