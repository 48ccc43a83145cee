//! The mathematics: each workload's operands, generators, reference, allowance, probes, flops and
//! bytes. Nothing here knows a backend.

mod about;
mod black_scholes;
mod bounds;
mod canny;
mod ceilings;
pub mod custom;
mod elementwise;
mod filter;
mod grids;
mod images;
mod instance;
mod integral_image;
mod matmul;
mod matrices;
mod prefixes;
mod problem;
mod reduce;
mod scan;
mod shapes;
mod sort;
mod spmv;
mod sptrsv;
#[cfg(test)]
mod tests;
mod transfer;
pub mod validate;

pub use about::{About, Generator, OptionKind, OptionSpec, Shapes};
pub use instance::{
    BOUNDS_AT_ONCE, Bound, BoundsFn, Expect, Input, Instance, Operands, Output, StoredBounds, Work,
};
pub use problem::{OptionValue, Problem, Source};

use crate::base::outcome::{Attempt, Status};
use crate::base::{linux, text};

/// The catalogue, in the order that lists and reports use.
pub static ALL: &[&dyn Workload] = &[
    &elementwise::MAP_ABS,
    &elementwise::MAP_PLUS,
    &elementwise::MAP_SQUARE,
    &elementwise::VEC_ADD,
    &elementwise::VEC_MUL,
    &elementwise::COPY,
    &elementwise::AXPY,
    &black_scholes::BlackScholes,
    &reduce::FOLD_SUM,
    &reduce::ASUM,
    &reduce::DOT,
    &reduce::DOT_PLUS_ONE,
    &reduce::DOT_SUM,
    &reduce::DOT_EXP,
    &reduce::FOLD_PRODUCT,
    &reduce::FOLD_MAX,
    &reduce::FOLD_MIN,
    &reduce::FOLD_2D_SUM,
    &reduce::FOLD_2D_PRODUCT,
    &reduce::BLOCK_SUM,
    &reduce::BLOCK_DOT,
    &scan::SCAN_SUM,
    &scan::SCAN_SEG_SUM,
    &filter::Filter,
    &sort::RadixSort,
    &transfer::BlockCopy,
    &grids::Transpose,
    &matmul::Matmul,
    &grids::Stencil,
    &integral_image::IntegralImage,
    &canny::Canny,
    &spmv::Spmv,
    &sptrsv::Sptrsv,
    &ceilings::EmptyLaunch,
    &ceilings::FmaPeak,
];

pub trait Workload: Sync {
    fn about(&self) -> &About;

    /// Itself, if a spec declared it.
    fn custom(&self) -> Option<&custom::Custom> {
        None
    }

    /// About how many bytes the operands take, known without making them. It must not overflow
    /// for any shape, hence the float. By default there are two, of the problem's shape.
    fn operand_bytes(&self, problem: &Problem) -> f64 {
        2.0 * problem.dense_bytes()
    }

    /// About how long a kernel takes, as the bytes that take as long to move.
    fn effort(&self, problem: &Problem) -> f64 {
        self.operand_bytes(problem)
    }

    /// About how much host memory it takes to make and check them.
    fn host_bytes(&self, problem: &Problem) -> f64 {
        // A sparse matrix passes through lists of entries in f64.
        let copies = if self.about().formats.is_empty() { 3.0 } else { 6.0 };
        copies * self.operand_bytes(problem)
    }

    /// Makes the inputs that are timed, and what to expect from them.
    fn instance(&self, problem: &Problem) -> Attempt<Instance>;

    /// Untimed instances with the same shapes, whose values show what rounding would hide.
    fn probes<'a>(&'a self, _problem: &'a Problem, _timed: &'a Instance) -> Vec<Probe<'a>> {
        Vec::new()
    }

    /// An instance's operands in one of [`About::formats`] other than the first, which is how
    /// instances hold them.
    fn layout(&self, _format: &str, operands: &Operands) -> Attempt<Operands> {
        Ok(operands.clone())
    }
}

/// Made only when its turn comes, so that one probe is in memory at a time.
pub struct Probe<'a> {
    /// Follows "on" in a failure's message, as in "the exact probe".
    pub name: String,
    pub make: Box<dyn Fn() -> Instance + 'a>,
}

impl<'a> Probe<'a> {
    pub fn new(name: impl Into<String>, make: impl Fn() -> Instance + 'a) -> Self {
        Self { name: name.into(), make: Box::new(make) }
    }
}

/// The workload with this name or alias, in any letter case.
pub fn find(name: &str) -> Result<&'static dyn Workload, String> {
    let names = |workload: &&'static dyn Workload| {
        let about = workload.about();
        std::iter::once(about.name).chain(about.aliases.iter().copied())
    };
    let found =
        ALL.iter().find(|workload| names(workload).any(|known| known.eq_ignore_ascii_case(name)));
    found.copied().ok_or_else(|| {
        let known: Vec<_> = ALL.iter().flat_map(names).collect();
        format!("unknown workload `{name}`; {}", text::suggestion(name, &known))
    })
}

/// An instance's operands in any format.
pub fn in_format(workload: &dyn Workload, format: &str, operands: &Operands) -> Attempt<Operands> {
    match workload.about().formats.iter().position(|known| *known == format) {
        None | Some(0) => Ok(operands.clone()),
        Some(_) => workload.layout(format, operands),
    }
}

/// The scalars and buffers that a kernel for this format can name.
pub fn operand_names(workload: &'static dyn Workload, format: &str) -> Attempt<Vec<&'static str>> {
    if let Some(custom) = workload.custom() {
        return Ok(custom.names());
    }
    let instance = workload.instance(&Problem::example(workload))?;
    let Operands { scalars, inputs } = in_format(workload, format, &instance.operands)?;
    Ok(scalars
        .into_keys()
        .chain(inputs.into_keys())
        .chain(instance.outputs.iter().map(|output| output.name))
        .collect())
}

/// Skips what the host has no memory for.
pub fn fit_host(need: u64) -> Attempt<()> {
    if need <= linux::usable_memory() {
        return Ok(());
    }
    let [need, limit] = [need, linux::usable_memory()].map(text::bytes);
    Err(Status::Skipped.because(format!("needs about {need} of host memory; the limit is {limit}")))
}
