//! These tests run scans, compaction and sorting on shapes of data that the generators do not make.

use benchrun_api::{Arg, Backend, Scalar};
use proptest::prelude::*;

use super::{buffer, download, integer, launch, seeded, upload};
use crate::Cpu;
use crate::element::{Element, Float};
use crate::memory::Buffer;
use crate::simd::Simd;

const THREADS: usize = 3;

/// Runs an entry whose last argument is an output of `len` elements.
fn output<T: Element>(cpu: &Cpu, entry: &str, mut args: Vec<Arg<Buffer>>, len: usize) -> Vec<T> {
    let z = upload(cpu, &vec![T::from(99).unwrap(); len]);
    args.push(buffer(&z));
    launch(cpu, THREADS, entry, args).unwrap();
    download(cpu, &z)
}

/// Returns small integers, whose sums are exact in any order.
fn values<T: Float>(len: usize) -> Vec<T> {
    (0..len).map(|i| T::from((i * i / 3 % 19) as i32 - 9).unwrap()).collect()
}

fn sums_before<T: Float>(x: &[T]) -> impl Iterator<Item = T> {
    x.iter().scan(T::zero(), |sum, value| Some(std::mem::replace(sum, *sum + *value)))
}

fn check_scans<T: Float>(cpu: &Cpu, lens: &[usize]) {
    let x = values::<T>(lens.iter().sum());
    let input = || buffer(&upload(cpu, &x));
    let whole: Vec<T> = sums_before(&x).zip(&x).map(|(sum, value)| sum + *value).collect();
    assert!(output::<T>(cpu, "scan_sum", vec![input()], x.len()) == whole);

    let (mut offsets, mut wanted) = (vec![0], Vec::new());
    for len in lens {
        wanted.extend(sums_before(&x[wanted.len()..][..*len]));
        offsets.push(wanted.len() as u32);
    }
    let args = vec![buffer(&upload(cpu, &offsets)), input()];
    assert!(output::<T>(cpu, "scan_seg_sum", args, x.len()) == wanted);
}

fn check_filter<T: Float>(cpu: &Cpu, len: usize, threshold: i32, below: bool) {
    let (x, threshold) = (values::<T>(len), T::from(threshold).unwrap());
    let mut bits = [0; 8];
    bits[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&threshold));
    let number = Arg::Scalar(Scalar { ty: T::TYPE, bits: u64::from_le_bytes(bits) });
    let count = upload(cpu, &[u32::MAX]);
    let args = vec![number, integer(below.into()), buffer(&upload(cpu, &x)), buffer(&count)];
    let mut z = output::<T>(cpu, "filter", args, len);
    z.truncate(download::<u32>(cpu, &count)[0] as usize);
    let keeps = |value: &T| if below { *value < threshold } else { *value > threshold };
    assert!(z == Vec::from_iter(x.into_iter().filter(keeps)), "{len} elements");
}

fn check_sort<T: Element + Ord>(cpu: &Cpu, keys: impl Iterator<Item = T>) {
    let mut keys: Vec<T> = keys.collect();
    let args = vec![buffer(&upload(cpu, &keys)), buffer(&upload(cpu, &keys))];
    keys.sort_unstable();
    assert!(output::<T>(cpu, "radix_sort", args, keys.len()) == keys);
}

#[test]
fn threads_share_segments_of_any_length() {
    let cpu = Cpu::open(0).unwrap();
    for lens in [&[][..], &[0, 0], &[0, 5, 40_000, 0, 0, 3, 0], &[20_000, 20_000], &[3; 9000]] {
        check_scans::<f64>(&cpu, lens);
    }
}

#[test]
fn threads_keep_none_some_or_all() {
    let cpu = Cpu::open(0).unwrap();
    for threshold in [-10, 0, 9] {
        check_filter::<f64>(&cpu, 20_011, threshold, false);
    }
}

#[test]
fn keys_sort_whichever_of_their_bits_differ() {
    let cpu = Cpu::open(0).unwrap();
    for len in [0, 33, 3000, 66_000] {
        for mask in [u64::MAX, 0xfff, 0x8000_00ff_8000_000f] {
            let bits = (0..len).map(|i: u64| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) & mask);
            check_sort(&cpu, bits.clone().map(|bits| bits as i64));
            check_sort(&cpu, bits.clone().map(|bits| bits as i32));
            check_sort(&cpu, bits.map(|bits| bits as u32));
        }
    }
}

#[test]
fn keys_sort_however_deep_their_highest_bits_tie() {
    let cpu = Cpu::open(0).unwrap();
    for ties in [3, 9, 150] {
        // Each of the two highest bytes is evenly spread, but they are equal.
        let key = |i: u32| i % 256 * 0x0101_0000 + (i.wrapping_mul(0x9e37_79b9) >> 16);
        check_sort(&cpu, (0..256 * ties).map(key));
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_simd_level_agrees_with_a_plain_loop(
        lens in prop::collection::vec(0..60_usize, 0..8),
        threshold in -10..10,
        below: bool,
    ) {
        for cpu in Simd::all().map(Cpu::new) {
            check_scans::<f32>(&cpu, &lens);
            check_scans::<f64>(&cpu, &lens);
            check_filter::<f32>(&cpu, lens.iter().sum(), threshold, below);
            check_filter::<f64>(&cpu, lens.iter().sum(), threshold, below);
        }
    }
}
