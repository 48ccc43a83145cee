//! This module reads a GPU's clock through NVML, which comes with the driver but not with every
//! container.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr;

use benchrun_api::abi;

use crate::driver::Gpu;
use crate::library::{LibraryFiles, functions};

const NVML_CLOCK_SM: c_int = 1;

/// A GPU counts as throttled under this share of its default clock, as in nvbench.
const THROTTLED_BELOW: f64 = 0.75;

functions!(Api {
    fn nvmlInit_v2() -> c_int;
    fn nvmlDeviceGetHandleByPciBusId_v2(*const c_char, *mut *mut c_void) -> c_int;
    fn nvmlDeviceGetClockInfo(*mut c_void, c_int, *mut c_uint) -> c_int;
});

pub struct Clock {
    api: Api,
    device: *mut c_void,
    default_mhz: f64,
}

impl Clock {
    pub fn open(gpu: &Gpu) -> Option<Self> {
        let files = LibraryFiles { stem: "nvidia-ml", majors: vec![1], dependencies: &[] };
        let api = Api::load(files.open(Path::new("libnvidia-ml.so.1")).ok()?).ok()?;
        // The GPU is found by its PCI address, because NVML numbers GPUs in its own way and ignores
        // CUDA_VISIBLE_DEVICES.
        let (address, mut device) = (abi::c_string(&gpu.pci_bus_id), ptr::null_mut());
        // SAFETY: the address outlives the call, which writes one handle.
        let found = unsafe {
            (api.nvmlInit_v2)() == 0
                && (api.nvmlDeviceGetHandleByPciBusId_v2)(address.as_ptr(), &mut device) == 0
        };
        found.then_some(Self { api, device, default_mhz: gpu.clock_khz as f64 / 1e3 })
    }

    pub fn is_throttled(&self) -> bool {
        let mut mhz = 0;
        // SAFETY: NVML is never shut down, and the call writes one integer.
        let status =
            unsafe { (self.api.nvmlDeviceGetClockInfo)(self.device, NVML_CLOCK_SM, &mut mhz) };
        status == 0 && f64::from(mhz) < THROTTLED_BELOW * self.default_mhz
    }
}
