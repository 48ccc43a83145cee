//! Reads image files as grey levels.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use image::{ImageDecoder, ImageError, ImageReader, Limits};

use crate::base::linux;
use crate::base::outcome::{Attempt, Status};

pub struct Picture {
    /// The levels go row by row.
    pub levels: Vec<u16>,
    /// White is 255 or 65535.
    pub white: u16,
}

pub struct Header {
    pub rows: u64,
    pub cols: u64,
    pub channels: u8,
    pub bits: u16,
}

fn with_reader<T>(
    path: &Path,
    read: impl FnOnce(ImageReader<BufReader<File>>) -> Result<T, ImageError>,
) -> Attempt<T> {
    let open = || {
        let mut reader = ImageReader::open(path)?.with_guessed_format()?;
        let mut limits = Limits::no_limits();
        limits.max_alloc = Some(linux::usable_memory() / 4);
        reader.limits(limits);
        read(reader)
    };
    open().map_err(|error| {
        let status =
            if let ImageError::Limits(_) = error { Status::Skipped } else { Status::Error };
        status.because(format!("{}: {error}", path.display()))
    })
}

pub fn read_header(path: &Path) -> Attempt<Header> {
    let ((cols, rows), colour) = with_reader(path, |reader| {
        reader.into_decoder().map(|decoder| (decoder.dimensions(), decoder.color_type()))
    })?;
    if rows == 0 || cols == 0 {
        return Err(Status::Skipped.because(format!("{}: the image has no pixels", path.display())));
    }
    let channels = colour.channel_count();
    Ok(Header {
        rows: rows.into(),
        cols: cols.into(),
        channels,
        bits: colour.bits_per_pixel() / u16::from(channels),
    })
}

/// Colour becomes its luma, and transparency is ignored.
pub fn read(path: &Path) -> Attempt<Picture> {
    let image = with_reader(path, ImageReader::decode)?;
    Ok(if image.color().bytes_per_pixel() > image.color().channel_count() {
        Picture { levels: image.into_luma16().into_raw(), white: u16::MAX }
    } else {
        Picture {
            levels: image.into_luma8().iter().map(|&level| level.into()).collect(),
            white: u8::MAX.into(),
        }
    })
}
