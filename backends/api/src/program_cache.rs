//! Plugins keep compiled programs on disk, because every round runs in a fresh process.
//!
//! A file is a checksum and then the program. The checksum matters because a driver trusts the
//! headers of a binary.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;
use std::{env, fs, path, process};

/// This is the place of one program in the cache.
pub struct CacheFile {
    path: PathBuf,
    /// The checksum covers the key too, so two keys with one file name cannot be confused.
    key: String,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl CacheFile {
    /// `key` holds everything that decides what the compiler makes. The result is `None` if the user
    /// has no cache folder.
    pub fn new(backend: &str, key: String) -> Option<Self> {
        let folder = |name| path::absolute(env::var_os(name)?).ok();
        let root = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
        Some(Self { path: root.join(format!("benchrun/{backend}/{:016x}", hash(&key))), key })
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let file = fs::read(&self.path).ok()?;
        let (checksum, program) = file.split_first_chunk()?;
        (*checksum == self.checksum(program)).then(|| program.into())
    }

    /// A cache that cannot be written costs only time, so failures are ignored.
    pub fn store(&self, program: &[u8]) {
        let partial = self.path.with_extension(process::id().to_string());
        let stored = fs::create_dir_all(self.path.with_file_name(""))
            .and_then(|()| fs::write(&partial, [&self.checksum(program), program].concat()))
            .and_then(|()| fs::rename(&partial, &self.path));
        if stored.is_err() {
            let _ = fs::remove_file(&partial);
        }
    }

    fn checksum(&self, program: &[u8]) -> [u8; 8] {
        hash((&self.key, program)).to_le_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_was_stored_and_nothing_of_a_damaged_file_or_another_key() {
        let folder = tempfile::tempdir().unwrap();
        let with_key = |key: &str| CacheFile { path: folder.path().join("new/a"), key: key.into() };
        let cache_file = with_key("one");
        cache_file.store(&[0, 7, 0, 255]);
        assert_eq!(cache_file.load().unwrap(), [0, 7, 0, 255]);
        assert_eq!(with_key("two").load(), None);

        let whole = fs::read(&cache_file.path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                fs::write(&cache_file.path, damaged).unwrap();
                assert_eq!(cache_file.load(), None);
            }
        }
    }
}
