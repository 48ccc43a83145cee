//! This radix sort passes over memory twice. The keys go into buckets by their highest bits, and
//! each bucket is then sorted within the cache, a byte at a time from the low end.

use std::slice::IterMut;
use std::sync::{Mutex, PoisonError};
use std::{iter, mem};

use benchrun_api::Result;

use super::checks::require;
use super::lanes;
use crate::element::Element;
use crate::simd::{prefetch, vectorize};
use crate::team::{Team, cut};

/// A bucket of this size fits a core's cache along with its scratch.
const BUCKET_BYTES: usize = 128 << 10;

/// Fewer keys than this are sorted as one bucket.
const MIN_BUCKETED_KEYS: usize = 1 << 16;

/// Threads take the buckets in this many pieces each, so a slow core delays the rest by one piece.
const PIECES_PER_THREAD: usize = 16;

/// Up to this many keys, insertion sort is faster than clearing and summing the counters.
const MAX_INSERTION_KEYS: usize = 32;

/// A window is the bits that three passes of one byte sort by.
const WINDOW_BITS: u32 = 24;

/// Among this many random keys, seldom do more than [`TIE_ROUNDS`] share the same 16 bits.
const MAX_TWO_PASS_KEYS: usize = 40_000;
const TIE_ROUNDS: usize = 4;

/// Insertion sort skips this many keys at once if they are already in order.
const ORDER_CHECK_KEYS: usize = 32;

pub trait Key: Element + Ord {
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    /// Returns the bits from `shift` up of the key's distance from the smallest key.
    fn bits_from(self, shift: u32) -> usize;
}

macro_rules! keys {
    ($($key:ty as $bits:ty),*) => {$(
        impl Key for $key {
            #[inline(always)]
            fn bits_from(self, shift: u32) -> usize {
                ((self ^ Self::MIN) as $bits >> shift) as usize
            }
        }
    )*};
}

keys!(u32 as u32, i32 as u32, i64 as u64);

pub fn radix<T: Key>(team: &Team, x: &[T], scratch: &mut [T], z: &mut [T]) -> Result<()> {
    require(
        x.len() == z.len() && x.len() == scratch.len(),
        "a sort's buffers must be of one length",
    )?;
    if x.len() < MIN_BUCKETED_KEYS {
        z.copy_from_slice(x);
        sort_bucket(team, z, scratch, T::BITS);
        return Ok(());
    }
    let buckets = (size_of_val(x) / BUCKET_BYTES).next_power_of_two().clamp(256, 2048);
    let bits = T::BITS - buckets.ilog2();
    let threads = team.even(x.len(), 2 * size_of::<T>());
    let lens = fill_buckets(team, x, z, bits);
    let pieces = lens.chunks(buckets.div_ceil(PIECES_PER_THREAD * threads.ranges().len()));
    let sizes = || pieces.clone().map(|lens| lens.iter().sum());
    let outputs = cut(z, sizes()).zip(cut(scratch, sizes()));
    let pieces = Mutex::new(pieces.clone().zip(outputs));
    let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
    threads.map(|_| {
        for (lens, (keys, scratch)) in iter::from_fn(next) {
            // A piece's buckets all use the same scratch, so that it stays in the cache.
            for bucket in cut(keys, lens.iter().copied()) {
                sort_bucket(team, bucket, &mut scratch[..bucket.len()], bits);
            }
        }
    });
    Ok(())
}

/// Orders the keys by their bits from `shift` up, and returns the lengths of the buckets.
fn fill_buckets<T: Key>(team: &Team, x: &[T], z: &mut [T], shift: u32) -> Vec<usize> {
    let buckets = 1 << (T::BITS - shift);
    let split = team.even(x.len(), 2 * size_of::<T>());
    let counts = split.map(|range| {
        let mut counts = vec![0; buckets];
        vectorize!(team.simd, |_| count_buckets(&x[range], shift, &mut counts));
        counts
    });
    let lens = (0..buckets).flat_map(|bucket| counts.iter().map(move |counts| counts[bucket]));
    let mut outputs: Vec<_> = counts.iter().map(|_| Vec::with_capacity(buckets)).collect();
    for (index, output) in cut(z, lens).enumerate() {
        outputs[index % counts.len()].push(output.iter_mut());
    }
    split.map_with(outputs, |range, mut outputs| {
        vectorize!(team.simd, |_| distribute(&x[range], shift, &mut outputs));
    });
    (0..buckets).map(|bucket| counts.iter().map(|counts| counts[bucket]).sum()).collect()
}

#[inline(always)]
fn count_buckets<T: Key>(x: &[T], shift: u32, counts: &mut [usize]) {
    let lines = x.chunks_exact(lanes::per_line::<T>());
    lines.remainder().iter().for_each(|key| counts[key.bits_from(shift)] += 1);
    for line in lines {
        prefetch(line, lanes::prefetch_distance::<T>());
        line.iter().for_each(|key| counts[key.bits_from(shift)] += 1);
    }
}

