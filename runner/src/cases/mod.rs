//! Expands specs into cases: each problem, with each rival that is to solve it.

mod columns;
mod filter;
mod problems;
mod rivals;
mod shard;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use indexmap::IndexMap;

pub use columns::CaseColumns;
pub use filter::Filter;
pub use problems::file_labels;
pub use rivals::Rival;
pub use shard::Shard;

use crate::input::InputFile;
use crate::machine::Machine;
use crate::outcome::Attempt;
use crate::spec::{Cache, MAX_CASES, Settings, Spec};
use crate::text;
use crate::workloads::Problem;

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
    cost: u64,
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

/// The cases of one report, each once.
pub fn expand(
    specs: &[&Spec],
    machine: &Machine,
    selection: &Selection,
) -> anyhow::Result<Vec<Group>> {
    let inputs = problems::Inputs::of(specs, selection)?;
    let mut groups: IndexMap<(CaseColumns, u64), Group> = IndexMap::new();
    let (mut tables, mut count) = (HashMap::new(), 0);
    for (spec, block) in
        specs.iter().flat_map(|spec| spec.blocks.iter().map(move |block| (spec, block)))
    {
        let path = Arc::<Path>::from(&*spec.path);
        let contenders = rivals::contenders(block, machine, selection)?;
        let references = rivals::references(block, machine, &contenders)?;
        let mut differs = false;
        for posed in inputs.problems(block)? {
            let case = |(rival_columns, rival): (CaseColumns, Attempt<Rival>), cache: Cache| {
                let columns = CaseColumns {
                    cache: cache.to_string().into(),
                    ..rival_columns.of_problem(&posed.columns)
                };
                let rival = rival.and_then(|rival| posed.refusal.clone().map_or(Ok(rival), Err));
                Case {
                    id: columns.id(),
                    columns,
                    spec: path.clone(),
                    cache,
                    settings: posed.settings,
                    rival,
                }
            };
            let rivals = |contenders: &[rivals::Contender]| {
                Vec::from_iter(
                    contenders.iter().flat_map(|contender| contender.rivals(block, &posed.problem)),
                )
            };
            let group =
                groups.entry((posed.columns.clone(), posed.problem.seed)).or_insert_with(|| {
                    let reference =
                        rivals(&references).into_iter().find(|(_, rival)| rival.is_ok());
                    Group {
                        problem: posed.problem.clone(),
                        cases: Vec::new(),
                        reference: reference.map(|rival| case(rival, Cache::Warm)),
                        is_in_shard: true,
                        cost: 0,
                    }
                });
            if selection.shard.is_some()
                && selection.only.iter().all(|filter| filter.admits_problem(&posed.columns))
            {
                group.cost = group.cost.saturating_add(shard::cost(
                    block,
                    &posed.problem,
                    posed.settings.rounds,
                ));
            }
            let [declared, declared_before] = [&posed.problem, &group.problem]
                .map(|problem| problem.workload.custom().map(|custom| custom.fingerprint));
            if declared != declared_before {
                return Err(block.name.fault("another workload has this name, input and size but other operands; give each its own `label`").into());
            }
            for case in rivals(&contenders)
                .into_iter()
                .flat_map(|rival| block.caches.iter().map(move |cache| case(rival.clone(), *cache)))
            {
                count += 1;
                if count > MAX_CASES {
                    return Err(block.too_large().into());
                }
                let table = case.rival.as_ref().ok().map(|rival| rival.table.clone());
                let how = (case.settings, posed.problem.seed);
                let earlier = tables.insert(case.id.clone(), (table.clone(), how));
                // Every workload repeats the awkward sizes, so `check` compares only what it uses.
                differs |= earlier.as_ref().is_some_and(|(_, before)| {
                    if selection.awkward_sizes {
                        before.0.tolerance != how.0.tolerance
                    } else {
                        *before != how
                    }
                });
                match (earlier, table) {
                    (None, _) => group.cases.push(case),
                    (Some((Some(earlier), _)), Some(table)) if earlier.hash != table.hash => {
                        return Err(table
                            .place
                            .fault("another kernel for the same problem and device has this name")
                            .into());
                    }
                    _ => {}
                }
            }
        }
        if differs {
            let message = "an earlier workload has some of these cases with other settings; they run once, with the earlier ones";
            text::notice(format!("note: {}", block.name.fault(message).brief()));
        }
    }
    // Problems with no rival here count too, as another node may have one.
    if let Some(shard) = selection.shard {
        let takes = shard.takes(&Vec::from_iter(groups.values().map(|group| group.cost)));
        groups.values_mut().zip(takes).for_each(|(group, takes)| group.is_in_shard = takes);
    }
    let groups: Vec<_> = groups.into_values().filter(|group| !group.cases.is_empty()).collect();
    mention_unused_kernels(specs, &groups, selection);
    Ok(groups)
}

/// Finds the faults of [`expand`] that do not depend on the devices.
pub fn check_problems(specs: &[&Spec], selection: &Selection) -> anyhow::Result<()> {
    let inputs = problems::Inputs::of(specs, selection)?;
    specs
        .iter()
        .flat_map(|spec| &spec.blocks)
        .try_for_each(|block| inputs.problems(block).map(drop))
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
        if !cases().any(|case| filter.matches(&case.columns)) {
            bail!(
                "no case matches --only {filter}; {}",
                filter.advice(cases().map(|case| &case.columns))
            );
        }
        for groups in reports.iter_mut() {
            groups
                .iter_mut()
                .for_each(|group| group.cases.retain(|case| filter.matches(&case.columns)));
            groups.retain(|group| !group.cases.is_empty());
        }
    }
    Ok(())
}
