//! Solves Lx = b, where L is I plus the strict lower triangle of A's transpose.

use benchrun_api::Result;

use super::spmv::{require_offsets, row_entries};
use super::{require, transfer};
use crate::element::Float;
use crate::memory::{CACHE_LINE, Shared};
use crate::team::Team;

/// Serial: a row of A is a column of L, so each finished x is taken from the later ones.
pub fn csr<T: Float>(
    team: &Team,
    offsets: &[u32],
    columns: &[u32],
    values: &[T],
    b: &[T],
    x: &mut [T],
) -> Result<()> {
    require_offsets(offsets, x.len())?;
    transfer::copy(team, x, b)?;
    for (row, entries) in row_entries(offsets, 0..x.len()).enumerate() {
        let solved = x[row];
        // Columns are sorted, so from the back the entries above the diagonal come first.
        for (&column, &value) in columns[entries.clone()].iter().zip(&values[entries]).rev() {
            if column as usize <= row {
                break;
            }
            x[column as usize] -= value * solved;
        }
    }
    Ok(())
}

/// The rows of one level are independent, so threads share a level that is wide enough.
#[expect(clippy::too_many_arguments, reason = "they are the layout's operands")]
pub fn levels<T: Float>(
    team: &Team,
    stage_offsets: &[u32],
    level_offsets: &[u32],
    level_rows: &[u32],
    offsets: &[u32],
    columns: &[u32],
    values: &[T],
    b: &[T],
    x: &mut [T],
) -> Result<()> {
    require_offsets(offsets, x.len())?;
    require(level_rows.len() == x.len() && b.len() == x.len(), "each row needs a level and a b")?;
    let x = Shared::new(x);
    let solve = |first: usize, end: usize| {
        for (&row, entries) in level_rows[first..end].iter().zip(row_entries(offsets, first..end)) {
            let mut rest = b[row as usize];
            for (&column, &value) in columns[entries.clone()].iter().zip(&values[entries]) {
                rest -= value * x.get(column as usize);
            }
            x.set(row as usize, rest);
        }
    };
    for levels in row_entries(stage_offsets, 0..stage_offsets.len().saturating_sub(1)) {
        let (first, end) =
            (level_offsets[levels.start] as usize, level_offsets[levels.end] as usize);
        if levels.len() > 1 {
            solve(first, end);
            continue;
        }
        // A level's rows are scattered, so each touches its own lines of b and x.
        let cost = |rows: usize| {
            let entries = (offsets[first + rows] - offsets[first]) as usize;
            rows * 2 * CACHE_LINE + entries * (size_of::<u32>() + 2 * size_of::<T>())
        };
        team.weighted(end - first, cost).map(|part| solve(first + part.start, first + part.end));
    }
    Ok(())
}
