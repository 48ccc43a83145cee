//! The tools behind `check --sanitize`: finding them, starting workers under them, and reading
//! what they print.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::linux;

/// Oclgrind is thousands of times slower than a device, so it gets no problem larger than this.
pub const MAX_OCLGRIND_BYTES: u64 = 512 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sanitizer {
    /// With the path of its ICD library. Its wrapper command misses programs that load OpenCL late.
    Oclgrind(PathBuf),
    /// With the program's path and one of its tools.
    Compute(PathBuf, &'static str),
    /// A simulated device does its own checking.
    Simulator,
}

fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(program))
}

impl Sanitizer {
    pub fn oclgrind() -> Result<Self, String> {
        let prefixes = on_path("oclgrind").filter(|program| program.is_file());
        let prefixes = prefixes.filter_map(|program| {
            Some(program.canonicalize().ok()?.ancestors().nth(2)?.to_owned())
        });
        let mut libraries = prefixes.flat_map(|prefix| {
            ["lib/oclgrind", "lib", "lib64"]
                .map(|folder| prefix.join(folder).join("liboclgrind-rt-icd.so"))
        });
        let missing = "--sanitize needs Oclgrind, which is not on PATH; install it (on Debian and Ubuntu: apt install oclgrind)";
        libraries.find(|library| library.is_file()).map(Self::Oclgrind).ok_or(missing.into())
    }

    /// One for each tool, as only one can watch a process.
    pub fn compute() -> Result<Vec<Self>, String> {
        const PROGRAM: &str = "compute-sanitizer";
        let toolkits = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(env::var_os)
            .chain(["/usr/local/cuda".into()]);
        let mut programs = on_path(PROGRAM)
            .chain(toolkits.map(|toolkit| Path::new(&toolkit).join("bin").join(PROGRAM)));
        let missing = "--sanitize needs compute-sanitizer, which is not on PATH or under CUDA_HOME; it comes with the CUDA toolkit";
        let program = programs.find(|program| program.is_file()).ok_or(missing)?;
        Ok(["memcheck", "racecheck", "synccheck"]
            .map(|tool| Self::Compute(program.clone(), tool))
            .into())
    }

    /// This program, watched by the tool.
    pub fn command(&self) -> Command {
        let own = linux::own_program();
        let mut command =
            Command::new(if let Self::Compute(program, _) = self { program } else { &own });
        match self {
            Self::Oclgrind(library) => command.env("OCL_ICD_VENDORS", library).envs([
                ("OCLGRIND_DATA_RACES", "1"),
                ("OCLGRIND_UNINITIALIZED", "1"),
                ("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable"),
                ("OCLGRIND_MAX_ERRORS", "3"),
            ]),
            // The plugin probes for what a driver has, and handles the refusals itself.
            Self::Compute(_, tool) => command
                .args(["--tool", tool, "--report-api-errors", "no", "--show-backtrace", "device"])
                .arg(env::current_exe().unwrap_or(own)),
            Self::Simulator => &mut command,
        };
        command
    }
}

/// The first fault that a tool printed, with its source line.
pub fn finding(log: &str) -> Option<String> {
    oclgrind_finding(log).or_else(|| compute_finding(log))
}

/// A headline, then indented lines of which the first names the kernel.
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
    let (kernel, places) = (after.lines().next()?.trim(), crate::base::text::join(places, " and "));
    Some(format!(
        "Oclgrind: {} in `{kernel}`{}{places}",
        headline.trim(),
        if places.is_empty() { "" } else { " at " }
    ))
}

/// Lines that start with a row of `=`: a headline, then indented details.
fn compute_finding(log: &str) -> Option<String> {
    let mut lines = log.lines().filter_map(|line| line.strip_prefix("========= "));
    let is_routine =
        |line: &str| ["COMPUTE-SANITIZER", "SUMMARY"].iter().any(|word| line.contains(word));
    let headline = lines.find(|line| !line.trim().is_empty() && !is_routine(line))?;
    let details = lines.take_while(|line| line.starts_with(' ')).take(2).map(str::trim);
    Some(crate::base::text::words([headline.trim()].into_iter().chain(details)))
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
}
