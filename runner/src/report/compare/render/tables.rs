//! What a comparison says to people: its tables, and the words around them.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;

use super::block::{Block, table};
use super::{Subject, by_problem};
use crate::base::outcome::Status;
use crate::base::text;
use crate::base::verdict::{Finding, Verdict};
use crate::report::Row;
use crate::report::compare::{Changes, Comparison, Overview};

/// Past this, asking for more rounds is no advice.
const MOST_ROUNDS: u64 = 1000;

impl Subject<'_> {
    pub fn text(&self) -> String {
        self.shown(Block::text)
    }

    pub fn markdown(&self) -> String {
        self.shown(Block::markdown)
    }

    fn shown(&self, show: fn(&Block) -> String) -> String {
        let shown: Vec<_> = self.blocks().par_iter().map(show).collect();
        shown.join("\n").trim_start_matches('\n').into()
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for rivals in by_problem(self.comparisons()) {
            blocks.push(Block::Heading(rivals[0].0.row.case.problem_name()));
            blocks.push(match self {
                Self::Rivals(..) => rival_table(&rivals),
                Self::Reports(..) => change_table(&rivals),
            });
        }
        blocks.extend(match self {
            Self::Rivals(_, overview) => overview_blocks(overview),
            Self::Reports(changes, names) => change_blocks(changes, names),
        });
        blocks.push(Block::Words(tally(self.findings())));
        blocks
    }
}

fn tally(findings: impl Iterator<Item = Finding>) -> String {
    let mut counts = BTreeMap::new();
    findings.for_each(|finding| *counts.entry(finding.verdict).or_insert(0) += 1);
    if counts.is_empty() {
        return "No verdicts: no two timed rows could be set against each other.".into();
    }
    let counts =
        text::join(counts.iter().map(|(verdict, count)| format!("{count} {verdict}")), ", ");
    format!(
        "Verdicts: {counts}. A speedup is the baseline's time over this one's, as a geometric \
         mean of the rounds."
    )
}

/// The speedup, its interval, and the verdict or what stands in its place.
pub fn cells(comparison: &Comparison) -> [String; 3] {
    let Comparison { row, baseline, finding } = *comparison;
    let Some(Finding { speedup, interval, verdict, rounds_needed, .. }) = finding else {
        return [String::new(), String::new(), why_no_verdict(row, baseline)];
    };
    let advice = match rounds_needed {
        Some(rounds) if rounds > MOST_ROUNDS => format!(": needs over {MOST_ROUNDS} rounds"),
        Some(rounds) => format!(": needs {rounds} rounds"),
        None if verdict == Verdict::Inconclusive => ": needs 2 rounds or more".into(),
        None if row.outcome.status == Status::Unchecked => ", unchecked".into(),
        None => String::new(),
    };
    let interval = interval
        .map(|(low, high)| format!("{}-{}", text::figure(low), text::figure(high)))
        .unwrap_or_default();
    [text::figure(speedup), interval, format!("{verdict}{advice}")]
}

fn why_no_verdict(row: &Row, baseline: Option<&Row>) -> String {
    let (status, message) = (row.outcome.status, &row.outcome.message);
    match baseline {
        _ if !status.ran() => {
            let more = if message.chars().count() > 60 { "..." } else { "" };
            format!("{status}: {message:.60}{more}")
        }
        Some(baseline) if std::ptr::eq(row, baseline) => "baseline".into(),
        _ if row.time.median_s.is_none() => "not timed".into(),
        _ if status == Status::Unchecked => "unchecked".into(),
        Some(baseline) if baseline.outcome.status == Status::Ok => {
            "the baseline is not timed".into()
        }
        Some(baseline) => format!("the baseline is {}", baseline.outcome.status),
        None => "no baseline".into(),
    }
}

