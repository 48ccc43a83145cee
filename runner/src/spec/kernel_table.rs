//! One kernel table, parsed. `docs/kernels.md` is the reference for its keys.

use std::path::{Path, PathBuf};

use super::node::{Node, Parsed, Value};
use super::shipped::Files;
use super::{Formula, MAX_CASES, source};
use crate::base::expr::Expr;
use crate::base::hash;
use crate::data::{Element, input};
use crate::device::DeviceFacts;
use crate::workloads::{self, About};

pub struct KernelTable {
    pub name: String,
    /// The `name` key, for errors about the table as a whole.
    pub place: Node,
    pub workloads: Vec<&'static str>,
    /// It comes from a spec.
    pub is_users: bool,
    /// With its headers in place. `None` when entries name routines.
    pub source: Option<String>,
    pub backends: Vec<String>,
    /// Empty for all.
    pub types: Vec<Element>,
    /// `Some(true)` for CPUs only, `Some(false)` for GPUs only.
    suits_cpu: Option<bool>,
    pub needs: Vec<String>,
    /// Empty where the workload has no formats.
    pub format: &'static str,
    pub tune: Vec<(String, Vec<i64>)>,
    pub when: Option<Formula>,
    pub lets: Vec<(String, Formula)>,
    /// Each macro's text, and the expression that it may be.
    pub defines: Vec<(String, (String, Option<Expr>))>,
    pub flags: Vec<String>,
    /// Each buffer's type, if not `T`, and its length.
    pub scratch: Vec<(String, (Option<Element>, Formula))>,
    pub setup: Vec<Step>,
    pub launch: Vec<Step>,
    /// Of the table and its source.
    pub hash: String,
}

pub enum Step {
    Launch(Box<Launch>),
    Repeat(Formula, Vec<Step>),
}

pub struct Launch {
    pub entry: String,
    pub args: Vec<Formula>,
    pub groups: Vec<Formula>,
    pub group_size: Vec<Formula>,
    pub local_bytes: Option<Formula>,
}

impl KernelTable {
    pub const KEYS: [&str; 15] = [
        "name", "source", "backends", "types", "suits", "needs", "format", "tune", "when", "let",
        "defines", "flags", "scratch", "setup", "launch",
    ];

    /// A `[[workload.kernel]]` of a spec in `folder`.
    pub fn of_user(
        node: &Node,
        about: &'static About,
        folder: &Path,
        files: Files,
    ) -> Parsed<Self> {
        Self::parse(node.only_keys(&Self::KEYS)?, &[about], folder, files)
    }

    /// A built-in or plugin's table, which names its own workloads.
    pub(super) fn of_catalogue(node: &Node, folder: &Path, files: Files) -> Parsed<Self> {
        node.only_keys(&[&Self::KEYS[..], &["workloads"]].concat())?
            .require("workloads")?
            .some_items()?;
        let abouts = node.each("workloads", |name| {
            Ok(workloads::find(name.text()?).map_err(|message| name.fault(message))?.about())
        })?;
        Self::parse(node, &abouts, folder, files)
    }

