//! The runner's side of the plugin ABI. Only workers load plugins, so that a driver that crashes
//! takes nothing else with it.
#![allow(unsafe_code)]

use std::fmt;
use std::path::PathBuf;

use benchrun_api::{ErrorKind, abi};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use serde::{Deserialize, Serialize};

use crate::base::outcome::{Attempt, Status};
use crate::base::{hash, linux};

macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/libbenchrun_", $name, ".so")))),*]
    };
}

/// The first-party plugins, in the order that reports use.
pub static BUILT_IN: &[(&str, &[u8])] = embedded!("cpu", "opencl", "cuda");

/// Where a plugin is loaded from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    BuiltIn(String),
    /// An absolute path, so that the loader searches nowhere.
    File(PathBuf),
}

impl fmt::Display for Origin {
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
    /// Of the library, as its routines are kernels too.
    pub hash: u64,
    pub kernel_tables: String,
    pub devices: Result<Vec<DeviceFacts>, String>,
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

/// A loaded plugin. It is never unloaded, as a driver's threads can outlive it.
#[derive(Clone, Copy)]
pub struct Plugin(pub(super) &'static abi::Plugin);

/// A slot of the table, which a plugin may have left empty.
pub(super) fn slot<F>(function: Option<F>, name: &str) -> Attempt<F> {
    function.ok_or_else(|| Status::Skipped.because(format!("the plugin has no `{name}` function")))
}

fn embedded(name: &str) -> &'static [u8] {
    BUILT_IN.iter().find(|(known, _)| *known == name).map_or(&[], |(_, library)| library)
}

impl Plugin {
    pub fn load(origin: &Origin) -> Attempt<Self> {
        let failed = |error: &dyn std::error::Error| {
            Status::Error
                .because(error.source().map_or_else(|| error.to_string(), ToString::to_string))
        };
        let path = match origin {
            Origin::BuiltIn(name) => {
                linux::path_of_library(embedded(name)).map_err(|error| failed(&error))?
            }
            Origin::File(path) => path.clone(),
        };
        // Binding at once shows a missing symbol now, and not as a crash in some case.
        // SAFETY: loading runs the library's code, which the user asked for by naming it.
        let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }
            .map_err(|error| failed(&error))?;
        // SAFETY: the ABI gives this symbol this type.
        let entry = unsafe { Box::leak(Box::new(library)).get::<abi::Entry>(abi::ENTRY) }.map_err(
            |_| {
                Status::Error.because(format!(
                    "it is no benchrun plugin: it lacks the symbol `{}`",
                    abi::ENTRY
                ))
            },
        )?;
        // SAFETY: the function takes nothing, and returns null or a table that starts with its
        // version and length in every version of the ABI.
        let (table, [version, length]) = unsafe {
            let table = entry();
            let start = table.cast::<[u32; 2]>().as_ref();
            (
                table,
                *start.ok_or_else(|| {
                    Status::Error.because(format!("`{}` returned null", abi::ENTRY))
                })?,
            )
        };
        if version != abi::VERSION {
            let message = format!(
                "it has ABI version {version}, and this benchrun has {}; rebuild it against this one's header",
                abi::VERSION
            );
            return Err(Status::Error.because(message));
        }
        let copy = Box::leak(Box::new(abi::Plugin::default()));
        let length = (length as usize).min(size_of::<abi::Plugin>()) / size_of::<usize>()
            * size_of::<usize>();
        // SAFETY: both tables hold `length` bytes, which end between slots; the rest stay null.
        unsafe {
            std::ptr::copy_nonoverlapping(
                table.cast::<u8>(),
                std::ptr::from_mut(copy).cast(),
                length,
            )
        };
        let required = [
            ("devices", copy.devices.is_some()),
            ("open", copy.open.is_some()),
            ("allocate", copy.allocate.is_some()),
            ("write", copy.write.is_some()),
            ("read", copy.read.is_some()),
            ("prepare", copy.prepare.is_some()),
            ("run", copy.run.is_some()),
            ("time", copy.time.is_some()),
        ];
        match required.into_iter().find(|(_, is_there)| !is_there) {
            Some((name, _)) => Err(Status::Error.because(format!(
                "its table lacks `{name}`; fill that in, and check `table_bytes`"
            ))),
            None => Ok(Self(copy)),
        }
    }

    pub fn describe(self, origin: &Origin) -> Description {
        let hash = match origin {
            Origin::BuiltIn(name) => hash::number([embedded(name)]),
            Origin::File(path) => hash::of_file(path).unwrap_or_default(),
        };
        // SAFETY: the ABI makes both null or C strings.
        let (name, kernel_tables) =
            unsafe { (abi::string(self.0.name), abi::string(self.0.kernel_tables)) };
        Description {
            name,
            hash,
            kernel_tables,
            devices: self.devices().map_err(|failure| failure.message),
        }
    }

    fn devices(self) -> Attempt<Vec<DeviceFacts>> {
        let (mut first, mut count) = (std::ptr::null(), 0);
        // SAFETY: the ABI keeps the array and its strings valid until the next call.
        unsafe {
            self.check(slot(self.0.devices, "devices")?(&mut first, &mut count))?;
            let facts = abi::slice(first, count).iter().map(|info| DeviceFacts {
                name: abi::string(info.name).trim().into(),
                driver: abi::string(info.driver),
                is_cpu: info.is_cpu != 0,
                simulated: info.simulated != 0,
                features: abi::string(info.features).split_whitespace().map(String::from).collect(),
                compute_units: info.compute_units,
                max_group_size: info.max_group_size,
                local_memory_bytes: info.local_memory_bytes,
                memory_bytes: info.memory_bytes,
                max_allocation_bytes: info.max_allocation_bytes,
                cache_bytes: info.cache_bytes,
                vector_bytes: info.vector_bytes,
            });
            Ok(facts.collect())
        }
    }

    /// Turns the status of the call just made into a result.
    pub(super) fn check(self, status: i32) -> Attempt<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the ABI makes its result null or a C string.
        let message = self.0.last_error.map(|last_error| unsafe { abi::string(last_error()) });
        let outcome = match ErrorKind::from_status(status) {
            ErrorKind::Unavailable | ErrorKind::Unsupported => Status::Skipped,
            ErrorKind::Build => Status::BuildFailed,
            ErrorKind::Fault => Status::Crashed,
            _ => Status::Error,
        };
        Err(outcome
            .because(message.unwrap_or_else(|| format!("the plugin returned status {status}"))))
    }
}
