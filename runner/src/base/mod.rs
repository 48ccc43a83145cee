//! What every other folder builds on.

pub mod cell;
pub mod expr;
pub mod hash;
pub mod interrupt;
pub mod linux;
pub mod outcome;
pub mod stats;
pub mod text;
pub mod verdict;
