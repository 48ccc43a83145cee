//! Targets with one level, whose baseline already has SIMD, as aarch64 has NEON.

use super::{HasLanes, Level, Portable};

pub type Avx2 = Portable;
pub type Avx512 = Portable;

impl<T: num_traits::Float> HasLanes for T {
    type Avx2 = Portable;
    type Avx512 = Portable;
}

pub fn best_level() -> Level {
    Level::Portable
}

/// # Safety
/// - Nothing: it is `unsafe` only to match its x86 namesake.
pub unsafe fn on_avx2<T: HasLanes, R>(_: bool, work: impl FnOnce(T::Avx2) -> R) -> R {
    work(Portable.into())
}

/// # Safety
/// - As for [`on_avx2`].
pub unsafe fn on_avx512<T: HasLanes, R>(_: bool, work: impl FnOnce(T::Avx512) -> R) -> R {
    work(Portable.into())
}

#[inline(always)]
pub fn prefetch(_: *const i8) {}
