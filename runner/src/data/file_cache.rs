//! Keeps what was read from the last input file. A file's problems, one for each type and option,
//! follow one another, so that is enough to read and hash each file once.

use std::path::{Path, PathBuf};

use super::picture::{self, Picture};
use super::sparse::{Csr, file};
use crate::base::hash;
use crate::base::outcome::Attempt;

#[derive(Default)]
pub struct FileCache {
    path: PathBuf,
    hash: Option<Option<u64>>,
    matrix: Option<Attempt<Csr>>,
    picture: Option<Attempt<Picture>>,
}

impl FileCache {
    fn turn_to(&mut self, path: &Path) -> &mut Self {
        if self.path != path {
            *self = Self { path: path.into(), ..Self::default() };
        }
        self
    }

    /// Returns the hash of the file's bytes, or `None` if it cannot be read.
    pub fn hash(&mut self, path: &Path) -> Option<u64> {
        *self.turn_to(path).hash.get_or_insert_with(|| hash::of_file(path).ok())
    }

    pub fn matrix(&mut self, path: &Path) -> Attempt<Csr> {
        self.turn_to(path).matrix.get_or_insert_with(|| file::read(path)).clone()
    }

    pub fn picture(&mut self, path: &Path) -> Attempt<&Picture> {
        let picture = self.turn_to(path).picture.get_or_insert_with(|| picture::read(path));
        picture.as_ref().map_err(Clone::clone)
    }
}
