//! Where specs, tables and sources are read from.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::git::Commit;
use super::shipped;
use crate::base::text;

#[derive(Clone, Copy)]
pub enum Files<'a> {
    BuiltIn,
    OnDisk,
    /// Paths are those of the working tree, and the texts those of the commit.
    InCommit(&'a Commit),
}

impl Files<'_> {
    /// Returns a file's text, which is refused past `limit` bytes.
    pub fn read(self, path: &Path, limit: usize) -> io::Result<String> {
        let mut bytes = Vec::new();
        match self {
            Self::OnDisk => {
                _ = std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?
            }
            Self::BuiltIn => {
                bytes =
                    shipped::contents(&self.identify(path)).ok_or(io::ErrorKind::NotFound)?.into()
            }
            Self::InCommit(commit) => bytes = commit.read(&self.identify(path))?,
        }
        if bytes.len() > limit {
            return Err(io::Error::other(format!(
                "it is too large: the limit is {}",
                text::bytes(limit as u64)
            )));
        }
        Ok(text::decode(&bytes))
    }

    /// Returns the places to look for a header, in order. One that a commit lacks is a generated
    /// file, or in a submodule or outside the repository, and so the same for both revisions.
    pub fn for_headers(self) -> impl Iterator<Item = Self> {
        [self].into_iter().chain(matches!(self, Self::InCommit(_)).then_some(Self::OnDisk))
    }

    /// Returns one spelling for each file.
    pub fn identify(self, path: &Path) -> PathBuf {
        match self {
            Self::OnDisk => path.canonicalize().unwrap_or_else(|_| path.into()),
            Self::BuiltIn => plain(path),
            Self::InCommit(_) => {
                // The file may be gone from the working tree, and its folder too.
                let path = Path::new(".").join(path);
                let real = |folder: &Path| {
                    Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?))
                };
                plain(&path.ancestors().skip(1).find_map(real).unwrap_or_else(|| path.clone()))
            }
        }
    }

    /// Returns what errors and compilers call a file.
    pub fn name_of(self, path: &Path) -> String {
        match self {
            Self::OnDisk => path.display().to_string(),
            Self::BuiltIn => plain(path).display().to_string(),
            Self::InCommit(commit) => format!("{:.8}:{}", commit.hash, path.display()),
        }
    }
}

fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            _ => plain.push(part),
        }
        plain
    })
}
