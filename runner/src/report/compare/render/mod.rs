//! Comparisons as text, Markdown, CSV and JSON.

mod data;
mod passage;
mod tables;

pub use tables::cells;

use super::{Changes, Comparison, Overview, launches_to_pay_off};
use crate::base::verdict::{Finding, Verdict};
use crate::report::Row;

pub enum Subject<'a> {
    Rivals(Vec<Comparison<'a>>, Overview<'a>),
    /// The texts are the names of the old and the new report.
    Reports(Changes<'a>, [String; 2]),
}

/// Returns each problem's comparisons, and for each its [`launches_to_pay_off`].
fn by_problem<'a, 'b>(
    comparisons: &'b [Comparison<'a>],
) -> impl Iterator<Item = Vec<(&'b Comparison<'a>, Option<f64>)>> {
    comparisons.chunk_by(Comparison::shares_problem).map(|rivals| {
        let rows: Vec<&Row> = rivals.iter().map(|rival| rival.row).collect();
        rivals.iter().map(|rival| (rival, launches_to_pay_off(rival.row, &rows))).collect()
    })
}

impl Subject<'_> {
    fn comparisons(&self) -> &[Comparison<'_>] {
        let (Self::Rivals(comparisons, _) | Self::Reports(Changes { comparisons, .. }, _)) = self;
        comparisons
    }

    fn findings(&self) -> impl Iterator<Item = Finding> {
        self.comparisons().iter().filter_map(|rival| rival.finding)
    }

    /// Counts the cases that are slower, and those that were `ok` in the old report and are not
    /// now.
    pub fn regressions(&self) -> usize {
        let broken = if let Self::Reports(changes, _) = self { changes.broken() } else { 0 };
        broken + self.comparisons().iter().filter(|rival| rival.is_slower()).count()
    }

    /// Counts the cases that seem to take twice as long, on rounds too few or too uneven to say.
    pub fn suspects(&self) -> usize {
        let inconclusive = self.findings().filter(|each| each.verdict == Verdict::Inconclusive);
        inconclusive.filter(|finding| finding.speedup <= 0.5).count()
    }
}
