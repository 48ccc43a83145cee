//! A comparison as JUnit XML, which CI systems show as test results.

use std::collections::HashMap;

use maud::{PreEscaped, html};

use super::{Subject, cells};
use crate::base::text::{self, printable};
use crate::base::verdict::Verdict;
use crate::report::compare::Comparison;
use crate::report::compare::gate::Gate;

impl Subject<'_> {
    /// Each case is a test. It fails if it trips the gate, and is skipped if it did not run or has
    /// an inconclusive verdict. maud's escaping of HTML serves for XML too.
    pub fn junit(&self, gate: &Gate) -> String {
        let trips = self.trips(gate);
        let reasons: HashMap<_, _> =
            trips.iter().map(|trip| (&trip.row.case, &trip.reason)).collect();
        let gone = if let Self::Reports(changes, _) = self { &changes.missing[..] } else { &[] };
        let gone = gone.iter().map(|row| Comparison { row, baseline: None, finding: None });
        let cases: Vec<_> = self.comparisons().iter().copied().chain(gone).collect();
        let reason =
            |case: &Comparison| reasons.get(&case.row.case).map(|reason| printable(reason));
        let is_skipped = |case: &Comparison| {
            reason(case).is_none()
                && (!case.row.outcome.status.ran() || case.is(Verdict::Inconclusive))
        };
        let (failures, skipped) = (
            cases.iter().filter_map(reason).count(),
            cases.iter().filter(|it| is_skipped(it)).count(),
        );
        let xml = html! {
            (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
            testsuites { testsuite name="benchrun" tests=(cases.len()) failures=(failures) errors="0" skipped=(skipped) {
                "\n"
                @for case in &cases {
                    @let result = printable(&text::words(cells(case).iter().map(String::as_str)));
                    testcase classname=(printable(&case.row.case.problem_name())) name=(printable(&case.row.case.rival_name())) time=[case.row.time.median_s.map(|it| format!("{it:.9}"))] {
                        @if let Some(reason) = reason(case) {
                            failure message=(reason) { (printable(&case.row.outcome.message)) }
                        } @else if is_skipped(case) {
                            skipped message=(result) {}
                        }
                        system-out { (result) }
                    }
                    "\n"
                }
            } }
        };
        xml.into_string()
    }
}
