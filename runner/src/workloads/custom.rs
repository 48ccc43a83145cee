//! Work outside the catalogue, whose operands a spec declares.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::shapes::{GRID, UNIFORM, VECTOR};
use super::{
    Expect, Generator, Instance, Output, Problem, Reference, Shapes, Workload, WorkloadInfo, matmul,
};
use crate::base::diagnostic::{Located, Parsed, SourceMap, SpecError};
use crate::base::expr::{Scope, Value};
use crate::base::formula::Formula;
use crate::base::outcome::{Attempt, Failure, Status};
use crate::base::text;
use crate::data::{Array, Element, FileCache, Input, Operands};

pub struct Custom {
    pub info: WorkloadInfo,
    pub label: String,
    pub input_label: String,
    /// These scalars come after the sides of the size, and may use them.
    pub scalars: Vec<(String, Formula)>,
    pub inputs: Vec<(String, Located<Declaration>)>,
    pub outputs: Vec<(String, Located<Declaration>)>,
    pub flops: Option<Formula>,
    pub bytes: Option<Formula>,
    pub reference: Reference,
    /// The fingerprint covers the declaration and its files.
    pub fingerprint: u64,
    pub files: Vec<PathBuf>,
    pub sources: SourceMap,
}

/// What a spec says about one operand.
pub struct Declaration {
    /// An operand with no type of its own has the problem's.
    pub element: Option<Element>,
    /// An operand with no shape of its own has its file's.
    pub shape: Option<Vec<Formula>>,
    pub values: Values,
}

pub enum Values {
    /// Without a range, floats come from U(-1,1) and integers from their whole type.
    Uniform(Option<(f64, f64)>),
    /// The values come from a file, which has this shape.
    Given(Array, Vec<usize>),
}

impl Values {
    pub fn given(&self) -> Option<(&Array, &[usize])> {
        if let Self::Given(array, shape) = self { Some((array, shape)) } else { None }
    }
}

impl Scope for IndexMap<String, Value> {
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

/// Returns the generator for sizes of `COUNT` sides, and the same with no awkward sizes.
const fn generators<const COUNT: usize>(usual: Shapes) -> [Generator; 2] {
    let shapes = Shapes { of_size: with_sides::<COUNT>, ..usual };
    let fixed = Shapes { awkward: &[], ..shapes };
    [Generator { shapes, ..UNIFORM }, Generator { shapes: fixed, ..UNIFORM }]
}

static GENERATORS: [[Generator; 2]; 3] =
    [generators::<1>(VECTOR), generators::<2>(GRID), generators::<3>(matmul::SHAPES)];

impl Custom {
    pub const NAME: &str = "custom";

    /// Describes a workload whose sizes have one to three sides. Awkward sizes make sense only
    /// where no file fixes the shapes.
    pub fn info_for(sides: usize, has_files: bool) -> WorkloadInfo {
        let generators = std::slice::from_ref(&GENERATORS[sides - 1][usize::from(has_files)]);
        WorkloadInfo { name: Self::NAME, types: Element::ALL, generators, ..WorkloadInfo::USUAL }
    }

    /// Returns whether some output is judged by a tolerance, which the spec must then give.
    pub fn needs_tolerance(&self, element: Element) -> bool {
        self.reference != Reference::Nothing
            && self.outputs.iter().any(|(_, output)| output.element.unwrap_or(element).is_float())
    }

    fn names(&self) -> Vec<String> {
        let sides = self.info.generators[0].shapes.names.iter().map(|name| name.to_string());
        let operands = self.inputs.iter().chain(&self.outputs).map(|(name, _)| name.clone());
        sides.chain(self.scalars.iter().map(|(name, _)| name.clone())).chain(operands).collect()
    }

    /// Finds what is wrong with the declaration at this size and type, without making anything.
    pub fn check(&self, shape: &[u64], element: Element) -> Parsed<()> {
        let (scalars, names) = (self.scalars_at(shape)?, self.names());
        for (index, (name, operand)) in self.inputs.iter().chain(&self.outputs).enumerate() {
            if names.iter().filter(|other| *other == name).count() > 1 {
                return Err(operand.error(format!("`{name}` already names something else here")));
            }
            operand.shape_in(&scalars)?;
            operand.check_values(operand.element.unwrap_or(element), index >= self.inputs.len())?;
        }
        self.flops.iter().chain(&self.bytes).try_for_each(|count| count.count(&scalars).map(drop))
    }

    /// `narrow` turns the declared range of a float input into the one that is drawn from.
    fn draw(&self, problem: &Problem, narrow: fn([f64; 2]) -> [f64; 2]) -> Attempt<Operands> {
        let skip = |error| self.skip(error);
        let scalars = self.scalars_at(&problem.shape).map_err(skip)?;
        let mut operands = Operands { scalars: scalars.clone(), ..Operands::default() };
        for (name, input) in &self.inputs {
            let shape = input.shape_in(&scalars).map_err(skip)?;
            let element = input.element.unwrap_or(problem.element);
            let (len, stream) = (shape.iter().product(), problem.stream(name));
            let array = match input.values {
                Values::Given(ref array, _) => array.converted(element),
                Values::Uniform(range) if element.is_float() => {
                    let [low, high] = narrow(range.unwrap_or((-1.0, 1.0)).into());
                    Array::uniform(element, len, stream, low, high)
                }
                Values::Uniform(None) => Array::random_bits(element, len, stream),
                Values::Uniform(Some((low, high))) => {
                    Array::random(element, len, stream, |random, _| {
                        low + random.below((high - low + 1.0) as usize) as f64
                    })
                }
            };

            operands = operands.input(name, Input::shaped(array?, &shape));
        }
        Ok(operands)
    }

