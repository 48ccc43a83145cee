//! Worker processes, in which all plugin code runs. The runner holds a [`Worker`], and the same
//! program, started with [`ARGUMENT`], does the serving.

mod arguments;
mod client;
mod clock;
mod device_session;
mod discover;
mod guarded;
mod loaded_kernel;
mod protocol;
pub mod sanitizer;
mod serve;

pub use client::Worker;
pub use discover::discover;
pub use protocol::{
    ARGUMENT, Change, CheckTimes, Launching, LoadTimes, Sample, SamplingPlan, Scrutiny,
};
pub use protocol::{receive, send};
pub use serve::serve;
