//! Makes a workload of a table with `name = "custom"`, which declares its own operands.

use std::path::Path;
use std::sync::Arc;

use super::deserializer::keys_of;
use super::keys::{CustomKeys, InputKeys, InputOperand, OutputOperand, WorkloadKeys};
use super::node::Node;
use super::values::Number;
use super::{SourceFile, WorkloadSpec};
use crate::base::diagnostic::{Located, Parsed};
use crate::base::hash;
use crate::data::npy;
use crate::workloads::custom::{Custom, Declaration, Values};
use crate::workloads::{Reference, Tolerance};

/// Returns the workload, and the size that it has unless `sizes` says otherwise.
pub(super) fn read(
    table: &Node,
    own: &WorkloadKeys,
    sweep: &InputKeys,
    file: &SourceFile,
) -> Parsed<(Arc<Custom>, Vec<u64>)> {
    let keys: CustomKeys = table.read_part()?;
    let named = keys.inputs.values().flat_map(|input| &input.file);
    let named = named.chain(keys.outputs.values().flat_map(|output| &output.expected));
    let paths = named.map(|name| file.folder.join(name.as_str())).collect();
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for (name, input) in &keys.inputs {
        inputs.push((name.0.clone(), declare(input, file.folder)?));
    }
    for (name, output) in keys.outputs {
        let OutputOperand { element, shape, expected } = output.value;
        let value = InputOperand { element, shape, uniform: None, file: expected };
        outputs.push((name.0, declare(&Located { value, span: output.span }, file.folder)?));
    }
    if outputs.is_empty() {
        return Err(
            table.error("a custom workload needs `outputs`, such as { z = { shape = [\"n\"] } }")
        );
    }
    let without_file = outputs.iter().find(|(_, output)| output.values.given().is_none());
    let reference = match (keys.reference, without_file) {
        _ if keys.validate == Some(false) => Reference::Nothing,
        (Some(name), _) => {
            name.choice(
                "kernel",
                &Vec::from_iter(own.kernel.iter().map(|each| each.name.as_str())),
            )?;
            Reference::Kernel(name.trim().into())
        }
        (None, None) => Reference::Files,
        (None, Some((name, output))) => {
            return Err(output.error(format!(
                "nothing says what {name} should hold; give it `expected = \"{name}.npy\"`, name a \
                 kernel as the `reference`, or set `validate = false` to time without checking"
            )));
        }
    };
    if table.get("kernel").is_none() {
        return Err(table.error(
            "a custom workload has no built-in kernels, so it needs a [[workload.kernel]]",
        ));
    }

    let files: Vec<_> =
        inputs.iter().chain(&outputs).filter_map(|(_, each)| each.values.given()).collect();
    let size = match (sweep.sizes.first(), files.first()) {
        (Some(sizes), _) => sizes.expand()?.swap_remove(0),
        (None, Some((_, shape))) if (1..=3).contains(&shape.len()) => {
            shape.iter().map(|&side| side as u64).collect()
        }
        (None, Some((array, _))) => vec![array.len() as u64],
        (None, None) => {
            return Err(table.error("a custom workload needs `sizes`, or an input from a `file`"));
        }
    };
    let first_file =
        keys.inputs.values().find_map(|input| Path::new(input.file.as_deref()?).file_stem());
    let declaration = table.only(keys_of::<CustomKeys>()).to_string();
    let contents = files.iter().map(|(array, _)| array.bytes());
    let custom = Custom {
        info: Custom::info_for(size.len(), !files.is_empty()),
        label: keys.label.as_deref().unwrap_or(Custom::NAME).trim().into(),
        input_label: first_file.map_or("uniform".into(), |stem| stem.to_string_lossy().into()),
        fingerprint: hash::number([declaration.as_bytes()].into_iter().chain(contents)),
        scalars: keys.scalars.into_iter().map(|(name, formula)| (name.0, formula)).collect(),
        inputs,
        outputs,
        flops: keys.flops,
        bytes: keys.bytes,
        reference,
        files: paths,
        sources: file.sources.clone(),
    };
    Ok((Arc::new(custom), size))
}

fn declare(keys: &Located<InputOperand>, folder: &Path) -> Parsed<Located<Declaration>> {
    let values = match (&keys.file, &keys.uniform) {
        (Some(_), Some(range)) => return Err(range.error("give either `file` or `uniform`")),
        (Some(file), None) => {
            let path = folder.join(file.as_str());
            let (array, shape) = npy::read(&path)
                .map_err(|error| file.error(format!("cannot read {}: {error}", path.display())))?;
            Values::Given(array, shape)
        }
        (None, Some(range)) => match range[..] {
            [Number(low), Number(high)] if low <= high && (high - low).is_finite() => {
                Values::Uniform(Some((low, high)))
            }
            _ => return Err(range.error("expected [LOW, HIGH], in that order")),
        },
        (None, None) => Values::Uniform(None),
    };
    if keys.file.is_none() && keys.shape.is_none() {
        return Err(keys.error("`shape` is missing here"));
    }
    Ok(keys.with(Declaration { element: keys.element.0, shape: keys.shape.clone(), values }))
}

/// Checks the declaration at each size and type that the spec asks for.
pub(super) fn check(custom: &Custom, spec: &WorkloadSpec) -> Parsed<()> {
    for &(element, settings) in &spec.types {
        if custom.needs_tolerance(element) && matches!(settings.tolerance, Tolerance::Scaled(_)) {
            return Err(spec.name.error(format!(
                "no bound can be derived for custom work, so its {element} outputs need a \
                 `tolerance`, such as 1e-5"
            )));
        }
        let mut shapes = spec.generated.iter().flat_map(|(_, shapes)| shapes);
        shapes.try_for_each(|shape| custom.check(shape, element))?;
    }
    Ok(())
}
