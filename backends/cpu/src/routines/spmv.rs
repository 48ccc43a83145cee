//! y = Ax in each sparse layout. Threads get whole rows, with about equal numbers of entries.

use std::array;
use std::ops::Range;

use benchrun_api::Result;

use super::require;
use crate::element::Float;
use crate::memory::CACHE_LINE;
use crate::simd::{Simd, prefetch, vectorize};
use crate::team::Team;

/// The rows of a slice, which is also how many rows of ELL are summed at once.
const HEIGHT: usize = 32;

/// The rows that share a vector.
const LANES: usize = 8;

/// How many entries ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
const AHEAD: usize = 512;

/// ELL has two streams per slot, more than prefetchers can follow. So it is read a few slots at a
/// time, in blocks of rows whose part of y stays in cache, and prefetched a short way ahead.
const ELL_SLOTS: usize = 5;
const ELL_BLOCK: usize = 256 * HEIGHT;
const ELL_AHEAD: usize = 4 * HEIGHT;

/// Stored entries and the vector that they multiply.
#[derive(Clone, Copy)]
struct Products<'a, T> {
    columns: &'a [u32],
    values: &'a [T],
    x: &'a [T],
}

impl<'a, T: Float> Products<'a, T> {
    const ENTRY_BYTES: usize = size_of::<u32>() + size_of::<T>();

    fn new(columns: &'a [u32], values: &'a [T], x: &'a [T]) -> Result<Self> {
        require(columns.len() == values.len(), "each value needs one column index")?;
        Ok(Self { columns, values, x })
    }

    /// Tells the compiler again that the lengths are equal, which halves the bounds checks.
    #[inline(always)]
    fn matched(self) -> Self {
        Self { values: &self.values[..self.columns.len()], ..self }
    }

    /// The cost of rows and their entries, as bytes. Ending a row costs about four entries.
    fn cost(rows: usize, entries: usize) -> usize {
        (4 * rows + entries) * Self::ENTRY_BYTES
    }

    #[inline(always)]
    fn one(self, entry: usize) -> T {
        self.values[entry] * self.x[self.columns[entry] as usize]
    }

    #[inline(always)]
    fn prefetch(self, entry: usize, count: usize) {
        for offset in (0..count).step_by(CACHE_LINE / size_of::<u32>()) {
            prefetch(self.columns, entry + offset);
        }
        for offset in (0..count).step_by(CACHE_LINE / size_of::<T>()) {
            prefetch(self.values, entry + offset);
        }
    }

    #[inline(always)]
    fn row(self, simd: Simd, entries: Range<usize>) -> T {
        let mut ahead = entries.start + AHEAD;
        self.prefetch(ahead, 1);
        let (columns, last_columns) = self.columns[entries.clone()].as_chunks::<4>();
        let (values, last_values) = self.values[entries].as_chunks::<4>();
        let mut sums = [T::zero(); 2];
        for (columns, values) in columns.iter().zip(values) {
            ahead += 4;
            self.prefetch(ahead, 1);
            for lane in 0..4 {
                let x = self.x[columns[lane] as usize];
                sums[lane % 2] = simd.mul_add(values[lane], x, sums[lane % 2]);
            }
        }
        for (column, value) in last_columns.iter().zip(last_values) {
            sums[0] = simd.mul_add(*value, self.x[*column as usize], sums[0]);
        }
        sums[0] + sums[1]
    }

    /// Adds one slot of `N` rows to `sums` if its columns are consecutive, as they are in most of
    /// a banded matrix. Then x is loaded by vectors.
    #[inline(always)]
    fn try_run<const N: usize>(self, simd: Simd, entry: usize, sums: &mut [T; N]) -> bool {
        let columns = window::<_, N>(self.columns, entry);
        if *columns != array::from_fn(|lane| columns[0].wrapping_add(lane as u32)) {
            return false;
        }
        // Copies, since the compiler cannot tell that `sums` is apart from them.
        let values = *window::<_, N>(self.values, entry);
        let x = *window::<_, N>(self.x, columns[0] as usize);
        for lane in 0..N {
            sums[lane] = simd.mul_add(values[lane], x[lane], sums[lane]);
        }
        true
    }

