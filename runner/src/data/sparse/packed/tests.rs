use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::data::Stream;
use crate::data::sparse::{Entry, generate, layout};

fn packed(matrix: &Csr) -> Operands {
    layout::convert("packed-ell", matrix).unwrap()
}

/// Returns the columns and values that each row multiplies, by the rules that the manual gives.
pub fn rows_of(layout: &Operands) -> Vec<Vec<(usize, f64)>> {
    let word = |name: &str, at: usize| layout.array(name).get(at) as usize;
    let index = |at: usize| word("indices", at);
    let half = |first: usize, lane: usize| index(first + lane / 2) >> (lane % 2 * 16) & 0xffff;
    let mut rows = vec![Vec::new(); layout.count_of("rows")];
    let mut writers = vec![0; rows.len()];
    for window in 0..layout.count_of("windows") {
        for slice in word("window_slices", window)..word("window_slices", window + 1) {
            let [start, first, count, kind] =
                array::from_fn(|at| word("slice_heads", 4 * slice + at));
            let row = |lane| match kind / 4 {
                0 => first + lane,
                1 => first + half(start, lane),
                _ => first,
            };
            for row in (0..count).map(row) {
                assert!(
                    (word("window_rows", window)..word("window_rows", window + 1)).contains(&row)
                );
                writers[row] += 1;
            }
            let words = start + if kind / 4 == 1 { 16 } else { 0 };
            for (at, entry) in
                (word("slice_offsets", slice)..word("slice_offsets", slice + 1)).enumerate()
            {
                let (slot, lane) = (at / 32, at % 32);
                let column = match kind % 4 {
                    0 => index(words + 2 * slot) + lane,
                    1 => index(words + 17 * slot) + half(words + 17 * slot + 1, lane),
                    _ => index(words + at),
                };
                assert!(column < layout.count_of("cols"));
                let is_masked = kind % 4 == 0 && index(words + 2 * slot + 1) >> lane & 1 == 0;
                let value = layout.array("values").get(entry);
                if is_masked || (lane >= count && kind / 4 != 2) {
                    assert_eq!(value, 0.0);
                } else {
                    rows[row(lane)].push((column, value));
                }
            }
        }
    }
    assert!(writers.iter().all(|count| *count == 1));
    rows
}

/// Returns the kinds of its slices.
fn check(matrix: &Csr) -> BTreeSet<u32> {
    let layout = packed(matrix);
    for (row, mut read) in rows_of(&layout).into_iter().enumerate() {
        let entries: Vec<_> = matrix.row(row).collect();
        for (column, value) in read.split_off(entries.len()) {
            assert!(value == 0.0 && entries.last().is_none_or(|last| last.0 == column));
        }
        assert_eq!(read, entries);
    }
    let padding = matrix.nnz() / 2 + layout.count_of("windows") * SLICE * LONGEST_SORTED;
    assert!(layout.count_of("stored") <= matrix.nnz() + padding);
    assert_eq!(layout.bytes(), layout::footprint("packed-ell", matrix).bytes(matrix.element()));
    layout.array("slice_heads").slice::<u32>().chunks(HEAD_WORDS).map(|head| head[3]).collect()
}

fn matrix(rows: u32, cols: u32, places: impl Iterator<Item = (u32, u32)>) -> Csr {
    let entries = (1..).zip(places).map(|(at, (row, col))| Entry { row, col, value: at.into() });
    Csr::from_entries(rows as usize, cols as usize, vec![entries.collect()])
}

#[test]
fn each_pattern_gets_the_slices_that_suit_it() {
    let stream = || Stream::new(1, "matrix");
    let stencil = generate::poisson_2d(100, stream()).unwrap();
    assert!(check(&stencil).contains(&0));
    assert!(Packing::new(&stencil).words() < stencil.nnz() / 8);
    for (cols, coding) in [(60_000, 1), (9_000_000, 2)] {
        let kinds =
            |rows, lengths| check(&generate::random(rows, cols, lengths, stream()).unwrap());
        assert_eq!(kinds(64, [9, 9]), [coding].into());
        assert!(kinds(9000, [0, 5]).contains(&(4 + coding)));
        assert_eq!(kinds(3, [100, 200]), [8 + coding].into());
    }
}

#[test]
fn offsets_are_narrow_up_to_65535() {
    for (gap, kind) in [(65_535, 1), (65_536, 2)] {
        let places = (0..32).map(|row| (row, 7 + row % 2 * gap));
        assert_eq!(check(&matrix(32, 70_000, places)), [kind].into());
    }
}

#[test]
fn one_huge_row_and_no_entries_take_little_padding() {
    check(&matrix(20_000, 70_000, (0..70_000).map(|col| (41, col))));
    check(&matrix(20_000, 1, std::iter::empty()));
}

proptest! {
    #![proptest_config(crate::base::seeded())]

    #[test]
    fn bands_with_holes_and_strays_are_read_back(
        rows in 1..200u32,
        cols in prop_oneof![1..300u32, 60_000..200_000u32],
        bands in prop::collection::vec((-40..40i32, 2..60u32), 0..6),
        strays in prop::collection::vec((any::<u32>(), any::<u32>(), 1..100u32, 1..3000u32), 0..5),
    ) {
        let banded = bands.iter().flat_map(|&(shift, hole)| {
            let kept = (0..rows).filter(move |row| row % hole != 1);
            kept.filter_map(move |row| Some((row, row.checked_add_signed(shift)?)))
        });
        let stray = strays.iter().flat_map(|&(row, col, count, gap)| {
            (0..count).map(move |at| (row % rows, (col % cols + at * gap) % cols))
        });
        check(&matrix(rows, cols, banded.filter(|(_, col)| *col < cols).chain(stray)));
    }
}
