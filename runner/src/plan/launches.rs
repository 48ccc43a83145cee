//! A table's steps as plain lists of launches, with every `repeat` unrolled.

use super::LaunchPlan;
use super::names::Names;
use crate::spec::node::Parsed;
use crate::spec::{Formula, KernelTable, Step};

/// Bounds the memory and time that a `repeat` can take.
const MAX_STEPS: usize = 200_000;

/// Those of `setup`, and those that are timed.
pub fn of(table: &KernelTable, names: &mut Names) -> Parsed<[Vec<LaunchPlan>; 2]> {
    let (mut setup, mut launches, mut steps_left) = (Vec::new(), Vec::new(), MAX_STEPS);
    unroll(&table.setup, names, &mut setup, &mut steps_left)?;
    unroll(&table.launch, names, &mut launches, &mut steps_left)?;
    Ok([setup, launches])
}

fn unroll(
    steps: &[Step],
    names: &mut Names,
    into: &mut Vec<LaunchPlan>,
    steps_left: &mut usize,
) -> Parsed<()> {
    for step in steps {
        match step {
            Step::Repeat(count, inner) => {
                let (times, outer) = (count.count(names)?, names.step);
                let too_many = || {
                    count.node.fault(format!(
                        "this repeats {times} times; the limit is {MAX_STEPS} in all"
                    ))
                };
                *steps_left = steps_left
                    .checked_sub((times as usize).saturating_mul(inner.len()))
                    .ok_or_else(too_many)?;
                for index in 0..times {
                    names.step = Some(index as i64);
                    unroll(inner, names, into, steps_left)?;
                }
                names.step = outer;
            }
            Step::Launch(launch) => {
                let (groups, group_size) =
                    (sides(&launch.groups, names)?, sides(&launch.group_size, names)?);
                if groups.contains(&0) {
                    continue;
                }
                if let Some(empty) = group_size.iter().position(|&side| side == 0) {
                    return Err(launch.group_size[empty]
                        .node
                        .fault("this is 0, but a group needs a work-item"));
                }
                into.push(LaunchPlan {
                    entry: launch.entry.clone(),
                    args: launch
                        .args
                        .iter()
                        .map(|arg| Ok((arg.text(), arg.value(names)?)))
                        .collect::<Parsed<_>>()?,
                    groups,
                    group_size,
                    local_bytes: launch
                        .local_bytes
                        .as_ref()
                        .map_or(Ok(0), |bytes| bytes.count(names))?,
                });
            }
        }
    }
    Ok(())
}

fn sides(formulas: &[Formula], names: &Names) -> Parsed<[u64; 3]> {
    let mut sides = [1; 3];
    for (side, formula) in sides.iter_mut().zip(formulas) {
        *side = formula.count(names)?;
    }
    Ok(sides)
}
