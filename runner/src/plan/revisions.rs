//! Pairs the cases of `--against` with those of the working tree.

use std::collections::HashMap;

use super::CaseColumns;

/// Returns the place of each case of an earlier revision, with that of its successor if it has
/// one. The cases are of one problem, and each comes with its median if it has one.
///
/// The successor is the same kernel with the same tuning. A change of `tune` can take away the
/// tuning that was fastest, and that one then meets the fastest that is left. Other tunings that
/// have gone are left out.
pub fn pairs(cases: &[(&CaseColumns, Option<f64>)]) -> Vec<(usize, Option<usize>)> {
    let kernel = |place: usize| {
        let case = cases[place].0;
        [&case.backend, &case.device_id, &case.format, &case.kernel]
    };
    let is_old = |place: usize| !cases[place].0.revision.is_empty();
    let median_s = |place: usize| cases[place].1.unwrap_or(f64::INFINITY);
    let (mut fastest, mut newer) = (HashMap::new(), HashMap::new());
    for (place, (columns, _)) in cases.iter().enumerate() {
        let best = fastest.entry((kernel(place), is_old(place))).or_insert(place);
        if median_s(place) < median_s(*best) {
            *best = place;
        }
        if !is_old(place) {
            newer.entry((kernel(place), &columns.tuning)).or_insert(place);
        }
    }
    let pair = |place: usize| match newer.get(&(kernel(place), &cases[place].0.tuning)) {
        Some(&same) => Some((place, Some(same))),
        None => (fastest[&(kernel(place), true)] == place)
            .then(|| (place, fastest.get(&(kernel(place), false)).copied())),
    };
    (0..cases.len()).filter(|&place| is_old(place)).filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(cases: &[(&str, &str, &str, f64)]) -> Vec<(usize, Option<usize>)> {
        let columns = |&(kernel, tuning, revision, _): &(&str, &str, &str, f64)| CaseColumns {
            kernel: kernel.into(),
            tuning: tuning.into(),
            revision: revision.into(),
            ..CaseColumns::default()
        };
        let all: Vec<_> = cases.iter().map(columns).collect();
        pairs(&Vec::from_iter(all.iter().zip(cases.iter().map(|case| Some(case.3)))))
    }

    #[test]
    fn like_meets_like_and_a_lost_best_meets_the_best_that_is_left() {
        let new = [("native", "", "", 0.1), ("mine", "WG=2", "", 3.0), ("mine", "WG=4", "", 2.0)];
        let old = [
            ("mine", "WG=2", "v1", 3.0),
            ("mine", "WG=1", "v1", 1.0),
            ("mine", "WG=9", "v1", 9.0),
            ("gone", "", "v1", 1.0),
        ];
        assert_eq!(paired(&[&new[..], &old].concat()), [(3, Some(1)), (4, Some(2)), (6, None)]);
    }
}
