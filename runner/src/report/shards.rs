//! Finds out whether some reports hold every shard of their sweeps, once and whole.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};

use super::Row;
use crate::base::text;
use crate::plan::{Shard, Split};

/// The shards of one sweep that were found.
struct Sweep<'a> {
    spec: &'a str,
    problems: usize,
    /// This counts, for each shard, the rows that each report has of it and the rows that it
    /// should.
    found: BTreeMap<usize, BTreeMap<usize, (usize, usize)>>,
}

/// Returns what is missing, in words. A shard that is in two reports is an error.
pub fn gaps(reports: &[(&Path, &[Row])]) -> anyhow::Result<Vec<String>> {
    let mut sweeps = BTreeMap::new();
    for (report, (path, rows)) in reports.iter().enumerate() {
        for Row { origin, .. } in rows.iter().filter(|row| !row.origin.shard.is_empty()) {
            let (name, cell) = (path.display(), &origin.shard);
            let complaint =
                || format!("{name}: `shard` is `{cell:.40}`, but should be like 2-of-8");
            let shard: Shard = cell.to_lowercase().parse().ok().with_context(complaint)?;
            let unknown = Split { problems: shard.count, ..Split::default() };
            let Split { cases, id, problems } = Split::parse(&origin.split).unwrap_or(unknown);
            let new = Sweep { spec: &origin.spec, problems, found: BTreeMap::new() };
            let sweep = sweeps.entry((id, shard.count)).or_insert(new);
            sweep.found.entry(shard.index).or_default().entry(report).or_insert((0, cases)).0 += 1;
        }
    }
    // A node can have no rival for a shard's problems, and then only the name tells.
    let empty = reports.iter().filter(|(_, rows)| rows.is_empty());
    let empty: Vec<_> = empty.filter_map(|(path, _)| Shard::in_name(path)).collect();

    let (mut gaps, mut repeated) = (Vec::new(), Vec::new());
    for (&(_, count), sweep) in &sweeps {
        let path = |report: &usize| reports[*report].0.display();
        for (&index, places) in &sweep.found {
            let shard = Shard { index, count };
            if places.len() > 1 {
                let paths = text::join(places.keys().map(path), " and ");
                repeated.push(format!("shard {shard} is in {paths}"));
            }
            for (report, (rows, cases)) in places.iter().filter(|(_, (rows, cases))| rows < cases) {
                let name = path(report);
                gaps.push(format!("{name} has {rows} of the {cases} cases of shard {shard}"));
            }
        }
        let is_missing = |&index: &usize| {
            !sweep.found.contains_key(&index) && !empty.contains(&Shard { index, count })
        };
        let missing: Vec<_> = (1..=count.min(sweep.problems)).filter(is_missing).collect();
        if !missing.is_empty() {
            gaps.push(format!("missing shards {} of {count} of {}", ranges(&missing), sweep.spec));
        }
    }
    let repeated = repeated.join("; ");
    ensure!(repeated.is_empty(), "repeated shards: {repeated}; leave out all but one of each");
    if sweeps.len() > 1 && !gaps.is_empty() {
        let advice = "one split has the same specs, files, flags and N";
        gaps.push(format!("these are of {} different splits; {advice}", sweeps.len()));
    }
    Ok(gaps)
}

/// Writes indices as `sbatch --array` takes them.
fn ranges(indices: &[usize]) -> String {
    let runs = indices.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    text::join(runs, ",")
}
