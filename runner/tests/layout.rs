//! These tests read the source files and check which way their imports point.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// Each folder of `runner/src` may import only itself and the folders before it.
const FOLDERS: [&str; 10] =
    ["base", "data", "workloads", "spec", "device", "plan", "worker", "run", "report", "cli"];

/// A file mentions a path in a `use` declaration or inline in its code.
struct Mention {
    /// The path starts from the file's own module, even if it stands in an inline module.
    path: Vec<String>,
    line: usize,
    /// A `use` declaration brings the path into scope under this name.
    alias: Option<String>,
}

#[derive(Default)]
struct SourceFile {
    name: String,
    mentions: Vec<Mention>,
}

impl SourceFile {
    /// Collects the paths in `tokens`, which lie inside `depth` inline modules.
    fn scan(&mut self, tokens: TokenStream, depth: usize) {
        use TokenTree::{Group, Ident, Punct};
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        loop {
            rest = match rest {
                [] => return,
                [Ident(word), _, Group(body), after @ ..] if word == "mod" => {
                    self.scan(body.stream(), depth + 1);
                    after
                }
                [Ident(word), after @ ..] if word == "use" && !is(&after[0], '<') => {
                    let end = after.iter().position(|token| is(token, ';')).unwrap();
                    self.scan_use(&after[..end], Vec::new(), depth);
                    &after[end..]
                }
                [Ident(first), after @ ..] => {
                    let (mut path, mut after) = (vec![first.to_string()], after);
                    while let [Punct(one), Punct(two), Ident(next), later @ ..] = after
                        && [one.as_char(), two.as_char()] == [':'; 2]
                    {
                        path.push(next.to_string());
                        after = later;
                    }
                    if path.len() > 1 {
                        self.add(path, first.span().start().line, None, depth);
                    }
                    after
                }
                [Group(group), after @ ..] => {
                    self.scan(group.stream(), depth);
                    after
                }
                [_, after @ ..] => after,
            };
        }
    }

    /// Collects the paths of a `use` tree such as `a::{b, c::d as e}`, which continues `path`.
    fn scan_use(&mut self, tree: &[TokenTree], mut path: Vec<String>, depth: usize) {
        let Some(last) = tree.last() else { return };
        let words = tree.iter().filter(|token| matches!(token, TokenTree::Ident(_)));
        let mut words = words.map(TokenTree::to_string).filter(|word| word != "self");
        path.extend(words.by_ref().take_while(|word| word != "as"));
        if let TokenTree::Group(group) = last {
            for branch in Vec::from_iter(group.stream()).split(|token| is(token, ',')) {
                self.scan_use(branch, path.clone(), depth);
            }
        } else {
            let alias = words.next().or(path.last().cloned()).filter(|_| !is(last, '*'));
            self.add(path, last.span().start().line, alias, depth);
        }
    }

    fn add(&mut self, mut path: Vec<String>, line: usize, alias: Option<String>, depth: usize) {
        path.retain(|segment| segment != "self");
        path.drain(..path.iter().take(depth).take_while(|segment| *segment == "super").count());
        self.mentions.push(Mention { path, line, alias });
    }
}

fn is(token: &TokenTree, punctuation: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == punctuation)
}

/// The key of each file is its module's path, which is empty for `lib.rs`.
struct Crate(BTreeMap<Vec<String>, SourceFile>);

impl Crate {
    fn read(src: &Path) -> Self {
        let paths = walkdir::WalkDir::new(src).into_iter().map(|entry| entry.unwrap().into_path());
        Self::parse(paths.filter(|path| path.extension() == Some("rs".as_ref())).map(|path| {
            (
                path.strip_prefix(src).unwrap().display().to_string(),
                fs::read_to_string(path).unwrap(),
            )
        }))
    }

    fn parse(sources: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let parsed = sources.into_iter().map(|(name, text)| {
            let mut file = SourceFile { name: name.into(), ..SourceFile::default() };
            file.scan(text.as_ref().parse().expect(&file.name), 0);
            let stem = file.name.trim_end_matches(".rs").trim_end_matches("/mod");
            (stem.split('/').filter(|_| stem != "lib").map(String::from).collect(), file)
        });
        Self(parsed.filter(|(_, file)| file.name != "main.rs").collect())
    }

