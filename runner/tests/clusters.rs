//! `--shard`, `merge` and `submit`.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{BINARY, Finished, Project, Row, distinct, has_slurm, in_checkout, matrix};

const SPEC: &str = "rounds = 2\nrepetitions = 4\n[[workload]]\nname = 'dot'\nsizes = [10, 20, 30, '2^22']\nthreads = [1, 2]\n\
                    [[workload]]\nname = 'sptrsv'\nsizes = [40, 50]";

fn cases(rows: &[Row]) -> Vec<[&String; 3]> {
    let mut cases: Vec<_> = rows
        .iter()
        .map(|row| ["case_id", "status", "samples"].map(|column| &row[column]))
        .collect();
    cases.sort();
    cases
}

/// With the reports of three shards.
fn sharded() -> Project {
    let project = Project::with_spec(SPEC);
    for index in 1..=3 {
        project.run(&format!("spec.toml -b cpu --shard {index}/3")).exits(0);
    }
    project
}

#[test]
fn shards_merge_into_the_cases_and_samples_of_a_plain_run() {
    let project = sharded();
    let first = project.rows("reports/spec.1-of-3.csv");
    assert_eq!([distinct(&first, "size"), distinct(&first, "shard")], [["4194304"], ["1-of-3"]]);
    let all = "reports/spec.3-of-3.csv reports/spec.1-of-3.csv reports/spec.1-of-3.samples.csv reports/spec.2-of-3.csv";
    project.run(&format!("merge {all} -o all.csv")).exits(0).says("from 3 reports");
    let merged = project.rows("all.csv");
    assert_eq!(cases(&merged), cases(&project.run("spec.toml -b cpu -o -").rows()));
    assert_eq!(merged[..2], first);
    assert_eq!(project.rows("all.samples.csv").len(), 4 * merged.len());
    let compared = project.run("compare all.csv --format csv").exits(0).rows();
    assert_eq!(compared.iter().filter(|row| !row["verdict"].is_empty()).count(), 6);
}

#[test]
fn missing_repeated_and_foreign_shards_are_named() {
    let project = sharded();
    let [one, two, three] = [1, 2, 3].map(|index| format!("reports/spec.{index}-of-3.csv"));
    project.run(&format!("merge {two} -o part.csv")).exits(1).says("missing shards 1,3 of 3");
    project.run(&format!("merge {one} part.csv {three} -o some.csv")).exits(0);
    assert_eq!(project.rows("some.samples.csv").len(), 48);
    project
        .run(&format!("merge {one} some.csv -o no.csv"))
        .exits(2)
        .says(&format!("shard 1-of-3 is in {one} and some.csv"));
    project.run("spec.toml -b cpu --shard 2/3 --set sizes=77 -o other.csv").exits(0);
    project
        .run(&format!("merge {one} other.csv {three} -o -"))
        .exits(1)
        .says("missing shards 2 of 3")
        .says("2 different splits");
    for (lines, gap) in [(2, "cut.csv has 1 of the 2 cases"), (1, "missing shards 1 of 3")] {
        let cut: String = project.read(&one).split_inclusive('\n').take(lines).collect();
        fs::write(project.path("cut.csv"), cut).unwrap();
        project.run(&format!("merge cut.csv {two} {three} -o -")).exits(1).says(gap);
    }
    project.run(&format!("merge {one} {two} -o {three}")).exits(2).says("the name of a shard");
    project.run("spec.toml -b cpu --only size=10 -o plain.csv").exits(0);
    project
        .run("merge plain.csv some.csv -o no.csv")
        .exits(2)
        .says("is in both plain.csv and some.csv");
    assert!(!project.path("no.csv").exists());
    project.run("spec.toml --shard 0/3").exits(2).says("from 1 to N");
}

#[test]
fn a_filter_is_shared_out_and_an_empty_shard_is_no_failure() {
    let project = Project::with_spec(SPEC);
    let counts = [1, 2, 3].map(|index| {
        project.run(&format!("spec.toml -b cpu --only workload=sptrsv --shard {index}/3")).exits(0);
        project.rows(&format!("reports/spec.{index}-of-3.csv")).len()
    });
    assert_eq!(counts, [2, 2, 0]);
    project
        .run("merge reports/spec.1-of-3.csv reports/spec.2-of-3.csv reports/spec.3-of-3.csv -o all.csv").exits(0);
    project.run("merge all.csv -o -").exits(0);
}

#[test]
fn nodes_with_other_devices_split_alike() {
    let project = Project::with_spec(&format!(
        "[[workload]]\nname = 'copy'\nsizes = '2^23'\nbackends = 'opencl'\n{}",
        SPEC.replace("rounds = 2\nrepetitions = 4\n", "")
    ));
    let problems = |flags: &str| {
        let listed =
            project.run(&format!("spec.toml --dry-run --shard 2/2 {flags}")).exits(0).stdout;
        BTreeSet::from_iter(
            listed
                .lines()
                .filter(|line| line.contains("cpu:0"))
                .map(|line| line.split_whitespace().collect::<String>()),
        )
    };
    assert!(problems("") == problems("-b cpu") && !problems("").is_empty());
}

