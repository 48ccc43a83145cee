//! Two reports: the same cases before and after, or on two machines.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Comparison, judge};
use crate::base::outcome::Status;
use crate::base::text;
use crate::report::Row;

pub struct Changes<'a> {
    /// Each new row against the old one of its case, if there is one.
    pub comparisons: Vec<Comparison<'a>>,
    /// Old rows with no new one.
    pub missing: Vec<&'a Row>,
}

type Column = (&'static str, fn(&Row) -> String);

const ORIGINS: [Column; 7] = [
    ("started", |row| row.origin.started.clone()),
    ("host", |row| row.origin.host.to_string()),
    ("device", |row| row.case.device.to_string()),
    ("driver", |row| row.origin.driver.to_string()),
    ("benchrun_version", |row| row.origin.benchrun_version.clone()),
    ("spec", |row| row.origin.spec.to_string()),
    ("seed", |row| row.origin.seed.to_string()),
];

impl<'a> Changes<'a> {
    pub fn between(old: &[&'a Row], new: &[&'a Row], margin: Option<f64>) -> Self {
        let mut unmatched: HashMap<&str, &Row> =
            old.iter().map(|row| (row.origin.case_id.as_str(), *row)).collect();
        let pairs =
            new.iter().map(|row| (*row, unmatched.remove(row.origin.case_id.as_str()))).collect();
        let missing = old
            .iter()
            .copied()
            .filter(|row| unmatched.contains_key(row.origin.case_id.as_str()))
            .collect();
        Self { comparisons: judge(pairs, margin), missing }
    }

    /// Cases that are slower, or were `ok` and no longer are. One that has gone is not `ok`.
    pub fn regressions(&self) -> usize {
        let is_ok = |row: &Row| row.outcome.status == Status::Ok;
        let has_regressed = |comparison: &&Comparison| {
            comparison.is_slower()
                || comparison.baseline.is_some_and(is_ok) && !is_ok(comparison.row)
        };
        self.comparisons.iter().filter(has_regressed).count()
            + self.missing.iter().filter(|row| is_ok(row)).count()
    }

    /// What else is not the same for a case, as the column, the old value and the new.
    pub fn origins(&self) -> Vec<[String; 3]> {
        let pairs = || {
            self.comparisons
                .iter()
                .filter_map(|comparison| Some((comparison.baseline?, comparison.row)))
        };
        let mut differences = IndexSet::new();
        for (column, value) in ORIGINS {
            differences.extend(
                pairs()
                    .map(|(old, new)| [column.into(), value(old), value(new)])
                    .filter(|[_, old, new]| old != new),
            );
        }
        let edited = pairs().filter(|(old, new)| old.origin.kernel_hash != new.origin.kernel_hash);
        let edited: IndexSet<_> =
            edited.map(|(_, new)| text::words([&*new.case.backend, &new.case.kernel])).collect();
        differences.extend((!edited.is_empty()).then(|| {
            [
                "kernel_hash".into(),
                String::new(),
                format!("changed for {}", text::join(edited, ", ")),
            ]
        }));
        differences.into_iter().collect()
    }
}
