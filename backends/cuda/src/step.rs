//! Turns launches into steps: calls that queue work on the stream, with all checking done.
#![allow(unsafe_code)]

use std::rc::Rc;

use benchrun_api::{Arg, ErrorKind, Launch, Place, Result, View};
use cudarc::driver::sys;

use crate::buffer::{Buffer, address};
use crate::device::CudaDevice;
use crate::driver::check;
use crate::program::{Geometry, Program};

/// Queues its work and does not wait. It holds everything that the work uses.
pub type Step = Box<dyn Fn() -> Result<()>>;

pub fn prepare(device: &CudaDevice, launch: &Launch<CudaDevice>) -> Result<Step> {
    if let Some(program) = &launch.program {
        return kernel(program, launch);
    }
    match launch.entry.as_str() {
        "@fill" => fill(device, placed(launch, 0, Place::Device)?, launch.scalar(1)?.bits),
        "@copy" => copy(device, launch, Place::Device, Place::Device),
        "@upload" => copy(device, launch, Place::Device, Place::Host),
        "@download" => copy(device, launch, Place::Host, Place::Device),
        _ => device.vendors.prepare(device, launch),
    }
}

/// The argument at `index`, which must be a buffer in `place`.
pub fn placed(launch: &Launch<CudaDevice>, index: usize, place: Place) -> Result<&View<Buffer>> {
    let view = launch.buffer(index)?;
    if view.buffer.host.is_some() == (place == Place::Host) {
        return Ok(view);
    }
    let place = if place == Place::Host { "host" } else { "device" };
    let message = format!("argument {} of `{}` must be in {place} memory", index + 1, launch.entry);
    Err(ErrorKind::Failed.because(message))
}

/// Makes `step` keep `resource` alive.
pub fn holding(step: Step, resource: impl Sized + 'static) -> Step {
    Box::new(move || {
        let _held = &resource;
        step()
    })
}

fn kernel(program: &Rc<Program>, launch: &Launch<CudaDevice>) -> Result<Step> {
    let mut buffers = Vec::new();
    let values = launch.args.iter().map(|arg| match arg {
        Arg::Scalar(scalar) => scalar.bits,
        Arg::Buffer(view) => {
            buffers.push(Rc::clone(&view.buffer));
            address(view)
        }
    });
    let geometry = Geometry {
        grid: launch.groups,
        block: launch.group_size,
        dynamic_shared_bytes: launch.local_bytes,
    };
    let step = program.step(&launch.entry, geometry, values.collect())?;
    Ok(holding(step, buffers))
}

/// Sets each element of `view` to the low bytes of `bits`.
pub fn fill(device: &CudaDevice, view: &View<Buffer>, bits: u64) -> Result<Step> {
    const THREADS: u64 = 256;
    let (to, bytes, width) = (address(view), view.bytes, view.ty.bytes());
    let stream = device.context.stream;
    let step: Step = if bytes == 0 {
        Box::new(|| Ok(()))
    } else if width == 8 && bits >> 32 != bits & 0xffff_ffff {
        let count = view.elements() as u64;
        let blocks = count.div_ceil(THREADS).min(32 * device.context.gpu.multiprocessors);
        let geometry = Geometry::linear(blocks, THREADS);
        device.support()?.step("fill64", geometry, vec![to, count, bits])?
    } else {
        Box::new(move || {
            // SAFETY: the range is the view's, whose buffer the step holds.
            check("cuMemsetAsync", unsafe {
                match width {
                    1 => sys::cuMemsetD8Async(to, bits as u8, bytes, stream),
                    2 => sys::cuMemsetD16Async(to, bits as u16, bytes / 2, stream),
                    _ => sys::cuMemsetD32Async(to, bits as u32, bytes / 4, stream),
                }
            })
        })
    };
    Ok(holding(step, view.clone()))
}

fn copy(device: &CudaDevice, launch: &Launch<CudaDevice>, to: Place, from: Place) -> Result<Step> {
    let (to, from) = (placed(launch, 0, to)?.clone(), placed(launch, 1, from)?.clone());
    let (bytes, stream) = (to.bytes, device.context.stream);
    if from.bytes < bytes {
        return Err(ErrorKind::Failed.because(format!(
            "the source of `{}` has {} bytes, and its destination {bytes}",
            launch.entry, from.bytes
        )));
    }
    Ok(Box::new(move || {
        if bytes == 0 {
            return Ok(());
        }
        let host = |view: &View<Buffer>| Some(view.buffer.host?.wrapping_add(view.offset).cast());
        // SAFETY: both views have `bytes` bytes, and the step holds their buffers.
        check("cuMemcpyAsync", unsafe {
            match (host(&to), host(&from)) {
                (Some(to), _) => sys::cuMemcpyDtoHAsync_v2(to, address(&from), bytes, stream),
                (_, Some(from)) => sys::cuMemcpyHtoDAsync_v2(address(&to), from, bytes, stream),
                _ => sys::cuMemcpyDtoDAsync_v2(address(&to), address(&from), bytes, stream),
            }
        })
    }))
}
