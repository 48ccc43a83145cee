//! benchrun validates and times CPU, OpenCL and CUDA kernels declared in TOML.
//!
//! Its interfaces are the command line, the spec and report files, and the plugin ABI of
//! `benchrun-api`. `docs/architecture.md` describes the stages below.

mod base;
mod cli;
mod data;
mod device;
#[cfg(test)]
mod fuzz;
mod plan;
mod report;
mod run;
mod spec;
mod worker;
mod workloads;

pub use cli::main;

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
