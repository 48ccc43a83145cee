//! This module finds the devices of every installed driver, and describes them.

use benchrun_api::{DeviceInfo, Error, ErrorKind, Result, cpu_cache};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::{clblast, pocl};

pub struct FoundDevice {
    pub id: Device,
    pub info: DeviceInfo,
}

/// Returns the usable devices. Platforms are sorted by name, since the loader's order varies, and a
/// platform's devices keep their driver's order.
pub fn devices() -> Result<Vec<FoundDevice>> {
    pocl::configure();
    let mut platforms: Vec<_> = get_platforms()
        .map_err(no_platform)?
        .into_iter()
        .map(|platform| (platform.name().unwrap_or_default(), platform))
        .collect();
    if platforms.is_empty() {
        return Err(no_platform(ClError(CL_PLATFORM_NOT_FOUND_KHR)));
    }
    platforms.sort_by_cached_key(|(name, platform)| (name.clone(), platform.version().ok()));

    // One broken driver must not hide the devices of the others.
    let mut found = Vec::new();
    for (_, platform) in &platforms {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        for id in ids.into_iter().map(Device::new).filter(|id| is_usable(id).unwrap_or(false)) {
            found.extend(describe(platform, &id).map(|info| FoundDevice { id, info }));
        }
    }
    if found.is_empty() {
        let names: Vec<_> = platforms.into_iter().map(|(name, _)| name).collect();
        let advice = advice().unwrap_or_else(|| {
            "check with `clinfo` that the driver loads and that you may use the device, and for \
             PoCL that POCL_DEVICES is valid and POCL_CACHE_DIR is writable"
                .into()
        });
        return Err(ErrorKind::Unavailable.because(format!(
            "no OpenCL 1.2 device was found on {}; {advice}",
            names.join(" or ")
        )));
    }
    Ok(found)
}

/// Says how to switch Rusticl's devices on, if it is installed and shows none.
pub fn advice() -> Option<String> {
    let is_idle_rusticl = |platform: &Platform| {
        platform.name().is_ok_and(|name| name == "rusticl")
            && platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().is_empty()
    };
    get_platforms().ok()?.iter().any(is_idle_rusticl).then(|| {
        "Rusticl is installed, but shows a device only if RUSTICL_ENABLE names its driver: \
         llvmpipe for the CPU, or radeonsi, iris or nouveau for a GPU"
            .into()
    })
}

fn no_platform(error: ClError) -> Error {
    ErrorKind::Unavailable.because(match error.0 {
        DLOPEN_RUNTIME_LOAD_FAILED => "libOpenCL.so.1 was not found; install an OpenCL loader \
            and driver (on Debian: apt install ocl-icd-libopencl1 pocl-opencl-icd)"
            .into(),
        CL_PLATFORM_NOT_FOUND_KHR => "no OpenCL driver was found; install your GPU's, or PoCL \
            for the CPU (on Debian: apt install pocl-opencl-icd), or point OCL_ICD_VENDORS at a \
            driver's library"
            .into(),
        _ => format!("OpenCL could not list its drivers: {error}; check them with `clinfo`"),
    })
}

fn is_usable(id: &Device) -> opencl3::Result<bool> {
    let version = id.version()?;
    let too_old = ["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old));
    Ok(!too_old && id.available()? && id.compiler_available()?)
}

/// Linux is asked, because Intel's runtime reports the second-level cache, and Rusticl none.
fn host_cache_bytes() -> Option<u64> {
    let allowed = sched_getaffinity(None).ok()?;
    let cpus = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu));
    cpu_cache::last_level_bytes(cpus).map(|bytes| bytes as u64)
}

fn describe(platform: &Platform, id: &Device) -> opencl3::Result<DeviceInfo> {
    let platform_name = platform.name()?;
    // Oclgrind claims every device type.
    let simulated = platform_name.contains("Oclgrind");
    let is_cpu = !simulated && id.dev_type()? & CL_DEVICE_TYPE_CPU != 0;
    let has_fp64 = id.double_fp_config().is_ok_and(|config| config != 0);
    let features = [("fp64", has_fp64), (clblast::FEATURE, !simulated && clblast::is_present())];
    let driver = format!("{platform_name} {} ({})", id.driver_version()?, platform.version()?);
    Ok(DeviceInfo {
        name: id.name()?.trim().into(),
        driver: driver.split_whitespace().collect::<Vec<_>>().join(" "),
        is_cpu,
        simulated,
        features: features.iter().filter(|(_, has)| *has).map(|(name, _)| (*name).into()).collect(),
        compute_units: id.max_compute_units()?.into(),
        max_group_size: id.max_work_group_size()? as u64,
        local_memory_bytes: id.local_mem_size()?,
        memory_bytes: id.global_mem_size()?,
        max_allocation_bytes: id.max_mem_alloc_size()?,
        // GPU drivers report a first-level cache.
        cache_bytes: if is_cpu {
            host_cache_bytes().unwrap_or(id.global_mem_cache_size()?)
        } else {
            0
        },
        vector_bytes: if is_cpu { 4 * u64::from(id.native_vector_width_float()?) } else { 0 },
    })
}
