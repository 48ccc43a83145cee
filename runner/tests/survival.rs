//! Interrupts and kills lose no finished work.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand_chacha::rand_core::{Rng, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Finished, Project, Row, distinct, has_pocl};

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
    project.run("spec.toml -b cpu -o out.csv --set rounds=1").exits(0);
    let earlier = project.read("out.csv");
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for turn in 0..20 {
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
        // A run that has just been waited for cannot be signalled.
        if run.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&run), [Signal::KILL, Signal::TERM][turn % 2]).unwrap();
        }
        run.wait().unwrap();
        wait_until("the workers die", || processes_in(&project) == 0);
        let kept =
            files_like(&project, "history/*Z.csv").into_iter().chain([project.path("out.csv")]);
        assert!(kept.flat_map(fs::read_to_string).any(|text| text == earlier));
    }
    project.run("spec.toml -b cpu -o out.csv --resume").exits(0);
    assert_eq!(outcomes(&project.rows("out.csv")), outcomes(&alone));
    assert_eq!(project.rows("out.samples.csv").len(), 16 * 80);
    assert!(!project.path(JOURNAL).exists());
}

#[test]
fn an_interrupt_reports_the_rounds_done_and_a_second_run_is_refused() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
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
    // Each kernel has a problem of its own, so the first is saved while the second hangs.
    let workload = |name: &str, seed: u32| {
        format!(
            "[[workload]]\nname = 'empty-launch'\nseed = {seed}\nrepetitions = 1\nkernels = []\n\
             [[workload.kernel]]\nname = '{name}'\nsource = '{name}.cl'\n\
             launch = {{ entry = 'k', args = ['result'] }}\n"
        )
    };
    let project = Project::with_spec(&(workload("first", 1) + &workload("second", 2)))
        .file(
            "first.cl",
            "#include \"value.h\"\n__kernel void k(__global T *result) { *result = VALUE; }",
        )
        .file("value.h", "#define VALUE 1")
        .file(
            "second.cl",
            "__kernel void k(__global volatile T *result) { for (;;) *result = 1; }",
        );
    let mut run = start(&project, "spec.toml -o out.csv");
    wait_until("the first kernel has passed", || journal_bytes(&project) > 100);
    sleep(Duration::from_secs(1));
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("the worker dies", || processes_in(&project) == 0);

    let project = project
        .file("value.h", "#define VALUE 2")
        .file("second.cl", "__kernel void k(__global T *result) { *result = 1; }");
    project.run("spec.toml -o out.csv --resume").exits(1);
    assert_eq!(distinct(&project.rows("out.csv"), "status"), ["wrong", "ok"]);
}

/// Starts a run, and sends it SIGTERM once its journal has this many bytes.
fn interrupt_at(project: &Project, arguments: &str, journal: &str, bytes: u64) -> Finished {
    let mut command = project.command(arguments);
    let run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let has_grown = || project.path(journal).metadata().is_ok_and(|found| found.len() >= bytes);
    wait_until("the journal grows", has_grown);
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    Finished::from(run.wait_with_output().unwrap()).exits(130)
}

fn files_like(project: &Project, pattern: &str) -> Vec<PathBuf> {
    glob::glob(project.path(pattern).to_str().unwrap()).unwrap().flatten().collect()
}

#[test]
fn an_interrupted_run_keeps_the_earlier_report_and_its_journal_outlives_a_fresh_start() {
    let (project, long) = (Project::with_spec(SPEC), "spec.toml -b cpu -o out.csv");
    let short = format!("{long} --set rounds=1");
    project.run(&short).exits(0);
    let earlier = [project.read("out.csv"), project.read("out.samples.csv")];
    interrupt_at(&project, long, JOURNAL, 8000).says("out.csv stays").says("out.partial.csv");
    assert_eq!([project.read("out.csv"), project.read("out.samples.csv")], earlier);
    let run_id = distinct(&project.rows("out.partial.csv"), "run_id");

    let fresh = project.run(&short).exits(0).says("are kept in .out.csv.");
    let earlier = project.read("out.csv");
    project.shell(fresh.stderr.lines().find(|line| line.contains("mv --")).unwrap()).exits(0);
    project.run(&format!("{long} --resume")).exits(0).says("kept the earlier out.csv as history/");
    assert_eq!(distinct(&project.rows("out.csv"), "run_id"), run_id);
    let kept = files_like(&project, "history/*Z.csv");
    assert_eq!(fs::read_to_string(&kept[0]).unwrap(), earlier);
    assert!(files_like(&project, "*.partial.*").is_empty());
}

