//! Input that would take any amount of memory or time, tried under a cap on both.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::{BINARY, Finished, Project, distinct, has_namespaces, has_pocl, matrix};

const SPMV: &str = "[[workload]]\nname = 'spmv'\nformats = 'csr'\nrepetitions = 1\nwarmup = 0\n";

/// With 1 GB of address space, 30 seconds of CPU time and 256 open files.
fn capped(project: &Project, arguments: &str) -> Finished {
    let mut command = project.command_of("prlimit");
    command.args(["--as=1000000000", "--cpu=30", "--nofile=256", BINARY]);
    Finished::of(command.args(shlex::split(arguments).unwrap()))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// `start`, and then 4 GB of `filling`.
fn bomb(start: &[u8], filling: &str) -> Vec<u8> {
    [gzip(start), gzip(filling.repeat(4_000_000 / filling.len()).as_bytes()).repeat(1000)].concat()
}

fn tar_header(kind: tar::EntryType) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path("a/notes.txt").unwrap();
    header.set_entry_type(kind);
    header.set_size(4_000_000_000);
    header.set_cksum();
    header.as_bytes().into()
}

fn png_of_side(side: u32) -> Vec<u8> {
    let chunk = |body: &[u8]| {
        let mut sum = flate2::Crc::new();
        sum.update(body);
        [&(body.len() as u32 - 4).to_be_bytes(), body, &sum.sum().to_be_bytes()].concat()
    };
    let header =
        [&b"IHDR"[..], &side.to_be_bytes(), &side.to_be_bytes(), &[8, 0, 0, 0, 0]].concat();
    [b"\x89PNG\r\n\x1a\n".into(), chunk(&header), chunk(b"IDAT\x78\x01"), chunk(b"IEND")].concat()
}

#[test]
fn files_that_promise_or_expand_too_much_get_a_row_that_says_so() {
    let files = [
        ("entries.mtx", matrix("9 9 4000000000").into(), "of host memory; the limit is"),
        ("indices.mtx", matrix("9 9 5000000000").into(), "32-bit indices"),
        ("rows.mtx", matrix("4000000000 9 0").into(), "of host memory; the limit is"),
        ("cols.mtx", matrix("9 4000000000 0").into(), "of host memory"),
        ("short.mtx", matrix("9 9 10000000\n1 1 1").into(), "the file ends early"),
        ("zeros.mtx.gz", bomb(b"", "\0"), "no size line"),
        ("blanks.mtx.gz", bomb(matrix("9 9 9\n").as_bytes(), "% comment\n"), "only 0 entries"),
        ("line.mtx.gz", bomb(matrix("9 9 9\n").as_bytes(), "1"), "too long"),
        (
            "surplus.mtx.gz",
            bomb(matrix("9 9 9\n").as_bytes(), "1 1 1\n"),
            "more entries than the 9",
        ),
        (
            "member.tar.gz",
            bomb(&tar_header(tar::EntryType::Regular), "\0"),
            "the archive holds a file of",
        ),
        (
            "name.tar.gz",
            bomb(&tar_header(tar::EntryType::GNULongName), "a"),
            "a header in the archive",
        ),
        ("wide.png", png_of_side(1_000_000), "limit"),
        ("large.png", png_of_side(20_000), "limit"),
        ("grey.pgm", b"P5 60000 60000 255\n".into(), "limit"),
    ];
    let spec = Project::with_spec(&format!("{SPMV}[[workload]]\nname = 'integral-image'"));
    let project = files
        .iter()
        .fold(spec, |project, (name, bytes, _)| project.file(&format!("in/{name}"), bytes));
    let rows = capped(&project, "spec.toml -b cpu --file in -o -").exits(1).rows();
    for (name, _, reason) in files {
        let row = rows.iter().find(|row| name.starts_with(&format!("{}.", row["input"]))).unwrap();
        assert!(
            ["skipped", "error"].contains(&&*row["status"]) && row["message"].contains(reason),
            "{row:?}"
        );
    }
}

