//! This routine computes the integral image. A row of z is the prefix sum of the columns' running
//! sums.
//!
//! There is one band of rows more than there are threads. First one thread finishes the top band
//! while the others only sum the columns of theirs. Then each finishes the next band down.

use benchrun_api::Result;

use super::checks::require_shape;
use super::lanes;
use super::scan::{Summand, scan};
use crate::simd::{Simd, prefetch, vectorize};
use crate::team::Team;

const LANES: usize = 16;

/// This many columns are updated and then scanned at a time, which is few enough that the reads and
/// writes overlap.
const CHUNK_COLUMNS: usize = 128;

#[inline(always)]
fn add_row<T: Summand>(sums: &mut [T], row: &[T]) {
    let (vectors, last_sums) = sums.as_chunks_mut::<LANES>();
    let (terms, last_terms) = row.as_chunks::<LANES>();
    for (sums, terms) in vectors.iter_mut().zip(terms) {
        for line in (0..LANES).step_by(lanes::per_line::<T>()) {
            prefetch(terms, line + lanes::prefetch_distance::<T>());
        }
        *sums = std::array::from_fn(|lane| sums[lane].plus(terms[lane]));
    }
    for (sum, term) in last_sums.iter_mut().zip(last_terms) {
        *sum = sum.plus(*term);
    }
}

/// Adds `row` to `sums` and scans them into `z`.
#[inline(always)]
fn scan_row<T: Summand>(simd: Simd, sums: &mut [T], row: &[T], z: &mut [T]) {
    let mut carry = T::zero();
    for ((sums, row), z) in sums
        .chunks_mut(CHUNK_COLUMNS)
        .zip(row.chunks(CHUNK_COLUMNS))
        .zip(z.chunks_mut(CHUNK_COLUMNS))
    {
        add_row(sums, row);
        scan(simd, sums, z, carry);
        carry = z[z.len() - 1];
    }
}

/// Returns the column sums of `earlier` and of `x`. On the way it finishes as many rows as `z`
/// holds.
fn band<T: Summand>(team: &Team, cols: usize, earlier: &[Vec<T>], x: &[T], z: &mut [T]) -> Vec<T> {
    let mut sums = vec![T::zero(); cols];
    let (scanned, summed) = x.split_at(z.len());
    vectorize!(team.simd, |simd| {
        for row in earlier.iter().map(Vec::as_slice).chain(summed.chunks(cols)) {
            add_row(&mut sums, row);
        }
        for (row, z) in scanned.chunks(cols).zip(z.chunks_mut(cols)) {
            scan_row(simd, &mut sums, row, z);
        }
    });
    sums
}

pub fn integral<T: Summand>(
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
    let split = team.split(0, 2 * size_of_val(x), |_, _| 0);
    let threads = split.ranges().len().min(rows);
    // The top band is half as tall, since summing a row takes half as long as finishing it.
    let start = |band: usize| rows * (2 * band).saturating_sub(1) / (2 * threads + 1) * cols;
    let mut rest = z;
    let mut bands = (0..=threads).filter_map(|i| rest.split_off_mut(..start(i + 1) - start(i)));
    let top = bands.next().into_iter().chain((1..threads).map(|_| Default::default()));
    let sums = split.map_with(top.enumerate(), |_, (index, z)| {
        band(team, cols, &[], &x[start(index)..start(index + 1)], z)
    });
    split.map_with((1..).zip(bands), |_, (index, z)| {
        band(team, cols, &sums[..index], &x[start(index)..start(index + 1)], z);
    });
    Ok(())
}
