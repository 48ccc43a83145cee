//! Compares two reports: the same cases before and after, or on two machines.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Comparison, judge};

use crate::base::text;
use crate::report::Row;

pub struct Changes<'a> {
    /// Each new row is set against the old one of its case, if there is one.
    pub comparisons: Vec<Comparison<'a>>,
    /// These old rows have no new one.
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
        let id = |row: &&'a Row| row.origin.case_id.as_str();
        let mut unmatched: HashMap<&str, &Row> = old.iter().map(|row| (id(row), *row)).collect();
        let pairs = new.iter().map(|row| (*row, unmatched.remove(id(row)))).collect();
        let missing = old.iter().copied().filter(|row| unmatched.contains_key(id(row))).collect();
        Self { comparisons: judge(pairs, margin), missing }
    }

    /// Counts the cases that were `ok`, and now are not or have gone.
    pub fn broken(&self) -> usize {
        let now_failing = self.comparisons.iter().filter(|case| !case.row.is_ok());
        let old = now_failing.filter_map(|case| case.baseline).chain(self.missing.iter().copied());
        old.filter(|row| row.is_ok()).count()
    }

    /// Returns what else is not the same for a case, as the column, the old value and the new.
    pub fn origins(&self) -> Vec<[String; 3]> {
        let pairs = || self.comparisons.iter().filter_map(|case| Some((case.baseline?, case.row)));
        let mut differences = IndexSet::new();
        for (column, value) in ORIGINS {
            let values = pairs().map(|(old, new)| [column.into(), value(old), value(new)]);
            differences.extend(values.filter(|[_, old, new]| old != new));
        }
        let edited = pairs().filter(|(old, new)| old.origin.kernel_hash != new.origin.kernel_hash);
        let edited: IndexSet<_> =
            edited.map(|(_, new)| text::words([&*new.case.backend, &new.case.kernel])).collect();
        let changed = format!("changed for {}", text::join(&edited, ", "));
        differences
            .extend((!edited.is_empty()).then(|| ["kernel_hash".into(), String::new(), changed]));
        differences.into_iter().collect()
    }
}
