//! The tests behind a verdict. They work on the logarithms of round medians.

use std::collections::HashMap;
use std::fmt;

use rayon::prelude::*;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

/// The chance of any false `faster` or `slower` in one comparison is at most this.
const ERROR_RATE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Equivalent,
    Inconclusive,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Finding {
    /// This is the baseline's time over this one's.
    pub speedup: f64,
    /// This is the 95% interval, which one round cannot give.
    pub interval: Option<(f64, f64)>,
    pub p_adjusted: Option<f64>,
    pub verdict: Verdict,
    /// About this many rounds would settle an inconclusive verdict, if the figures held.
    pub rounds_needed: Option<u64>,
}

/// An estimate of the logarithm of a speedup.
#[derive(Clone, Copy)]
pub struct Difference {
    mean: f64,
    /// The standard error of one round is NaN.
    standard_error: f64,
    freedom: f64,
    rounds: usize,
    /// The margin is a logarithm too.
    margin: f64,
}

impl Difference {
    /// Applies Student's paired test, because the two took turns in each round and so shared its
    /// drift.
    pub fn paired(baseline: &[f64], other: &[f64], margin: f64) -> Self {
        let differences: Vec<f64> = baseline.iter().zip(other).map(|(a, b)| a - b).collect();
        let rounds = differences.len();
        let standard_error = differences.iter().std_dev() / (rounds as f64).sqrt();
        Self {
            mean: differences.iter().mean(),
            standard_error,
            freedom: rounds as f64 - 1.0,
            rounds,
            margin: margin.ln_1p(),
        }
    }

    /// Applies Welch's test.
    pub fn independent(baseline: &[f64], other: &[f64], margin: f64) -> Self {
        let [(a, m), (b, n)] =
            [baseline, other].map(|logs| (logs.variance() / logs.len() as f64, logs.len() as f64));
        let freedom = if a + b > 0.0 {
            (a + b).powi(2) / (a * a / (m - 1.0) + b * b / (n - 1.0))
        } else {
            m + n - 2.0
        };
        Self {
            mean: baseline.mean() - other.mean(),
            standard_error: (a + b).sqrt(),
            freedom,
            rounds: m.min(n) as usize,
            margin: margin.ln_1p(),
        }
    }

    /// Returns the distribution of the test's statistic, which one round does not have.
    fn distribution(&self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.freedom).ok().filter(|_| self.standard_error.is_finite())
    }

    /// Returns the two-sided p-value, and half the width of the 95% interval.
    fn test(&self, critical_values: &HashMap<u64, f64>) -> Option<(f64, f64)> {
        let student = self.distribution()?;
        let t = if self.mean == 0.0 { 0.0 } else { self.mean.abs() / self.standard_error };
        let p_value = if t.is_finite() { 2.0 * student.sf(t) } else { 0.0 };
        Some((p_value, critical_values[&self.freedom.to_bits()] * self.standard_error))
    }

    /// Estimates the rounds by the normal approximation, with Guenther's correction for Student's t
    /// (1981).
    fn rounds_needed(&self, tests: usize) -> Option<u64> {
        let deviation = self.standard_error * (self.rounds as f64).sqrt();
        let to_clear = |distance: f64, tail: f64| {
            let z = Normal::standard().inverse_cdf(1.0 - tail);
            (z * deviation / distance).powi(2) + z * z / 2.0
        };
        let mut rounds = to_clear(self.mean.abs() - self.margin, 0.025);
        if self.mean.abs() > self.margin {
            rounds = rounds.max(to_clear(self.mean, ERROR_RATE / 2.0 / tests as f64));
        }
        (!rounds.is_nan()).then(|| (rounds.ceil() as u64).max(self.rounds as u64 + 1))
    }
}

/// Returns the t of a 95% interval, by the bits of each number of degrees of freedom that occurs.
/// Inverting the distribution is slow, and nearly every test of a report asks for the same one.
fn critical_values(differences: &[Difference]) -> HashMap<u64, f64> {
    let students = differences.iter().filter_map(Difference::distribution);
    let distinct: HashMap<_, _> = students.map(|each| (each.freedom().to_bits(), each)).collect();
    distinct.into_par_iter().map(|(bits, student)| (bits, student.inverse_cdf(0.975))).collect()
}

/// Applies Holm's step-down correction (1979), which holds however the tests depend on one another.
fn adjusted(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (vec![0.0; order.len()], 0.0f64);
    for (rank, &index) in order.iter().enumerate() {
        highest = highest.max((order.len() - rank) as f64 * p_values[index]).min(1.0);
        adjusted[index] = highest;
    }
    adjusted
}

