//! Turns a table's steps into plain lists of launches, with every `repeat` unrolled.

use super::LaunchPlan;
use super::names::Names;
use crate::base::diagnostic::Parsed;
use crate::base::formula::Formula;
use crate::spec::{KernelTable, Step};

/// This bounds the memory and time that a `repeat` can take.
const MAX_STEPS: usize = 200_000;

/// Returns the launches of `setup`, and those that are timed.
pub fn of(table: &KernelTable, names: &mut Names) -> Parsed<[Vec<LaunchPlan>; 2]> {
    let mut steps_left = MAX_STEPS;
    let setup = unroll(&table.keys.setup, names, &mut steps_left)?;
    Ok([setup, unroll(&table.keys.launch, names, &mut steps_left)?])
}

fn unroll(steps: &[Step], names: &mut Names, steps_left: &mut usize) -> Parsed<Vec<LaunchPlan>> {
    let mut launches = Vec::new();
    for step in steps {
        match step {
            Step::Repeat(step) => {
                let (times, outer) = (step.repeat.count(names)?, names.step);
                let count = (times as usize).saturating_mul(step.launch.len());
                *steps_left = steps_left.checked_sub(count).ok_or_else(|| {
                    let limit = format!("the limit is {MAX_STEPS} in all");
                    step.repeat.text.error(format!("this repeats {times} times; {limit}"))
                })?;
                for index in 0..times {
                    names.step = Some(index as i64);
                    launches.extend(unroll(&step.launch, names, steps_left)?);
                }
                names.step = outer;
            }
            Step::Launch(launch) => {
                let groups = sides(&launch.groups, names)?;
                let group_size = sides(&launch.group_size, names)?;
                if groups.contains(&0) {
                    continue;
                }
                if let Some(empty) = group_size.iter().position(|&side| side == 0) {
                    let message = "this is 0, but a group needs a work-item";
                    return Err(launch.group_size[empty].text.error(message));
                }
                let arg = |arg: &Formula| Ok((arg.text.to_string(), arg.value(names)?));
                let args = launch.args.iter().map(arg).collect::<Parsed<_>>()?;
                let local_bytes = launch.local_bytes.as_ref().map_or(Ok(0), |n| n.count(names))?;
                let entry = launch.entry.clone();
                launches.push(LaunchPlan { entry, args, groups, group_size, local_bytes });
            }
        }
    }
    Ok(launches)
}

fn sides(formulas: &[Formula], names: &Names) -> Parsed<[u64; 3]> {
    let mut sides = [1; 3];
    for (side, formula) in sides.iter_mut().zip(formulas) {
        *side = formula.count(names)?;
    }
    Ok(sides)
}
