//! The file beside a report that holds every sample.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Row;
use crate::base::text;
use crate::data::input;
use crate::run::Record;

const COLUMNS: [&str; 5] = ["case_id", "round", "sample", "time_s", "wall_s"];

/// Returns `NAME.samples.csv` for `NAME.csv`.
pub fn path(report: &Path) -> PathBuf {
    if input::has_suffix(report, &[".csv"]) {
        report.with_extension("samples.csv")
    } else {
        PathBuf::from(format!("{}.samples.csv", report.display()))
    }
}

type Writer<'a> = csv::Writer<&'a mut dyn Write>;

fn writer(into: &mut dyn Write) -> io::Result<Writer<'_>> {
    let mut writer = csv::Writer::from_writer(into);
    writer.write_record(COLUMNS)?;
    Ok(writer)
}

pub fn write<'a>(
    into: &mut dyn Write,
    cases: impl Iterator<Item = (&'a str, &'a Record)>,
) -> io::Result<()> {
    let mut writer = writer(into)?;
    for (case_id, record) in cases.filter(|(_, record)| record.is_timed()) {
        for round in &record.rounds {
            for (index, sample) in (1..).zip(&round.times.samples) {
                writer.serialize((case_id, round.number, index, sample.time_s, sample.wall_s))?;
            }
        }
    }
    writer.flush()
}

/// Copies the samples of each report's rows, a line at a time.
pub fn join(into: &mut dyn Write, reports: &[(&Path, &[Row])]) -> io::Result<()> {
    let mut writer = writer(into)?;
    for (report, rows) in reports {
        let timed = rows.iter().filter(|row| row.time.median_s.is_some());
        let cases: HashSet<_> = timed.map(|row| row.origin.case_id.as_str()).collect();
        let path = path(report);
        let name = path.display();
        if !cases.is_empty() && !path.exists() {
            text::notice(format!("warning: there is no {name}, so those samples are left out"));
        } else if !cases.is_empty() {
            let copied = copy(&path, &cases, &mut writer);
            copied.map_err(|error| io::Error::other(format!("{name}: {error}")))?;
        }
    }
    writer.flush()
}

fn copy(path: &Path, cases: &HashSet<&str>, writer: &mut Writer) -> io::Result<()> {
    let mut reader = csv::Reader::from_reader(File::open(path)?);
    if !reader.headers()?.iter().map(|name| name.trim().to_lowercase()).eq(COLUMNS) {
        let advice = "if a spreadsheet has saved it, put the original back or move it away";
        return Err(io::Error::other(format!(
            "line 1 should be `{}`; {advice}",
            COLUMNS.join(",")
        )));
    }
    for record in reader.records() {
        let record = record?;
        if cases.contains(&record[0]) {
            writer.write_record(&record)?;
        }
    }
    Ok(())
}
