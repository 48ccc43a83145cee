//! C = AB. Each thread takes a rectangle of C and shares nothing. It packs a block of B for the
//! second-level cache and a few rows of A for the first, and sums a tile of C in registers.

use std::ops::Range;

use benchrun_api::Result;

use super::{register, require};
use crate::element::Float;
use crate::memory::CACHE_LINE;
use crate::simd::{Simd, prefetch, vectorize};
use crate::team::Team;

/// The terms that a tile sums between visits to C.
const DEPTH: usize = 256;

/// The padding keeps a strip's rows out of each other's cache sets.
const PITCH: usize = DEPTH + 16;

/// A tile is this many vectors wide, as is each panel of the packed B.
const VECTORS: usize = 2;

/// The panels in a block of B: 512 KiB with AVX-512, and half that with AVX2.
const PANELS: usize = 16;

/// A panel's width at the widest level. Threads divide C's columns at multiples of it.
const WIDEST_PANEL_BYTES: usize = VECTORS * 64;

/// How many rows ahead to prefetch B: from memory while packing, and from its block afterwards.
const AHEAD: usize = 8;

/// Multiply-adds that take as long as moving a byte.
const TERMS_PER_BYTE: usize = 8;

/// One thread's share of the product.
struct Part<'a, T> {
    /// The rows of A that match `c`.
    a: &'a [T],
    b: &'a [T],
    k: usize,
    n: usize,
    cols: Range<usize>,
    /// The columns `cols` of some rows of C.
    c: Vec<&'a mut [T]>,
}

#[repr(align(64))]
struct Aligned<T>(T);

type Row<T, const LANES: usize> = [[T; LANES]; VECTORS];

impl<T: Float> Part<'_, T> {
    /// A tile of `ROWS` rows fills three quarters of the registers.
    #[inline(always)]
    fn multiply<const ROWS: usize, const LANES: usize>(mut self, simd: Simd, packed: &mut [T]) {
        let (packed, width) =
            (packed.as_chunks_mut::<LANES>().0.as_chunks_mut().0, VECTORS * LANES);
        let mut strip = Aligned([[T::zero(); PITCH]; ROWS]);
        for left in (0..self.cols.len()).step_by(PANELS * width) {
            let cols = left..self.cols.len().min(left + PANELS * width);
            for first in (0..self.k).step_by(DEPTH) {
                let depth = DEPTH.min(self.k - first);
                let block = &mut packed[..cols.len().div_ceil(width) * depth];
                let b = &self.b[first * self.n + self.cols.start + left..];
                pack::<T, LANES>(b, self.n, depth, cols.len(), block);
                for (a, c) in self.a.chunks(ROWS * self.k).zip(self.c.chunks_mut(ROWS)) {
                    for (copy, row) in strip.0.iter_mut().zip(a.chunks(self.k)) {
                        copy[..depth].copy_from_slice(&row[first..first + depth]);
                    }
                    for (index, panel) in block.chunks(depth).enumerate() {
                        let col = left + index * width;
                        let next = (a, (ROWS + index.min(ROWS - 1)) * self.k + first);
                        let sums = tile(simd, &strip.0, panel, next, (c, col));
                        add_tile(simd, &sums, first == 0, c, col);
                    }
                }
            }
        }
    }
}

/// Copies `depth` rows of `cols` elements into panels, and pads the last panel with zeros.
#[inline(always)]
fn pack<T: Float, const LANES: usize>(
    b: &[T],
    stride: usize,
    depth: usize,
    cols: usize,
    block: &mut [Row<T, LANES>],
) {
    let width = VECTORS * LANES;
    for row in 0..depth {
        let (whole, rest) = b[row * stride..][..cols].split_at(cols / width * width);
        for (panel, source) in whole.as_chunks().0.as_chunks().0.iter().enumerate() {
            prefetch_panel_row::<T, LANES>(b, (row + AHEAD / 2) * stride + panel * width);
            block[panel * depth + row] = *source;
        }
        if !rest.is_empty() {
            let last = block[cols / width * depth + row].as_flattened_mut();
            last.fill(T::zero());
            last[..rest.len()].copy_from_slice(rest);
        }
    }
}

#[inline(always)]
fn prefetch_panel_row<T, const LANES: usize>(items: &[T], first: usize) {
    for line in 0..size_of::<Row<T, LANES>>().div_ceil(CACHE_LINE) {
        prefetch(items, first + line * CACHE_LINE / size_of::<T>());
    }
}

