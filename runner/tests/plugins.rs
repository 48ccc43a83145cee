//! Third parties' plugins, built with the C compiler.

use std::fs;

use crate::support::{Finished, Project, distinct, has_pocl, in_checkout, number};

const SPEC: &str = "types = 'f64'\nrounds = 2\n[[workload]]\nname = 'spmv'\nsizes = 900\nformats = 'csr'\n[[workload]]\nname = 'axpy'\nsizes = 1000";

fn example() -> String {
    fs::read_to_string(in_checkout("backends/example/serial.c")).unwrap()
}

fn with_plugin(project: Project, name: &str, source: &str) -> Project {
    let project = project.file(&format!("{name}.c"), source);
    let mut compiler = project.command_of("cc");
    compiler
        .args(["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-I"])
        .arg(in_checkout("backends/api/include"));
    Finished::of(compiler.args([format!("{name}.c"), format!("-o{name}.so")])).exits(0);
    project
}

#[test]
fn the_example_runs_its_own_kernels_beside_the_built_in_ones() {
    let project = with_plugin(Project::with_spec(SPEC), "serial", &example());
    project.run("check spec.toml -b serial --plugin serial.so --strict").exits(0);
    let rows =
        project.run("spec.toml -b cpu,serial --plugin serial.so --strict -o -").exits(0).rows();
    assert_eq!(distinct(&rows, "kernel"), ["native", "loop"]);
    assert!(rows.len() == 4 && rows.iter().all(|row| number(row, "median_s") > 0.0));
    project
        .run("spec.toml -b serial --plugin serial.so --set cache=cold")
        .exits(1)
        .says("no `evict_cache`");

    let project = with_plugin(
        project,
        "short",
        &example().replace("at = offsets[row];", "at = offsets[row] + 1;"),
    );
    let rows = project.run("spec.toml -b serial --plugin short.so -o -").exits(1).rows();
    assert_eq!(distinct(&rows, "status"), ["wrong", "ok"]);

    let project = with_plugin(project, "clock", &example().replace("span->seconds = ", ""));
    project
        .run("spec.toml -b serial --plugin clock.so")
        .exits(1)
        .says("the device's clock gave 0 s");
}

#[test]
fn the_example_has_the_routines_that_every_plugin_must() {
    let spec = "[[workload]]\nname = 'copy'\nsizes = 9\n[[workload.kernel]]\nname = 'mine'\nbackends = 'serial'\n\
                launch = [{ entry = '@fill', args = ['z', 1] }, { entry = '@copy', args = ['z', 'x'] }]\n\
                [[workload]]\nname = 'empty-launch'\n[[workload.kernel]]\nname = 'mine'\nbackends = 'serial'\n\
                launch = { entry = '@fill', args = ['result', 1] }";
    let project = with_plugin(Project::with_spec(spec), "serial", &example());
    let rows =
        project.run("check spec.toml -b serial --plugin serial.so --strict -o -").exits(0).rows();
    assert_eq!(distinct(&rows, "workload"), ["copy", "empty-launch"]);
}

#[test]
fn a_plugin_that_does_not_load_is_named_with_its_reason_and_the_rest_carry_on() {
    let crash = "__attribute__((constructor)) static void crash(void) { abort(); }";
    let faults = [
        ("version", example().replace("= BENCHRUN_ABI_VERSION", "= 99"), "it has ABI version 99"),
        (
            "entry",
            example().replace("benchrun_plugin(void)", "other(void)"),
            "lacks the symbol `benchrun_plugin`",
        ),
        (
            "unbound",
            example() + "void absent(void); void call(void) { absent(); }",
            "undefined symbol: absent",
        ),
        ("slot", example().replace("sizeof table", "40"), "its table lacks `open`"),
        ("name", example().replace("\"serial\"", "\"mine\""), "should name `mine`"),
        ("crash", example() + crash, "SIGABRT"),
        (
            "tables",
            example().replace("'axpy'\\n", "'axpyy'\\n").replace("serial", "other"),
            "did you mean `axpy`?",
        ),
    ];
    let mut project = with_plugin(Project::with_spec(SPEC), "serial", &example());
    for (name, source, _) in &faults {
        project = with_plugin(project, name, source);
    }
    let project = project.variable("BENCHRUN_PLUGIN_PATH", ".");
    project.run("spec.toml -b mine").exits(2).says("should name `mine`");
    let backends = project.run("devices --json").exits(0).json();
    let mut run = project.run("spec.toml -b cpu,serial -o -").exits(0);
    assert_eq!(distinct(&run.rows(), "backend"), ["cpu", "serial"]);
    for (name, _, reason) in faults {
        let file = format!("/{name}.so");
        let is_it =
            |backend: &&serde_json::Value| backend["plugin"].as_str().unwrap().ends_with(&file);
        let backend = backends.as_array().unwrap().iter().find(is_it).unwrap();
        assert!(backend["reason"].as_str().unwrap().contains(reason), "{backend}");
        run = run.says(&format!("{file}: the plugin did not load")).says(reason);
    }
}

#[test]
fn nothing_is_loaded_from_the_current_folder_unasked() {
    let project = with_plugin(Project::new(), "libbenchrun_cpu", &example());
    for path in ["", ":", "/nonexistent:"] {
        let run =
            Finished::of(project.command("devices").env("BENCHRUN_PLUGIN_PATH", path)).exits(0);
        assert!(run.stdout.contains("cpu:0") && !run.stdout.contains("serial"));
    }
}

#[test]
fn a_device_that_compiles_a_known_language_gets_its_built_in_kernels() {
    if has_pocl() {
        let inner =
            format!("#define INNER {:?}\n", concat!(env!("OUT_DIR"), "/libbenchrun_opencl.so"));
        let project = with_plugin(
            Project::with_spec(SPEC),
            "renamed",
            &(inner + include_str!("fixtures/renamed.c")),
        );
        let rows = project
            .run("spec.toml -b renamed --plugin renamed.so --set types=f32 -o -")
            .exits(0)
            .rows();
        assert_eq!(
            [distinct(&rows, "kernel"), distinct(&rows, "status")],
            [["cpu-shaped"], ["ok"]]
        );
    }
}