    /// Adds [`HEIGHT`] rows to `sums`, side by side.
    #[inline(always)]
    fn strip(self, simd: Simd, slots: Slots, ahead: usize, sums: &mut [T; HEIGHT]) {
        for slot in 0..slots.width {
            let entry = slots.first + slot * slots.stride;
            self.prefetch(entry + ahead, HEIGHT);
            if self.try_run(simd, entry, sums) {
                continue;
            }
            for (group, sums) in sums.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let entry = entry + group * LANES;
                if !self.try_run(simd, entry, sums) {
                    let columns = window::<_, LANES>(self.columns, entry);
                    let values = window::<_, LANES>(self.values, entry);
                    for lane in 0..LANES {
                        let x = self.x[columns[lane] as usize];
                        sums[lane] = simd.mul_add(values[lane], x, sums[lane]);
                    }
                }
            }
        }
    }

    /// Sets `y`, of at most [`ELL_BLOCK`] rows, to the sums of `slots`.
    #[inline(always)]
    fn ell_block(self, simd: Simd, slots: Slots, y: &mut [T]) {
        let Slots { first, stride, width } = slots;
        let (strips, rest) = y.as_chunks_mut::<HEIGHT>();
        for slot in (0..width.max(1)).step_by(ELL_SLOTS) {
            let width = ELL_SLOTS.min(width - slot);
            for (first, y) in (first + slot * stride..).step_by(HEIGHT).zip(&mut *strips) {
                if slot == 0 {
                    y.fill(T::zero());
                }
                self.strip(simd, Slots { first, stride, width }, ELL_AHEAD, y);
            }
        }
        for (row, y) in (first + strips.len() * HEIGHT..).zip(rest) {
            *y = (0..width).fold(T::zero(), |sum, slot| sum + self.one(row + slot * stride));
        }
    }
}

#[inline(always)]
pub(super) fn window<T, const N: usize>(items: &[T], start: usize) -> &[T; N] {
    &items[start..start + N].as_chunks().0[0]
}

/// Where the entries of a run of rows lie in a slot-major layout.
#[derive(Clone, Copy)]
struct Slots {
    first: usize,
    stride: usize,
    width: usize,
}

