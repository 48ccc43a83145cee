//! A plan on its device: built, uploaded and ready to be checked and timed.

use std::collections::HashMap;
use std::time::Instant;

use benchrun_api::Span;

use super::arguments::ArgumentBinder;
use super::guarded::GuardedBuffer;
use super::protocol::{Heartbeat, LoadTimes, Phase, Sample, SamplingPlan};
use crate::base::linux::MemoryHandle;
use crate::base::outcome::{Attempt, Status};
use crate::device::{Kernel, OpenDevice, Program};
use crate::plan::{BufferPlan, Plan, ProgramPlan, Role};

/// What a worker keeps from case to case.
pub struct DeviceSession {
    pub device: OpenDevice,
    /// Each program comes with the seconds that its build took. Plugins need no such cache.
    programs: HashMap<ProgramPlan, Attempt<(Program, f64)>>,
    /// These are the buffers of the last plan, if the next may have a use for them.
    pub kept: Vec<GuardedBuffer>,
}

impl DeviceSession {
    pub fn new(device: OpenDevice) -> Self {
        Self { device, programs: HashMap::new(), kept: Vec::new() }
    }

    fn build(&mut self, plan: ProgramPlan, heartbeat: &mut Heartbeat) -> Attempt<(Program, f64)> {
        let build = |plan: &ProgramPlan| {
            heartbeat.begin(Phase::Build);
            let start = Instant::now();
            let program = self.device.build(&plan.text, &plan.flags, &plan.entries);
            let seconds = start.elapsed().as_secs_f64();
            heartbeat.begin(Phase::Other);
            Ok((program?, seconds))
        };
        self.programs.entry(plan).or_insert_with_key(build).clone()
    }

    /// Returns the filled buffers, and the seconds that their uploads took.
    fn buffers(&mut self, plans: Vec<BufferPlan>) -> Attempt<(Vec<GuardedBuffer>, f64)> {
        // Buffers that this plan has no use for are freed before any new one is allocated.
        self.kept.retain(|kept| plans.contains(&kept.plan));
        let (mut buffers, mut upload_s) = (Vec::new(), 0.0);
        for plan in plans {
            let kept = self.kept.extract_if(.., |kept| kept.plan == plan).next();
            let is_filled = kept.is_some() && matches!(plan.role, Role::Input(_));
            let buffer = kept.map_or_else(|| GuardedBuffer::allocate(&self.device, plan), Ok)?;
            if !is_filled {
                upload_s += buffer.fill(&self.device)?;
            }
            buffers.push(buffer);
        }
        Ok((buffers, upload_s))
    }
}

pub struct LoadedKernel {
    kernel: Kernel,
    pub buffers: Vec<GuardedBuffer>,
    /// While this holds, the outputs still hold only their poison.
    is_fresh: bool,
    pub load_times: LoadTimes,
}

impl LoadedKernel {
    pub fn load(
        session: &mut DeviceSession,
        plan: Plan,
        heartbeat: &mut Heartbeat,
    ) -> Attempt<Self> {
        let built = plan.program.map(|program| session.build(program, heartbeat));
        let (program, build_s) = built.transpose()?.unzip();
        let (buffers, upload_s) = session.buffers(plan.buffers)?;
        let (device, mut setup_s) = (&session.device, 0.0);

        let mut binder = ArgumentBinder::new(device, program, &buffers, plan.element);
        let (setup, launches) = (binder.bind_all(&plan.setup)?, binder.bind_all(&plan.launches)?);
        if !setup.is_empty() {
            let mut kernel = device.prepare(&setup, plan.threads)?;
            heartbeat.begin(Phase::Launch);
            setup_s = kernel.time(1)?.seconds;
            heartbeat.begin(Phase::Other);
        }
        let kernel = device.prepare(&launches, plan.threads)?;
        let load_times = LoadTimes { build_s, upload_s, setup_s };
        Ok(Self { kernel, is_fresh: setup.is_empty(), buffers, load_times })
    }

    /// Returns the seconds that downloading the outputs took.
    pub fn check(
        &mut self,
        device: &OpenDevice,
        into: &[MemoryHandle],
        heartbeat: &mut Heartbeat,
    ) -> Attempt<f64> {
        let outputs = || self.buffers.iter().filter(|buffer| buffer.plan.role == Role::Output);
        if !std::mem::take(&mut self.is_fresh) {
            outputs().try_for_each(|output| output.fill(device).map(drop))?;
        }
        heartbeat.begin(Phase::Launch);
        self.kernel.run()?;
        heartbeat.begin(Phase::Other);
        let downloads = outputs().zip(into).map(|(output, into)| output.download(device, *into));
        let download_s = downloads.sum::<Attempt<f64>>()?;
        self.buffers.iter().try_for_each(|buffer| buffer.examine(device))?;
        Ok(download_s)
    }

    pub fn time(
        &mut self,
        device: &OpenDevice,
        SamplingPlan { warmup, samples, repeats, cold }: SamplingPlan,
        heartbeat: &mut Heartbeat,
    ) -> Attempt<Vec<Sample>> {
        self.is_fresh = false;
        for _ in 0..warmup {
            heartbeat.begin(Phase::Launch);
            self.kernel.run()?;
        }
        let is_written = |each: &GuardedBuffer| each.plan.role == Role::Output && each.plan.len > 0;
        // A coarse clock can miss one sequence, but not many that write something.
        let takes_time = repeats > 1 && self.buffers.iter().any(is_written);
        let mut get_ready = || {
            heartbeat.begin(Phase::Launch);
            if cold { device.evict_cache() } else { Ok(()) }
        };
        let mut sample = || {
            get_ready()?;
            let Span { seconds, wall_seconds, throttled } = self.kernel.time(repeats)?;
            let wall_s = match wall_seconds {
                Some(wall_s) if repeats == 1 => wall_s,
                _ => get_ready().and_then(|()| self.kernel.run())?,
            };
            let is_time = |time: f64| time.is_finite() && time >= 0.0;
            if !is_time(seconds) || !is_time(wall_s) || takes_time && seconds == 0.0 {
                let message =
                    format!("the device's clock gave {seconds} s, and the host's {wall_s} s");
                return Err(Status::Error.because(message));
            }
            Ok(Sample { time_s: seconds / f64::from(repeats), wall_s, throttled })
        };
        (0..samples).map(|_| sample()).collect()
    }
}
