//! What the names in a kernel table's expressions stand for.

use indexmap::IndexMap;

use crate::cases::Rival;
use crate::expr::{Scope, Value};
use crate::spec::node::Parsed;
use crate::text;
use crate::workloads::{Operands, Problem, Source};

pub struct Names<'a> {
    values: IndexMap<String, Value>,
    operands: Option<&'a Operands>,
    /// The count of the innermost `repeat`.
    pub step: Option<i64>,
}

impl<'a> Names<'a> {
    fn of_rival(rival: &Rival, problem: &Problem) -> Self {
        let facts = &rival.device.facts;
        let limits = [
            ("element_bytes", problem.element.bytes() as u64),
            ("compute_units", facts.compute_units),
            ("max_group_size", facts.max_group_size),
            ("local_memory_bytes", facts.local_memory_bytes),
            ("cache_bytes", facts.cache_bytes),
            ("vector_bytes", facts.vector_bytes),
        ];
        let limits = limits.map(|(name, value)| (name.to_string(), value as i64));
        let values = limits
            .into_iter()
            .chain(rival.tuning.clone())
            .map(|(name, value)| (name, Value::Integer(value)));
        Self { values: values.collect(), operands: None, step: None }
    }

    /// The device's limits, the tuning, the options and the sides of a generated shape.
    pub fn before_inputs(rival: &Rival, problem: &Problem) -> Self {
        let mut names = Self::of_rival(rival, problem);
        for name in problem.workload.about().options.iter().map(|option| option.name) {
            if let Some(count) = problem.count(name) {
                names.define(name, Value::Integer(count as i64));
            }
        }
        if let Source::Generated(generator) = problem.source {
            for (name, side) in generator.shapes.names.iter().zip(&problem.shape) {
                names.define(name, Value::Integer(*side as i64));
            }
        }
        names
    }

    /// `buffers` are in the plan's order.
    pub fn with_inputs<'b>(
        rival: &Rival,
        problem: &Problem,
        operands: &'a Operands,
        buffers: impl Iterator<Item = &'b str>,
    ) -> Parsed<Self> {
        let mut names = Self { operands: Some(operands), ..Self::of_rival(rival, problem) };
        let buffers = buffers.enumerate().map(|(index, name)| (name, Value::Buffer(index)));
        for (name, value) in
            operands.scalars.iter().map(|(name, value)| (*name, *value)).chain(buffers)
        {
            if names.values.insert(name.into(), value).is_some() {
                return Err(rival.table.place.fault(format!(
                    "this kernel gives `{name}` a second meaning; rename it in `tune` or `scratch`"
                )));
            }
        }
        Ok(names)
    }

    pub fn define(&mut self, name: &str, value: Value) {
        self.values.insert(name.into(), value);
    }
}

impl Scope for Names<'_> {
    fn value(&self, name: &str) -> Result<Value, String> {
        match (self.step, self.values.get(name)) {
            (Some(step), _) if name == "step" => Ok(Value::Integer(step)),
            (_, Some(value)) => Ok(*value),
            _ => Err(format!(
                "unknown name `{name}`; {}",
                text::suggestion(name, &Vec::from_iter(self.values.keys()))
            )),
        }
    }

    fn element(&self, name: &str, index: i64) -> Result<i64, String> {
        self.value(name)?;
        let array =
            self.operands.and_then(|operands| operands.inputs.get(name)).map(|input| &input.array);
        let array = array
            .filter(|array| !array.element().is_float())
            .ok_or_else(|| format!("`{name}` is not an integer input"))?;
        let index = usize::try_from(index)
            .ok()
            .filter(|&at| at < array.len())
            .ok_or_else(|| format!("`{name}` has {} elements, so no index {index}", array.len()))?;
        Ok(array.get(index) as i64)
    }
}
