//! Who is best at each problem, and how the devices compare over all of them.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{Comparison, judge, problems};
use crate::base::text;
use crate::plan::CaseColumns;
use crate::report::Row;

/// The outcome of one problem, among its rivals that are `ok` and timed.
pub struct Standing<'a> {
    /// This rival has the least median.
    pub fastest: &'a Row,
    /// These others cannot be called slower than the fastest.
    pub tied: Vec<&'a Row>,
    /// The fastest leads by at least this factor, if it has rivals and is alone at the top.
    pub lead: Option<f64>,
    /// These are the fastest rivals of each device.
    pub by_device: Vec<&'a Row>,
}

pub struct Overview<'a> {
    pub standings: Vec<Standing<'a>>,
    pub devices: Vec<&'a str>,
}

pub(super) fn fastest<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<&'a Row> {
    let timed = rows.filter_map(|row| Some((row, row.checked_time()?)));
    timed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(row, _)| row)
}

impl<'a> Overview<'a> {
    /// The rows must be [`sort`](super::sort)ed.
    pub fn of(rows: &[&'a Row], margin: Option<f64>) -> Self {
        let timed: Vec<&Row> =
            rows.iter().copied().filter(|row| row.checked_time().is_some()).collect();
        let against_fastest = problems(&timed).flat_map(|rivals| {
            rivals.iter().copied().zip(std::iter::repeat(fastest(rivals.iter().copied())))
        });
        let comparisons = judge(against_fastest.collect(), margin);
        let standings: Vec<_> =
            comparisons.chunk_by(Comparison::shares_problem).filter_map(Standing::of).collect();
        // The problem with the most devices gives their order.
        let fullest = standings.iter().max_by_key(|standing| standing.by_device.len());
        let best = fullest.into_iter().chain(&standings).flat_map(|standing| &standing.by_device);
        let devices: IndexSet<&str> = best.map(|row| &*row.case.device_id).collect();
        Self { devices: devices.into_iter().collect(), standings }
    }

    /// Returns the cases that cannot be called slower than their problem's fastest.
    pub fn best(&self) -> HashSet<&'a CaseColumns> {
        self.standings.iter().flat_map(|standing| standing.best()).map(|row| &row.case).collect()
    }

    /// Describes the geometric mean of each device's speed over the first one's, taking each one's
    /// fastest rival, over the problems that all of them ran.
    pub fn in_words(&self) -> Option<String> {
        let ran_on_all = |standing: &&Standing| standing.by_device.len() == self.devices.len();
        let shared: Vec<_> = self.standings.iter().filter(ran_on_all).collect();
        let mean_log = |device: &str| {
            let times = shared.iter().filter_map(|standing| standing.on(device)?.checked_time());
            times.map(f64::ln).sum::<f64>() / shared.len() as f64
        };
        let has_contest = self.devices.len() > 1 && !shared.is_empty();
        let (first, others) = self.devices.split_first().filter(|_| has_contest)?;
        let speed = |device| text::figure((mean_log(first) - mean_log(device)).exp());
        let speeds =
            others.iter().map(|device| format!("{device} runs at {} times", speed(device)));
        let problems = text::count(shared.len(), "problem");
        Some(format!(
            "{} the speed of {first}, as a geometric mean of each device's best over the {problems} that all of them ran.",
            text::join(speeds, " and ")
        ))
    }
}

impl<'a> Standing<'a> {
    /// The comparisons set each rival against the fastest.
    fn of(rivals: &[Comparison<'a>]) -> Option<Self> {
        let best = rivals[0].baseline?;
        let others = || rivals.iter().filter(|rival| !std::ptr::eq(rival.row, best));
        let tied: Vec<_> =
            others().filter(|rival| !rival.is_slower()).map(|rival| rival.row).collect();
        let leads = others().filter_map(|rival| Some(1.0 / rival.finding?.speedup));
        let lead = leads.reduce(f64::min).filter(|_| tied.is_empty());
        let devices = rivals.chunk_by(|a, b| a.row.case.device_id == b.row.case.device_id);
        let by_device = devices.filter_map(|on| fastest(on.iter().map(|it| it.row))).collect();
        Some(Self { fastest: best, tied, lead, by_device })
    }

    fn on(&self, device: &str) -> Option<&'a Row> {
        self.by_device.iter().copied().find(|row| &*row.case.device_id == device)
    }

    fn best(&self) -> impl Iterator<Item = &'a Row> {
        std::iter::once(self.fastest).chain(self.tied.clone())
    }

    /// Names the winner, or up to `most` of those tied for best, with `between` each.
    pub fn names(&self, most: usize, between: &str) -> String {
        let names = text::join(self.best().take(most).map(|row| row.case.rival_name()), between);
        match self.tied.len() + 1 {
            1 => names,
            count if count <= most => format!("tie: {names}"),
            count => format!("tie of {count}: {names}{between}..."),
        }
    }
}
