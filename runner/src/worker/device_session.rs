//! What a worker keeps from case to case: its device and its programs, and the buffers of the
//! kernels that are loaded.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use super::guarded::GuardedBuffer;
use super::protocol::{Heartbeat, Phase, Scrutiny};
use crate::base::outcome::Attempt;
use crate::device::{DeviceIdentity, OpenDevice, Plugin, Program};
use crate::plan::{BufferPlan, ProgramPlan};

pub struct DeviceSession {
    pub device: OpenDevice,
    pub is_cpu: bool,
    /// Each program comes with the seconds that its build took. Plugins need no such cache.
    programs: HashMap<ProgramPlan, Attempt<(Program, f64)>>,
    buffers: Vec<Rc<GuardedBuffer>>,
}

impl DeviceSession {
    pub fn open(plugin: &'static Plugin, identity: &DeviceIdentity) -> Attempt<Self> {
        let devices = plugin.list_devices()?;
        let index = identity.find_among(&devices)?;
        let (device, is_cpu) = (OpenDevice::open(plugin, index)?, devices[index].is_cpu);
        Ok(Self { device, is_cpu, programs: HashMap::new(), buffers: Vec::new() })
    }

    pub fn has_built(&self, plan: &ProgramPlan) -> bool {
        self.programs.contains_key(plan)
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

    /// Returns a filled buffer, which may be one that a loaded kernel already has.
    pub fn buffer(&mut self, plan: &BufferPlan) -> Attempt<Rc<GuardedBuffer>> {
        if let Some(shared) = self.buffers.iter().find(|it| it.plan.can_share(plan)) {
            return Ok(shared.clone());
        }
        let buffer = Rc::new(GuardedBuffer::new(&self.device, plan.clone())?);
        self.buffers.push(buffer.clone());
        Ok(buffer)
    }

    pub fn examine(&self, scrutiny: Scrutiny) -> Attempt<()> {
        self.buffers.iter().try_for_each(|buffer| {
            buffer.examine_guards(&self.device)?;
            match scrutiny {
                Scrutiny::GuardZones => Ok(()),
                Scrutiny::GuardZonesAndInputs => buffer.examine_input(&self.device),
            }
        })
    }

    pub fn free_buffers(&mut self) {
        self.buffers.clear();
    }
}
