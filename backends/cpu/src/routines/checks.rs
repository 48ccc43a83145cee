//! Routines check the lengths of their arguments, because a kernel table can pass any buffer.

use benchrun_api::{Error, ErrorKind, Result};

/// Refuses arguments whose lengths do not agree.
pub fn require(holds: bool, rule: &str) -> Result<()> {
    #[cold]
    fn broken(rule: &str) -> Error {
        ErrorKind::Failed.because(format!("{rule}; check the kernel table's `args`"))
    }
    if holds { Ok(()) } else { Err(broken(rule)) }
}

pub fn require_shape<T>(rows: usize, cols: usize, matrices: [&[T]; 2]) -> Result<()> {
    let fits = |matrix: &&[T]| rows.checked_mul(cols) == Some(matrix.len());
    require(matrices.iter().all(fits), "`x` and `z` need `rows` times `cols` elements")
}

pub fn require_offsets(offsets: &[u32], rows: usize) -> Result<()> {
    require(offsets.len() == rows + 1, "`row_offsets` needs one element more than there are rows")
}
