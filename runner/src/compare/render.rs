//! Comparisons as text, Markdown, CSV and JSON.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use serde::Serialize;

use super::{Changes, Comparison, Finding, Overview, Verdict, launches_to_pay_off};
use crate::cases::CaseColumns;
use crate::cell::Text;
use crate::outcome::Status;
use crate::report::{self, Row};
use crate::text;

/// Past this, asking for more rounds is no advice.
const MOST_ROUNDS: u64 = 1000;

/// The columns that follow a case's own.
#[derive(Default, Serialize)]
pub struct Line {
    baseline: Text,
    speedup: Option<f64>,
    speedup_low: Option<f64>,
    speedup_high: Option<f64>,
    p_adjusted: Option<f64>,
    verdict: Option<Verdict>,
    rounds_needed: Option<u64>,
    /// Empty for a case that the new report lacks.
    status: Option<Status>,
    baseline_status: Option<Status>,
    median_s: Option<f64>,
    baseline_median_s: Option<f64>,
    tied_for_best: Option<bool>,
    launches_to_pay_off: Option<u64>,
    message: Text,
}

/// A part of a comparison for people to read.
enum Block {
    Heading(String),
    Words(String),
    Table(Vec<String>, Vec<Vec<String>>),
}

fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Block {
    Block::Table(
        headings.iter().map(|heading| heading.to_string()).collect(),
        rows.into_iter().collect(),
    )
}

pub enum Subject<'a> {
    Rivals(Vec<Comparison<'a>>, Overview<'a>),
    /// With the names of the old and the new report.
    Reports(Changes<'a>, [String; 2]),
}

/// Each problem's comparisons, and for each its [`launches_to_pay_off`].
fn by_problem<'a, 'b>(
    comparisons: &'b [Comparison<'a>],
) -> impl Iterator<Item = Vec<(&'b Comparison<'a>, Option<f64>)>> {
    comparisons.chunk_by(|a, b| a.row.case.problem() == b.row.case.problem()).map(|rivals| {
        let rows: Vec<&Row> = rivals.iter().map(|rival| rival.row).collect();
        rivals.iter().map(|rival| (rival, launches_to_pay_off(rival.row, &rows))).collect()
    })
}

