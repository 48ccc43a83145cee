//! The entries in some whole lines of text.

use super::ReadError;
use super::header::{Header, Symmetry};
use crate::data::sparse::Entry;

/// Passes the entries of lines that may hold `room` of them to `store`, with their numbers and
/// lines. Returns how many entries and lines there were. Lines count from the text's start.
pub fn parse(
    header: &Header,
    text: &[u8],
    room: usize,
    mut store: impl FnMut(usize, u64, Entry),
) -> Result<(usize, u64), ReadError> {
    let (mut cursor, mut entries, mut lines) = (Cursor(text), 0, 0);
    while !cursor.0.is_empty() {
        lines += 1;
        if !cursor.at_line_end() {
            if entries == room {
                let message = format!(
                    "more entries than the {} declared on line {}",
                    header.declared, header.line
                );
                return Err(ReadError::at(lines, message));
            }
            store(
                entries,
                lines,
                cursor.entry(header).map_err(|fault| ReadError { line: Some(lines), ..fault })?,
            );
            entries += 1;
        }
        cursor.next_line();
    }
    Ok((entries, lines))
}

/// Returns the number that some bytes start with, and its length, with no branch on that length.
#[inline]
fn leading_digits(bytes: [u8; 8]) -> (u64, usize) {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(bytes) ^ (EACH_BYTE * u64::from(b'0'));
    let above_9 = (digits | digits.wrapping_add(EACH_BYTE * (127 - 9))) & (EACH_BYTE * 128);
    let length = above_9.trailing_zeros() / 8;
    // With zeros in front, neighbours are joined into pairs, then fours, then the whole.
    let digits = digits.checked_shl(64 - 8 * length).unwrap_or(0);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours * 10_000 + (fours >> 32)) & 0xffff_ffff, length as usize)
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Skips blanks, and says whether only a comment or nothing is left of the line.
    #[inline]
    fn at_line_end(&mut self) -> bool {
        while let [b' ' | b'\t' | b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
        matches!(self.0, [] | [b'\n' | b'%', ..])
    }

    #[inline]
    fn next_line(&mut self) {
        self.0 = match self.0 {
            [b'\n', rest @ ..] => rest,
            text => memchr::memchr(b'\n', text).map_or(&[], |end| &text[end + 1..]),
        };
    }

    /// Moves past a word of `length` bytes, if it ends there.
    #[inline]
    fn take_word(&mut self, length: usize) -> bool {
        let ends = length > 0 && self.0.get(length).is_none_or(u8::is_ascii_whitespace);
        if ends {
            self.0 = &self.0[length..];
        }
        ends
    }

    fn word(&self) -> String {
        let word = self.0.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        String::from_utf8_lossy(word).into_owned()
    }

    #[inline]
    fn entry(&mut self, header: &Header) -> Result<Entry, ReadError> {
        let mut entry = Entry { value: 1.0, ..Entry::default() };
        if !header.is_array {
            entry.row = self.index("row", header.rows)?;
            entry.col = self.index("column", header.cols)?;
        }
        if !header.is_pattern {
            entry.value = self.value()?;
        }
        if !self.at_line_end() {
            return Err(ReadError::new(format!(
                "`{:.40}` is left over after the entry; check the banner's field and format",
                self.word()
            )));
        }
        if header.symmetry == Symmetry::Skew
            && !header.is_array
            && entry.row == entry.col
            && entry.value != 0.0
        {
            return Err(ReadError::new("a skew-symmetric matrix has only zeros on its diagonal"));
        }
        Ok(entry)
    }

    #[inline]
    fn index(&mut self, what: &str, limit: u64) -> Result<u32, ReadError> {
        self.at_line_end();
        let (mut index, mut length) =
            self.0.first_chunk().map_or((0, 0), |bytes| leading_digits(*bytes));
        while let Some(digit @ b'0'..=b'9') = self.0.get(length).filter(|_| index <= limit) {
            (index, length) = (index * 10 + u64::from(digit - b'0'), length + 1);
        }
        if (1..=limit).contains(&index) && self.take_word(length) {
            Ok(index as u32 - 1)
        } else {
            self.unusual_index(what, limit)
        }
    }

    /// MATLAB's and NumPy's plain-text writers give indices as floats.
    #[cold]
    fn unusual_index(&mut self, what: &str, limit: u64) -> Result<u32, ReadError> {
        let word = self.word();
        match self.unusual_number(what)? {
            index if index.fract() != 0.0 => {
                Err(ReadError::new(format!("the {what} `{word:.40}` is not a whole number")))
            }
            index if index < 1.0 => Err(ReadError::new(format!(
                "{what} index {word:.40}, but Matrix Market counts from 1"
            ))),
            index if index > limit as f64 => Err(ReadError::new(format!(
                "{what} {word:.40} is past the {limit} {what}s that the header declares"
            ))),
            index => Ok(index as u32 - 1),
        }
    }

    #[inline]
    fn value(&mut self) -> Result<f64, ReadError> {
        self.at_line_end();
        match fast_float2::parse_partial::<f64, _>(self.0) {
            Ok((value, length)) if value.is_finite() && self.take_word(length) => Ok(value),
            _ => self.unusual_number("value"),
        }
    }

    /// Reads Fortran's `1.5D+02`, and explains everything else.
    #[cold]
    fn unusual_number(&mut self, what: &str) -> Result<f64, ReadError> {
        if self.at_line_end() {
            return Err(ReadError::new(format!("the entry ends before its {what}")));
        }
        let word = self.word();
        let fault = |reason: &str| ReadError::new(format!("the {what} `{word:.40}` {reason}"));
        match word.replace(['d', 'D'], "e").parse::<f64>() {
            Ok(number) if number.is_finite() && self.take_word(word.len()) => Ok(number),
            Ok(_) if word.contains(|c: char| c.is_ascii_digit()) => {
                Err(fault("overflows f64").skipped())
            }
            Ok(_) => Err(fault("is not finite")),
            Err(_) if word.contains([',', ';']) => Err(fault(
                "is not a number; fields are separated by spaces, and decimals by a point",
            )),
            Err(_) => Err(fault("is not a number")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn digits_are_read_up_to_any_other_byte(digits in "[0-9]{0,8}", rest: [u8; 8]) {
            let bytes = *[digits.as_bytes(), &rest].concat().first_chunk().unwrap();
            let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit());
            let number = digits.clone().fold(0, |number, digit| 10 * number + u64::from(digit - b'0'));
            prop_assert_eq!(super::leading_digits(bytes), (number, digits.count()));
        }
    }
}
