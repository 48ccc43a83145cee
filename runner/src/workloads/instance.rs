//! A problem's inputs, and what its outputs must be.

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::base::expr::Value;
use crate::data::{Array, Element, Poison};

pub struct Instance {
    pub operands: Operands,
    pub outputs: Vec<Output>,
    pub work: Work,
    /// Goes into the `message` of every row.
    pub warning: Option<String>,
}

impl Instance {
    /// Its traffic is every operand, once.
    pub fn new(
        operands: Operands,
        outputs: impl Into<Vec<Output>>,
        flops: Option<usize>,
        items: usize,
    ) -> Self {
        let outputs = outputs.into();
        let bytes = operands.bytes()
            + outputs
                .iter()
                .map(|output| (output.len() * output.element.bytes()) as u64)
                .sum::<u64>();
        let work =
            Work { flops: flops.map(|flops| flops as u64), bytes, items: items as u64, nnz: None };
        Self { operands, outputs, work, warning: None }
    }
}

/// What one launch sequence does, for the report's rates.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Work {
    pub flops: Option<u64>,
    /// Compulsory traffic: every input read once and every output written once.
    pub bytes: u64,
    /// Elements, entries, keys or pixels.
    pub items: u64,
    pub nnz: Option<u64>,
}

/// The scalars and input buffers that kernels can name.
#[derive(Clone, Default)]
pub struct Operands {
    pub scalars: IndexMap<&'static str, Value>,
    pub inputs: IndexMap<&'static str, Input>,
}

#[derive(Clone)]
pub struct Input {
    pub array: Array,
    pub shape: Vec<usize>,
    /// The bytes of the element that fills its guard zones, chosen to spoil a result if read.
    pub spoiler: Vec<u8>,
}

impl Input {
    /// A vector for a kernel that ignores NaN.
    pub fn spoiled_by(array: Array, spoiler: f64) -> Self {
        Self { spoiler: array.element().encode(spoiler), ..array.into() }
    }

    pub fn shaped(array: Array, shape: &[usize]) -> Self {
        Self { spoiler: array.element().poison(Poison::Input), shape: shape.into(), array }
    }
}

impl From<Array> for Input {
    fn from(array: Array) -> Self {
        let len = array.len();
        Self::shaped(array, &[len])
    }
}

impl Operands {
    pub fn count(mut self, name: &'static str, value: usize) -> Self {
        self.scalars.insert(name, Value::Integer(value as i64));
        self
    }

    /// A scalar of the element type.
    pub fn number(mut self, name: &'static str, value: f64) -> Self {
        self.scalars.insert(name, Value::Float(value));
        self
    }

    pub fn input(mut self, name: &'static str, input: impl Into<Input>) -> Self {
        self.inputs.insert(name, input.into());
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

    pub fn bytes(&self) -> u64 {
        self.inputs.values().map(|input| input.array.bytes().len() as u64).sum()
    }
}

pub struct Output {
    pub name: &'static str,
    pub element: Element,
    pub shape: Vec<usize>,
    pub expect: Expect,
}

impl Output {
    pub fn new(name: &'static str, element: Element, shape: &[usize], expect: Expect) -> Self {
        Self { name, element, shape: shape.into(), expect }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// Given what the kernel wrote to the whole output, works out consecutive bounds from an element
/// on. That element is a multiple of [`BOUNDS_AT_ONCE`].
pub type BoundsFn = Box<dyn Fn(&Array, usize, &mut [Bound]) + Send + Sync>;

pub const BOUNDS_AT_ONCE: usize = 1024;

/// What takes memory is kept in an [`Array`], so that batches know their size.
pub enum Expect {
    /// `validate = false`.
    Anything,
    /// What the reference kernel writes, which has yet to run.
    Reference,
    /// The output starts with these values, and the rest of it is free. -0 equals 0.
    Equal(Array),
    /// Every element is finite and within its bound.
    Near {
        /// The derived allowance as a formula, for the report's `tolerance`.
        rule: &'static str,
        bounds: BoundsFn,
        /// Makes the true result for `--dump`, where `bounds` judges a residual.
        solution: Option<Box<dyn Fn() -> Array + Send + Sync>>,
    },
}

impl Expect {
    /// Integers equal these values, and floats are within the spec's tolerance of them.
    pub fn like(values: Array) -> Self {
        if values.element().is_float() {
            Self::near("", move |i| Bound::exact(values.get(i)))
        } else {
            Self::Equal(values)
        }
    }

    /// Element i equals `value(i)` rounded to the type.
    pub fn equal_to(element: Element, len: usize, value: impl Fn(usize) -> f64 + Sync) -> Self {
        Self::Equal(Array::from_fn(element, len, value))
    }

    pub fn near(
        rule: &'static str,
        bound: impl Fn(usize) -> Bound + Send + Sync + 'static,
    ) -> Self {
        Self::Near { rule, bounds: Bound::each(move |index, _| bound(index)), solution: None }
    }
}

/// Bounds that cost too much to work out again at every check.
pub struct StoredBounds(Array);

impl StoredBounds {
    pub fn new(len: usize, bound: impl Fn(usize) -> Bound + Sync) -> Self {
        Self(Array::build(3 * len, |into: &mut [f64]| {
            into.as_chunks_mut().0.par_iter_mut().enumerate().for_each(|(index, slot)| {
                let Bound { expected, magnitude, allowance } = bound(index);
                *slot = [expected, magnitude, allowance];
            });
        }))
    }

    #[inline]
    pub fn get(&self, index: usize) -> Bound {
        let [expected, magnitude, allowance] = self.0.slice().as_chunks().0[index];
        Bound { expected, magnitude, allowance }
    }

    pub fn expect(self, rule: &'static str) -> Expect {
        Expect::near(rule, move |index| self.get(index))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub expected: f64,
    /// S: the sum of the magnitudes of its terms, or its own magnitude if it is no sum.
    pub magnitude: f64,
    /// The derived limit on the error.
    pub allowance: f64,
}

impl Bound {
    /// From the bound on one element, given the whole output.
    pub fn each(bound: impl Fn(usize, &Array) -> Self + Send + Sync + 'static) -> BoundsFn {
        Box::new(move |got, first, into| {
            into.iter_mut().zip(first..).for_each(|(slot, index)| *slot = bound(index, got));
        })
    }

    #[inline]
    pub fn exact(expected: f64) -> Self {
        Self { expected, magnitude: expected.abs(), allowance: 0.0 }
    }
}