    /// The spec's own sizes have been checked, so an error in making an instance is at an awkward one.
    fn skip(&self, error: SpecError) -> Failure {
        Status::Skipped.because(self.sources.explain(error).brief())
    }

    fn scalars_at(&self, shape: &[u64]) -> Parsed<IndexMap<String, Value>> {
        let sides = self.info.generators[0].shapes.names.iter().zip(shape);
        let mut scalars: IndexMap<_, _> =
            sides.map(|(name, side)| (name.to_string(), Value::Integer(*side as i64))).collect();
        for (name, formula) in &self.scalars {
            scalars.insert(name.clone(), formula.value(&scalars)?);
        }
        Ok(scalars)
    }
}

impl Located<Declaration> {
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
                Err(self.error(format!(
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
        let unfit_value = match &self.values {
            Values::Uniform(range) => range
                .iter()
                .flat_map(|(low, high)| [*low, *high])
                .find(|end| !fits(*end))
                .map(|end| format!("{end:?}")),
            Values::Given(array, _) => (0..array.len())
                .find(|&at| !fits(array.get(at)))
                .map(|at| format!("element {at} of the file, {},", array.show(at))),
        };
        unfit_value.map_or(Ok(()), |unfit_value| {
            Err(self.error(format!("{unfit_value} is not a finite {element}")))
        })
    }
}

impl Workload for Custom {
    fn info(&self) -> &WorkloadInfo {
        &self.info
    }

    fn label(&self) -> &str {
        &self.label
    }

    fn input_label(&self, _: &Generator) -> &str {
        &self.input_label
    }

    fn reference(&self) -> &Reference {
        &self.reference
    }

    fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    fn declared_files(&self) -> &[PathBuf] {
        &self.files
    }

    fn operand_names(&self, _: &Problem, _: &str) -> Attempt<Vec<String>> {
        Ok(self.names())
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        let scalars = self.scalars_at(&problem.shape).unwrap_or_default();
        let bytes = |(_, operand): &(_, Located<Declaration>)| {
            let width = operand.element.unwrap_or(problem.element).bytes() as f64;
            operand
                .shape_in(&scalars)
                .unwrap_or_default()
                .iter()
                .fold(width, |bytes, &side| bytes * side as f64)
        };
        self.inputs.iter().chain(&self.outputs).map(bytes).sum()
    }

    /// Only a reference kernel can say what other values give, and only generated values are known
    /// to have no structure. Integers may be indices, so they change only if no floats can.
    fn dense_inputs(&self, _: &Problem, operands: &Operands) -> Vec<String> {
        let has_file =
            |(_, operand): &(String, Located<Declaration>)| operand.values.given().is_some();
        if self.reference.kernel().is_none() || self.outputs.iter().any(has_file) {
            return Vec::new();
        }
        let generated =
            self.inputs.iter().filter(|input| !has_file(input)).map(|(name, _)| name.clone());
        let (floats, integers): (Vec<_>, _) =
            generated.partition(|name| operands.array(name).element().is_float());
        if floats.is_empty() { integers } else { floats }
    }

    fn operands(&self, problem: &Problem, _: &mut FileCache) -> Attempt<Operands> {
        self.draw(problem, |range| range)
    }

    /// Two long draws from one range have nearly the same sum and extremes. So floats come from the
    /// half of their range that is nearest to zero, where a right kernel's errors are no larger.
    fn other_operands(&self, reseeded: &Problem) -> Attempt<Operands> {
        self.draw(reseeded, |range @ [low, high]| {
            range.map(|end| end.midpoint(0f64.clamp(low, high)))
        })
    }

    fn solve(&self, problem: &Problem, operands: Operands) -> Attempt<Instance> {
        let (skip, scalars) = (|error| self.skip(error), operands.scalars.clone());
        let mut outputs = Vec::new();
        for (name, output) in &self.outputs {
            let element = output.element.unwrap_or(problem.element);
            // Expected floats keep the precision of their file.
            let kept_as = if element.is_float() { Element::F64 } else { element };
            let expect = match output.values.given() {
                _ if self.reference == Reference::Nothing => Expect::Anything,
                Some((array, _)) => Expect::like(array.converted(kept_as)?),
                None => Expect::Reference,
            };
            let shape = output.shape_in(&scalars).map_err(skip)?;
            outputs.push(Output::new(name, element, &shape, expect));
        }
        let [flops, bytes] = [&self.flops, &self.bytes].map(|count| {
            count.as_ref().map(|count| count.count(&scalars).map_err(skip)).transpose()
        });
        let items = problem.dense_bytes() as usize / problem.element.bytes();
        let mut instance = Instance::new(operands, outputs, None, items);
        (instance.work.flops, instance.work.bytes) =
            (flops?, bytes?.unwrap_or(instance.work.bytes));
        Ok(instance)
    }
}
