//! Compiled programs are kept on disk, because every round runs in a fresh process.
//!
//! A file is a checksum, then the symbols, the PTX and the CUBIN with NULs between them. The
//! checksum matters because the driver takes a CUBIN with no length and trusts its headers.

use std::fs;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_128;

use crate::library::path_from_env;
use crate::nvrtc::{Compiled, Nvrtc};

/// This is the path of one program in the cache.
pub struct CacheFile(PathBuf);

impl CacheFile {
    /// Returns `None` if there is no cache folder, or if the options let the source include other
    /// files, whose changes would go unseen.
    pub fn new(nvrtc: &Nvrtc, source: &str, options: &[&str], entries: &[&str]) -> Option<Self> {
        let includes = ["-I", "-include", "--include-path", "--pre-include"];
        if options.iter().any(|option| includes.iter().any(|flag| option.starts_with(flag))) {
            return None;
        }
        let root = path_from_env("XDG_CACHE_HOME")
            .or_else(|| Some(path_from_env("HOME")?.join(".cache")))?;
        // NVRTC's version leaves out the patch level, so the key also has the date of its file.
        let modified = fs::metadata(&nvrtc.path).and_then(|file| file.modified()).ok();
        let key = format!("{:?}", (nvrtc.version, &nvrtc.path, modified, options, entries, source));
        Some(Self(root.join(format!("benchrun/cuda/{:032x}", xxh3_128(key.as_bytes())))))
    }

    pub fn load(&self) -> Option<Compiled> {
        let file = fs::read(&self.0).ok()?;
        let (checksum, body) = file.split_first_chunk()?;
        if u128::from_le_bytes(*checksum) != xxh3_128(body) {
            return None;
        }
        let mut parts = body.splitn(3, |byte| *byte == 0);
        Some(Compiled {
            symbols: str::from_utf8(parts.next()?).ok()?.lines().map(str::to_owned).collect(),
            ptx: str::from_utf8(parts.next()?).ok()?.to_owned(),
            cubin: parts.next()?.to_vec(),
        })
    }

    /// A cache that cannot be written costs only time, so failures are ignored.
    pub fn store(&self, compiled: &Compiled) {
        let symbols = compiled.symbols.join("\n");
        let body = [symbols.as_bytes(), compiled.ptx.as_bytes(), &compiled.cubin].join(&0);
        let partial = self.0.with_extension(std::process::id().to_string());
        let stored = fs::create_dir_all(self.0.with_file_name(""))
            .and_then(|()| {
                fs::write(&partial, [&xxh3_128(&body).to_le_bytes()[..], &body].concat())
            })
            .and_then(|()| fs::rename(&partial, &self.0));
        if stored.is_err() {
            let _ = fs::remove_file(&partial);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_was_stored_and_nothing_of_a_damaged_file() {
        let folder = tempfile::tempdir().unwrap();
        let cache_file = CacheFile(folder.path().join("new/key"));
        let symbols = vec!["_Z1a".into(), "b".into()];
        let compiled = Compiled { symbols, ptx: "one\ntwo".into(), cubin: vec![0, 7, 0, 255] };
        cache_file.store(&compiled);
        assert_eq!(cache_file.load(), Some(compiled));

        let whole = fs::read(&cache_file.0).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                fs::write(&cache_file.0, damaged).unwrap();
                assert_eq!(cache_file.load(), None);
            }
        }
    }
}
