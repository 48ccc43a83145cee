//! This routine computes the five-point Laplacian with clamped indices. Threads get equal runs of
//! elements, so the work is balanced whatever the shape.

use std::array;

use benchrun_api::Result;

use super::checks::require_shape;
use crate::element::Float;
use crate::simd::{prefetch_ahead, vectorize};
use crate::team::Team;

const LANES: usize = 16;

/// Rows are prefetched this far ahead, because the hardware's prefetcher stops at every 4 KiB.
const PREFETCH_BYTES: usize = 2048;

#[inline(always)]
fn laplacian<T: Float>([up, down, left, right, centre]: [T; 5]) -> T {
    let quarter = (T::one() + T::one()).powi(-2);
    ((up + down) + (left + right)) * quarter - centre
}

/// Fills `z` from column `first` of the row that starts at `start`.
#[inline(always)]
fn row_part<T: Float>(x: &[T], cols: usize, start: usize, first: usize, z: &mut [T]) {
    let up = start.saturating_sub(cols);
    let down = if start + cols < x.len() { start + cols } else { start };
    let element_at = |col: usize| {
        let (left, right) = (col.saturating_sub(1), (col + 1).min(cols - 1));
        laplacian([up + col, down + col, start + left, start + right, start + col].map(|at| x[at]))
    };
    // The vector loop does not clamp at the ends of a row, which keeps it aligned, and the scalar
    // loop below corrects those elements. It also does the two ends of x, where a vector would read
    // outside x.
    let from = if start + first == 0 { LANES.min(z.len()) } else { 0 };
    let reach = z.len().min(x.len() - 1 - start - first).max(from);
    let to = from + (reach - from) / LANES * LANES;
    if from < to {
        let z = z[from..to].as_chunks_mut::<LANES>().0;
        // The inputs are cut to length here, because bounds checks in the loop would outnumber its
        // other instructions.
        let (col, count) = (first + from, z.len());
        let vectors = |at: usize| &x[at..].as_chunks::<LANES>().0[..count];
        let (above, below, centre) = (vectors(up + col), vectors(down + col), vectors(start + col));
        let (left, right) = (vectors(start + col - 1), vectors(start + col + 1));
        for at in 0..count {
            prefetch_ahead(&below[at], PREFETCH_BYTES);
            prefetch_ahead(&z[at], PREFETCH_BYTES);
            let (up, down, left, right, centre) =
                (above[at], below[at], left[at], right[at], centre[at]);
            z[at] = array::from_fn(|i| laplacian([up[i], down[i], left[i], right[i], centre[i]]));
        }
    }
    for at in (0..from.max(1)).chain(to.min(z.len() - 1)..z.len()) {
        z[at] = element_at(first + at);
    }
}

pub fn stencil<T: Float>(
    team: &Team,
    rows: usize,
    cols: usize,
    x: &[T],
    z: &mut [T],
) -> Result<()> {
    require_shape(rows, cols, [x, z])?;
    if z.is_empty() {
        return Ok(());
    }
    team.even(z.len(), 2 * size_of::<T>()).write(z, |part, mut z| {
        vectorize!(team.simd, |_| {
            let mut first = part.start % cols;
            let mut start = part.start - first;
            while !z.is_empty()
                && let Some(row) = z.split_off_mut(..z.len().min(cols - first))
            {
                row_part(x, cols, start, first, row);
                (start, first) = (start + cols, 0);
            }
        })
    });
    Ok(())
}
