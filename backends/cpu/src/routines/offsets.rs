//! The sparse routines store where each row starts, and then where the last row ends.

use std::ops::Range;

/// Returns the range of entries of each of `rows`.
#[inline(always)]
pub fn row_entries(offsets: &[u32], rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    offsets[rows.start..=rows.end].windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}
