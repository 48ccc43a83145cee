//! Expands specs into cases: each problem, with each rival that is to solve it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use indexmap::IndexMap;

use super::{CaseColumns, Filter, Rival, Shard, Split, problems, rivals, shard};
use crate::base::outcome::Attempt;
use crate::base::text;
use crate::data::input::InputFile;
use crate::device::Machine;
use crate::spec::{Block, Cache, KernelTable, MAX_CASES, Settings, Spec};
use crate::workloads::Problem;

const OTHER_OPERANDS: &str =
    "another workload has this name, input and size but other operands; give each its own `label`";
const OTHER_KERNEL: &str = "another kernel for the same problem and device has this name";
const OTHER_SETTINGS: &str = "an earlier workload has some of these cases with other settings; they run once, with the earlier ones";

/// What the command line adds to the specs.
#[derive(Default)]
pub struct Selection {
    pub backends: Vec<String>,
    pub devices: Vec<String>,
    /// In place of the specs' own inputs.
    pub files: Vec<InputFile>,
    pub awkward_sizes: bool,
    pub shard: Option<Shard>,
    /// Problems that these leave out cost a shard nothing. [`narrow`] applies them.
    pub only: Vec<Filter>,
}

/// A problem and its cases, which share their inputs and references.
pub struct Group {
    pub problem: Problem,
    pub cases: Vec<Case>,
    /// The kernel whose outputs the others must match. It runs even if its own case is left out.
    pub reference: Option<Case>,
    pub is_in_shard: bool,
    pub(super) cost: u64,
}

pub struct Case {
    pub id: String,
    pub columns: CaseColumns,
    pub spec: Arc<Path>,
    pub cache: Cache,
    pub settings: Settings,
    /// Or why the case cannot run.
    pub rival: Attempt<Rival>,
}

impl Case {
    fn new(
        spec: &Arc<Path>,
        posed: &problems::Posed,
        (columns, rival): (CaseColumns, Attempt<Rival>),
        cache: Cache,
    ) -> Self {
        let columns =
            CaseColumns { cache: cache.to_string().into(), ..columns.of_problem(&posed.columns) };
        let rival = rival.and_then(|rival| posed.refusal.clone().map_or(Ok(rival), Err));
        Self {
            id: columns.id(),
            columns,
            spec: spec.clone(),
            cache,
            settings: posed.settings,
            rival,
        }
    }

    pub fn runnable(&self) -> Attempt<&Rival> {
        self.rival.as_ref().map_err(Clone::clone)
    }
}

/// The cases of one report, each once, and how they are split if they are.
pub fn expand(
    specs: &[&Spec],
    machine: &Machine,
    selection: &Selection,
) -> anyhow::Result<(Vec<Group>, Option<Split>)> {
    let inputs = problems::Inputs::of(specs, selection)?;
    let mut expansion =
        Expansion { machine, selection, groups: IndexMap::new(), seen: HashMap::new(), count: 0 };
    for spec in specs {
        let path = Arc::from(&*spec.path);
        spec.blocks.iter().try_for_each(|block| expansion.add(&path, block, &inputs))?;
    }
    let split = selection.shard.map(|shard| shard.mark(&mut expansion.groups, &selection.only));
    let mut groups: Vec<_> = expansion.groups.into_values().collect();
    groups.retain(|group| !group.cases.is_empty());
    mention_unused_kernels(specs, &groups, selection);
    Ok((groups, split))
}

struct Expansion<'a> {
    machine: &'a Machine,
    selection: &'a Selection,
    /// By problem and seed.
    groups: IndexMap<(CaseColumns, u64), Group>,
    /// Each case's table, settings and seed, by its id.
    seen: HashMap<String, (Option<Arc<KernelTable>>, Settings, u64)>,
    /// With duplicates.
    count: usize,
}

