//! Reads the `.npz` files that `scipy.sparse.save_npz` writes, in each of SciPy's five formats.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, NpyFile, TypeChar};
use zip::ZipArchive;
use zip::result::ZipError;

use super::assemble::{COMPLEX, check_room};
use super::file::Shape;
use super::{Csr, Entry, assemble};
use crate::base::outcome::{Attempt, Failure, Status};
use crate::data::{Array, CHUNK, Element, npy};

/// Reading takes this many bytes for each entry: two indices and a value of 64 bits, and the result.
const BYTES_PER_ENTRY: u64 = 36;

const NOT_SPARSE: &str =
    "it holds no sparse matrix; save one with `scipy.sparse.save_npz`, and not with `numpy.savez`";

struct Archive(ZipArchive<BufReader<File>>);

fn fault(message: impl Into<String>) -> Failure {
    Status::Error.because(message)
}

/// An array that does not fit in memory is skipped, and any other fault is the file's.
fn fault_in(name: &str) -> impl Fn(io::Error) -> Failure {
    move |error| {
        let failure = error.downcast::<Failure>().unwrap_or_else(|error| fault(error.to_string()));
        failure.after(&format!("its array `{name}`: "))
    }
}

fn with_archive<T>(path: &Path, read: impl FnOnce(&mut Archive) -> Attempt<T>) -> Attempt<T> {
    let open = || {
        let file = File::open(path).map_err(|error| fault(error.to_string()))?;
        let archive = ZipArchive::new(BufReader::new(file))
            .map_err(|error| fault(format!("it is cut short, or is no .npz file ({error})")))?;
        read(&mut Archive(archive))
    };
    open().map_err(|failure| failure.after(&format!("{}: ", path.display())))
}

pub fn read_shape(path: &Path) -> Attempt<Shape> {
    with_archive(path, Archive::shape)
}

pub fn read(path: &Path) -> Attempt<Csr> {
    with_archive(path, |archive| {
        let (Shape { rows, cols, .. }, format) = (archive.shape()?, archive.format()?);
        let (rows, cols, (values, sides)) = (rows as usize, cols as usize, archive.array("data")?);
        if let Some(at) = (0..values.len()).find(|&at| !values.get(at).is_finite()) {
            return Err(fault(format!("data[{at}] is {}, which is not finite", values.show(at))));
        }
        let matrix = Stored { rows, cols, values };
        match (&*format, &sides[..]) {
            ("coo", [_]) => matrix.of_coordinates(archive),
            ("csr", [_]) => matrix.of_blocks(archive, [1, 1], false),
            ("csc", [_]) => matrix.of_blocks(archive, [1, 1], true),
            ("bsr", &[_, height, width]) if height.min(width) > 0 => {
                matrix.of_blocks(archive, [height, width], false)
            }
            ("dia", &[count, length]) => matrix.of_diagonals(archive, count, length),
            _ => Err(fault(format!(
                "SciPy has no format `{format:.20}` with data of the shape {sides:?}; save the \
                 matrix after `tocsr()`"
            ))),
        }
    })
}

impl Archive {
    /// Returns a member with its header read, and its length in bytes.
    fn member(&mut self, name: &str) -> Attempt<(NpyFile<impl Read>, u64)> {
        let member = self.0.by_name(&format!("{name}.npy")).map_err(|error| match error {
            ZipError::FileNotFound => fault(format!("it lacks the array `{name}`")),
            error => fault(error.to_string()),
        })?;
        let bytes = member.size();
        Ok((npy::open(member).map_err(fault_in(name))?, bytes))
    }

