//! These tests multiply matrices whose shapes cross the blocks and let threads help each other.

use benchrun_api::Backend;

use super::{buffer, download, integer, launch, upload};
use crate::Cpu;
use crate::element::Float;
use crate::simd::Simd;

fn check_product<T: Float>(cpu: &Cpu, threads: usize, [m, k, n]: [usize; 3]) {
    // The values are small integers, whose sums are exact in any order.
    let values = |len: usize, period: usize| -> Vec<T> {
        (0..len).map(|i| T::from((i * i / 3 % period) as i32 - 9).unwrap()).collect()
    };
    let (a, b) = (values(m * k, 19), values(k * n, 23));
    let mut wanted = vec![T::zero(); m * n];
    for (a, sums) in a.chunks(k).zip(wanted.chunks_mut(n)) {
        for (a, b) in a.iter().zip(b.chunks(n)) {
            sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += *a * *b);
        }
    }
    let c = upload(cpu, &vec![T::nan(); m * n]);
    let packed = upload(cpu, &vec![T::nan(); threads * (512 << 10) / size_of::<T>()]);
    let mut args = Vec::from([m, k, n].map(|len| integer(len as i64)));
    args.extend([&upload(cpu, &a), &upload(cpu, &b), &c, &packed].map(buffer));
    launch(cpu, threads, "matmul", args).unwrap();
    assert!(download::<T>(cpu, &c) == wanted, "{m} by {k} by {n} on {threads} threads");
}

#[test]
fn products_cross_blocks_at_every_simd_level() {
    for cpu in Simd::all().map(Cpu::new) {
        for shape in [[7, 257, 33], [7, 3, 515]] {
            check_product::<f32>(&cpu, 1, shape);
            check_product::<f64>(&cpu, 1, shape);
        }
    }
}

/// One thread has a panel more than the other, and enough strips to be helped.
#[test]
fn a_strip_takes_each_block_once_whoever_helps() {
    check_product::<f32>(&Cpu::open(0).unwrap(), 2, [97, 290, 129]);
}
