//! These tests cover buffers, arguments and threads.

use std::panic::{AssertUnwindSafe, catch_unwind};

use benchrun_api::{Backend, Device};
use proptest::prelude::*;

use super::{buffer, download, integer, launch, seeded, upload};
use crate::Cpu;
use crate::memory::Buffer;
use crate::simd::Simd;

#[test]
fn buffers_are_aligned() {
    for bytes in [1, 4097, 3 << 20] {
        let start = Buffer::new(bytes).unwrap().read::<u8>().as_ptr().addr();
        assert_eq!(start % 256, 0);
    }
}

#[test]
fn a_buffer_past_the_address_space_is_refused() {
    assert!(Buffer::new(usize::MAX).is_err_and(|error| error.message.contains("smaller size")));
}

#[test]
fn fill_and_copy_reach_every_element() {
    let cpu = Cpu::open(0).unwrap();
    let data: Vec<i32> = (0..100_003).collect();
    let (source, destination) = (upload(&cpu, &data), upload(&cpu, &data[1..]));
    launch(&cpu, 3, "@copy", vec![buffer(&destination), buffer(&source)]).unwrap();
    assert_eq!(download::<i32>(&cpu, &destination), data[..100_002]);
    launch(&cpu, 3, "@fill", vec![buffer(&source), integer(-7)]).unwrap();
    cpu.evict_cache().unwrap();
    assert_eq!(download::<i32>(&cpu, &source), [-7; 100_003]);
}

#[test]
fn wrong_arguments_are_explained() {
    let cpu = Cpu::open(0).unwrap();
    let (short, long) = (upload(&cpu, &[1u8]), upload(&cpu, &[1u8, 2]));
    for (entry, args, expected) in [
        ("@copy", vec![buffer(&long), buffer(&long)], "which is also argument 2"),
        ("@copy", vec![buffer(&long), buffer(&short)], "source is shorter"),
        ("@fill", vec![buffer(&long), integer(256)], "cannot take (u8 buffer, i64)"),
        ("spmv_ell", vec![], "pass (usize, u32 buffer, f32 buffer,"),
        ("softmax", vec![], "no routine `softmax`"),
    ] {
        let message = launch(&cpu, 1, entry, args).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_simd_cap_lowers_the_level_or_lists_the_names() {
    assert_eq!(Simd::capped("Portable").unwrap().name(), "portable");
    assert!(Simd::capped("sse").unwrap_err().message.contains("portable, avx2, avx512"));
}

#[test]
fn a_panic_on_any_thread_ends_the_launch() {
    let pool = Cpu::open(0).unwrap().pool(Some(2)).unwrap();
    for faulty in [0, 1 << 20] {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            pool.with_team(|team| team.even(2 << 20, 1).map(|part| assert_ne!(part.start, faulty)))
        }));
        assert!(outcome.is_err());
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn weighted_parts_cover_the_items_and_share_the_cost(
        costs in prop::collection::vec(1usize << 20..9 << 20, 4..40),
    ) {
        let before = |item: usize| costs[..item].iter().sum::<usize>();
        let pool = Cpu::open(0).unwrap().pool(Some(3)).unwrap();
        let parts = pool.with_team(|team| team.weighted(costs.len(), before).map(|part| part));
        prop_assert_eq!(parts.len(), 3);
        prop_assert!(parts.iter().cloned().flatten().eq(0..costs.len()));
        let limit = before(costs.len()) / 3 + costs.iter().max().unwrap() + 3;
        prop_assert!(parts.iter().all(|part| before(part.end) - before(part.start) <= limit));
    }
}
