//! Numbers in bulk: element types, arrays that workers can map, and reproducible random values.

mod array;
mod element;
pub mod input;
pub mod npy;
pub mod picture;
mod random;
pub mod sparse;
mod sum;

pub use array::{Array, CHUNK};
pub(crate) use element::with_native;
pub use element::{Element, Native, Poison};
pub use random::{Random, Stream};
pub use sum::Sum;
