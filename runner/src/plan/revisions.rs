//! Pairs the cases of `--against` with those of the working tree.

use super::CaseColumns;

/// Returns the place of each case of an earlier revision, with that of its successor if it has
/// one. The cases are of one problem, and each comes with its median if it has one.
///
/// The successor is the same kernel with the same tuning. A change of `tune` can take away the
/// tuning that was fastest, and that one then meets the fastest that is left. Other tunings that
/// have gone are left out.
pub fn pairs(cases: &[(&CaseColumns, Option<f64>)]) -> Vec<(usize, Option<usize>)> {
    let fastest = |places: &[usize]| {
        let median_s = |place: usize| cases[place].1.unwrap_or(f64::INFINITY);
        places.iter().copied().min_by(|&a, &b| median_s(a).total_cmp(&median_s(b)))
    };
    let pair = |place: usize| {
        let old = cases[place].0;
        let is_same_kernel = |&other: &usize| {
            let [a, b] = [old, cases[other].0]
                .map(|it| [&it.backend, &it.device_id, &it.format, &it.kernel]);
            a == b
        };
        let (newer, older): (Vec<_>, Vec<_>) = (0..cases.len())
            .filter(is_same_kernel)
            .partition(|&it| cases[it].0.revision.is_empty());
        match newer.iter().find(|&&it| cases[it].0.tuning == old.tuning) {
            Some(&same) => Some((place, Some(same))),
            None => (fastest(&older) == Some(place)).then(|| (place, fastest(&newer))),
        }
    };
    (0..cases.len()).filter(|&place| !cases[place].0.revision.is_empty()).filter_map(pair).collect()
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
