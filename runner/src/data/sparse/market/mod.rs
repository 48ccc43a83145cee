//! Reads Matrix Market files: plain, gzipped, or in the archives of the SuiteSparse collection.

pub mod body;
mod container;
mod header;
mod line;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead};
use std::path::Path;

pub use header::Header;

use super::Csr;
use crate::base::outcome::{Attempt, Status};

/// What is wrong with a file, before its name is added.
pub struct Fault {
    status: Status,
    line: Option<u64>,
    message: String,
}

impl Fault {
    fn new(message: impl Into<String>) -> Self {
        Self { status: Status::Error, line: None, message: message.into() }
    }

    fn at(line: u64, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(message) }
    }

    /// The file is sound, but benchrun cannot use it.
    fn skipped(self) -> Self {
        Self { status: Status::Skipped, ..self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        let message = match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                "the compressed data is cut short; download it again".into()
            }
            _ => error.to_string(),
        };
        Self::new(message)
    }
}

fn with_text<T>(path: &Path, read: impl Fn(&mut dyn BufRead) -> Result<T, Fault>) -> Attempt<T> {
    container::open(path, read).map_err(|fault| {
        let line = fault.line.map(|line| format!(", line {line}")).unwrap_or_default();
        fault.status.because(format!("{}{line}: {}", path.display(), fault.message))
    })
}

pub fn read_header(path: &Path) -> Attempt<Header> {
    with_text(path, Header::read)
}

/// The matrix in f64, with symmetry expanded, duplicates added up and explicit zeros kept.
pub fn read(path: &Path) -> Attempt<Csr> {
    with_text(path, parse)
}

fn parse(text: &mut dyn BufRead) -> Result<Csr, Fault> {
    body::read(&Header::read(text)?, text)
}
