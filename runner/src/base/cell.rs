//! Text in a report's cell.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Spreadsheets run a cell that starts with one of these as a formula, or drop the character.
const SPECIAL_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// A spreadsheet that expects one of these between cells can cut a cell there, even in quotes.
const OTHER_SEPARATORS: [char; 2] = [';', '\t'];

/// R writes this for an empty cell.
pub const MISSING: &str = "NA";

/// Text that stays text in a spreadsheet: whatever could be taken for a formula is written after an
/// apostrophe, which reading takes off again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text(String);

/// Returns the settings with which every CSV file is written.
pub fn writer() -> csv::WriterBuilder {
    let mut builder = csv::WriterBuilder::new();
    // The crate quotes any cell that has the comment character, and does nothing else with it.
    builder.comment(Some(b';'));
    builder
}

/// Returns whether the text from `at` on could be a cell's start, and then needs an apostrophe.
fn needs_apostrophe(text: &str, at: usize, rest: &str) -> bool {
    match at {
        0 => rest.starts_with(SPECIAL_STARTS) || rest == MISSING,
        _ => {
            text[..at].ends_with(OTHER_SEPARATORS)
                && (rest.starts_with(SPECIAL_STARTS) || rest.starts_with('"'))
        }
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_guarded = |at: usize| needs_apostrophe(self, at, &self[at..]);
        if !is_guarded(0) && !self.contains(OTHER_SEPARATORS) {
            return serializer.serialize_str(self);
        }
        let guarded = |(at, c)| is_guarded(at).then_some('\'').into_iter().chain([c]);
        serializer.serialize_str(&String::from_iter(self.char_indices().flat_map(guarded)))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|cell| unescape(&cell).into())
    }
}

/// Returns the text that a cell stands for.
pub fn unescape(cell: &str) -> Cow<'_, str> {
    if !cell.contains('\'') {
        return cell.into();
    }
    let is_guard =
        |&(at, c): &(usize, char)| c == '\'' && needs_apostrophe(cell, at, &cell[at + 1..]);
    cell.char_indices().filter(|it| !is_guard(it)).map(|(_, c)| c).collect()
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn no_separator_makes_a_formula_of_any_text(text in "NA|[-=+@'\";\t,a1]{0,8}") {
            let mut writer = writer().from_writer(Vec::new());
            writer.serialize(("x", Text::from(&text), "y")).unwrap();
            let line = writer.into_inner().unwrap();
            for separator in *b",;\t" {
                let mut reader = csv::ReaderBuilder::new();
                let reader = reader.delimiter(separator).has_headers(false).from_reader(&line[..]);
                let cells = reader.into_records().next().unwrap().unwrap();
                prop_assert!(!cells.iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])));
                prop_assert!(separator != b',' || unescape(&cells[1]) == text);
            }
        }
    }
}
