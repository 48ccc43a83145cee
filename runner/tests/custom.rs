//! Workloads that a spec declares.

use crate::support::{Project, distinct, has_pocl, npy};

const KERNELS: &str = "
__kernel void scale(long n, T by, __global const T *x, __global T *z) { z[get_global_id(0)] = by * x[get_global_id(0)]; }";

/// `twice` is right, `thrice` is not, and `lazy` leaves the last element unwritten.
fn project(declaration: &str) -> Project {
    let kernels = [("twice", "2.0", "n"), ("thrice", "3.0", "n"), ("lazy", "2.0", "n - 1")].map(|(name, by, groups)| {
        format!("[[workload.kernel]]\nname = '{name}'\nsource = 'k.cl'\nlaunch = {{ entry = 'scale', args = ['n', {by}, 'x', 'z'], groups = '{groups}' }}\n")
    });
    Project::with_spec(&format!(
        "repetitions = 1\n[[workload]]\nname = 'custom'\n{declaration}\n{}",
        kernels.concat()
    ))
    .file("k.cl", KERNELS)
    .file("x.npy", npy(&[1.0, -0.1, 3.0]))
    .file("z.npy", npy(&[2.0, -0.2, 6.0]))
}

const GENERATED: &str =
    "sizes = 50\ninputs.x = { shape = 'n', uniform = [1, 2] }\noutputs.z.shape = 'n'";

fn statuses(project: &Project, flags: &str, exit_status: i32) -> Vec<String> {
    project
        .run(&format!("spec.toml -o - {flags}"))
        .exits(exit_status)
        .rows()
        .iter()
        .map(|row| row["status"].clone())
        .collect()
}

#[test]
fn outputs_are_judged_against_files() {
    if has_pocl() {
        let project = project(
            "label = 'copy'\ninputs.x.file = 'x.npy'\noutputs.z.expected = 'z.npy'\ntolerance = 1e-6\nflops = 'n'",
        );
        let rows = project
            .run("spec.toml -o -")
            .exits(1)
            .says("z[0] is 3.0, expected 2.0")
            .says("z[2] was never written")
            .rows();
        assert_eq!(
            ["workload", "input", "size", "status", "flops", "bytes"]
                .map(|column| &rows[0][column]),
            ["copy", "x", "3", "ok", "3", "24"]
        );
    }
}

#[test]
fn a_reference_kernel_runs_even_when_it_is_left_out_and_must_write_everything() {
    if has_pocl() {
        let with_reference =
            |name: &str| project(&format!("{GENERATED}\ntolerance = 1e-6\nreference = '{name}'"));
        assert_eq!(statuses(&with_reference("twice"), "", 1), ["ok", "wrong", "wrong"]);
        assert_eq!(statuses(&with_reference("thrice"), "--only kernel=twice", 1), ["wrong"]);
        assert_eq!(statuses(&with_reference("lazy"), "", 1), ["error", "error", "wrong"]);
    }
}

#[test]
fn rows_that_were_not_validated_say_so_and_never_win() {
    if has_pocl() {
        let run = project(&format!("{GENERATED}\nvalidate = false")).run("spec.toml -o -").exits(0);
        assert_eq!(distinct(&run.rows(), "status"), ["unchecked"]);
        assert!(
            run.rows()
                .iter()
                .all(|row| !row["median_s"].is_empty() && row["error_ratio"].is_empty())
        );
        assert!(!run.stderr.contains("fastest"));
    }
}

#[test]
fn a_declaration_that_cannot_be_checked_is_refused() {
    for (declaration, message) in [
        (GENERATED.into(), "set `validate = false`"),
        (format!("{GENERATED}\nreference = 'twice'"), "need a `tolerance`"),
        (format!("{GENERATED}\nreference = 'twise'"), "did you mean `twice`?"),
        (
            format!("{GENERATED}\noutputs.z.expected = 'z.npy'\ntolerance = 1"),
            "the shape is 50, but the file's is 3",
        ),
        (format!("{GENERATED}\noutputs.z.expected = 'k.cl'"), "cannot read k.cl"),
        (format!("{GENERATED}\nvalidate = false\nflops = 'rows'"), "unknown name `rows`"),
        (
            "types = 'i32'\ninputs.x.file = 'x.npy'\noutputs.z.expected = 'z.npy'".into(),
            "element 1 of the file, -0.1,",
        ),
    ] {
        project(&declaration).run("spec.toml -b cpu").exits(2).says("spec.toml:").says(message);
    }
}