/// Multiplies a strip of A by a panel of B. Meanwhile it prefetches a row of the next strip and
/// its own part of C, a little at a time so that the panel's loads never wait for a free slot.
#[inline(always)]
fn tile<T: Float, const ROWS: usize, const LANES: usize>(
    simd: Simd,
    strip: &[[T; PITCH]; ROWS],
    panel: &[Row<T, LANES>],
    (a, next): (&[T], usize),
    (c, col): (&[&mut [T]], usize),
) -> [Row<T, LANES>; ROWS] {
    let mut sums = [[[T::zero(); LANES]; VECTORS]; ROWS];
    let (flat, run) = (panel.as_flattened().as_flattened(), CACHE_LINE / size_of::<T>());
    let depth = panel.len().min(DEPTH);
    for start in (0..depth).step_by(run) {
        prefetch(a, next + start);
        if let Some(row) = c.get(start / run) {
            prefetch_panel_row::<T, LANES>(row, col);
        }
        for term in start..depth.min(start + run) {
            prefetch_panel_row::<T, LANES>(flat, (term + AHEAD) * VECTORS * LANES);
            let b = panel[term];
            for row in 0..ROWS {
                let a = [strip[row][term]; LANES];
                for vector in 0..VECTORS {
                    sums[row][vector] = register::mul_add(simd, a, b[vector], sums[row][vector]);
                }
            }
        }
    }
    // If `sums` itself were returned, the loop would store every update to memory.
    let (one, zero) = ([T::one(); LANES], [T::zero(); LANES]);
    let mut copy = [[zero; VECTORS]; ROWS];
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            copy[row][vector] = register::mul_add(simd, one, sums[row][vector], zero);
        }
    }
    copy
}

/// Adds as much of a tile as fits to `c` from column `col`, or overwrites it if `fresh`.
#[inline(always)]
fn add_tile<T: Float, const LANES: usize>(
    simd: Simd,
    sums: &[Row<T, LANES>],
    fresh: bool,
    c: &mut [&mut [T]],
    col: usize,
) {
    for (sums, c) in sums.iter().zip(c) {
        if let Some(c) = c[col..].as_chunks_mut().0.first_chunk_mut::<VECTORS>() {
            for (sum, c) in sums.iter().zip(c) {
                *c =
                    if fresh { *sum } else { register::mul_add(simd, [T::one(); LANES], *sum, *c) };
            }
        } else {
            add_edge(sums.as_flattened(), fresh, &mut c[col..]);
        }
    }
}

#[inline(never)]
fn add_edge<T: Float>(sums: &[T], fresh: bool, c: &mut [T]) {
    for (sum, c) in sums.iter().zip(c) {
        *c = if fresh { *sum } else { *sum + *c };
    }
}

/// Piece `index` of `pieces` of `0..len`, which starts at a multiple of `grain`.
fn piece(len: usize, grain: usize, index: usize, pieces: usize) -> Range<usize> {
    let start = |index: usize| len.min(len.div_ceil(grain) * index / pieces * grain);
    start(index)..start(index + 1)
}

/// `packed` holds a block of B for each thread, and so limits their number.
#[expect(clippy::too_many_arguments, reason = "they are the workload's operands")]
pub fn matmul<T: Float>(
    team: &Team,
    m: usize,
    k: usize,
    n: usize,
    a: &[T],
    b: &[T],
    c: &mut [T],
    packed: &mut [T],
) -> Result<()> {
    let shapes = [(m, k, a.len()), (k, n, b.len()), (m, n, c.len())];
    require(
        shapes.iter().all(|(rows, cols, len)| rows.checked_mul(*cols) == Some(*len)),
        "`a`, `b` and `c` need m by k, k by n and m by n elements",
    )?;
    if k == 0 || c.is_empty() {
        c.fill(T::zero());
        return Ok(());
    }
    let grain = WIDEST_PANEL_BYTES / size_of::<T>();
    let block = k.min(DEPTH) * n.next_multiple_of(grain).min(PANELS * grain);
    require(packed.len() >= block, "`packed` needs room for a block of `b`")?;

    let cost = size_of_val(c).saturating_mul(k + 4 * TERMS_PER_BYTE) / (4 * TERMS_PER_BYTE);
    let split = team.split(0, cost, |_, _| 0);
    let threads = split.ranges().len().min(packed.len() / block);
    // The squarest rectangles leave each thread the least to pack.
    let across = (1..=threads.min(n.div_ceil(grain)))
        .rev()
        .filter(|across| threads.is_multiple_of(*across))
        .min_by_key(|across| m * across / threads + n / across)
        .unwrap_or(1);
    let (down, mut rows_of_c) = (threads / across, c.chunks_mut(n));
    let mut parts = Vec::with_capacity(threads);
    for band in 0..down {
        let rows = piece(m, 1, band, down);
        let a = &a[rows.start * k..rows.end * k];
        let mut rests: Vec<_> = rows_of_c.by_ref().take(rows.len()).collect();
        for index in 0..across {
            let cols = piece(n, grain, index, across);
            let c = rests.iter_mut().filter_map(|rest| rest.split_off_mut(..cols.len())).collect();
            parts.push(Part { a, b, k, n, cols, c });
        }
    }
    split.map_with(parts.into_iter().zip(packed.chunks_mut(block)), |_, (part, packed)| {
        // The `const` blocks keep the other type's tiles from being compiled at all.
        vectorize!(team.simd, |simd| match simd.vector_bytes() {
            64 if const { size_of::<T>() == 4 } => part.multiply::<12, 16>(simd, packed),
            64 if const { size_of::<T>() == 8 } => part.multiply::<12, 8>(simd, packed),
            32 if const { size_of::<T>() == 4 } => part.multiply::<6, 8>(simd, packed),
            32 => part.multiply::<6, 4>(simd, packed),
            _ if const { size_of::<T>() == 4 } => part.multiply::<6, 4>(simd, packed),
            _ => part.multiply::<6, 2>(simd, packed),
        })
    });
    Ok(())
}
