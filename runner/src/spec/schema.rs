//! The JSON Schema that editors complete and check specs with.

use serde_json::{Map, Value, json};

use crate::data::Element;
use crate::workloads::{self, About, OptionKind};

/// Keys, each with its schema and what it means.
type Keys = Vec<(&'static str, Value, &'static str)>;

fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.into();
    schema
}

fn table(keys: Keys, required: &[&str]) -> Value {
    let key =
        |(name, schema, meaning): (&str, Value, &str)| (name.into(), described(schema, meaning));
    let properties: Map<_, _> = keys.into_iter().map(key).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

/// A table whose keys the user names.
fn named(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

/// A single value stands for a list of one.
fn list(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item }] })
}

fn words(words: impl IntoIterator<Item: ToString>) -> Value {
    let distinct: indexmap::IndexSet<_> = words.into_iter().map(|word| word.to_string()).collect();
    json!({ "enum": distinct })
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn integer(least: u64) -> Value {
    json!({ "type": "integer", "minimum": least })
}

/// Also a size, or an expression.
fn number_or_text() -> Value {
    json!({ "type": ["number", "string"] })
}

fn formula() -> Value {
    json!({ "type": ["number", "string", "boolean"] })
}

fn element() -> Value {
    words(Element::ALL.map(|element| element.to_string()).into_iter().chain(["T".into()]))
}

fn defined(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn abouts() -> impl Iterator<Item = &'static About> {
    workloads::ALL.iter().map(|workload| workload.about())
}

pub fn schema() -> Value {
    let mut keys = shared_keys();
    keys.push(("workload", list(defined("workload")), "What to run"));
    let mut schema = table(keys, &["workload"]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A benchrun spec".into();
    let workload = table([workload_keys(), shared_keys(), custom_keys()].concat(), &["name"]);
    schema["definitions"] = json!({ "workload": workload, "kernel": kernel(), "step": step() });
    schema
}

fn shared_keys() -> Keys {
    let amount = || json!({ "type": "number", "minimum": 0 });
    let parts = vec![
        ("rel", amount(), "A share of the sum of the magnitudes of an output's terms"),
        ("abs", amount(), "Added to the allowance"),
        ("scale", amount(), "Multiplies the derived bound"),
    ];
    let one = json!({ "anyOf": [amount(), words(["derived"]), table(parts, &[])] });
    let mut by_type = named(one.clone());
    by_type["propertyNames"] = words(Element::ALL);
    vec![
        ("backends", list(text()), "Such as cpu, opencl and cuda. Default: all available"),
        (
            "devices",
            list(text()),
            "Ids such as opencl:1, or parts of names. Default: all available",
        ),
        ("threads", list(integer(1)), "For the cpu plugin. Default: the CPUs allowed"),
        ("types", list(words(Element::ALL)), "Element types. Default: the workload's first"),
        ("repetitions", number_or_text(), "Timed samples of a case, in all. Default: \"auto\""),
        ("rounds", integer(1), "The samples are spread over this many fresh processes. Default: 9"),
        ("warmup", integer(0), "Untimed runs at the start of each round. Default: 3"),
        (
            "cache",
            list(words(["warm", "cold"])),
            "cold evicts the last-level cache before each sample",
        ),
        (
            "tolerance",
            json!({ "anyOf": [one, by_type] }),
            "In place of the derived bound, or a table by type",
        ),
        ("timeout", number_or_text(), "For one build or one launch sequence. Default: \"60s\""),
        (
            "seed",
            list(integer(0)),
            "The same seed gives the same inputs on every machine. Default: 1",
        ),
    ]
}

fn workload_keys() -> Keys {
    let names =
        abouts().flat_map(|about| [about.name].into_iter().chain(about.aliases.iter().copied()));
    let generators = abouts().flat_map(|about| about.generators).map(|generator| generator.name);
    let range = vec![
        ("from", number_or_text(), "The first size"),
        ("to", number_or_text(), "No size is larger"),
        ("times", json!({ "type": "number" }), "Each size is the one before times this"),
        ("step", number_or_text(), "Each size is the one before plus this"),
    ];
    let size = json!({ "anyOf": [number_or_text(), table(range, &["from", "to"])] });
    let options = abouts().flat_map(|about| about.options).map(|option| match option.kind {
        OptionKind::Word(choices) => (option.name, list(words(choices)), option.about),
        _ => (option.name, list(number_or_text()), option.about),
    });
    vec![
        ("name", words(names.chain(["custom"])), "From `benchrun list`, or custom"),
        ("sizes", list(size), "Such as 1000, \"2^20\", \"16M\" or \"1000x2001\", or a range"),
        ("generators", list(words(generators)), "Generated inputs. Default: the workload's first"),
        ("files", list(text()), "Paths, globs or folders, relative to the spec"),
        ("formats", list(formats()), "Storage layouts, which are rivals. Default: all"),
        ("options", table(options.collect(), &[]), "The workload's or generator's own parameters"),
        ("kernels", list(text()), "Built-in kernels by name, \"all\", or [] for your own only"),
        ("kernel", list(defined("kernel")), "A kernel of your own"),
    ]
}

fn formats() -> Value {
    words(abouts().flat_map(|about| about.formats))
}

fn custom_keys() -> Keys {
    let operands = |more: Keys| {
        let shared =
            vec![("shape", list(formula()), "Its sides"), ("type", element(), "Default: T")];
        named(table([shared, more].concat(), &[]))
    };
    let inputs = operands(vec![
        ("uniform", json!({ "type": "array", "items": { "type": "number" } }), "[LOW, HIGH]"),
        ("file", text(), "A .npy file"),
    ]);
    vec![
        ("label", text(), "Custom only: the report's `workload`"),
        ("scalars", named(formula()), "Custom only: more names for expressions"),
        ("inputs", inputs, "Custom only: the buffers that kernels read"),
        (
            "outputs",
            operands(vec![("expected", text(), "A .npy file")]),
            "Custom only: those that they write",
        ),
        ("reference", text(), "Custom only: the kernel whose outputs the others must match"),
        ("validate", json!({ "type": "boolean" }), "Custom only: false times without checking"),
        ("flops", formula(), "Custom only: the work, for the rates"),
        ("bytes", formula(), "Custom only: the traffic. Default: the operands' size"),
    ]
}

fn kernel() -> Value {
    let typed = vec![("type", element(), "Default: T"), ("len", formula(), "In elements")];
    let keys = vec![
        ("name", text(), "The report's `kernel`"),
        (
            "source",
            text(),
            "A file, relative to the spec. Without one, entries name a plugin's routines",
        ),
        ("backends", list(text()), "Default: opencl for a .cl source and cuda for .cu"),
        ("types", list(words(Element::ALL)), "Default: all that the workload has"),
        ("suits", words(["cpu", "gpu"]), "The kind of device it runs on. Default: both"),
        ("needs", list(text()), "Device features, such as cusparse"),
        ("format", formats(), "The sparse layout it reads. Default: csr"),
        (
            "tune",
            named(list(json!({ "type": "integer" }))),
            "Each combination is a case; the values are macros",
        ),
        ("when", formula(), "Where this is 0, the case is left out"),
        ("let", named(formula()), "Named expressions"),
        ("defines", named(formula()), "Macros"),
        ("flags", list(text()), "Compiler options"),
        (
            "scratch",
            named(json!({ "anyOf": [formula(), table(typed, &["len"])] })),
            "Buffers, by their lengths",
        ),
        ("setup", list(defined("step")), "Launches that run once, untimed"),
        ("launch", list(defined("step")), "The launches that are timed together"),
    ];
    table(keys, &["name", "launch"])
}

fn step() -> Value {
    let launch = vec![
        ("entry", text(), "A kernel in the source, or a routine such as @fill"),
        ("args", list(formula()), "Buffers and expressions"),
        ("groups", list(formula()), "One to three expressions. Default: 1"),
        ("group_size", list(formula()), "One to three expressions. Default: 1"),
        ("local_bytes", formula(), "Dynamic local or shared memory"),
    ];
    let repeat = vec![
        ("repeat", formula(), "How many times; `step` counts from 0"),
        ("launch", list(defined("step")), "What is repeated"),
    ];
    json!({ "anyOf": [table(launch, &["entry"]), table(repeat, &["repeat", "launch"])] })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::spec::{SHARED_KEYS, WORKLOAD_KEYS, custom};

    #[test]
    fn the_schema_has_the_keys_that_specs_take() {
        let schema = schema();
        for (table, keys) in [
            ("", [&SHARED_KEYS[..], &["workload"]].concat()),
            (
                "/definitions/workload",
                [&SHARED_KEYS[..], &WORKLOAD_KEYS, &custom::KEYS, &["name", "kernel"]].concat(),
            ),
            ("/definitions/kernel", crate::spec::KernelTable::KEYS.into()),
        ] {
            let properties = schema.pointer(table).unwrap()["properties"].as_object().unwrap();
            assert_eq!(
                BTreeSet::from_iter(properties.keys().map(String::as_str)),
                BTreeSet::from_iter(keys)
            );
        }
    }
}
