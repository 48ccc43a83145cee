//! What a worker keeps from case to case: its device, its programs and the last case's buffers.

use std::collections::HashMap;
use std::time::Instant;

use super::guarded::GuardedBuffer;
use super::protocol::{Heartbeat, Phase};
use crate::base::outcome::Attempt;
use crate::device::{DeviceIdentity, OpenDevice, Plugin, Program};
use crate::plan::{BufferPlan, ProgramPlan, Role};

pub struct DeviceSession {
    pub device: OpenDevice,
    pub is_cpu: bool,
    /// Each program comes with the seconds that its build took. Plugins need no such cache.
    programs: HashMap<ProgramPlan, Attempt<(Program, f64)>>,
    /// These are the buffers of the last plan, if the next may have a use for them.
    pub kept: Vec<GuardedBuffer>,
}

impl DeviceSession {
    pub fn open(plugin: &'static Plugin, identity: &DeviceIdentity) -> Attempt<Self> {
        let devices = plugin.list_devices()?;
        let index = identity.find_among(&devices)?;
        let (device, is_cpu) = (OpenDevice::open(plugin, index)?, devices[index].is_cpu);
        Ok(Self { device, is_cpu, programs: HashMap::new(), kept: Vec::new() })
    }

    pub fn build(
        &mut self,
        plan: ProgramPlan,
        heartbeat: &mut Heartbeat,
    ) -> Attempt<(Program, f64)> {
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
    pub fn buffers(&mut self, plans: Vec<BufferPlan>) -> Attempt<(Vec<GuardedBuffer>, f64)> {
        // Buffers that this plan has no use for are freed before any new one is allocated.
        self.kept.retain(|kept| plans.iter().any(|plan| plan.has_shape_of(&kept.plan)));
        let (mut buffers, mut upload_s) = (Vec::new(), 0.0);
        for plan in plans {
            let kept = self.kept.extract_if(.., |kept| plan.has_shape_of(&kept.plan)).next();
            let is_input = matches!(plan.role, Role::Input(_));
            let is_filled = is_input && kept.as_ref().is_some_and(|it| it.plan.role == plan.role);
            let buffer = match kept {
                Some(kept) => GuardedBuffer { plan, ..kept },
                None => GuardedBuffer::allocate(&self.device, plan)?,
            };
            if !is_filled {
                upload_s += buffer.fill(&self.device)?;
            }
            buffers.push(buffer);
        }
        Ok((buffers, upload_s))
    }
}
