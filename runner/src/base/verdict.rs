//! The test behind a verdict. It works on the logarithms of round medians, and `docs/method.md`
//! says what it promises.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::stats;

/// A family of comparisons has a false `faster` or `slower` with at most this probability.
const ERROR_RATE: f64 = 0.05;

/// `rounds = "auto"` never takes more rounds than this.
pub const MOST_ROUNDS: usize = 1000;

/// A run that looks at an interval after every round, and stops when it likes what it sees, errs
/// more often than one look does: up to this many times as often, within [`MOST_ROUNDS`].
const COST_OF_LOOKING: f64 = 26.0;

/// Such a run keeps this share of its error rate for one last look, when the budget is spent. The
/// results do not choose that moment, so it has no cost of looking, and it decides close contests.
const SHARE_OF_LAST_LOOK: f64 = 0.5;

/// Yuen's test sets this share of the rounds aside at each end.
const TRIMMED_SHARE: f64 = 0.2;

/// With few rounds, Yuen's test has too few left to say much, so Student's is tried beside it.
const FEW_ROUNDS: usize = 16;

/// A few rounds can agree by chance far better than the next will. So the scatter is taken to
/// include one more deviation, of this size.
const UNSEEN_DEVIATION: f64 = 0.01;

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
    /// This is the baseline's median over this one's.
    pub speedup: f64,
    /// One round gives no interval.
    pub interval: Option<(f64, f64)>,
    pub p_adjusted: Option<f64>,
    pub verdict: Verdict,
    /// The finding rests on this many rounds.
    pub rounds: usize,
    /// About this many rounds would settle an inconclusive verdict, if the figures held.
    pub rounds_needed: Option<u64>,
    /// This is a share, such as 0.02.
    pub margin: f64,
    /// This is about how far one round's ratio strays from the others', as a share.
    pub scatter: f64,
}

/// What one round says of one rival.
#[derive(Clone, Copy)]
pub struct RoundTime {
    pub number: u32,
    pub median_s: f64,
    /// This factor takes out of the median the noise that the rivals shared from turn to turn.
    pub correction: f64,
}

/// What decided the number of a rival's rounds.
#[derive(Clone, Copy, PartialEq)]
pub enum Stopping {
    /// The spec gave the number.
    Planned,
    /// The rounds could end at any time, for what they showed.
    Adaptive,
    /// They could have, but the problem's budget ran out first, in the round of this number.
    BudgetSpent(u32),
}

/// The rounds of one rival.
pub struct Series {
    /// The rounds are in the order of their numbers.
    rounds: Vec<RoundTime>,
    median_s: f64,
    stopping: Stopping,
}

impl Series {
    /// Returns `None` unless there are rounds, and each took some time.
    pub fn new(mut rounds: Vec<RoundTime>, stopping: Stopping) -> Option<Self> {
        rounds.sort_by_key(|round| round.number);
        let is_sound =
            |round: &RoundTime| (round.median_s.ln() + round.correction.ln()).is_finite();
        let median_s = || stats::median(rounds.iter().map(|round| round.median_s));
        let median_s = (!rounds.is_empty() && rounds.iter().all(is_sound)).then(median_s)?;
        Some(Self { rounds, median_s, stopping })
    }

    pub fn median_s(&self) -> f64 {
        self.median_s
    }
}

/// Where some values lie, with what Student's distribution needs to give that an interval.
#[derive(Clone, Copy)]
struct Location {
    centre: f64,
    squared_error: f64,
    freedom: usize,
}

impl Location {
    /// Returns the trimmed mean, with its error from the winsorised variance (Yuen 1974). Where
    /// nothing is trimmed, these are the mean and its usual error. It takes two values or more.
    fn of(mut values: Vec<f64>, trimmed_share: f64) -> Self {
        values.sort_by(f64::total_cmp);
        let cut = (trimmed_share * values.len() as f64) as usize;
        let kept = &values[cut..values.len() - cut];
        let winsorised = values.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let mean = winsorised.clone().sum::<f64>() / values.len() as f64;
        let squares =
            winsorised.map(|value| (value - mean).powi(2)).sum::<f64>() + UNSEEN_DEVIATION.powi(2);
        let (count, freedom) = (kept.len() as f64, kept.len() - 1);
        Self {
            centre: kept.iter().sum::<f64>() / count,
            squared_error: squares / (count * freedom as f64),
            freedom,
        }
    }