#[test]
fn a_dry_run_prints_the_scripts_and_faults_are_found_before_submitting() {
    let project = Project::with_spec(SPEC).variable("PATH", "");
    let run = project.run("submit spec.toml --shards 3 --dry-run -- -p gpu --array 2-3").exits(0);
    let commands: Vec<_> = run.stdout.lines().filter(|line| line.starts_with("sbatch")).collect();
    assert!(commands[0].contains("--exclusive") && commands[0].contains("-p gpu --array 2-3"));
    assert!(
        commands[1].contains("afterany")
            && commands[1].contains("-p gpu")
            && !commands[1].contains("--array")
    );
    run.says("run --resume --shard=\"$SLURM_ARRAY_TASK_ID\"/3");
    project.run("submit spec.toml --shards 3 --file none.mtx").exits(2).says("none.mtx");
    project.run("submit spec.toml --shards 3 --only format=levles").exits(2).says("`levels`");
    project.run("submit spec.toml --shards 3").exits(2).says("cannot run sbatch");
    assert_eq!(fs::read_dir(project.path("reports")).unwrap().count(), 0);
}

/// Submits three shards, requeues the first when it has timed some rounds, and waits for the queue
/// to empty. Stopping the runner keeps it from finishing first.
const ON_SLURM: &str = r#"
cd "$1" && "$2" submit "$3" --shards 3 -b cpu --no-peaks --file "$4" -- --time=5 || exit
until [ -n "$(find reports -name '.shard.1-of-3.csv.journal' -size +2k)" ]; do sleep 0.01; done
pkill -STOP -x benchrun
task=$(squeue --noheader --states=running --format %A)
date +%FT%TZ -u >requeued
scontrol requeue "$task"
until scontrol update "JobId=$task" StartTime=now 2>/dev/null; do sleep 0.2; done
while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done
"#;

#[test]
fn three_shards_on_slurm_survive_a_requeue_and_merge_into_a_plain_run() {
    if !has_slurm() {
        return;
    }
    let (folder, spec, files) = ("it's 100%j \"odd\" $HOME", "my `spec`.toml", "a b;c");
    let mut project = Project::new().file(
        &format!("{folder}/{spec}"),
        "rounds = 60\nrepetitions = 60\n[[workload]]\nname = 'spmv'\nformats = ['csr', 'coo']",
    );
    for rows in 2..6 {
        project = project
            .file(&format!("{folder}/{files}/{rows}.mtx"), matrix(&format!("{rows} 2 1\n1 1 1")));
    }
    let mut slurm = project.command_of("timeout");
    slurm
        .arg("240")
        .arg(in_checkout("scripts/with-slurm"))
        .args(["sh", "-c", ON_SLURM, "sh", folder, BINARY, spec, files]);
    Finished::of(&mut slurm).exits(0).says("runs the shards");

    let merged = project.rows(&format!("{folder}/reports/my `spec`.csv"));
    let mut plain = project.command("run -b cpu --no-peaks -o -");
    let plain = Finished::of(plain.args([spec, "--file", files]).current_dir(project.path(folder)))
        .exits(0)
        .rows();
    assert_eq!(cases(&merged), cases(&plain));
    assert_eq!(distinct(&merged, "shard"), ["1-of-3", "2-of-3", "3-of-3"]);
    let log = glob::glob(&format!("{}/*/reports/*/shard.1.log", project.path("").display()))
        .unwrap()
        .next();
    let log = fs::read_to_string(log.unwrap().unwrap()).unwrap();
    // The second start found the first one's journal.
    assert!(log.contains("REQUEUE") && log.matches("no interrupted run").count() == 1, "{log}");
    assert!(*merged[0]["started"] <= *project.read(&format!("{folder}/requeued")).trim());
}

#[test]
fn another_host_keeps_finished_problems_and_starts_the_rest_over() {
    if !has_slurm() {
        return;
    }
    let project = Project::with_spec(
        "repetitions = 300\n[[workload]]\nname = 'dot'\nsizes = 9\nrounds = 1\n[[workload]]\nname = 'copy'\nsizes = 9\nrounds = 300",
    );
    let script = "hostname first; \"$0\" spec.toml -b cpu -o out.csv & \
                  until [ -n \"$(find .out.csv.journal -size +6k)\" ]; do sleep 0.01; done; kill -9 $!; wait; \
                  hostname second; \"$0\" spec.toml -b cpu -o out.csv --resume --no-peaks";
    Finished::of(project.command_of("unshare").args([
        "--map-root-user",
        "--uts",
        "sh",
        "-c",
        script,
        BINARY,
    ]))
    .exits(0);
    let rows = project.rows("out.csv");
    assert_eq!(
        [distinct(&rows, "host"), distinct(&rows, "rounds")],
        [["first", "second"], ["1", "300"]]
    );
}
