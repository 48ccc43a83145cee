//! Random values that are the same on every machine and in every release.
//!
//! The distributions are written here because `rand` may change its own between versions.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// A named source of random values, in independent parts that threads can draw from at once.
#[derive(Clone, Copy)]
pub struct Stream(u64);

impl Stream {
    pub fn new(seed: u64, name: &str) -> Self {
        Self(crate::base::hash::number([&seed.to_le_bytes(), name.as_bytes()]))
    }

    pub fn part(self, index: usize) -> Random {
        let mut generator = ChaCha8Rng::seed_from_u64(self.0);
        generator.set_stream(index as u64);
        Random(generator)
    }
}

pub struct Random(ChaCha8Rng);

impl Random {
    /// Returns the generator as it will be after this many calls of [`Self::uniform`] or
    /// [`Self::below`].
    pub fn ahead(&self, draws: usize) -> Self {
        let mut generator = self.0.clone();
        generator.set_word_pos(generator.get_word_pos() + 2 * draws as u128);
        Self(generator)
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        self.0.fill_bytes(bytes);
    }

    #[inline]
    fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    #[inline]
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        let unit = (self.bits() >> 11) as i64 as f64 / (1u64 << 53) as f64;
        low + (high - low) * unit
    }

    /// Returns an integer from 0 to `limit - 1`.
    #[inline]
    pub fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.bits()) * limit as u128) >> 64) as usize
    }

    /// Returns 1 or -1.
    #[inline]
    pub fn sign(&mut self) -> f64 {
        f64::from((self.0.next_u32() & 2) as i32 - 1)
    }

    /// Returns an integer of random sign, with a magnitude from 1 to `largest`.
    #[inline]
    pub fn nonzero(&mut self, largest: usize) -> f64 {
        let bits = self.0.next_u32();
        let magnitude = ((u64::from(bits) * largest as u64) >> 32) as i64 + 1;
        (magnitude * (i64::from(bits & 2) - 1)) as f64
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
