//! This module checks a launch of compiled source against the device's limits, and binds its
//! arguments.
//!
//! Drivers answer some mistakes with a crash and the rest with a bare code, so the plugin looks for
//! them first and explains them.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::ptr;
use std::rc::Rc;

use benchrun_api::{Arg, Device, ErrorKind, Launch, Parameter, ParameterKind, Result, Scalar};
use cl3::kernel::set_kernel_arg;
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::types::cl_mem;

use crate::buffer::Buffer;
use crate::command::Command;
use crate::context::Context;
use crate::error::ResultExt;
use crate::program::{Entry, Program};

/// A binder binds the launches of one sequence. Launches of the same entry share a kernel object.
pub struct Binder<'a> {
    context: &'a Context,
    max_group_sides: Vec<usize>,
    max_items: u64,
    kernels: HashMap<(*const Program, String), Rc<SharedKernel>>,
}

struct SharedKernel {
    entry: Entry,
    /// The kernel object holds these arguments now. A launch sets only those that differ.
    current: RefCell<Vec<Option<Value>>>,
    action: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Memory(cl_mem),
    Number(Scalar),
    LocalBytes(usize),
}

struct BoundLaunch {
    kernel: Rc<SharedKernel>,
    values: Vec<Value>,
    dimensions: u32,
    items: [usize; 3],
    group_size: [usize; 3],
    /// These buffers keep the memory objects in `values` alive.
    _buffers: Vec<Rc<Buffer>>,
}

impl<'a> Binder<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let action = "read the device's limits";
        let address_bits = context.device.address_bits().or_cannot(action)?;
        Ok(Self {
            context,
            max_group_sides: context.device.max_work_item_sizes().or_cannot(action)?,
            max_items: if address_bits < 64 { u32::MAX.into() } else { usize::MAX as u64 },
            kernels: HashMap::new(),
        })
    }

    pub fn bind(
        &mut self,
        program: &Program,
        launch: &Launch<impl Device<Buffer = Buffer>>,
    ) -> Result<Box<dyn Command>> {
        let kernel = self.kernel(program, &launch.entry)?;
        self.check_geometry(&kernel.entry, launch)?;
        self.check_local_memory(&kernel.entry, launch)?;
        let values = values(&kernel.entry, launch)?;
        // SAFETY: `values` follows the parameters, and `launch` holds the buffers.
        unsafe { kernel.set(&values) }?;
        let items = [0, 1, 2].map(|axis| (launch.groups[axis] * launch.group_size[axis]) as usize);
        let buffers = launch.args.iter().filter_map(|arg| match arg {
            Arg::Buffer(view) => Some(Rc::clone(&view.buffer)),
            Arg::Scalar(_) => None,
        });
        Ok(Box::new(BoundLaunch {
            kernel,
            values,
            dimensions: items.iter().rposition(|count| *count > 1).unwrap_or(0) as u32 + 1,
            items,
            group_size: launch.group_size.map(|side| side as usize),
            _buffers: buffers.collect(),
        }))
    }

    fn kernel(&mut self, program: &Program, name: &str) -> Result<Rc<SharedKernel>> {
        Ok(Rc::clone(match self.kernels.entry((program, name.into())) {
            Slot::Occupied(kernel) => kernel.into_mut(),
            Slot::Vacant(slot) => {
                let entry = program.entry(self.context, name)?;
                let current = vec![None; entry.parameters.len()].into();
                let action = format!("launch `{name}`");
                slot.insert(Rc::new(SharedKernel { entry, current, action }))
            }
        }))
    }

    fn check_geometry(&self, entry: &Entry, launch: &Launch<impl Device>) -> Result<()> {
        let size = launch.group_size;
        if let Some(required) = entry.required_group_size.filter(|required| *required != size) {
            return Err(ErrorKind::Failed.because(format!(
                "`{}` has reqd_work_group_size {required:?}, so `group_size` cannot be {size:?}",
                launch.entry
            )));
        }
        let total = size.into_iter().fold(1, u64::saturating_mul);
        let what = "work-items in a group";
        check_limit(launch, total, what, entry.max_group_size, "CL_KERNEL_WORK_GROUP_SIZE")?;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let limit = self.max_group_sides.get(axis).map_or(1, |side| *side as u64);
            let what = format!("work-items along a group's {name}");
            check_limit(launch, size[axis], &what, limit, "CL_DEVICE_MAX_WORK_ITEM_SIZES")?;
            let (what, limit) =
                (format!("groups along {name}"), self.max_items / size[axis].max(1));
            check_limit(launch, launch.groups[axis], &what, limit, "CL_DEVICE_ADDRESS_BITS")?;
        }
        Ok(())
    }

    fn check_local_memory(&self, entry: &Entry, launch: &Launch<impl Device>) -> Result<()> {
        let pointers = entry.parameters.iter().filter(|parameter| parameter.is_none()).count();
        if pointers > 0 && launch.local_bytes == 0 {
            return Err(ErrorKind::Failed.because(format!(
                "`{}` takes a __local pointer; give its size as the launch's `local_bytes`",
                launch.entry
            )));
        }
        let dynamic = launch.local_bytes.saturating_mul(pointers as u64);
        let (need, limit) =
            (entry.local_bytes.saturating_add(dynamic), self.context.info.local_memory_bytes);
        check_limit(launch, need, "bytes of local memory", limit, "CL_DEVICE_LOCAL_MEM_SIZE")
    }
}

