//! benchrun validates and times CPU, OpenCL and CUDA kernels declared in TOML.
//!
//! Its interfaces are the command line, the spec and report files, and the plugin ABI of
//! `benchrun-api`. `docs/architecture.md` describes the folders below.

mod base;
mod cli;
mod data;
mod device;
#[cfg(test)]
#[path = "../fuzz/targets.rs"]
mod fuzz;
mod plan;
mod report;
mod run;
mod spec;
mod worker;
mod workloads;

pub use cli::main;
