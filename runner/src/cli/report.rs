//! `benchrun report`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::exit::Exit;
use crate::base::text;
use crate::data::input;
use crate::report::{self, Destination, Kind, Row, page};

#[derive(clap::Args)]
pub struct Args {
    /// Reports that `benchrun run` wrote
    #[arg(required = true, value_name = "CSV")]
    reports: Vec<PathBuf>,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "FILE.html")]
    out: PathBuf,
}

pub fn main(args: &Args) -> Exit {
    let paths: indexmap::IndexSet<&Path> = args.reports.iter().map(PathBuf::as_path).collect();
    let labels = input::labels(paths.iter().copied(), &[]);
    let reports = paths.iter().map(|path| Ok((labels[path].as_str(), report::read(path)?)));
    let mut reports = reports.collect::<anyhow::Result<Vec<_>>>()?;
    tell_apart(&mut reports);
    let title = text::join(reports.iter().map(|(label, _)| label), ", ");
    let html =
        page::render(&title, &Vec::from_iter(reports.into_iter().flat_map(|(_, rows)| rows)));
    let destination = Destination::named(&args.out);
    destination.save(Kind::Page, format!("{html}\n").as_bytes())?;
    if let Destination::File { .. } = destination {
        text::notice(format!("wrote {}", args.out.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// Where reports share a case, or an id stands for different devices, each report's devices
/// become rivals of their own.
fn tell_apart(reports: &mut [(&str, Vec<Row>)]) {
    let rows = || reports.iter().flat_map(|(_, rows)| rows);
    let cases: HashSet<_> = rows().map(|row| &row.origin.case_id).collect();
    let devices: HashSet<_> = rows().map(|row| (&row.case.device_id, &row.case.device)).collect();
    let ids: HashSet<_> = devices.iter().map(|(id, _)| id).collect();
    if reports.len() > 1 && (cases.len() < rows().count() || ids.len() < devices.len()) {
        for (label, rows) in reports {
            rows.iter_mut().for_each(|row| {
                row.case.device_id = format!("{} ({label})", row.case.device_id).into()
            });
        }
    }
}
