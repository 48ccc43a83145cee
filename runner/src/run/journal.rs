//! Keeps results as they arrive, for `--resume`. The file also locks its report against other runs.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::Record;
use super::record::Round;
use crate::base::linux::Noise;
use crate::base::outcome::{Attempt, Status};
use crate::base::{hash, linux, text};
use crate::data::FileCache;
use crate::plan::{CaseGroup, Rival};

use crate::workloads::Source;

/// This text goes into every entry's hash, so nothing of another release's journal is read.
const FORMAT: &str = concat!("journal 5 of benchrun ", env!("CARGO_PKG_VERSION"));

/// The report's `run_id`, `started` and `host`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RunStamp {
    pub run_id: String,
    pub started: String,
    pub host: String,
}

impl RunStamp {
    pub fn now() -> Self {
        let (now, host) = (SystemTime::now(), linux::host_name());
        let run_id = hash::short('r', [format!("{now:?} {host} {}", std::process::id())]);
        Self { run_id, started: humantime::format_rfc3339_seconds(now).to_string(), host }
    }
}

/// Cases go by their fingerprints.
#[derive(Serialize, Deserialize)]
enum Entry {
    Start(RunStamp),
    Record(u64, Box<Record>),
    Round(u64, Round),
    /// The rounds of `rounds = "auto"` have ended.
    End {
        case: u64,
        budget_s: Option<f64>,
        budget_spent_at: Option<u32>,
    },
    Noise(u64, Noise),
}

pub struct Journal {
    /// There is no journal file where there is no report file.
    file: Option<(File, PathBuf)>,
    /// A run that continues an interrupted one has that one's stamp.
    pub stamp: RunStamp,
    /// This is the stamp of the present process.
    own_stamp: RunStamp,
    earlier: HashMap<u64, Record>,
    is_started: bool,
    is_broken: bool,
}

/// Opens a report's journal, and locks it until it is closed.
fn open_locked(path: &Path, report: &Path) -> anyhow::Result<File> {
    loop {
        let file = File::options().read(true).append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        // A file system without locks cannot tell, and the report is still replaced whole.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let report = report.display();
            bail!("another run is writing {report}; wait for it, or name another report with -o");
        }
        // The run that held the lock removes the file as it ends.
        if path.metadata().ok().map(|named| named.ino()) == Some(file.metadata()?.ino()) {
            return Ok(file);
        }
    }
}

impl Journal {
    pub fn none() -> Self {
        let (stamp, earlier) = (RunStamp::now(), HashMap::new());
        let own_stamp = stamp.clone();
        Self { file: None, stamp, own_stamp, earlier, is_started: false, is_broken: false }
    }

