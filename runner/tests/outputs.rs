//! No command destroys a file of the user's.

use std::fs;

use crate::support::{Project, distinct, matrix, npy, rows};

const SPEC: &str = "[[workload]]\nname = 'dot'\nsizes = 10\nrepetitions = 1\nbackends = 'cpu'\n";

#[test]
fn a_file_of_another_kind_is_never_written_over() {
    let files = [
        ("spec.toml", SPEC.into()),
        ("kernel.cl", "__kernel void k() {}".into()),
        ("a.mtx", matrix("1 1 0")),
        ("matrix", matrix("1 1 0")),
        ("costs.csv", "item,price\ngpu,30000\n".into()),
        ("index.html", "<!DOCTYPE html>\n<p>My own page".into()),
        ("mine.samples.csv", "patient,weight\n".into()),
    ];
    let project = files.iter().fold(Project::new(), |all, (name, text)| all.file(name, text));
    project.run("spec.toml -o out.csv").exits(0);
    project.shell("ln -s kernel.cl link.csv && ln a.mtx twin.html").exits(0);
    let report = project.read("out.csv");
    for command in ["spec.toml", "check spec.toml", "merge out.csv", "report out.csv"] {
        for name in files.iter().map(|file| file.0).chain(["link.csv", "twin.html", "new.pdf"]) {
            project.run(&format!("{command} -o {name}")).exits(2);
        }
    }
    project.run("spec.toml -o mine.csv").exits(2).says("mine.samples.csv exists and is not");
    project.run("report out.csv -o out.csv").exits(2).says("ends in .html");
    project.run("merge out.csv -o ./out.csv").exits(2).says("one of the reports to merge");
    files.iter().for_each(|(name, text)| assert_eq!(&project.read(name), text));
    assert!(project.read("out.csv") == report && !project.path("new.pdf").exists());

    for command in ["spec.toml -o out.csv", "report out.csv -o a.html", "man pages"].repeat(2) {
        project.run(command).exits(0);
    }
    project.file("pages/benchrun.1", "My notes").run("man pages").exits(2).says("left alone");
}

#[test]
fn a_dump_does_not_replace_the_arrays_that_the_spec_reads() {
    let spec = |x: &str| {
        format!(
            "[[workload]]\nname = 'custom'\nlabel = 'copy'\ninputs = {{ x = {{ file = '{x}' }} }}\n\
             outputs = {{ z = {{ shape = ['n'], expected = '{x}' }} }}\ntolerance = 1e-6\n\
             [[workload.kernel]]\nname = 'k'\nbackends = 'cpu'\n\
             launch = {{ entry = '@copy', args = ['z', 'x'] }}"
        )
    };
    let project = Project::with_spec(&spec("x.npy")).file("x.npy", npy(&[1.0, 2.0]));
    project.run("check spec.toml -b cpu --dump dump").exits(0);
    let case = fs::read_dir(project.path("dump")).unwrap().next().unwrap().unwrap().file_name();
    let project = project.file("spec.toml", spec(&format!("dump/{}/x.npy", case.display())));
    project.run("check spec.toml -b cpu --dump dump").exits(2).says("which the spec reads");
}

#[test]
fn what_is_not_a_regular_file_is_written_as_a_stream() {
    let project = Project::with_spec(SPEC).file("log", "before\n");
    let run = "benchrun spec.toml --no-peaks -o";
    for script in [
        format!("{run} /dev/stdout >> log"),
        format!("{run} /dev/stdout | cat >> log"),
        format!("{run} /dev/fd/3 3>> log"),
        format!("{run} >(cat >> log) && wait $!"),
        format!("mkfifo pipe && {{ cat pipe >> log & {run} pipe && wait $! && test -p pipe; }}"),
    ] {
        let before = project.read("log");
        project.shell(&script).exits(0);
        let added = rows(project.read("log").strip_prefix(&before).unwrap());
        assert_eq!(distinct(&added, "status"), ["ok"], "{script}");
    }
    let mut names = Vec::from_iter(fs::read_dir(project.path("")).unwrap().flatten());
    names.retain(|it| !["log", "pipe", "spec.toml"].contains(&it.file_name().to_str().unwrap()));
    assert!(names.is_empty(), "{names:?}");
    project.run("spec.toml -o /dev/full").exits(1).says("No space left on device");
}

#[test]
fn a_report_that_cannot_be_written_is_found_early_and_the_last_stays_whole() {
    let project = Project::with_spec(SPEC);
    project.run("spec.toml -o out.csv").exits(0);
    let last = project.read("out.csv");
    let project =
        project.file("spec.toml", SPEC.replace("10", "{ from = 1, to = 9000, step = 1 }"));
    let limited = project.shell("ulimit -f 4096 && benchrun spec.toml -o out.csv");
    limited.exits(2).says("cannot write the report out.csv").says("File too large");
    assert_eq!(project.read("out.csv"), last);
}

#[test]
fn a_name_with_semicolons_stays_one_cell_of_text() {
    let kernel =
        "[[workload.kernel]]\nname = 'a;=1+1;'\nlaunch = { entry = '@copy', args = ['z', 'x'] }";
    let spec = SPEC.replace("dot", "copy") + kernel + "\nbackends = 'cpu'";
    let project = Project::with_spec(&spec);
    project.run("spec.toml -o out.csv").exits(0);
    for text in [project.read("out.csv"), project.run("compare out.csv --format csv").stdout] {
        assert!(text.contains("\"a;'=1+1;\"") && !text.contains(";="), "{text}");
    }
    project.run("compare out.csv").exits(0).says("a;=1+1;");
}
