//! A typed array in memory that workers can map.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Element, Native, Random, Stream, with_native};
use crate::base::linux::{MemoryHandle, SharedMemory};

/// Elements that one task fills. Random arrays depend on it, so it can never change.
pub const CHUNK: usize = 1 << 14;

static LIVE_ARRAYS: AtomicU64 = AtomicU64::new(0);
static LIVE_BYTES: AtomicU64 = AtomicU64::new(0);

struct Counted(SharedMemory);

impl Drop for Counted {
    fn drop(&mut self) {
        LIVE_ARRAYS.fetch_sub(1, Relaxed);
        LIVE_BYTES.fetch_sub(self.0.footprint, Relaxed);
    }
}

/// Clones share their memory.
#[derive(Clone)]
pub struct Array {
    element: Element,
    memory: Arc<Counted>,
}

impl Array {
    /// An array of zeros, changed by `fill`.
    pub fn build<T: Native>(len: usize, fill: impl FnOnce(&mut [T])) -> Self {
        // Sizes are checked against the host's memory first, so this is as rare as a failed `Vec`.
        let mut memory = SharedMemory::new(len * size_of::<T>()).unwrap_or_else(|error| {
            crate::base::text::notice(format!("error: no memory for {len} elements: {error}"));
            std::process::exit(1)
        });
        LIVE_ARRAYS.fetch_add(1, Relaxed);
        LIVE_BYTES.fetch_add(memory.footprint, Relaxed);
        fill(bytemuck::cast_slice_mut(memory.bytes_mut()));
        Self { element: T::ELEMENT, memory: Arc::new(Counted(memory)) }
    }

    pub fn zeros(element: Element, len: usize) -> Self {
        with_native!(element, T => Self::build::<T>(len, |_| ()))
    }

    pub fn from_slice<T: Native>(values: &[T]) -> Self {
        Self::build(values.len(), |into: &mut [T]| {
            let chunks = into.par_chunks_mut(CHUNK).zip(values.par_chunks(CHUNK));
            chunks.for_each(|(into, from)| into.copy_from_slice(from));
        })
    }

    /// Element i is `value(i)` rounded to the type.
    pub fn from_fn(element: Element, len: usize, value: impl Fn(usize) -> f64 + Sync) -> Self {
        Self::from_chunks(element, len, &|first, chunk| {
            chunk.iter_mut().zip(first..).for_each(|(slot, i)| *slot = value(i));
        })
    }

    /// Element i is `draw(random, i)` rounded to the type, whatever the number of threads.
    pub fn random(
        element: Element,
        len: usize,
        stream: Stream,
        draw: impl Fn(&mut Random, usize) -> f64 + Sync,
    ) -> Self {
        Self::from_chunks(element, len, &|first, chunk| {
            let mut random = stream.part(first / CHUNK);
            chunk.iter_mut().zip(first..).for_each(|(slot, i)| *slot = draw(&mut random, i));
        })
    }

    /// Independent values, uniform between `low` and `high`.
    pub fn uniform(element: Element, len: usize, stream: Stream, low: f64, high: f64) -> Self {
        Self::random(element, len, stream, |random, _| random.uniform(low, high))
    }

    /// Integers from their type's whole range.
    pub fn random_bits(element: Element, len: usize, stream: Stream) -> Self {
        let mut array = Self::zeros(element, len);
        array
            .memory_mut()
            .bytes_mut()
            .par_chunks_mut(CHUNK * element.bytes())
            .enumerate()
            .for_each(|(index, chunk)| stream.part(index).fill(chunk));
        array
    }

    fn memory_mut(&mut self) -> &mut SharedMemory {
        &mut Arc::get_mut(&mut self.memory).expect("an array is changed only before it is cloned").0
    }

    /// The elements of an array that has not been cloned yet.
    pub fn slice_mut<T: Native>(&mut self) -> &mut [T] {
        assert_eq!(T::ELEMENT, self.element);
        bytemuck::cast_slice_mut(self.memory_mut().bytes_mut())
    }

    pub fn set(&mut self, index: usize, value: f64) {
        with_native!(self.element, T => self.slice_mut()[index] = T::from_f64(value));
    }

    pub fn truncate(&mut self, len: usize) {
        let bytes = len * self.element.bytes();
        self.memory_mut().truncate(bytes);
    }

    /// `fill(first, values)` gives consecutive elements, from a multiple of [`CHUNK`] on.
    pub fn from_chunks(
        element: Element,
        len: usize,
        fill: &(dyn Fn(usize, &mut [f64]) + Sync),
    ) -> Self {
        with_native!(element, T => Self::build(len, |into: &mut [T]| {
            let wide = || vec![0.0; CHUNK.min(len)];
            into.par_chunks_mut(CHUNK).enumerate().for_each_init(wide, |wide, (index, chunk)| {
                fill(index * CHUNK, &mut wide[..chunk.len()]);
                chunk.iter_mut().zip(wide).for_each(|(slot, value)| *slot = T::from_f64(*value));
            });
        }))
    }

    /// The same values, rounded to another type.
    pub fn converted(&self, element: Element) -> Self {
        if element == self.element {
            return self.clone();
        }
        Self::from_chunks(element, self.len(), &|first, chunk| self.read(first, chunk))
    }

    #[inline]
    pub fn element(&self) -> Element {
        self.element
    }

    pub fn len(&self) -> usize {
        self.bytes().len() / self.element.bytes()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.memory.0.bytes()
    }

    #[inline]
    pub fn slice<T: Native>(&self) -> &[T] {
        assert_eq!(T::ELEMENT, self.element);
        bytemuck::cast_slice(self.bytes())
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> f64 {
        let bytes = self.bytes();
        with_native!(self.element, T => T::from_ne_bytes(bytes.as_chunks().0[index]).to_f64())
    }

    /// The elements from `first` on, as many as `into` takes.
    pub fn read(&self, first: usize, into: &mut [f64]) {
        with_native!(self.element, T => {
            let values = &self.slice::<T>()[first..];
            into.iter_mut().zip(values).for_each(|(slot, value)| *slot = value.to_f64())
        })
    }

    /// One element, with every digit of an `i64` and no false digits of an `f32`.
    pub fn show(&self, index: usize) -> String {
        with_native!(self.element, T => format!("{:?}", self.slice::<T>()[index]))
    }

    pub fn handle(&self) -> MemoryHandle {
        self.memory.0.handle()
    }

    /// How many arrays this process holds, and their bytes.
    pub fn live() -> (u64, u64) {
        (LIVE_ARRAYS.load(Relaxed), LIVE_BYTES.load(Relaxed))
    }
}
