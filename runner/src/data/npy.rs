//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar, WriterBuilder};

use super::{Array, Native, with_native};

const CUT_SHORT: &str = "the file is shorter than its header promises";

/// Returns the values in row-major order, as f32, f64 or i64, and their shape.
pub fn read(path: &Path) -> io::Result<(Array, Vec<usize>)> {
    let file = File::open(path)?;
    let file_bytes = file.metadata()?.len();
    let file = NpyFile::new(BufReader::new(file)).map_err(|error| {
        io::Error::other(format!("it is not one array as `numpy.save` writes it ({error})"))
    })?;
    let (dtype, shape) =
        (file.dtype(), Vec::from_iter(file.shape().iter().map(|&side| side as usize)));
    let unsupported = || {
        io::Error::other(format!(
            "its type is {}; save it as floats of 32 or 64 bits, or as integers",
            dtype.descr()
        ))
    };
    let DType::Plain(plain) = &dtype else { return Err(unsupported()) };
    if file.shape().iter().fold(plain.size_field(), |bytes, &side| bytes.saturating_mul(side))
        > file_bytes
    {
        return Err(io::Error::other(CUT_SHORT));
    }
    let array = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 4) => row_major::<f32, f32>(file, &shape),
        (TypeChar::Float, 8) => row_major::<f64, f64>(file, &shape),
        (TypeChar::Int, 1) => row_major::<i8, i64>(file, &shape),
        (TypeChar::Int, 2) => row_major::<i16, i64>(file, &shape),
        (TypeChar::Int, 4) => row_major::<i32, i64>(file, &shape),
        (TypeChar::Int, 8) => row_major::<i64, i64>(file, &shape),
        (TypeChar::Uint, 1) => row_major::<u8, i64>(file, &shape),
        (TypeChar::Uint, 2) => row_major::<u16, i64>(file, &shape),
        (TypeChar::Uint, 4) => row_major::<u32, i64>(file, &shape),
        (TypeChar::Uint, 8) => row_major::<u64, i64>(file, &shape),
        (TypeChar::Bool, _) => row_major::<bool, i64>(file, &shape),
        _ => Err(unsupported()),
    };
    Ok((array?, shape))
}

/// NumPy saves a transposed array in column-major order.
fn row_major<Stored: npyz::Deserialize + Copy, T: Native + TryFrom<Stored>>(
    file: NpyFile<BufReader<File>>,
    shape: &[usize],
) -> io::Result<Array> {
    let (order, strides) = (file.order(), file.strides().to_vec());
    let stored = file.into_vec::<Stored>().map_err(|error| {
        if error.kind() == io::ErrorKind::UnexpectedEof {
            io::Error::other(CUT_SHORT)
        } else {
            error
        }
    })?;
    let place = |index: usize| {
        let from_last = shape.iter().zip(&strides).rev();
        from_last
            .fold((index, 0), |(rest, place), (side, &stride)| {
                (rest / side, place + rest % side * stride as usize)
            })
            .1
    };
    let values = (0..stored.len()).map(|index| {
        T::try_from(stored[if order == Order::C { index } else { place(index) }]).ok()
    });
    let values: Option<Vec<T>> = values.collect();
    let values = values.ok_or_else(|| io::Error::other("it holds an integer past 2^63"))?;
    Array::from_slice(&values).map_err(io::Error::other)
}

pub fn write(path: &Path, array: &Array, shape: &[usize]) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
    let file = BufWriter::new(File::create(path)?);
    let dtype =
        format!("<{}", array.element().info().numpy_name).parse().map_err(io::Error::other)?;
    with_native!(array.element(), T => {
        let options = npyz::WriteOptions::<T>::new().dtype(DType::Plain(dtype)).shape(&shape);
        let mut writer = options.writer(file).begin_nd()?;
        writer.extend(array.slice::<T>().iter().copied())?;
        writer.finish()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn both_orders_read_back_row_major(rows in 0usize..5, cols in 0usize..5) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let values: Vec<i64> = (0..rows * cols).map(|index| i64::MAX - index as i64).collect();
            write(file.path(), &Array::from_slice(&values).unwrap(), &[rows, cols]).unwrap();
            let (array, shape) = read(file.path()).unwrap();
            prop_assert_eq!((array.slice::<i64>(), shape), (&values[..], vec![rows, cols]));

            let options = npyz::WriteOptions::new().default_dtype().order(Order::Fortran);
            let options = options.shape(&[rows as u64, cols as u64]);
            let mut writer = options.writer(File::create(file.path()).unwrap()).begin_nd().unwrap();
            let by_columns = (0..rows * cols).map(|at| values[at % rows * cols + at / rows]);
            writer.extend(by_columns).and_then(|()| writer.finish()).unwrap();
            let array = read(file.path()).unwrap().0;
            prop_assert_eq!(array.slice::<i64>(), values);
        }
    }
}
