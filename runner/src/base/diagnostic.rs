//! Errors that point at a place in a spec, a kernel table or a `--set` flag.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::text;

/// A span is a range of bytes in a [`SourceMap`].
pub type Span = Range<usize>;

/// A value that remembers where it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Located<T> {
    pub fn error(&self, message: impl Into<String>) -> SpecError {
        SpecError::new(message).or_at(&self.span)
    }

    /// Returns another value that counts as written in the same place.
    pub fn with<U>(&self, value: U) -> Located<U> {
        Located { value, span: self.span.clone() }
    }
}

impl Located<String> {
    /// Returns the one of `known` that this text names, in any letter case.
    pub fn choice<T: fmt::Display + Clone>(&self, what: &str, known: &[T]) -> Parsed<T> {
        text::choose(what, self, known).map_err(|message| self.error(message))
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A mistake in a spec. [`SourceMap::explain`] adds the file and line that a person needs.
#[derive(Clone, Debug)]
pub struct SpecError {
    /// The span is `None` until the error reaches code that knows the place.
    pub span: Option<Span>,
    message: String,
    /// An inapplicable value is valid in itself, but this workload does not take it.
    pub is_inapplicable: bool,
}

pub type Parsed<T> = Result<T, SpecError>;

impl SpecError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { span: None, message: message.into(), is_inapplicable: false }
    }

    /// Places the error at `span`, unless it already has a more exact place.
    pub fn or_at(self, span: &Span) -> Self {
        Self { span: self.span.or(Some(span.clone())), ..self }
    }

    pub fn inapplicable(self) -> Self {
        Self { is_inapplicable: true, ..self }
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SpecError {}

#[derive(Debug)]
struct Document {
    name: String,
    text: String,
    start: usize,
}

/// Several texts laid end to end, so that a span also says which of them it is in. One workload can
/// have values from its spec and from several `--set` flags.
#[derive(Clone, Debug, Default)]
pub struct SourceMap(Vec<Arc<Document>>);

impl SourceMap {
    /// Adds a text that errors will call `name`, and returns the position at which it starts.
    pub fn add(&mut self, name: &str, text: &str) -> usize {
        // The gap keeps a span at the very end of one text out of the next.
        let start = self.0.last().map_or(0, |last| last.start + last.text.len() + 1);
        self.0.push(Arc::new(Document { name: name.into(), text: text.into(), start }));
        start
    }

    fn document_at(&self, span: &Span) -> &Arc<Document> {
        &self.0[self.0.partition_point(|document| document.start <= span.start) - 1]
    }

    pub fn name_at(&self, span: &Span) -> &str {
        &self.document_at(span).name
    }

    pub fn explain(&self, error: SpecError) -> Diagnostic {
        let span = error.span.unwrap_or_default();
        let document = self.document_at(&span).clone();
        let span = span.start - document.start..span.end - document.start;
        Diagnostic { document, span, message: error.message }
    }
}

/// A [`SpecError`] that displays with its file, its line and a snippet.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    document: Arc<Document>,
    span: Span,
    message: String,
}

impl Diagnostic {
    /// Returns the error on one line, for a report.
    pub fn brief(&self) -> String {
        let before = &self.document.text.as_bytes()[..self.span.start];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        format!("{}:{line}: {}", self.document.name, self.message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let snippet = Snippet::source(&self.document.text).path(&self.document.name);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(self.span.clone()));
        let report = [Level::ERROR.no_name().primary_title(&self.message).element(snippet)];
        f.write_str(&Renderer::plain().render(&report))
    }
}

impl std::error::Error for Diagnostic {}
