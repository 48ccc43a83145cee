//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use npyz::WriterBuilder;

use super::{Array, with_native};

pub fn write(path: &Path, array: &Array, shape: &[usize]) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
    let file = BufWriter::new(File::create(path)?);
    with_native!(array.element(), T => {
        let options = npyz::WriteOptions::<T>::new().default_dtype().shape(&shape);
        let mut writer = options.writer(file).begin_nd()?;
        writer.extend(array.slice::<T>().iter().copied())?;
        writer.finish()
    })
}
