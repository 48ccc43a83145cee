//! These loops move values between the lanes of a vector, which no compiler vectorises by itself.
//!
//! Each does as much as it can with AVX2, perhaps nothing, and the caller does the rest.
#![allow(unsafe_code)]
#![cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]

use crate::element::{Element, Float};
use crate::host::CACHE_LINE;
use crate::simd::Simd;

pub const fn per_line<T>() -> usize {
    CACHE_LINE / size_of::<T>()
}

/// A stream is prefetched this far ahead.
pub const PREFETCH_BYTES: usize = 2048;

pub const fn prefetch_distance<T>() -> usize {
    PREFETCH_BYTES / size_of::<T>()
}

/// Writes inclusive sums on top of `carry`, which it updates, and returns how many.
#[inline(always)]
pub fn scan<T: Element>(simd: Simd, x: &[T], z: &mut [T], carry: &mut T) -> usize {
    #[cfg(target_arch = "x86_64")]
    if simd.vector_bytes() >= avx2::BYTES && x.len() >= per_line::<T>() {
        // SAFETY: every level with vectors this wide has AVX2.
        return unsafe { avx2::scan(x, z, carry) };
    }
    0
}

/// Packs the elements under or over `threshold` into `z`, and may overwrite the rest of `z`.
/// Returns how many it has read, and how many kept.
#[inline(always)]
pub fn pack<T: Float, const BELOW: bool>(
    simd: Simd,
    threshold: T,
    x: &[T],
    z: &mut [T],
) -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if simd.vector_bytes() >= avx2::BYTES {
        // SAFETY: every level with vectors this wide has AVX2 and POPCNT.
        return unsafe { avx2::pack::<T, BELOW>(threshold, x, z) };
    }
    (0, 0)
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use benchrun_api::Type;
    use bytemuck::{bytes_of, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

    use super::prefetch_distance;
    use crate::element::{Element, Float};
    use crate::simd::prefetch;

    pub const BYTES: usize = 32;

    /// For each mask of eight 32-bit lanes, this table has the indices of the set lanes, a byte
    /// each.
    static SET_LANES: [u64; 256] = {
        let (mut table, mut mask) = ([0; 256], 1_usize);
        while mask < table.len() {
            table[mask] = table[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
            mask += 1;
        }
        table
    };

    #[inline(always)]
    fn load<T: Element>(from: &[T]) -> __m256i {
        pod_read_unaligned(cast_slice(from))
    }

    #[inline(always)]
    fn store<T: Element>(to: &mut [T], vector: __m256i) {
        cast_slice_mut(to).copy_from_slice(bytes_of(&vector));
    }

    #[inline(always)]
    fn splat<T: Element>(value: T) -> __m256i {
        load(&[value; BYTES][..BYTES / size_of::<T>()])
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn add<T: Element>(a: __m256i, b: __m256i) -> __m256i {
        match T::TYPE {
            Type::F32 => cast(_mm256_add_ps(cast(a), cast(b))),
            Type::F64 => cast(_mm256_add_pd(cast(a), cast(b))),
            Type::U32 => _mm256_add_epi32(a, b),
            other => unreachable!("no scan is registered for {other:?}"),
        }
    }

    /// Fills each 128-bit half with its last element.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn last_of_halves<T>(vector: __m256i) -> __m256i {
        match size_of::<T>() {
            4 => _mm256_shuffle_epi32::<0b11_11_11_11>(vector),
            _ => _mm256_shuffle_epi32::<0b11_10_11_10>(vector),
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn scan<T: Element>(x: &[T], z: &mut [T], carry: &mut T) -> usize {
        let lanes = BYTES / size_of::<T>();
        let mut carries = splat(*carry);
        for (x, z) in x.chunks_exact(lanes).zip(z.chunks_exact_mut(lanes)) {
            prefetch(x, prefetch_distance::<T>());
            prefetch(z, prefetch_distance::<T>());
            let mut sums = load(x);
            if size_of::<T>() == 4 {
                sums = add::<T>(sums, _mm256_slli_si256::<4>(sums));
            }
            sums = add::<T>(sums, _mm256_slli_si256::<8>(sums));
            let halves = last_of_halves::<T>(sums);
            // The permutation puts the low half's total in the high half, and zeros in the low
            // half.
            sums = add::<T>(sums, _mm256_permute2x128_si256::<0x08>(halves, halves));
            store(z, add::<T>(carries, sums));
            let total = add::<T>(halves, _mm256_permute2x128_si256::<0x01>(halves, halves));
            carries = add::<T>(carries, total);
        }
        *carry = pod_read_unaligned(&bytes_of(&carries)[..size_of::<T>()]);
        x.len() - x.len() % lanes
    }

    #[inline]
    #[target_feature(enable = "avx2,popcnt")]
    pub fn pack<T: Float, const BELOW: bool>(threshold: T, x: &[T], z: &mut [T]) -> (usize, usize) {
        let (lanes, limits) = (BYTES / size_of::<T>(), splat(threshold));
        let (mut read, mut kept) = (0, 0);
        for x in x.chunks_exact(lanes) {
            let Some(output) = z.get_mut(kept..kept + lanes) else { break };
            prefetch(x, prefetch_distance::<T>());
            prefetch(output, prefetch_distance::<T>());
            let values = load(x);
            let (low, high) = if BELOW { (values, limits) } else { (limits, values) };
            // An f64 moves as two 32-bit lanes.
            let mask = _mm256_movemask_ps(match size_of::<T>() {
                4 => _mm256_cmp_ps::<_CMP_LT_OQ>(cast(low), cast(high)),
                _ => cast(_mm256_cmp_pd::<_CMP_LT_OQ>(cast(low), cast(high))),
            }) as u8;
            let order = _mm256_cvtepu8_epi32(cast([SET_LANES[usize::from(mask)], 0]));
            store(output, _mm256_permutevar8x32_epi32(values, order));
            kept += mask.count_ones() as usize * 4 / size_of::<T>();
            read += lanes;
        }
        (read, kept)
    }
}
