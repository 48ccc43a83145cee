//! One question for a workload: everything that decides its inputs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::{Generator, Workload};
use crate::data::{Element, Stream};

#[derive(Clone)]
pub struct Problem {
    pub workload: &'static dyn Workload,
    pub source: Source,
    pub shape: Vec<u64>,
    pub element: Element,
    /// Those that the spec gives.
    pub options: BTreeMap<&'static str, OptionValue>,
    pub seed: u64,
}

#[derive(Clone)]
pub enum Source {
    Generated(&'static Generator),
    File {
        path: PathBuf,
        /// At least as many as it holds, by its header.
        elements: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OptionValue {
    Count(u64),
}

impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
        }
    }
}

impl Problem {
    /// The workload's first generator and type at a small size, with no options.
    pub fn example(workload: &'static dyn Workload) -> Self {
        let generator = &workload.about().generators[0];
        let size = generator.shapes.awkward.last().unwrap_or(&generator.shapes.defaults[0]);
        Self {
            workload,
            source: Source::Generated(generator),
            shape: (generator.shapes.of_size)(size).expect("a generator takes its own sizes"),
            element: workload.about().types[0],
            options: BTreeMap::new(),
            seed: 1,
        }
    }

    /// About how many bytes the operands take. A file that cannot be read has none.
    pub fn operand_bytes(&self) -> f64 {
        if self.shape.is_empty() { 0.0 } else { self.workload.operand_bytes(self) }
    }

    pub fn side(&self, index: usize) -> usize {
        self.shape[index] as usize
    }

    /// The random values for one purpose, such as an operand.
    pub fn stream(&self, purpose: &str) -> Stream {
        Stream::new(self.seed, purpose)
    }

    /// The spec's value or the default, if there is either.
    pub fn option(&self, name: &str) -> Option<OptionValue> {
        let default =
            || self.workload.about().options.iter().find(|option| option.name == name)?.default;
        self.options.get(name).copied().or_else(default)
    }

    pub fn count(&self, option: &str) -> Option<usize> {
        self.option(option).map(|OptionValue::Count(count)| count as usize)
    }
}
