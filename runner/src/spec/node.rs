//! TOML values that remember where they were written, so that any later stage can point at them.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::base::text;

#[derive(Debug)]
struct Document {
    name: String,
    text: String,
}

#[derive(Clone, Debug)]
pub struct Node {
    document: Arc<Document>,
    span: Range<usize>,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Integer(i64),
    Float(f64),
    Bool(bool),
    Text(String),
    List(Vec<Node>),
    /// Keys, which are texts, and values, in the order written.
    Table(Vec<(Node, Node)>),
}

/// An error in a spec or kernel table. It displays with its file, line and a snippet.
#[derive(Clone, Debug)]
pub struct Fault {
    document: Arc<Document>,
    span: Range<usize>,
    message: String,
    /// The value is sound, but not for this workload.
    pub is_misfit: bool,
}

pub type Parsed<T> = Result<T, Fault>;

impl Fault {
    pub fn misfit(self) -> Self {
        Self { is_misfit: true, ..self }
    }

    /// The fault on one line, for a report.
    pub fn brief(&self) -> String {
        let before = &self.document.text.as_bytes()[..self.span.start];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        format!("{}:{line}: {}", self.document.name, self.message)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let snippet = Snippet::source(&self.document.text).path(&self.document.name);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(self.span.clone()));
        let report = [Level::ERROR.no_name().primary_title(&self.message).element(snippet)];
        f.write_str(&Renderer::plain().render(&report))
    }
}

impl std::error::Error for Fault {}

