//! Chooses, among the rows that `--baseline` matches, the one that each rival is set against.

use std::collections::HashMap;

use crate::report::Row;

/// Rows are alike in these columns, of which each counts for more than all that follow it.
fn columns(Row { case, .. }: &Row) -> [&str; 4] {
    [&case.format, &case.device_id, &case.kernel, &case.tuning].map(|cell| &**cell)
}

/// A pattern has a row's values in some of the [`columns`].
type Pattern<'a> = [Option<&'a str>; 4];

/// Returns every pattern that a row fits, from the most alike to the least.
fn patterns(row: &Row) -> impl Iterator<Item = Pattern<'_>> {
    let values = columns(row);
    let keep =
        move |kept: u8| std::array::from_fn(|at| (kept & 8 >> at != 0).then_some(values[at]));
    (0..16).rev().map(keep)
}

/// The candidates of one problem. Of equally alike ones, the first that ran stands for all.
pub struct Baselines<'a>(HashMap<Pattern<'a>, &'a Row>);

impl<'a> Baselines<'a> {
    pub fn new(candidates: &[&'a Row]) -> Self {
        // Most problems have one candidate, which needs only the pattern that every row fits.
        if let [only] = candidates {
            return Self([([None; 4], *only)].into());
        }
        let mut chosen = HashMap::new();
        for &row in candidates {
            for pattern in patterns(row) {
                let first: &mut &Row = chosen.entry(pattern).or_insert(row);
                if row.outcome.status.ran() && !first.outcome.status.ran() {
                    *first = row;
                }
            }
        }
        Self(chosen)
    }

    pub fn most_like(&self, row: &'a Row) -> Option<&'a Row> {
        if self.0.len() <= 1 {
            return self.0.values().next().copied();
        }
        patterns(row).find_map(|pattern| self.0.get(&pattern).copied())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::outcome::Status;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn the_choice_is_that_of_trying_every_candidate(
            drawn in prop::collection::vec((any::<[bool; 4]>(), any::<bool>()), 1..9),
        ) {
            let rows = Vec::from_iter(drawn.iter().map(|(cells, ran)| {
                let mut row = Row::default();
                [row.case.format, row.case.device_id, row.case.kernel, row.case.tuning] =
                    cells.map(|cell| cell.to_string().into());
                row.outcome.status = if *ran { Status::Ok } else { Status::Wrong };
                row
            }));
            let candidates = Vec::from_iter(&rows[1..]);
            let likeness = |other: &&Row| {
                let is_same = |at| columns(other)[at] == columns(&rows[0])[at];
                ([0, 1, 2, 3].map(is_same), other.outcome.status.ran())
            };
            let expected = candidates.iter().rev().copied().max_by_key(likeness);
            let chosen = Baselines::new(&candidates).most_like(&rows[0]);
            prop_assert_eq!(chosen.map(std::ptr::from_ref), expected.map(std::ptr::from_ref));
        }
    }
}