fn check_limit(
    launch: &Launch<impl Device>,
    need: u64,
    what: &str,
    limit: u64,
    name: &str,
) -> Result<()> {
    if need <= limit {
        return Ok(());
    }
    Err(ErrorKind::Unsupported
        .because(format!("`{}` needs {need} {what}; the limit is {limit} ({name})", launch.entry)))
}

/// Returns one value for each parameter, including `__local` pointers.
fn values(entry: &Entry, launch: &Launch<impl Device<Buffer = Buffer>>) -> Result<Vec<Value>> {
    let (wanted, given) = (entry.parameters.iter().flatten().count(), launch.args.len());
    if wanted != given {
        return Err(ErrorKind::Failed.because(format!(
            "`{}` takes {wanted} arguments, but its `args` has {given}",
            launch.entry
        )));
    }
    let mut index = 0;
    let value = |parameter: &Option<Parameter>| {
        let Some(parameter) = parameter else {
            return Ok(Value::LocalBytes(launch.local_bytes as usize));
        };
        index += 1;
        if parameter.kind == ParameterKind::Pointer {
            let view = launch.buffer(index - 1)?;
            view.buffer.sub_buffer(view.offset, view.bytes).map(Value::Memory)
        } else {
            launch.scalar(index - 1).map(Value::Number)
        }
    };
    entry.parameters.iter().map(value).collect()
}

impl SharedKernel {
    /// # Safety
    /// - Each value is of the kind that its parameter takes.
    /// - Each memory object among the values is alive.
    unsafe fn set(&self, values: &[Value]) -> Result<()> {
        let kernel = &self.entry.kernel;
        for ((index, value), current) in (0..).zip(values).zip(&mut *self.current.borrow_mut()) {
            if *current == Some(*value) {
                continue;
            }
            // SAFETY: the caller vouches for the value, and the driver copies it at once.
            unsafe {
                match value {
                    Value::Memory(memory) => kernel.set_arg(index, memory),
                    Value::LocalBytes(bytes) => kernel.set_arg_local_buffer(index, *bytes),
                    Value::Number(number) => {
                        let bytes = number.bits.to_le_bytes();
                        set_kernel_arg(
                            kernel.get(),
                            index,
                            number.ty.bytes(),
                            bytes.as_ptr().cast(),
                        )
                        .map_err(Into::into)
                    }
                }
            }
            .or_cannot(&self.action)?;
            *current = Some(*value);
        }
        Ok(())
    }
}

impl Command for BoundLaunch {
    unsafe fn enqueue(&self, queue: &CommandQueue) -> Result<Event> {
        // SAFETY: the values were made for this kernel, and `self` holds their buffers.
        unsafe { self.kernel.set(&self.values) }?;
        let (kernel, items, group_size) =
            (self.kernel.entry.kernel.get(), self.items.as_ptr(), self.group_size.as_ptr());
        // SAFETY: both arrays have three sides, and the buffers live as long as `self`. A kernel
        // can still go wrong, which is why it runs in a worker process.
        unsafe {
            queue.enqueue_nd_range_kernel(
                kernel,
                self.dimensions,
                ptr::null(),
                items,
                group_size,
                &[],
            )
        }
        .or_cannot(&self.kernel.action)
    }
}
