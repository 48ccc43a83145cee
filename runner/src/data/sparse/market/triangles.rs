//! Finds a symmetric matrix that lists an entry on both sides of its diagonal. The file may mean
//! the same value twice or two parts of a sum, and readers differ on it.

use rayon::prelude::*;

use crate::data::sparse::Entry;

/// Returns the number of the first entry whose mirror image came before it, and that of the image.
pub fn first_mirrored(count: usize, entry: impl Fn(usize) -> Entry + Sync) -> Option<[usize; 2]> {
    let is_lower = |at: usize| entry(at).row > entry(at).col;
    let is_upper = |at: usize| entry(at).row < entry(at).col;
    if !(0..count).into_par_iter().any(is_upper) || !(0..count).into_par_iter().any(is_lower) {
        return None;
    }
    let place = |at: usize| {
        let Entry { row, col, .. } = entry(at);
        (row.min(col), row.max(col), at as u32)
    };
    let mut places: Vec<_> = (0..count).into_par_iter().map(place).collect();
    places.par_sort_unstable();
    let mirrored = |same: &[(u32, u32, u32)]| {
        let mut numbers = same.iter().map(|place| place.2 as usize);
        let first = numbers.next()?;
        Some([numbers.find(|&at| is_lower(at) != is_lower(first))?, first])
    };
    places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter_map(mirrored).min()
}
