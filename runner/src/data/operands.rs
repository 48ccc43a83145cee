//! The named scalars and arrays that a kernel is given.

use indexmap::IndexMap;

use super::{Array, Poison};
use crate::base::expr::Value;

/// The scalars and input buffers that kernels can name.
#[derive(Clone, Default)]
pub struct Operands {
    pub scalars: IndexMap<String, Value>,
    pub inputs: IndexMap<String, Input>,
}

#[derive(Clone)]
pub struct Input {
    pub array: Array,
    pub shape: Vec<usize>,
    /// These are the bytes of the element that fills the guard zones, chosen to spoil a result if
    /// read.
    pub guard_value: Vec<u8>,
}

impl Input {
    /// Makes a vector for a kernel that ignores NaN.
    pub fn guarded_by(array: Array, guard_value: f64) -> Self {
        Self { guard_value: array.element().encode(guard_value), ..array.into() }
    }

    pub fn shaped(array: Array, shape: &[usize]) -> Self {
        Self { guard_value: array.element().poison(Poison::Input), shape: shape.into(), array }
    }
}

impl From<Array> for Input {
    fn from(array: Array) -> Self {
        let len = array.len();
        Self::shaped(array, &[len])
    }
}

impl Operands {
    pub fn count(mut self, name: &str, value: usize) -> Self {
        self.scalars.insert(name.into(), Value::Integer(value as i64));
        self
    }

    /// Adds a scalar of the element type.
    pub fn number(mut self, name: &str, value: f64) -> Self {
        self.scalars.insert(name.into(), Value::Float(value));
        self
    }

    pub fn input(mut self, name: &str, input: impl Into<Input>) -> Self {
        self.inputs.insert(name.into(), input.into());
        self
    }

    pub fn array(&self, name: &str) -> &Array {
        &self.inputs[name].array
    }

    pub fn count_of(&self, name: &str) -> usize {
        match self.scalars[name] {
            Value::Integer(count) => count as usize,
            _ => unreachable!("`{name}` is not a count"),
        }
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.inputs.values().map(|input| &input.array)
    }

    pub fn bytes(&self) -> u64 {
        self.arrays().map(|array| array.bytes().len() as u64).sum()
    }
}
