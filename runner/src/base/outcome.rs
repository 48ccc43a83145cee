//! What became of a case.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Unchecked,
    Wrong,
    BuildFailed,
    Crashed,
    Timeout,
    #[default]
    Error,
    Skipped,
    Interrupted,
}

impl Status {
    /// Returns whether the kernel ran to its end, and nothing speaks against it.
    pub fn ran(self) -> bool {
        matches!(self, Self::Ok | Self::Unchecked)
    }

    pub fn failed(self) -> bool {
        !self.ran() && !matches!(self, Self::Skipped | Self::Interrupted)
    }

    /// Returns `Ok` for a success, and otherwise the failure's status.
    pub fn of<T>(attempt: &Attempt<T>) -> Self {
        attempt.as_ref().map_or_else(|failure| failure.status, |_| Self::Ok)
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { status: self, message: message.into() }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a case has no time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    /// Returns the same failure, with some words before its message.
    pub fn after(self, preface: &str) -> Self {
        self.status.because(format!("{preface}{self}"))
    }
}

pub type Attempt<T> = Result<T, Failure>;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
