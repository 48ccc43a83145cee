//! The files that travel inside the binary, by their paths in the checkout.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::base::text;

static FOLDERS: [(&str, Dir); 2] = [
    ("kernels", include_dir!("$CARGO_MANIFEST_DIR/kernels")),
    ("specs", include_dir!("$CARGO_MANIFEST_DIR/specs")),
];

/// Returns the TOML files under one of the folders, in order.
pub fn toml_files(name: &str) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        FOLDERS.iter().filter(|(own, _)| *own == name).map(|(_, folder)| folder).collect();
    let mut paths = Vec::new();
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        paths.extend(folder.files().map(|file| Path::new(name).join(file.path())));
    }
    paths.retain(|path| crate::data::input::has_suffix(path, &[".toml"]));
    paths.sort();
    paths
}

/// Where specs, tables and sources are read from.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    BuiltIn,
    OnDisk,
}

impl Files {
    /// Returns a file's text, which is refused past `limit` bytes.
    pub fn read(self, path: &Path, limit: usize) -> io::Result<String> {
        let mut bytes = Vec::new();
        if self == Self::OnDisk {
            std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        } else {
            let path = self.identify(path);
            let file = FOLDERS
                .iter()
                .find_map(|(name, folder)| folder.get_file(path.strip_prefix(name).ok()?));
            bytes = file.ok_or(io::ErrorKind::NotFound)?.contents().into();
        }
        if bytes.len() > limit {
            return Err(io::Error::other(format!(
                "it is too large: the limit is {}",
                text::bytes(limit as u64)
            )));
        }
        Ok(text::decode(&bytes))
    }

    /// Returns one spelling for each file.
    pub fn identify(self, path: &Path) -> PathBuf {
        if self == Self::OnDisk {
            return path.canonicalize().unwrap_or_else(|_| path.into());
        }
        path.components().fold(PathBuf::new(), |mut plain, part| {
            match part {
                Component::CurDir => {}
                Component::ParentDir if plain.pop() => {}
                _ => plain.push(part),
            }
            plain
        })
    }
}
