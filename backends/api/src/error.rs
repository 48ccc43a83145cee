//! A plugin's error has a kind, which decides the status of the report's row.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The discriminants are the ABI's status codes; 0 is success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A call or launch was refused. The row is an `error`.
    Failed = 1,
    /// A library, driver or device is missing.
    Unavailable = 2,
    /// The device cannot do this, or has no room for it. The row is `skipped`.
    Unsupported = 3,
    /// The compiler refused the source, and the message is its log. The row is `build-failed`.
    Build = 4,
    /// A kernel faulted on the device. The row is `crashed`.
    Fault = 5,
}

impl ErrorKind {
    /// Returns the kind for a non-zero status code.
    #[doc(hidden)]
    pub fn from_status(status: i32) -> Self {
        [Self::Unavailable, Self::Unsupported, Self::Build, Self::Fault]
            .into_iter()
            .find(|kind| *kind as i32 == status)
            .unwrap_or(Self::Failed)
    }

    /// Returns an error of this kind. Users read `message`, so it should end in a next step.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

/// [`ErrorKind::because`] makes an error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
