//! Makes one text of a source file and the headers it includes.
//!
//! Compilers could find the headers themselves, but then an edited header would not change the
//! kernel's hash, and their caches would serve the old program.

use std::io;
use std::path::{Path, PathBuf};

use super::files::Files;
use crate::base::text;

pub const MAX_BYTES: usize = 16 << 20;

/// Returns the source with its includes in place, and `#line` directives so that errors name real
/// lines.
pub fn expand(path: &Path, search: &[PathBuf], files: Files) -> io::Result<String> {
    let mut expansion = Expansion { files, search, text: String::new(), closed: Vec::new() };
    expansion.add(path, &files.read(path, MAX_BYTES)?)?;
    Ok(expansion.text)
}

struct Expansion<'a> {
    files: Files<'a>,
    search: &'a [PathBuf],
    text: String,
    /// These files are not included again: those being read, and those with `#pragma once`.
    closed: Vec<PathBuf>,
}

impl Expansion<'_> {
    fn add(&mut self, path: &Path, source: &str) -> io::Result<()> {
        let identity = self.files.identify(path);
        if self.closed.contains(&identity) {
            return Ok(());
        }
        self.closed.push(identity.clone());
        let name = self
            .files
            .name_of(path)
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace(char::is_control, "?");
        let (mut in_comment, mut once, mut has_included) = (false, false, false);
        self.text += &format!("#line 1 \"{name}\"\n");
        for (number, line) in (1..).zip(source.lines()) {
            let directive =
                line.trim_start().strip_prefix('#').filter(|_| !in_comment).unwrap_or("").trim();
            in_comment = ends_in_comment(line, in_comment);
            if directive.split_whitespace().eq(["pragma", "once"]) {
                once = true;
            } else if let Some((header, text)) = self.find(directive, path).filter(|_| !in_comment)
            {
                self.add(&header, &text)?;
                has_included = true;
            } else {
                self.text += line;
            }
            self.text.push('\n');
            // A `#line` in a branch that is not taken has no effect, so each branch gets its own.
            if has_included
                && !in_comment
                && !line.ends_with('\\')
                && ["include", "el", "endif"].iter().any(|word| directive.starts_with(word))
            {
                self.text += &format!("#line {} \"{name}\"\n", number + 1);
            }
            if self.text.len() > MAX_BYTES {
                return Err(io::Error::other(format!(
                    "with its headers it passes the limit of {}",
                    text::bytes(MAX_BYTES as u64)
                )));
            }
        }
        self.closed.retain(|closed| once || *closed != identity);
        Ok(())
    }

    /// Returns the header that a directive includes. One that is not found is left to the compiler.
    fn find(&self, directive: &str, from: &Path) -> Option<(PathBuf, String)> {
        let quoted = directive.strip_prefix("include")?.trim_start();
        let name = quoted.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
        let beside = from.parent().filter(|_| quoted.starts_with('"'));
        let folders = || beside.into_iter().chain(self.search.iter().map(PathBuf::as_path));
        self.files.for_headers().find_map(|files| {
            let read = |path: PathBuf| Some((path.clone(), files.read(&path, MAX_BYTES).ok()?));
            folders().map(|folder| folder.join(name)).find_map(read)
        })
    }
}

fn ends_in_comment(mut line: &str, mut in_comment: bool) -> bool {
    while let Some((before, after)) = line.split_once(if in_comment { "*/" } else { "/*" }) {
        if !in_comment && (before.contains("//") || before.matches('"').count() % 2 == 1) {
            break;
        }
        (line, in_comment) = (after, !in_comment);
    }
    in_comment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_included_relative_to_their_file_and_once_if_they_ask() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::create_dir(folder.path().join("lib")).unwrap();
        write(
            "main.cl",
            "\u{feff}#include \"lib/a.h\"\r\n/*\n#include \"b.h\"\n*/\n#include \"lib/a.h\"\n#include <system.h>\nend",
        );
        write("lib/a.h", "#pragma once\n  #  include \"../b.h\" // why\nA");
        write("b.h", "#include \"b.h\"\nB");
        let text = expand(&folder.path().join("main.cl"), &[], Files::OnDisk).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.is_empty() && !line.starts_with("#line")).collect();
        assert_eq!(code, ["B", "A", "/*", "#include \"b.h\"", "*/", "#include <system.h>", "end"]);
        assert!(text.ends_with(&format!("#line 7 \"{}/main.cl\"\nend\n", folder.path().display())));
    }
}
