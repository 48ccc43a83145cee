//! `benchrun inspect`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::exit::{Exit, finish};
use crate::base::stats::Sorted;
use crate::base::text;
use crate::data::input::FileKind;
use crate::data::sparse::{Csr, file, layout};
use crate::data::{CHUNK, Element, Sum, picture};

#[derive(clap::Args)]
pub struct Args {
    /// A matrix (.mtx, .mtx.gz, .tar.gz or SciPy's .npz) or an image (PGM, PNG, JPEG or BMP)
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args) -> Exit {
    let is_image = FileKind::of(&args.file) == Some(FileKind::Image);
    let facts = if is_image { of_image(&args.file) } else { of_matrix(&args.file) }?;
    if args.json {
        return finish(facts);
    }
    let plain = facts.as_object().into_iter().flatten().filter(|(_, value)| !value.is_array());
    let mut lines: Vec<_> = plain.map(|(name, value)| format!("{name:<12} {value}")).collect();
    if let Some(formats) = facts["formats"].as_array() {
        let rows = formats.iter().map(|format| {
            let bytes = |key: &str| text::bytes(format[key].as_u64().unwrap_or(0));
            let name = format["format"].as_str().unwrap_or("").into();
            let skipped = format["skipped"].as_array().into_iter().flatten();
            let skipped = text::join(skipped.filter_map(Value::as_str), " ");
            vec![name, format["slots"].to_string(), bytes("f32_bytes"), bytes("f64_bytes"), skipped]
        });
        let table = text::table(&["format", ">slots", ">f32", ">f64", "too large in"], rows);
        lines.push(format!("\n{table}"));
    }
    finish(lines.join("\n"))
}

fn of_image(path: &Path) -> anyhow::Result<Value> {
    let picture::Header { rows, cols, channels, bits } = picture::read_header(path)?;
    Ok(json!({ "rows": rows, "cols": cols, "channels": channels, "bits": bits }))
}

fn of_matrix(path: &Path) -> anyhow::Result<Value> {
    let matrix = file::read(path)?;
    let ([sum_abs, checksum], lengths) = rayon::join(
        || totals(&matrix),
        || Sorted::new(matrix.row_lengths().map(|length| length as f64)),
    );
    let describe = |format| {
        let room = layout::footprint(format, &matrix);
        let [single, double] = Element::FLOATS.map(|element| room.bytes(element));
        let too_large = |element: &Element| room.admit(*element).is_err();
        let skipped: Vec<_> = Element::FLOATS.into_iter().filter(too_large).collect();
        json!({
            "format": format,
            "slots": room.slots,
            "f32_bytes": single,
            "f64_bytes": double,
            "skipped": skipped,
        })
    };
    let formats: Vec<_> = layout::FORMATS.into_par_iter().map(describe).collect();
    Ok(json!({
        "rows": matrix.rows(),
        "cols": matrix.cols,
        "nnz": matrix.nnz(),
        "sum_abs": sum_abs.value(),
        "checksum": checksum.value(),
        "shortest_row": lengths.quantile(0.0) as u64,
        "median_row": lengths.quantile(0.5),
        "mean_row": (100.0 * matrix.nnz() as f64 / matrix.rows() as f64).round() / 100.0,
        "longest_row": matrix.longest_row(),
        "empty_rows": matrix.row_lengths().filter(|&length| length == 0).count(),
        "formats": formats,
    }))
}

/// Returns `sum_abs` and `checksum`.
fn totals(matrix: &Csr) -> [Sum; 2] {
    let band = |first: usize| {
        let [mut sum_abs, mut checksum] = [Sum::default(); 2];
        for row in first..matrix.rows().min(first + CHUNK) {
            for (col, value) in matrix.row(row) {
                sum_abs.add(value.abs());
                checksum.add_product(value, ((1 + row % 7) * (1 + col % 11)) as f64);
            }
        }
        [sum_abs, checksum]
    };
    let bands: Vec<_> = (0..matrix.rows()).into_par_iter().step_by(CHUNK).map(band).collect();
    [0, 1].map(|which| bands.iter().fold(Sum::default(), |sum, band| sum.merged(band[which])))
}
