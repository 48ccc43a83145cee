//! Worker processes, in which all plugin code runs. The runner holds a [`Worker`], and the same
//! program, started with [`ARGUMENT`], does the serving.

mod arguments;
mod client;
mod guarded;
mod protocol;
pub mod sanitizer;
mod serve;
mod stage;

pub use client::Worker;
pub use protocol::{Buffers, Loaded, Pace, Sample};
pub use serve::serve;

/// The hidden first argument that makes a process a worker.
pub const ARGUMENT: &str = "__worker";
