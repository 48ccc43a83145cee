//! Results as they arrive, for `--resume`. The file also locks its report against other runs.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::base::outcome::Status;
use crate::base::{hash, linux, text};
use crate::plan::Group;
use crate::worker::Sample;
use crate::workloads::Source;

/// Another release's journal has other hashes, so none of it is read.
const FORMAT: &str = concat!("journal 1 of benchrun ", env!("CARGO_PKG_VERSION"));

/// The report's `run_id`, `started` and `host`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub run_id: String,
    pub started: String,
    pub host: String,
}

impl Stamp {
    pub fn now() -> Self {
        let (now, host) = (SystemTime::now(), linux::host_name());
        let run_id = hash::short('r', [format!("{now:?} {host} {}", std::process::id())]);
        Self { run_id, started: humantime::format_rfc3339_seconds(now).to_string(), host }
    }
}

/// Cases go by their fingerprints.
#[derive(Serialize, Deserialize)]
enum Entry {
    Start(Stamp),
    Record(u64, Box<Record>),
    Round(u64, Vec<Sample>),
}

pub struct Journal {
    /// `None` where there is no report file.
    file: Option<(File, PathBuf)>,
    /// That of the interrupted run, if this one continues it.
    pub stamp: Stamp,
    /// That of this process.
    own_stamp: Stamp,
    earlier: HashMap<u64, Record>,
    file_hashes: HashMap<PathBuf, Option<u64>>,
    is_started: bool,
    is_broken: bool,
}

impl Journal {
    pub fn none() -> Self {
        let stamp = Stamp::now();
        Self {
            file: None,
            own_stamp: stamp.clone(),
            stamp,
            earlier: HashMap::new(),
            file_hashes: HashMap::new(),
            is_started: false,
            is_broken: false,
        }
    }

