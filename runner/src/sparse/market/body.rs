//! The entries, parsed in parallel a block at a time. Memory grows only with what has been read.

use std::io::{BufRead, Read};

use rayon::prelude::*;

use super::Fault;
use super::header::{Header, Symmetry};
use crate::sparse::Entry;

const BLOCK_BYTES: u64 = 8 << 20;
const PIECE_BYTES: usize = 256 << 10;

/// Ends a compressed file of blanks or comments that expands without end.
const MAX_BYTES_PER_ENTRY: u64 = 1024;

pub fn read(header: &Header, text: &mut dyn BufRead) -> Result<Vec<Vec<Entry>>, Fault> {
    let (mut parts, mut block) = (Vec::new(), Vec::new());
    let (mut line, mut present, mut bytes) = (header.line, 0, 0);
    loop {
        let at_end = text.take(BLOCK_BYTES).read_to_end(&mut block)? < BLOCK_BYTES as usize;
        let whole = match memchr::memrchr(b'\n', &block) {
            _ if at_end => block.len(),
            Some(last) => last + 1,
            None => return Err(Fault::at(line + 1, "the line is too long to be an entry")),
        };
        let pieces = pieces(&block[..whole]);
        let parsed: Vec<_> =
            pieces.par_iter().map(|piece| parse(header, piece, u64::MAX)).collect();
        for (piece, parsed) in pieces.iter().zip(parsed) {
            // Only now is it known where the surplus starts, so that piece is parsed again.
            let room = header.declared - present;
            let parsed = parsed.and_then(|parsed| {
                if parsed.entries.len() as u64 > room {
                    parse(header, piece, room)
                } else {
                    Ok(parsed)
                }
            });
            let parsed = parsed
                .map_err(|fault| Fault { line: fault.line.map(|within| line + within), ..fault })?;
            (line, present) = (line + parsed.lines, present + parsed.entries.len() as u64);
            parts.push(parsed.entries);
        }
        if at_end {
            break;
        }
        bytes += block.drain(..whole).len() as u64;
        if bytes > 2 * BLOCK_BYTES + MAX_BYTES_PER_ENTRY * present {
            return Err(Fault::at(
                line,
                format!("only {present} entries in {} of text", crate::text::bytes(bytes)),
            ));
        }
    }
    if present < header.declared {
        let message = format!(
            "the file ends early: {} entries declared on line {} and {present} present",
            header.declared, header.line
        );
        return Err(Fault::at(line, message));
    }
    if header.is_array {
        number_by_columns(header, &mut parts);
    }
    if header.symmetry != Symmetry::General {
        let sign = if header.symmetry == Symmetry::Skew { -1.0 } else { 1.0 };
        let mirrored = parts.par_iter().map(|part| {
            let off_diagonal = part.iter().filter(|entry| entry.row != entry.col);
            off_diagonal
                .map(|entry| Entry { row: entry.col, col: entry.row, value: sign * entry.value })
                .collect()
        });
        let mirrored: Vec<Vec<Entry>> = mirrored.collect();
        parts.extend(mirrored);
    }
    Ok(parts)
}

/// Cuts text at line ends.
fn pieces(mut text: &[u8]) -> Vec<&[u8]> {
    std::iter::from_fn(|| {
        let line_end = text.get(PIECE_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
        let length = line_end.map_or(text.len(), |end| PIECE_BYTES + end + 1);
        text.split_off(..length).filter(|piece| !piece.is_empty())
    })
    .collect()
}

/// An array lists its columns in turn; a symmetric one from the diagonal down.
fn number_by_columns(header: &Header, parts: &mut [Vec<Entry>]) {
    let first_row = |col: u32| match header.symmetry {
        Symmetry::General => 0,
        Symmetry::Symmetric => col,
        Symmetry::Skew => col + 1,
    };
    let places = (0..header.cols as u32)
        .flat_map(|col| (first_row(col)..header.rows as u32).map(move |row| (row, col)));
    for (entry, place) in parts.iter_mut().flatten().zip(places) {
        (entry.row, entry.col) = place;
    }
}

struct Piece {
    entries: Vec<Entry>,
    lines: u64,
}

/// Parses whole lines that may hold `room` entries. A fault's line counts from the piece's start.
fn parse(header: &Header, text: &[u8], room: u64) -> Result<Piece, Fault> {
    let mut entries = Vec::with_capacity(memchr::memchr_iter(b'\n', text).count() + 1);
    let (mut cursor, mut lines) = (Cursor(text), 0);
    while !cursor.0.is_empty() {
        lines += 1;
        if !cursor.at_line_end() {
            if entries.len() as u64 == room {
                let message = format!(
                    "more entries than the {} declared on line {}",
                    header.declared, header.line
                );
                return Err(Fault::at(lines, message));
            }
            entries
                .push(cursor.entry(header).map_err(|fault| Fault { line: Some(lines), ..fault })?);
        }
        cursor.next_line();
    }
    entries.shrink_to_fit();
    Ok(Piece { entries, lines })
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
    fn entry(&mut self, header: &Header) -> Result<Entry, Fault> {
        let mut entry = Entry { value: 1.0, ..Entry::default() };
        if !header.is_array {
            entry.row = self.index("row", header.rows)?;
            entry.col = self.index("column", header.cols)?;
        }
        if !header.is_pattern {
            entry.value = self.value()?;
        }
        if !self.at_line_end() {
            return Err(Fault::at(
                0,
                format!(
                    "`{:.40}` is left over after the entry; check the banner's field and format",
                    self.word()
                ),
            ));
        }
        if header.symmetry == Symmetry::Skew
            && !header.is_array
            && entry.row == entry.col
            && entry.value != 0.0
        {
            return Err(Fault::at(0, "a skew-symmetric matrix has only zeros on its diagonal"));
        }
        Ok(entry)
    }

    #[inline]
    fn index(&mut self, what: &str, limit: u64) -> Result<u32, Fault> {
        self.at_line_end();
        let (mut index, mut length) = (0u64, 0);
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
    fn unusual_index(&mut self, what: &str, limit: u64) -> Result<u32, Fault> {
        let word = self.word();
        match self.unusual_number(what)? {
            index if index.fract() != 0.0 => {
                Err(Fault::at(0, format!("the {what} `{word:.40}` is not a whole number")))
            }
            index if index < 1.0 => Err(Fault::at(
                0,
                format!("{what} index {word:.40}, but Matrix Market counts from 1"),
            )),
            index if index > limit as f64 => Err(Fault::at(
                0,
                format!("{what} {word:.40} is past the {limit} {what}s that the header declares"),
            )),
            index => Ok(index as u32 - 1),
        }
    }

    #[inline]
    fn value(&mut self) -> Result<f64, Fault> {
        self.at_line_end();
        match fast_float2::parse_partial::<f64, _>(self.0) {
            Ok((value, length)) if value.is_finite() && self.take_word(length) => Ok(value),
            _ => self.unusual_number("value"),
        }
    }

    /// Reads Fortran's `1.5D+02`, and explains everything else.
    #[cold]
    fn unusual_number(&mut self, what: &str) -> Result<f64, Fault> {
        if self.at_line_end() {
            return Err(Fault::at(0, format!("the entry ends before its {what}")));
        }
        let word = self.word();
        let fault = |reason: &str| Fault::at(0, format!("the {what} `{word:.40}` {reason}"));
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