impl Expansion<'_> {
    fn add(
        &mut self,
        spec: &Arc<Path>,
        block: &Block,
        inputs: &problems::Inputs,
    ) -> anyhow::Result<()> {
        let Self { machine, selection, groups, seen, count } = self;
        let contenders = rivals::contenders(block, machine, selection)?;
        let references = rivals::references(block, machine, &contenders)?;
        let mut differs = false;
        for posed in inputs.problems(block)? {
            let (problem, seed) = (&posed.problem, posed.problem.seed);
            let rivals = |contender: &rivals::Contender| contender.rivals(block, problem);
            let group = groups.entry((posed.columns.clone(), seed)).or_insert_with(|| {
                let reference = references.iter().flat_map(rivals).find(|(_, rival)| rival.is_ok());
                let reference = reference.map(|rival| Case::new(spec, &posed, rival, Cache::Warm));
                Group {
                    problem: problem.clone(),
                    cases: Vec::new(),
                    reference,
                    is_in_shard: true,
                    cost: 0,
                }
            });
            if selection.shard.is_some()
                && selection
                    .only
                    .iter()
                    .all(|filter| !filter.is_of_problem() || filter.matches(&posed.columns))
            {
                group.cost =
                    group.cost.saturating_add(shard::cost(block, problem, posed.settings.rounds));
            }
            let declared =
                |problem: &Problem| problem.workload.custom().map(|custom| custom.fingerprint);
            if declared(problem) != declared(&group.problem) {
                bail!(block.name.fault(OTHER_OPERANDS));
            }
            for rival in contenders.iter().flat_map(rivals) {
                for cache in &block.caches {
                    *count += 1;
                    if *count > MAX_CASES {
                        bail!(block.too_large());
                    }
                    let case = Case::new(spec, &posed, rival.clone(), *cache);
                    let table = case.rival.as_ref().ok().map(|rival| rival.table.clone());
                    let Some((earlier, settings, earlier_seed)) =
                        seen.insert(case.id.clone(), (table.clone(), case.settings, seed))
                    else {
                        group.cases.push(case);
                        continue;
                    };
                    if let Some((earlier, table)) = earlier.zip(table)
                        && earlier.hash != table.hash
                    {
                        bail!(table.place.fault(OTHER_KERNEL));
                    }
                    // Every workload repeats the awkward sizes, so `check` compares what it uses.
                    differs |= match selection.awkward_sizes {
                        true => settings.tolerance != case.settings.tolerance,
                        false => (settings, earlier_seed) != (case.settings, seed),
                    };
                }
            }
        }
        if differs {
            text::notice(format!("note: {}", block.name.fault(OTHER_SETTINGS).brief()));
        }
        Ok(())
    }
}

/// Finds the faults of [`expand`] and [`narrow`] that do not depend on the devices.
pub fn check_problems(specs: &[&Spec], selection: &Selection) -> anyhow::Result<()> {
    let (inputs, mut cases) = (problems::Inputs::of(specs, selection)?, Vec::new());
    for block in specs.iter().flat_map(|spec| &spec.blocks) {
        cases.extend(
            inputs.problems(block)?.into_iter().map(|posed| (posed.columns, &block.formats)),
        );
        if cases.len() > MAX_CASES {
            bail!(block.too_large());
        }
    }
    let cases = || {
        cases.iter().flat_map(|(columns, formats)| {
            formats.iter().map(|format| CaseColumns { format: (*format).into(), ..columns.clone() })
        })
    };
    let is_known = |filter: &&Filter| filter.is_of_problem() || filter.column == "format";
    selection.only.iter().filter(is_known).try_for_each(|filter| filter.require(cases))
}

/// The built-in kernels' rows would otherwise pass for the user's.
fn mention_unused_kernels(specs: &[&Spec], groups: &[Group], selection: &Selection) {
    let used: HashSet<&str> =
        groups.iter().flat_map(|group| &group.cases).map(|case| &*case.columns.kernel).collect();
    let own = specs.iter().flat_map(|spec| &spec.blocks).flat_map(|block| &block.own_kernels);
    for table in own.filter(|table| !used.contains(&*table.name)) {
        let flags = if selection.backends.is_empty() && selection.devices.is_empty() {
            ""
        } else {
            ", and the backends and devices chosen"
        };
        let message = format!(
            "note: the kernel `{}` has no case here; see its `backends`, `suits`, `format`, `types` and `when`{flags}",
            table.name
        );
        text::notice(text::paragraph(&message, 0));
    }
}

/// Keeps the cases that pass every filter. A filter that leaves nothing of any report is an error.
pub fn narrow(reports: &mut [&mut Vec<Group>], filters: &[Filter]) -> anyhow::Result<()> {
    for filter in filters {
        let cases =
            || reports.iter().flat_map(|groups| groups.iter()).flat_map(|group| &group.cases);
        filter.require(|| cases().map(|case| &case.columns))?;
        for groups in reports.iter_mut() {
            groups
                .iter_mut()
                .for_each(|group| group.cases.retain(|case| filter.matches(&case.columns)));
            groups.retain(|group| !group.cases.is_empty());
        }
    }
    Ok(())
}
