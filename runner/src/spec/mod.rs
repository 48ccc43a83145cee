//! Reads spec files into checked values. `docs/specs.md` is their reference.

mod block;
pub mod catalogue;
mod custom;
mod formula;
mod kernel_table;
mod layers;
pub mod node;
mod schema;
pub mod shipped;
pub mod size;
mod source;
mod tolerance;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub use block::{Block, Cache, KernelChoice, Settings};
pub use formula::Formula;
pub use kernel_table::{KernelTable, Step};
pub use layers::Override;
pub use schema::schema;
pub use tolerance::Tolerance;

use crate::base::text;
use node::{Node, Parsed};
use shipped::Files;

const MAX_BYTES: usize = 1 << 20;
pub const MAX_CASES: usize = 100_000;

/// The keys that go at the top or in a `[[workload]]`.
const SHARED_KEYS: [&str; 11] = [
    "backends",
    "devices",
    "threads",
    "types",
    "repetitions",
    "rounds",
    "warmup",
    "cache",
    "tolerance",
    "timeout",
    "seed",
];

/// The keys of a `[[workload]]` only, that `--set` can also give.
const WORKLOAD_KEYS: [&str; 6] = ["sizes", "generators", "files", "formats", "options", "kernels"];

pub struct Spec {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
}

impl Spec {
    pub fn read(path: &Path, overrides: &[Override]) -> anyhow::Result<Self> {
        let mut files = Files::OnDisk;
        if path.symlink_metadata().is_err() && Files::BuiltIn.identify(path).starts_with("specs") {
            let (names, shown) = (shipped::toml_files("specs"), path.display());
            if !names.contains(&Files::BuiltIn.identify(path)) {
                let names = text::join(names.iter().map(|name| name.display()), ", ");
                bail!(text::paragraph(
                    &format!(
                        "cannot read the spec {shown}: there is no such file, and the built-in ones are {names}"
                    ),
                    0
                ));
            }
            text::notice(format!("note: there is no file {shown}, so the built-in one is used"));
            files = Files::BuiltIn;
        }
        let text = files
            .read(path, MAX_BYTES)
            .with_context(|| format!("cannot read the spec {}", path.display()))?;
        Ok(Self::parse(path, &text, files, overrides)?)
    }

    fn parse(path: &Path, text: &str, files: Files, overrides: &[Override]) -> Parsed<Self> {
        let top = Node::parse(&path.display().to_string(), text)?;
        if let Some(key) =
            top.entries()?.iter().map(|(key, _)| key).find(|key| {
                key.is_word("name") || WORKLOAD_KEYS.iter().any(|name| key.is_word(name))
            })
        {
            return Err(
                key.fault(format!("`{}` belongs under a [[workload]] heading", key.text()?))
            );
        }
        top.only_keys(&[&SHARED_KEYS[..], &["workload"]].concat())?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let shapes = Cell::new(0);
        let blocks = top.each("workload", |own| {
            let block = Block::parse(&layers::Layers { overrides, own, top: &top }, folder, files)?;
            shapes.set(
                shapes.get() + block.generated.iter().map(|(_, own)| own.len()).sum::<usize>(),
            );
            if shapes.get() > MAX_CASES { Err(block.too_large()) } else { Ok(block) }
        })?;
        if blocks.is_empty() {
            return Err(
                top.fault("the spec has no [[workload]]; `benchrun list` shows the catalogue")
            );
        }
        Ok(Self { path: path.into(), blocks })
    }
}
