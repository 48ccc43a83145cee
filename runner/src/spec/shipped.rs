//! The files that travel inside the binary, by their paths in the checkout.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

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

/// The path must be spelled plainly, without `.` or `..`.
pub fn contents(path: &Path) -> Option<&'static [u8]> {
    let file =
        FOLDERS.iter().find_map(|(name, folder)| folder.get_file(path.strip_prefix(name).ok()?));
    Some(file?.contents())
}
