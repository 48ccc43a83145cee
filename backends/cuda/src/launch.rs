//! A launch becomes a step here, whether it names a compiled entry or a routine.
#![allow(unsafe_code)]

use std::rc::Rc;

use benchrun_api::{Arg, Device, Launch, Place, Result};

use crate::buffer::{Buffer, address, buffer_in};
use crate::context::Context;
use crate::program::{Geometry, Program};
use crate::routines::{copy, fill};
use crate::step::Step;
use crate::support::SupportKernels;
use crate::vendor::Vendors;

pub fn prepare(
    context: &Rc<Context>,
    support: &SupportKernels,
    vendors: &Vendors,
    launch: &Launch<impl Device<Buffer = Buffer, Program = Program>>,
) -> Result<Step> {
    if let Some(program) = &launch.program {
        return kernel(program, launch);
    }
    match launch.entry.as_str() {
        "@fill" => {
            fill(context, support, buffer_in(launch, 0, Place::Device)?, launch.scalar(1)?.bits)
        }
        "@copy" => copy(context, launch, Place::Device, Place::Device),
        "@upload" => copy(context, launch, Place::Device, Place::Host),
        "@download" => copy(context, launch, Place::Host, Place::Device),
        _ => vendors.prepare(context, support, launch),
    }
}

fn kernel(program: &Rc<Program>, launch: &Launch<impl Device<Buffer = Buffer>>) -> Result<Step> {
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
    let values = values.collect();
    // SAFETY: each address is inside one of `buffers`, which the step goes on to own.
    let step = unsafe { program.step(&launch.entry, geometry, values) }?;
    Ok(step.owning(buffers))
}
