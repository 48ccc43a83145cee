//! Takes out of a round's medians the noise that its rivals shared.
//!
//! When the machine's speed drifts within a round, two rivals' medians can come from different
//! moments of it. Setting each sample against the others of its cycle avoids that, and about halves
//! the scatter of a ratio. This is one sweep of Tukey's median polish.

use crate::base::stats;

/// Returns the factor that corrects each rival's median. `cycles` lists the rivals that had a turn
/// in each cycle, and `samples` has each rival's times in order.
pub fn corrections(cycles: &[Vec<usize>], samples: &[Vec<f64>]) -> Vec<f64> {
    let medians: Vec<_> =
        samples.iter().map(|times| stats::median(times.iter().copied())).collect();
    let mut left: Vec<Vec<f64>> = vec![Vec::new(); samples.len()];
    for cycle in cycles {
        let deviation = |&rival: &usize| (samples[rival][left[rival].len()] / medians[rival]).ln();
        let deviations: Vec<_> = cycle.iter().map(deviation).collect();
        let shared = stats::median(deviations.iter().copied());
        cycle.iter().zip(deviations).for_each(|(&rival, own)| left[rival].push(own - shared));
    }
    // A report holds five decimals, and must give the same verdicts as its run.
    let factor = |left: Vec<f64>| (1e5 * stats::median(left).exp()).round() / 1e5;
    left.into_iter()
        .map(factor)
        .map(|factor| if factor.is_normal() { factor } else { 1.0 })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn medians_on_either_side_of_a_burst_of_noise_are_brought_together() {
        let samples = [vec![1.0, 1.0, 1.0, 4.0, 4.0], vec![1.0, 1.0, 4.0, 4.0, 4.0]];
        assert_eq!(corrections(&vec![vec![0, 1]; 5], &samples), [2.0, 0.5]);
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn two_corrected_medians_have_the_median_ratio_of_the_cycles(times in prop::collection::vec((1.0..2.0f64, 1.0..2.0f64), 1..40)) {
            let (first, second): (Vec<f64>, Vec<f64>) = times.iter().copied().unzip();
            let factors = corrections(&vec![vec![1, 0]; times.len()], &[first.clone(), second.clone()]);
            let corrected = (factors[0] * stats::median(first) / factors[1] / stats::median(second)).ln();
            prop_assert!((corrected - stats::median(times.iter().map(|(a, b)| (a / b).ln()))).abs() < 1e-4);
        }

        #[test]
        fn a_rival_alone_or_without_a_time_is_left_as_it_is(times in prop::collection::vec(0..3u8, 1..9)) {
            let times: Vec<_> = times.into_iter().map(f64::from).collect();
            prop_assert_eq!(corrections(&vec![vec![0]; times.len()], &[times]), [1.0]);
        }
    }
}
