//! Sums in double-double precision, for references.

/// A sum that carries its rounding errors, and the sum S of its terms' magnitudes.
///
/// This is Dot2 of Ogita, Rump and Oishi, "Accurate sum and dot product" (2005).
#[derive(Clone, Copy, Default)]
pub struct Sum {
    high: f64,
    low: f64,
    pub magnitude: f64,
}

impl Sum {
    /// Wraps a sum that was worked out some other way.
    pub fn of(value: f64, magnitude: f64) -> Self {
        Self { high: value, low: 0.0, magnitude }
    }

    /// Adds the terms of another sum.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        let magnitude = self.magnitude + other.magnitude;
        self.add(other.high);
        (self.low, self.magnitude) = (self.low + other.low, magnitude);
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.merge(other);
        self
    }

    #[inline]
    pub fn add(&mut self, term: f64) {
        let high = self.high + term;
        let absorbed = high - self.high;
        self.low += (self.high - (high - absorbed)) + (term - absorbed);
        self.high = high;
        self.magnitude += term.abs();
    }

    #[inline]
    pub fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(product);
        // Factors of 26 bits, as all f32 values are, multiply exactly; and `mul_add` is a slow
        // call where the target has no FMA.
        if (a.to_bits() | b.to_bits()) & ((1 << 27) - 1) != 0 {
            self.low += a.mul_add(b, -product);
        }
    }

    #[inline]
    pub fn value(self) -> f64 {
        self.high + self.low
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Stream;

    #[test]
    fn products_that_cancel_in_f64_sum_as_in_exact_arithmetic() {
        let mut random = Stream::new(1, "sum").part(0);
        for _ in 0..200 {
            let (mut sum, mut exact) = (Sum::default(), 0i128);
            for _ in 0..20 {
                let [a, b] = [(); 2].map(|()| random.below(1 << 40) as i128);
                sum.add_product(a as f64, b as f64);
                sum.add_product(-(a as f64), (b + 1) as f64);
                exact -= a;
            }
            assert_eq!(sum.value(), exact as f64);
        }
    }
}
