//! Interrupts, kills and outputs that cannot be written lose no finished work.

use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand_chacha::rand_core::{Rng, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, Row, distinct, has_pocl};

/// Long enough to be caught in the middle.
const SPEC: &str = "rounds = 40\nrepetitions = 80\n[[workload]]\nname = 'spmv'\nsizes = [300, 3000]\n[[workload]]\nname = 'sptrsv'\nsizes = '9x5'";
const JOURNAL: &str = ".out.csv.journal";

fn start(project: &Project, arguments: &str) -> Child {
    project.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        sleep(Duration::from_millis(1));
    }
}

fn journal_bytes(project: &Project) -> u64 {
    project.path(JOURNAL).metadata().map_or(0, |found| found.len())
}

/// The processes whose current folder is the project's.
fn processes_in(project: &Project) -> usize {
    let folder = project.path("").canonicalize().unwrap();
    glob::glob("/proc/[0-9]*/cwd")
        .unwrap()
        .flatten()
        .filter(|link| link.read_link().is_ok_and(|target| target == folder))
        .count()
}

fn outcomes(rows: &[Row]) -> Vec<[String; 6]> {
    rows.iter()
        .map(|row| {
            ["case_id", "status", "message", "samples", "rounds", "error_ratio"]
                .map(|column| row[column].clone())
        })
        .collect()
}

#[test]
fn a_run_killed_twenty_times_ends_with_the_rows_of_one_left_alone() {
    let project = Project::with_spec(SPEC);
    let alone = project.run("spec.toml -b cpu -o -").exits(0).rows();
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..20 {
        // The moments are set by the journal's growth, so they are spread on a machine of any
        // speed.
        let (target, mut run) = (
            journal_bytes(&project) + random.next_u64() % 1200,
            start(&project, "spec.toml -b cpu -o out.csv --resume"),
        );
        wait_until("the journal grows", || {
            journal_bytes(&project) >= target || run.try_wait().unwrap().is_some()
        });
        sleep(Duration::from_micros(random.next_u64() % 500));
        run.kill().and_then(|()| run.wait()).unwrap();
        wait_until("the workers die", || processes_in(&project) == 0);
    }
    project.run("spec.toml -b cpu -o out.csv --resume").exits(0);
    assert_eq!(outcomes(&project.rows("out.csv")), outcomes(&alone));
    assert_eq!(project.rows("out.samples.csv").len(), 16 * 80);
    assert!(!project.path(JOURNAL).exists());
}

#[test]
fn an_interrupt_reports_the_rounds_done_and_a_second_run_is_refused() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = Project::with_spec(&SPEC.replace("= 40", "= 9999").replace("= 80", "= 9999"));
        let mut run = start(&project, "spec.toml -b cpu -o out.csv");
        wait_until("some rounds are done", || journal_bytes(&project) > 8000);
        project.run("spec.toml -b cpu -o out.csv").exits(2).says("another run is writing out.csv");
        kill_process(Pid::from_child(&run), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), Some(130));
        project.run("merge out.csv -o -").exits(1).says("interrupted cases in out.csv");
        let rows = project.rows("out.csv");
        assert!(
            rows[0]["message"].contains("of 9999 rounds") && !rows[0]["median_s"].is_empty(),
            "{:?}",
            rows[0]
        );
    }
}

#[test]
fn an_edited_header_is_not_resumed_and_a_hung_worker_dies_with_the_runner() {
    if !has_pocl() {
        return;
    }
    let kernel = |name: &str, entry: &str| {
        format!(
            "[[workload.kernel]]\nname = '{name}'\nsource = '{name}.cl'\nlaunch = {{ entry = '{entry}', args = ['result'] }}\n"
        )
    };
    let project = Project::with_spec(&format!(
        "[[workload]]\nname = 'empty-launch'\nrepetitions = 1\nkernels = []\n{}{}",
        kernel("first", "k"),
        kernel("second", "k")
    ))
    .file(
        "first.cl",
        "#include \"value.h\"\n__kernel void k(__global T *result) { *result = VALUE; }",
    )
    .file("value.h", "#define VALUE 1")
    .file("second.cl", "__kernel void k(__global volatile T *result) { for (;;) *result = 1; }");
    let mut run = start(&project, "spec.toml -o out.csv");
    wait_until("the first kernel has passed", || journal_bytes(&project) > 100);
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("the worker dies", || processes_in(&project) == 0);

    let project = project
        .file("value.h", "#define VALUE 2")
        .file("second.cl", "__kernel void k(__global T *result) { *result = 1; }");
    project.run("spec.toml -o out.csv --resume").exits(1);
    assert_eq!(distinct(&project.rows("out.csv"), "status"), ["wrong", "ok"]);
}

#[test]
fn a_report_that_cannot_be_written_is_found_early_and_the_last_stays_whole() {
    let project =
        Project::with_spec(&SPEC.replace("[300, 3000]", "{ from = 1, to = 3000, step = 1 }"))
            .file("out.csv", "the last report");
    let mut limited = project.command_of("bash");
    limited.args([
        "-c",
        "ulimit -f 16384 && exec \"$0\" spec.toml -b cpu -o out.csv",
        crate::support::BINARY,
    ]);
    crate::support::Finished::of(&mut limited)
        .exits(2)
        .says("cannot write the report out.csv: File too large");
    assert_eq!(project.read("out.csv"), "the last report");
    project
        .run("spec.toml -b cpu --only size=1 --set repetitions=1 -o /dev/full")
        .exits(1)
        .says("No space left on device");
}