    fn has(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    fn array(&mut self, name: &str) -> Attempt<(Array, Vec<usize>)> {
        let (file, bytes) = self.member(name)?;
        npy::values(file, bytes).map_err(fault_in(name))
    }

    fn integers(&mut self, name: &str) -> Attempt<Array> {
        let array = Some(self.array(name)?.0).filter(|array| array.element() == Element::I64);
        array.ok_or_else(|| fault(format!("its array `{name}` should hold integers")))
    }

    fn format(&mut self) -> Attempt<String> {
        let (file, _) = self.member("format")?;
        let is_name = matches!(file.dtype(), DType::Plain(plain) if plain.size_field() == 3);
        let name = file.data::<String>().ok().filter(|_| is_name).and_then(|mut it| it.next());
        name.and_then(Result::ok).ok_or_else(|| fault("its `format` is not one such as `csr`"))
    }

    fn shape(&mut self) -> Attempt<Shape> {
        if !self.has("format") {
            return Err(Status::Skipped.because(NOT_SPARSE));
        }
        let (rows, cols) = match *self.integers("shape")?.slice::<i64>() {
            [rows, cols] if rows.min(cols) >= 0 => (rows as u64, cols as u64),
            _ => return Err(Status::Skipped.because("its `shape` is not that of a matrix")),
        };
        let (data, _) = self.member("data")?;
        if matches!(data.dtype(), DType::Plain(plain) if plain.type_char() == TypeChar::Complex) {
            return Err(Status::Skipped.because(COMPLEX));
        }
        let most_entries = data.shape().iter().fold(1, |len: u64, &side| len.saturating_mul(side));
        check_room([rows, cols], most_entries, most_entries, BYTES_PER_ENTRY)?;
        Ok(Shape { rows, cols, most_entries })
    }
}

/// What all the formats have.
struct Stored {
    rows: usize,
    cols: usize,
    values: Array,
}

/// Fails unless an array has `len` indices, each of them below `limit`.
fn check_indices(name: &str, indices: &[i64], len: usize, limit: usize) -> Attempt<()> {
    if indices.len() != len {
        return Err(fault(format!("`{name}` has {} items, but needs {len}", indices.len())));
    }
    let outside = indices.iter().position(|index| !(0..limit as i64).contains(index));
    outside.map_or(Ok(()), |at| {
        Err(fault(format!("{name}[{at}] is {}, but must be from 0 to below {limit}", indices[at])))
    })
}

impl Stored {
    /// Assembles the entries that `entries` gives for each of `count` items.
    fn assemble<I: Iterator<Item = Entry>>(
        &self,
        count: usize,
        entries: impl Fn(usize) -> I + Sync,
    ) -> Attempt<Csr> {
        assemble(self.rows, self.cols, count.div_ceil(CHUNK), |part| {
            (part * CHUNK..count.min((part + 1) * CHUNK)).flat_map(&entries)
        })
    }

    fn entry(&self, row: usize, col: usize, at: usize) -> Entry {
        Entry { row: row as u32, col: col as u32, value: self.values.get(at) }
    }

    fn of_coordinates(&self, archive: &mut Archive) -> Attempt<Csr> {
        let (rows, cols) = (archive.integers("row")?, archive.integers("col")?);
        let (rows, cols, len) = (rows.slice::<i64>(), cols.slice::<i64>(), self.values.len());
        check_indices("row", rows, len, self.rows)?;
        check_indices("col", cols, len, self.cols)?;
        self.assemble(len, |at| [self.entry(rows[at] as usize, cols[at] as usize, at)].into_iter())
    }

    /// CSR has blocks of one entry, and CSC is the same by columns.
    fn of_blocks(
        &self,
        archive: &mut Archive,
        [height, width]: [usize; 2],
        is_by_columns: bool,
    ) -> Attempt<Csr> {
        let (starts, indices) = (archive.integers("indptr")?, archive.integers("indices")?);
        let (starts, indices) = (starts.slice::<i64>(), indices.slice::<i64>());
        let [lines, across] =
            if is_by_columns { [self.cols, self.rows] } else { [self.rows, self.cols] };
        let blocks = self.values.len() / height / width;
        check_indices("indptr", starts, lines / height + 1, blocks + 1)?;
        check_indices("indices", indices, blocks, across / width)?;
        if starts[0] != 0 || !starts.is_sorted() {
            return Err(fault("`indptr` should start at 0 and never fall"));
        }
        self.assemble(lines / height, |line| {
            let [first, end] = [line, line + 1].map(|it| starts[it] as usize * height * width);
            (first..end).map(move |at| {
                let major = line * height + at / width % height;
                let minor = indices[at / width / height] as usize * width + at % width;
                let (row, col) = if is_by_columns { (minor, major) } else { (major, minor) };
                self.entry(row, col, at)
            })
        })
    }

