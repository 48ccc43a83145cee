//! Statistics of samples. Every function takes at least one value.

use statrs::distribution::{Binomial, DiscreteCDF};
use statrs::statistics::Statistics;

/// Values in ascending order.
pub struct Sorted(Vec<f64>);

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Sorted::new(values).quantile(0.5)
}

impl Sorted {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Interpolates as NumPy and spreadsheets do, so that users can reproduce it. statrs does not.
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.len() - 1) as f64;
        let (below, above) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        below + (above - below) * place.fract()
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().mean()
    }

    /// Returns the sample standard deviation, which one value does not have.
    pub fn standard_deviation(&self) -> Option<f64> {
        (self.len() > 1).then(|| self.0.iter().std_dev())
    }

    /// Counts the values beyond Tukey's fences, 1.5 interquartile ranges outside the quartiles.
    pub fn outliers(&self) -> usize {
        let (low, high) = (self.quantile(0.25), self.quantile(0.75));
        let fences = low - 1.5 * (high - low)..=high + 1.5 * (high - low);
        self.0.iter().filter(|value| !fences.contains(value)).count()
    }

    /// Returns an interval from order statistics that holds the true median at least 95% of the
    /// time, whatever the distribution. Fewer than six values give none.
    pub fn median_interval(&self) -> Option<(f64, f64)> {
        let below = Binomial::new(0.5, self.len() as u64).ok()?;
        let rank = (0..self.len() as u64).take_while(|&count| below.cdf(count) <= 0.025).count();
        (rank > 0).then(|| (self.0[rank - 1], self.0[self.len() - rank]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn figures_agree_with_numpy() {
        let values = Sorted::new([9.0, 1.0, 2.0, 4.0, 3.0, 50.0]);
        assert_eq!([0.05, 0.5, 0.95].map(|share| values.quantile(share)), [1.25, 3.5, 39.75]);
        assert!((values.standard_deviation().unwrap() - 19.065_675_964_937_61).abs() < 1e-12);
        assert_eq!((values.mean(), values.outliers()), (11.5, 1));
    }

    #[test]
    fn the_interval_takes_the_textbook_ranks() {
        let interval = |count: i32| Sorted::new((1..=count).map(f64::from)).median_interval();
        assert_eq!(
            [5, 6, 9, 20].map(interval),
            [None, Some((1.0, 6.0)), Some((2.0, 8.0)), Some((6.0, 15.0))]
        );
    }

    #[test]
    fn the_interval_covers_the_median_of_a_skewed_distribution() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut skewed = || (f64::from(random.next_u32() as i32) / 2f64.powi(30)).exp();
        let covered = (0..4000).filter(|_| {
            let (low, high) = Sorted::new((0..9).map(|_| skewed())).median_interval().unwrap();
            (low..=high).contains(&1.0)
        });
        assert!((3800..3900).contains(&covered.count()));
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn figures_are_in_order(values in prop::collection::vec(1e-9..1e3, 6..60)) {
            let sorted = Sorted::new(values);
            let (low, high) = sorted.median_interval().unwrap();
            let [least, median, most] = [0.0, 0.5, 1.0].map(|share| sorted.quantile(share));
            prop_assert!([least, low, median, high, most].is_sorted());
            prop_assert!(sorted.outliers() <= sorted.len() / 2);
        }
    }
}
