//! What a worker tells the runner about a plugin and its devices.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Where a plugin is loaded from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PluginSource {
    BuiltIn(String),
    /// The path is absolute, so that the loader searches nowhere.
    File(PathBuf),
}

impl fmt::Display for PluginSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BuiltIn(_) => f.write_str("built in"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// What a plugin says of itself.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    /// The library is hashed because its routines are kernels too.
    pub hash: u64,
    pub kernel_tables: String,
    pub devices: Result<Vec<DeviceFacts>, String>,
    pub advice: String,
    pub environment: String,
}

/// See [`benchrun_api::DeviceInfo`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviceFacts {
    pub name: String,
    pub driver: String,
    pub is_cpu: bool,
    pub simulated: bool,
    pub features: Vec<String>,
    pub compute_units: u64,
    pub max_group_size: u64,
    pub local_memory_bytes: u64,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub cache_bytes: u64,
    pub vector_bytes: u64,
}

impl DeviceFacts {
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|present| present.eq_ignore_ascii_case(feature))
    }
}