#[test]
fn specs_that_are_too_large_or_deep_are_refused() {
    let dot = |rest: &str| format!("[[workload]]\nname = 'dot'\n{rest}");
    let kernel =
        |rest: &str| dot(&format!("[[workload.kernel]]\nname = 'k'\nbackends = 'cpu'\n{rest}"));
    let (thousand, launch) =
        (format!("{:?}", Vec::from_iter(1..=1000)), "launch = { entry = '@fill' }");
    let range = "{ from = 1, to = 99999, step = 1 }";
    for (spec, reason) in [
        ("#".repeat(2 << 20), "the limit is 1.0 MiB"),
        (dot("sizes = { from = 1, to = '1e9', step = 1 }"), "100000 cases"),
        (dot(&format!("sizes = [{}]", [range; 10_000].join(","))), "100000 cases"),
        (dot(&format!("sizes = {range}\n")).repeat(10_000), "100000 cases"),
        (
            dot(&format!("sizes = {thousand}\nseed = {thousand}\nthreads = {thousand}")),
            "100000 cases",
        ),
        (
            kernel(&format!(
                "tune = {{ A = {thousand}, B = {thousand}, C = {thousand} }}\n{launch}"
            )),
            "100000 cases",
        ),
        (
            kernel(&format!(
                "tune = {{ A = {thousand}, B = {:?} }}\n{launch}",
                Vec::from_iter(0..100)
            ))
            .replace("'dot'", &format!("'dot'\nthreads = {thousand}")),
            "100000 cases",
        ),
        (dot(&format!("sizes = {}", "[".repeat(100_000))), "nested too deep"),
        (dot(&format!("{}a = 1", "a.".repeat(100_000))), "nested too deep"),
        (
            dot(&format!(
                "a = {}1{}",
                format!("{{ {}a = ", "a.".repeat(70)).repeat(70),
                "}".repeat(70)
            )),
            "nested too deep",
        ),
        (kernel(&format!("when = '{}1'\n{launch}", "(".repeat(100_000))), "at most 400 characters"),
        (kernel(&format!("source = '/dev/zero'\n{launch}")), "the limit is 16.0 MiB"),
        (dot("sizes = -1"), "is not a size"),
        (dot("sizes = '2^63'"), "the limit is 2^63 - 1"),
    ] {
        capped(&Project::with_spec(&spec), "spec.toml -b cpu").exits(2).says(reason);
    }
    for (arguments, reason) in [
        ("run /dev/zero", "the limit is"),
        ("inspect /dev/zero", "no size line"),
        ("compare /dev/zero", "is a device"),
    ] {
        capped(&Project::new(), arguments).exits(2).says(reason);
    }
}

#[test]
fn every_workload_skips_or_refuses_the_ends_of_the_sizes() {
    for workload in Project::new().run("list --json").json().as_array().unwrap() {
        for size in [0, 1 << 32, i64::MAX] {
            let spec = format!(
                "[[workload]]\nname = {}\nsizes = {size}\nrepetitions = 1",
                workload["name"]
            );
            let run = capped(&Project::with_spec(&spec), "spec.toml -b cpu --no-peaks -o -");
            match run.status {
                Some(2) => _ = run.says("spec.toml:3"),
                Some(0) => assert!(size == 0 || workload["name"] == "empty-launch", "{spec}"),
                _ => assert_eq!(
                    distinct(&run.exits(1).says("limit").rows(), "status"),
                    ["skipped"],
                    "{spec}"
                ),
            }
        }
    }
}

#[test]
fn a_thousand_matrices_with_bad_ones_among_them_run_to_the_end() {
    let project = (0..1000).fold(Project::with_spec(SPMV), |project, index| {
        let text = match index % 50 {
            0 => "<html>".into(),
            1 => matrix("9 9 2\n1 1 1"),
            2 => matrix("9 9 1\n1 1 1 0").replace("real", "complex"),
            // All at once, their arrays would pass the cap on open files.
            _ => matrix(&format!("9 1000 1\n1 {index} 1")),
        };
        project.file(&format!("in/{index}.mtx"), text)
    });
    let rows = capped(&project, "spec.toml -b cpu --file in --no-peaks -o -").exits(1).rows();
    let count = |status: &str| rows.iter().filter(|row| row["status"] == status).count();
    assert_eq!(["ok", "error", "skipped"].map(count), [940, 40, 20]);
}

