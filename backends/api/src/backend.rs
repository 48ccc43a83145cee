//! A backend lists the devices of one API and opens them.

use std::ffi::CStr;

use crate::device::Device;
use crate::error::Result;

/// Lists and opens the devices of one API.
pub trait Backend: 'static {
    /// The report's `backend` column.
    const NAME: &'static CStr;
    /// Kernel tables of the plugin's own, as TOML.
    const KERNEL_TABLES: &'static CStr = c"";

    type Device: Device;

    /// The devices, in an order that is the same in every process. With none, the error is
    /// [`Unavailable`](crate::ErrorKind::Unavailable) and says what to install.
    fn devices() -> Result<Vec<DeviceInfo>>;

    /// Opens the device at `index` of [`Backend::devices`].
    fn open(index: usize) -> Result<Self::Device>;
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
