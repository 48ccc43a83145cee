//! Runs the cases: a batch of problems is made and validated, then timed in rounds.
//!
//! One thing runs at a time. The runner generates, judges and draws only while workers wait.

mod dump;
mod held;
mod journal;
mod measure;
pub mod peaks;
mod pool;
mod progress;
mod record;
mod verify;

use std::path::Path;

pub use dump::write_case;
pub use journal::{Journal, Stamp};
pub use record::{CUT_SHORT, Record};

use crate::base::{interrupt, linux};
use crate::data::Array;
use crate::plan::Group;
use held::Held;
use pool::Pool;
use progress::Progress;

pub struct Options<'a> {
    /// Otherwise the cases are only validated.
    pub timed: bool,
    pub dump: Option<&'a Path>,
}

/// What became of each case of each group.
pub fn run(groups: &[Group], options: &Options, journal: &mut Journal) -> Vec<Vec<Record>> {
    let mut records: Vec<Vec<Record>> =
        groups.iter().map(|group| group.cases.iter().map(Record::new).collect()).collect();
    let progress = Progress::new(groups, options.timed);
    let (batch_bytes, file_limit) = (batch_bytes(groups), linux::raise_file_limit());

    let mut waiting = groups.iter().zip(&mut records).peekable();
    while waiting.peek().is_some() && !interrupt::requested() {
        let (mut batch, mut pool) = (Vec::new(), Pool::default());
        let has_room = |group: &Group| {
            let (arrays, bytes) = Array::live();
            bytes as f64 + Held::likely_bytes(group) <= batch_bytes
                && arrays < file_limit.min(20_000) / 2
        };
        while let Some((group, records)) = waiting
            .next_if(|(group, _)| !interrupt::requested() && (batch.is_empty() || has_room(group)))
        {
            progress.show("checking", &group.cases[0].columns);
            journal.recall(group, records, options.timed);
            if let Some(mut held) = Held::make(group, records) {
                verify::verify(&mut held, &mut pool, options, journal);
                if held.records.iter().any(Record::awaits_round) {
                    batch.push(held);
                }
            }
            progress.advance(group.cases.len());
        }
        drop(pool);
        measure::measure(&mut batch, &progress, journal);
    }
    // An interrupt leaves some groups unvisited, of which an earlier run may know.
    if journal.has_more() {
        waiting.for_each(|(group, records)| journal.recall(group, records, options.timed));
    }
    records.iter_mut().flatten().for_each(Record::cut_short);
    records
}

/// Each batch starts its own workers, which costs seconds, so problems share one as far as the run
/// stays within four times its largest problem. Checking a problem takes a probe and a worker's
/// copies besides what is held, so that much is left free.
fn batch_bytes(groups: &[Group]) -> f64 {
    const SPARE_BYTES: f64 = (224 << 20) as f64;
    let fitting = || {
        groups
            .iter()
            .filter(|group| Held::likely_bytes(group) < linux::usable_memory() as f64 / 4.0)
    };
    let largest = fitting().map(Held::likely_bytes).fold(0.0, f64::max);
    let checking = |group: &Group| Held::likely_bytes(group) + 2.0 * group.problem.operand_bytes();
    SPARE_BYTES + 4.0 * largest - fitting().map(checking).fold(0.0, f64::max)
}
