//! Where a workload's value for a key comes from: `--set`, its own table, or the top of the spec.
//!
//! `--set` and the top of the spec speak to all workloads, so their values apply where they fit.
//! A misfit in the workload's own table is an error.

use std::cell::{Cell, RefCell};

use super::node::{Fault, Node, Parsed, Value};
use super::{SHARED_KEYS, WORKLOAD_KEYS};

/// One `--set KEY=VALUE`.
pub struct Override {
    key: &'static str,
    /// The keys after the first, for `tolerance.f32` and the like.
    path: Vec<Node>,
    value: Node,
    used: Cell<bool>,
    misfit: RefCell<Option<Fault>>,
}

impl Override {
    pub fn parse(text: &str) -> Parsed<Self> {
        let whole = Node::text_of("--set", text);
        let equals = text.find('=').ok_or_else(|| whole.fault("expected KEY=VALUE"))?;
        let parts = |start: usize, end: usize, separator: char| {
            let mut at = start;
            let part = |part: &str| {
                let span = at..at + part.len();
                at = span.end + 1;
                whole.part(span)
            };
            text[start..end].split(separator).map(part).collect::<Vec<_>>()
        };
        let mut path = parts(0, equals, '.');
        let keys: Vec<_> = SHARED_KEYS.iter().chain(&WORKLOAD_KEYS).copied().collect();
        let key = path.remove(0).choice("key", &keys)?;

        // The shell eats quotes, so what is not TOML is text, and commas make a list. A size such
        // as 0x5 only looks like TOML.
        let read = |node: &Node| {
            node.as_toml().filter(|_| !node.text().is_ok_and(|text| text.starts_with("0x")))
        };
        let written = whole.part(equals + 1..text.len());
        let value = read(&written).unwrap_or_else(|| {
            let brackets = usize::from(text[equals + 1..].starts_with('[') && text.ends_with(']'));
            let items = parts(equals + 1 + brackets, text.len() - brackets, ',');
            let mut items: Vec<_> =
                items.into_iter().map(|item| read(&item).unwrap_or(item)).collect();
            if items.len() == 1 { items.remove(0) } else { written.with_value(Value::List(items)) }
        });
        Ok(Self { key, path, value, used: Cell::new(false), misfit: RefCell::new(None) })
    }

    /// Refuses an override that no workload took, as it would change nothing.
    pub fn check_used(&self) -> Parsed<()> {
        if self.used.get() {
            return Ok(());
        }
        Err(self
            .misfit
            .take()
            .unwrap_or_else(|| self.value.fault(format!("no workload here takes `{}`", self.key))))
    }

    /// `base` with the value put in at `path`.
    fn merged(&self, base: Option<&Node>, path: &[Node]) -> Node {
        let Some((key, deeper)) = path.split_first() else { return self.value.clone() };
        let name = key.text().unwrap_or_default();
        let mut entries = base.and_then(|base| base.entries().ok()).unwrap_or_default().to_vec();
        entries.retain(|(other, _)| !other.is_word(name));
        entries.push((key.clone(), self.merged(base.and_then(|base| base.get(name)), deeper)));
        self.value.with_value(Value::Table(entries))
    }
}

pub struct Layers<'a> {
    pub overrides: &'a [Override],
    pub own: &'a Node,
    pub top: &'a Node,
}

impl Layers<'_> {
    /// Reads a key's whole value. `read` is told whether the value is the workload's own.
    pub fn whole<T>(
        &self,
        key: &str,
        read: impl Fn(&Node, bool) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        let fitting = |node: &Node| match read(node, false) {
            Err(fault) if !fault.is_misfit => Err(fault),
            result => Ok(result),
        };
        let mut node = self.own.get(key).or(self.top.get(key)).cloned();
        let mut found = match (self.own.get(key), &node) {
            (Some(own), _) => Some(read(own, true)?),
            (None, Some(top)) => fitting(top)?.ok(),
            (None, None) => None,
        };
        for set in self.overrides.iter().filter(|set| set.key == key) {
            let merged = set.merged(node.as_ref(), &set.path);
            match fitting(&merged)? {
                Ok(value) => {
                    set.used.set(true);
                    (node, found) = (Some(merged), Some(value));
                }
                Err(misfit) => *set.misfit.borrow_mut() = Some(misfit),
            }
        }
        Ok(found)
    }

    /// Reads a key that is not an axis of the sweep.
    pub fn single<T>(&self, key: &str, read: impl Fn(&Node) -> Parsed<T>) -> Parsed<Option<T>> {
        self.whole(key, |node, _| match node.items() {
            [only] => read(only),
            _ => Err(node.fault(format!(
                "`{key}` takes one value, as reports could not tell several apart"
            ))),
        })
    }

    /// Reads each item of an axis. Without the key, or if nothing fits, it is empty.
    pub fn list<T>(&self, key: &str, read: impl Fn(&Node) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = self.whole(key, |node, is_own| {
            let (mut fitting, mut misfit) = (Vec::new(), None);
            for item in node.some_items()? {
                match read(item) {
                    Err(fault) if fault.is_misfit && !is_own => misfit = Some(fault),
                    result => fitting.push(result?),
                }
            }
            misfit.filter(|_| fitting.is_empty()).map_or(Ok(fitting), Err)
        })?;
        Ok(items.unwrap_or_default())
    }
}