pub fn findings(differences: &[Difference]) -> Vec<Finding> {
    let critical = critical_values(differences);
    let tests: Vec<_> = differences.par_iter().map(|each| each.test(&critical)).collect();
    let p_values = adjusted(&Vec::from_iter(tests.iter().flatten().map(|(p, _)| *p)));
    let (count, mut p_values) = (p_values.len(), p_values.into_iter());
    let finding = |(difference, test): (&Difference, Option<(f64, f64)>)| {
        let (mean, margin, p_adjusted) =
            (difference.mean, difference.margin, test.and_then(|_| p_values.next()));
        let verdict = match test.zip(p_adjusted) {
            Some(((_, half), p)) if p < ERROR_RATE && mean - half > margin => Verdict::Faster,
            Some(((_, half), p)) if p < ERROR_RATE && mean + half < -margin => Verdict::Slower,
            Some(((_, half), _)) if mean.abs() + half <= margin => Verdict::Equivalent,
            _ => Verdict::Inconclusive,
        };
        Finding {
            speedup: mean.exp(),
            interval: test.map(|(_, half)| ((mean - half).exp(), (mean + half).exp())),
            p_adjusted,
            verdict,
            rounds_needed: test
                .filter(|_| verdict == Verdict::Inconclusive)
                .and_then(|_| difference.rounds_needed(count)),
        }
    };
    differences.iter().zip(tests).map(finding).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const A: [f64; 6] = [0.30, 0.12, 0.25, 0.41, 0.18, 0.33];
    const B: [f64; 6] = [0.11, 0.05, 0.14, 0.22, 0.16, 0.09];

    /// The expected values come from SciPy's `ttest_rel(A, B)` and `ttest_ind(A, B[:5],
    /// equal_var=False)`.
    #[test]
    fn the_tests_agree_with_scipy() {
        for (difference, expected) in [
            (Difference::paired(&A, &B, 0.02), [0.010389335789, 0.048697498543, 0.224635834790]),
            (
                Difference::independent(&A, &B[..5], 0.1),
                [0.034734655999, 0.011758474418, 0.246241525582],
            ),
        ] {
            let finding = findings(&[difference])[0];
            let (low, high) = finding.interval.unwrap();
            for (found, expected) in [finding.p_adjusted.unwrap(), low.ln(), high.ln()]
                .into_iter()
                .zip::<[f64; 3]>(expected)
            {
                assert!((found - expected).abs() < 1e-9, "{found} {expected}");
            }
        }
        assert_eq!(adjusted(&[0.5, 0.03125, 0.125, 0.140625]), [0.5, 0.125, 0.375, 0.375]);
    }

    #[test]
    fn no_spread_and_one_round_are_handled() {
        let verdict = |a: &[f64], b: &[f64]| {
            findings(&[Difference::paired(a, b, 0.02), Difference::independent(a, b, 0.1)])
                .iter()
                .map(|finding| finding.verdict)
                .collect::<Vec<_>>()
        };
        assert_eq!(verdict(&[1.0; 3], &[1.0; 3]), [Verdict::Equivalent; 2]);
        assert_eq!(verdict(&[1.0; 3], &[2.0; 3]), [Verdict::Slower; 2]);
        assert_eq!(verdict(&[1.0], &[2.0]), [Verdict::Inconclusive; 2]);
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn swapping_rivals_mirrors_the_finding(
            logs in prop::collection::vec((0.0..0.3, 0.0..0.1), 2..12),
        ) {
            let (a, b): (Vec<f64>, Vec<f64>) = logs.into_iter().unzip();
            let finding = |a: &[f64], b: &[f64]| findings(&[Difference::paired(a, b, 0.02)])[0];
            let (forward, back) = (finding(&a, &b), finding(&b, &a));
            prop_assert!((forward.speedup * back.speedup - 1.0).abs() < 1e-12);
            prop_assert_eq!(forward.verdict == Verdict::Faster, back.verdict == Verdict::Slower);
        }

        #[test]
        fn the_rounds_asked_for_settle_it(mean in 0.03..0.1, spread in 0.1..0.2) {
            let finding = |rounds: u64| {
                let logs: Vec<f64> =
                    [mean + spread, mean - spread].repeat(rounds.div_ceil(2) as usize);
                findings(&[Difference::paired(&logs, &vec![0.0; logs.len()], 0.02)])[0]
            };
            prop_assert_eq!(finding(finding(6).rounds_needed.unwrap()).verdict, Verdict::Faster);
        }
    }
}
