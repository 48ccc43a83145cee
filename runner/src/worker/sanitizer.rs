//! The tools behind `check --sanitize`: finding them, starting workers under them, and reading
//! what they print.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::backends::{self, SanitizerKind};
use crate::base::{linux, text};
use crate::device::{DeviceFacts, Sanitizer};

/// Returns the tools that can watch a device's kernels, or what to install.
pub fn find(backend: &str, facts: &DeviceFacts) -> Result<Vec<Sanitizer>, String> {
    match backends::find(backend).and_then(|backend| backend.sanitizer) {
        Some(SanitizerKind::Oclgrind) => Ok(vec![find_oclgrind()?]),
        Some(SanitizerKind::ComputeSanitizer) if facts.simulated => Ok(vec![Sanitizer::Simulator]),
        Some(SanitizerKind::ComputeSanitizer) => find_compute_sanitizer(),
        None => Ok(Vec::new()),
    }
}

fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(program))
}

pub fn find_oclgrind() -> Result<Sanitizer, String> {
    let programs = on_path("oclgrind").filter_map(|program| program.canonicalize().ok());
    let prefixes = programs.filter_map(|program| Some(program.ancestors().nth(2)?.to_owned()));
    let folders = prefixes.flat_map(|at| ["lib/oclgrind", "lib", "lib64"].map(|lib| at.join(lib)));
    let mut libraries = folders.map(|folder| folder.join("liboclgrind-rt-icd.so"));
    let missing = "--sanitize needs Oclgrind, which is not on PATH; install it (on Debian and Ubuntu: apt install oclgrind)";
    libraries.find(|library| library.is_file()).map(Sanitizer::Oclgrind).ok_or(missing.into())
}

/// Returns one sanitizer for each tool, because only one tool can watch a process.
fn find_compute_sanitizer() -> Result<Vec<Sanitizer>, String> {
    const PROGRAM: &str = "compute-sanitizer";
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let toolkits = named.chain(["/usr/local/cuda".into()]);
    let in_toolkits = toolkits.map(|toolkit| Path::new(&toolkit).join("bin").join(PROGRAM));
    let missing = "--sanitize needs compute-sanitizer, which is not on PATH or under CUDA_HOME; it comes with the CUDA toolkit";
    let program = on_path(PROGRAM).chain(in_toolkits).find(|path| path.is_file()).ok_or(missing)?;
    let tools = ["memcheck", "racecheck", "synccheck"];
    Ok(tools.map(|tool| Sanitizer::Compute(program.clone(), tool)).into())
}

/// Returns the command that starts this program, watched by the tool if there is one.
pub fn command(sanitizer: Option<&Sanitizer>) -> Command {
    let own = linux::own_program();
    if let Some(Sanitizer::Compute(program, tool)) = sanitizer {
        let mut command = Command::new(program);
        // The plugin probes for what a driver has, and handles the refusals itself.
        command.args(["--tool", tool, "--report-api-errors", "no", "--show-backtrace", "device"]);
        command.arg(env::current_exe().unwrap_or(own));
        return command;
    }
    let mut command = Command::new(own);
    // Without this name, `ps` would show a path under /proc.
    std::os::unix::process::CommandExt::arg0(&mut command, "benchrun");
    if let Some(Sanitizer::Oclgrind(library)) = sanitizer {
        command.env("OCL_ICD_VENDORS", library).envs([
            ("OCLGRIND_DATA_RACES", "1"),
            ("OCLGRIND_UNINITIALIZED", "1"),
            ("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable"),
            ("OCLGRIND_MAX_ERRORS", "3"),
        ]);
    }
    command
}

/// Returns the first fault that a tool printed, with its source line.
pub fn finding(log: &str) -> Option<String> {
    oclgrind_finding(log).or_else(|| compute_finding(log))
}

