//! The transpose and the stencil.

use super::bounds::Terms;
use super::shapes::{GRID, UNIFORM_GRID};
use super::{About, Expect, Generator, Instance, Output, Problem, Shapes, Workload};
use crate::base::outcome::Attempt;
use crate::data::Sum;

pub struct Transpose;

static TRANSPOSE: About = About {
    name: "transpose",
    definition: "z[j][i] = x[i][j]",
    generators: &[UNIFORM_GRID],
    check: "Equal",
    takes_tolerance: false,
    ..About::USUAL
};

impl Workload for Transpose {
    fn about(&self) -> &About {
        &TRANSPOSE
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let (rows, cols, n) = (problem.side(0), problem.side(1), problem.elements());
        let x = problem.uniform("x", n);
        let expect = Expect::equal_to(problem.element, n, |at| x.get(at % rows * cols + at / rows));
        let z = Output::new("z", problem.element, &[cols, rows], expect);
        Ok(Instance::new(problem.grid().input("x", problem.shaped(x)), [z], Some(0), n))
    }
}

pub struct Stencil;

static STENCIL: About = About {
    name: "stencil-3x3",
    definition: "z = (the four neighbours of x - 4x) / 4, with indices clamped to the grid",
    generators: &[Generator { shapes: Shapes { defaults: &[&[1000]], ..GRID }, ..UNIFORM_GRID }],
    check: "Within 6*u*S, borders included",
    ..About::USUAL
};

impl Workload for Stencil {
    fn about(&self) -> &About {
        &STENCIL
    }

    fn instance(&self, problem: &Problem) -> Attempt<Instance> {
        let (rows, cols, n, element) =
            (problem.side(0), problem.side(1), problem.elements(), problem.element);
        let x = problem.uniform("x", n);
        let operands = problem.grid().input("x", problem.shaped(x.clone()));
        let expect = Expect::near(Terms::Any.rule(), move |at| {
            let (i, j, mut sum) = (at / cols, at % cols, Sum::default());
            for (i, j) in [
                (i.saturating_sub(1), j),
                ((i + 1).min(rows - 1), j),
                (i, j.saturating_sub(1)),
                (i, (j + 1).min(cols - 1)),
            ] {
                sum.add(x.get(i * cols + j) / 4.0);
            }
            sum.add(-x.get(at));
            Terms::Any.bound(sum, 5, element)
        });
        Ok(Instance::new(
            operands,
            [Output::new("z", element, &[rows, cols], expect)],
            Some(6 * n),
            n,
        ))
    }
}
