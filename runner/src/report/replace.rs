//! Replaces files safely. They are renamed into place, so an earlier one stays whole until the new
//! one is.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use tempfile::NamedTempFile;

use super::{Kind, samples};
use crate::base::text;

pub type Writer<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// Writes a complete file beside `path`, which is removed unless it is renamed.
pub fn draft(path: &Path, write: Writer) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".benchrun-").permissions(Permissions::from_mode(0o666));
    let mut draft = builder.tempfile_in(folder_of(path))?;
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Replaces a report and its samples. The report is saved even if its samples cannot be.
pub fn report(
    path: &Path,
    keeps_history: bool,
    rows: Writer,
    samples: Option<Writer>,
) -> anyhow::Result<()> {
    let (name, samples_path) = (path.display(), samples::path(path));
    let save = || {
        let report = draft(path, rows)?;
        let samples = samples.map(|write| draft(path, write));
        // Something else can have taken either name since the run began.
        if keeps_history
            || !Kind::Report.can_replace(path)?
            || !Kind::Samples.can_replace(&samples_path)?
        {
            archive(path)?;
        }
        // Those of an earlier run would pass for this one's.
        if samples_path.exists() {
            fs::remove_file(&samples_path)?;
        }
        report.persist(path)?;
        io::Result::Ok(samples)
    };
    let samples = save().with_context(|| format!("cannot write the report {name}"))?;
    let saved = samples.map(|draft| io::Result::Ok(draft?.persist(&samples_path)?)).transpose();
    saved.map(drop).with_context(|| format!("wrote {name}, but not {}", samples_path.display()))
}

/// Moves a report and its samples to `history/NAME.TIME.csv`, and says so.
fn archive(path: &Path) -> io::Result<()> {
    let files = [path.into(), samples::path(path)];
    let Some(first) = files.iter().find(|file| file.exists()) else { return Ok(()) };
    let folder = path.with_file_name("history");
    fs::create_dir_all(&folder)?;
    let time = text::timestamp_for_names(first.metadata()?.modified()?);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let kept = text::unused_name(|ending| folder.join(format!("{stem}.{time}{ending}.csv")));
    for (from, to) in files.iter().zip([kept.clone(), samples::path(&kept)]) {
        if from.exists() {
            fs::rename(from, &to)?;
        }
        if from == first {
            text::notice(format!("kept the earlier {} as {}", from.display(), to.display()));
        }
    }
    Ok(())
}