    fn parse(node: &Node, abouts: &[&'static About], folder: &Path, files: Files) -> Parsed<Self> {
        let text = |node: &Node| node.text().map(String::from);
        let place = node.require("name")?;
        if place.text()?.trim().is_empty() {
            return Err(place.fault("a kernel's name cannot be empty"));
        }
        let mut flags = node
            .each("flags", |flag| {
                Ok(flag.text()?.split_whitespace().map(String::from).collect::<Vec<_>>())
            })?
            .concat();
        let search = take_include_folders(&mut flags, folder);
        let path = node.optional("source", |source| Ok(folder.join(source.text()?)))?;
        let source = path
            .as_ref()
            .map(|path| source::expand(path, &search, files).map_err(|error| (path, error)));
        let source = source.transpose().map_err(|(path, error)| {
            node.get("source")
                .unwrap_or(place)
                .fault(format!("cannot read {}: {error}", path.display()))
        })?;

        let mut backends = node.each("backends", |name| Ok(name.text()?.trim().to_lowercase()))?;
        if backends.is_empty() {
            let by_ending = [(".cl", "opencl"), (".cu", "cuda")].into_iter().find(|(ending, _)| {
                path.as_ref().is_some_and(|path| input::has_suffix(path, &[ending]))
            });
            let (_, backend) = by_ending.ok_or_else(|| {
                place.fault(
                    "give a `source` that ends in .cl or .cu, or name the kernel's `backends`",
                )
            })?;
            backends.push(backend.into());
        }
        let tune = node.named("tune", |values| {
            values
                .some_items()?
                .iter()
                .map(|value| value.integer(i64::MIN..=i64::MAX))
                .collect::<Parsed<Vec<_>>>()
        })?;
        if combinations(&tune) > MAX_CASES {
            return Err(place.fault(format!(
                "`tune` has too many combinations: the limit is {MAX_CASES} cases"
            )));
        }
        let formats = abouts[0].formats;
        node.require("launch")?.some_items()?;
        Ok(Self {
            name: place.text()?.trim().into(),
            place: place.clone(),
            workloads: abouts.iter().map(|about| about.name).collect(),
            is_users: node.get("workloads").is_none(),
            hash: hash::short(
                'k',
                [node.to_string(), without_paths(source.as_deref().unwrap_or(""))],
            ),
            source,
            backends,
            types: node.each("types", |name| name.choice("type", &Element::ALL))?,
            suits_cpu: node.optional("suits", |kind| {
                Ok(kind.choice("kind of device", &["cpu", "gpu"])? == "cpu")
            })?,
            needs: node.each("needs", text)?,
            format: node
                .optional("format", |name| name.choice("format", formats))?
                .or(formats.first().copied())
                .unwrap_or(""),
            tune,
            when: node.optional("when", Formula::parse)?,
            lets: node.named("let", Formula::parse)?,
            defines: node.named("defines", define)?,
            flags,
            scratch: node.named("scratch", scratch)?,
            setup: node.each("setup", Step::parse)?,
            launch: node.each("launch", Step::parse)?,
        })
    }

    pub fn suits(&self, device: &DeviceFacts) -> bool {
        self.suits_cpu.is_none_or(|suits_cpu| suits_cpu == device.is_cpu)
    }

    pub fn takes(&self, element: Element) -> bool {
        self.types.is_empty() || self.types.contains(&element)
    }

    pub fn tuning_count(&self) -> usize {
        combinations(&self.tune)
    }

    /// Every combination of the `tune` values.
    pub fn tunings(&self) -> Vec<Vec<(String, i64)>> {
        self.tune.iter().fold(vec![Vec::new()], |partial, (name, values)| {
            let extend =
                |start: &Vec<_>, value: &i64| [&start[..], &[(name.clone(), *value)]].concat();
            partial
                .iter()
                .flat_map(|start| values.iter().map(move |value| extend(start, value)))
                .collect()
        })
    }
}

fn combinations(tune: &[(String, Vec<i64>)]) -> usize {
    tune.iter().fold(1, |count, (_, values)| count.saturating_mul(values.len()))
}

/// The hash should not depend on the folder that benchrun was started from.
fn without_paths(source: &str) -> String {
    source.split_inclusive('\n').filter(|line| !line.starts_with("#line ")).collect()
}

/// Takes the `-I` flags out, as headers are put in place before the compiler sees the source, and
/// returns their folders, which start from the table's.
fn take_include_folders(flags: &mut Vec<String>, folder: &Path) -> Vec<PathBuf> {
    let (mut words, mut folders) = (std::mem::take(flags).into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next().map(|name| folder.join(name))),
            Some(name) => folders.push(folder.join(name)),
            None => flags.push(word),
        }
    }
    folders
}

fn define(node: &Node) -> Parsed<(String, Option<Expr>)> {
    match &node.value {
        Value::List(_) | Value::Table(_) => {
            Err(node.fault("a macro has one value; to sweep it, move it to `tune`"))
        }
        Value::Bool(value) => Ok((u8::from(*value).to_string(), None)),
        _ => Ok((
            node.plain().replace(['\r', '\n'], " "),
            node.text().ok().and_then(|text| Expr::parse(text).ok()),
        )),
    }
}

fn scratch(node: &Node) -> Parsed<(Option<Element>, Formula)> {
    if node.entries().is_err() {
        return Ok((None, Formula::parse(node)?));
    }
    Ok((node.only_keys(&["type", "len"])?.element()?, Formula::parse(node.require("len")?)?))
}

impl Step {
    fn parse(node: &Node) -> Parsed<Self> {
        if let Some(count) = node.get("repeat") {
            node.only_keys(&["repeat", "launch"])?.require("launch")?.some_items()?;
            return Ok(Self::Repeat(Formula::parse(count)?, node.each("launch", Self::parse)?));
        }
        node.only_keys(&["entry", "args", "groups", "group_size", "local_bytes"])?;
        let sides = |key| match node.each(key, Formula::parse)? {
            sides if sides.len() > 3 => {
                Err(sides[3].node.fault(format!("`{key}` has at most three dimensions")))
            }
            sides => Ok(sides),
        };
        Ok(Self::Launch(Box::new(Launch {
            entry: node.require("entry")?.text()?.into(),
            args: node.each("args", Formula::parse)?,
            groups: sides("groups")?,
            group_size: sides("group_size")?,
            local_bytes: node.optional("local_bytes", Formula::parse)?,
        })))
    }
}
