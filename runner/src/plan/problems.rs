//! The problems of a `[[workload]]`: its inputs, sizes, options, seeds and types.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{anyhow, bail};

use super::Selection;
use super::columns::{self, CaseColumns};
use crate::base::outcome::{Attempt, Failure, Status};
use crate::base::text;
use crate::data::input::{self, InputFile};
use crate::data::sparse::market;
use crate::spec::node::Node;
use crate::spec::{Block, MAX_CASES, Settings, Spec};
use crate::workloads::{self, Problem, Source};

/// A problem as a spec poses it.
pub struct Posed {
    pub problem: Problem,
    pub columns: CaseColumns,
    pub settings: Settings,
    /// Why its file cannot be used.
    pub refusal: Option<Failure>,
}

/// The files of one report, with their labels and what their headers say.
pub struct Inputs<'a> {
    selection: &'a Selection,
    labels: HashMap<PathBuf, String>,
    headers: HashMap<PathBuf, Attempt<(Vec<u64>, u64)>>,
}

/// A block's files, each with the item of `files` that it came from.
fn files_of<'a>(
    block: &'a Block,
    selection: &'a Selection,
) -> anyhow::Result<Vec<(&'a InputFile, Option<&'a Node>)>> {
    let reads = |file: &&InputFile| block.workload.about().files == Some(file.kind());
    if !selection.files.is_empty() {
        return Ok(selection.files.iter().filter(reads).map(|file| (file, None)).collect());
    }
    let mut files = Vec::new();
    for (item, found) in &block.files {
        let before = files.len();
        files.extend(
            found
                .as_ref()
                .map_err(|reason| item.fault(reason))?
                .iter()
                .filter(reads)
                .map(|file| (file, Some(item))),
        );
        if files.len() == before {
            return Err(item
                .fault(format!(
                    "this is not a kind of file that {} reads",
                    block.workload.about().name
                ))
                .into());
        }
    }
    Ok(files)
}

/// A file's shape, and at least as many elements as it holds.
fn read_header(file: &InputFile) -> Attempt<(Vec<u64>, u64)> {
    if file.kind() == input::FileKind::Image {
        let header = crate::data::picture::read_header(&file.path)?;
        return Ok((vec![header.rows, header.cols], header.rows * header.cols));
    }
    let header = market::read_header(&file.path)?;
    Ok((vec![header.rows, header.cols], header.most_entries()))
}

impl<'a> Inputs<'a> {
    pub fn of(specs: &[&Spec], selection: &'a Selection) -> anyhow::Result<Self> {
        let mut headers = HashMap::new();
        for block in specs.iter().flat_map(|spec| &spec.blocks) {
            for (file, item) in files_of(block, selection)? {
                let header = headers.entry(file.path.clone()).or_insert_with(|| read_header(file));
                if let (Err(failure), true) = (header, file.named) {
                    return Err(item.map_or_else(
                        || anyhow!("{failure}"),
                        |item| item.fault(&failure.message).into(),
                    ));
                }
            }
        }
        let labels = file_labels(headers.keys());
        Ok(Self { selection, labels, headers })
    }

    pub fn problems(&self, block: &Block) -> anyhow::Result<Vec<Posed>> {
        let mut inputs: Vec<(String, Source, Vec<u64>, Option<Failure>)> = Vec::new();
        for (generator, shapes) in
            block.generated.iter().filter(|_| self.selection.files.is_empty())
        {
            let awkward = generator.shapes.awkward.iter().filter(|_| self.selection.awkward_sizes);
            let awkward = awkward.filter_map(|size| (generator.shapes.of_size)(size).ok());
            let shapes = awkward.chain(shapes.iter().cloned());
            inputs.extend(
                shapes.map(|shape| {
                    (generator.name.into(), Source::Generated(generator), shape, None)
                }),
            );
        }
        for (file, _) in files_of(block, self.selection)? {
            let header = &self.headers[&file.path];
            let (shape, elements) = header.clone().unwrap_or_default();
            let is_vector =
                !file.named && file.kind() == input::FileKind::Matrix && shape.get(1) == Some(&1);
            let vector = || {
                Status::Skipped.because(format!(
                    "{} has one column, so it is taken for a right-hand side; name it outright to \
                     run it",
                    file.path.display()
                ))
            };
            let refusal = header.clone().err().or(is_vector.then(vector));
            inputs.push((
                self.labels[&file.path].clone(),
                Source::File { path: file.path.clone(), elements },
                shape,
                refusal,
            ));
        }

        let axes = block.options.iter().map(|(_, values)| values.len()).chain([
            inputs.len(),
            block.seeds.len(),
            block.types.len(),
        ]);
        let problems = axes.fold(1, usize::saturating_mul);
        // `when` may leave most tunings out, but each must still be tried.
        if problems > MAX_CASES || problems * block.own_rivals() > 100 * MAX_CASES {
            bail!(block.too_large());
        }
        let mut posed = Vec::new();
        for (label, source, shape, refusal) in inputs {
            for (options, &seed) in option_sets(block, &source)
                .iter()
                .flat_map(|options| std::iter::repeat(options).zip(&block.seeds))
            {
                // No other column of a case tells the seeds of a sweep apart.
                let seed_option = (block.seeds.len() > 1).then(|| ("seed", seed.to_string()));
                let shown = columns::pairs(
                    options
                        .iter()
                        .map(|(name, value)| (*name, value.to_string()))
                        .chain(seed_option),
                );
                for &(element, settings) in &block.types {
                    let columns = CaseColumns {
                        workload: block.workload.about().name.into(),
                        input: label.clone().into(),
                        size: text::join(&shape, "x").into(),
                        element: element.to_string().into(),
                        options: shown.clone(),
                        ..CaseColumns::default()
                    };
                    let (source, shape, options) = (source.clone(), shape.clone(), options.clone());
                    let problem =
                        Problem { workload: block.workload, source, shape, element, options, seed };
                    posed.push(Posed { problem, columns, settings, refusal: refusal.clone() });
                }
            }
        }
        Ok(posed)
    }
}

/// The report's `input` for each of these files.
pub fn file_labels<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> HashMap<PathBuf, String> {
    let readers = workloads::ALL
        .iter()
        .map(|workload| workload.about())
        .filter(|about| about.files.is_some());
    let generators: Vec<_> =
        readers.flat_map(|about| about.generators).map(|generator| generator.name).collect();
    let labels = input::labels(paths.into_iter().map(PathBuf::as_path), &generators);
    labels.into_iter().map(|(path, label)| (path.into(), label)).collect()
}

/// Every combination of the options that apply to an input.
fn option_sets(
    block: &Block,
    source: &Source,
) -> Vec<BTreeMap<&'static str, workloads::OptionValue>> {
    let generator = source.generator();
    let applying = block
        .options
        .iter()
        .filter(|(option, _)| option.generator.is_none() || option.generator == generator);
    applying.fold(vec![BTreeMap::new()], |sets, (option, values)| {
        let with = |set: &BTreeMap<_, _>, value| {
            set.clone().into_iter().chain([(option.name, value)]).collect()
        };
        sets.iter().flat_map(|set| values.iter().map(move |value| with(set, *value))).collect()
    })
}