fn rival_table(rivals: &[(&Comparison, Option<f64>)]) -> Block {
    let baselines: HashSet<_> =
        rivals.iter().filter_map(|(rival, _)| Some(&rival.baseline?.case)).collect();
    let rows = rivals.iter().map(|(rival, pay_off)| {
        let [speedup, interval, verdict] = cells(rival);
        let against = rival
            .baseline
            .filter(|baseline| baselines.len() > 1 && !std::ptr::eq(*baseline, rival.row));
        let pay_off =
            pay_off.map(|count| if count.is_finite() { count.to_string() } else { "never".into() });
        let against = against.map(|baseline| baseline.case.rival_name()).unwrap_or_default();
        vec![
            rival.row.case.rival_name(),
            rival.row.shown_median(),
            against,
            speedup,
            interval,
            verdict,
            pay_off.unwrap_or_default(),
        ]
    });
    table(&["rival", ">median", "against", ">speedup", ">95%", "verdict", ">pays in"], rows)
}

fn change_table(cases: &[(&Comparison, Option<f64>)]) -> Block {
    let rows = cases.iter().map(|(case, _)| {
        let [speedup, interval, verdict] = cells(case);
        let verdict = match case.baseline.map(|old| old.outcome.status) {
            None => format!("only in the new report, {}", case.row.outcome.status),
            Some(old) if old != case.row.outcome.status => {
                format!("was {old}, now {}", case.row.outcome.status)
            }
            Some(_) => verdict,
        };
        vec![
            case.row.case.rival_name(),
            case.baseline.map(Row::shown_median).unwrap_or_default(),
            case.row.shown_median(),
            speedup,
            interval,
            verdict,
        ]
    });
    table(&["rival", ">old", ">new", ">speedup", ">95%", "verdict"], rows)
}

fn overview_blocks(overview: &Overview) -> Vec<Block> {
    if overview.standings.is_empty() {
        return Vec::new();
    }
    let by_device = overview.standings.iter().flat_map(|standing| {
        standing.by_device.iter().enumerate().map(|(index, row)| {
            vec![
                if index == 0 { row.case.problem_name() } else { String::new() },
                row.case.rival_name(),
                row.shown_median(),
            ]
        })
    });
    let best = overview.standings.iter().map(|standing| {
        vec![
            standing.fastest.case.problem_name(),
            standing.names(usize::MAX, ", "),
            standing.lead.map(text::figure).unwrap_or_default(),
        ]
    });
    let mut blocks = vec![
        Block::Heading("Each device's best".into()),
        table(&["problem", "rival", ">median"], by_device),
        Block::Heading("Best of all: those that cannot be called slower than the fastest".into()),
        table(&["problem", "best", ">lead"], best),
    ];
    blocks.extend(overview.in_words().map(Block::Words));
    if overview.standings.iter().any(|standing| !standing.fastest.case.format.is_empty()) {
        let note = "\"Pays in\" is the number of products after which a format has paid for its \
                    conversion from CSR.";
        blocks.push(Block::Words(note.into()));
    }
    blocks
}

fn change_blocks(changes: &Changes, [old, new]: &[String; 2]) -> Vec<Block> {
    let (mut blocks, origins) = (Vec::new(), changes.origins());
    if !changes.missing.is_empty() {
        let missing = changes.missing.iter().map(|row| {
            vec![row.case.problem_name(), row.case.rival_name(), row.outcome.status.to_string()]
        });
        blocks.extend([
            Block::Heading(format!("In {old}, but missing from {new}")),
            table(&["problem", "rival", "was"], missing),
        ]);
    }
    if !origins.is_empty() {
        blocks.extend([
            Block::Heading("What differs in their origin".into()),
            table(&["column", "old", "new"], origins.into_iter().map(Vec::from)),
        ]);
    }
    let advice = "Separate runs also differ by drift that no test can see, so the margin is \
                  wider. To settle a small change, put the old and the new kernel in one spec.";
    blocks.push(Block::Words(advice.into()));
    blocks
}
