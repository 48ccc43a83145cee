//! Recognises matrices in formats that benchrun does not read, and says how to convert them.

/// No signature is longer than this.
pub const SIGNATURE_BYTES: u64 = 32;

/// The first bytes of each format, its name, and a way to convert it.
const SIGNATURES: [(&[u8], &str, &str); 9] = [
    (b"BZh", "compressed with bzip2", "unpack it with `bunzip2 -k FILE`"),
    (b"\xfd7zXZ\0", "compressed with xz", "unpack it with `unxz -k FILE`"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard", "unpack it with `zstd -d FILE`"),
    (b"MATLAB 7.3", "a MATLAB file of version 7.3", FROM_NEW_MATLAB),
    (b"MATLAB ", "a MATLAB file", FROM_MATLAB),
    (b"# Created by Octave", "an Octave text file", FROM_NEW_MATLAB),
    (b"PK\x03\x04", "a zip archive", "unpack it or, if SciPy wrote it, end its name in .npz"),
    (b"\x93NUMPY", "a dense NumPy array", FROM_NUMPY),
    (b"\x1f\x8b", "gzip data", "give the file a name that ends in .gz"),
];

const FROM_MATLAB: &str = "convert its variable A in Python with \
    `scipy.io.mmwrite('A.mtx', scipy.io.loadmat('FILE')['A'])`";
const FROM_NEW_MATLAB: &str = "save its variable A with `save('A.mat', 'A', '-v7')`, and convert \
    that in Python with `scipy.io.mmwrite('A.mtx', scipy.io.loadmat('A.mat')['A'])`";
const FROM_NUMPY: &str =
    "convert it in Python with `scipy.io.mmwrite('A.mtx', numpy.load('FILE'))`";

/// SciPy reads only the unsymmetric kind, and the collection has every matrix in both formats.
pub const HARWELL_BOEING: &str = "a Harwell-Boeing or Rutherford-Boeing file, which benchrun does \
    not read; convert it in Python with `scipy.io.mmwrite('A.mtx', scipy.io.hb_read('FILE'))`, or \
    download the matrix in Matrix Market format";

/// Describes a file by its first bytes, if they are those of a known format.
pub fn by_signature(start: &[u8]) -> Option<String> {
    let (_, name, advice) = SIGNATURES.iter().find(|(bytes, ..)| start.starts_with(bytes))?;
    Some(format!("this is {name}, which benchrun does not read as a matrix; {advice}"))
}

/// After a title, a Harwell-Boeing file has a line of counts, and then a line with a type such as
/// `RUA` and the sizes.
pub fn is_harwell_boeing(after_title: &str) -> bool {
    let is_count = |word: &str| word.parse::<u64>().is_ok();
    let mut lines = after_title.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let has_counts = lines.next().is_some_and(|it| it.len() >= 3 && it.into_iter().all(is_count));
    let is_type = |word: &str| {
        let letters = word.to_lowercase();
        word.len() == 3
            && letters.starts_with(['r', 'c', 'p', 'i', 'q'])
            && letters.ends_with(['a', 'e'])
    };
    let sizes = lines.next().unwrap_or_default();
    has_counts && sizes.len() >= 4 && is_type(sizes[0]) && sizes[1..].iter().all(|it| is_count(it))
}
