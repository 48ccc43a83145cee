//! The sparse matrix-vector product.

use super::bounds::{Terms, exact_factor_limit};
use super::{
    Bound, Expect, Instance, Output, Probe, Problem, StoredBounds, Workload, WorkloadInfo, matrices,
};
use crate::base::outcome::Attempt;
use crate::data::input::FileKind;
use crate::data::sparse::{Csr, layout};
use crate::data::{Array, FileCache, Operands};

pub struct Spmv;

static INFO: WorkloadInfo = WorkloadInfo {
    name: "spmv",
    aliases: &["smvm"],
    definition: "y = Ax for a sparse matrix A, overwriting y",
    generators: &[
        matrices::RANDOM,
        matrices::POISSON_2D,
        matrices::POISSON_3D,
        matrices::POWER_LAW,
    ],
    files: Some(FileKind::Matrix),
    formats: &layout::FORMATS,
    options: matrices::OPTIONS,
    check: "Each row of k entries within min(k+1,2^14)*u*S; exact on small integers in the same pattern",
    ..WorkloadInfo::USUAL
};

impl Workload for Spmv {
    fn info(&self) -> &WorkloadInfo {
        &INFO
    }

    fn operand_bytes(&self, problem: &Problem) -> f64 {
        matrices::operand_bytes(problem)
    }

    fn instance(&self, problem: &Problem, files: &mut FileCache) -> Attempt<Instance> {
        let element = problem.element;
        let matrix = matrices::rounded(&matrices::matrix(problem, files)?, 1.0, element)?;
        let x = problem.uniform("x", matrix.cols)?;
        let bounds = StoredBounds::new(matrix.rows(), |row| bound(&matrix, &x, row))?;
        // No partial sum, in any order, passes a row's magnitude.
        if (0..matrix.rows()).any(|row| !element.round(bounds.get(row).magnitude).is_finite()) {
            return Err(matrices::overflows(element));
        }
        Ok(product(&matrix, x, bounds.expect(Terms::Any.rule())))
    }

    fn probes<'a>(&'a self, problem: &'a Problem, timed: &'a Instance) -> Vec<Probe<'a>> {
        vec![Probe::new("the exact probe", || {
            let pattern = layout::matrix_of(&timed.operands);
            let largest = exact_factor_limit(pattern.longest_row(), problem.element);
            let matrix =
                pattern.with_values(problem.integers("exact values", pattern.nnz(), largest)?);
            let x = problem.integers("exact x", matrix.cols, largest)?;
            let expect = Expect::equal_to(problem.element, matrix.rows(), |row| {
                bound(&matrix, &x, row).expected
            })?;
            Ok(product(&matrix, x, expect))
        })]
    }

    fn in_format(&self, format: &str, operands: &Operands) -> Attempt<Operands> {
        let matrix = layout::convert(format, &layout::matrix_of(operands))?;
        Ok(matrix.input("x", operands.array("x").clone()))
    }
}

fn bound(matrix: &Csr, x: &Array, row: usize) -> Bound {
    let sum = matrices::row_product(matrix, row, |col| x.get(col));
    Terms::Any.bound(sum, matrix.span(row).len(), x.element())
}

fn product(matrix: &Csr, x: Array, expect: Expect) -> Instance {
    let (y, nnz) = (Output::new("y", x.element(), &[matrix.rows()], expect), matrix.nnz());
    // Every format is charged plain CSR's bytes, so that rates rank as times do.
    let mut instance = Instance::new(layout::csr(matrix).input("x", x), [y], Some(2 * nnz), nnz);
    instance.work.nnz = Some(nnz as u64);
    instance
}
