//! The plugins, devices and kernels that this machine offers.

use std::path::PathBuf;
use std::sync::Arc;

use super::{DeviceFacts, DeviceIdentity, PluginSource};
use crate::base::backends;
use crate::spec::KernelTable;

pub struct Machine {
    pub backends: Vec<Backend>,
    /// The built-in kernel tables come first, and then the plugins' own.
    pub tables: Vec<Arc<KernelTable>>,
}

pub struct Backend {
    /// A plugin that did not load goes by its path.
    pub name: String,
    pub plugin: PluginSource,
    /// The error says why the backend has no devices.
    pub devices: Result<Vec<Arc<Device>>, String>,
    /// This says how to get more devices, and is mostly empty.
    pub advice: String,
    /// The plugin itself did not load, which is more than a driver that is not installed.
    pub has_failed: bool,
}

pub struct Device {
    /// An id looks like `opencl:1`.
    pub id: String,
    pub backend: String,
    pub identity: DeviceIdentity,
    pub facts: DeviceFacts,
    pub plugin: PluginSource,
    pub plugin_hash: u64,
    /// These are the environment variables that bear on its driver.
    pub environment: String,
    /// These tools watch its kernels under `--sanitize`. The error says why none can.
    pub sanitizers: Result<Vec<Sanitizer>, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sanitizer {
    /// The path is that of Oclgrind's ICD library, because its wrapper command misses programs
    /// that load OpenCL late.
    Oclgrind(PathBuf),
    /// The fields are the path of NVIDIA's compute-sanitizer and the name of one of its tools.
    Compute(PathBuf, &'static str),
    /// A simulated device does its own checking.
    Simulator,
}

impl Sanitizer {
    /// Returns whether some of the tool's findings may show only when its process ends.
    pub fn reports_at_exit(&self) -> bool {
        !matches!(self, Self::Oclgrind(_))
    }
}

impl Device {
    pub fn sanitizers(&self) -> &[Sanitizer] {
        self.sanitizers.as_deref().unwrap_or_default()
    }

    /// A device can also take the sources of another backend, whose language it compiles.
    pub fn runs(&self, table: &KernelTable) -> bool {
        let compiles =
            |backend| table.source.is_some() && self.facts.has(&format!("compiles-{backend}"));
        table.backends.iter().any(|backend| *backend == self.backend || compiles(backend))
    }

    /// Oclgrind interprets kernels, so it is very slow, and it stands for any kind of device.
    pub fn is_oclgrind(&self) -> bool {
        matches!(self.sanitizers(), [Sanitizer::Oclgrind(_)])
    }

    /// An empty list of patterns stands for all devices.
    pub fn matches_any(&self, patterns: &[String]) -> bool {
        patterns.is_empty() || patterns.iter().any(|pattern| self.matches(pattern))
    }

    /// Returns whether `pattern` is the device's id, its backend or part of its name.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.trim().to_lowercase();
        // The cpu plugin's and PoCL's devices both have "CPU" in their names.
        let names_backend = backends::find(&pattern).is_some();
        pattern == self.id
            || pattern == self.backend
            || !names_backend && self.facts.name.to_lowercase().contains(&pattern)
    }
}

impl Machine {
    pub fn devices(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.backends.iter().flat_map(|backend| backend.devices.iter().flatten())
    }

    pub fn backend_names(&self) -> Vec<&str> {
        self.backends.iter().map(|backend| backend.name.as_str()).collect()
    }
}
