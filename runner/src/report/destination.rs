//! Where a report or a page goes, and what becomes of an earlier one.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, bail};

use super::replace::{self, Writer};
use super::{Kind, Row, samples};
use crate::base::{cell, linux, text};
use crate::plan::Shard;
use crate::run::Journal;

const LIKELY_ROW_BYTES: usize = 1024;

pub enum Destination {
    StandardOutput,
    /// A pipe, a device or an open descriptor is appended to, and gets no samples file.
    Stream(PathBuf, OnceLock<File>),
    File {
        path: PathBuf,
        /// An earlier report moves to `history/` beside it.
        keeps_history: bool,
    },
}

impl Destination {
    /// Returns the report of a spec that no `-o` names.
    pub fn default_for(spec: &Path, shard: Option<Shard>) -> Self {
        let shard = shard.map(|shard| format!(".{shard}")).unwrap_or_default();
        let name = format!("{}{shard}.csv", spec.file_stem().unwrap_or_default().to_string_lossy());
        Self::File { path: Path::new("reports").join(name), keeps_history: true }
    }

    pub fn named(path: &Path) -> Self {
        let file = |path| Self::File { path, keeps_history: false };
        let (is_descriptor, kind) =
            (linux::is_descriptor(path), path.metadata().map(|it| it.file_type()));
        // Both can be /dev/null without the one standing for the other.
        let is_standard_output = linux::is_same_file(path, "/proc/self/fd/1".as_ref())
            && (is_descriptor || !kind.as_ref().is_ok_and(|kind| kind.is_char_device()));
        match kind {
            _ if path == Path::new("-") || is_standard_output => Self::StandardOutput,
            Ok(kind) if !kind.is_dir() && (is_descriptor || !kind.is_file()) => {
                Self::Stream(path.into(), OnceLock::new())
            }
            // Renaming onto a link would replace the link, and not the report it leads to.
            Ok(_) if path.is_symlink() => file(path.canonicalize().unwrap_or(path.into())),
            _ => file(path.into()),
        }
    }

    /// Fails if writing a report here would destroy a file of another kind.
    pub fn check(&self) -> anyhow::Result<()> {
        let Self::File { path, keeps_history } = self else { return Ok(()) };
        Kind::Report.check_name(path)?;
        if !keeps_history {
            Kind::Report.check_contents(path)?;
            Kind::Samples.check_contents(&samples::path(path))?;
        }
        Ok(())
    }

    /// Finds out now, and not after an hour of timing, that the report cannot be written.
    pub fn prepare(&self, cases: usize, resume: bool) -> anyhow::Result<Journal> {
        let path = match self {
            Self::File { path, .. } => path,
            _ if resume => bail!(
                "--resume needs a report file, beside which the interrupted run left its journal"
            ),
            // Opening a named pipe waits for its reader.
            _ => return self.stream(b"").map(|()| Journal::none()),
        };
        self.check()?;
        let likely_bytes = LIKELY_ROW_BYTES * (cases + 1);
        replace::draft(path, &|file| file.write_all(&vec![b'\n'; likely_bytes])).with_context(
            || {
                let size = text::bytes(likely_bytes as u64);
                format!("cannot write the report {}, which needs about {size}", path.display())
            },
        )?;
        Journal::beside(path, resume)
    }

    /// Writes a report. A run that timed nothing has no samples to write.
    pub fn write(&self, rows: &[Row], samples: Option<Writer>) -> anyhow::Result<()> {
        let rows = |into: &mut dyn Write| write_rows(into, rows);
        if let Self::File { path, keeps_history } = self {
            return replace::report(path, *keeps_history, &rows, samples);
        }
        // The csv crate's errors would hide that of a closed pipe.
        let mut bytes = Vec::new();
        rows(&mut bytes)?;
        self.stream(&bytes)
    }

    /// Writes the report of a run, and returns the file that it went to. What was interrupted, now
    /// or before, never takes the place of another run's report for good.
    pub fn write_run(
        &self,
        rows: &[Row],
        samples: Option<Writer>,
        journal: &mut Journal,
        is_interrupted: bool,
    ) -> anyhow::Result<Option<PathBuf>> {
        let Self::File { path, keeps_history } = self else {
            return self.write(rows, samples).map(|()| None);
        };
        let is_taken = |path: &Path| {
            path.metadata().is_ok_and(|found| found.len() > 0) && !journal.has_written(path)
        };
        let partial = path.with_extension("partial.csv");
        let makes_way = is_interrupted && !keeps_history && is_taken(path);
        let target = if makes_way { &partial } else { path };
        let keeps_history = is_taken(target)
            && (*keeps_history || makes_way || journal.is_resumed || loses_times(rows, target));
        Self::File { path: target.clone(), keeps_history }.write(rows, samples)?;
        if makes_way {
            text::notice(format!(
                "the run was interrupted, so the earlier {} stays as it is",
                path.display()
            ));
        } else if journal.has_written(&partial) {
            [samples::path(&partial), partial.clone()]
                .iter()
                .for_each(|it| _ = fs::remove_file(it));
        }
        journal.save_report(target);
        Ok(Some(target.clone()))
    }

    /// Writes any other kind of file as safely as a report.
    pub fn save(&self, kind: Kind, bytes: &[u8]) -> anyhow::Result<()> {
        let Self::File { path, .. } = self else { return self.stream(bytes) };
        kind.check_name(path).and_then(|()| kind.check_contents(path))?;
        let draft = replace::draft(path, &|file| file.write_all(bytes));
        let saved = draft.and_then(|draft| Ok(draft.persist(path)?));
        saved.map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    fn stream(&self, bytes: &[u8]) -> anyhow::Result<()> {
        let Self::Stream(path, opened) = self else {
            return io::stdout().write_all(bytes).context("cannot write to standard output");
        };
        let write = || {
            if opened.get().is_none() {
                let _ = opened.set(File::options().append(true).open(path)?);
            }
            opened.get().map_or(Ok(()), |mut file| file.write_all(bytes))
        };
        write().with_context(|| format!("cannot write to {}", path.display()))
    }
}

/// Returns whether a report has a time for a case that has none in `rows`, as when memory ran out.
fn loses_times(rows: &[Row], report: &Path) -> bool {
    let untimed = rows.iter().filter(|row| row.time.median_s.is_none());
    let untimed: HashSet<_> = untimed.map(|row| &row.origin.case_id).collect();
    let is_lost = |row: &Row| row.time.median_s.is_some() && untimed.contains(&row.origin.case_id);
    !untimed.is_empty() && super::read::read(report).is_ok_and(|rows| rows.iter().any(is_lost))
}

pub fn write_rows(into: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    // The csv crate names the columns only with a first row, and a report may have none.
    let columns = Row::default().json();
    let mut writer = cell::writer().has_headers(false).from_writer(into);
    writer.write_record(columns.as_object().into_iter().flat_map(|columns| columns.keys()))?;
    rows.iter().try_for_each(|row| writer.serialize(row.record()))?;
    writer.flush()
}
