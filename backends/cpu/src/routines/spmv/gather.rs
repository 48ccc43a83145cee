//! This module loads x at several columns, after one vector comparison has checked them all.
#![allow(unsafe_code)]

use std::array;
use std::ptr::read_volatile;

use num_traits::PrimInt;

use crate::element::Float;
use crate::simd::Simd;

/// Returns whether `columns` are consecutive.
#[inline(always)]
pub fn are_consecutive<const N: usize>(simd: Simd, columns: &[u32; N]) -> bool {
    const { assert!(N.is_multiple_of(8)) };
    // This uses intrinsics, because the compiler would see that the first lane always matches, and
    // test the rest piecemeal.
    #[cfg(target_arch = "x86_64")]
    if simd.vector_bytes() >= 32 {
        use std::arch::x86_64::*;
        // SAFETY: vectors this wide mean that the processor has AVX2, and each load is one chunk.
        return unsafe {
            let first = _mm256_set1_epi32(columns[0] as i32);
            let mut steps = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let mut strays = _mm256_setzero_si256();
            for chunk in columns.as_chunks::<8>().0 {
                let starts = _mm256_sub_epi32(_mm256_loadu_si256(chunk.as_ptr().cast()), steps);
                strays = _mm256_or_si256(strays, _mm256_xor_si256(starts, first));
                steps = _mm256_add_epi32(steps, _mm256_set1_epi32(8));
            }
            _mm256_testz_si256(strays, strays) == 1
        };
    }
    let _ = simd;
    // The lanes are folded, because comparing two arrays would call `memcmp`.
    (0..N).fold(true, |run, lane| run & (columns[lane].wrapping_sub(lane as u32) == columns[0]))
}

/// Returns `x`, with zero in each lane whose bit of `mask` is clear.
#[inline(always)]
pub fn masked<T: Float>(simd: Simd, x: &[T; 8], mask: u32) -> [T; 8] {
    // This uses intrinsics, because the compiler would test the bits one by one.
    #[cfg(target_arch = "x86_64")]
    if simd.vector_bytes() >= 32 {
        use std::arch::x86_64::*;
        let (mut kept, lanes) = (*x, 32 / size_of::<T>());
        for (vector, kept) in kept.chunks_exact_mut(lanes).enumerate() {
            let bits: [u32; 8] = array::from_fn(|word| 1 << (vector * lanes + word * lanes / 8));
            // SAFETY: vectors this wide mean that the processor has AVX2, and `kept` is one vector
            // of floats, for which any bits are valid.
            unsafe {
                let (bits, place) =
                    (_mm256_loadu_si256(bits.as_ptr().cast()), kept.as_mut_ptr().cast());
                let set = _mm256_cmpeq_epi32(
                    _mm256_and_si256(_mm256_set1_epi32(mask as i32), bits),
                    bits,
                );
                _mm256_storeu_si256(place, _mm256_and_si256(_mm256_loadu_si256(place), set));
            }
        }
        return kept;
    }
    let _ = simd;
    array::from_fn(|lane| if mask >> lane & 1 == 1 { x[lane] } else { T::zero() })
}

/// A gather holds `N` columns and a vector x that is known to be long enough for all of them.
#[derive(Clone, Copy)]
pub struct Gather<'a, T, const N: usize, C = u32> {
    x: &'a [T],
    columns: &'a [C; N],
}

impl<'a, T: Copy, const N: usize, C: PrimInt + Into<u32>> Gather<'a, T, N, C> {
    #[inline(always)]
    pub fn new(x: &'a [T], columns: &'a [C; N]) -> Self {
        let len = C::from(x.len());
        let limit = len.unwrap_or(C::max_value());
        let inside = columns.iter().fold(true, |inside, column| inside & (*column < limit));
        assert!(inside || len.is_none(), "a column lies past the end of x");
        Self { x, columns }
    }

    /// Returns x at a lane's column. The loads are volatile, or the compiler would merge them into
    /// a gather instruction or extract the columns from the compared vector. Both are slower.
    #[inline(always)]
    pub fn get(self, lane: usize) -> T {
        // SAFETY: the first pointer is a reference, and `new` found every column within `x`.
        unsafe {
            let column: u32 = read_volatile(&self.columns[lane]).into();
            self.x.as_ptr().add(column as usize).read_volatile()
        }
    }

    /// Returns x at the eight columns from `first` on.
    #[inline(always)]
    pub fn lanes(self, first: usize) -> [T; 8] {
        macro_rules! lanes {
            ($($lane:literal)*) => { [$(self.get(first + $lane)),*] };
        }
        lanes!(0 1 2 3 4 5 6 7)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "past the end of x")]
    fn a_column_just_past_the_end_is_refused() {
        Gather::new(&[1.0, 2.0], &[0u32, 1, 2, 0]);
    }
}