impl Subject<'_> {
    fn comparisons(&self) -> &[Comparison<'_>] {
        match self {
            Self::Rivals(comparisons, _) | Self::Reports(Changes { comparisons, .. }, _) => {
                comparisons
            }
        }
    }

    pub fn regressions(&self) -> usize {
        match self {
            Self::Rivals(comparisons, _) => comparisons
                .iter()
                .filter_map(|rival| rival.finding)
                .filter(|finding| finding.verdict == Verdict::Slower)
                .count(),
            Self::Reports(changes, _) => changes.regressions(),
        }
    }

    /// Cases that seem to take twice as long or more, but whose rounds are too few or too uneven to say.
    pub fn suspects(&self) -> usize {
        let findings = self.comparisons().iter().filter_map(|rival| rival.finding);
        findings
            .filter(|finding| finding.verdict == Verdict::Inconclusive && finding.speedup <= 0.5)
            .count()
    }

    fn lines(&self) -> Vec<(&CaseColumns, Line)> {
        let (best, missing, old_name) = match self {
            Self::Rivals(_, overview) => (
                Some(
                    overview
                        .standings
                        .iter()
                        .flat_map(|standing| standing.best())
                        .map(|row| &row.case)
                        .collect::<HashSet<_>>(),
                ),
                &[][..],
                None,
            ),
            Self::Reports(changes, [old, _]) => (None, &changes.missing[..], Some(old)),
        };
        let against = |baseline: &Row| Line {
            baseline: old_name.cloned().unwrap_or_else(|| baseline.case.rival_name()).into(),
            baseline_status: Some(baseline.outcome.status),
            baseline_median_s: baseline.time.median_s,
            ..Line::default()
        };
        let compared = by_problem(self.comparisons()).flatten().map(
            |(&Comparison { row, baseline, finding }, pay_off)| {
                let (speedup_low, speedup_high) =
                    finding.and_then(|finding| finding.interval).unzip();
                let line = Line {
                    speedup: finding.map(|finding| finding.speedup),
                    speedup_low,
                    speedup_high,
                    p_adjusted: finding.and_then(|finding| finding.p_adjusted),
                    verdict: finding.map(|finding| finding.verdict),
                    rounds_needed: finding.and_then(|finding| finding.rounds_needed),
                    status: Some(row.outcome.status),
                    median_s: row.time.median_s,
                    tied_for_best: best.as_ref().map(|best| best.contains(&row.case)),
                    launches_to_pay_off: pay_off
                        .filter(|count| count.is_finite())
                        .map(|count| count as u64),
                    message: row.outcome.message.clone(),
                    ..baseline.map(against).unwrap_or_default()
                };
                (&row.case, line)
            },
        );
        compared
            .chain(missing.iter().map(|row| {
                (&row.case, Line { message: "missing from the new report".into(), ..against(row) })
            }))
            .collect()
    }

    pub fn csv(&self) -> anyhow::Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        self.lines().iter().try_for_each(|line| writer.serialize(line))?;
        Ok(String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n').into())
    }

    /// An array with one object on each line.
    pub fn json(&self) -> String {
        let objects: Vec<_> =
            self.lines().par_iter().map(|line| report::flat_json(line).to_string()).collect();
        format!("[\n{}\n]", objects.join(",\n"))
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for rivals in by_problem(self.comparisons()) {
            blocks.push(Block::Heading(rivals[0].0.row.case.problem_name()));
            blocks.push(if let Self::Rivals(..) = self {
                rival_table(&rivals)
            } else {
                change_table(&rivals)
            });
        }
        match self {
            Self::Rivals(_, overview) => blocks.extend(overview_blocks(overview)),
            Self::Reports(changes, names) => blocks.extend(change_blocks(changes, names)),
        }
        let mut counts = BTreeMap::new();
        self.comparisons()
            .iter()
            .filter_map(|rival| rival.finding)
            .for_each(|finding| *counts.entry(finding.verdict).or_insert(0) += 1);
        blocks.push(Block::Words(
            match text::join(
                counts.iter().map(|(verdict, count)| format!("{count} {verdict}")),
                ", ",
            ) {
                counts if counts.is_empty() => {
                    "No verdicts: no two timed rows could be set against each other.".into()
                }
                counts => {
                    format!("Verdicts: {counts}. A speedup is the baseline's time over this one's, as a geometric mean of the rounds.")
                }
            },
        ));
        blocks
    }

    pub fn text(&self) -> String {
        self.shown(|block| match block {
            Block::Heading(heading) => format!("\n{}", text::paragraph(heading, 0)),
            Block::Words(words) => format!("\n{}", text::paragraph(words, 0)),
            Block::Table(headings, rows) => {
                text::table(&Vec::from_iter(headings.iter().map(String::as_str)), rows.clone())
            }
        })
    }

    pub fn markdown(&self) -> String {
        let line =
            |cells: &mut dyn Iterator<Item = String>| format!("| {} |", text::join(cells, " | "));
        self.shown(|block| match block {
            Block::Heading(heading) => format!("\n### {}", escape_markdown(heading)),
            Block::Words(words) => format!("\n{}", escape_markdown(words)),
            Block::Table(headings, rows) => {
                let used: Vec<_> = (0..headings.len())
                    .filter(|&i| rows.iter().any(|row| !row[i].is_empty()))
                    .collect();
                let names = line(
                    &mut used.iter().map(|&i| escape_markdown(headings[i].trim_start_matches('>'))),
                );
                let rule = line(
                    &mut used
                        .iter()
                        .map(|&i| if headings[i].starts_with('>') { "--:" } else { "---" }.into()),
                );
                format!(
                    "\n{names}\n{rule}\n{}",
                    text::join(
                        rows.iter()
                            .map(|row| line(&mut used.iter().map(|&i| escape_markdown(&row[i])))),
                        "\n"
                    )
                )
            }
        })
    }

    fn shown(&self, show: impl Fn(&Block) -> String + Sync + Send) -> String {
        self.blocks()
            .par_iter()
            .map(show)
            .collect::<Vec<_>>()
            .join("\n")
            .trim_start_matches('\n')
            .into()
    }
}

fn escape_markdown(plain: &str) -> String {
    let mut escaped = String::new();
    for c in text::printable(plain).chars() {
        escaped.extend("\\`*_[]<>|~&$#".contains(c).then_some('\\'));
        escaped.push(if c == '\n' { ' ' } else { c });
    }
    escaped
}

fn time(row: &Row) -> String {
    row.time.median_s.map(text::seconds).unwrap_or_default()
}

/// The speedup, its interval, and the verdict or what stands in its place.
pub fn cells(comparison: &Comparison) -> [String; 3] {
    let Comparison { row, baseline, finding } = *comparison;
    let Some(Finding { speedup, interval, verdict, rounds_needed, .. }) = finding else {
        let words = match baseline {
            _ if !row.outcome.status.ran() => {
                format!(
                    "{}: {:.60}{}",
                    row.outcome.status,
                    row.outcome.message,
                    if row.outcome.message.chars().count() > 60 { "..." } else { "" }
                )
            }
            Some(baseline) if std::ptr::eq(row, baseline) => "baseline".into(),
            _ if row.time.median_s.is_none() => "not timed".into(),
            _ if row.outcome.status == Status::Unchecked => "unchecked".into(),
            Some(baseline) => format!(
                "the baseline is {}",
                if baseline.outcome.status == Status::Ok {
                    "not timed".into()
                } else {
                    baseline.outcome.status.to_string()
                }
            ),
            None => "no baseline".into(),
        };
        return [String::new(), String::new(), words];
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
            time(rival.row),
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
            case.baseline.map(time).unwrap_or_default(),
            time(case.row),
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
                time(row),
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
        blocks.push(Block::Words("\"Pays in\" is the number of products after which a format has paid for its conversion from CSR.".into()));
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
    let advice = "Separate runs also differ by drift that no test can see, so the margin is wider. To settle a small change, put the old and the new kernel in one spec.";
    blocks.push(Block::Words(advice.into()));
    blocks
}
