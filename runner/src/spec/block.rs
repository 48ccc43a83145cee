//! One `[[workload]]` table, with the top-level keys and `--set` folded in.

use std::cell::Cell;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::layers::Layers;
use super::node::{Fault, Node, Parsed};
use super::shipped::Files;
use super::{KernelTable, MAX_CASES, SHARED_KEYS, Tolerance, WORKLOAD_KEYS, custom, size};
use crate::data::Element;
use crate::data::input::{self, InputFile};
use crate::workloads::{self, About, Generator, OptionKind, OptionSpec, OptionValue, Workload};

pub struct Block {
    /// The `name` key, for errors about the block as a whole.
    pub name: Node,
    pub workload: &'static dyn Workload,
    /// Empty for all that are available. Plugins decide what these may be, so they stay nodes.
    pub backends: Vec<Node>,
    pub devices: Vec<String>,
    /// Empty for the plugin's own choice.
    pub threads: Vec<usize>,
    pub types: Vec<(Element, Settings)>,
    pub caches: Vec<Cache>,
    pub seeds: Vec<u64>,
    /// Each generator with its shapes.
    pub generated: Vec<(&'static Generator, Vec<Vec<u64>>)>,
    /// Each item of `files`, and what it matches or why it matches nothing. That matters only
    /// if `--file` does not replace them.
    pub files: Vec<(Node, Result<Vec<InputFile>, String>)>,
    /// One empty name where the workload has no formats.
    pub formats: Vec<&'static str>,
    pub options: Vec<(&'static OptionSpec, Vec<OptionValue>)>,
    pub kernels: KernelChoice,
    pub own_kernels: Vec<Arc<KernelTable>>,
}

/// How a case is judged and timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// `None` picks a count from a pilot run.
    pub repetitions: Option<u32>,
    pub rounds: u32,
    pub warmup: u32,
    pub timeout: Duration,
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Warm,
    Cold,
}

impl fmt::Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Warm { "warm" } else { "cold" })
    }
}

/// Which built-in kernels run.
pub enum KernelChoice {
    Suited,
    All,
    Named(Vec<Node>),
}

fn or_default<T>(items: Vec<T>, default: impl IntoIterator<Item = T>) -> Vec<T> {
    if items.is_empty() { default.into_iter().collect() } else { items }
}

