//! What a run prints when it ends.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::compare::{self, Overview};
use super::{LINE_BREAK, REPEAT, Row};
use crate::base::outcome::Status;
use crate::base::text;
use crate::spec::size;

/// More than this many lines of one kind are left to the report.
const MOST_LISTED: usize = 30;

const FEW_ROUNDS: usize = 6;

pub fn of(rows: &[Row]) -> String {
    let sections = [fastest(rows), remarks(rows), failures(rows), tally(rows.iter())];
    text::join(sections.iter().filter(|section| !section.is_empty()), "\n\n")
}

fn grouped<'a, K: std::hash::Hash + Eq>(
    rows: impl Iterator<Item = &'a Row>,
    key: impl Fn(&'a Row) -> K,
) -> impl ExactSizeIterator<Item = Vec<&'a Row>> {
    let mut groups: IndexMap<K, Vec<&Row>> = IndexMap::new();
    rows.for_each(|row| groups.entry(key(row)).or_default().push(row));
    groups.into_values()
}

fn fastest(rows: &[Row]) -> String {
    let overview = Overview::of(&compare::sort(rows), None);
    if overview.standings.is_empty() {
        return String::new();
    }
    let lines = overview.standings.iter().map(|standing| {
        let row = standing.fastest;
        let rates = [row.rates.gflops, row.rates.gbytes_per_s, standing.lead]
            .map(|rate| rate.filter(|rate| *rate > 0.0).map(text::figure).unwrap_or_default());
        let names = if standing.tied.len() == 1 {
            standing.names(2, "\n  ")
        } else {
            standing.names(1, "")
        };
        [row.case.problem_name(), names, row.shown_median()].into_iter().chain(rates).collect()
    });
    let table =
        text::table(&["problem", "fastest", ">median", ">GFLOP/s", ">GB/s", ">lead"], lines);
    let is_early_tie = |standing: &compare::Standing| {
        standing.tied.len() > 1
            && standing.fastest.time.rounds.is_some_and(|rounds| rounds < FEW_ROUNDS)
    };
    let caution =
        overview.standings.iter().any(is_early_tie).then(|| {
            format!("With under {FEW_ROUNDS} rounds, even a large difference can be a tie.")
        });
    let words =
        overview.in_words().into_iter().chain(caution).map(|words| text::paragraph(&words, 0));
    text::join([table].into_iter().chain(words), "\n\n")
}

fn listed(mut entries: impl ExactSizeIterator<Item = String>) -> String {
    let mut lines: Vec<_> = entries.by_ref().take(MOST_LISTED).collect();
    if entries.len() > 0 {
        lines.push(format!("... and {} more, which a report has", entries.len()));
    }
    lines.join("\n")
}

fn heading(word: &str, first: &Row, others: usize) -> String {
    let others = if others > 0 { format!(", and {others} more") } else { String::new() };
    text::paragraph(
        &format!("{word}: {} on {}{others}", first.case.rival_name(), first.case.problem_name()),
        0,
    )
}

/// Skips and notes, each reason once.
fn remarks(rows: &[Row]) -> String {
    let mut remarks: IndexMap<(&str, &str), Vec<&Row>> = IndexMap::new();
    for row in rows.iter().filter(|row| !row.outcome.message.is_empty()) {
        match row.outcome.status {
            Status::Skipped => {
                remarks.entry(("skipped", &row.outcome.message)).or_default().push(row)
            }
            status if status.ran() => row
                .outcome
                .message
                .split("; ")
                .for_each(|note| remarks.entry(("note", note)).or_default().push(row)),
            _ => {}
        }
    }
    listed(remarks.iter().map(|((word, remark), rows)| {
        format!("{}\n{}", heading(word, rows[0], rows.len() - 1), text::paragraph(remark, 2))
    }))
}

/// Each kernel that failed, at the smallest size where it did.
fn failures(rows: &[Row]) -> String {
    let failed = rows.iter().filter(|row| row.outcome.status.failed());
    // A file that cannot be read fails every rival alike.
    let cause = |row: &Row| match row.outcome.message.contains(REPEAT) {
        true => format!("{} {} {}", row.outcome.status, row.case.workload, row.case.rival_name()),
        false => row.outcome.message.to_string(),
    };
    let elements = |row: &&&Row| {
        size::parse(&row.case.size).unwrap_or_default().into_iter().fold(1, u64::saturating_mul)
    };
    listed(grouped(failed, cause).map(|rows| {
        let smallest = rows.iter().min_by_key(elements).unwrap_or(&rows[0]);
        let mut lines =
            vec![heading(&smallest.outcome.status.to_string(), smallest, rows.len() - 1)];
        let (reason, command) =
            smallest.outcome.message.rsplit_once(REPEAT).unwrap_or((&smallest.outcome.message, ""));
        lines.push(text::paragraph(&reason.trim_end_matches("; ").replace(LINE_BREAK, "\n"), 2));
        if rows.iter().any(|row| row.case.size != smallest.case.size) {
            lines.push(format!("  the smallest failing size is {}", smallest.case.size));
        }
        // A command is not wrapped, so that it can be copied.
        lines.extend(
            (!command.is_empty()).then(|| format!("  {REPEAT}{}", text::printable(command))),
        );
        lines.join("\n")
    }))
}

pub fn tally<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    rows.for_each(|row| *counts.entry(row.outcome.status).or_default() += 1);
    let total = text::count(counts.values().sum(), "case");
    let counts = text::join(counts.iter().map(|(status, count)| format!("{count} {status}")), ", ");
    format!("{total}: {counts}").trim_end_matches(": ").into()
}