const SMALL_AND_LARGE: &str =
    "[[workload]]\nname = 'dot'\nsizes = [1000, '2^25', 2000]\nrepetitions = 1\nbackends = 'cpu'";

/// Checks that only the large problem was skipped, and returns why.
#[track_caller]
fn reason_for_skip(run: Finished) -> String {
    let rows = run.exits(0).rows();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["status"])), ["ok", "skipped", "ok"]);
    rows[1]["message"].clone()
}

#[test]
fn a_problem_past_a_limit_of_the_process_is_skipped_and_the_rest_go_on() {
    let project = Project::with_spec(SMALL_AND_LARGE);
    // The second limit is one page short of an array.
    for (flag, kibibytes) in [("v", 200_000), ("f", 131_068)] {
        let script = format!("ulimit -{flag} {kibibytes} && benchrun spec.toml -o -");
        let reason = reason_for_skip(project.shell(&script));
        assert!(
            reason.contains("needs") && reason.contains(&format!("ulimit -{flag}")),
            "{reason}"
        );
        let figures = Vec::from_iter(reason.split(' ').flat_map(str::parse::<f64>));
        assert_ne!(figures[0], figures[1], "{reason}");
    }
    // No thread has room for its stack.
    let starved = "ulimit -v 900000 && RAYON_NUM_THREADS=999 benchrun spec.toml --only size=1000";
    project.shell(&format!("{starved} --no-peaks")).exits(0);
    project.shell("ulimit -v 99000 && benchrun devices").says("than the 96.7 MiB of ulimit -v");
}

#[test]
fn a_run_that_lacks_memory_keeps_the_report_of_one_that_had_it() {
    let project = Project::with_spec(&SMALL_AND_LARGE.replace("2^25", "2^23"));
    project.run("spec.toml -o out.csv").exits(0);
    let (earlier, starved) =
        (project.read("out.csv"), "ulimit -v 150000 && benchrun spec.toml --no-peaks -o out.csv");
    project.shell(starved).exits(0).says("kept the earlier out.csv");
    project.shell(starved).exits(0);
    assert_eq!(project.shell("cat history/*Z.csv").stdout, earlier);
}

/// Runs a script in which `folder` is an empty file system of this size.
fn with_mount(project: Project, folder: &str, size: &str, script: &str) -> Finished {
    let script =
        format!("mkdir -p {folder} && mount -t tmpfs -o size={size} none {folder}\n{script}");
    project.file("inside.sh", script).shell("unshare --map-root-user --mount bash -e inside.sh")
}

#[test]
fn the_limit_of_a_control_group_is_kept_to() {
    if has_namespaces() {
        let script = "echo 200000000 > /sys/fs/cgroup/memory.max && benchrun spec.toml -o -";
        let run = with_mount(Project::with_spec(SMALL_AND_LARGE), "/sys/fs/cgroup", "1m", script);
        assert!(reason_for_skip(run).contains("the limit is 190.7 MiB (the control group's)"));
    }
}

#[test]
fn a_full_kernel_cache_is_replaced_or_named() {
    if has_namespaces() && has_pocl() {
        let run = |temporary: &str| {
            let script = format!(
                "cat /dev/zero > full/filling || true\n\
                 POCL_CACHE_DIR=$PWD/full TMPDIR=$PWD/{temporary} benchrun check spec.toml -b opencl"
            );
            let project = Project::with_spec("[[workload]]\nname = 'empty-launch'");
            with_mount(project, "full", "64k", &script)
        };
        run(".").exits(0);
        run("full").exits(1).says("kernel cache").says("POCL_CACHE_DIR");
    }
}

#[test]
fn more_threads_than_cpus_run_or_are_skipped() {
    let spec = SMALL_AND_LARGE.replace("[1000, '2^25', 2000]", "'2^20'\nthreads = [1, 4096, 64]");
    let reason = reason_for_skip(Project::with_spec(&spec).run("spec.toml -o -"));
    assert!(reason.contains("lower `threads`"), "{reason}");
}
