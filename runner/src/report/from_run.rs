//! Makes a report's rows from what a run recorded.

use std::collections::HashMap;

use super::row::{Costs, Origin, Outcome, REPORT_VERSION, Rates, Row, Time};
use crate::base::outcome::Status;
use crate::base::stats::{self, Sorted};
use crate::base::text;
use crate::plan::{self, Case, CaseColumns, Shard, Split};
use crate::run::peaks::Peaks;
use crate::run::{Record, Stamp};
use crate::spec::Cache;
use crate::workloads::{Problem, Source};

/// What all the rows of one run share.
pub struct RunFacts {
    stamp: Stamp,
    shard: Option<(Shard, Split)>,
    /// The flags, other than `--file`, that a command needs to make the same cases.
    flags: Vec<String>,
    replaces_files: bool,
}

impl RunFacts {
    pub fn new(
        stamp: Stamp,
        flags: Vec<String>,
        replaces_files: bool,
        shard: Option<(Shard, Split)>,
    ) -> Self {
        Self { stamp, shard, flags, replaces_files }
    }

    pub fn row(
        &self,
        problem: &Problem,
        case: &Case,
        record: &Record,
        peaks: &HashMap<String, Peaks>,
    ) -> Row {
        let (rival, stamp) =
            (case.rival.as_ref().ok(), record.stamp.as_ref().unwrap_or(&self.stamp));
        let is_timed = record.is_timed();
        let time = if is_timed { time(record) } else { Time::default() };
        let costs = if is_timed { costs(record) } else { Costs::default() };
        let per_second = |amount: Option<u64>, unit: f64| {
            Some(amount? as f64 / time.median_s.filter(|seconds| *seconds > 0.0)? / unit)
        };
        let (flops, bytes) =
            (record.work.and_then(|work| work.flops), record.work.map(|work| work.bytes));
        let mut row = Row {
            case: case.columns.clone(),
            outcome: self.outcome(problem, case, record),
            costs: Costs { device_bytes: record.device_bytes, ..costs },
            rates: Rates {
                flops,
                bytes,
                nnz: record.work.and_then(|work| work.nnz),
                gflops: per_second(flops, 1e9),
                gbytes_per_s: per_second(bytes, 1e9),
                items_per_s: per_second(record.work.map(|work| work.items), 1.0),
                ..Rates::default()
            },
            time,
            origin: Origin {
                case_id: case.id.clone(),
                spec: case.spec.display().to_string().into(),
                seed: problem.seed,
                kernel_hash: rival.map(|rival| rival.kernel_hash()).unwrap_or_default(),
                run_id: stamp.run_id.clone(),
                shard: self
                    .shard
                    .as_ref()
                    .map(|(shard, _)| shard.to_string().into())
                    .unwrap_or_default(),
                split: self
                    .shard
                    .as_ref()
                    .map(|(_, split)| split.to_string().into())
                    .unwrap_or_default(),
                started: stamp.started.clone(),
                host: (&stamp.host).into(),
                driver: rival.map_or("", |rival| &rival.device.facts.driver).into(),
                benchrun_version: env!("CARGO_PKG_VERSION").into(),
                report_version: REPORT_VERSION,
            },
        };
        if let Some(rival) = rival.filter(|_| is_timed) {
            let cache_bytes =
                if case.cache == Cache::Warm { rival.device.facts.cache_bytes } else { 0 };
            add_peaks(
                &mut row,
                problem,
                peaks.get(&rival.device.id).unwrap_or(&Peaks::default()),
                cache_bytes,
            );
        }
        row
    }

    fn outcome(&self, problem: &Problem, case: &Case, record: &Record) -> Outcome {
        let passed = if problem.workload.custom().is_some_and(|custom| !custom.validates) {
            Status::Unchecked
        } else {
            Status::Ok
        };
        let status = record.failure.as_ref().map_or(passed, |failure| failure.status);
        let mut remarks = match &record.failure {
            // A row stays on one line, and a compiler's log within what a spreadsheet's cell holds.
            Some(failure) => {
                vec![format!(
                    "{:.2000}",
                    text::join(
                        failure.message.lines().map(str::trim).filter(|line| !line.is_empty()),
                        LINE_BREAK
                    )
                )]
            }
            None => record.notes.clone(),
        };
        let samples = || record.rounds.iter().flatten();
        match samples().filter(|sample| sample.throttled).count() {
            throttled if throttled > 0 && status.ran() => remarks.push(format!(
                "the device's clock was throttled in {throttled} of {} samples",
                samples().count()
            )),
            _ if status.failed() && record.work.is_some() => {
                remarks.push(format!("{REPEAT}{}", self.command_for(problem, case, record)))
            }
            _ => {}
        }
        let errors = record.errors.filter(|_| passed == Status::Ok);
        let finite = |figure: f64| Some(figure).filter(|figure| figure.is_finite());
        Outcome {
            status,
            message: remarks.join("; ").into(),
            tolerance: (&record.rule).into(),
            max_abs_error: errors.and_then(|errors| finite(errors.largest)),
            error_ratio: errors.and_then(|errors| finite(errors.ratio)),
        }
    }

