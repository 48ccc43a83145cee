//! `devices`, `list` and `inspect`, and machines that lack a backend.

use crate::support::{BINARY, Finished, Project, distinct, has_pocl};

const SPEC: &str = "[[workload]]\nname = 'spmv'\nsizes = 9\nformats = 'csr'\nrepetitions = 1\n";

fn without_devices(spec: &str) -> Project {
    Project::with_spec(spec)
        .variable("OCL_ICD_VENDORS", "/nonexistent")
        .variable("CUDA_VISIBLE_DEVICES", "")
}

#[test]
fn a_run_goes_on_with_the_backends_that_there_are() {
    let project = without_devices(SPEC);
    let devices = project.run("devices --json").exits(0).json();
    assert_eq!(devices[0]["devices"][0]["device_id"], "cpu:0");
    assert!(devices[1]["reason"].as_str().unwrap().contains("install"));
    let run = project.run("spec.toml -o -").exits(0);
    assert_eq!(distinct(&run.rows(), "backend"), ["cpu"]);
    assert!(!run.stderr.contains("opencl") && !run.stderr.contains("cuda"), "{}", run.stderr);
    project.run("spec.toml -b cpu,cuda").exits(2).says("cuda is unavailable");
    project.run("spec.toml -d H100").exits(2).says("no device matches `H100`");
}

#[test]
fn a_backend_that_the_spec_lists_gets_skipped_rows() {
    let project = without_devices(&format!("{SPEC}backends = ['cpu', 'cuda']"));
    let rows = project.run("spec.toml -o -").exits(0).says("going on without cuda").rows();
    assert_eq!(distinct(&rows, "status"), ["ok", "skipped"]);
    assert_eq!(rows[1]["median_s"], "");
    project.run("spec.toml -o - --strict").exits(1);
    project.run("spec.toml -o - --only backend=cuda").exits(1);
}

#[test]
fn devices_are_chosen_by_id_or_name() {
    if has_pocl() {
        let project = Project::with_spec(SPEC).variable("POCL_DEVICES", "basic pthread");
        let chosen = |pattern: &str| {
            distinct(
                &project.run(&format!("spec.toml -o - -d {pattern}")).exits(0).rows(),
                "device",
            )
        };
        assert_eq!(chosen("opencl").len(), 2);
        assert!(chosen("BASIC")[0].starts_with("basic"));
    }
}

#[test]
fn a_file_that_is_no_plugin_is_reported_and_the_rest_carry_on() {
    let project = Project::with_spec(SPEC).file("bad.so", "text");
    project
        .run("spec.toml -b cpu --plugin bad.so")
        .exits(0)
        .says("bad.so: the plugin did not load");
    project.run("spec.toml --plugin none.so").exits(2);
}

#[test]
fn list_shows_operands_and_kernels() {
    let project = Project::new();
    project.run("list").exits(0).says("sptrsv");
    project
        .run("list SMVM")
        .exits(0)
        .says("inputs row_offsets (u32), col_indices (u32), values, x; outputs y")
        .says("native: cpu");
    project.run("list spvm").exits(2).says("did you mean `spmv`?");
    project.run("lsit").exits(2).says("list");
}

#[test]
fn inspect_totals_a_matrix_and_places_a_fault() {
    let matrix = "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 1 -2\n3 1 0.5\n";
    let project =
        Project::new().file("good.mtx", matrix).file("bad.mtx", matrix.replace("3 1", "4 1"));
    let facts = project.run("inspect good.mtx --json").exits(0).json();
    assert_eq!(
        ["rows", "nnz", "sum_abs", "empty_rows"].map(|name| facts[name].as_f64().unwrap()),
        [3.0, 3.0, 3.0, 1.0]
    );
    project.run("inspect good.mtx").exits(0).says("sliced-ell");
    project.run("inspect bad.mtx").exits(2).says("bad.mtx, line 4: row 4");
}

#[test]
fn a_shipped_spec_is_built_in_unless_the_file_is_there() {
    let project = Project::new();
    project
        .run("./specs/examples/softmax.toml --dry-run")
        .exits(0)
        .says("the built-in one is used");
    project.run("specs/spares.toml").exits(2).says("specs/sparse.toml");
    let run =
        project.file("specs/sparse.toml", SPEC).run("specs/sparse.toml -b cpu --dry-run").exits(0);
    assert!(run.stderr.is_empty() && run.stdout.contains("1 case;"));
}

#[test]
fn a_closed_pipe_is_a_clean_end() {
    let project = Project::with_spec(SPEC);
    project.run("spec.toml -b cpu -o out.csv").exits(0);
    let commands = [
        "--help",
        "list",
        "schema",
        "completions zsh",
        "compare out.csv",
        "merge out.csv -o -",
        "spec.toml -b cpu -o -",
    ];
    for arguments in commands {
        let (_, closed) = std::io::pipe().unwrap();
        let run = Finished::of(project.command(arguments).stdout(closed)).exits(0);
        assert!(!run.stderr.contains("pipe"), "{run:?}");
    }
}

#[test]
fn only_a_terminal_gets_progress_and_no_color_leaves_it_plain() {
    let project = Project::with_spec(SPEC).variable("TERM", "xterm");
    assert_eq!(project.run("spec.toml -b cpu").exits(0).stderr, "wrote reports/spec.csv\n");
    let on_terminal = |line: &str| {
        let mut script = project.command_of("script");
        script.env_remove("NO_COLOR").env("BENCHRUN", BINARY).args(["-qec", line, "/dev/null"]);
        Finished::of(&mut script).exits(0).stdout
    };
    assert!(on_terminal("\"$BENCHRUN\" --help").contains('\x1b'));
    assert!(!on_terminal("NO_COLOR=1 \"$BENCHRUN\" --help").contains('\x1b'));
    assert!(on_terminal("\"$BENCHRUN\" spec.toml -b cpu --no-peaks").contains("checking"));
}
