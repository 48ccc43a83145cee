//! Work outside the catalogue, whose operands a spec declares.

use indexmap::IndexMap;

use super::shapes::{GRID, VECTOR};
use super::{
    About, Expect, Generator, Input, Instance, Operands, Output, Problem, Shapes, Workload, matmul,
};
use crate::base::expr::{Scope, Value};
use crate::base::outcome::{Attempt, Status};
use crate::base::text;
use crate::data::{Array, Element};
use crate::spec::Formula;
use crate::spec::node::{Node, Parsed};

pub struct Custom {
    pub about: About,
    /// Besides the sides of the size.
    pub scalars: Vec<(&'static str, Formula)>,
    pub inputs: Vec<(&'static str, Declared)>,
    pub outputs: Vec<(&'static str, Declared)>,
    pub flops: Option<Formula>,
    pub bytes: Option<Formula>,
    /// The kernel that decides the outputs that have no file.
    pub reference: Option<String>,
    pub validates: bool,
    /// Of the declaration and its files.
    pub fingerprint: u64,
}

pub struct Declared {
    pub place: Node,
    /// `None` for `T`.
    pub element: Option<Element>,
    /// `None` for that of its file.
    pub shape: Option<Vec<Formula>>,
    pub values: Values,
}

pub enum Values {
    /// Without a range, U(-1,1) or all of an integer type.
    Uniform(Option<(f64, f64)>),
    /// From a file, with its shape.
    Given(Array, Vec<usize>),
}

impl Values {
    pub fn given(&self) -> Option<(&Array, &[usize])> {
        if let Self::Given(array, shape) = self { Some((array, shape)) } else { None }
    }
}

impl Scope for IndexMap<&'static str, Value> {
    fn value(&self, name: &str) -> Result<Value, String> {
        self.get(name)
            .copied()
            .ok_or_else(|| crate::base::expr::unknown(name, &Vec::from_iter(self.keys())))
    }
}

fn with_sides<const COUNT: usize>(size: &[u64]) -> Result<Vec<u64>, String> {
    if size.len() == COUNT {
        Ok(size.into())
    } else {
        Err(format!("takes sizes like its first, of {}", text::count(COUNT, "number")))
    }
}

impl Custom {
    /// Awkward sizes make sense only where no file fixes the shapes.
    pub fn about(label: &str, input: &str, size: Vec<u64>, is_generated: bool) -> About {
        let usual = match size.len() {
            1 => Shapes { of_size: with_sides::<1>, ..VECTOR },
            2 => Shapes { of_size: with_sides::<2>, ..GRID },
            _ => Shapes { of_size: with_sides::<3>, ..matmul::SHAPES },
        };
        let shapes = Shapes {
            defaults: vec![&*size.leak()].leak(),
            awkward: if is_generated { usual.awkward } else { &[] },
            ..usual
        };
        let generators =
            vec![Generator { name: input.to_string().leak(), about: "", shapes }].leak();
        About { name: label.to_string().leak(), types: &Element::ALL, generators, ..About::USUAL }
    }

    /// Whether some output is judged by a tolerance, which the spec must then give.
    pub fn needs_tolerance(&self, element: Element) -> bool {
        self.validates
            && self.outputs.iter().any(|(_, output)| output.element.unwrap_or(element).is_float())
    }

    pub fn names(&self) -> Vec<&'static str> {
        let operands = self.inputs.iter().chain(&self.outputs).map(|(name, _)| *name);
        self.about.generators[0]
            .shapes
            .names
            .iter()
            .copied()
            .chain(self.scalars.iter().map(|(name, _)| *name))
            .chain(operands)
            .collect()
    }

    /// Finds what is wrong with the declaration at this size and type, without making anything.
    pub fn check(&self, shape: &[u64], element: Element) -> Parsed<()> {
        let (scalars, names) = (self.scalars_at(shape)?, self.names());
        for (index, (name, operand)) in self.inputs.iter().chain(&self.outputs).enumerate() {
            if names.iter().filter(|other| *other == name).count() > 1 {
                return Err(operand
                    .place
                    .fault(format!("`{name}` already names something else here")));
            }
            operand.shape_in(&scalars)?;
            operand.check_values(operand.element.unwrap_or(element), index >= self.inputs.len())?;
        }
        self.flops.iter().chain(&self.bytes).try_for_each(|count| count.count(&scalars).map(drop))
    }

    fn scalars_at(&self, shape: &[u64]) -> Parsed<IndexMap<&'static str, Value>> {
        let sides = self.about.generators[0].shapes.names.iter().zip(shape);
        let mut scalars: IndexMap<_, _> =
            sides.map(|(name, side)| (*name, Value::Integer(*side as i64))).collect();
        for (name, formula) in &self.scalars {
            scalars.insert(name, formula.value(&scalars)?);
        }
        Ok(scalars)
    }

