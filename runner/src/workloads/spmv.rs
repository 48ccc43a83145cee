//! The sparse matrix-vector product.

use super::bounds::{Terms, exact_factor_limit};
use super::probe::{is_precise_term, precise};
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

    fn operands(&self, problem: &Problem, files: &mut FileCache) -> Attempt<Operands> {
        let element = problem.element;
        let matrix = matrices::rounded(&matrices::matrix(problem, files)?, 1.0, element)?;
        let x = problem.uniform("x", matrix.cols)?;
        Ok(layout::csr(&matrix).input("x", x))
    }

    fn dense_inputs(&self, _: &Problem, _: &Operands) -> Vec<String> {
        vec!["x".into()]
    }

    fn other_operands(&self, reseeded: &Problem) -> Attempt<Operands> {
        Ok(Operands::default().input("x", reseeded.uniform("x", reseeded.side(1))?))
    }

    fn solve(&self, problem: &Problem, operands: Operands) -> Attempt<Instance> {
        let (element, matrix, x) =
            (problem.element, layout::matrix_of(&operands), operands.array("x").clone());
        let bounds = StoredBounds::new(matrix.rows(), |row| bound(&matrix, &x, row))?;
        // No partial sum, in any order, passes a row's magnitude.
        if (0..matrix.rows()).any(|row| !element.round(bounds.get(row).magnitude).is_finite()) {
            return Err(matrices::overflows(element));
        }
        Ok(product(&matrix, x, bounds.expect(Terms::Any.rule())))
    }

    fn probes<'a>(&'a self, problem: &'a Problem, timed: &'a Instance) -> Vec<Probe<'a>> {
        let exact = Probe::new("the exact probe", || {
            let pattern = layout::matrix_of(&timed.operands);
            let largest = exact_factor_limit(pattern.longest_row(), problem.element);
            let matrix =
                pattern.with_values(problem.integers("exact values", pattern.nnz(), largest)?);
            let x = problem.integers("exact x", matrix.cols, largest)?;
            let expect = Expect::equal_to(problem.element, matrix.rows(), |row| {
                bound(&matrix, &x, row).expected
            })?;
            Ok(product(&matrix, x, expect))
        });
        let matrix = layout::matrix_of(&timed.operands);
        if shows_lost_precision(&matrix) {
            return vec![exact];
        }
        vec![exact, Probe::of_precision(move || precision_probe(problem, &matrix))]
    }

    fn in_format(&self, format: &str, operands: &Operands) -> Attempt<Operands> {
        let matrix = layout::convert(format, &layout::matrix_of(operands))?;
        Ok(matrix.input("x", operands.array("x").clone()))
    }
}

/// Returns whether the timed product would itself show operands that are rounded to a narrower
/// type. It would not in a long row, or if the matrix's values need only half their bits.
fn shows_lost_precision(matrix: &Csr) -> bool {
    const LONG_ROW: usize = 128;
    let half_bits = -matrix.values.element().roundoff().log2() as u32 / 2;
    let needs_more =
        |at| matrix.values.get(at).to_bits().trailing_zeros() < f64::MANTISSA_DIGITS - half_bits;
    matrix.longest_row() <= LONG_ROW && (0..matrix.nnz()).any(needs_more)
}

/// All but a few entries of each row are zero.
fn precision_probe(problem: &Problem, pattern: &Csr) -> Attempt<Instance> {
    let (element, offsets) = (problem.element, pattern.row_offsets.slice::<u32>());
    let values =
        Array::random(element, pattern.nnz(), problem.stream("precise values"), |random, at| {
            let row = pattern.span(offsets.partition_point(|&offset| offset as usize <= at) - 1);
            if is_precise_term(random, at - row.start, row.len()) { precise(random) } else { 0.0 }
        })?;
    let matrix = pattern.with_values(values);
    let x = Array::random(element, matrix.cols, problem.stream("precise x"), |random, _| {
        precise(random)
    })?;
    let bounds = StoredBounds::new(matrix.rows(), |row| {
        let terms = matrix.row(row).filter(|(_, value)| *value != 0.0).count();
        Terms::Any.bound(matrices::row_product(&matrix, row, |col| x.get(col)), terms, element)
    })?;
    Ok(product(&matrix, x, bounds.expect(Terms::Any.rule())))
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
