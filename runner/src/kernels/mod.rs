//! Kernel tables: how to launch a kernel. Built-in, plugin and user tables take this one path.

mod source;
mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};

pub use table::{KernelTable, Step};

use crate::spec::node::{Node, Parsed};
use source::Files;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// Every table under `kernels/`. Those who work on them can name the folder in `BENCHRUN_KERNELS`,
/// to try an edit without building again.
pub fn built_in() -> anyhow::Result<Vec<Arc<KernelTable>>> {
    let is_table = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "toml");
    let (mut paths, mut files) = (Vec::new(), Files::BuiltIn);
    if let Some(folder) = std::env::var_os("BENCHRUN_KERNELS") {
        paths = walkdir::WalkDir::new(folder)
            .into_iter()
            .map(|entry| Ok(entry?.into_path()))
            .collect::<anyhow::Result<_>>()?;
        files = Files::OnDisk;
    } else {
        let mut folders = vec![&BUILT_IN];
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            paths.extend(folder.files().map(|file| Path::new("kernels").join(file.path())));
        }
    }
    paths.retain(is_table);
    paths.sort();
    let tables = paths.iter().map(|path| Ok(read_tables(path, &files.read(path)?, files)?));
    Ok(tables.collect::<anyhow::Result<Vec<_>>>()?.concat())
}

/// The tables that a plugin handed over. Their sources are beside the plugin.
pub fn of_plugin(path: &Path, text: &str) -> Parsed<Vec<Arc<KernelTable>>> {
    read_tables(path, text, Files::OnDisk)
}

fn read_tables(path: &Path, text: &str, files: Files) -> Parsed<Vec<Arc<KernelTable>>> {
    let document = Node::parse(&path.display().to_string(), text)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    document
        .only_keys(&["kernel"])?
        .each("kernel", |node| KernelTable::of_catalogue(node, folder, files).map(Arc::new))
}
