//! `--against`, which times a spec's kernels beside an earlier revision of them.

use crate::support::{Finished, Project, Row, distinct, has_pocl};

const SPEC: &str = "[[workload]]\nname = 'map-square'\nsizes = 20000\nbackends = ['cpu', 'opencl']\nkernels = 'native'\n\
                    [[workload.kernel]]\nname = 'mine'\nsource = 'square.cl'\nflags = '-I../include'\n\
                    launch = { entry = 'square', args = ['n', 'x', 'z'] }\n";

const SOURCE: &str = "#include <knobs.h>
kernel void square(long n, global const T *x, global volatile T *z) {
  for (int pass = 0; pass < PASSES; pass++)
    for (long i = 0; i < n; i++) z[i] = x[i] * x[i] + ERROR;
}";

const GATE: &str = "bench/spec.toml --against HEAD --fail-on-regression -o out.csv";

fn knobs(passes: u32, error: u32) -> String {
    format!("#define PASSES {passes}\n#define ERROR {error}\n")
}

fn git(project: &Project, arguments: &str) -> String {
    let identity = ["-c", "user.name=benchrun", "-c", "user.email=benchrun@example.invalid"];
    Finished::of(project.command_of("git").args(identity).args(arguments.split(' ')))
        .exits(0)
        .stdout
}

fn sources(project: Project, folder: &str, knobs: &str) -> Project {
    project
        .file(&format!("{folder}/bench/spec.toml"), SPEC)
        .file(&format!("{folder}/bench/square.cl"), SOURCE)
        .file(&format!("{folder}/include/knobs.h"), knobs)
}

/// Returns a repository whose header is `before` in its commit, and `after` in its working tree.
fn edited(before: &str, after: &str) -> Project {
    let project = sources(Project::new(), ".", before);
    for arguments in ["init -q", "add .", "commit -q -m before"] {
        git(&project, arguments);
    }
    project.file("include/knobs.h", after)
}

#[test]
fn a_slower_header_trips_the_gate_in_the_run_and_in_its_report() {
    if !has_pocl() {
        return;
    }
    let (project, named) =
        (edited(&knobs(1, 0), &knobs(20, 0)), "mine on map-square uniform 20000 f32: slower");
    project.run(GATE).exits(1).says("failed: 1 regression").says(named);
    project
        .run("compare out.csv --fail-on-regression")
        .exits(1)
        .says("failed: 1 regression")
        .says(named);

    let rows = project.rows("out.csv");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["revision"])), ["", "", "HEAD"]);
    assert_eq!(distinct(&rows, "commit"), [git(&project, "rev-parse HEAD").trim()]);
    let ids = |rows: &[Row]| distinct(rows, "case_id");
    let plain = project.run("bench/spec.toml -o - --set repetitions=1").exits(0).rows();
    assert_eq!((&ids(&rows)[..2], ids(&rows).len()), (&ids(&plain)[..], 3));
    project.run("bench/spec.toml --against HEAD -o - --set repetitions=1").exits(0);
}

#[test]
fn the_gate_minds_a_kernel_that_broke_but_no_mended_one_and_no_faster_rival() {
    if has_pocl() {
        edited(&knobs(1, 0), &knobs(1, 1)).run(GATE).exits(1).says("was ok, now wrong");
        edited(&knobs(1, 1), &knobs(1, 0)).run(GATE).exits(0).says("--against=HEAD");
        let improved = edited(&knobs(200, 0), &knobs(10, 0));
        improved.run(GATE).exits(0).says("faster");
        improved.run("compare out.csv --fail-on-regression").exits(0);
    }
}

#[test]
fn only_the_strict_gate_trips_on_too_little_evidence() {
    if has_pocl() {
        let project = edited(&knobs(1, 0), &knobs(1, 0));
        project.run(&format!("{GATE} --set rounds=1")).exits(0);
        project
            .run(&format!("{GATE} --set rounds=1 --fail-on-inconclusive"))
            .exits(1)
            .says("f32: inconclusive");
    }
}

#[test]
fn a_folder_serves_as_a_revision_with_its_own_tables() {
    if has_pocl() {
        let project = sources(sources(Project::new(), ".", &knobs(1, 0)), "old", &knobs(1, 0));
        let project = project.file(
            "bench/spec.toml",
            SPEC.replace("launch = {", "launch.repeat = 30\nlaunch.launch = {"),
        );
        project
            .run(&GATE.replace("HEAD", "old"))
            .exits(1)
            .says("times as long as opencl:0 mine @old");
        assert_eq!(distinct(&project.rows("out.csv"), "commit"), [""]);
    }
}

#[test]
fn a_revision_that_cannot_serve_is_refused_before_anything_runs() {
    let project = edited(&knobs(1, 0), &knobs(1, 0))
        .file("bench/new.toml", SPEC)
        .file("bench/spec.toml", SPEC.replace("'mine'", "'renamed'"))
        .file("plain.toml", "[[workload]]\nname = 'dot'");
    for (arguments, complaint) in [
        ("bench/spec.toml --against nowhere", "the repository has no such commit"),
        ("bench/new.toml --against HEAD", "cannot read bench/new.toml as of HEAD"),
        (
            "bench/spec.toml --against HEAD",
            "none of the kernels in bench/spec.toml has the same name",
        ),
        ("plain.toml --against HEAD", "has no [[workload.kernel]]"),
        ("bench/spec.toml --fail-on-regression", "add --against REV"),
    ] {
        project.run(arguments).exits(2).says(complaint);
    }
}
