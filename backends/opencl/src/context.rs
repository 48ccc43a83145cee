//! Buffers, programs and sequences share one context with their device, and keep it alive.

use std::rc::Rc;

use benchrun_api::{DeviceInfo, Result};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::device::Device;

use crate::error::ResultExt;

pub struct Context {
    /// All work goes through this in-order queue, which is idle between the plugin's calls.
    pub queue: CommandQueue,
    pub handle: opencl3::context::Context,
    pub device: Device,
    pub info: DeviceInfo,
}

impl Context {
    pub fn open(device: Device, info: DeviceInfo) -> Result<Rc<Self>> {
        let handle =
            opencl3::context::Context::from_device(&device).or_cannot("open the device")?;
        let queue = CommandQueue::create_default(&handle, CL_QUEUE_PROFILING_ENABLE)
            .or_cannot("make a queue")?;
        Ok(Rc::new(Self { queue, handle, device, info }))
    }
}
