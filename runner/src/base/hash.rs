//! The hashes that reports show.

/// Returns a hash of `parts` that is the same in every release. It starts with `letter`, so that
/// spreadsheets do not read it as a number.
pub fn short(letter: char, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    format!("{letter}{:016x}", number(parts))
}

pub fn number(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    for part in parts {
        // The length keeps ("ab", "c") apart from ("a", "bc").
        hasher.update(&(part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part.as_ref());
    }
    hasher.digest()
}

pub fn of_file(path: &std::path::Path) -> std::io::Result<u64> {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    std::io::copy(&mut std::fs::File::open(path)?, &mut hasher)?;
    Ok(hasher.digest())
}