    fn make(&self, problem: &Problem) -> Parsed<Instance> {
        let mut operands =
            Operands { scalars: self.scalars_at(&problem.shape)?, ..Operands::default() };
        for (name, input) in &self.inputs {
            let (shape, element) =
                (input.shape_in(&operands.scalars)?, input.element.unwrap_or(problem.element));
            let (len, stream) = (shape.iter().product(), problem.stream(name));
            let array = match input.values {
                Values::Given(ref array, _) => array.converted(element),
                Values::Uniform(None) => Problem { element, ..problem.clone() }.uniform(name, len),
                Values::Uniform(Some((low, high))) if element.is_float() => {
                    Array::uniform(element, len, stream, low, high)
                }
                Values::Uniform(Some((low, high))) => {
                    Array::random(element, len, stream, |random, _| {
                        low + random.below((high - low + 1.0) as usize) as f64
                    })
                }
            };
            operands = operands.input(name, Input::shaped(array, &shape));
        }
        let outputs = self.outputs.iter().map(|(name, output)| {
            let element = output.element.unwrap_or(problem.element);
            let expect = match output.values.given() {
                _ if !self.validates => Expect::Anything,
                // Floats keep the file's precision.
                Some((array, _)) => Expect::like(array.converted(if element.is_float() {
                    Element::F64
                } else {
                    element
                })),
                None => Expect::Reference,
            };
            Ok(Output::new(name, element, &output.shape_in(&operands.scalars)?, expect))
        });
        let outputs = outputs.collect::<Parsed<Vec<_>>>()?;
        let [flops, bytes] = [&self.flops, &self.bytes]
            .map(|count| count.as_ref().map(|count| count.count(&operands.scalars)).transpose());
        let mut instance = Instance::new(
            operands,
            outputs,
            flops?.map(|flops| flops as usize),
            problem.dense_bytes() as usize / problem.element.bytes(),
        );
        instance.work.bytes = bytes?.unwrap_or(instance.work.bytes);
        Ok(instance)
    }
}

impl Declared {
    fn shape_in(&self, scalars: &dyn Scope) -> Parsed<Vec<usize>> {
        let of_file = self.values.given().map(|(_, shape)| shape);
        let Some(sides) = &self.shape else { return Ok(of_file.unwrap_or_default().into()) };
        let shape: Vec<usize> =
            sides.iter().map(|side| Ok(side.count(scalars)? as usize)).collect::<Parsed<_>>()?;
        // A flat file or declaration can stand for any shape, but a transposed one cannot.
        let long_sides =
            |shape: &[usize]| shape.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>();
        let len =
            |shape: &[usize]| shape.iter().fold(1, |len: usize, &side| len.saturating_mul(side));
        match of_file {
            Some(file)
                if long_sides(file) != long_sides(&shape)
                    && (len(file) != len(&shape) || file.len().min(shape.len()) > 1) =>
            {
                Err(self.place.fault(format!(
                    "the shape is {}, but the file's is {}",
                    text::join(&shape, "x"),
                    text::join(file, "x")
                )))
            }
            _ => Ok(shape),
        }
    }

    fn check_values(&self, element: Element, is_output: bool) -> Parsed<()> {
        let fits = |value: f64| match element.round(value) {
            rounded if element.is_float() => {
                rounded.is_finite() || !value.is_finite() && !is_output
            }
            rounded => rounded == value,
        };
        let misfit = match &self.values {
            Values::Uniform(range) => range
                .iter()
                .flat_map(|(low, high)| [*low, *high])
                .find(|end| !fits(*end))
                .map(|end| format!("{end:?}")),
            Values::Given(array, _) => (0..array.len())
                .find(|&at| !fits(array.get(at)))
                .map(|at| format!("element {at} of the file, {},", array.show(at))),
        };
        misfit.map_or(Ok(()), |misfit| {
            Err(self.place.fault(format!("{misfit} is not a finite {element}")))
        })
    }
}

impl Workload for Custom {
    fn about(&self) -> &About {
        &self.about
    }

    fn custom(&self) -> Option<&Custom> {
        Some(self)
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        let scalars = self.scalars_at(&problem.shape).unwrap_or_default();
        let bytes = |(_, operand): &(_, Declared)| {
            let width = operand.element.unwrap_or(problem.element).bytes() as f64;
            operand
                .shape_in(&scalars)
                .unwrap_or_default()
                .iter()
                .fold(width, |bytes, &side| bytes * side as f64)
        };
        self.inputs.iter().chain(&self.outputs).map(bytes).sum()
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        // The spec's own sizes have been checked, so a fault here is of an awkward one.
        self.make(problem).map_err(|fault| Status::Skipped.because(fault.brief()))
    }
}