    /// Returns the difference of two independent locations, with Welch's degrees of freedom.
    fn minus(self, other: Self) -> Self {
        let squared_error = self.squared_error + other.squared_error;
        let part = |it: Self| (it.squared_error / squared_error).powi(2) / it.freedom as f64;
        let freedom = ((1.0 / (part(self) + part(other))) as usize).max(1);
        Self { centre: self.centre - other.centre, squared_error, freedom }
    }

    fn half_width(self, tail: f64) -> f64 {
        critical_value(self.freedom, tail) * self.squared_error.sqrt()
    }
}

fn student(freedom: usize) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom as f64).expect("there is a degree of freedom")
}

/// Inverting the distribution is slow, and a report asks for the same few values again and again.
fn critical_value(freedom: usize, tail: f64) -> f64 {
    thread_local!(static KNOWN: RefCell<HashMap<(usize, u64), f64>> = RefCell::default());
    let work_out = || -student(freedom).inverse_cdf(tail);
    KNOWN.with_borrow_mut(|known| *known.entry((freedom, tail.to_bits())).or_insert_with(work_out))
}

/// What the rounds say of one rival against a baseline, before it is known how many other
/// comparisons share the error rate.
pub struct Evidence {
    speedup: f64,
    /// Each test has its own estimate of the speedup's logarithm. One round gives none.
    locations: Vec<Location>,
    rounds: usize,
    /// The error rate is divided by this, to pay for the other moments at which the run could end.
    looks: f64,
    /// A difference of up to this share counts as none.
    margin: f64,
}

impl Evidence {
    /// Compares two rivals of one run, on the rounds in which they took turns.
    pub fn paired(baseline: &Series, other: &Series, margin: f64) -> Self {
        let difference = |own: &RoundTime| {
            let place = other.rounds.binary_search_by_key(&own.number, |it| it.number).ok()?;
            let [own, other] = [own, &other.rounds[place]].map(|it| it.median_s * it.correction);
            Some(own.ln() - other.ln())
        };
        let differences: Vec<_> = baseline.rounds.iter().filter_map(difference).collect();
        let looks = match (baseline.stopping, other.stopping) {
            (Stopping::Planned, Stopping::Planned) => 1.0,
            // Rivals that sat some rounds out did so for their results, so they get no last look.
            (Stopping::BudgetSpent(last), _) if differences.len() == last as usize => {
                1.0 / SHARE_OF_LAST_LOOK
            }
            _ => COST_OF_LOOKING / (1.0 - SHARE_OF_LAST_LOOK),
        };
        let locate = |share| Location::of(differences.clone(), share);
        Self { looks, ..Self::new([baseline, other], differences.len(), margin, locate) }
    }

    /// Compares two runs. Neither stopped for what the other showed, so this is one look.
    pub fn independent(baseline: &Series, other: &Series, margin: f64) -> Self {
        let locate = |series: &Series, share| {
            Location::of(series.rounds.iter().map(|it| it.median_s.ln()).collect(), share)
        };
        let rounds = baseline.rounds.len().min(other.rounds.len());
        Self::new([baseline, other], rounds, margin, |share| {
            locate(baseline, share).minus(locate(other, share))
        })
    }

    /// `locate` estimates the logarithm of the speedup, with some share of the rounds trimmed.
    fn new(
        [baseline, other]: [&Series; 2],
        rounds: usize,
        margin: f64,
        locate: impl Fn(f64) -> Location,
    ) -> Self {
        let students = (2..FEW_ROUNDS).contains(&rounds).then_some(0.0);
        let yuens = (TRIMMED_SHARE * rounds as f64 >= 1.0).then_some(TRIMMED_SHARE);
        let locations = students.into_iter().chain(yuens).map(locate).collect();
        Self { speedup: baseline.median_s / other.median_s, locations, rounds, looks: 1.0, margin }
    }

