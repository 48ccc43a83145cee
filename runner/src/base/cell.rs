//! Text in a report's cell.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Spreadsheets run a cell that starts with one of these as a formula, or drop the character.
const SPECIAL_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// Text that stays text in a spreadsheet: where it could be taken for a formula it is written
/// after an apostrophe, which reading takes off again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Text(String);

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.starts_with(SPECIAL_STARTS) {
            serializer.collect_str(&format_args!("'{self}"))
        } else {
            serializer.serialize_str(self)
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|cell| unescape(&cell).into())
    }
}

/// Returns the text that a cell stands for.
pub fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| text.starts_with(SPECIAL_STARTS)).unwrap_or(cell)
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
