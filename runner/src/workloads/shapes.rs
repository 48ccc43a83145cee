//! The sizes and generators that the dense workloads share.

use super::{Generator, Shapes};

pub const VECTOR: Shapes = Shapes {
    names: &["n"],
    of_size: vector,
    defaults: &[&[1_000_000]],
    awkward: &[&[1], &[2], &[7], &[255], &[256], &[257], &[1021]],
};

pub const GRID: Shapes = Shapes {
    names: &["rows", "cols"],
    of_size: Shapes::rectangle,
    defaults: &[&[1000, 2001]],
    awkward: &[&[1, 1], &[1, 7], &[7, 1], &[33, 65], &[257, 19]],
};

pub const UNIFORM: Generator =
    Generator { name: "uniform", description: "Independent values from U(-1,1)", shapes: VECTOR };
pub const POSITIVE: Generator =
    Generator { name: "positive", description: "Independent values from U(0,1)", shapes: VECTOR };
pub const UNIFORM_GRID: Generator = Generator { shapes: GRID, ..UNIFORM };

pub fn vector(size: &[u64]) -> Result<Vec<u64>, String> {
    if size.len() == 1 {
        Ok(size.into())
    } else {
        Err("takes one number: the vector's elements".into())
    }
}
