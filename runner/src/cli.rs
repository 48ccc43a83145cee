//! The command line, and the exit status.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{self, compare, devices, inspect, list, new, report, run};
use crate::{text, worker};

const EXAMPLES: &str = "\
Examples:
  benchrun specs/sparse.toml                       Validate and time; write reports/sparse.csv
  benchrun specs/sparse.toml --file matrices/      The same on your own matrices
  benchrun check specs/sparse.toml -b opencl       Validate only, also at awkward sizes
  benchrun specs/sparse.toml --only type=f32 --set repetitions=9
  benchrun new fold-sum --backend opencl           Start on a kernel of your own
  benchrun compare reports/sparse.csv --baseline backend=cpu
  benchrun report reports/sparse.csv -o sparse.html

Exit status: 0 if no case failed and at least one ran; 1 if a case failed or none could run;
2 if the command, a spec or a named file is at fault; 130 if interrupted.";

/// Validates and times CPU, OpenCL and CUDA kernels declared in TOML
#[derive(Parser)]
#[command(
    name = "benchrun",
    version,
    max_term_width = 100,
    override_usage = "benchrun [OPTIONS] <SPEC>...\n       benchrun <COMMAND>",
    after_help = EXAMPLES
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Validate and time every case, and write a CSV report (the default)
    Run(run::Args),
    /// Validate only; generated inputs also run at awkward sizes
    Check(run::CheckArgs),
    /// Say which rival is faster, or what changed between two reports
    Compare(compare::Args),
    /// Make one self-contained HTML page with charts
    Report(report::Args),
    /// Show every plugin and device, and what to install for those that are missing
    Devices(devices::Args),
    /// Show the catalogue, or one workload in full
    List(list::Args),
    /// Describe a matrix or image file
    Inspect(inspect::Args),
    /// Write a working spec and kernel to edit
    New(new::Args),
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).is_some_and(|word| word == worker::ARGUMENT) {
        return if worker::serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    if words.get(1).is_some_and(implies_run) {
        words.insert(1, "run".into());
    }
    let result = match Cli::parse_from(words).command {
        Command::Run(args) => run::main(&args),
        Command::Check(args) => run::check(args),
        Command::Compare(args) => compare::main(&args),
        Command::Report(args) => report::main(&args),
        Command::Devices(args) => devices::main(&args),
        Command::List(args) => list::main(&args),
        Command::Inspect(args) => inspect::main(&args),
        Command::New(args) => new::main(&args),
    };
    result.unwrap_or_else(|error| {
        if commands::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        text::notice(format!("error: {error:#}"));
        ExitCode::from(commands::BAD_REQUEST)
    })
}

/// Whether the first word is a spec or a flag of `run`. Any other is taken for a command, so that
/// a misspelt one gets a suggestion.
fn implies_run(word: &OsString) -> bool {
    let text = word.to_string_lossy();
    let is_command = Cli::command().find_subcommand(word).is_some()
        || ["help", "-h", "--help", "-V", "--version"].contains(&&*text);
    !is_command && (text.starts_with('-') || text.contains(['.', '/']) || Path::new(word).is_file())
}
