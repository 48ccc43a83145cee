//! Verdicts on reports: which rival is faster, by how much, and whether that is real.
//! `docs/method.md` explains the method.

mod between;
mod order;
pub mod render;
#[cfg(test)]
mod simulations;
mod standings;

use rayon::prelude::*;

pub use between::Changes;
pub use order::sort;
pub use standings::{Overview, Standing};

use super::Row;
use crate::base::outcome::Status;
use crate::base::verdict::{self, Difference, Finding, Verdict};
use crate::plan::Filter;

/// A difference up to this share is too small to matter between rivals that ran side by side.
const MARGIN: f64 = 0.02;

/// Separate runs also differ by drift that no test can see.
const MARGIN_BETWEEN_RUNS: f64 = 0.10;

/// One row against its baseline.
pub struct Comparison<'a> {
    pub row: &'a Row,
    pub baseline: Option<&'a Row>,
    /// There is no finding for the baseline itself, or where either row has no time.
    pub finding: Option<Finding>,
}

impl Comparison<'_> {
    fn is_slower(&self) -> bool {
        self.finding.is_some_and(|finding| finding.verdict == Verdict::Slower)
    }

    fn shares_problem(&self, other: &Self) -> bool {
        self.row.case.problem() == other.row.case.problem()
    }
}

/// Tests each pair, with the false-verdict rate held over all of them together.
fn judge<'a>(pairs: Vec<(&'a Row, Option<&'a Row>)>, margin: Option<f64>) -> Vec<Comparison<'a>> {
    let differences: Vec<_> =
        pairs.par_iter().map(|(row, baseline)| difference(row, (*baseline)?, margin)).collect();
    let tested: Vec<_> = differences.iter().flatten().copied().collect();
    let mut findings = verdict::findings(&tested).into_iter();
    let compared = pairs.into_iter().zip(differences).map(|((row, baseline), difference)| {
        Comparison { row, baseline, finding: difference.and_then(|_| findings.next()) }
    });
    compared.collect()
}

fn difference(row: &Row, baseline: &Row, margin: Option<f64>) -> Option<Difference> {
    let logs = |row: &Row| {
        let logs: Vec<f64> = row.round_medians().map(f64::ln).collect();
        (row.outcome.status.ran() && !logs.is_empty() && logs.iter().all(|log| log.is_finite()))
            .then_some(logs)
    };
    let (times, baseline_times) =
        (logs(row).filter(|_| !std::ptr::eq(row, baseline))?, logs(baseline)?);
    // An output that nobody checked earns no verdict against one that was.
    if row.outcome.status != baseline.outcome.status {
        return None;
    }
    Some(if row.origin.run_id == baseline.origin.run_id {
        Difference::paired(&baseline_times, &times, margin.unwrap_or(MARGIN))
    } else {
        Difference::independent(&baseline_times, &times, margin.unwrap_or(MARGIN_BETWEEN_RUNS))
    })
}

/// Returns the rivals of each problem, from rows in which they follow one another.
pub fn problems<'a, 'b>(rows: &'b [&'a Row]) -> impl Iterator<Item = &'b [&'a Row]> {
    rows.chunk_by(|a, b| a.case.problem() == b.case.problem())
}

/// Sets each of the [`sort`]ed rows against its problem's baseline, which `filters` choose.
pub fn rivals<'a>(
    rows: &[&'a Row],
    filters: &[Filter],
    margin: Option<f64>,
) -> Vec<Comparison<'a>> {
    let matches = |row: &&Row| filters.iter().all(|filter| filter.matches(&row.case));
    let pairs = problems(rows).flat_map(|rivals| {
        let first_with = |status| rivals.iter().copied().find(|row| row.outcome.status == status);
        let candidates: Vec<&Row> = match filters {
            [] => first_with(Status::Ok).or(first_with(Status::Unchecked)).into_iter().collect(),
            _ => rivals.iter().copied().filter(matches).collect(),
        };
        rivals.iter().map(move |row| (*row, most_alike(row, &candidates)))
    });
    judge(pairs.collect(), margin)
}

/// Returns the candidate that is most like `row`. Of equally alike ones, the first that ran wins.
fn most_alike<'a>(row: &Row, candidates: &[&'a Row]) -> Option<&'a Row> {
    let likeness = |other: &&Row| {
        let (a, b) = (&row.case, &other.case);
        let place = [a.format == b.format, a.device_id == b.device_id];
        (place, a.kernel == b.kernel, a.tuning == b.tuning, other.outcome.status.ran())
    };
    candidates.iter().rev().copied().max_by_key(likeness)
}

/// Returns after how many launches a sparse format has paid for its conversion, against the fastest
/// plain CSR on its device. The count is infinite if the format is no faster.
fn launches_to_pay_off(row: &Row, rivals: &[&Row]) -> Option<f64> {
    if row.case.format.is_empty() || &*row.case.format == "csr" {
        return None;
    }
    let on_device = rivals.iter().copied().filter(|it| it.case.device_id == row.case.device_id);
    let plain = standings::fastest(on_device.filter(|other| &*other.case.format == "csr"))?;
    let saved = plain.checked_time()? - row.checked_time()?;
    let extra = row.costs.setup_s.zip(plain.costs.setup_s).map(|(own, plain)| own - plain);
    Some(if saved > 0.0 { (extra? / saved).ceil().max(1.0) } else { f64::INFINITY })
}