    /// Gives the verdict, where `claims` comparisons share the error rate by Bonferroni's rule.
    pub fn finding(&self, claims: usize) -> Finding {
        let Self { speedup, ref locations, rounds, looks, margin } = *self;
        let correction = 2.0 * looks * (claims.max(1) * locations.len()) as f64;
        let (tail, limit) = (ERROR_RATE / correction, margin.ln_1p());
        let least =
            |figure: &dyn Fn(&Location) -> f64| locations.iter().map(figure).reduce(f64::min);

        // Each test's interval holds, so their common part does. It is then stretched to the ratio of
        // the medians, which keeps it true, and keeps every verdict in step with the times beside it.
        let end = |sign: f64| {
            Some(
                sign * least(&|it| sign * it.centre + it.half_width(tail))?
                    .max(sign * speedup.ln()),
            )
        };
        let interval = end(-1.0).zip(end(1.0));
        let verdict = match interval {
            Some((low, _)) if low > limit => Verdict::Faster,
            Some((_, high)) if high < -limit => Verdict::Slower,
            Some((low, high)) if -limit <= low && high <= limit => Verdict::Equivalent,
            _ => Verdict::Inconclusive,
        };
        let p_value =
            |it: &Location| student(it.freedom).sf(it.centre.abs() / it.squared_error.sqrt());
        let needed = || locations.iter().map(|it| rounds_needed(*it, rounds, limit, tail)).min();
        Finding {
            speedup,
            interval: interval.map(|(low, high)| (low.exp(), high.exp())),
            p_adjusted: least(&|it| (correction * p_value(it)).min(1.0)),
            verdict,
            rounds,
            rounds_needed: (verdict == Verdict::Inconclusive).then(needed).flatten(),
            margin,
            scatter: least(&|it| (it.squared_error * rounds as f64).sqrt()).unwrap_or(0.0),
        }
    }
}

/// Gives the verdicts of one family of comparisons, by Holm's step-down method (1979). Each rival
/// that is found faster or slower leaves its part of the error rate to the others, so those that
/// are far behind do not blur a close contest.
pub fn findings(family: &[Option<Evidence>]) -> Vec<Option<Finding>> {
    let mut findings = vec![None; family.len()];
    let mut open: Vec<_> = (0..family.len()).filter(|&index| family[index].is_some()).collect();
    loop {
        let claims = open.len();
        open.retain(|&index| {
            findings[index] = family[index].as_ref().map(|evidence| evidence.finding(claims));
            findings[index]
                .is_some_and(|it| !matches!(it.verdict, Verdict::Faster | Verdict::Slower))
        });
        if open.len() == claims {
            return findings;
        }
    }
}

