//! Input files are read as their makers meant them, or refused with a reason that helps.

use std::fs::File;

use crate::support::{Project, distinct, matrix};

const SPMV: &str = "[[workload]]\nname = 'spmv'\nformats = 'csr'\nrepetitions = 1\n";

#[test]
fn a_matrix_in_a_foreign_format_is_named_with_a_way_to_convert_it() {
    let boeing = "A title\n  3  1  1  1\nRUA    2    2    2    0\n(3I5) (2I5) (2E15.8)\n";
    let files: [(_, &[u8], _); 6] = [
        ("a.mtx.bz2", b"BZh91AY&SY", ["bzip2", "bunzip2"]),
        ("b.mtx.xz", b"\xfd7zXZ\0\0\x04", ["with xz", "unxz"]),
        ("c.mtx.zst", b"\x28\xb5\x2f\xfd\x24", ["Zstandard", "zstd -d"]),
        ("d.mat", b"MATLAB 5.0 MAT-file", ["a MATLAB file", "loadmat"]),
        ("e.mat", b"MATLAB 7.3 MAT-file", ["version 7.3", "-v7"]),
        ("f.rua", boeing.as_bytes(), ["Harwell-Boeing", "hb_read"]),
    ];
    let mut project = Project::with_spec(SPMV).file("in/a.mtx", matrix("2 2 1\n1 2 3"));
    for (name, bytes, [format, advice]) in files {
        project = project.file(&format!("in/{name}"), bytes);
        project.run(&format!("inspect in/{name}")).exits(2).says(format).says(advice);
    }
    // A packed file that is there unpacked too gets no row of its own.
    let rows = project.run("spec.toml -b cpu --file in -o -").exits(0).rows();
    assert_eq!(distinct(&rows, "input"), ["a", "b", "c", "d", "e", "f"]);
    for (row, (.., [format, _])) in rows.iter().zip(files).skip(1) {
        assert!(row["status"] == "skipped" && row["message"].contains(format), "{row:?}");
    }
}

#[test]
fn a_stream_is_never_waited_for() {
    let project = Project::with_spec(&format!("{SPMV}[[workload]]\nname = 'canny'"))
        .file("in/a.mtx", matrix("2 2 1\n1 2 3"));
    project.shell("mkfifo in/pipe.mtx in/pipe.png").exits(0);
    let rows = project.run("spec.toml -b cpu --file in -o -").exits(0).rows();
    assert_eq!(distinct(&rows, "status"), ["ok", "skipped"]);
    assert!(rows[1..].iter().all(|row| row["message"].contains("cannot be read twice")));
    for command in ["spec.toml -b cpu --file <(cat in/a.mtx)", "run spec.toml --file in/pipe.png"] {
        project.shell(&format!("benchrun {command}")).exits(2).says("cannot be read twice");
    }
}

#[test]
fn an_integral_image_has_the_stored_levels_and_says_when_its_sums_wrap() {
    let levels = |side: usize, white: u16| {
        let pixels = white.to_be_bytes().repeat(side * side);
        [format!("P5 {side} {side} {white}\n").into_bytes(), pixels].concat()
    };
    let spec = "[[workload]]\nname = 'integral-image'\ntypes = 'u32'\nrepetitions = 1";
    let project = Project::with_spec(spec)
        .file("camera.pgm", levels(3, 4095))
        .file("bright.pgm", levels(257, 65535));
    let rows = project.run("spec.toml -b cpu --file camera.pgm --dump dump -o -").exits(0).rows();
    assert!(!rows[0]["message"].contains("wrap"), "{rows:?}");
    let sums = glob::glob(project.path("dump/*/*.got.npy").to_str().unwrap()).unwrap().next();
    let sums = npyz::NpyFile::new(File::open(sums.unwrap().unwrap()).unwrap()).unwrap();
    assert_eq!(sums.into_vec::<u32>().unwrap().last(), Some(&(9 * 4095)));

    let rows = project.run("spec.toml -b cpu --file bright.pgm -o -").exits(0).rows();
    assert!(rows[0]["status"] == "ok" && rows[0]["message"].contains("wrap around"), "{rows:?}");
}

#[test]
fn a_solve_with_the_identity_says_so_and_has_no_winner() {
    let project = Project::with_spec("[[workload]]\nname = 'sptrsv'\nrepetitions = 9")
        .file("lower.mtx", matrix("3 3 5\n1 2 0\n1 1 2\n2 2 2\n3 3 2\n3 1 5"));
    project.run("spec.toml -b cpu --file lower.mtx -o out.csv").exits(0);
    let rows = project.rows("out.csv");
    assert_eq!(distinct(&rows, "status"), ["unchecked"]);
    assert!(rows.iter().all(|row| row["message"].contains("L is the identity")));
    assert!(!project.run("compare out.csv").stdout.contains("fastest"));
}

#[test]
fn rows_that_are_numbered_without_a_heading_give_the_same_comparison() {
    let report = include_str!("fixtures/report-1.csv");
    let numbered = report.lines().enumerate().map(|(number, line)| match number {
        0 => format!("{line}\n"),
        _ => format!("\"{number}\",{line}\n"),
    });
    let project = Project::new().file("a.csv", report).file("b.csv", String::from_iter(numbered));
    let [plain, numbered] = ["a", "b"].map(|it| project.run(&format!("compare {it}.csv")).exits(0));
    assert_eq!(plain.stdout, numbered.stdout);
}
