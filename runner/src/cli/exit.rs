//! How a command ends. An error from any command means that the request was at fault.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// A command exits with this status when the command, a spec or a named file is at fault.
pub const BAD_REQUEST: u8 = 2;

pub type Exit = anyhow::Result<ExitCode>;

/// Prints a command's result. Unlike `println!`, it does not panic on a closed pipe.
pub fn finish(result: impl Display) -> Exit {
    writeln!(std::io::stdout(), "{result:#}")?;
    Ok(ExitCode::SUCCESS)
}

/// A closed pipe is no failure: the reader has all that it wants, as with `| head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<std::io::Error>();
    cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
