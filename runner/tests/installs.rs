//! Each way of installing gives a binary that runs the main job on its own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Finished, Project, distinct, has_pocl, in_checkout};

const NOBODY: u32 = 65534;

/// As an ordinary user with a read-only home, in a folder with no `specs/`.
fn runs_the_main_job(binary: &Path) {
    let project = Project::new().file("benchrun", fs::read(binary).unwrap());
    for (folder, mode) in [("", 0o755), ("home", 0o555), ("work", 0o777), ("tmp", 0o777)] {
        fs::create_dir_all(project.path(folder)).unwrap();
        fs::set_permissions(project.path(folder), Permissions::from_mode(mode)).unwrap();
    }
    fs::set_permissions(project.path("benchrun"), Permissions::from_mode(0o755)).unwrap();
    let mut command = Command::new(project.path("benchrun"));
    command.current_dir(project.path("work")).env_clear().env("PATH", "/usr/bin:/bin");
    command.env("HOME", project.path("home")).env("TMPDIR", project.path("tmp"));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let arguments = "specs/sparse.toml --no-peaks --set sizes=64 --set rounds=1 --only type=f32 --only format=csr";
    Finished::of(command.args(arguments.split(' '))).exits(0).says("the built-in one is used");
    let rows = project.rows("work/reports/sparse.csv");
    assert_eq!(distinct(&rows, "status"), ["ok"]);
    assert!(
        !has_pocl() || distinct(&rows, "backend").starts_with(&["cpu".into(), "opencl".into()])
    );
}

/// Runs a script with the checkout as `$0`, and returns what it printed.
fn shell(project: &Project, script: &str) -> String {
    let mut command = project.command_of("bash");
    Finished::of(command.args(["-euc", script]).arg(in_checkout(""))).exits(0).stdout.trim().into()
}

#[test]
fn a_release_archive_has_the_program_and_its_manual() {
    let project = Project::new().variable("BENCHRUN", BINARY);
    shell(&project, r#"tar -xf "$("$0/scripts/package" .)" --strip-components=1"#);
    for file in [
        "include/benchrun.h",
        "share/man/man1/benchrun-submit.1",
        "share/doc/benchrun/docs/plugins.md",
    ] {
        assert!(project.path(file).is_file(), "{file}");
    }
    runs_the_main_job(&project.path("bin/benchrun"));
}

/// Commits the working tree to a repository in `source`, and starts a target folder from the
/// dependencies that the tests were built with.
const PREPARE: &str = r#"
mkdir -p source target/debug
(cd "$0" && git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$OLDPWD/source")
git -C source init -q
git -C source add -A
git -C source -c user.name=test -c user.email=test@localhost commit -qm test
cp -a "${BENCHRUN%/*}"/{deps,build,.fingerprint} target/debug
[[ -z ${BENCHRUN_PLUGIN_BUILD_DIR:-} ]] || cp -a "$BENCHRUN_PLUGIN_BUILD_DIR" target/plugins
chmod +x unoptimised
"#;

/// Optimising benchrun's own crates would take minutes, and show nothing about installing them.
const UNOPTIMISED: &str = r#"#!/bin/sh
case "$CARGO_PKG_NAME" in benchrun*) exec "$@" -Copt-level=0 ;; esac
exec "$@"
"#;

#[test]
#[ignore = "builds benchrun twice; scripts/test runs it"]
fn cargo_installs_it_from_git_and_builds_it_from_its_crate_files() {
    let project = Project::new().file("unoptimised", UNOPTIMISED).variable("BENCHRUN", BINARY);
    shell(&project, PREPARE);
    let path = |name| project.path(name).display().to_string();
    let cargo = |arguments: &str| {
        let mut command = project.command_of(env!("CARGO"));
        command.current_dir(project.path("source")).args(shlex::split(arguments).unwrap());
        command.env("CARGO_TARGET_DIR", path("target")).env("RUSTC_WRAPPER", path("unoptimised"));
        Finished::of(command.env("BENCHRUN_PLUGIN_BUILD_DIR", path("target/plugins"))).exits(0)
    };
    cargo(&format!(
        "install --debug --locked --git 'file://{}' --root ../installed benchrun",
        path("source")
    ));
    runs_the_main_job(&project.path("installed/bin/benchrun"));

    // Verifying unpacks each .crate file and builds it against the others.
    shell(&project, "rm -f target/debug/benchrun");
    cargo("package --workspace --locked").says("Verifying benchrun v");
    let built = shell(&project, "find target -path '*/debug/benchrun' -type f");
    runs_the_main_job(&project.path(&built));
}
