//! The rivals of a `[[workload]]`: its devices, formats, kernels and tunings.

use std::sync::Arc;

use super::Selection;
use super::columns::{self, CaseColumns};
use crate::base::hash;
use crate::base::outcome::{Attempt, Status};
use crate::data::Element;
use crate::device::{Backend, Device, Machine};
use crate::plan;
use crate::spec::node::Parsed;
use crate::spec::{Block, KernelChoice, KernelTable};
use crate::worker::sanitizer::MAX_OCLGRIND_BYTES;
use crate::workloads::{self, Problem};

#[derive(Clone)]
pub struct Rival {
    pub device: Arc<Device>,
    pub table: Arc<KernelTable>,
    pub tuning: Vec<(String, i64)>,
    pub threads: Option<usize>,
}

impl Rival {
    /// The report's `kernel_hash`. A routine's code is in its plugin.
    pub fn kernel_hash(&self) -> String {
        match self.table.source {
            Some(_) => self.table.hash.clone(),
            None => hash::short(
                'k',
                [self.table.hash.as_bytes(), &self.device.plugin_hash.to_le_bytes()],
            ),
        }
    }
}

/// A kernel on a device, before it meets a problem.
#[derive(Clone)]
pub struct Contender {
    columns: CaseColumns,
    /// Or why it is skipped.
    device: Result<Arc<Device>, String>,
    /// `None` stands for the built-in kernels of a device that is not there.
    table: Option<Arc<KernelTable>>,
}

impl Contender {
    fn absent(
        backend: &str,
        device_id: &str,
        format: &str,
        table: Option<&Arc<KernelTable>>,
        reason: String,
    ) -> Self {
        let kernel = table.map(|table| table.name.clone()).unwrap_or_default().into();
        let columns = CaseColumns {
            backend: backend.into(),
            device_id: device_id.into(),
            format: format.into(),
            kernel,
            ..CaseColumns::default()
        };
        Self { columns, device: Err(reason), table: table.cloned() }
    }

    /// One for each tuning and thread count that applies to the problem.
    pub fn rivals(&self, block: &Block, problem: &Problem) -> Vec<(CaseColumns, Attempt<Rival>)> {
        if self.table.as_ref().is_some_and(|table| !table.takes(problem.element)) {
            return Vec::new();
        }
        let (device, table) = match (&self.device, &self.table) {
            (Ok(device), Some(table)) => (device, table),
            (reason, _) => {
                let reason = reason.as_ref().err().cloned().unwrap_or_default();
                return vec![(self.columns.clone(), Err(Status::Skipped.because(reason)))];
            }
        };
        let counts: Vec<_> =
            block.threads.iter().copied().filter(|_| device.backend == "cpu").map(Some).collect();
        let mut rivals = Vec::new();
        for threads in if counts.is_empty() { vec![None] } else { counts } {
            for tuning in table.tunings() {
                let rival = Rival { device: device.clone(), table: table.clone(), tuning, threads };
                if plan::is_ruled_out(&rival, problem) {
                    continue;
                }
                let shown = rival
                    .tuning
                    .iter()
                    .map(|(name, value)| (name.as_str(), *value))
                    .chain(threads.map(|count| ("threads", count as i64)));
                let columns = CaseColumns { tuning: columns::pairs(shown), ..self.columns.clone() };
                rivals.push((columns, supported(rival, problem)));
            }
        }
        rivals
    }
}

fn supported(rival: Rival, problem: &Problem) -> Attempt<Rival> {
    let facts = &rival.device.facts;
    rival.device.sanitizers.as_ref().map_err(|missing| Status::Skipped.because(missing))?;
    if rival.device.is_oclgrind() && problem.operand_bytes() > MAX_OCLGRIND_BYTES as f64 {
        let limit = crate::base::text::bytes(MAX_OCLGRIND_BYTES);
        return Err(
            Status::Skipped.because(format!("Oclgrind is too slow for operands of over {limit}"))
        );
    }
    if problem.element == Element::F64 && !facts.has("fp64") {
        return Err(Status::Skipped.because("the device has no double precision (cl_khr_fp64)"));
    }
    match rival.table.needs.iter().find(|feature| !facts.has(feature)) {
        Some(feature) => Err(Status::Skipped
            .because(format!("the kernel needs {feature}, which was not found for this device"))),
        None => Ok(rival),
    }
}