impl Block {
    pub(super) fn parse(layers: &Layers, folder: &Path, sources: Files) -> Parsed<Self> {
        let name = layers.own.get("name");
        let custom_keys =
            if name.is_some_and(|name| name.is_word("custom")) { &custom::KEYS[..] } else { &[] };
        let own = layers.own.only_keys(
            &[&["name", "kernel"][..], &SHARED_KEYS, &WORKLOAD_KEYS, custom_keys].concat(),
        )?;
        let name = own.require("name")?;
        let workload = match custom_keys {
            [] => workloads::find(name.text()?.trim()).map_err(|message| name.fault(message))?,
            _ => custom::parse(own, folder)?,
        };
        let about = workload.about();

        let types = layers.list("types", |node| match node.choice("type", &Element::ALL)? {
            element if about.types.contains(&element) => Ok(element),
            element => Err(node
                .fault(format!(
                    "{} has no {element}; it takes {}",
                    about.name,
                    crate::base::text::join(about.types, ", ")
                ))
                .misfit()),
        })?;
        let types = or_default(types, [about.types[0]]);
        let files = layers.list("files", |node| match about.files {
            // A path from `--set` is typed at the shell, so it starts from the current folder.
            Some(_) => Ok((
                node.clone(),
                input::find(
                    if node.is_from("--set") { Path::new("") } else { folder },
                    Path::new(node.text()?),
                ),
            )),
            None => Err(node.fault(format!("{} reads no files", about.name)).misfit()),
        })?;
        let formats = layers.list("formats", |node| {
            node.choice(&format!("{} format", about.name), about.formats)
                .map_err(|fault| fault.misfit())
        })?;
        let kernels = layers.whole("kernels", |node, _| {
            if node.items().iter().any(|item| item.entries().is_ok()) {
                return Err(node
                    .fault("`kernels` names built-in kernels; did you mean [[workload.kernel]]?"));
            }
            let all = node.items().iter().any(|item| item.is_word("all"));
            Ok(if all { KernelChoice::All } else { KernelChoice::Named(node.items().to_vec()) })
        })?;
        let generated = generated(layers, about, !files.is_empty())?;
        let block = Self {
            name: name.clone(),
            workload,
            backends: layers.list("backends", |node| node.text().map(|_| node.clone()))?,
            devices: layers.list("devices", |node| node.text().map(String::from))?,
            threads: layers.list("threads", |node| Ok(node.integer(1..=4096)? as usize))?,
            types: types
                .into_iter()
                .map(|element| Ok((element, settings(layers, about, element)?)))
                .collect::<Parsed<_>>()?,
            caches: or_default(
                layers.list("cache", |node| {
                    node.choice("cache state", &[Cache::Warm, Cache::Cold])
                })?,
                [Cache::Warm],
            ),
            seeds: or_default(
                layers.list("seed", |node| Ok(node.integer(0..=i64::MAX)? as u64))?,
                [1],
            ),
            options: layers
                .whole("options", |node, _| options(node, about, &generated))?
                .unwrap_or_default(),
            generated,
            files,
            formats: or_default(or_default(formats, about.formats.iter().copied()), [""]),
            kernels: kernels.unwrap_or(KernelChoice::Suited),
            own_kernels: own.each("kernel", |node| {
                KernelTable::of_user(node, about, folder, sources).map(Arc::new)
            })?,
        };
        if block.own_rivals() > MAX_CASES {
            return Err(block.too_large());
        }
        block.check_custom().map(|()| block)
    }

    /// The rivals that its own kernels make on one device, before `when` leaves any out.
    pub fn own_rivals(&self) -> usize {
        let threads = |table: &KernelTable| {
            if table.backends.iter().any(|name| name == "cpu") {
                self.threads.len().max(1)
            } else {
                1
            }
        };
        self.own_kernels.iter().map(|table| table.tuning_count() * threads(table)).sum()
    }

    pub fn too_large(&self) -> Fault {
        too_large(&self.name)
    }

    fn check_custom(&self) -> Parsed<()> {
        let Some(custom) = self.workload.custom() else { return Ok(()) };
        for &(element, settings) in &self.types {
            if custom.needs_tolerance(element) && matches!(settings.tolerance, Tolerance::Scaled(_))
            {
                return Err(self.name.fault(format!("no bound can be derived for custom work, so its {element} outputs need a `tolerance`, such as 1e-5")));
            }
            self.generated
                .iter()
                .flat_map(|(_, shapes)| shapes)
                .try_for_each(|shape| custom.check(shape, element))?;
        }
        Ok(())
    }
}

fn too_large(place: &Node) -> Fault {
    place.fault(format!("the sweep is too large: the limit is {MAX_CASES} cases"))
}

fn settings(layers: &Layers, about: &About, element: Element) -> Parsed<Settings> {
    let repetitions = layers.single("repetitions", |node| match size::count(node, 1) {
        _ if node.is_word("auto") => Ok(None),
        Ok(count) if count <= 10_000_000 => Ok(Some(count as u32)),
        _ => Err(node.expected("\"auto\" or a whole number from 1 to 10000000")),
    })?;
    let tolerance = layers.single("tolerance", |node| match Tolerance::parse(node, element)? {
        tolerance if about.takes_tolerance => Ok(tolerance),
        _ => Err(node
            .fault(format!("{} takes no tolerance: its outputs must be exact", about.name))
            .misfit()),
    })?;
    Ok(Settings {
        repetitions: repetitions.flatten(),
        rounds: layers.single("rounds", |node| node.integer(1..=10_000))?.unwrap_or(9) as u32,
        warmup: layers.single("warmup", |node| node.integer(0..=1_000_000))?.unwrap_or(3) as u32,
        timeout: layers.single("timeout", duration)?.unwrap_or(Duration::from_secs(60)),
        tolerance: tolerance.unwrap_or(Tolerance::DERIVED),
    })
}

