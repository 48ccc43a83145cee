//! A plan on its device: built, uploaded and ready to be checked and timed.

use std::collections::HashMap;
use std::time::Instant;

use super::arguments::Binder;
use super::guarded::Guarded;
use super::protocol::{Loaded, Pace, Phase, Sample};
use super::serve::Pulse;
use crate::base::expr::Value;
use crate::base::linux::MemoryHandle;
use crate::base::outcome::{Attempt, Status};
use crate::device::{Kernel, OpenDevice, Program};
use crate::plan::{Plan, ProgramPlan, Role};

/// What a worker keeps from case to case.
pub struct Bench {
    pub device: OpenDevice,
    /// Each program, and the seconds that its build took.
    pub programs: HashMap<ProgramPlan, Attempt<(Program, f64)>>,
    /// The buffers of the last plan, if the next may have a use for them.
    pub kept: Vec<Guarded>,
}

impl Bench {
    fn build(&mut self, plan: &ProgramPlan, pulse: &mut Pulse) -> Attempt<(Program, f64)> {
        if !self.programs.contains_key(plan) {
            pulse.begin(Phase::Build);
            let start = Instant::now();
            let program = self.device.build(&plan.text, &plan.flags, &plan.entries);
            self.programs.insert(
                plan.clone(),
                program.map(|program| (program, start.elapsed().as_secs_f64())),
            );
            pulse.begin(Phase::Other);
        }
        self.programs[plan].clone()
    }
}

pub struct Stage {
    kernel: Kernel,
    buffers: Vec<Guarded>,
    /// The outputs still hold only their poison.
    is_fresh: bool,
    pub loaded: Loaded,
}

impl Stage {
    pub fn load(bench: &mut Bench, mut plan: Plan, pulse: &mut Pulse) -> Attempt<Self> {
        let built = plan.program.as_ref().map(|program| bench.build(program, pulse)).transpose()?;
        let (device, mut loaded) = (
            &bench.device,
            Loaded { build_s: built.map(|(_, seconds)| seconds), ..Loaded::default() },
        );

        let wanted = Vec::from_iter(std::mem::take(&mut plan.buffers).into_iter().enumerate().map(
            |(index, buffer)| {
                let on_host = is_on_host(&plan, index);
                let kept = bench
                    .kept
                    .extract_if(.., |kept| kept.plan == buffer && kept.on_host == on_host)
                    .next();
                kept.ok_or((buffer, on_host))
            },
        ));
        bench.kept.clear();
        let mut buffers = Vec::new();
        for buffer in wanted {
            let is_filled =
                buffer.as_ref().is_ok_and(|kept| matches!(kept.plan.role, Role::Input(_)));
            let buffer = buffer.or_else(|(buffer, on_host)| {
                Guarded::allocate(device, buffer, plan.guard_bytes, on_host)
            })?;
            if !is_filled {
                loaded.upload_s += buffer.fill(device)?;
            }
            buffers.push(buffer);
        }

        let mut binder =
            Binder::new(device, built.map(|(program, _)| program), &buffers, plan.element);
        let [setup, launches] = [&plan.setup, &plan.launches].map(|launches| {
            launches.iter().map(|launch| binder.bind(launch)).collect::<Attempt<Vec<_>>>()
        });
        let (setup, launches) = (setup?, launches?);
        if !setup.is_empty() {
            let mut kernel = device.prepare(&setup, plan.threads)?;
            pulse.begin(Phase::Launch);
            loaded.setup_s = kernel.time(1)?.seconds;
            pulse.begin(Phase::Other);
        }
        Ok(Self {
            kernel: device.prepare(&launches, plan.threads)?,
            is_fresh: setup.is_empty(),
            buffers,
            loaded,
        })
    }

    pub fn into_buffers(self) -> Vec<Guarded> {
        self.buffers
    }

    /// Returns the seconds that downloading the outputs took.
    pub fn check(
        &mut self,
        device: &OpenDevice,
        into: &[MemoryHandle],
        pulse: &mut Pulse,
    ) -> Attempt<f64> {
        let outputs =
            || self.buffers.iter().filter(|buffer| matches!(buffer.plan.role, Role::Output));
        if !std::mem::take(&mut self.is_fresh) {
            outputs().try_for_each(|output| output.fill(device).map(drop))?;
        }
        pulse.begin(Phase::Launch);
        self.kernel.run()?;
        pulse.begin(Phase::Other);
        let download_s = outputs()
            .zip(into)
            .map(|(output, handle)| output.download(device, *handle))
            .sum::<Attempt<f64>>()?;
        self.buffers.iter().try_for_each(|buffer| buffer.examine(device))?;
        Ok(download_s)
    }

    pub fn time(
        &mut self,
        device: &OpenDevice,
        pace: Pace,
        pulse: &mut Pulse,
    ) -> Attempt<Vec<Sample>> {
        self.is_fresh = false;
        for _ in 0..pace.warmup {
            pulse.begin(Phase::Launch);
            self.kernel.run()?;
        }
        let is_written =
            |buffer: &Guarded| matches!(buffer.plan.role, Role::Output) && buffer.plan.len > 0;
        // A coarse clock can miss one sequence, but not many that write something.
        let takes_time = pace.repeats > 1 && self.buffers.iter().any(is_written);
        let mut get_ready = || {
            pulse.begin(Phase::Launch);
            if pace.cold { device.evict_cache() } else { Ok(()) }
        };
        let mut sample = || {
            get_ready()?;
            let span = self.kernel.time(pace.repeats)?;
            let wall_s = match span.wall_seconds {
                Some(seconds) if pace.repeats == 1 => seconds,
                _ => get_ready().and_then(|()| self.kernel.run())?,
            };
            if ![span.seconds, wall_s].iter().all(|seconds| seconds.is_finite() && *seconds >= 0.0)
                || takes_time && span.seconds == 0.0
            {
                return Err(Status::Error.because(format!(
                    "the device's clock gave {} s, and the host's {wall_s} s",
                    span.seconds
                )));
            }
            Ok(Sample {
                time_s: span.seconds / f64::from(pace.repeats),
                wall_s,
                throttled: span.throttled,
            })
        };
        (0..pace.samples).map(|_| sample()).collect()
    }
}

/// Whether a buffer is the host's side of an `@upload` or `@download`.
fn is_on_host(plan: &Plan, buffer: usize) -> bool {
    plan.setup.iter().chain(&plan.launches).any(|launch| {
        let host_side = match launch.entry.as_str() {
            "@upload" => launch.args.get(1),
            "@download" => launch.args.first(),
            _ => None,
        };
        host_side.is_some_and(|(_, value)| *value == Value::Buffer(buffer))
    })
}
