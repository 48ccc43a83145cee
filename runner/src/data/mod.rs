//! Numbers in bulk: element types, arrays that workers can map, and reproducible random values.

mod array;
mod element;
pub mod npy;
mod random;
mod sum;

pub use array::{Array, CHUNK};
pub(crate) use element::with_native;
pub use element::{Element, Native, Poison};
pub use random::{Random, Stream};
pub use sum::Sum;
