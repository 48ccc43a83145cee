//! Chooses the reader for a matrix's file.

use std::path::Path;

use super::{Csr, market, npz};
use crate::base::outcome::{Attempt, Status};
use crate::data::input;

/// What a file says of its matrix before any entry is read.
pub struct Shape {
    pub rows: u64,
    pub cols: u64,
    /// The matrix will store at most this many entries.
    pub most_entries: u64,
}

fn is_npz(path: &Path) -> bool {
    input::has_suffix(path, &[".npz"])
}

/// The file will be opened again for its entries, so it cannot be a stream.
pub fn read_shape(path: &Path) -> Attempt<Shape> {
    input::refuse_stream(path)
        .map_err(|error| Status::Skipped.because(format!("{}: {error}", path.display())))?;
    if is_npz(path) {
        return npz::read_shape(path);
    }
    let header = market::read_header(path)?;
    Ok(Shape { rows: header.rows, cols: header.cols, most_entries: header.most_entries() })
}

/// Reads the matrix in f64, with symmetry expanded, duplicates added up and explicit zeros kept.
pub fn read(path: &Path) -> Attempt<Csr> {
    if is_npz(path) { npz::read(path) } else { market::read(path) }
}
