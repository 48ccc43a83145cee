//! Expands specs into cases: each problem, with each rival that is to solve it.

mod columns;
mod filter;
mod problems;
mod rivals;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use indexmap::IndexMap;

pub use columns::CaseColumns;
pub use filter::Filter;
pub use problems::file_labels;
pub use rivals::Rival;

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
}

/// A problem and its cases, which share their inputs and references.
pub struct Group {
    pub problem: Problem,
    pub cases: Vec<Case>,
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
        let (path, contenders) =
            (Arc::<Path>::from(&*spec.path), rivals::contenders(block, machine, selection)?);
        for posed in inputs.problems(block)? {
            let rivals =
                contenders.iter().flat_map(|contender| contender.rivals(block, &posed.problem));
            for ((rival_columns, rival), &cache) in
                rivals.flat_map(|rival| std::iter::repeat(rival).zip(&block.caches))
            {
                count += 1;
                if count > MAX_CASES {
                    return Err(block
                        .name
                        .fault(format!("the sweep is too large: the limit is {MAX_CASES} cases"))
                        .into());
                }
                let columns = CaseColumns {
                    cache: cache.to_string().into(),
                    ..rival_columns.of_problem(&posed.columns)
                };
                let id = columns.id();
                let table = rival.as_ref().ok().map(|rival| rival.table.clone());
                if let Some(earlier) = tables.insert(id.clone(), table.clone()) {
                    if let Some((_, table)) =
                        earlier.zip(table).filter(|(earlier, table)| earlier.hash != table.hash)
                    {
                        return Err(table
                            .place
                            .fault("another kernel for the same problem and device has this name")
                            .into());
                    }
                    continue;
                }
                let rival = rival.and_then(|rival| posed.refusal.clone().map_or(Ok(rival), Err));
                let group = groups.entry((posed.columns.clone(), posed.problem.seed));
                let group = group
                    .or_insert_with(|| Group { problem: posed.problem.clone(), cases: Vec::new() });
                group.cases.push(Case {
                    id,
                    columns,
                    spec: path.clone(),
                    cache,
                    settings: posed.settings,
                    rival,
                });
            }
        }
    }
    Ok(groups.into_values().collect())
}

/// Keeps the cases that pass every filter. A filter that leaves nothing of any report is an error.
pub fn narrow(reports: &mut [&mut Vec<Group>], filters: &[Filter]) -> anyhow::Result<()> {
    for filter in filters {
        let cases =
            || reports.iter().flat_map(|groups| groups.iter()).flat_map(|group| &group.cases);
        if !cases().any(|case| filter.matches(&case.columns)) {
            let present: indexmap::IndexSet<_> =
                cases().filter_map(|case| filter.value_in(&case.columns)).take(1000).collect();
            let present: Vec<_> =
                present.into_iter().filter(|value| !value.is_empty()).take(12).collect();
            bail!(
                "no case matches --only {filter}; {}",
                text::suggestion(filter.written_value(), &present)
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
