//! Reads image files as grey levels.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use image::codecs::pnm::PnmDecoder;
use image::{ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::input;
use crate::base::linux;
use crate::base::outcome::{Attempt, Status};

pub struct Picture {
    /// The levels go row by row, and are those that the file stores.
    pub levels: Vec<u16>,
    pub white: u16,
}

pub struct Header {
    pub rows: u64,
    pub cols: u64,
    pub channels: u8,
    pub bits: u16,
}

type Reader = ImageReader<BufReader<File>>;

fn with_reader<T>(path: &Path, read: impl FnOnce(Reader) -> Result<T, ImageError>) -> Attempt<T> {
    let name = path.display();
    input::refuse_stream(path).map_err(|why| Status::Skipped.because(format!("{name}: {why}")))?;
    let open = || {
        let mut reader = ImageReader::open(path)?.with_guessed_format()?;
        let mut limits = Limits::no_limits();
        limits.max_alloc = Some(linux::usable_memory() / 4);
        reader.limits(limits);
        read(reader)
    };
    open().map_err(|error| match error {
        ImageError::Limits(_) => Status::Skipped.because(format!("{name}: {error}")),
        ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Status::Error.because(format!("{name}: the file ends early; copy or download it again"))
        }
        _ => Status::Error.because(format!("{name}: {error}")),
    })
}

pub fn read_header(path: &Path) -> Attempt<Header> {
    let ((cols, rows), colour, white) = with_reader(path, |reader| {
        refuse_cut_jpeg(path, &reader)?;
        let (white, decoder) = (stored_white(path, &reader)?, reader.into_decoder()?);
        Ok((decoder.dimensions(), decoder.color_type(), white))
    })?;
    if rows == 0 || cols == 0 {
        return Err(Status::Skipped.because(format!("{}: the image has no pixels", path.display())));
    }
    let channels = colour.channel_count();
    let bits = white.map(|white| (u16::BITS - white.leading_zeros()) as u16);
    let bits = bits.unwrap_or(colour.bits_per_pixel() / u16::from(channels));
    Ok(Header { rows: rows.into(), cols: cols.into(), channels, bits })
}

/// Colour becomes its luma, and transparency is ignored.
pub fn read(path: &Path) -> Attempt<Picture> {
    let (white, image) = with_reader(path, |reader| {
        refuse_cut_jpeg(path, &reader)?;
        Ok((stored_white(path, &reader)?, reader.decode()?))
    })?;
    let (mut levels, full): (Vec<u16>, u16) =
        if image.color().bytes_per_pixel() > image.color().channel_count() {
            (image.into_luma16().into_raw(), u16::MAX)
        } else {
            (image.into_luma8().iter().map(|&level| level.into()).collect(), u8::MAX.into())
        };
    let white = white.unwrap_or(full);
    // The decoders stretch the levels to fill 8 or 16 bits, which loses nothing and so can be undone.
    if white != full {
        let scale = f64::from(white) / f64::from(full);
        levels.iter_mut().for_each(|level| *level = (f64::from(*level) * scale).round() as u16);
    }
    Ok(Picture { levels, white })
}

/// Returns the level of white in a file that chooses its own.
fn stored_white(path: &Path, reader: &Reader) -> Result<Option<u16>, ImageError> {
    let mut file = BufReader::new(File::open(path)?);
    Ok(match reader.format() {
        Some(ImageFormat::Pnm) => PnmDecoder::new(file)?.header().maximal_sample().try_into().ok(),
        Some(ImageFormat::Png) => {
            // The header of a PNG file has the bit depth and the colour type at these places.
            let mut start = [0; 26];
            file.read_exact(&mut start)?;
            let (bits, is_grey) = (start[24], start[25] == 0);
            (is_grey && (1..8).contains(&bits)).then(|| (1 << bits) - 1)
        }
        _ => None,
    })
}

/// The decoder paints grey whatever a JPEG file lacks.
fn refuse_cut_jpeg(path: &Path, reader: &Reader) -> io::Result<()> {
    if reader.format() == Some(ImageFormat::Jpeg) && !has_end_marker(&fs::read(path)?) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// Walks a JPEG file's markers. Segments are passed over, as a thumbnail in one has its own end.
fn has_end_marker(mut bytes: &[u8]) -> bool {
    while let Some(at) = memchr::memchr(0xff, bytes) {
        bytes = &bytes[at + 1..];
        match *bytes {
            [0xd9, ..] => return true,
            // Stuffed bytes, restarts, the start of the image and padding have no length.
            [0x00 | 0x01 | 0xd0..=0xd8 | 0xff, ..] => {}
            [_, high, low, ..] => {
                let length = usize::from(u16::from_be_bytes([high, low]));
                bytes = bytes.get(1 + length..).unwrap_or_default();
            }
            _ => return false,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read_bytes(bytes: &[u8]) -> Attempt<Picture> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn an_image_that_is_cut_anywhere_is_an_error() {
        let image = image::GrayImage::from_fn(40, 24, |x, y| [(x * 37 + y * y * 11) as u8].into());
        for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Bmp, ImageFormat::Pnm] {
            let mut bytes = Vec::new();
            image.write_to(&mut io::Cursor::new(&mut bytes), format).unwrap();
            if format == ImageFormat::Jpeg {
                // This comment holds an end marker, as a thumbnail does.
                bytes.splice(2..2, *b"\xff\xfe\x00\x04\xff\xd9");
            }
            assert_eq!(read_bytes(&[&bytes[..], b"more"].concat()).unwrap().levels.len(), 960);
            for kept in (bytes.len() / 4..bytes.len() - 20).step_by(31) {
                let failure = read_bytes(&bytes[..kept]).err().unwrap();
                assert!(failure.message.contains("ends early"), "{format:?} {kept}: {failure}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_pgm_file_gives_the_levels_that_it_stores(
            white in prop_oneof![1..300u16, 1..=u16::MAX, 65_500..=u16::MAX],
            drawn: [u16; 32],
        ) {
            let levels = drawn.map(|level| (u32::from(level) % (u32::from(white) + 1)) as u16);
            let text = format!("P2\n8 4\n{white}\n{}\n", crate::base::text::join(levels, " "));
            let picture = read_bytes(text.as_bytes()).unwrap();
            prop_assert_eq!((picture.levels, picture.white), (levels.into(), white));
        }
    }
}
