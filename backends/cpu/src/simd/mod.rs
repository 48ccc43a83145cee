//! SIMD chosen at run time.
//!
//! [`vectorize!`] compiles plain loops once for each level. [`with_lanes!`] does the same for code
//! that the compiler cannot vectorise alone, such as gathers. Only what is inlined into the body
//! gets the level's instructions, so the functions that it calls are `#[inline(always)]`.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "baseline.rs")]
mod arch;
mod portable;

use std::env;

use benchrun_api::{ErrorKind, Result};

use crate::host;
pub use portable::Portable;

/// Caps the level, to compare levels or to test a lower one.
const CAP_VARIABLE: &str = "BENCHRUN_CPU_SIMD";

pub const LANES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Portable,
    Avx2,
    Avx512,
}

impl Level {
    const ALL: [Self; 3] = [Self::Portable, Self::Avx2, Self::Avx512];

    fn name(self) -> &'static str {
        ["portable", "avx2", "avx512"][self as usize]
    }
}

/// A level that this processor has. The `unsafe` code relies on that, so the fields are private.
#[derive(Clone, Copy, Debug)]
pub struct Simd {
    level: Level,
    fast_gathers: bool,
}

impl Simd {
    pub fn from_environment() -> Result<Self> {
        Self::capped(&env::var_os(CAP_VARIABLE).unwrap_or_default().to_string_lossy())
    }

    /// The best level up to the one named, or the best of all if the name is empty.
    pub fn capped(name: &str) -> Result<Self> {
        let is_cap = |level: &Level| name.is_empty() || name.eq_ignore_ascii_case(level.name());
        let cap = Level::ALL.into_iter().rfind(is_cap).ok_or_else(|| {
            let names = Level::ALL.map(Level::name).join(", ");
            ErrorKind::Unavailable
                .because(format!("{CAP_VARIABLE} is `{name}`; unset it or use one of {names}"))
        })?;
        Ok(Self { level: cap.min(arch::best_level()), fast_gathers: host::gathers_are_fast() })
    }

    /// Every level that this processor has, with each way to gather.
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        let levels = Level::ALL.into_iter().filter(|level| *level <= arch::best_level());
        levels.flat_map(|level| [false, true].map(|fast_gathers| Self { level, fast_gathers }))
    }

    pub fn name(self) -> &'static str {
        self.level.name()
    }

    pub fn vector_bytes(self) -> usize {
        16 << self.level as usize
    }

    pub fn level(self) -> Level {
        self.level
    }

    #[inline(always)]
    pub fn on_avx2<T: HasLanes, R>(self, work: impl FnOnce(T::Avx2) -> R) -> R {
        assert!(self.level >= Level::Avx2);
        // SAFETY: the processor has `self.level`.
        unsafe { arch::on_avx2::<T, R>(self.fast_gathers, work) }
    }

    #[inline(always)]
    pub fn on_avx512<T: HasLanes, R>(self, work: impl FnOnce(T::Avx512) -> R) -> R {
        assert!(self.level >= Level::Avx512);
        // SAFETY: the processor has `self.level`.
        unsafe { arch::on_avx512::<T, R>(self.fast_gathers, work) }
    }
}

/// `with_lanes!(simd, T, |lanes| body)` runs `body` with the level's [`Lanes`] of `T`.
macro_rules! with_lanes {
    ($simd:expr, $element:ty, |$lanes:pat_param| $body:expr) => {
        match $simd.level() {
            $crate::simd::Level::Portable => {
                let $lanes = $crate::simd::Portable;
                $body
            }
            $crate::simd::Level::Avx2 => $simd.on_avx2::<$element, _>(
                #[inline(always)]
                |$lanes| $body,
            ),
            $crate::simd::Level::Avx512 => $simd.on_avx512::<$element, _>(
                #[inline(always)]
                |$lanes| $body,
            ),
        }
    };
}

/// `vectorize!(simd, body)` runs `body` as compiled for the level.
macro_rules! vectorize {
    ($simd:expr, $body:expr) => {
        $crate::simd::with_lanes!($simd, f32, |_| $body)
    };
}

pub(crate) use {vectorize, with_lanes};

/// Operations on [`LANES`] values of `T`. Having one proves that the processor has its level.
pub trait Lanes<T>: Copy {
    type Vector: Copy;

    fn zero(self) -> Self::Vector;

    fn load(self, values: &[T; LANES]) -> Self::Vector;

    fn to_array(self, vector: Self::Vector) -> [T; LANES];

    /// `x` at each index. An index out of range panics or gives the last element.
    fn gather(self, x: &[T], indices: &[u32; LANES]) -> Self::Vector;

    /// Zeroes all but the first `count` lanes. `count` is at most [`LANES`].
    fn keep_first(self, vector: Self::Vector, count: usize) -> Self::Vector;

    /// `a * b + c`, fused where the level can.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    fn sum(self, vector: Self::Vector) -> T;
}

/// Names the [`Lanes`] of a type at each level.
pub trait HasLanes: Sized {
    type Avx2: Lanes<Self> + From<arch::Avx2>;
    type Avx512: Lanes<Self> + From<arch::Avx512>;
}

/// Starts loading the cache line of `items[index]`. The index may be out of range.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    arch::prefetch(items.as_ptr().wrapping_add(index).cast());
}
