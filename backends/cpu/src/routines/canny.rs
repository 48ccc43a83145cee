//! This routine finds Canny's edges in one pass. A thread walks down a strip of columns, and keeps
//! the last few rows of each stage in a ring that fits the first-level cache.

use std::array;
use std::ops::Range;

use benchrun_api::Result;

use super::checks::require_shape;
use crate::element::Float;
use crate::host::CACHE_LINE;
use crate::simd::{Simd, prefetch, vectorize, window};
use crate::team::Team;

const RADIUS: usize = 3;
const TAPS: usize = 2 * RADIUS + 1;

/// The filters are (5 / (4 pi)) exp(-p^2 / 2) and -(2 / pi) p exp(-p^2 / 2), for p from 0 up.
const GAUSSIAN: [f64; RADIUS + 1] =
    [0.3978873577297384, 0.2413308815751348, 0.05384819825462158, 0.004420129279630041];
const DERIVATIVE: [f64; RADIUS + 1] =
    [0.0, -0.38612941052021565, -0.17231423441478907, -0.021216620542224198];

/// Magnitudes are compared as squares. The gradient points along an axis if its part on that axis
/// makes up at least sin^2(pi / 8) of the square.
const THRESHOLD_SQUARED: f64 = 0.01;
const AXIS_SHARE: f64 = 0.14644660940672624;

const LANES: usize = 16;
const STRIP: usize = 512;

/// This many columns are kept on each side of a strip. The two filters and the comparison with a
/// neighbour reach 7 of them.
const MARGIN: usize = LANES / 2;

/// A line holds one row of a strip and its margins, with room for the last vector to reach past
/// them.
type Line<T> = [T; STRIP + 2 * MARGIN + 2 * LANES];

/// A pixel takes about as long as moving this many elements.
const PIXEL_COST: usize = 6;

fn constant<T: Float>(value: f64) -> T {
    T::from(value).unwrap_or_else(T::nan)
}

/// Returns all of a filter's taps, given those from its centre on. `sign` is -1 for an odd filter.
fn taps<T: Float>(half: [f64; RADIUS + 1], sign: f64) -> [T; TAPS] {
    array::from_fn(|tap| {
        constant(half[tap.abs_diff(RADIUS)] * if tap < RADIUS { sign } else { 1.0 })
    })
}

/// Sets `out[i]` to the sum of `weights[tap] * inputs[tap][i]`.
#[inline(always)]
fn filter<T: Float>(simd: Simd, weights: [T; TAPS], mut inputs: [&[T]; TAPS], out: &mut [T]) {
    for input in &mut inputs {
        *input = &input[..out.len()];
    }
    for (at, out) in out.iter_mut().enumerate() {
        // The compiler cannot tell `out` from the inputs, so a sum kept there is stored at each tap.
        let mut sum = weights[0] * inputs[0][at];
        for tap in 1..TAPS {
            sum = simd.mul_add(weights[tap], inputs[tap][at], sum);
        }
        *out = sum;
    }
}

struct Image<'a, T> {
    x: &'a [T],
    rows: usize,
    cols: usize,
}

