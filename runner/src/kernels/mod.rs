//! Kernel tables: how to launch a kernel. Built-in, plugin and user tables take this one path.

mod source;
mod table;

use std::path::Path;
use std::sync::Arc;

use include_dir::{Dir, include_dir};

pub use table::{Formula, KernelTable, Step};

use crate::spec::node::{Node, Parsed};
use source::Files;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// Every table under `kernels/`.
pub fn built_in() -> Parsed<Vec<Arc<KernelTable>>> {
    let (mut folders, mut files) = (vec![&BUILT_IN], Vec::new());
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(
            folder
                .files()
                .filter(|file| file.path().extension().is_some_and(|ending| ending == "toml")),
        );
    }
    files.sort_by_key(|file| file.path());
    let tables = files.into_iter().map(|file| {
        let path = Path::new("kernels").join(file.path());
        read_tables(&path, file.contents_utf8().unwrap_or_default(), Files::BuiltIn)
    });
    Ok(tables.collect::<Parsed<Vec<_>>>()?.concat())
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
