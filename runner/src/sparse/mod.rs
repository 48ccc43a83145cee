//! Sparse matrices: reading, generating and laying them out.

mod csr;
pub mod generate;
pub mod layout;
pub mod levels;
pub mod market;
mod packed;

pub use csr::{Csr, Entry, MAX_INDEX};