impl Node {
    /// A whole document. `name` is how errors refer to it.
    pub fn parse(name: &str, text: &str) -> Parsed<Self> {
        let root = Self::text_of(name, text);
        let table = DeTable::parse(text).map_err(|error| root.syntax_fault(&error))?;
        root.convert(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    /// Text from the command line. `name` is the flag.
    pub fn text_of(name: &str, text: &str) -> Self {
        let document = Arc::new(Document { name: name.into(), text: text.into() });
        Self { document, span: 0..text.len(), value: Value::Text(text.into()) }
    }

    /// A part of [`Node::text_of`], as text.
    pub fn part(&self, span: Range<usize>) -> Self {
        let value = Value::Text(self.document.text[span.clone()].trim().into());
        Self { document: self.document.clone(), span, value }
    }

    pub fn is_from(&self, name: &str) -> bool {
        self.document.name == name
    }

    pub fn with_value(&self, value: Value) -> Self {
        Self { document: self.document.clone(), span: self.span.clone(), value }
    }

    /// This text read as a TOML value, if it is one.
    pub fn as_toml(&self) -> Option<Self> {
        let mut node = self.convert(DeValue::parse(self.text().ok()?).ok()?).ok()?;
        node.relocate(&self.span);
        Some(node)
    }

    fn relocate(&mut self, span: &Range<usize>) {
        self.span = span.clone();
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(|item| item.relocate(span)),
            Value::Table(entries) => entries
                .iter_mut()
                .flat_map(|(key, value)| [key, value])
                .for_each(|node| node.relocate(span)),
            _ => {}
        }
    }

    fn syntax_fault(&self, error: &toml::de::Error) -> Fault {
        Fault { span: error.span().unwrap_or(0..0), ..self.fault(error.message()) }
    }

    fn convert(&self, parsed: Spanned<DeValue>) -> Parsed<Self> {
        let place = |span, value| Self { document: self.document.clone(), span, value };
        let (span, at_fault) = (parsed.span(), |error| self.syntax_fault(&error));
        let value = match parsed.get_ref() {
            DeValue::Integer(_) => {
                Value::Integer(i64::deserialize(ValueDeserializer::from(parsed)).map_err(at_fault)?)
            }
            DeValue::Float(_) => {
                Value::Float(f64::deserialize(ValueDeserializer::from(parsed)).map_err(at_fault)?)
            }
            DeValue::Boolean(value) => Value::Bool(*value),
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::Array(items) => Value::List(
                items.iter().map(|item| self.convert(item.clone())).collect::<Parsed<_>>()?,
            ),
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    Ok((
                        place(key.span(), Value::Text(key.get_ref().to_string())),
                        self.convert(value.clone())?,
                    ))
                });
                let mut entries: Vec<(Node, Node)> = entries.collect::<Parsed<_>>()?;
                entries.sort_by_key(|(key, _)| key.span.start);
                Value::Table(entries)
            }
        };
        Ok(place(span, value))
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault {
            document: self.document.clone(),
            span: self.span.clone(),
            message: message.into(),
            is_misfit: false,
        }
    }

    pub fn expected(&self, what: &str) -> Fault {
        let found = match &self.value {
            Value::List(_) => "a list".into(),
            Value::Table(_) => "a table".into(),
            _ => format!("{:.60}", self.to_string()),
        };
        self.fault(format!("expected {what}, found {found}"))
    }

    /// A single value stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The items of a list that may not be empty.
    pub fn some_items(&self) -> Parsed<&[Node]> {
        Some(self.items())
            .filter(|items| !items.is_empty())
            .ok_or_else(|| self.fault("the list is empty, so nothing would run"))
    }

    pub fn text(&self) -> Parsed<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("text in quotes")),
        }
    }

    /// As written, without quotes.
    pub fn plain(&self) -> String {
        self.text().map_or_else(|_| self.to_string(), String::from)
    }

    pub fn boolean(&self) -> Parsed<bool> {
        if let Value::Bool(value) = self.value {
            Ok(value)
        } else {
            Err(self.expected("true or false"))
        }
    }

    pub fn is_word(&self, word: &str) -> bool {
        self.text().is_ok_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    pub fn integer(&self, range: RangeInclusive<i64>) -> Parsed<i64> {
        match self.value {
            Value::Integer(value) if range.contains(&value) => Ok(value),
            _ if *range.start() == i64::MIN => Err(self.expected("a whole number")),
            _ if *range.end() == i64::MAX => {
                Err(self.expected(&format!("a whole number of at least {}", range.start())))
            }
            _ => Err(self.expected(&format!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            ))),
        }
    }

    pub fn number(&self) -> Parsed<f64> {
        match self.value {
            Value::Integer(value) => Ok(value as f64),
            Value::Float(value) if value.is_finite() => Ok(value),
            _ => Err(self.expected("a finite number")),
        }
    }

    /// The one of `known` that this text names, in any letter case.
    pub fn choice<T: fmt::Display + Clone>(&self, what: &str, known: &[T]) -> Parsed<T> {
        let name = self.text()?;
        known.iter().find(|known| self.is_word(&known.to_string())).cloned().ok_or_else(|| {
            let known: Vec<_> = known.iter().map(T::to_string).collect();
            self.fault(format!("unknown {what} `{name}`; {}", text::suggestion(name, &known)))
        })
    }

    pub fn entries(&self) -> Parsed<&[(Node, Node)]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// Refuses anything but a table with some of these keys, each once.
    pub fn only_keys(&self, known: &[&str]) -> Parsed<&Self> {
        let mut seen = Vec::new();
        for (key, _) in self.entries()? {
            let name = key.choice("key", known)?;
            if seen.contains(&name) {
                return Err(key.fault(format!("`{name}` is given twice")));
            }
            seen.push(name);
        }
        Ok(self)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().ok()?.iter().find(|(name, _)| name.is_word(key)).map(|(_, value)| value)
    }

    pub fn require(&self, key: &str) -> Parsed<&Node> {
        self.get(key).ok_or_else(|| self.fault(format!("`{key}` is missing here")))
    }

    /// Reads a key's value, if the table has the key.
    pub fn optional<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Reads each entry of a key's table, whose keys become names in source code or expressions.
    pub fn named<T>(
        &self,
        key: &str,
        read: impl Fn(&Node) -> Parsed<T>,
    ) -> Parsed<Vec<(String, T)>> {
        let entry = |(name, value): &(Node, Node)| match name.text()? {
            text if crate::base::expr::is_name(text) => Ok((text.into(), read(value)?)),
            _ => Err(name.expected("a name of letters, digits and underscores")),
        };
        self.optional(key, Node::entries)?.unwrap_or_default().iter().map(entry).collect()
    }

    /// Reads each item of a key's list; without the key there are none.
    pub fn each<'a, T>(
        &'a self,
        key: &str,
        read: impl FnMut(&'a Node) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.get(key).map_or(&[][..], Node::items).iter().map(read).collect()
    }
}

/// The value without its layout or comments.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.value {
            Value::Integer(value) => write!(f, "{value}"),
            Value::Float(value) => write!(f, "{value:?}"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Text(text) => write!(f, "{text:?}"),
            Value::List(items) => write!(f, "[{}]", text::join(items, ", ")),
            Value::Table(entries) => write!(
                f,
                "{{ {} }}",
                text::join(entries.iter().map(|(key, value)| format!("{key} = {value}")), ", ")
            ),
        }
    }
}