#[inline(always)]
fn distribute<T: Key>(x: &[T], shift: u32, outputs: &mut [IterMut<T>]) {
    for key in x {
        if let Some(place) = outputs[key.bits_from(shift)].next() {
            *place = *key;
            // No hardware prefetcher follows this many streams.
            prefetch(std::slice::from_ref(place), lanes::per_line::<T>());
        }
    }
}

/// Sorts keys that differ only in their low `bits`, of which there are over 16. The highest window
/// nearly always tells them apart, so the lower windows are used only if it does not.
fn sort_bucket<T: Key>(team: &Team, keys: &mut [T], scratch: &mut [T], bits: u32) {
    if (MAX_INSERTION_KEYS + 1..=MAX_TWO_PASS_KEYS).contains(&keys.len())
        && vectorize!(team.simd, |_| try_two_pass_sort(keys, scratch, bits - 16))
    {
        return;
    }
    let mut sort_from =
        |keys: &mut [T], shift| vectorize!(team.simd, |_| sort_by_window(keys, scratch, shift));
    let highest = bits.saturating_sub(WINDOW_BITS);
    if keys.len() > MAX_INSERTION_KEYS {
        sort_from(keys, highest);
        if highest == 0 {
            return;
        }
    }
    if !sort_by_insertion(keys) {
        (0..bits)
            .step_by(WINDOW_BITS as usize)
            .for_each(|shift| sort_from(keys, shift.min(highest)));
    }
}

/// Sorts by only the 16 bits from `shift` up, if those look random enough to leave few ties, and
/// then orders the ties. That saves a pass. Returns whether the keys are sorted.
#[inline(always)]
fn try_two_pass_sort<T: Key>(keys: &mut [T], scratch: &mut [T], shift: u32) -> bool {
    let mut counts = [[0; 256]; 2];
    for key in &*keys {
        prefetch(std::slice::from_ref(key), lanes::prefetch_distance::<T>());
        let window = key.bits_from(shift);
        counts[0][window % 256] += 1;
        counts[1][(window >> 8) % 256] += 1;
    }
    if counts.as_flattened().iter().any(|count| *count > keys.len() / 128 + MAX_INSERTION_KEYS) {
        return false;
    }
    let [low, high] = &mut counts;
    scatter(keys, scratch, shift, low);
    scatter(scratch, keys, shift + 8, high);
    // Odd-even transposition has no branches, and n rounds of it order any n ties.
    for round in 0..TIE_ROUNDS {
        for pair in keys[round % 2..].as_chunks_mut().0 {
            let [a, b] = *pair;
            *pair = [a.min(b), a.max(b)];
        }
    }
    sort_by_insertion(keys)
}

/// Sorts stably by the [`WINDOW_BITS`] bits from `shift` up.
#[inline(always)]
fn sort_by_window<T: Key>(keys: &mut [T], scratch: &mut [T], shift: u32) {
    let mut counts = [[0; 256]; 3];
    for (key, copy) in keys.iter().zip(&mut *scratch) {
        prefetch(std::slice::from_ref(key), lanes::prefetch_distance::<T>());
        *copy = *key;
        let window = key.bits_from(shift);
        for (pass, counts) in counts.iter_mut().enumerate() {
            counts[(window >> (8 * pass)) % 256] += 1;
        }
    }
    let [low, middle, high] = &mut counts;
    scatter(scratch, keys, shift, low);
    scatter(keys, scratch, shift + 8, middle);
    scatter(scratch, keys, shift + 16, high);
}

#[inline(always)]
fn scatter<T: Key>(from: &[T], to: &mut [T], shift: u32, next: &mut [usize; 256]) {
    next.iter_mut().fold(0, |total, count| total + mem::replace(count, total));
    let mut put = |key: T| {
        let next = &mut next[key.bits_from(shift) % 256];
        let place = *next;
        *next = place + 1;
        to[place] = key;
    };
    let (fours, rest) = from.as_chunks::<4>();
    fours.iter().for_each(|four| four.iter().copied().for_each(&mut put));
    rest.iter().copied().for_each(put);
}

/// Sorts keys that are few or nearly in order. It gives up on any others, and returns false.
#[inline(always)]
fn sort_by_insertion<T: Key>(keys: &mut [T]) -> bool {
    let in_order = |run: &[T; ORDER_CHECK_KEYS + 1]| {
        (0..ORDER_CHECK_KEYS).fold(true, |all, i| all & (run[i] <= run[i + 1]))
    };
    let mut moves = 0;
    for start in (1..keys.len()).step_by(ORDER_CHECK_KEYS) {
        if keys[start - 1..].first_chunk().is_some_and(in_order) {
            continue;
        }
        for at in start..keys.len().min(start + ORDER_CHECK_KEYS) {
            let (key, mut to) = (keys[at], at);
            while to > 0 && keys[to - 1] > key {
                keys[to] = keys[to - 1];
                to -= 1;
            }
            keys[to] = key;
            moves += at - to;
        }
        if moves > MAX_INSERTION_KEYS / 2 * keys.len() {
            return false;
        }
    }
    true
}
