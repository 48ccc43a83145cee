//! benchrun validates and times CPU, OpenCL and CUDA kernels declared in TOML.
//!
//! Its interfaces are the command line, the spec and report files, and the plugin ABI of
//! `benchrun-api`. `docs/architecture.md` describes the stages below.

mod cases;
mod cell;
mod cli;
mod commands;
mod compare;
mod data;
mod expr;
#[cfg(test)]
mod fuzz;
mod hash;
mod input;
mod interrupt;
mod kernels;
mod linux;
mod machine;
mod outcome;
mod page;
mod picture;
mod plan;
mod plugin;
mod report;
mod run;
mod sanitizer;
mod shipped;
mod sparse;
mod spec;
mod stats;
mod summary;
mod text;
mod validate;
mod worker;
mod workloads;

pub use cli::main;

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
