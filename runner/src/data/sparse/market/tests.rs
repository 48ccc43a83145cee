use std::fmt::Write as _;
use std::io::Write as _;

use proptest::prelude::*;

use super::*;

fn dense(text: &str) -> Result<Vec<Vec<f64>>, String> {
    let matrix = parse(&mut text.as_bytes());
    matrix
        .map(|matrix| matrix.dense())
        .map_err(|fault| format!("line {}: {}", fault.line.unwrap(), fault.message))
}

fn of_kind(kind: &str, rest: &str) -> Result<Vec<Vec<f64>>, String> {
    dense(&format!("%%MatrixMarket matrix {kind}\n{rest}"))
}

#[test]
fn each_form_is_expanded() {
    for (kind, rest, expected) in [
        ("coordinate real symmetric", "2 2 2\n1 1 3\n2 1 5\n", [[3.0, 5.0], [5.0, 0.0]]),
        ("coordinate integer skew-symmetric", "2 2 1\n2 1 5", [[0.0, -5.0], [5.0, 0.0]]),
        ("coordinate pattern general", "2 2 3\n1 2\n2 2\n1 2\n", [[0.0, 2.0], [0.0, 1.0]]),
        (
            "coordinate real general",
            "2 2 1\n2.0e0 1.0 -1.5D+01 % note\n",
            [[0.0, 0.0], [-15.0, 0.0]],
        ),
        ("coordinate real symmetric", "2 2 2\n1 2 3\n1 2 2\n", [[0.0, 5.0], [5.0, 0.0]]),
        (
            "coordinate unsigned-integer general",
            "2 2 1\n2 1 4294967295",
            [[0.0, 0.0], [4294967295.0, 0.0]],
        ),
        ("array real general", "2 2\n1\n2\n3\n4\n", [[1.0, 3.0], [2.0, 4.0]]),
        ("array real symmetric", "2 2\n1\n2\n3\n", [[1.0, 2.0], [2.0, 3.0]]),
        ("array real skew-symmetric", "2 2\n7\n", [[0.0, -7.0], [7.0, 0.0]]),
    ] {
        assert_eq!(of_kind(kind, rest).unwrap(), expected, "{kind}");
    }
}

#[test]
fn faults_give_their_line_and_cause() {
    for (rest, expected) in [
        ("3 3 1\n\n4 1 1\n", "line 4: row 4 is past the 3 rows"),
        ("3 3 1\n1 0 1\n", "line 3: column index 0, but"),
        ("3 3 2\n1 1 1\n2 2", "line 4: the entry ends before its value"),
        ("3 3 1\n1 1 1\n2 2 2\n", "line 4: more entries than the 1 declared"),
        (
            "3 3 2\n1 1 1\n",
            "line 3: the file ends early: 2 entries declared on line 2 and 1 present",
        ),
        ("3 3 1\n1 1 1,5\n", "line 3: the value `1,5` is not a number; fields"),
        ("3 3 1\n1 1 nan\n", "line 3: the value `nan` is not finite"),
        ("3 3 1\n1 1 1 0\n", "line 3: `0` is left over"),
        ("3 3\n", "line 2: the size line should give rows, columns and entries"),
        ("9 9 5000000000\n", "line 2: the header promises 9x9 with 5000000000 entries; the limit"),
    ] {
        let message = of_kind("coordinate real general", rest).unwrap_err();
        assert!(message.starts_with(expected), "{message}");
    }
    assert!(of_kind("coordinate complex general", "").unwrap_err().contains("is complex"));
    assert!(dense("My matrix\n").unwrap_err().starts_with("line 1: not a Matrix Market banner"));
}

