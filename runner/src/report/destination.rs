//! Where a report goes. Files are renamed into place, so an earlier report stays whole until the
//! new one is.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;

use super::{Row, samples};
use crate::base::text;
use crate::data::input;
use crate::plan::Shard;
use crate::run::Journal;

type Writer<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

const LIKELY_ROW_BYTES: usize = 1024;

pub enum Destination {
    StandardOutput,
    /// A pipe or a device cannot be renamed, and gets no samples file.
    Stream(PathBuf),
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
        match path.metadata() {
            _ if path == Path::new("-") => Self::StandardOutput,
            Ok(found) if !found.is_file() && !found.is_dir() => Self::Stream(path.into()),
            // Renaming onto a link would replace the link, and not the report it leads to.
            Ok(_) if path.is_symlink() => file(path.canonicalize().unwrap_or(path.into())),
            _ => file(path.into()),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::StandardOutput => None,
            Self::Stream(path) | Self::File { path, .. } => Some(path),
        }
    }

    pub fn check_name(&self) -> anyhow::Result<()> {
        let Self::File { path, .. } = self else { return Ok(()) };
        let (name, is_spec) = (path.display(), input::has_suffix(path, &[".toml"]));
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!is_folder, "cannot write the report {name}: it is a folder; name a file in it");
        ensure!(!is_spec, "{name} has the name of a spec; give the report one that ends in .csv");
        Ok(())
    }

    /// Finds out now, and not after an hour of timing, that the report cannot be written.
    pub fn prepare(&self, cases: usize, resume: bool) -> anyhow::Result<Journal> {
        let path = match self {
            Self::File { path, .. } => path,
            _ if resume => bail!(
                "--resume needs a report file, beside which the interrupted run left its journal"
            ),
            _ => return Ok(Journal::none()),
        };
        self.check_name()?;
        draft(path, &|file| file.write_all(&vec![b'\n'; LIKELY_ROW_BYTES * (cases + 1)]))
            .with_context(|| format!("cannot write the report {}", path.display()))?;
        Journal::beside(path, resume)
    }

    /// A run that timed nothing has no samples to write.
    pub fn write(&self, rows: &[Row], samples: Option<Writer>) -> anyhow::Result<()> {
        let written = match self {
            // The csv crate's errors would hide that of a closed pipe.
            Self::StandardOutput => {
                let mut bytes = Vec::new();
                write_rows(&mut bytes, rows).and_then(|()| io::stdout().write_all(&bytes))
            }
            Self::Stream(path) => File::create(path).and_then(|mut to| write_rows(&mut to, rows)),
            Self::File { path, keeps_history } => replace(path, *keeps_history, rows, samples),
        };
        let name = self.path().unwrap_or("to standard output".as_ref()).display();
        written.with_context(|| format!("cannot write the report {name}"))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// Writes a complete file beside `path`, which is removed unless it is renamed.
fn draft(path: &Path, write: Writer) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".benchrun-").permissions(Permissions::from_mode(0o666));
    let mut draft = builder.tempfile_in(folder_of(path))?;
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

/// Writes any other file as safely as a report.
pub fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Destination::File { path, .. } = Destination::named(path) else {
        return fs::write(path, bytes);
    };

    draft(&path, &|file| file.write_all(bytes))?.persist(&path)?;
    Ok(())
}

fn replace(
    path: &Path,
    keeps_history: bool,
    rows: &[Row],
    samples: Option<Writer>,
) -> io::Result<()> {
    let report = draft(path, &|file| write_rows(file, rows))?;
    let samples = samples.map(|write| draft(path, write)).transpose()?;
    if keeps_history && path.exists() {
        archive(path)?;
    }
    match samples {
        Some(samples) => _ = samples.persist(samples::path(path))?,
        // Those of an earlier run would pass for this one's.
        None if samples::path(path).exists() => fs::remove_file(samples::path(path))?,
        None => {}
    }
    report.persist(path)?;
    Ok(())
}

/// Moves a report and its samples to `history/NAME.TIME.csv`.
fn archive(path: &Path) -> io::Result<()> {
    let folder = folder_of(path).join("history");
    fs::create_dir_all(&folder)?;
    let time = text::timestamp_for_names(path.metadata()?.modified()?);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let endings = [String::new()].into_iter().chain((2..).map(|count| format!("-{count}")));
    let mut names = endings.map(|ending| folder.join(format!("{stem}.{time}{ending}.csv")));
    let kept = names.find(|name| !name.exists()).expect("the names never end");
    if samples::path(path).exists() {
        fs::rename(samples::path(path), samples::path(&kept))?;
    }
    fs::rename(path, kept)
}

pub fn write_rows(into: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    // The csv crate names the columns only with a first row, and a report may have none.
    let columns = Row::default().json();
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(into);
    writer.write_record(columns.as_object().into_iter().flat_map(|columns| columns.keys()))?;
    rows.iter().try_for_each(|row| writer.serialize(row.record()))?;
    writer.flush()
}
