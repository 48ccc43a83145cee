//! Compressed sparse rows: the form in which every matrix is held.

use std::ops::Range;

use rayon::prelude::*;

use crate::data::{Array, Element};

/// The most rows, columns or stored entries: indices are u32, and so is one past the last.
pub const MAX_INDEX: u64 = u32::MAX as u64 - 1;

#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub row: u32,
    pub col: u32,
    pub value: f64,
}

/// Within a row, columns ascend and are unique.
#[derive(Clone)]
pub struct Csr {
    pub cols: usize,
    pub row_offsets: Array,
    pub col_indices: Array,
    pub values: Array,
}

impl Csr {
    /// An f64 matrix from at most [`MAX_INDEX`] entries in any order. Duplicates add up, in the
    /// order given, so that the result does not depend on the number of threads.
    pub fn from_entries(rows: usize, cols: usize, parts: Vec<Vec<Entry>>) -> Self {
        let mut starts = vec![0u32; rows + 1];
        parts.iter().flatten().for_each(|entry| starts[entry.row as usize] += 1);
        let total = exclusive_sum(&mut starts);

        // Each thread owns a band of rows and picks its entries out of all of them.
        let mut by_row = vec![(0u32, 0f64); total];
        let bands = bands(&starts, rayon::current_num_threads().min(8));
        let mut lengths = vec![0u32; rows + 1];
        let slots = split(
            &mut by_row,
            bands.iter().map(|band| (starts[band.end] - starts[band.start]) as usize),
        );
        let filled = split(&mut lengths, bands.iter().map(Range::len));
        let kept: Vec<&[(u32, f64)]> = (&bands, slots, filled)
            .into_par_iter()
            .map(|(band, slots, filled)| {
                let start = |row: usize| (starts[band.start + row] - starts[band.start]) as usize;
                for entry in parts.iter().flatten() {
                    let row = (entry.row as usize).wrapping_sub(band.start);
                    if let Some(filled) = filled.get_mut(row) {
                        slots[start(row) + *filled as usize] = (entry.col, entry.value);
                        *filled += 1;
                    }
                }
                let kept = merge_duplicates(slots, filled);
                &slots[..kept]
            })
            .collect();
        drop(parts);

        let nnz = exclusive_sum(&mut lengths);
        Self {
            cols,
            row_offsets: Array::from_slice(&lengths),
            col_indices: gather(nnz, &kept, |(col, _)| col),
            values: gather(nnz, &kept, |(_, value)| value),
        }
    }

    pub fn rows(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub fn nnz(&self) -> usize {
        self.col_indices.len()
    }

    pub fn element(&self) -> Element {
        self.values.element()
    }

    /// Where a row's entries are stored.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        let offsets = self.row_offsets.slice::<u32>();
        offsets[row] as usize..offsets[row + 1] as usize
    }

    /// A row's columns and values.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let cols = self.col_indices.slice::<u32>();
        self.span(row).map(move |at| (cols[at] as usize, self.values.get(at)))
    }

    pub fn row_lengths(&self) -> impl Iterator<Item = usize> + Clone {
        self.row_offsets.slice::<u32>().windows(2).map(|pair| (pair[1] - pair[0]) as usize)
    }

    pub fn longest_row(&self) -> usize {
        self.row_lengths().max().unwrap_or(0)
    }

    pub fn with_values(&self, values: Array) -> Self {
        Self { values, ..self.clone() }
    }

    /// The transpose of the part above the diagonal, in f64.
    pub fn upper_transposed(&self) -> Self {
        let entries = (0..self.rows()).into_par_iter().fold(Vec::new, |mut entries, row| {
            let upper = self.row(row).filter(|(col, _)| *col > row);
            entries.extend(upper.map(|(col, value)| Entry {
                row: col as u32,
                col: row as u32,
                value,
            }));
            entries
        });
        Self::from_entries(self.cols, self.rows(), entries.collect())
    }

    #[cfg(test)]
    pub fn dense(&self) -> Vec<Vec<f64>> {
        let mut dense = vec![vec![0.0; self.cols]; self.rows()];
        for (row, dense) in dense.iter_mut().enumerate() {
            self.row(row).for_each(|(col, value)| dense[col] += value);
        }
        dense
    }
}

/// Replaces counts by the sum of those before them, and returns the sum of all.
pub fn exclusive_sum(counts: &mut [u32]) -> usize {
    counts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum as u32) as usize)
}

/// Cuts the rows into `count` runs with about as many entries each.
fn bands(starts: &[u32], count: usize) -> Vec<Range<usize>> {
    let rows = starts.len() - 1;
    let edge = |band: usize| {
        let entries = starts[rows] as usize * band / count;
        if band == count {
            rows
        } else {
            starts.partition_point(|&start| (start as usize) < entries)
        }
    };
    (0..count).map(|band| edge(band)..edge(band + 1)).collect()
}

/// Consecutive pieces of the given lengths.
pub fn split<T>(mut items: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map_while(|length| items.split_off_mut(..length)).collect()
}

/// Sorts each row, adds up its duplicates and closes the gaps. Returns the entries left.
fn merge_duplicates(slots: &mut [(u32, f64)], lengths: &mut [u32]) -> usize {
    let (mut read, mut kept) = (0, 0);
    for length in lengths {
        let (row, first) = (read..read + *length as usize, kept);
        read = row.end;
        slots[row.clone()].sort_by_key(|(col, _)| *col);
        for at in row {
            if kept > first && slots[kept - 1].0 == slots[at].0 {
                slots[kept - 1].1 += slots[at].1;
            } else {
                slots[kept] = slots[at];
                kept += 1;
            }
        }
        *length = (kept - first) as u32;
    }
    kept
}

fn gather<T: crate::data::Native>(
    len: usize,
    parts: &[&[(u32, f64)]],
    pick: impl Fn((u32, f64)) -> T + Sync,
) -> Array {
    Array::build(len, |into: &mut [T]| {
        (split(into, parts.iter().map(|part| part.len())), parts).into_par_iter().for_each(
            |(into, part)| {
                into.iter_mut().zip(*part).for_each(|(slot, entry)| *slot = pick(*entry));
            },
        );
    })
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A shape and entries with small integer values, duplicates among them.
    pub fn entries() -> impl Strategy<Value = (usize, usize, Vec<Entry>)> {
        (1u32..80, 1u32..40).prop_flat_map(|(rows, cols)| {
            let entry = (0..rows, 0..cols, -9..9i32).prop_map(|(row, col, value)| Entry {
                row,
                col,
                value: value.into(),
            });
            (Just(rows as usize), Just(cols as usize), prop::collection::vec(entry, 0..300))
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn duplicates_add_up_and_columns_ascend((rows, cols, entries) in entries()) {
            let mut dense = vec![vec![0.0; cols]; rows];
            entries.iter().for_each(|entry| dense[entry.row as usize][entry.col as usize] += entry.value);
            let matrix = Csr::from_entries(rows, cols, entries.chunks(7).map(<[_]>::to_vec).collect());
            prop_assert_eq!(matrix.dense(), dense);
            prop_assert!((0..rows).all(|row| matrix.row(row).is_sorted_by(|a, b| a.0 < b.0)));
        }
    }
}
