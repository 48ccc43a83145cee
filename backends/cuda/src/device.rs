//! An open GPU, and a launch sequence prepared on it.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Instant;

use benchrun_api::{Device, ErrorKind, Kernel, Launch, Place, Result, Signature, Span, Type, View};

use crate::buffer::Buffer;
use crate::context::Context;
use crate::driver::Driver;
use crate::nvrtc::Nvrtc;
use crate::program::Program;
use crate::step::{self, Step};
use crate::timer::Timer;
use crate::vendor::Vendors;

/// A handle that is cheap to clone, so that a sequence can keep its device.
#[derive(Clone)]
pub struct CudaDevice {
    pub(crate) context: Rc<Context>,
    pub(crate) vendors: Rc<Vendors>,
    nvrtc: &'static Nvrtc,
    on_demand: Rc<OnDemand>,
}

/// What a process that only validates may never need.
#[derive(Default)]
struct OnDemand {
    support: OnceCell<Rc<Program>>,
    timer: OnceCell<Timer>,
    eviction: OnceCell<Step>,
}

/// The cell's value, made now if this is its first use.
pub(crate) fn get_or_make<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl CudaDevice {
    pub(crate) fn open(
        driver: &'static Driver,
        index: usize,
        nvrtc: &'static Nvrtc,
    ) -> Result<Self> {
        let gpu = driver.gpus.get(index).ok_or_else(|| {
            let message = format!("there is no CUDA device {index}; see `benchrun devices`");
            ErrorKind::Unavailable.because(message)
        })?;
        nvrtc.target(gpu)?;
        let vendors = Rc::new(Vendors::new(driver.version));
        Ok(Self { context: Context::open(gpu)?, vendors, nvrtc, on_demand: Rc::default() })
    }

    /// The plugin's own kernels.
    pub(crate) fn support(&self) -> Result<&Rc<Program>> {
        get_or_make(&self.on_demand.support, || {
            self.build(include_str!("support.cu"), &[], &["gate", "fill64"]).map(Rc::new)
        })
    }
}

impl Device for CudaDevice {
    type Buffer = Buffer;
    type Program = Program;
    type Kernel = Sequence;

    fn allocate(&self, bytes: usize, place: Place) -> Result<Buffer> {
        Buffer::allocate(&self.context, bytes, place)
    }

    fn write(&self, buffer: &Buffer, offset: usize, data: &[u8]) -> Result<()> {
        buffer.write(offset, data)
    }

    fn read(&self, buffer: &Buffer, offset: usize, into: &mut [u8]) -> Result<()> {
        buffer.read(offset, into)
    }

    fn build(&self, source: &str, flags: &[&str], entries: &[&str]) -> Result<Program> {
        Program::build(&self.context, self.nvrtc, source, flags, entries)
    }

    fn signature(&self, program: &Program, entry: &str) -> Result<Signature> {
        program.signature(entry)
    }

    fn prepare(&self, launches: &[Launch<Self>], _threads: Option<usize>) -> Result<Sequence> {
        self.context.bind()?;
        let steps = launches.iter().map(|launch| step::prepare(self, launch));
        Ok(Sequence {
            steps: steps.collect::<Result<_>>()?,
            device: self.clone(),
            gate_expiries: 0,
        })
    }

    fn evict_cache(&self) -> Result<()> {
        self.context.bind()?;
        let overwrite = get_or_make(&self.on_demand.eviction, || {
            let bytes = 2 * self.context.gpu.l2_bytes as usize;
            let buffer = Rc::new(self.allocate(bytes, Place::Device)?);
            step::fill(self, &View { buffer, offset: 0, bytes, ty: Type::U32 }, 0)
        })?;
        overwrite()?;
        self.context.finish()
    }
}

pub struct Sequence {
    steps: Vec<Step>,
    device: CudaDevice,
    gate_expiries: u32,
}

impl Kernel for Sequence {
    fn run(&mut self) -> Result<f64> {
        let context = &self.device.context;
        context.bind()?;
        let start = Instant::now();
        let queued = self.steps.iter().try_for_each(|step| step());
        // Even after a refusal, earlier steps must end before their buffers can be freed.
        context.finish().and(queued)?;
        Ok(start.elapsed().as_secs_f64())
    }

    fn time(&mut self, repeats: u32) -> Result<Span> {
        let device = &self.device;
        device.context.bind()?;
        let timer = get_or_make(&device.on_demand.timer, || {
            Timer::new(&device.context, device.support()?)
        })?;
        timer.time((0..repeats).flat_map(|_| &self.steps), &mut self.gate_expiries)
    }
}