    /// The command that runs this case alone.
    fn command_for(&self, problem: &Problem, case: &Case, record: &Record) -> String {
        let (mut words, mut id) = (
            vec!["benchrun".into(), "check".into(), case.spec.display().to_string()],
            case.id.clone(),
        );
        // It passed every check, so only timing it will show the fault again.
        if record.verified {
            words[1] = "run".into();
            words.extend(["-o".into(), "-".into()]);
        }
        if let (Source::File { path, .. }, true) = (&problem.source, self.replaces_files) {
            words.push(format!("--file={}", path.display()));
            id = CaseColumns {
                input: (&plan::file_labels([path])[path]).into(),
                ..case.columns.clone()
            }
            .id();
        }
        words.extend(self.flags.iter().cloned());
        let quoted = words.iter().map(|word| shlex::try_quote(word).unwrap_or_default());
        format!("{} --only case_id={id}", text::join(quoted, " "))
    }
}

/// Stands between the lines of a compiler's log in a `message`.
pub const LINE_BREAK: &str = " ¶ ";

/// Starts the end of a failed row's `message`.
pub const REPEAT: &str = "repeat with: ";

/// Fills the columns about peaks, and notes why the roofline may not apply.
fn add_peaks(row: &mut Row, problem: &Problem, peaks: &Peaks, cache_bytes: u64) {
    let (rates, median_s) = (&mut row.rates, row.time.median_s.unwrap_or(0.0));
    rates.launch_floor_s = peaks.launch_floor_s;
    rates.peak_gbytes_per_s = peaks.bytes_per_s.map(|peak| peak / 1e9);
    rates.peak_gflops = peaks.flops_per_s.get(&problem.element).map(|peak| peak / 1e9);
    // A transfer is bound by the link, which is not measured.
    if problem.workload.about().name != "block-copy" {
        let share = |rate: Option<f64>, peak: Option<f64>| Some(100.0 * rate? / peak?);
        let of_arithmetic = share(rates.gflops, rates.peak_gflops).unwrap_or(0.0);
        rates.pct_of_peak = share(rates.gbytes_per_s, rates.peak_gbytes_per_s)
            .map(|of_bandwidth| of_bandwidth.max(of_arithmetic));
    }
    let note = if peaks.launch_floor_s.is_some_and(|floor| median_s < 2.0 * floor) {
        "the launch dominates: an empty one takes over half as long"
    } else if row.costs.device_bytes.is_some_and(|bytes| bytes <= cache_bytes) {
        "the data fits in cache, so the rate can pass the memory's peak"
    } else {
        return;
    };
    row.outcome.message =
        text::join([&*row.outcome.message, note].iter().filter(|part| !part.is_empty()), "; ")
            .into();
}

fn time(record: &Record) -> Time {
    let medians: Vec<f64> = record
        .rounds
        .iter()
        .map(|round| stats::median(round.iter().map(|sample| sample.time_s)))
        .collect();
    let (rounds, all) = (
        Sorted::new(medians.clone()),
        Sorted::new(record.rounds.iter().flatten().map(|sample| sample.time_s)),
    );
    let (ci95_low_s, ci95_high_s) = rounds.median_interval().unzip();
    let [min_s, p05_s, p95_s, max_s] =
        [0.0, 0.05, 0.95, 1.0].map(|share| Some(all.quantile(share)));
    Time {
        samples: Some(all.len()),
        rounds: Some(rounds.len()),
        median_s: Some(rounds.quantile(0.5)),
        ci95_low_s,
        ci95_high_s,
        mean_s: Some(all.mean()),
        stddev_s: all.standard_deviation(),
        min_s,
        p05_s,
        p95_s,
        max_s,
        outliers: Some(all.outliers()),
        round_medians_s: text::join(medians.iter().map(|median| format!("{median:e}")), " "),
    }
}

fn costs(record: &Record) -> Costs {
    let medians =
        record.rounds.iter().map(|round| stats::median(round.iter().map(|sample| sample.wall_s)));
    Costs {
        wall_median_s: Some(stats::median(medians)),
        setup_s: Some(record.costs.conversion_s + record.costs.loaded.setup_s),
        build_s: record.costs.loaded.build_s,
        upload_s: Some(record.costs.loaded.upload_s),
        download_s: Some(record.costs.download_s),
        device_bytes: None,
    }
}