/// A bare number is seconds.
fn duration(node: &Node) -> Parsed<Duration> {
    let duration = match node.text() {
        Ok(text) => humantime::parse_duration(&text.to_lowercase()).ok(),
        Err(_) => node.number().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    let sensible =
        |duration: &Duration| !duration.is_zero() && duration.as_secs() <= 365 * 24 * 3600;
    duration.filter(sensible).ok_or_else(|| {
        node.expected("a time of up to a year, such as \"60s\", \"500ms\" or \"2min\"")
    })
}

type Generated = Vec<(&'static Generator, Vec<Vec<u64>>)>;

fn generated(layers: &Layers, about: &'static About, has_files: bool) -> Parsed<Generated> {
    let names: Vec<_> = about.generators.iter().map(|generator| generator.name).collect();
    let named = layers.list("generators", |node| {
        node.choice(&format!("{} generator", about.name), &names).map_err(|fault| fault.misfit())
    })?;
    let only_files = has_files && named.is_empty() && layers.own.get("sizes").is_none();
    let named = or_default(named, names.first().copied().filter(|_| !only_files));
    let generators: Vec<_> = named
        .iter()
        .filter_map(|name| about.generators.iter().find(|generator| generator.name == *name))
        .collect();

    // The workload's own sizes are expanded even where `--set` replaces them.
    let room = Cell::new(2 * MAX_CASES);
    let sizes = layers.list("sizes", |node| {
        let sizes = size::expand(node)?;
        room.set(room.get().checked_sub(sizes.len()).ok_or_else(|| too_large(node))?);
        for (generator, size) in
            generators.iter().flat_map(|generator| sizes.iter().map(move |size| (generator, size)))
        {
            (generator.shapes.of_size)(size).map_err(|reason| {
                node.fault(format!("{} on `{}` {reason}", about.name, generator.name)).misfit()
            })?;
        }
        Ok(sizes)
    })?;
    let with_shapes = |generator: &'static Generator| {
        let sizes = or_default(
            sizes.iter().flatten().map(Vec::as_slice).collect(),
            generator.shapes.defaults.iter().copied(),
        );
        (
            generator,
            sizes.into_iter().filter_map(|size| (generator.shapes.of_size)(size).ok()).collect(),
        )
    };
    Ok(generators.into_iter().map(with_shapes).collect())
}

fn options(
    table: &Node,
    about: &'static About,
    generated: &Generated,
) -> Parsed<Vec<(&'static OptionSpec, Vec<OptionValue>)>> {
    let names: Vec<_> = about.options.iter().map(|option| option.name).collect();
    for (key, _) in table.entries()? {
        key.choice(&format!("{} option", about.name), &names).map_err(|fault| fault.misfit())?;
    }
    let mut options = Vec::new();
    for option in about.options {
        let Some(values) = table.only_keys(&names)?.get(option.name) else { continue };
        if let Some(needed) = option
            .generator
            .filter(|needed| generated.iter().all(|(generator, _)| generator.name != *needed))
        {
            return Err(values
                .fault(format!(
                    "`{}` is an option of the `{needed}` generator, which is not used here",
                    option.name
                ))
                .misfit());
        }
        let value = |node: &Node| match option.kind {
            OptionKind::Count(least) => size::count(node, least).map(OptionValue::Count),
            OptionKind::CountThat(what, passes) => size::count(node, 0)
                .ok()
                .filter(|count| passes(*count))
                .map(OptionValue::Count)
                .ok_or_else(|| node.expected(what)),
            OptionKind::Number => node.number().map(OptionValue::Number),
            OptionKind::Word(words) => {
                let word = node.choice(option.name, words)?;
                Ok(OptionValue::Word(
                    words.iter().take_while(|other| **other != word).count(),
                    word,
                ))
            }
        };
        options.push((option, values.some_items()?.iter().map(value).collect::<Parsed<_>>()?));
    }
    Ok(options)
}