/// Returns about how many rounds would shrink a location's interval to one side of the margin.
fn rounds_needed(location: Location, rounds: usize, limit: f64, tail: f64) -> u64 {
    let distance = (location.centre.abs() - limit).abs();
    let is_enough = |more: &usize| {
        let growth = *more as f64 / rounds as f64;
        let freedom = (((location.freedom + 1) as f64 * growth) as usize - 1).min(MOST_ROUNDS);
        Location { squared_error: location.squared_error / growth, freedom, ..location }
            .half_width(tail)
            <= distance
    };
    let mut counts =
        std::iter::successors(Some(rounds + 1), |count| Some(count + count.div_ceil(8)));
    counts.find(|count| is_enough(count) || *count > 1000 * MOST_ROUNDS).unwrap_or(rounds) as u64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn numbered(times: impl Iterator<Item = (u32, f64)>) -> Series {
        let round = |(number, median_s)| RoundTime { number, median_s, correction: 1.0 };
        Series::new(times.map(round).collect(), Stopping::Planned).unwrap()
    }

    fn series(logs: &[f64]) -> Series {
        numbered((1..).zip(logs.iter().map(|log| log.exp())))
    }

    fn paired(baseline: &Series, other: &Series) -> Finding {
        Evidence::paired(baseline, other, 0.02).finding(1)
    }

    /// The expected values come from SciPy's `trim_mean(A, 0.2)` and `ttest_ind(A, B, trim=0.2,
    /// equal_var=False)`. The values are large, so that the unseen deviation does not show.
    #[test]
    fn the_trimmed_test_agrees_with_scipy() {
        let a = Location::of(vec![300.0, 120.0, 250.0, 9410.0, 180.0, 330.0], TRIMMED_SHARE);
        let difference =
            a.minus(Location::of(vec![110.0, 50.0, 140.0, 220.0, 160.0], TRIMMED_SHARE));
        let statistic = difference.centre / difference.squared_error.sqrt();
        assert_eq!((a.centre, difference.freedom), (265.0, 4));
        assert!((statistic - 2.596_112_027).abs() < 1e-6, "{statistic}");
        assert!((critical_value(3, 1e-5) - 47.927_728).abs() < 1e-3);
    }

    #[test]
    fn no_spread_and_one_round_are_handled() {
        let verdicts = |a: &[f64], b: &[f64]| {
            let (a, b) = (series(a), series(b));
            [paired(&a, &b).verdict, Evidence::independent(&a, &b, 0.1).finding(1).verdict]
        };
        assert_eq!(verdicts(&[1.0; 3], &[1.0; 3]), [Verdict::Equivalent; 2]);
        assert_eq!(verdicts(&[1.0; 3], &[2.0; 3]), [Verdict::Slower; 2]);
        assert_eq!(verdicts(&[1.0], &[2.0]), [Verdict::Inconclusive; 2]);
    }

    #[test]
    fn one_wild_round_does_not_hide_a_difference() {
        let slower = series(&[0.1, 0.11, 0.09, -3.0, 0.1, 0.12, 0.1, 0.08, 0.1]);
        assert_eq!(paired(&series(&[0.0; 9]), &slower).verdict, Verdict::Slower);
    }

    #[test]
    fn rivals_that_are_far_behind_do_not_blur_a_close_contest() {
        let leader = series(&[0.0; 6]);
        let behind = |by: f64| {
            Some(Evidence::paired(&leader, &series(&[by - 0.02, by + 0.02].repeat(3)), 0.02))
        };
        let close_beside = |others: f64| {
            let family: Vec<_> = [0.055].into_iter().chain([others; 30]).map(behind).collect();
            findings(&family)[0].unwrap().verdict
        };
        assert_eq!([1.0, 0.0].map(close_beside), [Verdict::Slower, Verdict::Inconclusive]);
    }

    #[test]
    fn the_last_look_is_sharper_but_only_for_rivals_that_had_every_round() {
        let verdict = |stopping| {
            let [baseline, other] = [[0.0, 0.0], [0.02, 0.12]]
                .map(|logs| Series { stopping, ..series(&logs.repeat(13)) });
            paired(&baseline, &other).verdict
        };
        assert_eq!(
            [Stopping::Adaptive, Stopping::BudgetSpent(26), Stopping::BudgetSpent(27)].map(verdict),
            [Verdict::Inconclusive, Verdict::Slower, Verdict::Inconclusive]
        );
    }

    #[test]
    fn rounds_are_paired_by_their_numbers() {
        let drifting = |numbers: &[u32], factor: f64| {
            numbered(numbers.iter().map(|&it| (it, factor * f64::from(it))))
        };
        let finding = paired(&drifting(&[1, 2, 3, 4, 5, 6, 7], 1.0), &drifting(&[1, 2, 6, 7], 2.0));
        assert!(finding.rounds == 4 && finding.interval.unwrap().1 < 0.51, "{finding:?}");
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn swapping_rivals_mirrors_the_finding(logs in prop::collection::vec((0.0..0.3, 0.0..0.1), 2..24)) {
            let (a, b): (Vec<f64>, Vec<f64>) = logs.into_iter().unzip();
            let [forward, back] = [(&a, &b), (&b, &a)].map(|(a, b)| paired(&series(a), &series(b)));
            let ((low, high), (_, back_high)) = (forward.interval.unwrap(), back.interval.unwrap());
            prop_assert!((low * back_high - 1.0).abs() < 1e-9);
            prop_assert!((low * (1.0 - 1e-12)..=high * (1.0 + 1e-12)).contains(&forward.speedup));
            prop_assert_eq!(forward.verdict == Verdict::Faster, back.verdict == Verdict::Slower);
        }

        #[test]
        fn the_rounds_asked_for_are_about_enough(mean in 0.03..0.1, spread in 0.1..0.2) {
            let finding = |rounds: u64| {
                let logs = [mean + spread, mean - spread].repeat(rounds.div_ceil(2) as usize);
                paired(&series(&logs), &series(&vec![0.0; logs.len()]))
            };
            let asked = finding(20).rounds_needed.unwrap_or(20);
            prop_assert_eq!(finding(asked + asked / 10).verdict, Verdict::Faster);
        }
    }
}
