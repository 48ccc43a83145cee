//! These tests cover what the runner's checks do not reach: the lower SIMD levels, odd numbers of
//! threads, and non-temporal stores.

use std::array;

use benchrun_api::{Arg, Backend, Scalar, Type};
use proptest::prelude::*;

use super::{buffer, download, integer, launch, seeded, upload};
use crate::Cpu;
use crate::element::Float;
use crate::memory::Buffer;
use crate::simd::{Simd, vectorize};

/// Returns small integers with no short period, whose sums are exact in any order.
fn integers(len: usize, seed: usize) -> Vec<f32> {
    (0..len).map(|index| ((index * index + seed * index) % 1009 % 7) as f32 - 3.0).collect()
}

fn number<T: Float>(value: f64) -> Scalar {
    let mut bits = 0;
    let bytes = &mut bytemuck::bytes_of_mut(&mut bits)[..size_of::<T>()];
    bytes.copy_from_slice(bytemuck::bytes_of(&T::from(value).unwrap()));
    Scalar { ty: T::TYPE, bits }
}

fn count(value: usize) -> Scalar {
    Scalar { ty: Type::I64, bits: value as u64 }
}

/// Runs `entry` on three threads at every level, and gives each level's `N` outputs of `len`.
fn run<T: Float, const N: usize>(
    entry: &str,
    scalars: &[Scalar],
    inputs: &[&[T]],
    len: usize,
) -> Vec<[Vec<T>; N]> {
    let at_level = |simd| {
        let cpu = Cpu::new(simd);
        let outputs = array::from_fn(|_| upload(&cpu, &vec![T::nan(); len]));
        let inputs = inputs.iter().map(|input| buffer(&upload(&cpu, input)));
        let args = scalars
            .iter()
            .copied()
            .map(Arg::Scalar)
            .chain(inputs)
            .chain(outputs.iter().map(buffer));
        launch(&cpu, 3, entry, args.collect()).unwrap();
        outputs.map(|output| download(&cpu, &output))
    };
    Simd::all().map(at_level).collect()
}

fn expect(entry: &str, scalars: &[Scalar], inputs: &[&[f32]], expected: &[f32]) {
    for [output] in run(entry, scalars, inputs, expected.len()) {
        assert!(output == expected, "{entry}");
    }
}

#[test]
fn blocks_past_the_cache_arrive_whether_aligned_or_not() {
    for (simd, skip) in Simd::all().flat_map(|simd| [(simd, 0), (simd, 1)]) {
        let memory = Buffer::new(1024).unwrap();
        let all: &mut [u32] = &mut memory.write();
        let blocks = all[skip..][..176].as_chunks_mut::<16>().0;
        let numbers = |block| array::from_fn(|lane| (16 * block + lane + 1) as u32);
        vectorize!(simd, |simd| simd.write_blocks(blocks, true, numbers));
        assert!(all[skip..].iter().copied().take(177).eq((1..=176).chain([0])), "{simd:?}");
    }
}

#[test]
fn maps_reach_every_element() {
    let (x, y) = (integers(30_011, 1), integers(30_011, 2));
    let axpy = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| 0.5 * x + y));
    expect("axpy", &[number::<f32>(0.5)], &[&x, &y], &axpy);
    let flipped = Vec::from_iter(x.iter().map(|x| 2.0 - x));
    expect("fma_peak", &[count(3), number::<f32>(-1.0), number::<f32>(2.0)], &[&x], &flipped);
}

/// Each thread has several leaves, and more short segments than there are streams.
#[test]
fn folds_reach_every_stream_and_leaf() {
    let n = 800_011;
    let (x, y) = (integers(n, 1), integers(n, 2));
    let dot = x.iter().zip(&y).map(|(x, y)| x * y).sum();
    expect("dot", &[n, 0, 1].map(count), &[&x, &y], &[dot]);
    expect("asum", &[n, 0, 1].map(count), &[&x], &[x.iter().map(|x| x.abs()).sum()]);
    for length in [5, 16, 100, 16_016, 16_017] {
        let sums = Vec::from_iter(x.chunks(length).map(|run| run.iter().sum()));
        expect("segment_sums", &[count(length)], &[&x], &sums);
    }
}

/// With so little volatility an option is worth what it is in the money, so the prices depend on
/// the sign of the logarithm and on the exponential of a huge argument.
#[test]
fn options_without_risk_cost_their_payoff() {
    fn check<T: Float>() {
        let of = |number: f64| T::from(number).unwrap();
        let strikes = Vec::from_iter((1..100).map(|strike| of(strike.into())));
        let (spots, years) = (vec![of(30.0); 99], vec![of(10.0); 99]);
        let scalars = [number::<T>(0.05), number::<T>(1e-6)];
        for [call, put] in run("black_scholes", &scalars, &[&spots, &strikes, &years], 99) {
            for (index, strike) in strikes.iter().enumerate() {
                let gain = of(30.0) - *strike * of(-0.5).exp();
                let allowed = of(4.0) * T::epsilon() * (of(30.0) + *strike);
                assert!((call[index] - gain.max(T::zero())).abs() <= allowed);
                assert!((put[index] + gain.min(T::zero())).abs() <= allowed);
            }
        }
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn a_slice_past_its_vector_is_refused() {
    let cpu = Cpu::open(0).unwrap();
    let vectors = [&[1f32; 8][..], &[0.0]].map(|data| buffer(&upload(&cpu, data)));
    let args = [4, 2, 2].map(integer).into_iter().chain(vectors).collect();
    assert!(launch(&cpu, 1, "fold_sum", args).unwrap_err().message.contains("within its vectors"));
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn segments_may_span_threads(n in 40_000usize..60_000, scale in 0..17, extra in 0usize..3) {
        let (x, y, length) = (integers(n, 1), integers(n, 2), (1usize << scale) + extra);
        let products = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| x * y));
        let sums = Vec::from_iter(products.chunks(length).map(|run| run.iter().sum()));
        expect("segment_dots", &[count(length)], &[&x, &y], &sums);
    }

    #[test]
    fn slices_skip_what_lies_between(n in 0usize..60_000, offset in 0usize..5, stride in 1usize..4) {
        let mut x = vec![f32::NAN; offset + n * stride];
        let values = integers(n, 3);
        x[offset..].iter_mut().step_by(stride).zip(&values).for_each(|(slot, value)| *slot = *value);
        let scalars = [n, offset, stride].map(count);
        expect("asum", &scalars, &[&x], &[values.iter().map(|value| value.abs()).sum()]);
    }
}
