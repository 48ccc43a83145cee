//! Lanes for AVX2 with FMA, and for AVX-512.
//!
//! An [`Avx2`] or [`Avx512`] is made only inside a function compiled for that level. So a method
//! of one may use the level's instructions, which the safety comments call "the token".

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{HasLanes, LANES, Lanes, Level, Portable};

pub fn best_level() -> Level {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !has!("avx2", "fma", "bmi1", "bmi2", "popcnt") {
        Level::Portable
    } else if has!("avx512f", "avx512vl", "avx512bw", "avx512dq") {
        Level::Avx512
    } else {
        Level::Avx2
    }
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
pub fn on_avx2<T: HasLanes, R>(fast_gathers: bool, work: impl FnOnce(T::Avx2) -> R) -> R {
    work(Avx2 { fast_gathers }.into())
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512vl,avx512bw,avx512dq")]
pub fn on_avx512<T: HasLanes, R>(fast_gathers: bool, work: impl FnOnce(T::Avx512) -> R) -> R {
    work(Avx512(Avx2 { fast_gathers }).into())
}

#[inline(always)]
pub fn prefetch(address: *const i8) {
    // SAFETY: every x86-64 has SSE, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[derive(Clone, Copy)]
pub struct Avx2 {
    fast_gathers: bool,
}

#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

impl From<Avx512> for Avx2 {
    #[inline(always)]
    fn from(wider: Avx512) -> Self {
        wider.0
    }
}

impl HasLanes for f32 {
    type Avx2 = Avx2;
    /// Eight of them fill only 256 bits.
    type Avx512 = Avx2;
}

impl HasLanes for f64 {
    type Avx2 = Avx2;
    type Avx512 = Avx512;
}

impl Avx2 {
    /// `indices` clamped into `x`, unless separate loads are faster or the instruction's signed
    /// indices cannot span `x`.
    #[inline(always)]
    fn gather_indices<T>(self, x: &[T], indices: &[u32; LANES]) -> Option<__m256i> {
        let last = x.len().wrapping_sub(1);
        if !self.fast_gathers || last > i32::MAX as usize {
            return None;
        }
        // SAFETY: the token.
        Some(unsafe { _mm256_min_epu32(cast(*indices), _mm256_set1_epi32(last as i32)) })
    }

    #[inline(always)]
    fn sum_four(self, vector: __m256d) -> f64 {
        // SAFETY: the token.
        unsafe {
            let two =
                _mm_add_pd(_mm256_castpd256_pd128(vector), _mm256_extractf128_pd::<1>(vector));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
    }
}

/// The methods that only reinterpret bits.
macro_rules! conversions {
    ($element:ty, $vector:ty) => {
        type Vector = $vector;

        #[inline(always)]
        fn zero(self) -> $vector {
            self.load(&[0.0 as $element; LANES])
        }

        #[inline(always)]
        fn load(self, values: &[$element; LANES]) -> $vector {
            cast(*values)
        }

        #[inline(always)]
        fn to_array(self, vector: $vector) -> [$element; LANES] {
            cast(vector)
        }
    };
}

/// A mask for the first `count` lanes, as a window on ones followed by zeros.
#[inline(always)]
fn mask<I: Copy>(ones_then_zeros: &[[I; LANES]; 2], count: usize) -> [I; LANES] {
    let window = &ones_then_zeros.as_flattened()[LANES - count.min(LANES)..];
    *window.first_chunk().expect("the window ends among the zeros")
}

impl Lanes<f32> for Avx2 {
    conversions!(f32, __m256);

    #[inline(always)]
    fn gather(self, x: &[f32], indices: &[u32; LANES]) -> __m256 {
        match self.gather_indices(x, indices) {
            // SAFETY: the token, and the indices are inside `x`.
            Some(inside) => unsafe { _mm256_i32gather_ps::<4>(x.as_ptr(), inside) },
            None => cast(Portable.gather(x, indices)),
        }
    }

    #[inline(always)]
    fn keep_first(self, vector: __m256, count: usize) -> __m256 {
        // SAFETY: the token.
        unsafe { _mm256_and_ps(vector, cast(mask(&[[-1i32; LANES], [0; LANES]], count))) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        // SAFETY: the token.
        unsafe { _mm256_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn sum(self, vector: __m256) -> f32 {
        // SAFETY: the token.
        unsafe {
            let four =
                _mm_add_ps(_mm256_castps256_ps128(vector), _mm256_extractf128_ps::<1>(vector));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
}

impl Lanes<f64> for Avx2 {
    conversions!(f64, [__m256d; 2]);

    #[inline(always)]
    fn gather(self, x: &[f64], indices: &[u32; LANES]) -> [__m256d; 2] {
        let Some(inside) = self.gather_indices(x, indices) else {
            return cast(Portable.gather(x, indices));
        };
        let [low, high]: [__m128i; 2] = cast(inside);
        // SAFETY: the token, and the indices are inside `x`.
        unsafe {
            [_mm256_i32gather_pd::<8>(x.as_ptr(), low), _mm256_i32gather_pd::<8>(x.as_ptr(), high)]
        }
    }

    #[inline(always)]
    fn keep_first(self, vector: [__m256d; 2], count: usize) -> [__m256d; 2] {
        let [low, high]: [__m256d; 2] = cast(mask(&[[-1i64; LANES], [0; LANES]], count));
        // SAFETY: the token.
        unsafe { [_mm256_and_pd(vector[0], low), _mm256_and_pd(vector[1], high)] }
    }

    #[inline(always)]
    fn mul_add(self, a: [__m256d; 2], b: [__m256d; 2], c: [__m256d; 2]) -> [__m256d; 2] {
        // SAFETY: the token.
        unsafe { [_mm256_fmadd_pd(a[0], b[0], c[0]), _mm256_fmadd_pd(a[1], b[1], c[1])] }
    }

    #[inline(always)]
    fn sum(self, vector: [__m256d; 2]) -> f64 {
        // SAFETY: the token.
        self.sum_four(unsafe { _mm256_add_pd(vector[0], vector[1]) })
    }
}

impl Lanes<f64> for Avx512 {
    conversions!(f64, __m512d);

    #[inline(always)]
    fn gather(self, x: &[f64], indices: &[u32; LANES]) -> __m512d {
        match self.0.gather_indices(x, indices) {
            // SAFETY: the token, and the indices are inside `x`.
            Some(inside) => unsafe { _mm512_i32gather_pd::<8>(inside, x.as_ptr()) },
            None => cast(Portable.gather(x, indices)),
        }
    }

    #[inline(always)]
    fn keep_first(self, vector: __m512d, count: usize) -> __m512d {
        // SAFETY: the token.
        unsafe { _mm512_maskz_mov_pd(_bzhi_u32(0xff, count as u32) as u8, vector) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512d, b: __m512d, c: __m512d) -> __m512d {
        // SAFETY: the token.
        unsafe { _mm512_fmadd_pd(a, b, c) }
    }

    #[inline(always)]
    fn sum(self, vector: __m512d) -> f64 {
        // SAFETY: the token.
        unsafe { _mm512_reduce_add_pd(vector) }
    }
}
