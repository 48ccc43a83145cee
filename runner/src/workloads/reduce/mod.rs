//! Reductions: of a whole vector to one value, of each row, or of each block.

mod extrema;
mod products;
mod segments;
mod sums;

pub use extrema::{FOLD_MAX, FOLD_MIN};
pub use products::{FOLD_2D_PRODUCT, FOLD_PRODUCT};
pub use sums::{
    ASUM, BLOCK_DOT, BLOCK_SUM, DOT, DOT_EXP, DOT_PLUS_ONE, DOT_SUM, FOLD_2D_SUM, FOLD_SUM,
};
