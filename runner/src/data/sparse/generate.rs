//! Generated matrices. Each is a function of its shape and stream alone.

use super::{Csr, Entry, assemble};
use crate::base::outcome::Attempt;
use crate::data::{Random, Stream};

/// One task generates this many rows. The matrices depend on the number, so it can never change.
const BAND: usize = 1024;

fn by_rows(
    rows: usize,
    cols: usize,
    stream: Stream,
    fill: impl Fn(&mut Random, usize, &mut dyn FnMut(usize, f64)) + Sync,
) -> Attempt<Csr> {
    assemble(rows, cols, rows.div_ceil(BAND), |band| {
        let (mut random, mut entries) = (stream.part(band), Vec::new());
        for row in band * BAND..rows.min((band + 1) * BAND) {
            fill(&mut random, row, &mut |col, value| {
                entries.push(Entry { row: row as u32, col: col as u32, value })
            });
        }
        entries.into_iter()
    })
}

/// Makes rows of `shortest` to `longest` entries at uniform columns, where repeats add up.
pub fn random(
    rows: usize,
    cols: usize,
    [shortest, longest]: [usize; 2],
    stream: Stream,
) -> Attempt<Csr> {
    by_rows(rows, cols, stream, |random, _, add| {
        for _ in 0..shortest + random.below(longest - shortest + 1) {
            add(random.below(cols), random.uniform(-1.0, 1.0));
        }
    })
}

/// Returns the neighbours of `at` on a line of `side` points, and `at` itself.
fn around(at: usize, side: usize) -> std::ops::Range<usize> {
    at.saturating_sub(1)..side.min(at + 2)
}

/// Each entry is scaled by its own factor, so that a kernel that uses the transpose fails.
fn poisson_value(random: &mut Random, on_diagonal: bool, neighbours: f64) -> f64 {
    random.uniform(0.5, 1.0) * if on_diagonal { neighbours } else { -1.0 }
}

/// Makes the five-point pattern on a square grid.
pub fn poisson_2d(side: usize, stream: Stream) -> Attempt<Csr> {
    by_rows(side * side, side * side, stream, |random, row, add| {
        let (y, x) = (row / side, row % side);
        for ny in around(y, side) {
            for col in around(x, side).filter(|&nx| nx == x || ny == y).map(|nx| ny * side + nx) {
                add(col, poisson_value(random, col == row, 4.0));
            }
        }
    })
}

/// Makes the 27-point pattern on a cube.
pub fn poisson_3d(side: usize, stream: Stream) -> Attempt<Csr> {
    by_rows(side.pow(3), side.pow(3), stream, |random, row, add| {
        for z in around(row / side / side, side) {
            for y in around(row / side % side, side) {
                for col in around(row % side, side).map(|x| (z * side + y) * side + x) {
                    add(col, poisson_value(random, col == row, 26.0));
                }
            }
        }
    })
}

/// Makes rows and columns with weights (i + 10)^(-2/3) in shuffled order.
pub fn power_law(rows: usize, cols: usize, mean_row: usize, stream: Stream) -> Attempt<Csr> {
    let mut shuffler = stream.part(usize::MAX);
    let [row_ranks, col_order] = [rows, cols].map(|count| {
        let mut order: Vec<u32> = (0..count as u32).collect();
        shuffler.shuffle(&mut order);
        order
    });
    // The weights' integral, which can be inverted. The system's `cbrt` varies in its last bit.
    let integral = |rank: usize| libm::cbrt(rank as f64 + 9.5);
    let entries_per_weight = (rows * mean_row) as f64 / (integral(rows) - integral(0));
    let (first, last) = (integral(0), integral(cols));
    by_rows(rows, cols, stream, |random, row, add| {
        let rank = row_ranks[row] as usize;
        let length = entries_per_weight * (integral(rank + 1) - integral(rank));
        for _ in 0..(length + random.uniform(0.0, 1.0)) as usize {
            let root = random.uniform(first, last);
            let rank = ((root * root * root - 9.5) as usize).min(cols - 1);
            add(col_order[rank] as usize, random.uniform(-1.0, 1.0));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream() -> Stream {
        Stream::new(1, "matrix")
    }

    #[test]
    fn poisson_matrices_have_their_stencils_and_are_unsymmetric() {
        assert_eq!(poisson_2d(255, stream()).unwrap().nnz(), 5 * 255 * 255 - 4 * 255);
        assert_eq!(poisson_3d(7, stream()).unwrap().nnz(), (3 * 7usize - 2).pow(3));
        let dense = poisson_2d(3, stream()).unwrap().dense();
        assert!(dense[4][4] >= 2.0 && dense[4][1] <= -0.5 && dense[4][0] == 0.0);
        assert_ne!(dense[4][1], dense[1][4]);
    }

    #[test]
    fn power_law_rows_are_skewed_around_their_mean() {
        let matrix = power_law(20_000, 20_000, 10, stream()).unwrap();
        assert!((195_000..=201_000).contains(&matrix.nnz()), "{}", matrix.nnz());
        assert!(matrix.longest_row() > 400);
    }

    #[test]
    fn the_number_of_threads_does_not_change_a_matrix() {
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| random(2400, 400, [0, 41], stream()).unwrap())
        });
        assert_eq!(one.values.bytes(), five.values.bytes());
        assert_eq!(one.col_indices.bytes(), five.col_indices.bytes());
        assert_eq!(one.row_lengths().min(), Some(0));
    }
}
