//! The derived allowances for sums, and the values of exact probes. `docs/workloads.md` gives the
//! reasons.

use super::Bound;
use crate::data::{Element, Sum};

/// What is known of a sum's terms, which decides how its error grows with their number k.
#[derive(Clone, Copy, PartialEq)]
pub enum Terms {
    /// Nothing: the worst case for any order, to first order in k*u.
    Any,
    /// Their signs are independent. Partial sums then grow as the root of k, and k errors add in
    /// quadrature, so the bound need not grow.
    RandomSigns,
    /// They are generated, and of one sign. This leaves room for the drift of one accumulator.
    OneSign,
}

/// 0.1% in f32. A kernel whose error passes it is too inaccurate, however long the sum.
const CAP: f64 = 16384.0;

impl Terms {
    pub fn rule(self) -> &'static str {
        match self {
            Self::Any => "min(k+1,2^14)*u*S",
            Self::RandomSigns => "min(k+1,16)*u*S",
            Self::OneSign => "min(k+1,16+k/8,2^14)*u*S",
        }
    }

    /// The bound on a sum of `k` terms. Each may also have been flushed to zero.
    #[inline]
    pub fn bound(self, sum: Sum, k: usize, element: Element) -> Bound {
        let k = k as f64;
        let factor = match self {
            Self::Any => CAP,
            Self::RandomSigns => 16.0,
            Self::OneSign => CAP.min(16.0 + k / 8.0),
        };
        let allowance = factor.min(k + 1.0) * element.roundoff() * sum.magnitude
            + k * element.smallest_normal();
        Bound { expected: sum.value(), magnitude: sum.magnitude, allowance }
    }
}

/// The largest magnitude for `k` integer terms of random sign whose partial sums should stay
/// within 2^24, where f32 is exact: that is then over 13 standard deviations away.
pub fn exact_term_limit(k: usize) -> usize {
    ((1 << 21) as f64 / (k.max(1) as f64).sqrt()).clamp(1.0, 1024.0) as usize
}

/// The same limit for each of two factors.
pub fn exact_factor_limit(k: usize) -> usize {
    exact_term_limit(k).isqrt()
}
