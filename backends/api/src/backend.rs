//! A backend lists the devices of one API and opens them.

use std::ffi::CStr;

use crate::device::Device;
use crate::error::Result;

/// A backend lists and opens the devices of one API.
pub trait Backend: 'static {
    /// This name appears in the report's `backend` column.
    const NAME: &'static CStr;
    /// A plugin may bring kernel tables of its own, as TOML.
    const KERNEL_TABLES: &'static CStr = c"";

    type Device: Device;

    /// Returns the devices, in an order that is the same in every process. If there are none, the
    /// error is [`Unavailable`](crate::ErrorKind::Unavailable) and says what to install.
    fn devices() -> Result<Vec<DeviceInfo>>;

    /// Returns what the user could do to get more devices than [`Backend::devices`] gave, if
    /// anything. `benchrun devices` shows it.
    fn advice() -> Option<String> {
        None
    }

    /// Opens the device at `index` of [`Backend::devices`].
    fn open(index: usize) -> Result<Self::Device>;
}

/// The runner uses this description to choose kernels and to size launches.
#[derive(Clone, Debug, Default)]
pub struct DeviceInfo {
    pub name: String,
    /// This text gives the names and versions of the driver and the compiler.
    pub driver: String,
    /// The device suits kernels that are shaped for a CPU.
    pub is_cpu: bool,
    /// The device is an emulator, so its times mean nothing.
    pub simulated: bool,
    /// The features are `fp64` and those that kernel tables ask for with `needs`, such as
    /// `cusparse`.
    pub features: Vec<String>,
    pub compute_units: u64,
    pub max_group_size: u64,
    pub local_memory_bytes: u64,
    /// A case whose buffers need more than this in all is skipped.
    pub memory_bytes: u64,
    /// A case that needs a single buffer larger than this is skipped.
    pub max_allocation_bytes: u64,
    /// This is the size of the last-level cache, or 0 if it is unknown.
    pub cache_bytes: u64,
    /// This is the width of a SIMD register, or 0 on a GPU.
    pub vector_bytes: u64,
}
