//! Routines are the entries that need no source: fills, copies and CLBlast's.
#![allow(unsafe_code)]

use std::ptr;

use benchrun_api::blas::Call;
use benchrun_api::{Device, ErrorKind, Launch, Result, View};
use cl3::command_queue::{
    enqueue_copy_buffer, enqueue_fill_buffer, enqueue_read_buffer, enqueue_write_buffer,
};
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::types::CL_NON_BLOCKING;

use crate::buffer::Buffer;
use crate::clblast::Clblast;
use crate::command::Command;
use crate::context::Context;
use crate::error::ResultExt;

/// Returns the routine's command, or `None` if it has nothing to do, since OpenCL refuses an empty
/// range.
pub fn prepare(
    context: &Context,
    launch: &Launch<impl Device<Buffer = Buffer>>,
) -> Result<Option<Box<dyn Command>>> {
    if let Some(call) = Call::parse(launch, "clblast_")? {
        if !call.is_empty {
            return Ok(Some(Box::new(Clblast::prepare(context, call)?)));
        }
        let [.., to] = call.views;
        return Ok(
            (to.bytes > 0).then(|| Box::new(Fill { pattern: vec![0; to.ty.bytes()], to }) as _)
        );
    }
    let command: Box<dyn Command> = match launch.entry.as_str() {
        "@fill" => Box::new(Fill::new(launch)?),
        "@copy" => Box::new(Transfer::new(launch, Direction::OnDevice)?),
        "@upload" => Box::new(Transfer::new(launch, Direction::ToDevice)?),
        "@download" => Box::new(Transfer::new(launch, Direction::ToHost)?),
        other => {
            return Err(ErrorKind::Failed.because(format!(
                "the opencl plugin has no routine `{other}`; give the kernel a `source`, or use \
                 `@fill`, `@copy`, `@upload` or `@download`"
            )));
        }
    };
    Ok((launch.buffer(0)?.bytes > 0).then_some(command))
}

struct Fill {
    to: View<Buffer>,
    pattern: Vec<u8>,
}

impl Fill {
    fn new(launch: &Launch<impl Device<Buffer = Buffer>>) -> Result<Self> {
        let (to, value) = (launch.buffer(0)?.clone(), launch.scalar(1)?);
        if value.ty != to.ty {
            return Err(ErrorKind::Failed.because("`@fill` needs a value of its buffer's type"));
        }
        Ok(Self { pattern: value.to_bytes(), to })
    }
}

impl Command for Fill {
    unsafe fn enqueue(&self, queue: &CommandQueue) -> Result<Event> {
        let (to, View { offset, bytes, .. }) = (self.to.buffer.on_device()?, &self.to);
        let (pattern, width) = (self.pattern.as_ptr().cast(), self.pattern.len());
        // SAFETY: the driver copies the pattern at once, and checks the range.
        let event = unsafe {
            enqueue_fill_buffer(queue.get(), to, pattern, width, *offset, *bytes, 0, ptr::null())
        };
        let event = event.map(Event::new).or_cannot("fill a buffer")?;
        self.to.buffer.mark_initialised().map(|()| event)
    }
}

#[derive(PartialEq)]
enum Direction {
    OnDevice,
    ToDevice,
    ToHost,
}

struct Transfer {
    to: View<Buffer>,
    from: View<Buffer>,
    direction: Direction,
}

impl Transfer {
    fn new(launch: &Launch<impl Device<Buffer = Buffer>>, direction: Direction) -> Result<Self> {
        let (to, from) = (launch.buffer(0)?.clone(), launch.buffer(1)?.clone());
        if from.bytes < to.bytes {
            return Err(ErrorKind::Failed.because(format!(
                "the source of `{}` has {} bytes, too few for a destination of {}",
                launch.entry, from.bytes, to.bytes
            )));
        }
        Ok(Self { to, from, direction })
    }
}

impl Command for Transfer {
    unsafe fn enqueue(&self, queue: &CommandQueue) -> Result<Event> {
        let Self { to, from, direction } = self;
        let (queue, bytes, none) = (queue.get(), to.bytes, ptr::null());
        // SAFETY: `on_host` checks a range on the host, and the driver checks one on the device.
        // The caller keeps the buffers alive and untouched until the queue has finished.
        let event = unsafe {
            match direction {
                Direction::OnDevice => {
                    let (source, target) = (from.buffer.on_device()?, to.buffer.on_device()?);
                    enqueue_copy_buffer(
                        queue,
                        source,
                        target,
                        from.offset,
                        to.offset,
                        bytes,
                        0,
                        none,
                    )
                }
                Direction::ToDevice => {
                    let host = from.buffer.on_host(from.offset, bytes)?.cast();
                    let device = to.buffer.on_device()?;
                    enqueue_write_buffer(
                        queue,
                        device,
                        CL_NON_BLOCKING,
                        to.offset,
                        bytes,
                        host,
                        0,
                        none,
                    )
                }
                Direction::ToHost => {
                    let host = to.buffer.on_host(to.offset, bytes)?.cast();
                    let device = from.buffer.on_device()?;
                    enqueue_read_buffer(
                        queue,
                        device,
                        CL_NON_BLOCKING,
                        from.offset,
                        bytes,
                        host,
                        0,
                        none,
                    )
                }
            }
        };
        let event = event.map(Event::new).or_cannot("copy a buffer")?;
        to.buffer.mark_initialised().map(|()| event)
    }

    fn may_wait_for_device(&self) -> bool {
        self.direction != Direction::OnDevice
    }
}