pub fn contenders(
    block: &Block,
    machine: &Machine,
    selection: &Selection,
) -> Parsed<Vec<Contender>> {
    let backend_names = machine.backend_names();
    let listed: Vec<_> = block
        .backends
        .iter()
        .map(|name| name.choice("backend", &backend_names))
        .collect::<Parsed<_>>()?;
    for table in &block.own_kernels {
        let operands = workloads::operand_names(block.workload, table.format)
            .map_err(|failure| table.place.fault(failure.message))?;
        plan::check_names(table, &operands)?;
        if let Some(unknown) =
            table.backends.iter().find(|name| !backend_names.contains(&name.as_str()))
        {
            return Err(table.place.fault(format!(
                "this kernel names an unknown backend `{unknown}`; {}",
                crate::base::text::suggestion(unknown, &backend_names)
            )));
        }
    }
    let built_in = chosen_tables(block, machine)?;
    let is_allowed = |backend: &&Backend| {
        let selected = selection.backends.is_empty()
            || selection.backends.iter().any(|name| name.eq_ignore_ascii_case(&backend.name));
        selected && (listed.is_empty() || listed.contains(&backend.name.as_str()))
    };
    let matches_any = |patterns: &[String], device: &Device| {
        patterns.is_empty() || patterns.iter().any(|pattern| device.matches(pattern))
    };

    let mut contenders = Vec::new();
    for backend in machine.backends.iter().filter(is_allowed) {
        let runs_here = |table: &&Arc<KernelTable>, format: &str| {
            table.format == format && table.backends.contains(&backend.name)
        };
        match &backend.devices {
            Ok(devices) => {
                for device in devices.iter().filter(|device| {
                    matches_any(&block.devices, device) && matches_any(&selection.devices, device)
                }) {
                    for format in &block.formats {
                        let built_in = built_in
                            .iter()
                            .filter(|table| is_wanted(table, &block.kernels, device));
                        let own = block.own_kernels.iter().filter(|table| {
                            suits(table, device) || matches!(block.kernels, KernelChoice::All)
                        });
                        contenders.extend(
                            built_in
                                .chain(own)
                                .filter(|table| table.format == *format && device.runs(table))
                                .map(|table| on_device(device, table)),
                        );
                    }
                }
            }
            // What the spec asks for by name gets a row, so that the report shows it is missing.
            Err(reason) if selection.devices.is_empty() => {
                for format in &block.formats {
                    let own =
                        block.own_kernels.iter().filter(|table| runs_here(table, format)).map(Some);
                    let any_built_in = !listed.is_empty()
                        && built_in.iter().any(|table| runs_here(&table, format));
                    let tables = any_built_in.then_some(None).into_iter().chain(own);
                    contenders.extend(tables.map(|table| {
                        Contender::absent(&backend.name, "", format, table, reason.clone())
                    }));
                }
            }
            Err(_) => {}
        }
    }
    if selection.backends.is_empty() && selection.devices.is_empty() {
        for pattern in block
            .devices
            .iter()
            .filter(|pattern| !machine.devices().any(|device| device.matches(pattern)))
        {
            let backend = pattern.split_once(':').map_or("", |(backend, _)| backend);
            let reason = format!("no device matches `{pattern}`; `benchrun devices` lists them");
            contenders.extend(
                block.formats.iter().map(|format| {
                    Contender::absent(backend, pattern, format, None, reason.clone())
                }),
            );
        }
    }
    Ok(contenders)
}

/// Where a custom workload's reference kernel can run: first among those chosen, then anywhere.
pub fn references(
    block: &Block,
    machine: &Machine,
    chosen: &[Contender],
) -> Parsed<Vec<Contender>> {
    let Some(name) = block.workload.custom().and_then(|custom| custom.reference.as_ref()) else {
        return Ok(Vec::new());
    };
    let all = chosen.iter().cloned().chain(contenders(block, machine, &Selection::default())?);
    Ok(all.filter(|contender| contender.columns.kernel.eq_ignore_ascii_case(name)).collect())
}

fn on_device(device: &Arc<Device>, table: &Arc<KernelTable>) -> Contender {
    let columns = CaseColumns {
        backend: (&device.backend).into(),
        device_id: (&device.id).into(),
        device: (&device.facts.name).into(),
        format: table.format.into(),
        kernel: (&table.name).into(),
        ..CaseColumns::default()
    };
    Contender { columns, device: Ok(device.clone()), table: Some(table.clone()) }
}

/// The workload's built-in tables that `kernels` lets through by name.
fn chosen_tables(block: &Block, machine: &Machine) -> Parsed<Vec<Arc<KernelTable>>> {
    // A custom workload has no built-in kernels, whatever its label.
    let workload = if block.workload.custom().is_some() { "" } else { block.workload.about().name };
    let mut tables: Vec<_> = machine
        .tables
        .iter()
        .filter(|table| table.workloads.contains(&workload))
        .cloned()
        .collect();
    if let KernelChoice::Named(items) = &block.kernels {
        // `--set kernels=...` speaks to all workloads, so any workload's kernel is a sound name.
        let from_set = items.iter().any(|item| item.is_from("--set"));
        let candidates =
            if from_set { &machine.tables } else { &tables }.iter().chain(&block.own_kernels);
        let known: indexmap::IndexSet<_> = candidates.map(|table| table.name.clone()).collect();
        let known = Vec::from_iter(known);
        let names: Vec<_> =
            items.iter().map(|item| item.choice("kernel", &known)).collect::<Parsed<_>>()?;
        tables.retain(|table| names.contains(&table.name));
    }
    Ok(tables)
}

fn suits(table: &KernelTable, device: &Device) -> bool {
    // Oclgrind stands for any device.
    device.is_oclgrind() || table.suits(&device.facts)
}

fn is_wanted(table: &KernelTable, choice: &KernelChoice, device: &Device) -> bool {
    let has_needs = table.needs.iter().all(|feature| device.facts.has(feature));
    match choice {
        KernelChoice::Suited => has_needs && suits(table, device),
        KernelChoice::All => has_needs,
        KernelChoice::Named(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{DeviceFacts, Origin};

    #[test]
    fn a_device_without_fp64_skips_only_f64() {
        let (id, backend, origin) =
            ("opencl:0".into(), "opencl".into(), Origin::BuiltIn("opencl".into()));
        let device = Device {
            id,
            backend,
            index: 0,
            facts: DeviceFacts::default(),
            origin,
            plugin_hash: 0,
            sanitizers: Ok(Vec::new()),
        };
        let table = crate::spec::catalogue::built_in()
            .unwrap()
            .into_iter()
            .find(|table| table.name == "gpu-shaped")
            .unwrap();
        let example = Problem::example(workloads::find(table.workloads[0]).unwrap());
        let rival = Rival { device: device.into(), table, tuning: Vec::new(), threads: None };
        let [single, double] = Element::FLOATS
            .map(|element| supported(rival.clone(), &Problem { element, ..example.clone() }).err());
        assert!(single.is_none());
        assert!(
            double.is_some_and(|failure| failure.status == Status::Skipped
                && failure.message.contains("cl_khr_fp64"))
        );
    }
}
