//! A device's ceilings, measured with the built-in kernels that show them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Record;
use super::held::Trial;
use crate::base::outcome::{Attempt, Status};
use crate::base::{interrupt, text};
use crate::data::Element;
use crate::device::Device;
use crate::plan::{Case, Rival};
use crate::spec::{KernelTable, Tolerance};
use crate::worker::{Pace, Worker};
use crate::workloads::{self, OptionValue, Problem, Work};

/// `copy` seldom beats reading alone, so it is left out once the rest has taken this long.
const PATIENCE: Duration = Duration::from_millis(1200);

/// What one device can do at best. A plugin without the kernels has none.
#[derive(Clone, Default)]
pub struct Peaks {
    pub launch_floor_s: Option<f64>,
    pub bytes_per_s: Option<f64>,
    pub flops_per_s: HashMap<Element, f64>,
}

/// Measures each device that timed a case, with its arithmetic peak in the types that it ran.
pub fn measure<'a>(
    cases: impl Iterator<Item = ((&'a Problem, &'a Case), &'a Record)>,
    tables: &[Arc<KernelTable>],
) -> HashMap<String, Peaks> {
    let mut devices: BTreeMap<&str, (&Arc<Device>, Vec<Element>)> = BTreeMap::new();
    for ((problem, case), _) in cases.filter(|(_, record)| record.is_timed()) {
        let Ok(Rival { device, .. }) = &case.rival else { continue };
        let (_, types) = devices.entry(&device.id).or_insert((device, Vec::new()));
        types.extend(
            Some(problem.element).filter(|element| element.is_float() && !types.contains(element)),
        );
    }
    let (mut found, mut trials) = (HashMap::new(), HashMap::new());
    for (device, types) in devices.into_values() {
        let mut peaks = Peaks::default();
        match Worker::open(device, None).and_then(|worker| {
            Gauge { device, tables, worker, trials: &mut trials }.fill(&mut peaks, &types)
        }) {
            Err(failure) if !interrupt::requested() => text::notice(format!(
                "note: not all the peaks of {} could be measured: {failure}",
                device.id
            )),
            _ => {}
        }
        found.insert(device.id.clone(), peaks);
    }
    found
}

struct Gauge<'a> {
    device: &'a Arc<Device>,
    tables: &'a [Arc<KernelTable>],
    worker: Worker,
    /// By workload and type. A CPU's backends have the same cache, and so the same sizes.
    trials: &'a mut HashMap<(&'static str, Element), (u64, Trial)>,
}

impl Gauge<'_> {
    fn fill(mut self, peaks: &mut Peaks, types: &[Element]) -> Attempt<()> {
        let (start, facts) = (Instant::now(), &self.device.facts);
        peaks.launch_floor_s = self
            .time("empty-launch", Element::F32, 1, BTreeMap::new())?
            .map(|(_, seconds)| seconds);
        for &element in types {
            let n = facts.compute_units.max(1) << if facts.is_cpu { 13 } else { 14 };
            let timed =
                self.time("fma-peak", element, n, [("steps", OptionValue::Count(4095))].into())?;
            peaks.flops_per_s.extend(
                timed.map(|(work, seconds)| (element, work.flops.unwrap_or(0) as f64 / seconds)),
            );
        }
        // Several times the cache. An OpenCL GPU does not tell its size.
        let bytes =
            if facts.is_cpu { 3 * facts.cache_bytes } else { 8 * facts.cache_bytes.max(32 << 20) };
        let bytes = bytes.clamp(64 << 20, 512 << 20).min(facts.max_allocation_bytes / 2);
        for (workload, vectors) in [("fold-sum", 1), ("copy", 2)] {
            if peaks.bytes_per_s.is_none() || start.elapsed() < PATIENCE {
                let timed =
                    self.time(workload, Element::F32, bytes / 4 / vectors, BTreeMap::new())?;
                peaks.bytes_per_s = timed
                    .map(|(work, seconds)| work.bytes as f64 / seconds)
                    .into_iter()
                    .chain(peaks.bytes_per_s)
                    .reduce(f64::max);
            }
        }
        Ok(())
    }

    /// The best time of the kernel that suits the device, if there is one, after a checked run.
    fn time(
        &mut self,
        workload: &'static str,
        element: Element,
        n: u64,
        options: BTreeMap<&'static str, OptionValue>,
    ) -> Attempt<Option<(Work, f64)>> {
        let device = self.device;
        let suits = |table: &&Arc<KernelTable>| {
            device.runs(table)
                && table.suits(&device.facts)
                && table.workloads.contains(&workload)
                && table.needs.is_empty()
                && table.takes(element)
        };
        let example = Problem::example(
            workloads::find(workload).map_err(|message| Status::Error.because(message))?,
        );
        let problem = Problem { shape: vec![n], element, options, ..example };
        let rival = |table: &Arc<KernelTable>| Rival {
            device: device.clone(),
            table: table.clone(),
            tuning: table.tunings().swap_remove(0),
            threads: None,
        };
        let Some(rival) = self
            .tables
            .iter()
            .filter(suits)
            .map(rival)
            .find(|rival| !crate::plan::is_ruled_out(rival, &problem))
        else {
            return Ok(None);
        };

        let earlier = self.trials.remove(&(workload, element)).filter(|(size, _)| *size == n);
        let trial = match earlier {
            Some((_, trial)) => trial,
            None => Trial::of(&problem)?,
        };
        let (_, trial) = self.trials.entry((workload, element)).or_insert((n, trial));
        self.worker.load(trial.plan(&rival, &problem, &trial.instance.operands)?)?;
        trial.check(&mut self.worker, Tolerance::DERIVED)?.0.verdict("")?;
        let samples = self.worker.time(Pace {
            warmup: 1,
            samples: 5,
            repeats: if n == 1 { 32 } else { 1 },
            cold: false,
        })?;
        let best = samples
            .iter()
            .map(|sample| sample.time_s)
            .filter(|seconds| *seconds > 0.0)
            .reduce(f64::min);
        Ok(best.map(|seconds| (trial.instance.work, seconds)))
    }
}