    /// Returns each module that re-exports what `path` names, and then the one that defines it.
    fn resolve(&self, from: &[String], path: &[String]) -> Vec<Vec<String>> {
        let (mut module, mut route) = (from.to_vec(), Vec::new());
        let mut remaining = Vec::from_iter(path.iter().rev());
        let mut followed: Vec<&Mention> = Vec::new();
        while let Some(segment) = remaining.pop() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            // Each `use` is followed only once, because one can lead back to its own file.
            let brings_in = |mention: &&Mention| {
                mention.alias.as_ref() == Some(segment)
                    && !followed.iter().any(|earlier| std::ptr::eq(*earlier, *mention))
            };
            if segment == "crate" {
                module.clear();
            } else if segment == "super" {
                module.pop();
            } else if self.0.contains_key(&child) {
                module = child;
            } else if let Some(import) = self.0[&module].mentions.iter().find(brings_in) {
                followed.push(import);
                route.push(module.clone());
                remaining.extend(import.path.iter().rev());
            } else {
                break;
            }
        }
        route.push(module);
        route
    }

    /// Returns the imports that form a circle, each as its file and line, if there is a circle.
    fn find_circle(&self) -> Option<String> {
        let mut imports = Vec::new();
        for (module, file) in &self.0 {
            for mention in &file.mentions {
                let target = &self.0[self.resolve(module, &mention.path).last().unwrap()].name;
                if *target != file.name {
                    imports.push((&file.name, mention.line, target));
                }
            }
        }
        // An import of a file that imports nothing cannot be part of a circle.
        let leads_on = |all: &[(&String, _, _)], to| all.iter().any(|(from, ..)| *from == to);
        while let Some(end) = imports.iter().position(|(.., to)| !leads_on(&imports, *to)) {
            imports.remove(end);
        }
        let mut walk = vec![imports.first()?];
        loop {
            let (.., next) = walk[walk.len() - 1];
            if let Some(start) = walk.iter().position(|(from, ..)| from == next) {
                let steps = walk[start..].iter().map(|(from, line, _)| format!("{from}:{line}"));
                return Some(format!("{} -> {next}", Vec::from_iter(steps).join(" -> ")));
            }
            walk.push(imports.iter().find(|(from, ..)| from == next)?);
        }
    }

    /// Describes each path that leads from a folder to a later one, or to an item of `lib.rs`.
    fn wrong_way_imports(&self) -> Vec<String> {
        let rank = |module: &[String]| {
            let folder = module.first().map_or("", String::as_str);
            FOLDERS.iter().position(|known| *known == folder).unwrap_or(FOLDERS.len())
        };
        let mut faults = Vec::new();
        for (module, file) in &self.0 {
            for Mention { path, line, .. } in &file.mentions {
                if self.resolve(module, path).iter().any(|target| rank(target) > rank(module)) {
                    faults.push(format!("{}:{line} imports {}", file.name, path.join("::")));
                }
            }
        }
        faults
    }
}

/// Returns the names in `src` other than `lib.rs`, `main.rs` and the known folders.
fn stray_entries(src: &Path) -> Vec<String> {
    let names = fs::read_dir(src).unwrap().map(|entry| entry.unwrap().file_name());
    let mut strays = Vec::from_iter(names.map(|name| name.display().to_string()));
    strays.retain(|name| !FOLDERS.iter().chain(&["lib.rs", "main.rs"]).any(|known| known == name));
    strays.sort();
    strays
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn no_plugin_has_an_import_circle() {
    for name in ["api", "cpu", "opencl", "cuda"] {
        let src = format!("backends/{name}/src");
        if let Some(circle) = Crate::read(&checkout().join(&src)).find_circle() {
            panic!("files of {src} import each other: {circle}");
        }
    }
}

#[test]
fn the_runner_has_only_its_known_folders() {
    let strays = stray_entries(&checkout().join("runner/src"));
    assert!(strays.is_empty(), "move {strays:?} of runner/src into one of {FOLDERS:?}");
}

#[test]
fn each_folder_of_the_runner_imports_only_earlier_ones() {
    let faults = Crate::read(&checkout().join("runner/src")).wrong_way_imports().join("\n");
    assert!(faults.is_empty(), "a folder may import only earlier ones of {FOLDERS:?}:\n{faults}");
}

#[test]
fn the_checker_catches_each_form_of_wrong_way_import() {
    let text = r#"use crate::{base::Text,
            run::{Record as Renamed}};
        fn inline() { println!("{}", crate::run::COUNT); }
        use super::super::run::*;
        mod tests { use super::super::super::run; use super::super::Sibling; }
        use crate::main;
        use crate::run::Text;
        // use crate::run::Comment;
        /// [`crate::run::Link`]
        pub(crate) const TEXT: &str = "crate::run::Text";"#;
    let sources = Crate::parse([
        ("lib.rs", "pub use run::main;"),
        ("base/mod.rs", ""),
        ("plan/mod.rs", ""),
        ("plan/cases.rs", text),
        ("run/mod.rs", "pub use crate::base::Text; use crate::plan::cases;"),
    ]);
    let expected = [
        "plan/cases.rs:2 imports crate::run::Record",
        "plan/cases.rs:3 imports crate::run::COUNT",
        "plan/cases.rs:4 imports super::super::run",
        "plan/cases.rs:5 imports super::super::run",
        "plan/cases.rs:6 imports crate::main",
        "plan/cases.rs:7 imports crate::run::Text",
    ];
    assert_eq!(sources.wrong_way_imports(), expected);
}

#[test]
fn the_checker_catches_a_circle_through_a_re_export() {
    let circle = |buffer| {
        let lib = ("lib.rs", "mod buffer; mod device; pub use device::Device;");
        let device = ("device.rs", "\nuse crate::buffer::Buffer;");
        Crate::parse([lib, device, ("buffer.rs", buffer)]).find_circle()
    };
    assert_eq!(circle("mod tests { use super::*; use crate::buffer::Buffer; }"), None);
    assert_eq!(circle("use crate::Device;").unwrap(), "device.rs:2 -> buffer.rs:1 -> device.rs");
}

#[test]
fn the_checker_counts_using_a_child_but_not_declaring_it() {
    let circle =
        |lib| Crate::parse([("lib.rs", lib), ("child.rs", "use super::helper;")]).find_circle();
    assert_eq!(circle("mod child; fn helper() {}"), None);
    let uses_child = "mod child; fn helper() { child::run() }";
    assert_eq!(circle(uses_child).unwrap(), "lib.rs:1 -> child.rs:1 -> lib.rs");
}

#[test]
fn the_checker_catches_a_loose_file_and_an_unknown_folder() {
    let src = tempfile::tempdir().unwrap();
    for folder in ["base", "utils"] {
        fs::create_dir(src.path().join(folder)).unwrap();
    }
    for file in ["lib.rs", "base.rs"] {
        fs::write(src.path().join(file), "").unwrap();
    }
    assert_eq!(stray_entries(src.path()), ["base.rs", "utils"]);
}
