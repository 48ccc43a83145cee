//! y = Ax in each sparse layout. Threads get whole rows, with about equal numbers of entries.

use std::ops::Range;

use benchrun_api::Result;

use super::require;
use crate::element::Float;
use crate::memory::CACHE_LINE;
use crate::simd::{LANES, Lanes, prefetch, with_lanes};
use crate::team::Team;

/// The rows of a slice, which is also how many rows of ELL are summed at once.
const HEIGHT: usize = 32;

/// How many entries ahead to prefetch. The hardware's prefetcher stops at every 4 KiB.
const AHEAD: usize = 512;

/// The same for each of ELL's many streams, whose lines must all stay in the first-level cache.
const ELL_AHEAD: usize = 2 * HEIGHT;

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

    /// The values from `entry` on and the elements of x that they multiply.
    #[inline(always)]
    fn factors<L: Lanes<T>>(self, lanes: L, entry: usize) -> (L::Vector, L::Vector) {
        let columns = &self.columns[entry..entry + LANES].as_chunks().0[0];
        let values = &self.values[entry..entry + LANES].as_chunks().0[0];
        (lanes.load(values), lanes.gather(self.x, columns))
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
    fn sum_singly(self, entries: Range<usize>) -> T {
        let mut sum = T::zero();
        for entry in entries {
            sum += self.one(entry);
        }
        sum
    }

    /// The last vector reads on into the next rows and is masked, which spares the branches that
    /// a loop over the remainder would mispredict.
    #[inline(always)]
    fn row(self, lanes: impl Lanes<T>, entries: Range<usize>) -> T {
        let Range { start: mut entry, end } = entries;
        if end + LANES > self.columns.len() {
            let whole = end - entries.len() % LANES;
            let mut sums = lanes.zero();
            for entry in (entry..whole).step_by(LANES) {
                let (values, x) = self.factors(lanes, entry);
                sums = lanes.mul_add(values, x, sums);
            }
            return lanes.sum(sums) + self.sum_singly(whole..end);
        }
        let mut sums = lanes.zero();
        loop {
            self.prefetch(entry + AHEAD, LANES);
            let (values, x) = self.factors(lanes, entry);
            if entry + LANES >= end {
                return lanes.sum(lanes.mul_add(values, lanes.keep_first(x, end - entry), sums));
            }
            sums = lanes.mul_add(values, x, sums);
            entry += LANES;
        }
    }

    /// Sums [`HEIGHT`] rows side by side. Their slots start at `first`, `stride` apart.
    #[inline(always)]
    fn strip(self, lanes: impl Lanes<T>, slots: Slots, ahead: usize, y: &mut [T]) {
        let mut sums = [lanes.zero(); HEIGHT / LANES];
        for slot in 0..slots.width {
            let entry = slots.first + slot * slots.stride;
            self.prefetch(entry + ahead, HEIGHT);
            for (index, sum) in sums.iter_mut().enumerate() {
                let (values, x) = self.factors(lanes, entry + index * LANES);
                *sum = lanes.mul_add(values, x, *sum);
            }
        }
        let mut rows = [[T::zero(); LANES]; HEIGHT / LANES];
        for (rows, sum) in rows.iter_mut().zip(sums) {
            *rows = lanes.to_array(sum);
        }
        y.copy_from_slice(&rows.as_flattened()[..y.len()]);
    }

    /// Sums the ELL rows from `slots.first` into `y`.
    #[inline(always)]
    fn ell(self, lanes: impl Lanes<T>, mut slots: Slots, y: &mut [T]) {
        let (strips, rest) = y.as_chunks_mut::<HEIGHT>();
        for y in strips {
            self.strip(lanes, slots, ELL_AHEAD, y);
            slots.first += HEIGHT;
        }
        for (row, y) in (slots.first..).zip(rest) {
            *y = (0..slots.width)
                .fold(T::zero(), |sum, slot| sum + self.one(row + slot * slots.stride));
        }
    }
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
        with_lanes!(team.simd, T, |lanes| {
            let products = products.matched();
            for (y, entries) in y.iter_mut().zip(row_entries(offsets, rows.clone())) {
                *y = products.row(lanes, entries);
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
        let slots = Slots { first: rows.start, stride, width };
        with_lanes!(team.simd, T, |lanes| products.matched().ell(lanes, slots, y))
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
    /// Few enough rows for y to stay in cache between the two parts.
    const BLOCK: usize = 64 * HEIGHT;
    let (head, tail) =
        (Products::new(ell_columns, ell_values, x)?, Products::new(columns, values, x)?);
    let stride = y.len();
    require_slots(ell_values, width, stride)?;
    require_offsets(offsets, stride)?;
    let cost = |row| Products::<T>::cost(0, row * (width + 1) + offsets[row] as usize);
    let split = team.weighted(stride.div_ceil(HEIGHT), |strip| cost(stride.min(strip * HEIGHT)));
    split.scaled(HEIGHT, stride).write(y, |rows, y| {
        with_lanes!(team.simd, T, |lanes| {
            let (head, tail) = (head.matched(), tail.matched());
            for (first, y) in (rows.start..).step_by(BLOCK).zip(y.chunks_mut(BLOCK)) {
                head.ell(lanes, Slots { first, stride, width }, y);
                if offsets[first] == offsets[first + y.len()] {
                    continue;
                }
                for (entries, y) in row_entries(offsets, first..first + y.len()).zip(y) {
                    if !entries.is_empty() {
                        *y += tail.row(lanes, entries);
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
        with_lanes!(team.simd, T, |lanes| {
            let products = products.matched();
            for (slice, y) in (rows.start / HEIGHT..).zip(y.chunks_mut(HEIGHT)) {
                let (first, width) = (offsets[slice] as usize, widths[slice] as usize);
                products.strip(lanes, Slots { first, stride: HEIGHT, width }, AHEAD, y);
            }
        })
    });
    Ok(())
}
