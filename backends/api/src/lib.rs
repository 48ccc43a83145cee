//! The traits and C ABI that benchrun's plugins implement.
//!
//! A plugin knows one device API and nothing of workloads or tolerances. It implements
//! [`Backend`], [`Device`] and [`Kernel`] in safe Rust, and [`export!`] turns them into the C
//! table of `include/benchrun.h`. All calls come from one thread.
//!
//! What these pages show keeps working from one release to the next. Hidden items serve the runner
//! and its built-in plugins, and may change.

#[doc(hidden)]
pub mod abi;
#[doc(hidden)]
pub mod blas;
mod error;
#[doc(hidden)]
pub mod export;
mod launch;

use std::ffi::CStr;

pub use error::{Error, ErrorKind, Result};
pub use launch::{Arg, Launch, Parameter, ParameterKind, Scalar, Signature, Type, View};

/// Lists and opens the devices of one API.
pub trait Backend: 'static {
    /// The report's `backend` column.
    const NAME: &'static CStr;
    /// Kernel tables of the plugin's own, as TOML.
    const KERNEL_TABLES: &'static CStr = c"";

    type Device: Device;

    /// The devices, in an order that is the same in every process. With none, the error is
    /// [`ErrorKind::Unavailable`] and says what to install.
    fn devices() -> Result<Vec<DeviceInfo>>;

    /// Opens the device at `index` of [`Backend::devices`].
    fn open(index: usize) -> Result<Self::Device>;
}

/// Allocates, copies, builds and prepares. Every call has finished its work when it returns.
pub trait Device: Sized + 'static {
    type Buffer: 'static;
    type Program: 'static;
    type Kernel: Kernel;

    /// Memory that is aligned to 256 bytes, with any contents. `bytes` is at least 1.
    fn allocate(&self, bytes: usize, place: Place) -> Result<Self::Buffer>;

    /// The caller keeps the range inside the buffer, and `data` is not empty.
    fn write(&self, buffer: &Self::Buffer, offset: usize, data: &[u8]) -> Result<()>;

    /// The caller keeps the range inside the buffer, and `into` is not empty.
    fn read(&self, buffer: &Self::Buffer, offset: usize, into: &mut [u8]) -> Result<()>;

    /// Compiles `source`, of which only `entries` will be launched.
    fn build(&self, source: &str, flags: &[&str], entries: &[&str]) -> Result<Self::Program>;

    /// What an entry takes, so that the runner can check and convert its arguments.
    fn signature(&self, program: &Self::Program, entry: &str) -> Result<Signature>;

    /// Binds a sequence of launches, which may be empty. A routine makes its handles and
    /// workspace here. `threads` is the spec's key of that name.
    fn prepare(&self, launches: &[Launch<Self>], threads: Option<usize>) -> Result<Self::Kernel>;

    /// Drives earlier data out of the last-level cache.
    fn evict_cache(&self) -> Result<()>;
}

/// A prepared launch sequence. It keeps its buffers and programs alive through their `Rc`s.
pub trait Kernel: 'static {
    /// Runs the sequence once, and returns the host's seconds from launch to completion.
    fn run(&mut self) -> Result<f64>;

    /// Runs the sequence `repeats` times back to back, timed as one span.
    fn time(&mut self, repeats: u32) -> Result<Span>;
}

/// The time of all the repeats of one [`Kernel::time`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// By the device's clock.
    pub seconds: f64,
    /// By the host's clock. `None` where timing the device distorts it, as holding the queue does.
    pub wall_seconds: Option<f64>,
    /// The device ran well under its default clock.
    pub throttled: bool,
}

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    Device,
    /// Host memory, only ever the source of `@upload` or the destination of `@download`.
    Host,
}

/// What the runner needs to choose kernels and to size launches.
#[derive(Clone, Debug, Default)]
pub struct DeviceInfo {
    pub name: String,
    /// Names and versions of the driver and compiler.
    pub driver: String,
    /// Whether CPU-shaped kernels suit it.
    pub is_cpu: bool,
    /// An emulator, whose times mean nothing.
    pub simulated: bool,
    /// `fp64`, and what kernel tables ask for with `needs`, such as `cusparse`.
    pub features: Vec<String>,
    pub compute_units: u64,
    pub max_group_size: u64,
    pub local_memory_bytes: u64,
    /// A case whose buffers need more than this in all is skipped.
    pub memory_bytes: u64,
    /// So is one with a single buffer larger than this.
    pub max_allocation_bytes: u64,
    /// The last-level cache, or 0 if unknown.
    pub cache_bytes: u64,
    /// The width of a SIMD register, or 0 on a GPU.
    pub vector_bytes: u64,
}

/// Exports a [`Backend`] as this library's `benchrun_plugin` function.
#[macro_export]
macro_rules! export {
    ($backend:ty) => {
        #[allow(unsafe_code)]
        // SAFETY: a plugin is a library of its own, so no other symbol has this name.
        #[unsafe(no_mangle)]
        pub extern "C" fn benchrun_plugin() -> *const $crate::abi::Plugin {
            const TABLE: &$crate::abi::Plugin = &$crate::export::table::<$backend>();
            TABLE
        }
    };
}
