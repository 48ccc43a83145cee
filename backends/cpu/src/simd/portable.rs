//! Lanes as arrays, which the compiler maps to the target's baseline, such as SSE2 or NEON.

use std::array::from_fn;

use num_traits::Float;

use super::{LANES, Lanes};

#[derive(Clone, Copy)]
pub struct Portable;

impl<T: Float> Lanes<T> for Portable {
    type Vector = [T; LANES];

    #[inline(always)]
    fn zero(self) -> [T; LANES] {
        [T::zero(); LANES]
    }

    #[inline(always)]
    fn load(self, values: &[T; LANES]) -> [T; LANES] {
        *values
    }

    #[inline(always)]
    fn to_array(self, vector: [T; LANES]) -> [T; LANES] {
        vector
    }

    #[inline(always)]
    fn gather(self, x: &[T], indices: &[u32; LANES]) -> [T; LANES] {
        let mut lanes = [T::zero(); LANES];
        for (lane, index) in lanes.iter_mut().zip(indices) {
            *lane = x[*index as usize];
        }
        lanes
    }

    #[inline(always)]
    fn keep_first(self, vector: [T; LANES], count: usize) -> [T; LANES] {
        from_fn(|lane| if lane < count { vector[lane] } else { T::zero() })
    }

    #[inline(always)]
    fn mul_add(self, a: [T; LANES], b: [T; LANES], c: [T; LANES]) -> [T; LANES] {
        from_fn(|lane| a[lane] * b[lane] + c[lane])
    }

    #[inline(always)]
    fn sum(self, v: [T; LANES]) -> T {
        ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
    }
}
