//! Reads files as a commit has them, by running git.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::text;

pub struct Commit {
    /// This is the top folder of the working tree.
    root: PathBuf,
    pub hash: String,
}

/// Runs git in a folder, and returns what it printed. The error holds git's own words.
fn git(folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder).args(arguments);
    // A hook has these set for its own folder, and they would mislead git in any other.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    let started =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child =
        started.map_err(|error| io::Error::other(format!("git cannot be run: {error}")))?;
    child.stdin.take().map_or(Ok(()), |mut pipe| pipe.write_all(input))?;
    let output = child.wait_with_output()?;
    let complaint =
        || io::Error::other(text::decode(&output.stderr).trim().trim_start_matches("fatal: "));
    if output.status.success() { Ok(output.stdout) } else { Err(complaint()) }
}

/// Returns the hash of the commit that a file's working tree is on, if it is in one.
pub fn commit_of(file: &Path) -> Option<String> {
    Commit::named("HEAD", file).ok().filter(|_| file.exists()).map(|commit| commit.hash)
}

impl Commit {
    /// Looks a revision up in the repository that holds `file`.
    pub fn named(revision: &str, file: &Path) -> io::Result<Self> {
        let folder = file.parent().unwrap_or(Path::new(""));
        let root = git(folder, &["rev-parse", "--show-toplevel"], b"")?;
        let root = PathBuf::from(OsStr::from_bytes(root.trim_ascii_end()));
        let wanted = format!("{revision}^{{commit}}");
        let hash = git(&root, &["rev-parse", "--verify", "--end-of-options", &wanted], b"")
            .map_err(|_| {
                io::Error::other(
                    "the repository has no such commit; a shallow clone may need to fetch it",
                )
            })?;
        Ok(Self { root, hash: text::decode(&hash).trim().into() })
    }

    /// The path is absolute, and plainly spelled.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let absent = || io::Error::other(format!("the commit {:.8} has no such file", self.hash));
        let inside = path.strip_prefix(&self.root).map_err(|_| absent())?;
        let request = [self.hash.as_bytes(), b":", inside.as_os_str().as_bytes(), b"\n"].concat();
        let answer =
            git(&self.root, &["cat-file", "--batch=%(objecttype)", "--follow-symlinks"], &request)?;
        let contents = answer.strip_prefix(b"blob\n").and_then(|rest| rest.strip_suffix(b"\n"));
        contents.map(Vec::from).ok_or_else(absent)
    }
}
