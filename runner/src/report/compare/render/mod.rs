//! Comparisons as text, Markdown, CSV and JSON.

mod block;
mod data;
mod tables;

pub use tables::cells;

use super::{Changes, Comparison, Overview, launches_to_pay_off};
use crate::base::verdict::{Finding, Verdict};
use crate::report::Row;

pub enum Subject<'a> {
    Rivals(Vec<Comparison<'a>>, Overview<'a>),
    /// With the names of the old and the new report.
    Reports(Changes<'a>, [String; 2]),
}

/// Each problem's comparisons, and for each its [`launches_to_pay_off`].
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
        match self {
            Self::Rivals(comparisons, _) | Self::Reports(Changes { comparisons, .. }, _) => {
                comparisons
            }
        }
    }

    fn findings(&self) -> impl Iterator<Item = Finding> {
        self.comparisons().iter().filter_map(|rival| rival.finding)
    }

    pub fn regressions(&self) -> usize {
        match self {
            Self::Rivals(comparisons, _) => {
                comparisons.iter().filter(|rival| rival.is_slower()).count()
            }
            Self::Reports(changes, _) => changes.regressions(),
        }
    }

    /// Cases that seem to take twice as long or more, on rounds too few or too uneven to say.
    pub fn suspects(&self) -> usize {
        self.findings()
            .filter(|finding| finding.verdict == Verdict::Inconclusive && finding.speedup <= 0.5)
            .count()
    }
}
