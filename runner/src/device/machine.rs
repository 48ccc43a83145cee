//! The plugins, devices and kernels that this machine offers.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use rayon::prelude::*;

use super::{BUILT_IN, Description, DeviceFacts, Origin};
use crate::base::outcome::{Attempt, Status};
use crate::spec::{KernelTable, catalogue};
use crate::worker::Worker;
use crate::worker::sanitizer::Sanitizer;

pub struct Machine {
    pub backends: Vec<Backend>,
    /// The built-in kernel tables, then the plugins' own.
    pub tables: Vec<Arc<KernelTable>>,
}

pub struct Backend {
    /// For a plugin that did not load, its path.
    pub name: String,
    pub origin: Origin,
    /// Or why there are none.
    pub devices: Result<Vec<Arc<Device>>, String>,
}

pub struct Device {
    /// Such as `opencl:1`.
    pub id: String,
    pub backend: String,
    pub index: usize,
    pub facts: DeviceFacts,
    pub origin: Origin,
    pub plugin_hash: u64,
    /// What watches its kernels under `--sanitize`, or why nothing can.
    pub sanitizers: Result<Vec<Sanitizer>, String>,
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

    pub fn is_oclgrind(&self) -> bool {
        matches!(self.sanitizers(), [Sanitizer::Oclgrind(_)])
    }

    /// Whether `pattern` is its id, its backend or part of its name.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.trim().to_lowercase();
        // The cpu plugin's and PoCL's devices both have "CPU" in their names.
        let names_backend = BUILT_IN.iter().any(|(name, _)| *name == pattern);
        pattern == self.id
            || pattern == self.backend
            || !names_backend && self.facts.name.to_lowercase().contains(&pattern)
    }
}

impl Machine {
    /// Asks each plugin, in a worker of its own. Built-in plugins outside a non-empty `wanted` are
    /// spared the time that takes, and have no devices.
    pub fn discover(
        plugins: &[PathBuf],
        wanted: &[String],
        sanitize: bool,
    ) -> anyhow::Result<Self> {
        let mut origins: Vec<_> =
            BUILT_IN.iter().map(|(name, _)| Origin::BuiltIn(name.to_string())).collect();
        origins.extend(plugin_files(plugins)?.into_iter().map(Origin::File));

        // Oclgrind takes the place of the machine's OpenCL devices.
        let oclgrind = sanitize.then(Sanitizer::oclgrind).and_then(Result::ok);
        let describe = |origin: &Origin| {
            let is_wanted = match origin {
                Origin::BuiltIn(name) => {
                    wanted.is_empty()
                        || wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(name))
                }
                Origin::File(_) => true,
            };
            is_wanted.then(|| Worker::describe(origin, oclgrind.as_ref()))
        };
        let (tables, described): (_, Vec<_>) =
            rayon::join(catalogue::built_in, || origins.par_iter().map(describe).collect());
        let mut machine = Self { backends: Vec::new(), tables: tables? };
        for (origin, described) in origins.into_iter().zip(described) {
            let name = match &origin {
                Origin::BuiltIn(name) => name.clone(),
                Origin::File(path) => path.display().to_string(),
            };
            let mut backend = Backend { name, origin, devices: Ok(Vec::new()) };
            if let Some(Err(failure)) =
                described.map(|described| machine.adopt(&mut backend, described?, sanitize))
            {
                backend.devices = Err(format!("the plugin did not load: {failure}"));
            }
            // A plugin with the name of a built-in one takes its place.
            match machine.backends.iter_mut().find(|other| other.name == backend.name) {
                Some(replaced) => *replaced = backend,
                None => machine.backends.push(backend),
            }
        }
        Ok(machine)
    }

    fn adopt(
        &mut self,
        backend: &mut Backend,
        description: Description,
        sanitize: bool,
    ) -> Attempt<()> {
        let name = description.name.to_lowercase();
        if !crate::base::expr::is_name(&name.replace('-', "_"))
            || self
                .backends
                .iter()
                .any(|other| other.name == name && matches!(other.origin, Origin::File(_)))
        {
            return Err(
                Status::Error.because(format!("its name `{name}` is taken, or is not one word"))
            );
        }
        let tables = catalogue::of_plugin(backend.name.as_ref(), &description.kernel_tables);
        let tables = tables.map_err(|fault| Status::Error.because(fault.brief()))?;
        let is_known = |backend: &String| {
            *backend == name || BUILT_IN.iter().any(|(known, _)| known == backend)
        };
        if let Some(table) = tables.iter().find(|table| !table.backends.iter().any(is_known)) {
            let fault = table.place.fault(format!("this kernel's `backends` should name `{name}`"));
            return Err(Status::Error.because(fault.brief()));
        }
        self.tables.extend(tables);
        let device = |(index, facts): (usize, DeviceFacts)| {
            let sanitizers = match name.as_str() {
                "opencl" if sanitize => Sanitizer::oclgrind().map(|tool| vec![tool]),
                "cuda" if sanitize && facts.simulated => Ok(vec![Sanitizer::Simulator]),
                "cuda" if sanitize => Sanitizer::compute(),
                _ => Ok(Vec::new()),
            };
            let (id, origin) = (format!("{name}:{index}"), backend.origin.clone());
            Arc::new(Device {
                id,
                backend: name.clone(),
                index,
                facts,
                origin,
                plugin_hash: description.hash,
                sanitizers,
            })
        };
        backend.devices = match description.devices {
            Ok(devices) if devices.is_empty() => Err("the plugin found no device".into()),
            devices => devices.map(|devices| devices.into_iter().enumerate().map(device).collect()),
        };
        backend.name = name;
        Ok(())
    }

    pub fn devices(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.backends.iter().flat_map(|backend| backend.devices.iter().flatten())
    }

    pub fn backend_names(&self) -> Vec<&str> {
        self.backends.iter().map(|backend| backend.name.as_str()).collect()
    }
}

/// The named plugins, then those in the folders of `BENCHRUN_PLUGIN_PATH`.
fn plugin_files(named: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = named.to_vec();
    let folders = std::env::var_os("BENCHRUN_PLUGIN_PATH").unwrap_or_default();
    // Elsewhere an empty item means the current folder, which nobody has asked to run code from.
    for folder in std::env::split_paths(&folders).filter(|folder| folder.is_dir()) {
        let entries = folder
            .read_dir()
            .with_context(|| format!("cannot list the plugins in {}", folder.display()))?;
        let mut found: Vec<_> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "so"))
            .collect();
        found.sort();
        files.extend(found);
    }
    let mut distinct = indexmap::IndexSet::new();
    for file in files {
        if named.contains(&file) && !file.is_file() {
            bail!("the plugin {} is not a file", file.display());
        }
        distinct.insert(std::path::absolute(file)?);
    }
    Ok(distinct.into_iter().collect())
}
