//! Reads spec files into checked values. `docs/specs.md` is their reference.

mod block;
mod custom;
mod formula;
mod layers;
pub mod node;
pub mod size;
mod tolerance;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub use block::{Block, Cache, KernelChoice, Settings};
pub use formula::Formula;
pub use layers::Override;
pub use tolerance::Tolerance;

use crate::text;
use node::{Node, Parsed};

const MAX_BYTES: u64 = 1 << 20;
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
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read the spec {}", path.display()))?;
        if bytes.len() as u64 > MAX_BYTES {
            bail!(
                "{} is too large for a spec: the limit is {}",
                path.display(),
                text::bytes(MAX_BYTES)
            );
        }
        Ok(Self::parse(path, &text::decode(&bytes), overrides)?)
    }

    fn parse(path: &Path, text: &str, overrides: &[Override]) -> Parsed<Self> {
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
        let blocks = top.each("workload", |own| {
            Block::parse(&layers::Layers { overrides, own, top: &top }, folder)
        })?;
        if blocks.is_empty() {
            return Err(
                top.fault("the spec has no [[workload]]; `benchrun list` shows the catalogue")
            );
        }
        Ok(Self { path: path.into(), blocks })
    }
}
