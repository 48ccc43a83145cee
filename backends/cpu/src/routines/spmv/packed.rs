//! This routine computes y = Ax in the `packed-ell` layout. `kernels/sparse/packed.h` has the same
//! constants.

use std::array;
use std::ops::Range;

use benchrun_api::Result;

use super::gather::{Gather, masked};
use super::sums::{HEIGHT, LANES, add_products};
use crate::element::Float;
use crate::routines::checks::require;
use crate::routines::offsets::row_entries;
use crate::simd::{Simd, prefetch_ahead, vectorize, window};
use crate::team::Team;

/// The low bits of a slice's kind say how its columns are stored.
const CODING: u32 = 3;
const DIAGONALS: u32 = 0;
const NARROW: u32 = 1;

/// The higher bits say which rows the slice's lanes hold, if they are not consecutive rows.
const SORTED: u32 = 4;
const ONE_ROW: u32 = 8;

/// This many 32-bit words hold 16 bits for each lane.
const U16_SLOT_WORDS: usize = HEIGHT / 2;

const PREFETCH_BYTES: usize = 2048;

type Sums<T> = [[T; LANES]; HEIGHT / LANES];

#[derive(Clone, Copy)]
struct Slices<'a, T> {
    offsets: &'a [u32],
    heads: &'a [[u32; 4]],
    indices: &'a [u32],
    values: &'a [[T; HEIGHT]],
    x: &'a [T],
}

#[inline(always)]
fn u16_lanes(words: &[u32]) -> &[u16; HEIGHT] {
    const { assert!(cfg!(target_endian = "little")) };
    bytemuck::cast_ref(window::<_, U16_SLOT_WORDS>(words, 0))
}

/// Adds one slot to `sums`. `x(lane)` returns x at the columns of the [`LANES`] lanes from `lane`
/// on.
#[inline(always)]
fn add_slot<T: Float>(
    simd: Simd,
    values: &[T; HEIGHT],
    sums: &mut Sums<T>,
    x: impl Fn(usize) -> [T; LANES],
) {
    prefetch_ahead(values, PREFETCH_BYTES);
    // The macro unrolls the groups, because a loop would keep the sums in memory.
    macro_rules! groups {
        ($($group:literal)*) => {$(
            let lane = $group * LANES;
            add_products(simd, *window(values, lane), x(lane), &mut sums[$group]);
        )*};
    }
    groups!(0 1 2 3);
}