    pub fn beside(report: &Path, resume: bool) -> anyhow::Result<Self> {
        let name = report.file_name().unwrap_or_default().to_string_lossy();
        let path = report.with_file_name(format!(".{name}.journal"));
        let mut file = open_locked(&path, report)?;
        let (mut journal, mut bytes) = (Self::none(), Vec::new());
        if resume {
            file.read_to_end(&mut bytes)?;
        }
        file.set_len(journal.replay(&bytes) as u64)?;
        if resume && !journal.is_started {
            let report = report.display();
            text::notice(format!(
                "note: no interrupted run was writing {report}, so every case runs"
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
        while let Ok(((check, body), after)) = postcard::take_from_bytes::<(u64, &[u8])>(rest)
            && check == hash::number([FORMAT.as_bytes(), body])
            && let Ok(entry) = postcard::from_bytes(body)
        {
            match entry {
                Entry::Start(stamp) => (self.stamp, self.is_started) = (stamp, true),
                Entry::Record(case, mut record) => {
                    record.stamp.get_or_insert_with(|| self.stamp.clone());
                    self.earlier.insert(case, *record);
                }
                Entry::Round(case, round) => {
                    self.earlier.entry(case).or_default().rounds.push(round)
                }
                Entry::End { case, budget_s, budget_spent_at } => {
                    let record = self.earlier.entry(case).or_default();
                    (record.has_ended, record.budget_s) = (true, budget_s);
                    record.budget_spent_at = budget_spent_at;
                }
                Entry::Noise(case, noise) => {
                    self.earlier.entry(case).or_default().noise = Some(noise)
                }
            }
            rest = after;
        }
        bytes.len() - rest.len()
    }

    /// Gives a group's records their fingerprints, and what the interrupted run found for them.
    pub fn recall(
        &mut self,
        group: &CaseGroup,
        records: &mut [Record],
        timed: bool,
        files: &mut FileCache,
    ) {
        if self.file.is_none() || records.iter().all(Record::is_settled) {
            return;
        }
        let problem = &group.problem;
        let file =
            if let Source::File { path, .. } = &problem.source { files.hash(path) } else { None };
        let reference = group.reference.iter().flat_map(|case| &case.rival).next();
        let reference = reference.map(Rival::kernel_hash);
        let inputs = (problem.seed, file, problem.workload.fingerprint(), reference, timed);
        for (case, record) in group.cases.iter().zip(&mut *records) {
            let Ok(rival @ Rival { device, .. }) = &case.rival else { continue };
            let hardware = (&device.facts.name, &device.facts.driver, device.facts.compute_units);
            let how = (&inputs, case.settings, device.plugin_hash, hardware, device.sanitizers());
            let fingerprint = hash::number([&case.id, &rival.kernel_hash(), &format!("{how:?}")]);
            *record =
                Record { fingerprint, ..self.earlier.remove(&fingerprint).unwrap_or_default() };
        }
        // What another host finished stands, but a case's rounds must all come from one host.
        let is_foreign = |record: &Record| record.stamp.iter().any(|it| it.host != self.stamp.host);
        if records.iter().any(|record| is_foreign(record) && record.awaits_round()) {
            for record in records.iter_mut().filter(|record| is_foreign(record)) {
                *record = Record { fingerprint: record.fingerprint, ..Record::default() };
            }
        }
        // Rounds are paired within a run, and those of a case that starts over were not run beside
        // the rounds that its rivals already have.
        if records.iter().any(|record| !record.rounds.is_empty()) {
            let starting_over = records.iter_mut().filter(|record| record.awaits_verdict());
            starting_over.for_each(|record| record.stamp = Some(self.own_stamp.clone()));
        }
    }

    /// Returns whether the interrupted run found anything that has not been recalled.
    pub fn has_more(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// Saves a verdict. A skip can be for want of memory, so a resumed run decides it afresh.
    pub fn save(&mut self, record: &Record) {
        let is_final = !matches!(record.status(), Status::Interrupted | Status::Skipped);
        if is_final && !record.awaits_verdict() {
            self.append(&Entry::Record(record.fingerprint, record.clone().into()));
        }
    }

    /// Adds the result of a round to its record, and saves it.
    pub fn save_round(&mut self, record: &mut Record, round: Attempt<Round>) {
        record.failure = round.as_ref().err().cloned();
        let Ok(round) = round else { return self.save(record) };
        self.append(&Entry::Round(record.fingerprint, round.clone()));
        record.rounds.push(round);
    }

    /// Ends the rounds of a case with `rounds = "auto"`.
    pub fn save_end(&mut self, record: &mut Record) {
        record.has_ended = true;
        let Record { fingerprint: case, budget_s, budget_spent_at, .. } = *record;
        self.append(&Entry::End { case, budget_s, budget_spent_at });
    }

    pub fn save_noise(&mut self, record: &mut Record, noise: Noise) {
        record.noise = Some(noise);
        self.append(&Entry::Noise(record.fingerprint, noise));
    }

    /// Starts the rounds of `rounds = "auto"` again if a rival has joined since they began, as its
    /// problem could not be settled without rounds that it shares with the others.
    pub fn restart_unpaired(&mut self, records: &mut [Record]) {
        let is_auto = |record: &Record| record.is_in_rounds() && record.planned_rounds.is_none();
        let has =
            |rounds: bool| records.iter().any(|it| is_auto(it) && it.rounds.is_empty() != rounds);
        if has(true) && has(false) {
            for record in records.iter_mut().filter(|record| is_auto(record)) {
                (record.rounds, record.has_ended, record.budget_spent_at) =
                    (Vec::new(), false, None);
                record.stamp = Some(self.own_stamp.clone());
                self.save(record);
            }
        }
    }

    fn append(&mut self, entry: &Entry) {
        if !std::mem::replace(&mut self.is_started, true) {
            self.append(&Entry::Start(self.stamp.clone()));
        }
        let Some((file, path)) = self.file.as_mut().filter(|_| !self.is_broken) else { return };
        let frame =
            |body: Vec<u8>| postcard::to_stdvec(&(hash::number([FORMAT.as_bytes(), &body]), &body));
        let framed = postcard::to_stdvec(entry).and_then(frame).map_err(io::Error::other);
        if let Err(error) = framed.and_then(|framed| file.write_all(&framed)) {
            let advice = "the run goes on, but make room for its report";
            text::notice(format!("warning: cannot write {}: {error}; {advice}", path.display()));
            self.is_broken = true;
        }
    }

    /// Marks the report as whole, so that there is nothing to resume.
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
