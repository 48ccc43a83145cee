//! `benchrun list`.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::json;

use super::exit::{Exit, finish};
use crate::base::text;
use crate::data::Element;
use crate::spec::{KernelTable, catalogue};
use crate::workloads::{self, Problem, Workload};

#[derive(clap::Args)]
pub struct Args {
    /// Show this workload's definition, options, operands, tolerance and kernels
    workload: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    aliases: &'static [&'static str],
    definition: &'static str,
    types: &'static [Element],
    formats: &'static [&'static str],
    files: &'static [&'static str],
    tolerance: &'static str,
    generators: IndexMap<&'static str, String>,
    options: IndexMap<&'static str, String>,
    /// By format, or under "all".
    operands: IndexMap<&'static str, OperandNames>,
    /// The backends of each.
    kernels: IndexMap<String, IndexSet<String>>,
}

#[derive(Serialize)]
struct OperandNames {
    scalars: Vec<&'static str>,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

pub fn main(args: &Args) -> Exit {
    let tables = catalogue::built_in()?;
    let Some(name) = &args.workload else {
        if args.json {
            return finish(json!(
                workloads::ALL
                    .iter()
                    .map(|workload| entry(*workload, &tables))
                    .collect::<Result<Vec<_>, _>>()?
            ));
        }
        let rows = workloads::ALL.iter().map(|workload| workload.about()).map(|about| {
            vec![about.name.into(), text::join(about.types, " "), about.definition.into()]
        });
        return finish(text::table(&["workload", "types", "definition"], rows));
    };
    anyhow::ensure!(
        !name.eq_ignore_ascii_case("custom"),
        "a custom workload is what its spec declares; `benchrun new custom --backend opencl` writes one"
    );
    let entry = entry(workloads::find(name).map_err(anyhow::Error::msg)?, &tables)?;
    if args.json { finish(json!(entry)) } else { finish(describe(&entry)) }
}

fn entry(workload: &'static dyn Workload, tables: &[Arc<KernelTable>]) -> anyhow::Result<Entry> {
    let (about, problem) = (workload.about(), Problem::example(workload));
    // The operands are read off a small instance, so that this list cannot fall out of step.
    let instance = workload.instance(&problem)?;
    let typed = |name: &str, element: Element| {
        if element == problem.element { name.to_string() } else { format!("{name} ({element})") }
    };
    let mut operands = IndexMap::new();
    for &format in if about.formats.is_empty() { &["all"] } else { about.formats } {
        let layout = workloads::in_format(workload, format, &instance.operands)?;
        let names = OperandNames {
            scalars: layout.scalars.keys().copied().collect(),
            inputs: layout
                .inputs
                .iter()
                .map(|(name, input)| typed(name, input.array.element()))
                .collect(),
            outputs: instance
                .outputs
                .iter()
                .map(|output| typed(output.name, output.element))
                .collect(),
        };
        operands.insert(format, names);
    }
    let mut kernels: IndexMap<String, IndexSet<String>> = IndexMap::new();
    for table in tables.iter().filter(|table| table.workloads.contains(&about.name)) {
        kernels.entry(table.name.clone()).or_default().extend(table.backends.iter().cloned());
    }
    let generators = about.generators.iter().map(|generator| {
        let sizes =
            text::join(generator.shapes.defaults.iter().map(|size| text::join(*size, "x")), ", ");
        (generator.name, format!("{}. Default size: {sizes}", generator.about))
    });
    let options = about.options.iter().map(|option| {
        let generator = option.generator.map(|name| format!(". For `{name}`")).unwrap_or_default();
        let default = option.default.map(|value| format!(". Default: {value}")).unwrap_or_default();
        (option.name, format!("{}{generator}{default}", option.about))
    });
    Ok(Entry {
        name: about.name,
        aliases: about.aliases,
        definition: about.definition,
        types: about.types,
        formats: about.formats,
        files: about.files.map_or(&[], |kind| kind.suffixes()),
        tolerance: about.check,
        generators: generators.collect(),
        options: options.collect(),
        operands,
        kernels,
    })
}

fn describe(entry: &Entry) -> String {
    let named = |items: &IndexMap<&str, String>| {
        items.iter().map(|(name, about)| format!("{name}: {about}")).collect()
    };
    let operands = entry.operands.iter().map(|(format, names)| {
        let format = if entry.formats.is_empty() { String::new() } else { format!("{format}: ") };
        format!(
            "{format}scalars {}; inputs {}; outputs {}",
            names.scalars.join(", "),
            names.inputs.join(", "),
            names.outputs.join(", ")
        )
    });
    let sections: [(&str, Vec<String>); 9] = [
        ("Also called", vec![entry.aliases.join(", ")]),
        ("Types", vec![text::join(entry.types, ", ")]),
        ("Generators", named(&entry.generators)),
        ("Files", vec![entry.files.join(", ")]),
        ("Formats", vec![entry.formats.join(", ")]),
        ("Options", named(&entry.options)),
        ("Operands", operands.collect()),
        ("Tolerance", vec![entry.tolerance.into()]),
        (
            "Kernels",
            entry
                .kernels
                .iter()
                .map(|(name, backends)| format!("{name}: {}", text::join(backends, ", ")))
                .collect(),
        ),
    ];
    let sections = sections.iter().filter(|(_, lines)| lines.iter().any(|line| !line.is_empty()));
    let sections = sections.map(|(title, lines)| {
        format!(
            "\n\n{title}\n{}",
            text::join(lines.iter().map(|line| text::paragraph(line, 2)), "\n")
        )
    });
    text::paragraph(&format!("{}: {}", entry.name, entry.definition), 0)
        + &sections.collect::<String>()
}
