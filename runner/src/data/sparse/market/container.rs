//! Finds the text of a matrix inside its file.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::{ReadError, foreign};
use crate::base::{linux, text};
use crate::data::input::has_suffix;

/// The tar crate reads a long name whole, however long its header says that it is.
const MAX_BYTES_BETWEEN_MEMBERS: u64 = 1 << 20;

/// This reader fails once it has given as many bytes as are allowed.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(into)?;
        let left = self.1.get().checked_sub(read as u64).ok_or_else(|| {
            let limit = text::bytes(MAX_BYTES_BETWEEN_MEMBERS);
            io::Error::other(format!("a header in the archive passes the limit of {limit}"))
        })?;
        self.1.set(left);
        Ok(read)
    }
}

pub fn open<T>(
    path: &Path,
    read: impl Fn(&mut dyn BufRead) -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    let decoded = |bytes: &mut dyn Read| {
        let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        // A format's signature must be seen whole, and a decoder's first read can be short.
        let (mut text, mut start) = (decoder, Vec::new());
        text.by_ref().take(foreign::SIGNATURE_BYTES).read_to_end(&mut start)?;
        read(&mut BufReader::new(start.chain(text)))
    };
    let unzipped = || File::open(path).map(MultiGzDecoder::new);
    if !has_suffix(path, &[".tar.gz", ".tgz"]) {
        return if has_suffix(path, &[".gz"]) {
            decoded(&mut unzipped()?)
        } else {
            decoded(&mut File::open(path)?)
        };
    }

    // The collection packs NAME/NAME.mtx beside right-hand sides and the like. An archive with no
    // such member is read again for its only matrix.
    let mut only: Option<PathBuf> = None;
    loop {
        let (mut others, mut has_harwell_boeing) = (Vec::new(), false);
        let allowed = Cell::new(MAX_BYTES_BETWEEN_MEMBERS);
        for member in tar::Archive::new(Rationed(unzipped()?, &allowed)).entries()? {
            let mut member = member?;
            if member.size() > linux::usable_memory() {
                let [size, limit] = text::bytes_apart(member.size(), linux::usable_memory());
                let message = format!(
                    "the archive holds a file of {size}; the limit is the host's memory, {limit}"
                );
                return Err(ReadError::new(message).skipped());
            }
            allowed.set(member.size() + MAX_BYTES_BETWEEN_MEMBERS);
            let name = member.path()?.into_owned();
            has_harwell_boeing |= has_suffix(&name, &[".rb"]);
            if !has_suffix(&name, &[".mtx"]) || crate::data::input::is_hidden(&name) {
                continue;
            }
            if name.file_stem() == name.parent().and_then(Path::file_name)
                || only.as_ref() == Some(&name)
            {
                let inside = |fault: ReadError| ReadError {
                    message: format!("{} (in {})", fault.message, name.display()),
                    ..fault
                };
                return decoded(&mut member).map_err(inside);
            }
            others.push(name);
        }
        let message = match &others[..] {
            [name] => {
                only = Some(name.clone());
                continue;
            }
            [] if has_harwell_boeing => format!("the archive holds {}", foreign::HARWELL_BOEING),
            [] => "the archive holds no .mtx file".into(),
            _ => format!(
                "the archive holds several matrices ({}); unpack it and name one",
                text::join(others.iter().take(5).map(|name| name.display()), ", ")
            ),
        };
        return Err(ReadError::new(message));
    }
}
