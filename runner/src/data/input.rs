//! Input files: finding them, telling their kind, and naming them in reports.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

/// Matrices come in these formats too. benchrun does not read them, and says how to convert them.
const FOREIGN_SUFFIXES: [&str; 10] =
    [".mtx.bz2", ".mtx.xz", ".mtx.zst", ".mat", ".hb", ".rb", ".rua", ".rsa", ".pua", ".psa"];

/// What a workload can read in place of a generated input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Matrix,
    Image,
}

impl FileKind {
    pub fn suffixes(self) -> &'static [&'static str] {
        match self {
            Self::Matrix => &[".mtx.gz", ".tar.gz", ".tgz", ".mtx", ".npz"],
            Self::Image => &[".pgm", ".png", ".jpg", ".jpeg", ".bmp", ".ppm"],
        }
    }

    pub fn of(path: &Path) -> Option<Self> {
        [Self::Matrix, Self::Image].into_iter().find(|kind| has_suffix(path, kind.suffixes()))
    }
}

#[derive(Clone, Debug)]
pub struct InputFile {
    pub path: PathBuf,
    /// A named file was given outright, and not matched by a glob or found in a folder.
    pub named: bool,
}

impl InputFile {
    /// A file with an unknown ending is tried as a matrix, whose banner will tell.
    pub fn kind(&self) -> FileKind {
        FileKind::of(&self.path).unwrap_or(FileKind::Matrix)
    }
}

pub fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}

/// Fails on a pipe or a device, without opening it, as that could wait for ever.
pub fn refuse_stream(path: &Path) -> io::Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Err(io::Error::other(
            "this is a pipe or a device, and such a stream cannot be read twice, as an input is; \
             save it as a file, which for a matrix may be a .mtx.gz",
        ));
    }
    Ok(())
}

/// Hidden files include the `._name` files that macOS leaves beside the real ones.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Returns the files that a path, folder or glob stands for, in a stable order.
pub fn find(folder: &Path, pattern: &Path) -> Result<Vec<InputFile>, String> {
    let path = folder.join(pattern);
    let shown = path.display();
    let roots = if path.is_dir() {
        vec![path.clone()]
    } else if path.exists() {
        return Ok(vec![InputFile { path, named: true }]);
    } else if pattern.to_string_lossy().contains(['*', '?', '[']) {
        let escaped = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let matches =
            glob::glob(&escaped.to_string_lossy()).map_err(|error| format!("{shown}: {error}"))?;
        matches.collect::<Result<_, _>>().map_err(|error| error.to_string())?
    } else {
        return Err(format!("{shown}: no such file or folder"));
    };
    let mut files = Vec::new();
    for found in roots.iter().flat_map(|root| walkdir::WalkDir::new(root).sort_by_file_name()) {
        let path = found.map_err(|error| error.to_string())?.into_path();
        let is_input = FileKind::of(&path).is_some() || has_suffix(&path, &FOREIGN_SUFFIXES);
        if is_input && !is_hidden(&path) && !path.is_dir() {
            files.push(InputFile { path, named: false });
        }
    }
    // A matrix in a foreign format gets a row that says so, unless it is here in a known one too.
    let known = files.iter().filter(|file| FileKind::of(&file.path).is_some());
    let known: HashSet<_> = known.map(|file| file.path.with_file_name(stem(&file.path))).collect();
    files.retain(|InputFile { path, .. }| {
        FileKind::of(path).is_some() || !known.contains(&path.with_file_name(stem(path)))
    });
    if files.is_empty() {
        return Err(format!(
            "{shown}: no matrix or image there; names end in {}",
            [FileKind::Matrix, FileKind::Image].map(|kind| kind.suffixes().join(" ")).join(" ")
        ));
    }
    Ok(files)
}

/// Returns each file's name without extensions, with as much of its folder as tells it apart from
/// the other files and from the names in `taken`. Files in one folder keep their extensions if need
/// be.
pub fn labels<'a>(
    paths: impl Iterator<Item = &'a Path>,
    taken: &[&str],
) -> HashMap<&'a Path, String> {
    let paths: HashMap<&Path, PathBuf> = paths.map(|path| (path, real_path(path))).collect();
    let mut choices: HashMap<&Path, Vec<String>> = HashMap::new();
    let mut users: HashMap<String, usize> =
        taken.iter().map(|name| (name.to_string(), 1)).collect();
    for real in paths.values() {
        choices.entry(real).or_insert_with(|| {
            let labels = label_choices(real);
            labels.iter().for_each(|label| *users.entry(label.clone()).or_default() += 1);
            labels
        });
    }
    let label = |real: &Path| choices[real].iter().find(|label| users[*label] == 1).cloned();
    paths
        .iter()
        .map(|(path, real)| (*path, label(real).unwrap_or_else(|| real.display().to_string())))
        .collect()
}

/// Returns one spelling for each file, which keeps the name of a link.
fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or(absolute, |(folder, name)| folder.join(name))
}

/// Returns a file's name without the endings that tell its format.
fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let suffixes = FileKind::of(path).map_or(&FOREIGN_SUFFIXES[..], FileKind::suffixes);
    match suffixes.iter().find(|suffix| has_suffix(path, &[suffix])) {
        Some(suffix) => name[..name.len() - suffix.len()].into(),
        None => path.file_stem().unwrap_or_default().to_string_lossy().into(),
    }
}

/// Lists a file's possible labels, from the shortest to the longest.
fn label_choices(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut choices = Vec::new();
    for mut label in [stem(path), name.into_owned()] {
        choices.push(label.clone());
        for folder in path.ancestors().skip(1).filter_map(Path::file_name) {
            label = format!("{}/{label}", folder.to_string_lossy());
            choices.push(label.clone());
        }
    }
    let mut seen = HashSet::new();
    choices.retain(|label| seen.insert(label.clone()));
    choices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_as_short_as_tells_files_apart() {
        let cases = [
            ("/no/a/v1.2.MTX.gz", "v1.2"),
            ("/no/a/m.mtx", "a/m"),
            ("/no/b/m.mtx", "b/m"),
            ("/no/b/twin.mtx", "twin.mtx"),
            ("/no/b/twin.mtx.gz", "twin.mtx.gz"),
            ("/no/b/random.mtx", "b/random"),
        ];
        let labels = labels(cases.iter().map(|(path, _)| Path::new(path)), &["random"]);
        for (path, label) in cases {
            assert_eq!(labels[Path::new(path)], label);
        }
    }
}