    /// A diagonal is stored by columns. Its zeros are padding, which SciPy's `tocsr` drops too.
    fn of_diagonals(&self, archive: &mut Archive, count: usize, length: usize) -> Attempt<Csr> {
        let offsets = archive.integers("offsets")?;
        let offsets = offsets.slice::<i64>();
        if offsets.len() != count {
            return Err(fault(format!("`offsets` has {} items, but needs {count}", offsets.len())));
        }
        self.assemble(self.values.len(), |at| {
            let col = at % length;
            let row = (col as i64).saturating_sub(offsets[at / length]);
            let is_inside = (0..self.rows as i64).contains(&row) && col < self.cols;
            let entry = is_inside.then(|| self.entry(row as usize, col, at));
            entry.filter(|entry| entry.value != 0.0).into_iter()
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;
    use zip::write::{SimpleFileOptions, ZipWriter};

    use super::*;

    const ROWS: usize = 4;
    const COLS: usize = 6;

    /// An array's name, its shape and its values.
    type Member = (&'static str, Vec<usize>, Vec<i64>);

    fn list(name: &'static str, values: impl IntoIterator<Item = usize>) -> Member {
        let values = Vec::from_iter(values.into_iter().map(|value| value as i64));
        (name, vec![values.len()], values)
    }

    fn read_saved(format: &str, members: &[Member]) -> Attempt<Vec<Vec<f64>>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut archive = ZipWriter::new(file.as_file());
        let mut add = |name: &str, kind: &str, sides: &[usize], bytes: Vec<u8>| {
            let sides = String::from_iter(sides.iter().map(|side| format!("{side},")));
            let header =
                format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({sides}), }}\n");
            let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()];
            archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
            archive.write_all(&[start.concat(), bytes].concat()).unwrap();
        };
        add("format", "|S3", &[], format.into());
        for (name, sides, values) in members.iter().chain([&list("shape", [ROWS, COLS])]) {
            add(name, "<i8", sides, values.iter().flat_map(|value| value.to_le_bytes()).collect());
        }
        archive.finish().unwrap();
        read(file.path()).map(|matrix| matrix.dense())
    }

    /// Stores the blocks that are not all zero, line by line.
    fn compressed(
        [lines, across]: [usize; 2],
        [height, width]: [usize; 2],
        at: impl Fn(usize, usize) -> i64,
    ) -> Vec<Member> {
        let (mut starts, mut indices, mut data) = (vec![0], Vec::new(), Vec::new());
        for line in 0..lines / height {
            for index in 0..across / width {
                let value = |it: usize| at(line * height + it / width, index * width + it % width);
                if (0..height * width).any(|it| value(it) != 0) {
                    indices.push(index);
                    data.extend((0..height * width).map(value));
                }
            }
            starts.push(indices.len());
        }
        let sides = if height == 1 { vec![data.len()] } else { vec![indices.len(), height, width] };
        vec![list("indptr", starts), list("indices", indices), ("data", sides, data)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..crate::base::seeded() })]

        #[test]
        fn every_format_gives_the_same_matrix(
            dense in prop::array::uniform4(prop::array::uniform6(prop_oneof![3 => Just(0), 1 => -9..9i64])),
        ) {
            let stored = || (0..ROWS * COLS).rev().filter(|at| dense[at / COLS][at % COLS] != 0);
            let data = Vec::from_iter(stored().map(|at| dense[at / COLS][at % COLS]));
            let (row, col) = (stored().map(|at| at / COLS), stored().map(|at| at % COLS));
            let coo = vec![list("row", row), list("col", col), ("data", vec![data.len()], data)];
            let offsets = Vec::from_iter(1 - ROWS as i64..COLS as i64);
            // What lies outside the matrix can be anything.
            let on_diagonal = |offset: i64| (0..COLS).map(move |col| {
                dense.get((col as i64 - offset) as usize).map_or(77, |row| row[col])
            });
            let data = offsets.iter().copied().flat_map(on_diagonal).collect();
            let count = offsets.len();
            for (format, members) in [
                ("coo", coo),
                ("csr", compressed([ROWS, COLS], [1, 1], |row, col| dense[row][col])),
                ("csc", compressed([COLS, ROWS], [1, 1], |col, row| dense[row][col])),
                ("bsr", compressed([ROWS, COLS], [2, 3], |row, col| dense[row][col])),
                ("dia", vec![("data", vec![count, COLS], data), ("offsets", vec![count], offsets)]),
            ] {
                let expected = dense.map(|row| row.map(|value| value as f64));
                prop_assert_eq!(read_saved(format, &members).unwrap(), expected, "{}", format);
            }
        }
    }

    #[test]
    fn arrays_that_do_not_fit_together_are_errors() {
        for (starts, index, reason) in [
            (&[0, 1, 1, 1, 1][..], 6, "indices[0] is 6, but"),
            (&[0, 1, 0, 1, 1], 0, "never fall"),
            (&[0, 1, 1, 1, 2], 0, "indptr[4] is 2, but"),
            (&[0, 1], 0, "`indptr` has 2 items, but needs 5"),
        ] {
            let members =
                [list("indptr", starts.to_vec()), list("indices", [index]), list("data", [1])];
            let failure = read_saved("csr", &members).unwrap_err();
            assert!(failure.message.contains(reason), "{failure}");
        }
    }
}