#[test]
fn an_entry_in_both_triangles_is_refused_with_both_lines() {
    let scattered = "3 3 3\n2 1 1\n% a comment\n\n1 3 1\n3 2 1\n";
    assert_eq!(of_kind("coordinate real symmetric", scattered).unwrap()[0], [0.0, 1.0, 1.0]);
    // The filling spans several pieces of text.
    let filling = "2 1 1\n\n".repeat(50_000);
    let rest = format!("3 3 50004\n{filling}1 3 1\n%\n3 2 1\n3 1 1\n1 2 1\n");
    for kind in ["coordinate real symmetric", "coordinate real skew-symmetric"] {
        let message = of_kind(kind, &rest).unwrap_err();
        let start = "line 100006: this repeats the entry of line 100003 across the diagonal";
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn lines_are_counted_across_blocks() {
    let rest = format!("1 1 1500001\n{}1 2 1\n", "1 1 0.5\n".repeat(1_500_000));
    assert!(
        of_kind("coordinate real general", &rest)
            .unwrap_err()
            .starts_with("line 1500003: column 2")
    );
    assert_eq!(
        of_kind("coordinate real general", &rest.replace("1 2 1", "1 1 1")).unwrap(),
        [[750_001.0]]
    );
}

#[test]
fn endless_text_is_refused() {
    for (start, filler) in [("", b'\n'), ("2 2 1\n", b'\n'), ("2 2 1\n", b'1')] {
        let start = format!("%%MatrixMarket matrix coordinate real general\n{start}");
        let mut text = io::BufReader::new(io::Read::chain(start.as_bytes(), io::repeat(filler)));
        assert!(parse(&mut text).is_err());
    }
}

#[test]
fn compressed_files_and_archives_give_the_main_matrix() {
    let text = |value| format!("\u{feff}%%MatrixMarket matrix array real general\n1 1\n{value}\n");
    let archive = |members: &[(&str, i32)]| {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, value) in members {
            let mut header = tar::Header::new_gnu();
            header.set_size(text(*value).len() as u64);
            archive.append_data(&mut header, name, text(*value).as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let read_zipped = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        let mut zip = flate2::write::GzEncoder::new(
            std::fs::File::create(&path).unwrap(),
            Default::default(),
        );
        zip.write_all(bytes).and_then(|()| zip.try_finish()).unwrap();
        read(&path).map(|matrix| matrix.values.get(0)).map_err(|failure| failure.message)
    };
    assert_eq!(read_zipped("a.MTX.GZ", text(1).as_bytes()), Ok(1.0));
    assert_eq!(read_zipped("a.tar.gz", &archive(&[("m/m_b.mtx", 1), ("m/m.mtx", 2)])), Ok(2.0));
    assert_eq!(read_zipped("b.tar.gz", &archive(&[("notes.txt", 1), ("x.mtx", 3)])), Ok(3.0));
    assert!(
        read_zipped("c.tar.gz", &archive(&[("x.mtx", 1), ("y.mtx", 2)]))
            .unwrap_err()
            .contains("several")
    );
    assert!(read_zipped("zipped.mtx", text(1).as_bytes()).unwrap_err().contains("gzip data"));
}

proptest! {
    #![proptest_config(crate::base::seeded())]

    #[test]
    fn spacing_case_and_line_ends_change_nothing(
        (rows, cols, entries) in crate::data::sparse::csr::tests::entries(),
        gap in "[ \t]{1,3}",
        end in " ?\r?\n(\r?\n|% note\n)?",
    ) {
        let mut text = format!("{end} %%MATRIXMARKET{gap}Matrix Coordinate REAL general{end}{rows}{gap}{cols} {}", entries.len());
        for entry in &entries {
            write!(text, "{end}{gap}{}{gap}{} {:+e}", entry.row + 1, entry.col + 1, entry.value).unwrap();
        }
        prop_assert_eq!(dense(&text), Ok(Csr::from_entries(rows, cols, vec![entries]).dense()));
    }

    #[test]
    fn any_body_gives_a_matrix_or_a_line(kind in "(coordinate|array) (real|pattern) (general|symmetric|skew-symmetric)", body in "[0-3] [0-3]( [0-3])?\n[-0-4.e%é \n]{0,30}") {
        prop_assert!(of_kind(&kind, &body).err().is_none_or(|message| !message.starts_with("line 0")));
    }
}