/// The entries of each of `rows`.
#[inline(always)]
pub(super) fn row_entries(
    offsets: &[u32],
    rows: Range<usize>,
) -> impl Iterator<Item = Range<usize>> {
    offsets[rows.start..=rows.end].windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

pub(super) fn require_offsets(offsets: &[u32], rows: usize) -> Result<()> {
    require(offsets.len() == rows + 1, "`row_offsets` needs one element more than there are rows")
}

pub fn csr<T: Float>(
    team: &Team,
    offsets: &[u32],
    columns: &[u32],
    values: &[T],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    require_offsets(offsets, y.len())?;
    let products = Products::new(columns, values, x)?;
    let split = team.weighted(y.len(), |row| Products::<T>::cost(row, offsets[row] as usize));
    split.write(y, |rows, y| {
        vectorize!(team.simd, |simd| {
            let products = products.matched();
            for (y, entries) in y.iter_mut().zip(row_entries(offsets, rows)) {
                *y = products.row(simd, entries);
            }
        })
    });
    Ok(())
}

pub fn coo<T: Float>(
    team: &Team,
    row_indices: &[u32],
    columns: &[u32],
    values: &[T],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    let (products, count) = (Products::new(columns, values, x)?, values.len());
    require(row_indices.len() == count, "each value needs one row index")?;
    let split = team.split(y.len(), Products::<T>::cost(y.len(), count), |part, parts| {
        row_indices.get(count * part / parts).map_or(0, |row| *row as usize)
    });
    split.write(y, |rows, y| {
        let products = products.matched();
        let mut entry = row_indices.partition_point(|row| (*row as usize) < rows.start);
        for (row, y) in rows.zip(y) {
            prefetch(row_indices, entry + AHEAD);
            products.prefetch(entry + AHEAD, LANES);
            let mut sum = T::zero();
            while row_indices.get(entry) == Some(&(row as u32)) {
                sum += products.one(entry);
                entry += 1;
            }
            *y = sum;
        }
    });
    Ok(())
}

pub fn ell<T: Float>(
    team: &Team,
    width: usize,
    columns: &[u32],
    values: &[T],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    let (products, stride) = (Products::new(columns, values, x)?, y.len());
    require_slots(values, width, stride)?;
    team.even(stride, Products::<T>::cost(0, width + 1)).write(y, |rows, y| {
        vectorize!(team.simd, |simd| {
            for (first, y) in rows.step_by(ELL_BLOCK).zip(y.chunks_mut(ELL_BLOCK)) {
                products.matched().ell_block(simd, Slots { first, stride, width }, y);
            }
        })
    });
    Ok(())
}

fn require_slots<T>(values: &[T], width: usize, rows: usize) -> Result<()> {
    require(width.checked_mul(rows) == Some(values.len()), "ELL needs `width` values in each row")
}

#[expect(clippy::too_many_arguments, reason = "they are the layout's operands")]
pub fn hyb<T: Float>(
    team: &Team,
    width: usize,
    ell_columns: &[u32],
    ell_values: &[T],
    offsets: &[u32],
    columns: &[u32],
    values: &[T],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    let (head, tail) =
        (Products::new(ell_columns, ell_values, x)?, Products::new(columns, values, x)?);
    let stride = y.len();
    require_slots(ell_values, width, stride)?;
    require_offsets(offsets, stride)?;
    let cost = |row| Products::<T>::cost(0, row * (width + 1) + offsets[row] as usize);
    let split = team.weighted(stride.div_ceil(HEIGHT), |strip| cost(stride.min(strip * HEIGHT)));
    split.scaled(HEIGHT, stride).write(y, |rows, y| {
        vectorize!(team.simd, |simd| {
            let (head, tail) = (head.matched(), tail.matched());
            for (first, y) in rows.step_by(ELL_BLOCK).zip(y.chunks_mut(ELL_BLOCK)) {
                head.ell_block(simd, Slots { first, stride, width }, y);
                if offsets[first] == offsets[first + y.len()] {
                    continue;
                }
                for (entries, y) in row_entries(offsets, first..first + y.len()).zip(y) {
                    if !entries.is_empty() {
                        *y += tail.row(simd, entries);
                    }
                }
            }
        })
    });
    Ok(())
}

pub fn sliced_ell<T: Float>(
    team: &Team,
    offsets: &[u32],
    widths: &[u32],
    columns: &[u32],
    values: &[T],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    let (products, slices) = (Products::new(columns, values, x)?, y.len().div_ceil(HEIGHT));
    require(
        offsets.len() == slices && widths.len() == slices,
        "32 rows need one offset and width",
    )?;
    let split = team.weighted(slices, |slice| {
        let entries = offsets.get(slice).map_or(values.len(), |offset| *offset as usize);
        Products::<T>::cost(0, entries + slice * HEIGHT)
    });
    split.scaled(HEIGHT, y.len()).write(y, |rows, y| {
        vectorize!(team.simd, |simd| {
            let products = products.matched();
            let (strips, rest) = y.as_chunks_mut::<HEIGHT>();
            // The last slice is stored whole, but y may end inside it.
            let mut last = [T::zero(); HEIGHT];
            let strips = strips.iter_mut().chain((!rest.is_empty()).then_some(&mut last));
            for (slice, y) in (rows.start / HEIGHT..).zip(strips) {
                let (first, width) = (offsets[slice] as usize, widths[slice] as usize);
                y.fill(T::zero());
                products.strip(simd, Slots { first, stride: HEIGHT, width }, AHEAD, y);
            }
            rest.copy_from_slice(&last[..rest.len()]);
        })
    });
    Ok(())
}
