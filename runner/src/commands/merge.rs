//! `benchrun merge`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};

use super::Exit;
use crate::cases::Shard;
use crate::outcome::Status;
use crate::report::{self, Destination, Row, samples};
use crate::{run, summary, text};

#[derive(clap::Args)]
pub struct Args {
    /// The shards' reports; each one's samples file is found beside it
    #[arg(required = true, value_name = "CSV")]
    reports: Vec<PathBuf>,
    /// The joined report, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// Move an earlier report of that name to history/ beside it
    #[arg(long)]
    keep_history: bool,
}

struct Part<'a> {
    path: &'a Path,
    rows: Vec<Row>,
    /// Several, if it was itself merged.
    shards: Vec<Shard>,
}

pub fn main(args: &Args) -> Exit {
    // A pattern such as `*.csv` also matches the samples files.
    let companions: Vec<_> = args.reports.iter().map(|path| samples::path(path)).collect();
    let paths = args.reports.iter().filter(|path| !companions.contains(path));
    let mut parts = paths.map(|path| Part::read(path)).collect::<anyhow::Result<Vec<_>>>()?;
    parts.sort_by_key(|part| part.shards.first().copied());
    let missing = missing_shards(&parts)?;
    refuse_repeated_cases(&parts)?;

    let mut destination = Destination::named(&args.out);
    if let Destination::File { keeps_history, .. } = &mut destination {
        *keeps_history = args.keep_history;
    }
    destination.check_name()?;
    let rows: Vec<_> = parts.iter().flat_map(|part| part.rows.iter().cloned()).collect();
    let sources: Vec<_> = parts.iter().map(|part| (part.path, &part.rows[..])).collect();
    let is_timed = rows.iter().any(|row| row.time.median_s.is_some());
    destination.write(&rows, is_timed.then_some(&|into| samples::join(into, &sources)))?;
    if let Some(path) = destination.path() {
        let from = text::count(parts.len(), "report");
        text::notice(format!(
            "wrote {} from {from}; {}",
            path.display(),
            summary::tally(rows.iter())
        ));
    }

    let is_cut = |part: &&Part| {
        part.rows.iter().any(|row| {
            row.outcome.status == Status::Interrupted
                || row.outcome.message.contains(run::CUT_SHORT)
        })
    };
    let cut: Vec<_> = parts.iter().filter(is_cut).map(|part| part.path.display()).collect();
    if !missing.is_empty() {
        let indices = text::join(missing.iter().map(|shard| shard.index), ",");
        text::notice(format!("incomplete: missing shards {indices} of {}", missing[0].count));
    }
    if !cut.is_empty() {
        let cut = text::join(&cut, ", ");
        text::notice(format!("incomplete: interrupted cases in {cut}; go on with --resume"));
    }
    Ok(ExitCode::from(u8::from(!missing.is_empty() || !cut.is_empty())))
}

impl<'a> Part<'a> {
    fn read(path: &'a Path) -> anyhow::Result<Self> {
        let rows = report::read(path)?;
        let mut shards = Vec::from_iter(Shard::in_name(path).filter(|_| rows.is_empty()));
        for cell in rows.iter().map(|row| &row.origin.shard).filter(|cell| !cell.is_empty()) {
            let Ok(shard) = cell.to_lowercase().parse() else {
                bail!("{}: `shard` is `{cell:.40}`, but should be like 2-of-8", path.display());
            };
            shards.push(shard);
        }
        shards.sort();
        shards.dedup();
        Ok(Self { path, rows, shards })
    }
}

/// Refuses shards that are repeated, or are of different splits.
fn missing_shards(parts: &[Part]) -> anyhow::Result<Vec<Shard>> {
    let mut found: BTreeMap<Shard, Vec<_>> = BTreeMap::new();
    for part in parts {
        part.shards
            .iter()
            .for_each(|shard| found.entry(*shard).or_default().push(part.path.display()));
    }
    let place = |(shard, paths): (&Shard, &Vec<_>)| {
        format!("shard {shard} is in {}", text::join(paths, " and "))
    };
    let Some(first) = found.first_key_value() else { return Ok(Vec::new()) };
    let count = first.0.count;
    if let Some(other) = found.iter().find(|(shard, _)| shard.count != count) {
        bail!("these are of different splits: {}, and {}", place(first), place(other));
    }
    let repeated: Vec<_> = found.iter().filter(|(_, paths)| paths.len() > 1).map(place).collect();
    ensure!(
        repeated.is_empty(),
        "repeated shards: {}; leave out all but one of each",
        repeated.join("; ")
    );

    let all = (1..=count).map(|index| Shard { index, count });
    let mut missing: Vec<_> = all.filter(|shard| !found.contains_key(shard)).collect();
    // An empty report under another name does not say which it is, but the last are the empty ones.
    let unnamed = parts.iter().filter(|part| part.rows.is_empty() && part.shards.is_empty());
    missing.truncate(missing.len().saturating_sub(unnamed.count()));
    Ok(missing)
}

fn refuse_repeated_cases(parts: &[Part]) -> anyhow::Result<()> {
    let mut places = HashMap::new();
    for (part, row) in parts.iter().flat_map(|part| part.rows.iter().map(move |row| (part, row))) {
        if let Some(earlier) = places.insert(&row.origin.case_id, part.path) {
            bail!(
                "{} on {} is in both {} and {}; shards must come from the same spec, files and flags, and runs of the same cases are for `benchrun compare`",
                row.case.rival_name(),
                row.case.problem_name(),
                earlier.display(),
                part.path.display()
            );
        }
    }
    Ok(())
}
