//! The keys of `name = "custom"`, which declares its own operands.

use std::path::Path;

use super::node::{Node, Parsed};
use super::{Formula, size};
use crate::base::hash;
use crate::data::{Element, npy};
use crate::workloads::custom::{Custom, Declared, Values};

pub const KEYS: [&str; 8] =
    ["label", "scalars", "inputs", "outputs", "reference", "validate", "flops", "bytes"];

/// A workload lasts as long as the process, as those of the catalogue do.
pub fn parse(node: &Node, folder: &Path) -> Parsed<&'static Custom> {
    let inputs = node
        .named("inputs", |input| declared(input, &["type", "shape", "uniform", "file"], folder))?;
    let outputs =
        node.named("outputs", |output| declared(output, &["type", "shape", "expected"], folder))?;
    if outputs.is_empty() {
        return Err(
            node.fault("a custom workload needs `outputs`, such as { z = { shape = [\"n\"] } }")
        );
    }
    let validates = node.optional("validate", Node::boolean)?.unwrap_or(true);
    let reference = node.get("reference").filter(|_| validates);
    if let Some(reference) = reference {
        let kernels = node.each("kernel", |kernel| kernel.require("name")?.text())?;
        reference.choice("kernel", &kernels)?;
    } else if let Some((name, output)) =
        outputs.iter().find(|(_, output)| validates && !matches!(output.values, Values::Given(..)))
    {
        return Err(output.place.fault(format!(
            "nothing says what {name} should hold; give it `expected = \"{name}.npy\"`, name a kernel as the `reference`, \
             or set `validate = false` to time without checking"
        )));
    }
    if node.get("kernel").is_none() {
        return Err(node.fault(
            "a custom workload has no built-in kernels, so it needs a [[workload.kernel]]",
        ));
    }

    let mut files = inputs.iter().chain(&outputs).filter_map(|(_, operand)| operand.values.given());
    let size = match node.get("sizes") {
        Some(sizes) => size::expand(&sizes.some_items()?[0])?.swap_remove(0),
        None => {
            let (array, shape) = files.clone().next().ok_or_else(|| {
                node.fault("a custom workload needs `sizes`, or an input from a `file`")
            })?;
            if (1..=3).contains(&shape.len()) {
                shape.iter().map(|&side| side as u64).collect()
            } else {
                vec![array.len() as u64]
            }
        }
    };
    let first_file = inputs
        .iter()
        .find_map(|(_, input)| Path::new(input.place.get("file")?.text().ok()?).file_stem());
    let declaration = KEYS.map(|key| node.get(key).map(Node::to_string).unwrap_or_default());
    let fingerprint = hash::number(
        declaration
            .iter()
            .map(String::as_bytes)
            .chain(files.clone().map(|(array, _)| array.bytes())),
    );
    let about = Custom::about(
        node.optional("label", Node::text)?.unwrap_or("custom").trim(),
        &first_file.map_or("uniform".into(), |stem| stem.to_string_lossy()),
        size,
        files.next().is_none(),
    );
    Ok(Box::leak(Box::new(Custom {
        about,
        scalars: lasting(node.named("scalars", Formula::parse)?),
        inputs: lasting(inputs),
        outputs: lasting(outputs),
        flops: node.optional("flops", Formula::parse)?,
        bytes: node.optional("bytes", Formula::parse)?,
        reference: reference.map(|name| name.text().map(|name| name.trim().into())).transpose()?,
        validates,
        fingerprint,
    })))
}

fn lasting<T>(named: Vec<(String, T)>) -> Vec<(&'static str, T)> {
    named.into_iter().map(|(name, item)| (&*name.leak(), item)).collect()
}

fn declared(node: &Node, keys: &[&str], folder: &Path) -> Parsed<Declared> {
    node.only_keys(keys)?;
    let values = match (node.get("file").or(node.get("expected")), node.get("uniform")) {
        (Some(_), Some(range)) => return Err(range.fault("give either `file` or `uniform`")),
        (Some(file), None) => {
            let path = folder.join(file.text()?);
            let (array, shape) = npy::read(&path)
                .map_err(|error| file.fault(format!("cannot read {}: {error}", path.display())))?;
            Values::Given(array, shape)
        }
        (None, Some(range)) => match node.each("uniform", Node::number)?[..] {
            [low, high] if low <= high && (high - low).is_finite() => {
                Values::Uniform(Some((low, high)))
            }
            _ => return Err(range.expected("[LOW, HIGH], in that order")),
        },
        (None, None) => Values::Uniform(None),
    };
    if values.given().is_none() {
        node.require("shape")?;
    }
    Ok(Declared {
        place: node.clone(),
        element: node.element()?,
        shape: node.get("shape").map(|_| node.each("shape", Formula::parse)).transpose()?,
        values,
    })
}

impl Node {
    /// The `type` of an operand or of scratch, where it is not the workload's `T`.
    pub fn element(&self) -> Parsed<Option<Element>> {
        self.get("type")
            .filter(|name| !name.is_word("T"))
            .map(|name| name.choice("type", &Element::ALL))
            .transpose()
    }
}