/// Oclgrind prints a headline and then indented lines, of which the first names the kernel.
fn oclgrind_finding(log: &str) -> Option<String> {
    let (before, after) = log.split_once("\n\tKernel:")?;
    let headline =
        before.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with('\t'))?;
    let details =
        after.lines().skip(1).take_while(|line| line.is_empty() || line.starts_with('\t'));
    let places = details.filter_map(|line| {
        let (line, file) = line.trim().strip_prefix("At line ")?.split_once(" of ")?;
        Some(format!("{}:{}", file.trim_end_matches(':'), line.split(' ').next()?))
    });
    let (kernel, places) = (after.lines().next()?.trim(), text::join(places, " and "));
    let at = if places.is_empty() { "" } else { " at " };
    Some(format!("Oclgrind: {} in `{kernel}`{at}{places}", headline.trim()))
}

/// Returns compute-sanitizer's messages. Its lines start with a row of `=`, and a message is a
/// headline with indented details.
fn compute_messages(log: &str) -> Vec<(&str, Vec<&str>)> {
    let mut messages: Vec<(_, Vec<_>)> = Vec::new();
    let lines = log.lines().filter_map(|line| line.strip_prefix("========= "));
    for line in lines.filter(|line| !line.trim().is_empty()) {
        match messages.last_mut().filter(|_| line.starts_with(' ')) {
            Some((_, details)) => details.push(line.trim()),
            None => messages.push((line.trim(), Vec::new())),
        }
    }
    messages
}

/// Only a message about a kernel names a place in its code, or one of its threads.
fn is_about_kernel(details: &[&str]) -> bool {
    let names_place = |line: &&str| {
        ["at ", "by thread "].iter().any(|start| line.starts_with(start))
            || [" access at ", " Thread ("].iter().any(|words| line.contains(words))
    };
    details.first().is_some_and(names_place)
}

fn compute_finding(log: &str) -> Option<String> {
    let (headline, details) =
        compute_messages(log).into_iter().find(|it| is_about_kernel(&it.1))?;
    Some(text::words([headline].into_iter().chain(details.into_iter().take(2))))
}

/// Returns what compute-sanitizer said of its own trouble, such as a device that it does not
/// support. That is no fault of the kernel, but the kernel has not been watched either.
pub fn trouble(log: &str) -> Option<String> {
    const ROUTINE: [&str; 3] = ["COMPUTE-SANITIZER", "SUMMARY", "Warning"];
    let is_trouble = |(headline, details): &(&str, Vec<&str>)| {
        !is_about_kernel(details) && !ROUTINE.iter().any(|word| headline.contains(word))
    };
    let (headline, _) = compute_messages(log).into_iter().find(is_trouble)?;
    Some(format!("compute-sanitizer could not watch the kernel: {headline}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_faults_of_compute_sanitizer_are_findings() {
        let start = "========= COMPUTE-SANITIZER\nthe kernel's own words\n";
        assert_eq!(finding(&format!("{start}========= ERROR SUMMARY: 0 errors\n")), None);
        let fault = "========= Invalid __global__ read of size 4 bytes\n=========     at sum+0x70 in sum.cu:9\n\
                     =========     by thread (1,0,0) in block (0,0,0)\n=========     Address 0x7f is out of bounds\n";
        assert_eq!(
            finding(&format!("{start}{fault}")).unwrap(),
            "Invalid __global__ read of size 4 bytes at sum+0x70 in sum.cu:9 by thread (1,0,0) in block (0,0,0)"
        );
    }

    #[test]
    fn the_trouble_of_compute_sanitizer_blames_no_kernel() {
        let log = "========= COMPUTE-SANITIZER\n========= Error: Device not supported\n=========\n\
                   ========= ERROR SUMMARY: 1 error\n";
        assert!(finding(log).is_none() && trouble(log).unwrap().ends_with("Device not supported"));
        let race = "========= Warning: Race reported between Write access at k+0x50\n\
                    =========     and Read access at k+0x90 [4 hazards]\n";
        assert!(finding(race).unwrap().ends_with("[4 hazards]") && trouble(race).is_none());
        let warning = "========= Warning: the GPU is in use by a display\n";
        assert_eq!([finding(warning), trouble(warning)], [None, None]);
    }
}
