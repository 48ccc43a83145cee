//! Runs the cases. A batch of problems is made and validated, and then timed in rounds.
//!
//! One thing runs at a time: the runner generates, judges and draws only while the workers wait.

mod contest;
mod dataset;
mod dump;
mod heat;
mod journal;
mod loaded_problem;
mod measure;
mod pairing;
pub mod peaks;
mod pool;
mod probing;
mod progress;
mod recheck;
mod record;
mod reference;
mod refill;
mod schedule;
mod standby;
mod variations;
mod verify;

use std::path::Path;

pub use dump::write_case;
pub use journal::{Journal, RunStamp};
pub use record::{Record, RoundTimes};

use crate::base::{interrupt, linux};
use crate::data::{FileCache, MemoryUse};
use crate::plan::CaseGroup;
use loaded_problem::{LoadedProblem, likely_bytes};
use pool::WorkerPool;
use progress::Progress;

pub struct Options<'a> {
    /// The cases of a run that is not timed are only validated.
    pub timed: bool,
    pub dump: Option<&'a Path>,
}

/// Returns what became of each case of each group.
pub fn run(groups: &[CaseGroup], options: &Options, journal: &mut Journal) -> Vec<Vec<Record>> {
    let mut records: Vec<Vec<Record>> =
        groups.iter().map(|group| group.cases.iter().map(Record::new).collect()).collect();
    let (progress, mut files) = (Progress::new(groups, options.timed), FileCache::default());
    let (most_bytes, most_arrays) =
        (batch_bytes(groups), linux::raise_file_limit().min(20_000) / 2);
    let has_room = |used: MemoryUse, group| {
        used.arrays < most_arrays && used.bytes as f64 + likely_bytes(group) <= most_bytes
    };

    let cases = groups.iter().flat_map(|group| &group.cases);
    let gate_claims = cases.filter(|case| !case.columns.revision.is_empty()).count();

    let mut waiting = groups.iter().zip(&mut records).peekable();
    while waiting.peek().is_some() && !interrupt::requested() {
        let (mut batch, mut pool) = (Vec::new(), WorkerPool::default());
        let mut used = MemoryUse::default();
        while !interrupt::requested()
            && let Some((group, records)) =
                waiting.next_if(|(group, _)| batch.is_empty() || has_room(used, group))
        {
            progress.show("checking", &group.cases[0].columns);
            journal.recall(group, records, options.timed, &mut files);
            if let Some(mut loaded) = LoadedProblem::new(group, records, &mut files, used) {
                verify::verify(&mut loaded, &mut pool, options, journal);
                if loaded.awaits_round() {
                    used = loaded.variations.memory_beside(&loaded.timed);
                    batch.push(loaded);
                }
            }
            progress.advance(group.cases.len());
        }
        drop(pool);
        measure::Timer {
            options,
            progress: &progress,
            journal,
            gate_claims,
            standby: Default::default(),
        }
        .measure(&mut batch);
    }
    // An interrupt leaves some groups unvisited, and an earlier run may have finished them.
    if journal.has_more() {
        waiting.for_each(|(group, into)| journal.recall(group, into, options.timed, &mut files));
    }
    records.iter_mut().flatten().for_each(Record::cut_short);
    records
}

/// Returns how much memory a batch may hold. Each batch starts its own workers, which costs
/// seconds, so problems share one as long as the run stays within four times its largest problem.
/// Checking a problem also takes a probe and a worker's copies, so that much is left free.
fn batch_bytes(groups: &[CaseGroup]) -> f64 {
    const SPARE_BYTES: f64 = (224 << 20) as f64;
    let limit = linux::usable_memory() as f64 / 4.0;
    let fitting = || groups.iter().filter(|group| likely_bytes(group) < limit);
    let largest = fitting().map(likely_bytes).fold(0.0, f64::max);
    let checking = |group: &CaseGroup| likely_bytes(group) + 2.0 * group.problem.operand_bytes();
    SPARE_BYTES + 4.0 * largest - fitting().map(checking).fold(0.0, f64::max)
}