impl<T: Float> Slices<'_, T> {
    #[inline(always)]
    fn diagonals(self, simd: Simd, words: &[u32], values: &[[T; HEIGHT]]) -> Sums<T> {
        let mut sums = [[T::zero(); LANES]; _];
        for (values, slot @ &[start, mask]) in values.iter().zip(words.as_chunks().0) {
            prefetch_ahead(slot, PREFETCH_BYTES / 4);
            let x: &[T; HEIGHT] = window(self.x, start as usize);
            if mask == u32::MAX {
                add_slot(
                    simd,
                    values,
                    &mut sums,
                    #[inline(always)]
                    |lane| *window(x, lane),
                );
            } else {
                // Unused lanes of x are masked, because zero times an infinity that the row does
                // not refer to would be NaN.
                add_slot(
                    simd,
                    values,
                    &mut sums,
                    #[inline(always)]
                    |lane| masked(simd, window(x, lane), mask >> lane),
                );
            }
        }
        sums
    }

    #[inline(always)]
    fn narrow(self, simd: Simd, words: &[u32], values: &[[T; HEIGHT]]) -> Sums<T> {
        let mut sums = [[T::zero(); LANES]; _];
        for (values, slot) in values.iter().zip(words.as_chunks::<{ 1 + U16_SLOT_WORDS }>().0) {
            prefetch_ahead(slot, PREFETCH_BYTES);
            let x = Gather::new(&self.x[slot[0] as usize..], u16_lanes(&slot[1..]));
            add_slot(
                simd,
                values,
                &mut sums,
                #[inline(always)]
                |lane| x.lanes(lane),
            );
        }
        sums
    }

    #[inline(always)]
    fn full(self, simd: Simd, words: &[u32], values: &[[T; HEIGHT]]) -> Sums<T> {
        let mut sums = [[T::zero(); LANES]; _];
        for (values, slot) in values.iter().zip(words.as_chunks::<HEIGHT>().0) {
            prefetch_ahead(slot, PREFETCH_BYTES);
            let x = Gather::new(self.x, slot);
            add_slot(
                simd,
                values,
                &mut sums,
                #[inline(always)]
                |lane| x.lanes(lane),
            );
        }
        sums
    }

    /// Sets the rows of `slices` in `y`, which starts at `first_row`.
    #[inline(never)]
    fn run(self, simd: Simd, slices: Range<usize>, first_row: usize, y: &mut [T]) {
        vectorize!(simd.at_most_avx2(), |simd| {
            let spans = row_entries(self.offsets, slices.clone());
            for (&[start, row, count, kind], span) in self.heads[slices].iter().zip(spans) {
                let values = &self.values[span.start / HEIGHT..span.end / HEIGHT];
                let row_words = if kind & SORTED == 0 { 0 } else { U16_SLOT_WORDS };
                let (rows, words) = self.indices[start as usize..].split_at(row_words);
                let sums = match kind & CODING {
                    DIAGONALS => self.diagonals(simd, words, values),
                    NARROW => self.narrow(simd, words, values),
                    _ => self.full(simd, words, values),
                };
                let y = &mut y[row as usize - first_row..];
                if kind & (SORTED | ONE_ROW) == 0 && count as usize == HEIGHT {
                    y[..HEIGHT].copy_from_slice(sums.as_flattened());
                } else {
                    put_rows(kind, rows, count as usize, sums, y);
                }
            }
        })
    }
}

/// Stores the sums of a slice that is short, sorted or a single row. It is not inlined, so that the
/// sums of all other slices can stay in registers.
#[inline(never)]
fn put_rows<T: Float>(kind: u32, rows: &[u32], count: usize, sums: Sums<T>, y: &mut [T]) {
    if kind & ONE_ROW != 0 {
        let lanes: [T; LANES] =
            array::from_fn(|at| (sums[0][at] + sums[1][at]) + (sums[2][at] + sums[3][at]));
        y[0] = lanes.into_iter().fold(T::zero(), T::add);
    } else if kind & SORTED != 0 {
        for (row, sum) in u16_lanes(rows)[..count].iter().zip(sums.as_flattened()) {
            y[usize::from(*row)] = *sum;
        }
    } else {
        y[..count].copy_from_slice(&sums.as_flattened()[..count]);
    }
}

#[expect(clippy::too_many_arguments, reason = "they are the layout's operands")]
pub fn packed_ell<T: Float>(
    team: &Team,
    window_rows: &[u32],
    window_slices: &[u32],
    offsets: &[u32],
    heads: &[u32],
    indices: &[u32],
    values: &[T],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    require(
        window_rows.len() == window_slices.len() && window_rows.last() == Some(&(y.len() as u32)),
        "each window needs a first row and slice, and the last must end with y",
    )?;
    require(
        heads.len() + 4 == 4 * offsets.len(),
        "each slice needs an offset and four words of head",
    )?;
    let slices =
        Slices { offsets, heads: heads.as_chunks().0, indices, values: values.as_chunks().0, x };
    let (row, slice) =
        (|at: usize| window_rows[at] as usize, |at: usize| window_slices[at] as usize);
    // A stored column brings a load of x, so it counts for more than its bytes.
    let split = team.weighted(window_rows.len() - 1, |window| {
        let words = slices.heads.get(slice(window)).map_or(indices.len(), |head| head[0] as usize);
        (offsets[slice(window)] as usize + 2 * row(window)) * size_of::<T>() + 8 * words
    });
    let mut rest = y;
    let parts =
        split.ranges().map_while(|part| rest.split_off_mut(..row(part.end) - row(part.start)));
    split.map_with(parts, |part, y| {
        slices.run(team.simd, slice(part.start)..slice(part.end), row(part.start), y);
    });
    Ok(())
}