#[test]
fn a_finished_spec_is_not_run_again_when_a_later_one_resumes() {
    let project = Project::with_spec(SPEC).file("first.toml", SPEC.replace("= 40", "= 1"));
    let arguments = "first.toml spec.toml -b cpu";
    interrupt_at(&project, arguments, "reports/.spec.csv.journal", 1000).says("add --resume");
    let first = project.read("reports/first.csv");
    project.run(&format!("{arguments} --resume")).exits(0);
    assert_eq!(project.read("reports/first.csv"), first);
    assert!(project.rows("reports/spec.csv").iter().all(|row| row["status"] != "interrupted"));
    assert!(files_like(&project, "reports/*.journal").is_empty());
    assert!(!project.path("reports/history").exists());
}

/// The reference of the second problem takes minutes, and the run would be given up for lost.
#[test]
#[ignore = "it waits for a line of progress"]
fn a_long_reference_shows_progress_and_stops_with_the_times_and_failures_so_far() {
    let wrong = "[[workload.kernel]]\nname = 'idle'\nbackends = 'cpu'\n\
                 launch = { entry = '@copy', args = ['z', 'x'] }";
    let spec = format!(
        "repetitions = 3\n[[workload]]\nname = 'map-square'\nsizes = 100\n{wrong}\n\
         [[workload]]\nname = 'matmul'\nsizes = 5000"
    );
    let project = Project::with_spec(&spec).variable("RAYON_NUM_THREADS", "1");
    let mut command = project.command("spec.toml -b cpu -o out.csv");
    let log = fs::File::create(project.path("log")).unwrap();
    let mut run = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
    wait_until("progress is shown", || project.read("log").contains("checking: matmul"));
    let log = project.read("log");
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    assert!(log.starts_with("wrong: cpu:0 idle") && log.contains("\nprogress: "), "{log}");
    assert_eq!(run.wait().unwrap().code(), Some(130));
    let rows = project.rows("out.csv");
    assert_eq!(distinct(&rows, "status"), ["ok", "wrong", "interrupted"]);
    assert_eq!(rows[0]["samples"], "3");
    wait_until("the reference is given up", || processes_in(&project) == 0);
}

/// A process that cannot allocate aborts, so that signal stands in for a wrong estimate of memory.
#[test]
fn a_problem_that_runs_out_of_memory_twice_is_skipped_and_the_rest_go_on() {
    let spec = "repetitions = 1\n[[workload]]\nname = 'matmul'\nsizes = [4000, 10]";
    let project = Project::with_spec(spec);
    let mut run = start(&project, "spec.toml -b cpu -o out.csv");
    let mut killed = Vec::new();
    // Workers are other programs, and only the copy that makes the inputs grows this large.
    let is_at_work = |child: &&str| {
        let pages = fs::read_to_string(format!("/proc/{child}/statm")).unwrap_or_default();
        pages.split(' ').nth(1).is_some_and(|resident| resident.parse::<u32>().unwrap() > 15_000)
    };
    wait_until("two copies have been ended", || {
        let children =
            fs::read_to_string(format!("/proc/{0}/task/{0}/children", run.id())).unwrap();
        for child in children.split_whitespace().filter(is_at_work) {
            let child = Pid::from_raw(child.parse().unwrap()).unwrap();
            if !killed.contains(&child) {
                kill_process(child, Signal::ABORT).unwrap();
                killed.push(child);
            }
        }
        killed.len() == 2
    });
    assert_eq!(run.wait().unwrap().code(), Some(0));
    let rows = project.rows("out.csv");
    assert_eq!(distinct(&rows, "status"), ["skipped", "ok"]);
    assert!(rows[0]["message"].contains("host memory ran out"), "{rows:?}");
}