    pub fn beside(report: &Path, resume: bool) -> anyhow::Result<Self> {
        let path = report.with_file_name(format!(
            ".{}.journal",
            report.file_name().unwrap_or_default().to_string_lossy()
        ));
        let mut file = loop {
            let file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(&path)
                .with_context(|| format!("cannot write {}", path.display()))?;
            // A file system without locks cannot tell, and the report is still replaced whole.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                bail!(
                    "another run is writing {}; wait for it, or name another report with -o",
                    report.display()
                );
            }
            // The run that held the lock removes the file as it ends.
            if path
                .metadata()
                .is_ok_and(|named| file.metadata().is_ok_and(|held| held.ino() == named.ino()))
            {
                break file;
            }
        };
        let mut journal = Self::none();
        let mut bytes = Vec::new();
        if resume {
            file.read_to_end(&mut bytes)?;
        }
        file.set_len(journal.replay(&bytes) as u64)?;
        if resume && !journal.is_started {
            text::notice(format!(
                "note: no interrupted run was writing {}, so every case runs",
                report.display()
            ));
        }
        journal.file = Some((file, path));
        // A scheduler can start the run again elsewhere.
        if journal.stamp.host != journal.own_stamp.host {
            journal.stamp = journal.own_stamp.clone();
            journal.append(&Entry::Start(journal.stamp.clone()));
        }
        Ok(journal)
    }

    /// Returns the length of what was whole. A kill can cut the last entry short.
    fn replay(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while let Ok(((check, body), after)) = postcard::take_from_bytes::<(u64, &[u8])>(rest) {
            match postcard::from_bytes(body)
                .ok()
                .filter(|_| check == hash::number([FORMAT.as_bytes(), body]))
            {
                Some(Entry::Start(stamp)) => (self.stamp, self.is_started) = (stamp, true),
                Some(Entry::Record(case, mut record)) => {
                    record.stamp.get_or_insert_with(|| self.stamp.clone());
                    self.earlier.insert(case, *record);
                }
                Some(Entry::Round(case, samples)) => {
                    self.earlier.entry(case).or_default().rounds.push(samples)
                }
                None => break,
            }
            rest = after;
        }
        bytes.len() - rest.len()
    }

    /// Gives a group's records their fingerprints, and what the interrupted run found for them.
    pub fn recall(&mut self, group: &Group, records: &mut [Record], timed: bool) {
        if self.file.is_none() || records.iter().all(Record::is_settled) {
            return;
        }
        let (problem, custom) = (&group.problem, group.problem.workload.custom());
        let file = match &problem.source {
            Source::File { path, .. } => {
                *self.file_hashes.entry(path.clone()).or_insert_with(|| hash::of_file(path).ok())
            }
            Source::Generated(_) => None,
        };
        let reference = group
            .reference
            .as_ref()
            .and_then(|case| case.rival.as_ref().ok())
            .map(|rival| rival.kernel_hash());
        let inputs = format!(
            "{:?}",
            (problem.seed, file, custom.map(|custom| custom.fingerprint), reference, timed)
        );
        for (case, record) in group.cases.iter().zip(&mut *records) {
            let Ok(rival) = &case.rival else { continue };
            let (device, facts) = (&rival.device, &rival.device.facts);
            let how = format!(
                "{:?}",
                (
                    case.settings,
                    device.plugin_hash,
                    &facts.name,
                    &facts.driver,
                    facts.compute_units,
                    device.sanitizers()
                )
            );
            let fingerprint = hash::number([&inputs, &case.id, &rival.kernel_hash(), &how]);
            *record =
                Record { fingerprint, ..self.earlier.remove(&fingerprint).unwrap_or_default() };
        }
        // What another host finished stands, but a case's rounds must all come from one.
        let is_foreign = |record: &Record| {
            record.stamp.as_ref().is_some_and(|stamp| stamp.host != self.stamp.host)
        };
        if records.iter().any(|record| is_foreign(record) && record.awaits_round()) {
            for record in records.iter_mut().filter(|record| is_foreign(record)) {
                *record = Record { fingerprint: record.fingerprint, ..Record::default() };
            }
        }
        // Rounds are paired within a run, and those of a case that starts over were not run beside
        // the rounds that its rivals already have.
        if records.iter().any(|record| !record.rounds.is_empty()) {
            records
                .iter_mut()
                .filter(|record| record.awaits_verdict())
                .for_each(|record| record.stamp = Some(self.own_stamp.clone()));
        }
    }

    /// Whether the interrupted run found anything that has not been recalled.
    pub fn has_more(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// Notes a verdict. A skip can be for want of memory, so it is decided afresh.
    pub fn save(&mut self, record: &Record) {
        let is_final = record
            .failure
            .as_ref()
            .is_none_or(|failure| !matches!(failure.status, Status::Interrupted | Status::Skipped));
        if is_final && !record.awaits_verdict() {
            self.append(&Entry::Record(record.fingerprint, record.clone().into()));
        }
    }

    pub fn save_last_round(&mut self, record: &Record) {
        if let Some(samples) = record.rounds.last() {
            self.append(&Entry::Round(record.fingerprint, samples.clone()));
        }
    }

    fn append(&mut self, entry: &Entry) {
        if !std::mem::replace(&mut self.is_started, true) {
            self.append(&Entry::Start(self.stamp.clone()));
        }
        let Some((file, path)) = self.file.as_mut().filter(|_| !self.is_broken) else { return };
        let framed = postcard::to_stdvec(entry).and_then(|body| {
            postcard::to_stdvec(&(hash::number([FORMAT.as_bytes(), &body]), &body))
        });
        if let Err(error) =
            framed.map_err(io::Error::other).and_then(|framed| file.write_all(&framed))
        {
            text::notice(format!(
                "warning: cannot write {}: {error}; the run goes on, but make room for its report",
                path.display()
            ));
            self.is_broken = true;
        }
    }

    /// The report is whole, so there is nothing to resume.
    pub fn finish(&mut self) {
        self.is_started = false;
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Some((_, path)) = self.file.as_ref().filter(|_| !self.is_started) {
            let _ = fs::remove_file(path);
        }
    }
}
