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

/// `NAME.samples.csv` for `NAME.csv`.
pub fn path(report: &Path) -> PathBuf {
    if input::has_suffix(report, &[".csv"]) {
        report.with_extension("samples.csv")
    } else {
        PathBuf::from(format!("{}.samples.csv", report.display()))
    }
}

fn writer(into: &mut dyn Write) -> io::Result<csv::Writer<&mut dyn Write>> {
    let mut writer = csv::Writer::from_writer(into);
    writer.write_record(COLUMNS)?;
    Ok(writer)
}

/// `records` are those of `rows`.
pub fn write(into: &mut dyn Write, rows: &[Row], records: &[&Record]) -> io::Result<()> {
    let mut writer = writer(into)?;
    for (row, record) in rows.iter().zip(records).filter(|(row, _)| row.time.median_s.is_some()) {
        for (round, samples) in (1..).zip(&record.rounds) {
            for (index, sample) in (1..).zip(samples) {
                writer.serialize((
                    &row.origin.case_id,
                    round,
                    index,
                    sample.time_s,
                    sample.wall_s,
                ))?;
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
        if !cases.is_empty() && !path.exists() {
            text::notice(format!(
                "warning: there is no {}, so those samples are left out",
                path.display()
            ));
        } else if !cases.is_empty() {
            copy(&path, &cases, &mut writer)
                .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        }
    }
    writer.flush()
}

fn copy(
    path: &Path,
    cases: &HashSet<&str>,
    writer: &mut csv::Writer<&mut dyn Write>,
) -> io::Result<()> {
    let mut reader = csv::Reader::from_reader(File::open(path)?);
    if !reader.headers()?.iter().map(|name| name.trim().to_lowercase()).eq(COLUMNS) {
        return Err(io::Error::other(format!(
            "line 1 should be `{}`; if a spreadsheet has saved it, put the original back or move it away",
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
