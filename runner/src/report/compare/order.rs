//! One order for rows, so that a comparison does not depend on how a file was sorted.

use crate::data::Element;
use crate::device::BUILT_IN;
use crate::report::Row;
use crate::workloads;

/// Before vendors' and users' kernels.
const FIRST_KERNELS: [&str; 3] = ["native", "cpu-shaped", "gpu-shaped"];

/// A name's place among the known ones, then its words and numbers in turn, so that 64 comes
/// before 256.
type Key<'a> = (usize, Vec<(&'a [u8], u64)>, &'a str);

fn key<'a>(name: &'a str, known: &[impl AsRef<str>]) -> Key<'a> {
    let pieces = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let pieces = pieces.map(|piece| {
        std::str::from_utf8(piece)
            .ok()
            .and_then(|digits| digits.parse().ok())
            .map_or((piece, 0), |number| (&[][..], number))
    });
    match known.iter().position(|other| other.as_ref() == name) {
        Some(place) => (place, Vec::new(), name),
        None => (usize::MAX, pieces.collect(), name),
    }
}

/// By problem and then by rival, each in the catalogue's order.
pub fn sort<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a Row> {
    let names: Vec<_> = workloads::ALL.iter().map(|workload| workload.about().name).collect();
    let (types, backends) = (
        Element::ALL.map(|element| element.to_string()),
        Vec::from_iter(BUILT_IN.iter().map(|(name, _)| *name)),
    );
    let mut rows: Vec<&Row> = rows.into_iter().collect();
    rows.sort_by_cached_key(|&row| {
        let (case, any) = (&row.case, [""]);
        let workload = key(&case.workload, &names);
        let formats =
            workloads::ALL.get(workload.0).map_or(&[][..], |workload| workload.about().formats);
        let problem = [
            workload,
            key(&case.input, &any),
            key(&case.size, &any),
            key(&case.element, &types),
            key(&case.options, &any),
            key(&case.cache, &["warm"]),
        ];
        let rival = [
            key(&case.backend, &backends),
            key(&case.device_id, &any),
            key(&case.format, formats),
            key(&case.kernel, &FIRST_KERNELS),
            key(&case.tuning, &any),
        ];
        Box::new((problem, rival))
    });
    rows
}
