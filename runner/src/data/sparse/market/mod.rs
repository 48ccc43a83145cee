//! Reads Matrix Market files: plain, gzipped, or in the archives of the SuiteSparse collection.

pub mod body;
mod container;
mod foreign;
mod header;
mod line;
#[cfg(test)]
mod tests;
mod triangles;

use std::io::{self, BufRead};
use std::path::Path;

pub use header::Header;

use super::Csr;
use crate::base::outcome::{Attempt, Failure, Status};

/// What is wrong with a file, before its name is added.
pub struct ReadError {
    status: Status,
    line: Option<u64>,
    message: String,
}

impl ReadError {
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

impl From<Failure> for ReadError {
    fn from(Failure { status, message }: Failure) -> Self {
        Self { status, line: None, message }
    }
}

impl From<io::Error> for ReadError {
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

fn with_text<T>(
    path: &Path,
    read: impl Fn(&mut dyn BufRead) -> Result<T, ReadError>,
) -> Attempt<T> {
    container::open(path, read).map_err(|error| {
        let line = error.line.map(|line| format!(", line {line}")).unwrap_or_default();
        error.status.because(format!("{}{line}: {}", path.display(), error.message))
    })
}

pub fn read_header(path: &Path) -> Attempt<Header> {
    with_text(path, Header::read)
}

pub fn read(path: &Path) -> Attempt<Csr> {
    with_text(path, parse)
}

fn parse(text: &mut dyn BufRead) -> Result<Csr, ReadError> {
    body::read(&Header::read(text)?, text)
}
