//! The text that a device compiles, and the entries that are launched from it.

use super::names::Names;
use super::{ProgramPlan, Rival};
use crate::spec::Step;
use crate::workloads::Problem;

/// `None` where the table's entries name routines.
pub fn of(rival: &Rival, problem: &Problem, names: &Names) -> Option<ProgramPlan> {
    let table = &rival.table;
    let source = table.source.as_ref()?;
    let mut entries = Vec::new();
    list_entries(&table.setup, &mut entries);
    list_entries(&table.launch, &mut entries);
    let text = prelude(rival, problem, names) + source;
    Some(ProgramPlan { text, flags: table.flags.clone(), entries })
}

/// What goes before the source: the element type and the macros.
fn prelude(rival: &Rival, problem: &Problem, names: &Names) -> String {
    let element = problem.element;
    let workload = problem
        .workload
        .about()
        .name
        .to_uppercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let mut text = format!(
        "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\ntypedef {} T;\n\
         #define T_BYTES {}\n#define T_IS_FLOAT {}\n#define WORKLOAD_{workload} 1\n",
        element.c_name(),
        element.bytes(),
        u8::from(element.is_float()),
    );
    let tuned = rival.tuning.iter().map(|(name, value)| (name, value.to_string()));
    let defined = rival.table.defines.iter().map(|(name, (written, expr))| {
        let value = expr.as_ref().and_then(|expr| expr.integer(names).ok());
        (name, value.map_or_else(|| written.clone(), |value| value.to_string()))
    });
    text.extend(tuned.chain(defined).map(|(name, value)| format!("#define {name} {value}\n")));
    text
}

fn list_entries(steps: &[Step], entries: &mut Vec<String>) {
    for step in steps {
        match step {
            Step::Repeat(_, inner) => list_entries(inner, entries),
            Step::Launch(launch)
                if launch.entry.starts_with('@') || entries.contains(&launch.entry) => {}
            Step::Launch(launch) => entries.push(launch.entry.clone()),
        }
    }
}