impl<T: Float> Image<'_, T> {
    /// Returns the rows that a vertical filter at `row` reads, and its weights. A row outside the
    /// image is replaced by one inside with no weight.
    #[inline(always)]
    fn vertical(&self, row: usize, mut weights: [T; TAPS]) -> ([usize; TAPS], [T; TAPS]) {
        let mut rows = [row; TAPS];
        for tap in 0..TAPS {
            match (row + tap).checked_sub(RADIUS).filter(|row| *row < self.rows) {
                Some(inside) => rows[tap] = inside,
                None => weights[tap] = T::zero(),
            }
        }
        (rows, weights)
    }

    /// Fills the columns `cols` of `z`, which holds the rows `band`.
    #[inline(always)]
    fn strip(&self, simd: Simd, band: Range<usize>, cols: Range<usize>, z: &mut [T]) {
        let (gaussian, derivative) = (taps(GAUSSIAN, 1.0), taps(DERIVATIVE, -1.0));
        // `span` gives the part of a line that holds the strip and `halo` columns on each side, as
        // far as the image goes. The rest of a line stays 0.
        let span = |halo: usize| {
            MARGIN - halo.min(cols.start)..MARGIN + (cols.end + halo).min(self.cols) - cols.start
        };
        let (wide, middle, narrow) = (span(2 * RADIUS + 1), span(RADIUS + 1), span(1));
        let blank: Line<T> = [T::zero(); _];
        let (mut half, mut smooth) = (blank, [blank; TAPS + 1]);
        let (mut gx, mut gy, mut squares) = ([blank; 2], [blank; 2], [blank; 4]);
        let mut smoothed = band.start.saturating_sub(RADIUS + 1);
        let mut measured = band.start.saturating_sub(1);
        for (row, z) in band.zip(z.chunks_mut(self.cols)) {
            let (up, down) = (row.saturating_sub(1), (row + 1).min(self.rows - 1));
            while measured <= down {
                while smoothed < self.rows.min(measured + RADIUS + 1) {
                    let (rows, weights) = self.vertical(smoothed, gaussian);
                    let left = cols.start + wide.start - MARGIN;
                    let inputs = rows.map(|row| &self.x[row * self.cols + left..]);
                    filter(simd, weights, inputs, &mut half[wide.clone()]);
                    let inputs = array::from_fn(|tap| &half[middle.start + tap - RADIUS..]);
                    filter(simd, gaussian, inputs, &mut smooth[smoothed % 8][middle.clone()]);
                    smoothed += 1;
                }
                let (gx, gy) = (&mut gx[measured % 2], &mut gy[measured % 2]);
                let level = &smooth[measured % 8];
                let inputs = array::from_fn(|tap| &level[narrow.start + tap - RADIUS..]);
                filter(simd, derivative, inputs, &mut gx[narrow.clone()]);
                let (rows, weights) = self.vertical(measured, derivative);
                let inputs = rows.map(|row| &smooth[row % 8][narrow.start..]);
                filter(simd, weights, inputs, &mut gy[narrow.clone()]);
                let squares = &mut squares[measured % 4];
                for at in narrow.clone() {
                    squares[at] = gx[at] * gx[at] + gy[at] * gy[at];
                }
                squares[narrow.start - 1] = squares[narrow.start];
                squares[narrow.end] = squares[narrow.end - 1];
                measured += 1;
            }
            let near = [&squares[up % 4], &squares[row % 4], &squares[down % 4]];
            let next = (row + 2 * RADIUS + 2) * self.cols + cols.start;
            let z = &mut z[cols.clone()];
            for (col, z) in (0..).step_by(LANES).zip(z.chunks_mut(LANES)) {
                for line in (0..LANES).step_by(CACHE_LINE / size_of::<T>()) {
                    prefetch(self.x, next + col + line);
                    prefetch(z, self.cols + line);
                }
                let found = edges(near, &gx[row % 2], &gy[row % 2], MARGIN + col);
                match z.first_chunk_mut() {
                    Some(whole) => *whole = found,
                    None => z.copy_from_slice(&found[..z.len()]),
                }
            }
        }
    }
}

/// Keeps the strong pixels that are maxima along the gradient, from `first` in the middle line.
#[inline(always)]
fn edges<T: Float>(squares: [&Line<T>; 3], gx: &Line<T>, gy: &Line<T>, first: usize) -> [T; LANES] {
    let near = |row: usize| window::<T, { LANES + 2 }>(squares[row], first - 1);
    let (up, level, down) = (near(0), near(1), near(2));
    let (gx, gy) = (window::<T, LANES>(gx, first), window::<T, LANES>(gy, first));
    let mut found = [T::zero(); LANES];
    for i in 0..LANES {
        let square = level[i + 1];
        let least = square * constant(AXIS_SHARE);
        // Choosing among numbers vectorises with AVX2 too, where logic on comparisons does not.
        let larger = |a: T, b: T| if a > b { a } else { b };
        let (in_row, in_column) = (larger(level[i], level[i + 2]), larger(up[i + 1], down[i + 1]));
        let (falling, rising) = (larger(up[i], down[i + 2]), larger(up[i + 2], down[i]));
        let mut rival = if gx[i] * gy[i] > T::zero() { falling } else { rising };
        rival = if gx[i] * gx[i] < least { in_column } else { rival };
        rival = if gy[i] * gy[i] < least { in_row } else { rival };
        let is_edge = square >= larger(rival, constant(THRESHOLD_SQUARED));
        found[i] = if is_edge { T::one() } else { T::zero() };
    }
    found
}

pub fn canny<T: Float>(team: &Team, rows: usize, cols: usize, x: &[T], z: &mut [T]) -> Result<()> {
    require_shape(rows, cols, [x, z])?;
    if z.is_empty() {
        return Ok(());
    }
    let image = Image { x, rows, cols };
    let split = team.split(rows, PIXEL_COST * size_of_val(x), |part, parts| rows * part / parts);
    split.scaled(cols, z.len()).write(z, |pixels, z| {
        let band = pixels.start / cols..pixels.end / cols;
        vectorize!(team.simd, |simd| {
            for left in (0..cols).step_by(STRIP) {
                image.strip(simd, band.clone(), left..cols.min(left + STRIP), z);
            }
        })
    });
    Ok(())
}
