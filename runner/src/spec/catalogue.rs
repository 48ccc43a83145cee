//! Kernel tables: how to launch a kernel. Built-in, plugin and user tables take this one path.

use std::path::Path;
use std::sync::Arc;

use super::node::{Node, Parsed};
use super::shipped::{self, Files};
use super::{KernelTable, source};

/// Every table under `kernels/`. Those who work on them can name the folder in `BENCHRUN_KERNELS`,
/// to try an edit without building again.
pub fn built_in() -> anyhow::Result<Vec<Arc<KernelTable>>> {
    let (paths, files) = match std::env::var_os("BENCHRUN_KERNELS") {
        Some(folder) => {
            let found = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
            let mut paths =
                found.map(|entry| Ok(entry?.into_path())).collect::<anyhow::Result<Vec<_>>>()?;
            paths.retain(|path| crate::data::input::has_suffix(path, &[".toml"]));
            (paths, Files::OnDisk)
        }
        None => (shipped::toml_files("kernels"), Files::BuiltIn),
    };
    let tables = paths
        .iter()
        .map(|path| Ok(read_tables(path, &files.read(path, source::MAX_BYTES)?, files)?));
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
