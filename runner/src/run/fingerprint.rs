//! A case's fingerprint is a hash of everything that its result depends on. `--resume` reuses a
//! result only if that is unchanged.

use super::Record;
use crate::base::hash;
use crate::data::FileCache;
use crate::plan::{CaseGroup, Rival};
use crate::workloads::Source;

/// Gives the records of a group's cases their fingerprints. It reads the problem's file whole.
pub fn assign(group: &CaseGroup, records: &mut [Record], timed: bool, files: &mut FileCache) {
    if records.iter().all(|record| record.is_settled() || record.fingerprint.is_some()) {
        return;
    }
    let problem = &group.problem;
    let file =
        if let Source::File { path, .. } = &problem.source { files.hash(path) } else { None };
    let reference = group.reference.iter().flat_map(|case| &case.rival).next();
    let reference = reference.map(Rival::kernel_hash);
    let inputs = (problem.seed, file, problem.workload.fingerprint(), reference, timed);
    for (case, record) in group.cases.iter().zip(records) {
        let Ok(rival @ Rival { device, .. }) = &case.rival else { continue };
        let hardware = (&device.facts.name, &device.facts.driver, device.facts.compute_units);
        let how = (&inputs, case.settings, device.plugin_hash, hardware, device.sanitizers());
        let parts = [&case.id, &rival.kernel_hash(), &format!("{how:?}")];
        record.fingerprint = Some(hash::number(parts));
    }
}
