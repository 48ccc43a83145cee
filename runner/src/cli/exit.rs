//! One module for each command. An error from any of them means that the request was at fault.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// The exit status when the command, a spec or a named file is at fault.
pub const BAD_REQUEST: u8 = 2;

pub type Exit = anyhow::Result<ExitCode>;

/// Prints a command's result. Unlike `println!`, it does not panic on a closed pipe.
pub fn finish(result: impl Display) -> Exit {
    writeln!(std::io::stdout(), "{result:#}")?;
    Ok(ExitCode::SUCCESS)
}

/// The reader has all that it wants, as with `| head`, which is no failure.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
